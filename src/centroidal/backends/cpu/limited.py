"""A dense shard whose assignment keeps every cluster's size within limits, at the least cost."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.dense import DerivedShard
from centroidal.backends.cpu.kernels import min_cost_flow
from centroidal.backends.cpu.kernels.bounds import HAMERLY
from centroidal.backends.cpu.kernels.memory import as_doubles
from centroidal.backends.cpu.kernels.min_cost_flow import EDGES, NONE, PARCELS, RELISTED, FlowState
from centroidal.backends.cpu.kernels.sums import make_sums
from centroidal.backends.cpu.labeller import NO_SUMS
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Totals

#: Distances and values are worked on this many at a time, to stay in cache.
BLOCK_VALUES = 2**18
#: Room on the heaps, for each row.
EDGES_PER_ROW = 2
#: `FlowState.window` widens by this factor when it proves too narrow, and narrows slowly while it does not.
WIDENING, NARROWING = 3.0, 0.8


class EqualRows(NamedTuple):
    """The sets of equal rows, in the order of their first rows."""

    examples: np.ndarray  # by group: its first row
    counts: np.ndarray
    members: np.ndarray  # all the rows, group after group


def group_equal_rows(shard: LocalShard) -> EqualRows:
    """Sort the rows by a hash and compare neighbours, with no copy of them all.

    A collision can only leave equal rows in different groups, which costs time and nothing else.
    """
    step, hashes = max(1, BLOCK_VALUES // shard.columns), np.empty(shard.rows, np.uint64)
    multipliers = np.random.default_rng(0).integers(2**64, size=shard.columns, dtype=np.uint64) | 1
    for start in range(0, shard.rows, step):
        words = shard.gather(np.arange(start, min(start + step, shard.rows))).rows.view(np.uint64)
        hashes[start : start + step] = (words ^ (words >> 32)) @ multipliers
    order = np.argsort(hashes, kind="stable")
    suspects, is_first = np.flatnonzero(np.diff(hashes[order]) == 0) + 1, np.ones(shard.rows, bool)
    for start in range(0, len(suspects), step):
        places = suspects[start : start + step]
        unequal = shard.gather(order[places]).rows != shard.gather(order[places - 1]).rows
        is_first[places] = unequal.any(axis=1)
    first_equal = np.empty(shard.rows, np.int64)
    first_equal[order] = order[is_first][np.cumsum(is_first) - 1]
    return EqualRows(*np.unique(first_equal, return_counts=True), np.argsort(first_equal, kind="stable"))


class LimitedShard(DerivedShard):
    """Solves each assignment as a min-cost flow; `kernels/min_cost_flow.py` has the method and its terms."""

    def __init__(self, rows: LocalShard, smallest: int, largest: int) -> None:
        super().__init__(rows)
        self.limits, self.edges = (smallest, largest), EDGES_PER_ROW * self.rows + 2**16
        self.equal_rows = group_equal_rows(rows)

    def reset(self) -> None:
        super().reset()
        self.assigned = np.full(self.rows, -1, np.int32)
        self.prices = np.empty(0)  # kept between iterations, so that few rows are out of place
        self.window = 0.0

    def labels(self) -> np.ndarray:
        return self.assigned

    def ties_possible(self) -> bool:
        return False  # the limits, not the order, decide

    def assign(self, centres: np.ndarray, kind: int = HAMERLY) -> Totals:
        centres, before = as_doubles(centres), self.assigned.copy()
        if self.sums is NO_SUMS:
            self.sums, self.prices = make_sums(centres, 1), np.zeros(len(centres) + 1)
            self.plain.label(centres)
            self.window = self.plain.measure(centres).squares / self.rows / 16
        self.solve(centres)
        if before[0] >= 0 and self.gain(centres, before) <= 0:
            self.assigned[:] = before
        return self.totals(self.move(self.source, self.sums, before, self.rows // 16))

    def gain(self, centres: np.ndarray, before: np.ndarray) -> float:
        """How much less the present labels cost than those before.

        Rounding in the prices can hide the differences among rows that are nearly equal. A new assignment
        that gains nothing would only shuffle those rows, and the fit would never come to rest.
        """
        changed = np.flatnonzero(self.assigned != before)
        if not len(changed):
            return 0.0
        moved = self.plain.select(changed)
        old = moved.squared_distances_to_own(centres, before[changed])
        new = moved.squared_distances_to_own(centres, self.assigned[changed])
        return float((old - new).sum())

    def solve(self, centres: np.ndarray) -> None:
        """Find the cheapest labels within the limits, starting from the last iteration's prices."""
        clusters, (smallest, largest) = len(centres), self.limits
        flow, counts = self.list_edges(centres), self.equal_rows.counts
        quotas, premiums = flow.quotas, self.prices[:-1] - self.prices[-1]
        sizes = np.bincount(flow.labels[: len(counts)], counts, clusters).astype(np.int64)
        quotas[:] = sizes.clip(smallest, largest)
        quotas[premiums > 0], quotas[premiums < 0] = largest, smallest
        flow.excess[:-1], flow.excess[-1] = sizes - quotas, quotas.sum() - self.rows
        crowded = flow.counters[EDGES] > self.edges // 2
        lengths, path = np.empty(clusters + 1), np.empty((3, clusters + 1), np.int32)
        scratch, balanced = (lengths, path, np.empty(clusters), self.buffer()), False
        while not balanced:
            balanced = min_cost_flow.augment(flow, self.source, centres, *scratch)
        too_narrow = flow.counters[RELISTED] > len(counts) and not crowded
        self.window *= WIDENING if too_narrow else NARROWING
        self.prices -= self.prices[-1]
        self.prices[:-1][(smallest < quotas) & (quotas < largest)] = 0  # as they are, but for rounding
        self.label_rows(flow)

    def list_edges(self, centres: np.ndarray) -> FlowState:
        """Start with each group of equal rows as one parcel, in the cluster where it pays least."""
        clusters, examples = len(centres), self.equal_rows.examples
        labels, counts, parcel_examples = np.empty((3, self.rows), np.int32)
        counts[: len(examples)], parcel_examples[: len(examples)] = self.equal_rows.counts, examples
        flow = FlowState(
            *self.limits,
            window=self.window,
            labels=labels,
            counts=counts,
            examples=parcel_examples,
            prices=self.prices,
            quotas=np.empty(clusters, np.int64),
            excess=np.empty(clusters + 1, np.int64),
            roots=np.full((clusters, clusters), NONE, np.int32),
            reserve_costs=np.full((clusters, clusters), np.inf),
            reserve_parcels=np.full((clusters, clusters), NONE, np.int32),
            costs=np.empty(self.edges),
            links=np.empty((self.edges, 3), np.int32),
            counters=np.array([0, len(examples), 0], np.int64),
        )
        step = max(1, BLOCK_VALUES // clusters)
        for start in range(0, len(examples), step):
            distances = self.plain.select(examples[start : start + step]).transform(centres, np.float64)
            min_cost_flow.list_parcels(flow, start, np.square(distances, out=distances))
        return flow

    def label_rows(self, flow: FlowState) -> None:
        """Equal rows take their clusters in rising order, so that none moves for nothing."""
        parcels = flow.counters[PARCELS]
        labels, counts = flow.labels[:parcels], flow.counts[:parcels]
        if len(self.equal_rows.examples) == self.rows:
            self.assigned[:] = labels
        else:
            keys = flow.examples[:parcels].astype(np.int64) * len(flow.quotas) + labels
            order = np.argsort(keys, kind="stable")
            self.assigned[self.equal_rows.members] = np.repeat(labels[order], counts[order])
