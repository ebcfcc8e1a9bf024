"""The one loop, half an iteration at a time, for notebooks and exercises."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from centroidal.core.checks import check_scale
from centroidal.core.errors import InputError
from centroidal.core.lloyd import iterate_lloyd
from centroidal.core.methods import Effort, NamedInit
from centroidal.core.parameters import RandomStateLike, check_parameter, draw_seed
from centroidal.core.shard import Shard
from centroidal.estimators.inputs import MatrixLike, as_matrix
from centroidal.fitting.fit import open_for_fit
from centroidal.fitting.settings import Settings
from centroidal.search.efforts import choose_start


class Step(NamedTuple):
    """How things stand after an assignment or an update. The arrays are the caller's to keep or change."""

    round: int  # counted from 1
    kind: Literal["assign", "update"]
    centers: np.ndarray  # (k, columns)
    labels: np.ndarray  # (rows,)
    inertia: float  # the sum of squared distances from the rows to their centres
    mean_distance: float  # J, the mean of those distances unsquared
    moved: int  # rows that this step gave another label; all of them at first
    converged: bool  # true for an update that moved no centre, which is the last step


def steps(
    X: MatrixLike,
    k: int,
    init: NamedInit | np.ndarray = "random",
    random_state: RandomStateLike = 0,
    *,
    effort: Effort = "plain",
    max_iter: int = 300,
) -> Iterator[Step]:
    """Yield each assignment and each update of k-means, until no centre moves.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    k : int
        The number of clusters.
    init : {"random", "k-means++"} or array of shape (k, n_features), default="random"
        "random" is k different rows.
    random_state : int, RandomState, Generator or None, default=0
    effort : {"plain", "auto", "fast", "balanced", "best"}, default="plain"
        Any but "plain" improves the start by the search that `KMeans` uses, before the first step.
    max_iter : int, default=300
        The most iterations, each of two steps.

    Yields
    ------
    Step
        With `round`, `kind`, `centers`, `labels`, `inertia`, `mean_distance`, `moved` and `converged`.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import steps
    >>> X = np.array([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]])
    >>> [(step.kind, step.inertia) for step in steps(X, 2, init=[[0, 0], [10, 0]])]
    [('assign', 24.0), ('update', 10.0), ('assign', 10.0), ('update', 10.0)]
    """
    check_parameter("n_clusters", k, "k")
    for name, value in (("init", init), ("effort", effort), ("max_iter", max_iter)):
        check_parameter(name, value)
    if callable(init):
        raise InputError("init must be 'random', 'k-means++' or an array of centres, not a function.")
    rng = np.random.default_rng(draw_seed(random_state))
    settings = Settings(int(k), init, effort=effort)
    shard, _ = open_for_fit(as_matrix(X).matrix, settings, None)
    start = choose_start(shard, init, settings.clusters, settings.chosen_effort, rng).check_outliers(shard)
    check_scale(start)
    shard.reset()
    return _half_steps(shard, start.astype(shard.dtype), max_iter)


def _half_steps(shard: Shard, start: np.ndarray, max_iter: int) -> Iterator[Step]:
    def state(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
        costs, labels = shard.measure(centres), shard.input_labels(centres)
        return centres.copy(), labels.copy(), costs.squares, costs.distances / shard.weight

    for number, latest in enumerate(iterate_lloyd(shard, start, max_iter, tol=0), 1):
        yield Step(number, "assign", *state(latest.centres), int(latest.totals.moved), False)
        yield Step(number, "update", *state(latest.updated), 0, latest.converged)
