"""Many shards' results as one. Each merge has a fixed order, so it does not matter which came back first."""

from collections.abc import Sequence

import numpy as np

from centroidal.core.arrays import find_largest
from centroidal.core.results import CostHistogram, Costs, Outliers, Totals
from centroidal.core.stopping import squared_shifts


def merge_pair(first: Totals, second: Totals, squares: np.ndarray | None = None) -> Totals:
    """Chan's pairwise update: the means move in proportion, and the WCSS gains what lies between them.

    `squares` are the squared distances between the two sets of means, if they are known.
    """
    weights = first.weights + second.weights
    shares = np.divide(second.weights, weights, out=np.zeros(len(weights)), where=second.weights > 0)
    squares = squared_shifts(first.means, second.means) if squares is None else squares
    wcss = first.wcss + second.wcss + first.weights * shares * squares
    means = second.means - first.means
    means *= shares[:, None]
    means += first.means
    means[shares == 1] = second.means[shares == 1]
    return Totals(means, weights, first.counts + second.counts, wcss, first.moved + second.moved)


def merge_totals(parts: Sequence[Totals]) -> Totals:
    half = len(parts) // 2
    return merge_pair(merge_totals(parts[:half]), merge_totals(parts[half:])) if half else parts[0]


def merge_costs(parts: Sequence[Costs]) -> Costs:
    return Costs(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]


def merge_outliers(count: int, parts: Sequence[tuple[Costs, Outliers]]) -> tuple[Costs, Outliers]:
    costs, outliers = zip(*parts, strict=True)
    joined = Outliers(*map(np.concatenate, zip(*outliers, strict=True)))
    farthest = find_largest(joined.squares, count)
    return merge_costs(costs), Outliers(*(field[farthest] for field in joined))


def merge_histograms(parts: Sequence[CostHistogram]) -> CostHistogram:
    costs, bins = np.unique(np.concatenate([part.costs for part in parts]), return_inverse=True)
    counts = np.bincount(bins, np.concatenate([part.counts for part in parts]))
    return CostHistogram(np.sum([part.sizes for part in parts], axis=0), costs, counts)
