"""A whole fit: check the settings, run each start, and keep the best."""

import pkgutil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.memory import make_limited_shard, make_median_shard
from centroidal.backends.open import open_shard, persist
from centroidal.core.arrays import Matrix
from centroidal.core.checks import LARGEST_VALUE, check_scale
from centroidal.core.errors import InputError
from centroidal.core.lloyd import Iteration, lloyd
from centroidal.core.methods import METHODS
from centroidal.core.results import Costs
from centroidal.core.shard import Shard
from centroidal.core.update import fill_empty_clusters
from centroidal.fitting.numbering import Numbering, choose_numbering, renumber_clusters
from centroidal.fitting.settings import Callbacks, Clustering, Settings
from centroidal.fitting.validation import check_combination, check_shape, size_limits
from centroidal.search.budgets import FAST
from centroidal.search.efforts import choose_start
from centroidal.search.outliers import OutlierCheck, move_centres_to_outliers
from centroidal.search.pipeline import ROUGH_TOLERANCE
from centroidal.search.starts import initialise_centres

#: What is recorded of each iteration; the costs only with `track_costs`.
HISTORY = ("moved", "shift", "inertia", "mean_distance")


class Restart:
    """One run from one start, with the history of its iterations."""

    def __init__(self, shard: Shard, settings: Settings, weight_scale: float, callbacks: Callbacks) -> None:
        self.shard, self.settings, self.weight_scale = shard, settings, weight_scale
        self.on_iteration, self.converged = callbacks.on_iteration, False
        self.history: list[tuple[float, ...]] = []
        self.outlier_check: OutlierCheck | None = None
        self.numbering: Numbering | None = None

    def run(self, rng: np.random.Generator) -> Clustering:
        """Choose a start with the effort that the settings ask for, and iterate from it."""
        shard, settings = self.shard, self.settings
        effort, max_iter, tol, init = settings.chosen_effort, settings.max_iter, settings.tol, settings.init
        limits = size_limits(settings, shard.rows) if settings.limited else None
        if not isinstance(init, str):  # checked here, as some efforts have no use for it
            init = initialise_centres(shard, init, settings.clusters, rng)
        start = choose_start(shard, init, settings.clusters, effort, rng)
        if effort == "fast":
            max_iter = min(max_iter, FAST.iterations(shard, settings.clusters))
            tol = max(tol, ROUGH_TOLERANCE / 10)
        self.numbering = choose_numbering(settings, init)
        if limits:
            self.shard = make_limited_shard(shard, *limits)
            return self.iterate(start.check_outliers(shard), max_iter, tol)
        self.outlier_check = start.check
        if effort == "fast" and start.check:  # the sample's centres stand, and the rows need only labels
            return self.label(start.centres)
        return self.iterate(start.centres, max_iter, tol)

    def record(self, moved: int, shift: float, centres: np.ndarray) -> None:
        costs: tuple[float, ...] = ()
        if self.settings.track_costs:
            costs = self.shard.measure(centres).report(self.weight_scale, self.shard.weight)
        self.history.append((moved, shift, *costs))

    def after_iteration(self, latest: Iteration) -> None:
        self.converged = latest.converged
        if self.on_iteration:
            self.on_iteration(len(self.history), latest.to_host(), self.weight_scale)
        self.record(latest.totals.moved, latest.shift, latest.centres)

    def measure(self, centres: np.ndarray) -> tuple[np.ndarray, Costs]:
        """Measure the costs. Returns them after the centres, which are new if the outlier check moves any."""
        if self.outlier_check:
            return move_centres_to_outliers(self.shard, centres, self.outlier_check)
        return centres, self.shard.measure(centres)

    def iterate(self, start: np.ndarray, max_iter: int, tol: float) -> Clustering:
        start = start.astype(self.shard.dtype, copy=False)
        iterated = lloyd(self.shard, start, max_iter, tol, self.after_iteration)
        centres, costs = self.measure(iterated)
        if centres is not iterated:
            self.converged, left = False, max_iter - len(self.history)
            # Outliers had pulled on the centres that they have now left, so one update is always needed.
            centres = lloyd(self.shard, centres, max(left, 1), tol, self.after_iteration if left else None)
            costs = self.shard.measure(centres)
        return self.result(centres, costs)

    def label(self, centres: np.ndarray) -> Clustering:
        """One pass over the rows, and more only for outliers or for a cluster that is left empty."""
        centres = centres.astype(self.shard.dtype)
        self.shard.label(centres)
        self.record(self.shard.rows, 0.0, centres)
        centres, costs = self.measure(centres)
        if not costs.sizes.all():
            self.shard.reset()
            centres = fill_empty_clusters(self.shard, centres)
            costs = self.shard.measure(centres)
        return self.result(centres, costs)

    def result(self, centres: np.ndarray, costs: Costs) -> Clustering:
        if costs.squares < 1 / LARGEST_VALUE:
            check_scale(centres)
        if self.numbering:
            centres, costs = renumber_clusters(self.shard, centres, costs, self.numbering)
        history = dict(zip(HISTORY, map(np.array, zip(*self.history, strict=True)), strict=False))
        labels, counts = self.shard.input_labels(centres), {"n_iter": len(self.history)}
        centres, both = np.ascontiguousarray(centres), costs.report(self.weight_scale, self.shard.weight)
        return Clustering(centres, labels, *both, costs.sizes, self.converged, history, counts, {})


def open_for_fit(matrix: Matrix, settings: Settings, sample_weight: ArrayLike | None) -> tuple[Any, float]:
    """Check the settings, and open the rows. Returns the shard, and the scale of its weights."""
    check_combination(matrix, settings, sample_weight is not None)
    matrix = persist(matrix)
    check_shape(matrix, settings.clusters)
    where = settings.n_jobs, settings.memory, settings.device
    shard, weight_scale = open_shard(matrix, sample_weight, settings.clusters, settings.metric, *where)
    if not shard.rows:
        raise InputError(
            "Every row that has a weight is all zeros, so none has a direction for the cosine metric."
        )
    return make_median_shard(shard) if settings.medians else shard, weight_scale


def fit_by_lloyd(
    matrix: Matrix, settings: Settings, sample_weight: ArrayLike | None, callbacks: Callbacks
) -> Clustering:
    shard, weight_scale = open_for_fit(matrix, settings, sample_weight)
    rng = np.random.default_rng(settings.seed)
    runs = (Restart(shard, settings, weight_scale, callbacks).run(rng) for _ in range(settings.restarts))
    return min(runs, key=lambda run: run.mean_distance if settings.medians else run.inertia)


def fit(
    matrix: Matrix,
    settings: Settings,
    sample_weight: ArrayLike | None = None,
    callbacks: Callbacks | None = None,
) -> Clustering:
    """Cluster the rows by the method that the settings name."""
    fit_by_method = pkgutil.resolve_name(METHODS[settings.method].fit)
    return fit_by_method(matrix, settings, sample_weight, callbacks or Callbacks())
