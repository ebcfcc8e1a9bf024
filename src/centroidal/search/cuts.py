"""One way to cut each cluster in two: across the line from its mean to its farthest row.

The rows are projected on that line, and the best of a few thresholds is taken. A threshold near the far row
takes off a small, distant group, and one near the mean parts two large ones. The gain is counted along
the line alone, so the true gain is at least as large.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.source import NO_FLOATS
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.simd.vectors import maximum, minimum
from centroidal.core.local_shard import LocalShard

#: The line is divided into this many bins, from the far row's mirror image to the far row.
BINS = 16


class Cuts(NamedTuple):
    gains: np.ndarray  # by cluster: the least by which its cut lowers the cost
    far_shares: np.ndarray  # by cluster: the share of its weight on the far row's side
    sides: np.ndarray  # by row: 1 on the far row's side of the cut, else 0


@kernel
def find_far_rows(
    labels: np.ndarray, squares: np.ndarray, weights: np.ndarray, scores: np.ndarray, far_rows: np.ndarray
) -> None:
    """Find each cluster's row of the greatest √weight × squared distance. `scores` start below zero.

    The root lets neither a heavy row near the mean nor a far row of no weight hide a distant group.
    """
    for row in range(len(labels)):
        score = squares[row] * np.sqrt(weights[row]) if len(weights) else squares[row]
        if score > scores[labels[row]]:
            scores[labels[row]], far_rows[labels[row]] = score, row


@kernel
def choose_thresholds(
    labels: np.ndarray,
    to_mean: np.ndarray,
    to_far_row: np.ndarray,
    weights: np.ndarray,
    lengths: np.ndarray,
    histograms: np.ndarray,
    thresholds: np.ndarray,
    gains: np.ndarray,
    far_shares: np.ndarray,
    sides: np.ndarray,
) -> None:
    """Fill in the fields of `Cuts`, from each row's squared distances to the two ends of its cluster's line.

    `lengths` are the lines' squared lengths. `histograms`, (clusters, BINS, 2), and `gains` start as zeros.
    """
    for row in range(len(labels)):
        cluster, weight = labels[row], weights[row] if len(weights) else 1.0
        # By the law of cosines. The mean is at 0, and the far row at 1.
        position = 0.5 + 0.5 * (to_mean[row] - to_far_row[row]) / lengths[cluster]
        sides[row] = place = int(minimum(maximum((position + 1) * (BINS / 2), 0.0), BINS - 1.0))
        histograms[cluster, place, 0] += weight
        histograms[cluster, place, 1] += weight * position
    for cluster in range(len(gains)):
        for threshold in range(1, BINS):
            near_weight = near_sum = far_weight = far_sum = 0.0
            for place in range(threshold):
                near_weight += histograms[cluster, place, 0]
                near_sum += histograms[cluster, place, 1]
            for place in range(threshold, BINS):
                far_weight += histograms[cluster, place, 0]
                far_sum += histograms[cluster, place, 1]
            apart = far_sum / far_weight - near_sum / near_weight  # NaN if a side is empty
            far_share = far_weight / (near_weight + far_weight)
            gain = near_weight * far_share * apart * apart * lengths[cluster]
            if gain > gains[cluster]:
                gains[cluster], far_shares[cluster], thresholds[cluster] = gain, far_share, threshold
    for row in range(len(labels)):
        sides[row] = sides[row] >= thresholds[labels[row]]


def find_cuts(shard: LocalShard, labels: np.ndarray, means: np.ndarray) -> Cuts:
    """Cut each cluster, in two passes over the rows. Every cluster must have a row."""
    clusters, weights = len(means), NO_FLOATS if shard.weights is None else shard.weights
    to_mean, far_rows = shard.squared_distances_to_own(means, labels), np.zeros(clusters, np.int64)
    find_far_rows(labels, to_mean, weights, np.full(clusters, -1.0), far_rows)
    to_far_row = shard.squared_distances_to_own(shard.gather(far_rows).rows, labels)
    lengths = np.maximum(to_mean[far_rows], np.finfo(float).tiny)
    histograms, thresholds = np.zeros((clusters, BINS, 2)), np.full(clusters, BINS)
    cuts = Cuts(np.zeros(clusters), np.zeros(clusters), np.empty(shard.rows, np.int8))
    choose_thresholds(labels, to_mean, to_far_row, weights, lengths, histograms, thresholds, *cuts)
    return cuts
