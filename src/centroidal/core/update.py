"""The update step: each centre goes to its cluster's mean, and empty clusters are refilled."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from centroidal.core.arrays import array_namespace, squared_lengths, tensor_to_numpy, to_same_device
from centroidal.core.results import Totals
from centroidal.core.sampling import iter_distinct_rows
from centroidal.core.shard import Shard

#: Far rows read for each empty cluster, since some will be duplicates or the last of their own.
CANDIDATES = 4


def can_refill(totals: Totals) -> bool:
    """Whether a cluster is empty while another holds more than one distinct row."""
    return not totals.counts.all() and bool(totals.wcss.any())


def find_spare_rows(
    shard: Shard, centres: np.ndarray, totals: Totals
) -> Iterator[tuple[int, np.ndarray, float, int]]:
    """Pair empty clusters with distinct far rows that leave no other empty: (cluster, row, weight, donor)."""
    empty = np.flatnonzero(totals.counts == 0).tolist()
    _, (far, donors, _, _) = shard.find_outliers(centres, 0, CANDIDATES * len(empty) + 64, totals.wcss > 0)
    left = totals.counts.copy()
    for place, row, weight in iter_distinct_rows(shard, far):
        if left[donors[place]] > 1:
            left[donors[place]] -= 1
            yield empty.pop(0), row, weight, donors[place]
            if not empty:
                return


def directions(means: Any, otherwise: Any) -> Any:
    """The means at unit length. Rows that cancel out leave no direction, and `otherwise` stands."""
    lengths, where = squared_lengths(means) ** 0.5, array_namespace(means).where
    lost = lengths < 2.0**-40
    as_is = lost | (abs(lengths - 1) < 2.0**-50)  # a unit row stays itself
    units = means / where(as_is, 1, lengths)[:, None]
    return where(lost[:, None], otherwise, units) if lost.any() else units


def refill_empty_clusters(shard: Shard, centres: np.ndarray, totals: Totals) -> np.ndarray:
    """The means, with a far row for each empty cluster that can have one, and its old centre for the rest."""
    means, weights, empty = tensor_to_numpy(totals.means).copy("K"), totals.weights.copy(), totals.counts == 0
    means[empty] = centres[empty]
    if not can_refill(totals):
        return means
    for cluster, row, weight, donor in find_spare_rows(shard, centres, totals):
        means[cluster] = row
        weights[donor] -= weight
        # The donor's mean loses the row, unless what is left of it would be lost in rounding.
        if shard.centre_update != "median" and weights[donor] > weight * 2**-20:
            means[donor] += (means[donor] - row) * (weight / weights[donor])
    return means


def update(shard: Shard, centres: Any, totals: Totals) -> Any:
    """The next centres, in the memory that the means are in."""
    means, centres = totals.means, to_same_device(centres, totals.means)
    if np.count_nonzero(totals.counts) < len(centres):
        means = to_same_device(refill_empty_clusters(shard, tensor_to_numpy(centres), totals), means)
    if shard.centre_update == "direction":
        means = directions(means, centres)
    return array_namespace(means).asarray(means, dtype=centres.dtype, device=means.device)


def fill_empty_clusters(shard: Shard, centres: np.ndarray) -> np.ndarray:
    """Assign for the last time.

    A centre that wins no row moves onto a far one, which only lowers the cost.
    """
    for _ in range(len(centres)):  # a centre that sits on a row of its own never empties again
        totals = shard.assign(centres)
        if not can_refill(totals):
            return centres
        centres = centres.copy("K")
        for cluster, row, _, _ in list(find_spare_rows(shard, centres, totals)):
            centres[cluster] = row
    shard.assign(centres)
    return centres
