"""A dense matrix in memory, as a shard."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from centroidal.backends.cpu import nearest, threads
from centroidal.backends.cpu.kernels.bounds import HAMERLY, NO_BOUNDS, SCORES, UPPER_BOUND
from centroidal.backends.cpu.kernels.measure import TASK_ROWS, distances_to_all, measure_rows
from centroidal.backends.cpu.kernels.memory import aligned, as_doubles, round_up
from centroidal.backends.cpu.kernels.shift_scale import ShiftScale, choose_shift_scale
from centroidal.backends.cpu.kernels.source import NO_FLOATS, RowSource, make_source
from centroidal.backends.cpu.kernels.sums import Sums, make_sums, move_by_cluster, total_sums
from centroidal.backends.cpu.labeller import NO_SUMS, Labeller
from centroidal.backends.cpu.sampler import LocalSampler
from centroidal.backends.cpu.shard import CpuShard
from centroidal.backends.cpu.simd.host import DOUBLES, LANES, TAIL
from centroidal.backends.cpu.strategy import Strategy, choose_strategy
from centroidal.backends.cpu.swaps.dense import DenseSearch
from centroidal.core.checks import raise_for_bad_value
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Costs, Nearest, Totals

#: Each part of the rows keeps sums of its own, if it has this many rows for each cluster. Merging the
#: parts then costs little beside an iteration, and they take a small share of the input's memory.
PART_ROWS_PER_CLUSTER = 64
FEWEST_PARTS, MOST_PARTS = 8, 256


def count_parts(rows: int, clusters: int) -> int:
    """Into how many parts, each with its own sums, to cut the rows; 0 to share out the clusters instead."""
    if rows <= TASK_ROWS:
        return 1
    parts = min(rows // (PART_ROWS_PER_CLUSTER * clusters), rows // 512, max(32, rows >> 15), MOST_PARTS)
    return 1 << parts.bit_length() - 1 if parts >= FEWEST_PARTS else 0


class DenseShard(CpuShard):
    """The rows `subset` of a matrix, or all of them. The matrix is only ever read, and in place."""

    #: Set to force one, in place of the choice from the shape.
    strategy: Strategy | None = None

    def reset(self) -> None:
        self.labeller: Labeller | None = None
        self.sums = NO_SUMS

    @functools.cached_property
    def source(self) -> RowSource:
        return make_source(self.matrix, self.subset, self.factors, self.weights)

    @functools.cached_property
    def shift_scale(self) -> ShiftScale:
        return choose_shift_scale(self.source) or raise_for_bad_value(self.matrix)

    def buffer(self) -> np.ndarray:
        """Room for a kernel to convert one row."""
        return np.empty((1, self.columns))

    def strategy_for(self, clusters: int, repeated: bool) -> Strategy:
        return self.strategy or choose_strategy(self.source, self.matrix.itemsize, clusters, repeated)

    def make_labeller(self, centres: np.ndarray, kind: int, strategy: Strategy | None = None) -> Labeller:
        strategy = strategy or self.strategy_for(len(centres), repeated=kind == HAMERLY)
        return Labeller(self.matrix, self.source, self.shift_scale, centres, strategy, kind, self.n_jobs)

    def label(self, centres: np.ndarray, kind: int = NO_BOUNDS) -> None:
        self.reset()
        centres = as_doubles(centres)
        self.labeller = self.make_labeller(centres, kind)
        self.labeller.label(centres)

    def labels(self) -> np.ndarray:
        assert self.labeller
        return self.labeller.labels

    def ties_possible(self) -> bool:
        return not self.labeller or bool(self.labeller.work.tied)  # bounds never skip a tied row

    def assign_once(self, centres: np.ndarray) -> Totals:
        self.reset()
        return self.assign(centres, NO_BOUNDS)

    def assign(self, centres: np.ndarray, kind: int = HAMERLY) -> Totals:
        """Label the rows, and update the sums. `kind` is the bounds to keep for the next call."""
        centres, parts = as_doubles(centres), count_parts(self.rows, len(centres))
        if not self.labeller or self.sums is NO_SUMS:
            self.reset()
            self.labeller, self.sums = self.make_labeller(centres, kind), make_sums(centres, max(1, parts))
        if parts:
            return self.totals(self.labeller.label(centres, self.sums).moved)
        before = self.labels().copy()
        active = self.labeller.label(centres).active
        expected_moves = active if before[0] < 0 else active // 8
        return self.totals(self.move(self.source, self.sums, before, expected_moves))

    def move(
        self,
        source: RowSource,
        sums: Sums,
        before: np.ndarray,
        expected: int,
        after: np.ndarray | None = None,
    ) -> int:
        """Bring sums from the labels `before` to `after`, by default the present. Returns the rows moved.

        About `expected` rows will move, which decides how many threads are woken.
        """
        cycles = expected * (20 + self.columns)
        tasks = 1 if cycles < 2 * threads.CYCLES_PER_THREAD else threads.count_threads(self.n_jobs)
        arguments = (tasks, source, before, self.labels() if after is None else after, sums)

        def job(counters: np.ndarray) -> int:
            return move_by_cluster(counters, *arguments, np.empty(TASK_ROWS + LANES, np.int32), self.buffer())

        return sum(self.run(job, tasks, cycles))

    def average(self, labels: np.ndarray, clusters: int) -> np.ndarray:
        examples = np.empty(clusters, np.int64)
        examples[labels] = np.arange(self.rows)
        sums = make_sums(self.gather(examples).rows, 1)
        self.move(self.source, sums, np.full(self.rows, -1, np.int32), self.rows, labels)
        means = np.empty_like(sums.anchors)
        total_sums(sums, means, np.empty((4, clusters)))
        return means[:, : self.columns]

    def totals(self, moved: int) -> Totals:
        sums = self.sums
        means, totals = np.empty_like(sums.anchors), np.empty((4, len(sums.anchors)))
        if total_sums(sums, means, totals):
            self.resum_clusters(totals[3] > 0)
            total_sums(sums, means, totals)
            if not np.isfinite(totals[2]).all():
                raise_for_bad_value(self.matrix)
        return Totals(means[:, : self.columns], totals[0], totals[1], np.maximum(totals[2], 0), moved)

    def resum_clusters(self, stale: np.ndarray) -> None:
        """Sum some clusters again, around new anchors."""
        members, self.sums.anchors[stale, : self.columns] = self.choose_anchors(stale)
        before = self.labels().copy()
        self.sums.offsets[:, stale] = self.sums.stats[:, stale] = 0
        before[members] = -1
        self.move(self.source, self.sums, before, len(members))

    def measure_labels(
        self, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray | None = None
    ) -> Costs:
        costs = np.empty((2, -(-self.rows // TASK_ROWS)))
        out = NO_FLOATS if distances is None else distances
        arguments = (self.source, as_doubles(centres), labels, costs, out)

        def job(counters: np.ndarray) -> np.ndarray:
            sizes = np.zeros(len(centres), np.int64)
            measure_rows(counters, *arguments, np.empty(TASK_ROWS), sizes, self.buffer())
            return sizes

        sizes = functools.reduce(np.add, self.run(job, costs.shape[1], self.rows * (8 + self.columns / 2)))
        squares, roots = costs.sum(axis=1).tolist()
        if not squares < np.inf:
            raise_for_bad_value(self.matrix)
        return Costs(squares, roots, sizes, self.cluster_weights(labels, sizes))

    def make_sampler(self, centres: np.ndarray, exact: bool) -> LocalSampler:
        if exact:
            return LocalSampler.from_exact_distances(self, centres)
        self.label(centres, UPPER_BOUND)
        assert self.labeller
        bounds = self.labeller.bounds  # the upper ones serve as the distances
        return LocalSampler(self, len(centres), bounds.labels, bounds.by_row, self.shift_scale.scale)

    def start_swap_search(
        self, labels: np.ndarray, totals: Totals, rng: np.random.Generator, thorough: bool
    ) -> DenseSearch:
        return DenseSearch(self, self.source, self.shift_scale, labels, totals, rng, thorough)

    def scorer(self, most: int) -> Callable[[np.ndarray], np.ndarray]:
        # Scores depend on the strategy, so a memory budget has no say in it.
        strategy = DenseShard.strategy_for(self, most, repeated=True)._replace(group_size=0)
        labeller = self.make_labeller(np.empty((most, 0)), SCORES, strategy)
        return lambda indices: labeller.scores(self.gather(indices).rows)

    def find_nearest(self, centres: np.ndarray, count: int) -> Nearest:
        # Bytes leave close calls around each centre that is wanted, so it takes more centres to repay them.
        strategy = self.strategy_for(len(centres) // count, repeated=False)
        return nearest.find_nearest(self.make_labeller(as_doubles(centres), NO_BOUNDS, strategy), count)

    def transform(self, centres: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
        clusters, task_rows = len(centres), max(TAIL, min(256, 2**15 // self.columns) // TAIL * TAIL)
        padded = np.zeros((round_up(clusters, LANES), self.columns))
        padded[:clusters] = centres
        panels = aligned((len(padded) // LANES, self.columns, LANES), np.float64)
        panels[:] = padded.reshape(-1, LANES, self.columns).transpose(0, 2, 1)
        out = np.empty((self.rows, clusters), dtype or self.dtype)

        def job(counters: np.ndarray) -> bool:
            rows = np.zeros((task_rows, round_up(self.columns, DOUBLES)))
            return distances_to_all(counters, self.source, panels, out, rows, self.buffer(), np.empty(LANES))

        cycles = self.rows * len(padded) * (1 + self.columns / DOUBLES)
        if not all(self.run(job, -(-self.rows // task_rows), cycles)):
            raise_for_bad_value(self.matrix)
        return out


class DerivedShard(DenseShard):
    """The rows of a `plain` dense shard, with some behaviour changed. Samples of it are plain."""

    def __init__(self, rows: LocalShard) -> None:
        super().__init__(
            rows.matrix, rows.weights, subset=rows.subset, factors=rows.factors, n_jobs=rows.n_jobs
        )
        self.plain = rows

    def with_rows(
        self, weights: np.ndarray | None, subset: np.ndarray | None, factors: np.ndarray | None
    ) -> LocalShard:
        return self.plain.with_rows(weights, subset, factors)
