"""A dense shard whose assignment keeps every cluster's size within limits, at the least cost."""

from typing import Any

import numpy as np

from centroidal.core.shard import Totals
from centroidal.cpu.bounds import GAP
from centroidal.cpu.dense import DenseShard
from centroidal.cpu.memory import as_doubles
from centroidal.cpu.sums import make_sums
from centroidal.cpu.transport import BALANCED, NONE, UNFINISHED, Market, balance, list_rows

#: Distances are worked out this many at a time, to stay in cache.
BLOCK_DISTANCES = 2**18
#: Room on the heaps, for each row.
EDGES_PER_ROW = 2
#: The window widens by this factor when it proves too narrow, and narrows slowly while it does not.
WIDENING, NARROWING = 3.0, 0.8


class LimitedShard(DenseShard):
    def __init__(self, rows: DenseShard, smallest: int, largest: int) -> None:
        super().__init__(rows.matrix, subset=rows.subset, factors=rows.factors, n_jobs=rows.n_jobs)
        self.limits, self.unlimited = (smallest, largest), rows
        self.edges = EDGES_PER_ROW * self.rows + 2**16

    def reset(self) -> None:
        super().reset()
        self.assigned = np.full(self.rows, -1, np.int32)
        self.prices: Any = None  # kept from round to round, so that few rows are out of place
        self.window = 0.0

    def labels(self) -> np.ndarray:
        return self.assigned

    def ties_possible(self) -> bool:
        return False  # the limits, not the order, decide

    def assign(self, centres: np.ndarray, kind: int = GAP) -> Totals:
        centres, before = as_doubles(centres), self.assigned.copy()
        if self.sums is None:
            self.sums, self.prices = make_sums(centres, 1), np.zeros(len(centres) + 1)
            self.unlimited.label(centres)
            self.window = self.unlimited.measure(centres).squares / self.rows / 16
        self.solve(centres)
        return self.totals(self.move(self.source, self.sums, before, self.rows // 16))

    def solve(self, centres: np.ndarray) -> None:
        clusters, (smallest, largest) = len(centres), self.limits
        quotas, surplus = np.empty(clusters, np.int64), np.empty(clusters + 1, np.int64)
        market = self.list_edges(centres, quotas, surplus, choose=True)
        sizes, premiums = np.bincount(self.assigned, minlength=clusters), self.prices[:-1] - self.prices[-1]
        quotas[:] = np.select(
            [premiums > 0, premiums < 0], [largest, smallest], sizes.clip(smallest, largest)
        )
        surplus[:-1], surplus[-1] = sizes - quotas, quotas.sum() - self.rows
        scratch = (
            np.empty(clusters + 1),
            np.empty((3, clusters + 1), np.int32),
            np.empty(clusters),
            self.spare(),
        )
        paths = 1 + 2**24 // (clusters * (clusters + self.columns))  # few enough that Ctrl-C is seen
        while (outcome := balance(market, self.source, centres, paths, *scratch)) != BALANCED:
            if outcome != UNFINISHED:
                self.window *= WIDENING if market.used[0] < len(market.costs) else 1 / 2
                market = self.list_edges(centres, quotas, surplus, choose=False)
        self.window *= NARROWING
        self.prices -= self.prices[-1]
        self.prices[:-1][(smallest < quotas) & (quotas < largest)] = 0  # as they are, but for rounding

    def list_edges(
        self, centres: np.ndarray, quotas: np.ndarray, surplus: np.ndarray, choose: bool
    ) -> Market:
        pairs, edges = (len(centres), len(centres)), self.edges
        market = Market(
            *self.limits,
            self.window,
            self.assigned,
            self.prices,
            quotas,
            surplus,
            np.full(pairs, NONE, np.int32),
            np.full(pairs, np.inf),
            np.full(pairs, NONE, np.int32),
            np.empty(edges),
            np.empty((edges, 3), np.int32),
            np.zeros(1, np.int64),
        )
        step = max(1, BLOCK_DISTANCES // len(centres))
        for start in range(0, self.rows, step):
            block = self.unlimited.part(np.arange(start, min(start + step, self.rows)))
            distances = block.transform(centres, np.float64)
            list_rows(market, start, np.square(distances, out=distances), choose)
        return market
