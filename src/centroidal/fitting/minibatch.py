"""Mini-batch k-means: each centre is the running mean of the rows that batches have given it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.memory import prepend_points
from centroidal.core.arrays import Matrix
from centroidal.core.lloyd import lloyd
from centroidal.core.local_shard import LocalShard
from centroidal.core.merging import merge_pair
from centroidal.core.methods import STREAM
from centroidal.core.results import Totals
from centroidal.core.sampling import sample_by_sensitivity
from centroidal.core.stopping import is_within_tolerance, squared_shifts
from centroidal.fitting.fit import Restart, open_for_fit
from centroidal.fitting.settings import Callbacks, Clustering, Settings
from centroidal.search.budgets import FAST, pass_cycles
from centroidal.search.efforts import Start
from centroidal.search.outliers import plan_outlier_check
from centroidal.search.pipeline import FIRST_ITERATIONS, ROUGH_TOLERANCE, refine_on_sample, search_centres
from centroidal.search.split_merge import split_and_merge
from centroidal.search.starts import (
    draw_weighted_sample,
    initialise_centres,
    is_plusplus,
    measure_cost,
    needs_no_sample,
)
from centroidal.search.swaps import search_by_swaps

#: A batch that costs this many times what earlier rows did, for its weight, lies where no centre is.
COST_JUMP = 1.5
#: The search that then moves centres there takes this many cycles, and this many passes' worth.
REASSIGN_CYCLES, REASSIGN_PASSES = 2e5, 10


class Batching(NamedTuple):
    """The `Settings.options` of mini-batches."""

    batch_size: int = 1024
    init_size: int | None = None
    max_no_improvement: int | None = 10
    reassign: bool = True


class Stream:
    """All that is kept of the batches so far: each cluster's mean, weight and WCSS."""

    def __init__(self, rows: LocalShard, settings: Settings) -> None:
        """Start from the best of `settings.restarts` starts on a sample of these rows."""
        self.rng, self.search_rng = np.random.default_rng(settings.seed).spawn(2)
        batching, clusters = Batching(*settings.options), settings.clusters
        self.searched, self.repair, self.steps = is_plusplus(settings.init), batching.reassign, 0
        size = batching.init_size or FAST.sample.rows(clusters)
        sample = draw_weighted_sample(rows, size, self.rng) if isinstance(settings.init, str) else rows
        starts = [self.start(sample, settings) for _ in range(settings.restarts)]
        self.means, cost = min(starts, key=lambda start: start[1])
        self.weights, self.wcss = np.zeros((2, clusters))
        if self.searched and sample is not rows:
            check = plan_outlier_check(rows, sample, clusters, cost, FAST.least_gain)
            self.means = Start(self.means, check).check_outliers(rows)
        self.sample_totals = sample.assign_once(self.means) if self.searched else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Release 0.1.0 pickled the WCSS as `spreads`."""
        vars(self).update({"wcss" if name == "spreads" else name: value for name, value in state.items()})

    def start(self, sample: LocalShard, settings: Settings) -> tuple[np.ndarray, float]:
        """Centres, and their cost on the sample. A lone start that is not searched for needs none."""
        if self.searched:
            centres = search_centres(sample, settings.init, settings.clusters, FAST, self.search_rng)
            return refine_on_sample(sample, centres, FAST)
        centres = initialise_centres(sample, settings.init, settings.clusters, self.rng)
        return centres, measure_cost(sample, centres) if settings.restarts > 1 else 0.0

    def count_sample(self) -> None:
        """Count the rows behind the start as earlier batches, so that small ones do not undo it."""
        if totals := self.sample_totals:
            self.weights = np.maximum(totals.counts, 1.0)  # a cluster of outliers may have none of them
            self.wcss = totals.wcss * (totals.counts / np.where(totals.counts > 0, totals.weights, 1))

    def step(self, batch: LocalShard, weight_scale: float) -> tuple[float, np.ndarray]:
        """Take in a batch. Returns its cost for each unit of weight, and each centre's squared shift."""
        before = self.means
        totals = batch.assign_once(before)  # first, so that a batch that is refused changes nothing
        self.steps, self.sample_totals = self.steps + 1, None
        shifts_to_means = squared_shifts(before, totals.means)
        cost = totals.cost(shifts_to_means) / batch.weight
        has_jumped = cost * self.weights.sum() > COST_JUMP * self.wcss.sum()
        is_scheduled = not self.searched and self.steps.bit_count() == 1 and self.steps > 1  # at 2, 4, 8...
        if self.repair and (has_jumped or is_scheduled or not (self.weights + totals.weights).all()):
            self.reassign_centres(batch, weight_scale)
            return cost, squared_shifts(before, self.means)
        added = totals.scale_weights(weight_scale)
        self.means, self.weights, _, self.wcss, _ = merge_pair(self.totals(), added, shifts_to_means)
        return cost, shifts_to_means * np.square(added.weights / np.where(self.weights > 0, self.weights, 1))

    def reassign_centres(self, batch: LocalShard, weight_scale: float) -> None:
        """Cluster the old clusters, as weighted points, with the batch. Close ones merge to free a centre."""
        used, clusters = self.weights > 0, len(self.means)
        sample, size = batch, FAST.sample.rows(clusters)
        if not needs_no_sample(batch, size):
            sampler = batch.make_sampler(self.means, exact=True)
            sample = sample_by_sensitivity(batch, sampler, size, self.search_rng)
        both = prepend_points(self.means[used], self.weights[used], sample, weight_scale)
        centres = lloyd(both, self.means, FIRST_ITERATIONS, ROUGH_TOLERANCE)
        cycles = REASSIGN_CYCLES + REASSIGN_PASSES * pass_cycles(both, clusters)
        centres = search_by_swaps(both, centres, self.search_rng, cycles)
        centres, _ = split_and_merge(both, centres, 1, 0, FAST.least_gain)
        totals = both.assign_once(centres)
        self.wcss = totals.wcss + np.bincount(both.labels()[: used.sum()], self.wcss[used], clusters)
        self.means, self.weights = np.where(totals.counts[:, None] > 0, totals.means, centres), totals.weights

    def totals(self) -> Totals:
        return Totals(self.means, self.weights, self.weights, self.wcss, 0)


def run_batches(rows: LocalShard, stream: Stream, settings: Settings, log: Callable[[str], None]) -> bool:
    """Feed random batches until the centres or the cost settle, and return whether they did."""
    batching = Batching(*settings.options)
    size = min(batching.batch_size, rows.rows)
    steps, average, lowest, stalled = settings.max_iter * rows.rows // size, 0.0, np.inf, 0
    for step in range(1, steps + 1):
        cost, shifts = stream.step(rows.take(rows.locate(np.sort(stream.rng.random(size))), None), 1.0)
        log(f"Minibatch step {step}/{steps}: mean batch inertia: {cost:.7g}")
        if step == 1:  # it tells only of the start
            continue
        average += (cost - average) * min(1, max(1 / (step - 1), 2 * size / (rows.rows + 1)))
        lowest, stalled = min(lowest, average), 0 if average < lowest else stalled + 1
        if is_within_tolerance(shifts, stream.totals(), settings.tol):
            log(f"Converged (small centers change) at step {step}/{steps}")
            return True
        if batching.max_no_improvement is not None and stalled >= batching.max_no_improvement:
            log(f"Converged (lack of improvement in inertia) at step {step}/{steps}")
            return True
    return False


def fit_in_batches(
    matrix: Matrix, settings: Settings, sample_weight: ArrayLike | None, callbacks: Callbacks
) -> Clustering:
    rows, weight_scale = open_for_fit(matrix, settings, sample_weight)
    stream = Stream(rows, settings)
    stream.count_sample()
    converged = run_batches(rows, stream, settings, callbacks.log)
    passes = math.ceil(stream.steps * min(Batching(*settings.options).batch_size, rows.rows) / rows.rows)
    per_row = rows.weight * weight_scale / rows.rows  # later batches come with the caller's own weights
    arrays = dict(zip(STREAM, (stream.weights * per_row, stream.wcss * per_row), strict=True))
    counts = {"n_iter": passes, "n_steps": stream.steps}
    found = Restart(rows, settings, weight_scale, callbacks).label(stream.means)
    return found._replace(converged=converged, history={}, counts=counts, arrays=arrays)
