"""Split and merge: cut a cluster in two wherever that gains more than merging two others costs.

The swap search draws its trials at random, on a coreset. This looks at every cluster and every row, so it
finds the groups that a coreset hid, or that a short search never reached. Ward's formula gives the price of
a merge exactly, and a cut's gain is a lower bound, so each exchange lowers the sum of squares.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from centroidal.core.lloyd import iterate_lloyd
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Totals
from centroidal.core.update import can_refill, fill_empty_clusters
from centroidal.search.cuts import find_cuts
from centroidal.search.neighbours import find_near_other
from centroidal.search.swaps import means_to_centres

#: Cuts are made in batches, of gains within this factor of the best. The best cuts then get the cheapest
#: merges, even when one is revealed only by the cut before it.
BATCH_RATIO = 16
#: Lloyd's iterations between two sweeps, and the tolerance that ends them sooner.
ITERATIONS, TOLERANCE = 3, 1e-2


class Merge(NamedTuple):
    price: float
    kept: int
    freed: int


def list_merges(means: np.ndarray, weights: np.ndarray, n_jobs: int | None) -> deque[Merge]:
    """Each cluster with its nearest neighbour, the cheapest pair first."""
    nearest, squares = find_near_other(means, n_jobs)
    prices = weights / (weights + weights[nearest]) * weights[nearest] * squares
    order = np.argsort(prices, kind="stable")
    return deque(map(Merge, prices[order].tolist(), nearest[order].tolist(), order.tolist()))


class SplitMergeSweep:
    """Exchanges merges for cuts on one partition, until the next merge costs more than any cut gains.

    A cluster that has changed can be cut again, but is merged only by a later sweep.
    """

    def __init__(self, shard: LocalShard, totals: Totals) -> None:
        self.shard, self.labels, self.means = shard, shard.labels().copy(), totals.means.copy("K")
        self.merges = list_merges(self.means, totals.weights, shard.n_jobs)
        self.changed: set[int] = set()
        self.gains, self.far_shares = np.zeros((2, len(self.means)))
        self.sides = np.zeros(shard.rows, np.int8)
        promising = np.flatnonzero(totals.wcss > self.merges[0].price)  # no cut gains more than the WCSS
        if 2 * len(promising) > len(self.means):  # cutting all is then quicker than picking out their rows
            self.gains, self.far_shares, self.sides = find_cuts(shard, self.labels, self.means)
        elif len(promising):
            self.plan_cuts(promising, *self.find_members(promising))

    def find_members(self, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of some clusters, and their labels as places in `clusters`."""
        places = np.full(len(self.means), -1, np.int32)
        places[clusters] = np.arange(len(clusters))
        labels = places.take(self.labels)
        rows = np.flatnonzero(labels >= 0)
        return rows, labels[rows]

    def plan_cuts(self, clusters: np.ndarray, rows: np.ndarray, places: np.ndarray) -> None:
        cuts = find_cuts(self.shard.select(rows), places, self.means[clusters])
        self.gains[clusters], self.far_shares[clusters], self.sides[rows] = cuts

    def take_merge(self, cluster: int) -> Merge | None:
        """The cheapest merge of unchanged clusters that cutting this one pays for.

        It may be one of the pair, and then its near half is merged. By the triangle inequality, the root of
        the price rises by at most √(gain × far share), which covers how far that half's mean is from its own.
        """
        gain = self.gains[cluster]
        while self.merges and self.merges[0].price < gain:
            price, kept, freed = self.merges.popleft()
            if kept in self.changed or freed in self.changed:
                continue
            if cluster in (kept, freed):
                price = (math.sqrt(price) + math.sqrt(gain * self.far_shares[cluster])) ** 2
                kept, freed = cluster, freed if cluster == kept else kept
            if price < gain:
                return Merge(price, kept, freed)
        return None

    def exchange_batch(self) -> float:
        """Make the best cuts that pay for a merge. Returns the least by which the cost falls."""
        count, saved = len(self.means), 0.0
        # Where each cluster's near and far rows go.
        targets = np.repeat(np.arange(count, dtype=np.int32), 2).reshape(count, 2)
        touched: set[int] = set()
        best = np.flatnonzero(self.gains > self.gains.max() / BATCH_RATIO)
        for cluster in best[np.argsort(-self.gains[best], kind="stable")].tolist():
            if cluster in touched:
                continue
            if (merge := self.take_merge(cluster)) is None:
                break
            targets[merge.freed], targets[cluster, 1] = merge.kept, merge.freed
            touched.update((cluster, merge.kept, merge.freed))
            self.changed.update((cluster, merge.kept, merge.freed))
            saved += self.gains[cluster] - merge.price
        if touched:
            clusters = np.array(sorted(touched))
            rows, _ = self.find_members(clusters)
            self.labels[rows] = labels = targets[self.labels[rows], self.sides[rows]]
            places = clusters.searchsorted(labels).astype(np.int32)
            self.means[clusters] = self.shard.select(rows).average(places, len(clusters))
            self.plan_cuts(clusters, rows, places)
        return saved

    def run(self) -> float:
        """Returns the least by which the cost has fallen."""
        total = 0.0
        while saved := self.exchange_batch():
            total += saved
        return total


def iterate(
    shard: LocalShard, centres: np.ndarray, iterations: int, tolerance: float
) -> tuple[np.ndarray, Totals]:
    """Lloyd's iterations, without a last assignment. Returns the centres, and the totals of the labels."""
    shard.reset()
    last = deque(iterate_lloyd(shard, centres, iterations, tolerance), maxlen=1)[0].to_host()
    if not can_refill(last.totals):
        return last.updated, last.totals
    centres = fill_empty_clusters(shard, last.updated)
    return centres, shard.assign_once(centres)


def split_and_merge(
    shard: LocalShard, centres: np.ndarray, iterations: int, tolerance: float, least_gain: float
) -> tuple[np.ndarray, float]:
    """Run up to so many of Lloyd's iterations, then sweep and iterate in turn.

    It ends with a sweep that saves less than the share `least_gain` of the cost. Returns the centres, and
    about their sum of squares.
    """
    previous_cost = np.inf
    while True:
        centres, totals = iterate(shard, centres, iterations, tolerance)
        cost = float(totals.wcss.sum())
        # Rounding can make a sweep's gains unreal, and the cosine metric's iterations can undo them.
        stalled = not cost < previous_cost * (1 - least_gain / 2)
        if stalled or len(centres) == 1 or not totals.counts.all():
            return centres, cost
        sweep = SplitMergeSweep(shard, totals)
        saved = sweep.run()
        centres = means_to_centres(shard, sweep.means, centres)
        if saved <= least_gain * cost:
            return centres, cost - saved
        previous_cost, iterations, tolerance = cost, ITERATIONS, TOLERANCE
