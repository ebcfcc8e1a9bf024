"""The one loop, half a round at a time, for notebooks and exercises."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from centroidal.backends.memory import is_sparse
from centroidal.core.checks import check_scale
from centroidal.core.errors import InputError
from centroidal.core.lloyd import rounds
from centroidal.core.shard import Shard
from centroidal.fitting.efforts import choose_start
from centroidal.fitting.fit import open_for_fit
from centroidal.fitting.settings import EFFORTS, Settings

STARTS = ("random", "k-means++")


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
    X: Any,
    k: int,
    init: Any = "random",
    random_state: int | np.random.Generator | None = 0,
    *,
    effort: str = "plain",
    max_iter: int = 300,
) -> Iterator[Step]:
    """Yield each assignment and each update of k-means, until no centre moves or for `max_iter` rounds.

    `init` is "random" (k different rows), "k-means++", or an array of k centres. An `effort` other than
    "plain" improves that start by the search that `KMeans` uses, before the first step.
    """
    _check_settings(k, init, effort, max_iter)
    settings = Settings(int(k), init, effort=effort)
    shard, _ = open_for_fit(_as_matrix(X), settings, None)
    start = choose_start(
        shard, init, settings.clusters, settings.chosen_effort, max_iter, _generator(random_state)
    ).checked(shard)
    check_scale(start)
    shard.reset()
    return _half_steps(shard, start.astype(shard.dtype), max_iter)


def _half_steps(shard: Shard, start: np.ndarray, max_iter: int) -> Iterator[Step]:
    def state(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
        costs = shard.measure(centres)
        return (
            centres.copy(),
            shard.input_labels(centres).copy(),
            costs.squares,
            costs.distances / shard.weight,
        )

    for number, latest in enumerate(rounds(shard, start, max_iter, tol=0), 1):
        yield Step(number, "assign", *state(latest.centres), int(latest.totals.moved), False)
        yield Step(number, "update", *state(latest.updated), 0, latest.converged)


def _check_settings(k: Any, init: Any, effort: str, max_iter: Any) -> None:
    for name, count in (("k", k), ("max_iter", max_iter)):
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")
    if callable(init) or (isinstance(init, str) and init not in STARTS):
        raise InputError(f"init must be one of {STARTS} or an array of k centres, not {init!r}.")
    if effort not in EFFORTS:
        raise InputError(f"effort must be one of {EFFORTS}, not {effort!r}.")


def _generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a whole number from 0, a NumPy generator or None, not {random_state!r}."
        ) from None


def _as_matrix(X: Any) -> Any:
    if np.ma.is_masked(X):
        raise InputError("Input X has masked values. Fill them in, or drop their rows.")
    try:
        matrix = X if is_sparse(X) else np.asarray(X)
        if matrix.dtype == object:
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Input X must hold only numbers, in rows of one length ({error}).") from None
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(
            f"Input X must have rows and columns, but its shape is {matrix.shape}. "
            "For a single column, pass X.reshape(-1, 1)."
        )
    return matrix
