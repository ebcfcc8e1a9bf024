"""A sparse matrix in memory, as a shard. No row is made dense, but for the few that become centres."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from centroidal.backends.cpu.kernels import sparse as kernels
from centroidal.backends.cpu.kernels.memory import aligned, as_doubles, round_up
from centroidal.backends.cpu.kernels.nearest import find_nearest_sparse
from centroidal.backends.cpu.kernels.selection import make_candidates, make_minima
from centroidal.backends.cpu.kernels.source import WIDE
from centroidal.backends.cpu.kernels.sparse import DRIFT, HIGH, TASK_ROWS, CentreTable, SparseRows
from centroidal.backends.cpu.sampler import LocalSampler
from centroidal.backends.cpu.shard import CpuShard
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.cpu.swaps.sparse import SparseSearch
from centroidal.backends.cpu.threads import T
from centroidal.core.arrays import find_largest, squared_lengths
from centroidal.core.results import Costs, Nearest, Totals

#: Columns stand in for all if they hold this share of the variance.
LEAST_VARIANCE = 0.5


def make_table(centres: np.ndarray, previous: CentreTable | None = None) -> CentreTable:
    values = as_doubles(centres.T)
    table = CentreTable(values, np.zeros((4, round_up(len(centres), WIDE))))
    kernels.measure_table(table, (previous or table).values)
    table.norms[HIGH, len(centres) :] = np.inf
    return table


class SparseShard(CpuShard):
    """The rows `subset` of a canonical CSR matrix of finite values, or all of them."""

    is_sparse = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.own = own = self.matrix if self.subset is None else self.matrix[self.subset]
        starts, columns = own.indptr.astype(np.int64), np.ascontiguousarray(own.indices, np.int32)
        values, ones = np.ascontiguousarray(own.data, np.float64), np.ones(self.rows)
        factors, weights = (ones if given is None else given for given in (self.factors, self.weights))
        self.entries = SparseRows(starts, columns, values, factors, weights, np.empty(self.rows))
        self.values_per_row = len(values) / max(self.rows, 1)
        kernels.measure_norms(self.entries)

    def reset(self) -> None:
        self.table: CentreTable | None = None
        self.table_centres: np.ndarray | None = None  # the centres that the table was made from
        self.assigned = np.full(self.rows, -1, np.int32)
        self.hamerly_bounds = np.zeros(self.rows)
        self.active = self.rows

    def cycles_to_score(self, clusters: int) -> float:
        return (len(self.entries.values) + 2 * self.rows) * (8 + clusters / 4)

    def each_row(self, job: Callable[[np.ndarray], T], clusters: int) -> list[T]:
        """Run a kernel that costs about as much as scoring each row against this many centres."""
        return self.run(job, -(-self.rows // TASK_ROWS), self.cycles_to_score(clusters))

    def labels(self) -> np.ndarray:
        return self.assigned

    def ties_possible(self) -> bool:
        return not (self.hamerly_bounds > 0).all()

    def relabel(self, centres: np.ndarray) -> None:
        self.table, self.table_centres = make_table(centres, self.table), centres
        drifts = np.sqrt(self.table.norms[DRIFT, : len(centres)]) * (1 + 2.0**-20)
        arguments = (self.entries, self.table, drifts + drifts.max(), self.assigned, self.hamerly_bounds)
        slots = self.table.norms.shape[1]

        def job(counters: np.ndarray) -> int:
            return kernels.assign_sparse(counters, *arguments, np.empty(slots))

        self.active = sum(self.each_row(job, len(centres)))

    def label(self, centres: np.ndarray) -> None:
        self.reset()
        self.relabel(centres)

    def assign(self, centres: np.ndarray) -> Totals:
        before = self.assigned.copy()
        self.relabel(centres)
        return self.totals(self.assigned, len(centres), int(np.count_nonzero(before != self.assigned)))

    def totals(self, labels: np.ndarray, clusters: int, moved: int) -> Totals:
        entries, means, varied = self.entries, np.zeros((self.columns, clusters)), np.zeros(clusters, np.int8)
        weights = np.bincount(labels, entries.weights, clusters)
        kernels.average(entries, labels, weights, means, np.full(clusters, -1), varied)
        squares = np.bincount(labels, entries.weights * entries.squares, clusters)
        wcss = np.maximum(squares - weights * squared_lengths(means.T), np.finfo(float).tiny) * varied
        return Totals(means.T, weights, np.bincount(labels, minlength=clusters), wcss, moved)

    def measure_labels(
        self, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray | None = None
    ) -> Costs:
        table = self.table if centres is self.table_centres else make_table(centres)
        squares, rows = np.empty(self.rows) if distances is None else distances, self.entries
        self.each_row(lambda counters: kernels.own_distances(counters, rows, table, labels, squares), 1)
        sizes = np.bincount(labels, minlength=len(centres))
        cost, roots = float((rows.weights * squares).sum()), float((rows.weights * np.sqrt(squares)).sum())
        return Costs(cost, roots, sizes, self.cluster_weights(labels, sizes))

    def transform(self, centres: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
        table, out = make_table(centres), np.empty((self.rows, len(centres)), dtype or self.dtype)

        def job(counters: np.ndarray) -> None:
            kernels.all_distances(counters, self.entries, table, out, np.empty(table.norms.shape[1]))

        self.each_row(job, 8 * len(centres))
        return out

    def find_nearest(self, centres: np.ndarray, count: int) -> Nearest:
        table, clusters, found = make_table(centres), len(centres), Nearest.empty(self.rows, count)

        def job(counters: np.ndarray) -> None:
            lists = make_candidates(clusters), make_minima(clusters, count, np.float64)
            scores = aligned((clusters, ROWS), np.float64), np.empty(table.norms.shape[1])
            find_nearest_sparse(counters, self.entries, table, *found, *lists, *scores)

        self.run(job, -(-self.rows // ROWS), self.cycles_to_score(clusters + 32 * count))
        return found

    def average(self, labels: np.ndarray, clusters: int) -> np.ndarray:
        return self.totals(labels, clusters, 0).means

    def make_sampler(self, centres: np.ndarray, exact: bool) -> LocalSampler:
        return LocalSampler.from_exact_distances(self, centres)

    def start_swap_search(
        self, labels: np.ndarray, totals: Totals, rng: np.random.Generator, thorough: bool
    ) -> SparseSearch:
        return SparseSearch(self, self.entries, labels, totals, rng)

    def add_up_columns(self) -> np.ndarray:
        """For each column: the weight of the rows that fill it, and their weighted values and squares."""
        sums = np.zeros((3, self.columns))
        kernels.add_up_columns(self.entries, *sums)
        return sums

    def keep_main_columns(self, most: int) -> "tuple[SparseShard, np.ndarray] | None":
        """Under the cosine metric, what is left of each row is not scaled back to unit length."""
        columns = np.arange(self.columns)
        if self.columns > most:
            _, sums, squares = self.add_up_columns()
            variances = squares - sums / self.weight * sums
            columns = np.sort(find_largest(variances, max(most, 1)))
            if most == 0 or not variances[columns].sum() > LEAST_VARIANCE * variances.sum():
                return None
        rows = self.own[:, columns].astype(np.float64)
        rows.data *= np.repeat(self.entries.factors, np.diff(rows.indptr))
        return SparseShard(rows, self.weights, n_jobs=self.n_jobs), columns

    def start_from_columns(self, clusters: int) -> np.ndarray | None:
        """Make a cluster of each best column to split on, and one of the rest; None if any would be empty.

        Short texts gather around single words, and a random row seldom has the right one.
        """
        if not 1 < clusters <= self.columns + 1:
            return None
        masses, sums, _ = self.add_up_columns()
        # What a column alone gains by parting the rows that fill it from those that do not.
        gains = sums**2 / np.maximum(masses, np.finfo(float).tiny) * (1 - masses / self.weight)
        cluster_of, labels = np.zeros(self.columns, np.int32), np.empty(self.rows, np.int32)
        cluster_of[find_largest(gains, clusters - 1)] = np.arange(1, clusters)
        kernels.label_by_largest_entry(self.entries, cluster_of, labels)
        totals = self.totals(labels, clusters, 0)
        return totals.means if totals.counts.all() else None

    def squared_norms(self) -> np.ndarray:
        return self.entries.squares

    def scorer(self, most: int) -> Callable[[np.ndarray], np.ndarray]:
        scale = 2.0**60 / max(float(self.entries.squares.max()), 2.0**-900)  # into float32's range
        rows = self.own.astype(np.float64)
        rows.data *= np.repeat(self.entries.factors * scale**0.5, np.diff(rows.indptr))
        by_column, squares = rows.T.tocsr(), self.entries.squares * (scale * (1 - 2.0**-40))
        scores = np.zeros((most, round_up(self.rows, ROWS)), np.float32)

        def score(indices: np.ndarray) -> np.ndarray:
            distances = (-2 * rows[indices] @ by_column).toarray()
            distances += squares
            distances += squares[indices, None]
            np.maximum(distances, 0, out=scores[: len(indices), : self.rows], casting="same_kind")
            return scores

        return score

    def copy_rows(self, indices: np.ndarray) -> np.ndarray:
        return self.matrix[indices].astype(np.float64).toarray()
