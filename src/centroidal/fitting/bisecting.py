"""Bisecting k-means: split one cluster in two until there are k. The tree of splits labels new rows."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.cpu.kernels.measure import part_in_two
from centroidal.backends.memory import open_rows
from centroidal.core.arrays import Matrix
from centroidal.core.checks import check_scale
from centroidal.core.lloyd import iterate_lloyd
from centroidal.core.local_shard import LocalShard
from centroidal.core.methods import TREE
from centroidal.core.results import Totals
from centroidal.core.stopping import is_small_for_each
from centroidal.core.update import can_refill, fill_empty_clusters
from centroidal.fitting.fit import open_for_fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Callbacks, Clustering, Settings
from centroidal.fitting.validation import check_combination
from centroidal.search.budgets import pass_cycles
from centroidal.search.starts import Init, draw_weighted_sample, initialise_centres
from centroidal.search.swaps import search_by_swaps

#: A split is searched for on about this many rows.
SPLIT_ROWS = 2048
#: The search takes this many cycles, and this many passes' worth over the sample and over the cluster.
SPLIT_CYCLES, SPLIT_PASSES, PART_PASSES = 3e4, 4, 8
#: Rows with at most this share of their columns filled gather around single columns, as short texts do.
TEXT_DENSITY = 0.03


class Bisection(NamedTuple):
    """The `Settings.options` of bisecting."""

    split_largest: bool = False  # by the number of rows, and not by the cost


class Tree(NamedTuple):
    """Node 0 is the root, and a node's two children are next to each other."""

    pivots: np.ndarray  # by node: the point that competes with its sibling's for rows
    children: np.ndarray  # each node's first, or 0 for a leaf
    clusters: np.ndarray  # each leaf's label

    def labels(self, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
        """Send each row down, to the nearer child at each node."""
        check_combination(matrix, Settings(2, method="bisecting"))
        shard = open_rows(matrix, None, n_jobs, centres=self.pivots).shard
        labels, pending = np.empty(shard.rows, np.int32), [(0, np.arange(shard.rows))]
        if not self.children[0]:
            shard.label(self.pivots[:1])  # to refuse what is not finite
        while pending:
            node, rows = pending.pop()
            if not (first := self.children[node]):
                labels[rows] = self.clusters[node]
            elif len(rows):
                part = shard.take(rows, None)
                part.label(self.pivots[first : first + 2])
                pending += zip((first, first + 1), partition_rows(rows, part.labels()), strict=True)
        return labels


class Leaf(NamedTuple):
    rows: np.ndarray
    mean: np.ndarray
    weight: float
    wcss: float


class Split(NamedTuple):
    pivots: np.ndarray
    labels: np.ndarray
    totals: Totals
    converged: bool


def partition_rows(rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parted = np.empty(len(rows), np.int64)
    middle = part_in_two(rows, labels, parted)
    return parted[:middle].copy(), parted[middle:].copy()  # a view would keep both alive


def make_leaf(shard: LocalShard) -> Leaf:
    totals = shard.assign_once(shard.gather(np.zeros(1, int)).rows)
    shard.reset()
    return Leaf(np.arange(shard.rows), totals.means[0], totals.weights[0], totals.wcss[0])


def search_pair(part: LocalShard, leaf: Leaf, rng: np.random.Generator) -> np.ndarray:
    """Two good centres, in a fixed order."""
    sample = draw_weighted_sample(part, SPLIT_ROWS, rng)
    cycles = SPLIT_CYCLES + SPLIT_PASSES * pass_cycles(sample, 2) + PART_PASSES * pass_cycles(part, 2)
    if not sample.is_sparse:
        _, mean, weight, wcss = leaf if sample is part else make_leaf(sample)
        weights, counts, wcss = np.array([[0, weight], [0, sample.rows], [0, wcss]])
        all_in_second = Totals(np.array([mean, mean]), weights, counts, wcss, 0)
        search = sample.start_swap_search(np.ones(sample.rows, np.int32), all_in_second, rng, thorough=False)
        search.run(cycles, 0.0)
        centres = search.centres()
    else:
        seeds = initialise_centres(sample, "k-means++", 2, rng)
        centres = search_by_swaps(sample, seeds, rng, 100 * SPLIT_CYCLES + cycles)
    return centres[::-1] if centres[0].tolist() > centres[1].tolist() else centres


def start_pair(part: LocalShard, leaf: Leaf, init: Init, first: bool, rng: np.random.Generator) -> np.ndarray:
    """For rows as sparse as text, the `first` try splits them on the column that separates them best."""
    if not isinstance(init, str):
        return initialise_centres(part, init, 2, rng)
    if first and part.values_per_row <= TEXT_DENSITY * part.columns:
        by_column = part.start_from_columns(2)
        if by_column is not None:
            return by_column
    return search_pair(part, leaf, rng)


def split_once(part: LocalShard, start: np.ndarray, settings: Settings) -> Split:
    part.reset()
    for latest in iterate_lloyd(part, start, settings.max_iter, 0.0):
        totals = latest.totals
        if totals.counts.all() and is_small_for_each(latest.shifts, totals, settings.tol):
            return Split(latest.centres, part.labels(), totals, True)
    if can_refill(totals):  # the iterations ran out with one side empty
        pivots = fill_empty_clusters(part, latest.updated)
        totals = part.assign(pivots)
        return Split(pivots, part.labels(), totals, False)
    return Split(latest.centres, part.labels(), totals, latest.converged)


def grow_tree(
    shard: LocalShard, settings: Settings, log: Callable[[str], None]
) -> tuple[list[np.ndarray], list[int], dict[int, Leaf], bool]:
    """The nodes' pivots and first children, the leaves, and whether every split converged."""
    rng, converged, leaves = np.random.default_rng(settings.seed), True, {0: make_leaf(shard)}
    pivots, children, queue = [leaves[0].mean], [0], [(0.0, 0)] if leaves[0].wcss > 0 else []
    split_largest = Bisection(*settings.options).split_largest
    while queue and len(leaves) < settings.clusters:
        node = heapq.heappop(queue)[1]
        part = shard.select(leaves[node].rows) if node else shard
        starts = (start_pair(part, leaves[node], settings.init, not n, rng) for n in range(settings.restarts))
        splits = (split_once(part, start, settings) for start in starts)
        best = min(splits, key=lambda split: split.totals.wcss.sum())
        if not best.totals.counts.all():
            continue
        sides, totals = partition_rows(leaves.pop(node).rows, best.labels), best.totals
        log(f"Split {part.rows:,} rows into {len(sides[0]):,} and {len(sides[1]):,}.")
        children[node], converged = len(pivots), converged and best.converged
        new_leaves = map(Leaf, sides, totals.means, totals.weights, totals.wcss)
        for pivot, leaf in zip(best.pivots, new_leaves, strict=True):
            if leaf.wcss > 0:
                heapq.heappush(queue, (-len(leaf.rows) if split_largest else -leaf.wcss, len(pivots)))
            leaves[len(pivots)] = leaf
            pivots.append(pivot)
            children.append(0)
    return pivots, children, leaves, converged


def leaves_in_order(children: list[int]) -> list[int]:
    """From left to right, so that related clusters get neighbouring numbers."""
    order, pending = [], [0]
    while pending:
        node = pending.pop()
        if children[node]:
            pending += [children[node] + 1, children[node]]
        else:
            order.append(node)
    return order


def fit_by_bisecting(
    matrix: Matrix, settings: Settings, sample_weight: ArrayLike | None, callbacks: Callbacks
) -> Clustering:
    shard, weight_scale = open_for_fit(matrix, settings, sample_weight)
    nodes, children, leaves, converged = grow_tree(shard, settings, callbacks.log)
    order, labels = leaves_in_order(children), np.empty(shard.rows, np.int32)
    tree = Tree(np.array(nodes), np.array(children), np.zeros(len(nodes), np.int32))
    for cluster, node in enumerate(order):
        labels[leaves[node].rows] = tree.clusters[node] = cluster
    means = np.array([leaves[node].mean for node in order], shard.dtype)
    centres = np.resize(means, (settings.clusters, shard.columns))
    check_scale(centres)
    if len(order) < settings.clusters:  # tiny rows can cancel out in a mean, so look at one of each leaf
        check_scale(np.vstack([centres, shard.gather(np.array([leaves[n].rows[0] for n in order])).rows]))
    costs = shard.measure_labels(centres, labels)
    if shard.subset is not None:
        labels = tree.labels(matrix, settings.n_jobs)
    inertia, mean_distance = costs.report(weight_scale, shard.weight)
    arrays = dict(zip(TREE, tree, strict=True))
    return Clustering(centres, labels, inertia, mean_distance, costs.sizes, converged, {}, {}, arrays)


def label_by_tree(matrix: Matrix, centres: Centres, arrays: dict[str, np.ndarray]) -> np.ndarray:
    check_combination(matrix, Settings(2, method="bisecting", device=centres.device))
    return Tree(*(arrays[name] for name in TREE)).labels(matrix, centres.n_jobs)
