"""Starts for sparse rows, from the columns that set them apart the most."""

import numpy as np

from centroidal.backends.cpu.kernels.sparse import SparseRows
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.sparse import SparseShard
from centroidal.core.arrays import find_largest

#: Columns stand in for all if they hold this share of the variance.
LEAST_VARIANCE = 0.5


@kernel
def add_up_columns(rows: SparseRows, masses: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    """The weight of the rows that have each column, and their weighted values and squares in it."""
    for row in range(len(rows.weights)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            column, value = rows.columns[entry], rows.values[entry] * rows.factors[row]
            masses[column] += rows.weights[row]
            sums[column] += rows.weights[row] * value
            squares[column] += rows.weights[row] * value * value


@kernel
def follow_strongest(rows: SparseRows, cluster_of: np.ndarray, labels: np.ndarray) -> None:
    """Label each row by its largest entry in a column that has a cluster, or with 0."""
    for row in range(len(labels)):
        labels[row], strongest = 0, -1.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            if cluster_of[rows.columns[entry]] and abs(rows.values[entry]) > strongest:
                labels[row], strongest = cluster_of[rows.columns[entry]], abs(rows.values[entry])


def main_columns(shard: SparseShard, most: int) -> np.ndarray | None:
    """Up to `most` columns, those of the greatest variance; None if they hold too little of it."""
    if shard.columns <= most:
        return np.arange(shard.columns)
    masses, sums, squares = np.zeros((3, shard.columns))
    add_up_columns(shard.entries, masses, sums, squares)
    variances = squares - sums / shard.weight * sums
    columns = find_largest(variances, max(most, 1))
    return np.sort(columns) if most and variances[columns].sum() > LEAST_VARIANCE * variances.sum() else None


def keep_columns(shard: SparseShard, columns: np.ndarray) -> SparseShard:
    """The rows with only some of their columns. Unit rows are not scaled again."""
    rows = shard.own[:, columns].astype(np.float64)
    rows.data *= np.repeat(shard.entries.factors, np.diff(rows.indptr))
    return SparseShard(rows, shard.weights, n_jobs=shard.n_jobs)


def column_start(shard: SparseShard, clusters: int) -> np.ndarray | None:
    """One cluster for each of the most telling columns, and one for the rest; None if they give too few.

    Short texts gather around single words, and a random row seldom has the right one.
    """
    if not 1 < clusters <= shard.columns + 1:
        return None
    masses, sums, squares = np.zeros((3, shard.columns))
    add_up_columns(shard.entries, masses, sums, squares)
    # What that column alone gains by parting the rows that have it from those that do not.
    gains = sums**2 / np.maximum(masses, np.finfo(float).tiny) * (1 - masses / shard.weight)
    chosen = np.flatnonzero(gains >= np.partition(gains, 1 - clusters)[1 - clusters])
    cluster_of, labels = np.zeros(shard.columns, np.int32), np.empty(shard.rows, np.int32)
    cluster_of[chosen[np.argsort(-gains[chosen], kind="stable")[: clusters - 1]]] = np.arange(1, clusters)
    follow_strongest(shard.entries, cluster_of, labels)
    totals = shard.totals(labels, clusters, 0)
    return totals.means if totals.counts.all() else None
