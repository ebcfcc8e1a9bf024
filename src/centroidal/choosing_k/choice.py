"""`choose_k`: how many clusters there are, and whether there are any."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from centroidal.backends.open import list_features
from centroidal.choosing_k.peaks import count_peaks, merge_duplicates
from centroidal.choosing_k.quality import draw_sample_by_content
from centroidal.choosing_k.rules import Decision, decide_k
from centroidal.choosing_k.scan import Progress, Score, score_candidates
from centroidal.core.errors import InputError
from centroidal.core.methods import Metric
from centroidal.core.parameters import RandomStateLike, check_parameter, draw_seed
from centroidal.estimators.inputs import as_matrix
from centroidal.fitting.fit import fit
from centroidal.fitting.settings import Clustering, Settings
from centroidal.model_file import Model, results_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from centroidal.estimators.kmeans import KMeans

CANDIDATES = range(2, 21)
#: The candidates are compared on this many rows, and this many more for each cluster of the largest.
SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER = 5000, 100
#: The comparison has a seed of its own, so that k follows from the rows alone.
COMPARISON_SEED = 0
#: `noise` up to this share of the variance leaves the rules as they are.
NEGLIGIBLE_NOISE = 0.1


@dataclass(frozen=True, eq=False)
class Choice:
    """The chosen k, the evidence for it, and its fit to all rows."""

    k: int
    has_structure: bool
    runner_up: int | None
    near_ties: list[int]
    explanation: list[str]
    scores: dict[int, Score] = field(repr=False)
    clustering: Clustering = field(repr=False)
    settings: Settings = field(repr=False)  # those that gave `clustering`
    feature_names: list[str] | None = field(default=None, repr=False)

    @functools.cached_property
    def model(self) -> KMeans:
        """The fitted estimator. It is built on first use, as it imports scikit-learn."""
        from centroidal.estimators.saving import to_estimator

        settings, found = self.settings, self.clustering
        stored = Model(
            found.centres,
            metric=settings.metric,
            parameters={"random_state": settings.seed, "n_jobs": settings.n_jobs},
            results=results_of(found),
            feature_names=self.feature_names,
            arrays={"sizes": found.sizes},
        )
        model = to_estimator(stored)
        model.labels_, model.history_ = found.labels, found.history
        return model

    def plot(self) -> Figure:
        """The cost, silhouette and variance ratio against k."""
        from centroidal.plotting.figures import plot_choice

        return plot_choice(self)


def choose_k(
    X: Any,
    candidates: Iterable[int] = CANDIDATES,
    random_state: RandomStateLike = None,
    *,
    sample_weight: Any = None,
    metric: Metric = "euclidean",
    n_jobs: int | None = None,
    noise: float = 0.0,
    progress: Progress | None = None,
) -> Choice:
    """Find the number of clusters, and fit it.

    Parameters
    ----------
    X : array, or pandas or Polars frame of numbers, of shape (n_samples, n_features)
        Used as it is: standardise columns that have different units.
    candidates : iterable of int, default=range(2, 21)
        Those that the rows are too few for are skipped. If 1 is among them, it is the answer
        when there are no clear clusters.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the final fit. Neither it nor the order of the rows changes k.
    sample_weight : array-like of shape (n_samples,), default=None
    metric : {"euclidean", "cosine"}, default="euclidean"
    n_jobs : int or None, default=None
        These three are as for `KMeans`.
    noise : float, default=0.0
        A variance that each row is taken to have beyond its values. It keeps columns of 0 and 1, whose
        every combination is a tight cluster, from driving k up.
    progress : callable or None, default=None
        Called with the number of fits done and the number planned.

    Returns
    -------
    Choice
        With `k`, `has_structure`, `runner_up`, `near_ties`, `explanation`, `scores`, the fitted
        `model` and `plot()`.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import choose_k
    >>> X = np.random.default_rng(0).normal(size=(90, 2)) + np.tile([[0, 0], [20, 0], [0, 20]], (30, 1))
    >>> choose_k(X, range(2, 7), random_state=0).k
    3
    """
    check_parameter("metric", metric)
    check_parameter("tol", noise, "noise")
    matrix, names = as_matrix(np.asanyarray(X)[:, None] if getattr(X, "ndim", 2) == 1 else X)
    wanted, seed = _check_candidates(candidates), draw_seed(random_state)
    if unsupported := next(filter(None, list_features(matrix, None).values()), None):
        raise InputError(f"choose_k does not take {unsupported}. Give it a dense array of some of the rows.")
    rng = np.random.default_rng(COMPARISON_SEED)
    size = SAMPLE_ROWS + SAMPLE_ROWS_PER_CLUSTER * wanted[-1]
    sample = draw_sample_by_content(matrix, size, sample_weight, metric, n_jobs)
    distinct = merge_duplicates(sample)
    rows, points = len(sample.rows), len(distinct.rows)
    scores, centres = score_candidates(
        sample, _keep_feasible(wanted, rows, points), rng, n_jobs, progress, noise
    )
    if points in scores and rows >= 2 * points:
        decision = Decision(
            points, True, None, [], [f"The rows repeat just {points} points, and each gets a cluster."]
        )
    else:
        peaks = functools.cache(lambda k: count_peaks(distinct, k, rng, n_jobs))
        # The cost of categories bends where their combinations run out, which shows no groups.
        by_elbow = noise <= NEGLIGIBLE_NOISE * sample.rows.var(axis=0).sum()
        decision = decide_k(scores, peaks, points, allow_one=1 in wanted, by_elbow=by_elbow)
    settings = Settings(decision.k, seed=seed, n_jobs=n_jobs, effort="balanced", metric=metric)
    start = centres.get(decision.k)
    # Rows that cancel out have a centre with no direction, which cannot start a cosine fit.
    if start is not None and (metric != "cosine" or start.any(axis=1).all()):
        settings = settings._replace(init=start, keep_numbers=False)
    clustering = fit(matrix, settings, sample_weight)
    has_names = names and all(isinstance(name, str) for name in names)
    return Choice(*decision, scores, clustering, settings, names if has_names else None)


def _check_candidates(candidates: Iterable[int]) -> list[int]:
    wanted = list(candidates) if isinstance(candidates, Iterable) else []
    if not all(isinstance(k, Integral) and k >= 1 for k in wanted) or max(wanted, default=0) < 2:
        raise InputError(
            f"candidates must be whole numbers from 1 up, one of them 2 or more, "
            f"such as range(2, 21), not {candidates!r}."
        )
    return sorted(set(map(int, wanted)))


def _keep_feasible(wanted: list[int], rows: int, points: int) -> list[int]:
    """With fewer than two rows to a cluster, every score rewards giving rows a cluster each."""
    if points < 2:
        raise InputError("There is no k to choose: the data has fewer than two different rows.")
    most = min(points, max(rows // 2, 2))
    if feasible := [k for k in wanted if 2 <= k <= most]:
        return feasible
    raise InputError(
        f"With {rows:,} rows, {points:,} of them different, k can be chosen up to {most:,}. "
        "Give smaller candidates."
    )
