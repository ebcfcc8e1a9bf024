"""A start for sparse rows: one cluster for each of the columns that set the most apart, and one for the rest.

Short texts gather around single words, and a random row seldom has the right one.
"""

import numpy as np

from centroidal.cpu.jit import kernel
from centroidal.cpu.sparse import SparseShard
from centroidal.cpu.sparse_kernels import SparseRows


@kernel
def add_up_columns(rows: SparseRows, masses: np.ndarray, sums: np.ndarray) -> None:
    """The weight of the rows that have each column, and their weighted values in it."""
    for row in range(len(rows.weights)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            masses[rows.columns[entry]] += rows.weights[row]
            sums[rows.columns[entry]] += rows.weights[row] * (rows.values[entry] * rows.factors[row])


@kernel
def follow_strongest(rows: SparseRows, cluster_of: np.ndarray, labels: np.ndarray) -> None:
    """Label each row by its largest entry in a column that has a cluster, or with 0."""
    for row in range(len(labels)):
        labels[row], strongest = 0, -1.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            if cluster_of[rows.columns[entry]] and abs(rows.values[entry]) > strongest:
                labels[row], strongest = cluster_of[rows.columns[entry]], abs(rows.values[entry])


def column_start(shard: SparseShard, clusters: int) -> np.ndarray | None:
    """None if the columns do not give that many clusters."""
    if not 1 < clusters <= shard.columns + 1:
        return None
    masses, sums = np.zeros((2, shard.columns))
    add_up_columns(shard.entries, masses, sums)
    # What that column alone gains by parting the rows that have it from those that do not.
    gains = sums**2 / np.maximum(masses, np.finfo(float).tiny) * (1 - masses / shard.weight)
    chosen = np.flatnonzero(gains >= np.partition(gains, 1 - clusters)[1 - clusters])
    cluster_of, labels = np.zeros(shard.columns, np.int32), np.empty(shard.rows, np.int32)
    cluster_of[chosen[np.argsort(-gains[chosen], kind="stable")[: clusters - 1]]] = np.arange(1, clusters)
    follow_strongest(shard.entries, cluster_of, labels)
    totals = shard.totals(labels, clusters, 0)
    return totals.means if totals.counts.all() else None
