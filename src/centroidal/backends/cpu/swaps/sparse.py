"""The swap search on sparse rows. A cluster is kept as its sum S, so a move touches only the row's columns.

Up to a constant, a cluster of weight W costs −‖S‖²/W, or −2‖S‖ around its direction. Text gains much from
these moves: a row pulls its own mean so far toward itself that Lloyd's iterations seldom move it.
"""

import numpy as np

from centroidal.backends.cpu.kernels.memory import round_up
from centroidal.backends.cpu.kernels.source import WIDE
from centroidal.backends.cpu.kernels.sparse import SparseRows, add_entries, dot_products
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import DOUBLES
from centroidal.backends.cpu.simd.jit import inline, kernel
from centroidal.backends.cpu.simd.vectors import Vector, maximum
from centroidal.backends.cpu.swaps.trials import MOST_PASSES
from centroidal.core.arrays import squared_lengths
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Totals

#: The rows of `stats`, by cluster. NORM is ‖S‖².
WEIGHT, COUNT, NORM = range(3)
NO_CLUSTER = -1
#: A descent ends once a pass gains less than this share of the cost.
PRECISION = 1e-6
#: It is dropped once it needs more than this many times its last gain.
PATIENCE = 4
#: After a pass over all rows, the share of them closest to moving gets this many more.
CLOSE_SHARE, CLOSE_PASSES = 0.05, 20
#: A row stays if its cluster is at most this many times as heavy, as the rest would be lost in rounding.
DOMINANT = 1 + 2.0**-30
#: A swap is not begun with less work left than this many passes.
SWAP_PASSES = 10


@inline
def cost_of(norm: Vector, weight: Vector, spherical: bool) -> Vector:
    if spherical:
        return vec.sqrt(maximum(norm, 0)) * -2
    return vec.where(weight > 0, (0 - norm) / weight, 0)


@inline
def cost_of_one(norm: float, weight: float, spherical: bool) -> float:
    return vec.extract(cost_of(vec.splat(norm, 1), vec.splat(weight, 1), spherical), 0)


@kernel
def sweep(
    rows: SparseRows,
    visits: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
    stats: np.ndarray,
    spherical: bool,
    forced: bool,
    target: int,
    products: np.ndarray,
    slack: np.ndarray,
) -> float:
    """Move each visited row where it lowers the cost most, and return the change.

    If `forced`, it leaves its cluster at any price: for the `target`, if there is one. `slack` gets how
    far each row was from moving.
    """
    clusters, change = sums.shape[1], 0.0
    for visit in range(len(visits)):
        row = visits[visit]
        old, weight, new, paid = labels[row], rows.weights[row], target, np.inf
        own = weight * weight * rows.squares[row]
        dot_products(rows, row, sums, products)
        for at in range(0, clusters, DOUBLES):
            norms, weights = vec.load(stats, (NORM, at), DOUBLES), vec.load(stats, (WEIGHT, at), DOUBLES)
            places = vec.lane_numbers(DOUBLES) + at
            joined = norms + vec.load(products, at, DOUBLES) * (2 * weight) + own
            prices = cost_of(joined, weights + weight, spherical) - cost_of(norms, weights, spherical)
            allowed = places == target if target != NO_CLUSTER else (places != old) & (places < clusters)
            prices = vec.where(allowed, prices, np.inf)
            if vec.bits(prices < paid):
                paid = vec.smallest(prices)
                new = at + vec.lowest_bit(vec.bits(prices == paid))
        last = stats[COUNT, old] == 1 or not stats[WEIGHT, old] > weight * DOMINANT
        norm = 0.0 if last else stats[NORM, old] - 2 * weight * products[old] + own
        rest = 0.0 if last else stats[WEIGHT, old] - weight
        present = cost_of_one(stats[NORM, old], stats[WEIGHT, old], spherical)
        step = paid + cost_of_one(norm, rest, spherical) - present
        slack[row] = abs(step)
        if new != NO_CLUSTER and (forced or (not last and step < 2.0**-44 * present)):
            add_entries(rows, row, -weight, sums, old)
            add_entries(rows, row, weight, sums, new)
            stats[NORM, old], stats[WEIGHT, old] = norm, rest
            stats[NORM, new] += 2 * weight * products[new] + own
            stats[WEIGHT, new] += weight
            stats[COUNT, old] -= 1
            stats[COUNT, new] += 1
            labels[row], change = new, change + step
    return change


class SparseSearch:
    """Implements `core.local_shard.SwapSearch`."""

    def __init__(
        self,
        shard: LocalShard,
        entries: SparseRows,
        labels: np.ndarray,
        totals: Totals,
        rng: np.random.Generator,
    ) -> None:
        self.shard, self.entries, self.labels, self.rng = shard, entries, labels, rng
        count = len(totals.means)
        self.slack, self.order = np.zeros(shard.rows), np.arange(shard.rows)
        self.sums = totals.means.T
        self.sums *= totals.weights
        self.stats = np.zeros((3, round_up(count, WIDE)))
        self.stats[:, :count] = totals.weights, totals.counts, squared_lengths(self.sums.T)
        self.cost, self.settled = float(totals.wcss.sum()), False
        self.least_gain = self.cost * PRECISION
        self.cycles_per_row = (shard.values_per_row + 4) * (8 + count / 4)
        self.spent = 0.0

    def centres(self) -> np.ndarray:
        return (self.sums / self.stats[WEIGHT, : self.sums.shape[1]]).T

    def sweep(self, visits: np.ndarray, forced: bool = False, target: int = NO_CLUSTER) -> float:
        self.spent += 20_000 + len(visits) * self.cycles_per_row
        spherical, products = self.shard.centre_update == "direction", np.empty(self.stats.shape[1])
        state = (self.labels, self.sums, self.stats, spherical, forced, target, products, self.slack)
        # In pieces, so that Ctrl-C is seen.
        pieces = np.array_split(visits, 1 + int(len(visits) * self.cycles_per_row / 2e8))
        return sum(sweep(self.entries, piece, *state) for piece in pieces)

    def descend(self) -> float:
        """One pass over all rows, then some over those that came closest to moving. Returns the gain."""
        gain = latest = -self.sweep(self.order)
        count = int(CLOSE_SHARE * len(self.slack))
        close = np.sort(np.argpartition(self.slack, count)[:count])
        for _ in range(CLOSE_PASSES):
            if latest <= 0 or not len(close):
                break
            latest = -self.sweep(close)
            gain += latest
        return gain

    def swap(self, threshold: float) -> float:
        """Empty a small cluster, restart it from a far row, and descend. Kept only below the threshold."""
        count = self.sums.shape[1]
        saved = self.labels.copy(), self.sums.copy(), self.stats.copy()
        self.spent += 100_000 + 3 * self.sums.size
        centres = self.centres()
        rivals = self.rng.integers(count, size=self.rng.integers(1, 4))
        emptied = int(rivals[self.stats[WEIGHT, rivals].argmin()])
        change = self.sweep(np.flatnonzero(self.labels == emptied), forced=True)
        self.sums[:, emptied] = 0  # what rounding left there could outweigh a light row
        weights = self.entries.weights
        movable = self.stats[COUNT, self.labels] > 1
        movable &= self.stats[WEIGHT, self.labels] > weights * DOMINANT
        costs = np.cumsum(self.shard.squared_distances_to_own(centres, self.labels) * weights * movable)
        drawn = costs[:-1].searchsorted(self.rng.random(1) * costs[-1], side="right")
        change += self.sweep(drawn, forced=True, target=emptied)
        gain = np.inf
        for _ in range(MOST_PASSES):
            if not (gain > self.least_gain and change - threshold < PATIENCE * gain):
                break
            gain = self.descend()
            change -= gain
        if change < threshold and self.stats[WEIGHT, :count].all():
            return change
        self.labels, self.sums, self.stats = saved
        return 0.0

    def run(self, cycles: float, temperature: float) -> float:
        self.spent, change = self.spent - cycles, 0.0  # a pass that overran the last call is paid for now
        while self.spent < 0:
            if self.settled and -self.spent < SWAP_PASSES * self.shard.rows * self.cycles_per_row:
                break
            if self.settled:
                threshold = temperature * self.cost / self.sums.shape[1] * self.rng.exponential()
                change += self.swap(threshold - 2.0**-30 * self.cost)
            else:
                gain = self.descend()
                change, self.settled = change - gain, gain <= self.least_gain
        return change
