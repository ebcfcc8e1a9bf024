"""What dense and sparse shards in memory have in common: weights, subsets, and picking rows."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.kernels.measure import TASK_ROWS, translate
from centroidal.backends.cpu.kernels.sampling import LADDER, count_costs, draw_rows
from centroidal.backends.cpu.kernels.source import NO_FLOATS
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.core.arrays import find_largest
from centroidal.core.checks import LARGEST_VALUE, refuse_rows
from centroidal.core.shard import Costs, Outliers, Rates, Rule, Sample, Survey, Totals, centre_type

#: Distances are scaled to at most this, so that float32 holds their squares times any weight.
FARTHEST = 2.0**30


class Rough(NamedTuple):
    """Each row's label and about its distance, in arrays padded to whole vectors."""

    labels: np.ndarray
    distances: np.ndarray  # float32, times the scale
    scale: float


class LocalShard(ABC):
    """Implements `core.shard.Shard`, and adds what searches and fitted models need of rows in memory."""

    def __init__(
        self,
        matrix: Any,
        weights: np.ndarray | None,
        subset: np.ndarray | None,
        factors: np.ndarray | None,
        n_jobs: int | None,
    ) -> None:
        """`factors` scale the rows to unit length. They and the weights are for the rows in `subset`."""
        self.matrix, self.n_jobs = matrix, n_jobs
        self.weights, self.subset, self.factors = weights, subset, factors
        self.rows: int = matrix.shape[0] if subset is None else len(subset)
        self.columns: int = matrix.shape[1]
        self.weight = float(self.rows if weights is None else weights.sum())
        self.dtype = centre_type(matrix)
        self.rule: Rule = "mean" if factors is None else "direction"
        self.rough: Any = None
        self.reset()

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def assign(self, centres: np.ndarray) -> Totals: ...

    @abstractmethod
    def label(self, centres: np.ndarray) -> None: ...

    @abstractmethod
    def labels(self) -> np.ndarray: ...

    @abstractmethod
    def measure_labels(
        self, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray = NO_FLOATS
    ) -> Costs:
        """The costs of any labels. Each row's squared distance also goes to `distances`, if given."""

    @abstractmethod
    def transform(self, centres: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
        """The distance from each row to each centre."""

    @abstractmethod
    def scorer(self, most: int) -> Callable[[np.ndarray], np.ndarray]:
        """A function from up to `most` row numbers to those rows' rough squared distances to all rows.

        They come as float32 on any one scale, with zeros for equal rows, and padded to whole tiles.
        """

    def copy_rows(self, stored: np.ndarray) -> np.ndarray:
        """Rows of the whole matrix, dense and in float64."""
        rows = np.asarray(self.matrix[stored]).astype(np.float64, "C", copy=False)
        return rows if np.abs(rows).max(initial=0) <= LARGEST_VALUE else refuse_rows(self.matrix)

    def squared_norms(self) -> np.ndarray:
        return self.own_squares(np.zeros((1, self.columns)), np.zeros(self.rows, np.int32))

    def measure(self, centres: np.ndarray) -> Costs:
        return self.measure_labels(centres, self.labels())

    def own_squares(self, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each row's squared distance to the centre that these labels give it."""
        squares = np.empty(self.rows)
        self.measure_labels(centres, labels, squares)
        return squares

    def exact_distances(self, centres: np.ndarray) -> Rough:
        self.label(centres)
        distances, padding = self.own_squares(centres, self.labels()), (0, -self.rows % ROWS)
        np.sqrt(distances, out=distances)
        scale = FARTHEST / max(float(distances.max()), 1 / LARGEST_VALUE)
        distances *= scale
        return Rough(np.pad(self.labels(), padding), np.pad(distances.astype(np.float32), padding), scale)

    def rough_distances(self, centres: np.ndarray) -> Rough:
        """Like `exact_distances`, from whatever bounds labelling gives for free."""
        return self.exact_distances(centres)

    def average(self, labels: np.ndarray, clusters: int) -> np.ndarray:
        """The mean of the rows with each label. Every label must have a row."""
        return self.on_host().average(labels, clusters)

    def assign_once(self, centres: np.ndarray) -> Totals:
        """Like `assign`, from scratch, and keeping nothing for another round. Reset before the next."""
        self.reset()
        return self.assign(centres)

    def ties_possible(self) -> bool:
        """Whether some label might depend on the order of the centres."""
        return True

    def renumber(self, centres: np.ndarray, order: np.ndarray) -> bool:
        if self.ties_possible():
            self.label(centres[order])
            return False
        translate(self.labels(), np.argsort(order).astype(np.int32))
        return True

    def run(self, job: Callable[[np.ndarray], Any], tasks: int, cycles: float) -> list[Any]:
        # The lambda keeps this shard, and so the matrix, alive for a thread that outlasts a Ctrl-C.
        return threads.run(lambda tickets, _: self and job(tickets), tasks, cycles, self.n_jobs)

    def stored(self, indices: np.ndarray) -> np.ndarray:
        """Where some rows are in the whole matrix."""
        return indices if self.subset is None else self.subset[indices]

    def weights_of(self, indices: np.ndarray) -> np.ndarray:
        return np.ones(len(indices)) if self.weights is None else self.weights[indices]

    def gather(self, indices: np.ndarray) -> Sample:
        rows = self.copy_rows(self.stored(indices))
        if self.factors is not None:
            rows *= self.factors[indices, None]
        return Sample(rows, self.weights_of(indices))

    def take(self, indices: np.ndarray, weights: np.ndarray | None) -> Any:
        """A shard of the same kind with some of the rows, and new weights."""
        factors = None if self.factors is None else self.factors[indices]
        return type(self)(
            self.matrix, weights, subset=self.stored(indices), factors=factors, n_jobs=self.n_jobs
        )

    def collect(self) -> Self:
        return self

    def labels_beside_rows(self) -> Any:
        """The labels, in the kind of memory that the rows were given in."""
        return self.labels()

    def on_host(self) -> "LocalShard":
        """The same rows where the CPU can read them."""
        return self

    def cluster_weights(self, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return sizes if self.weights is None else np.bincount(labels, self.weights, len(sizes))

    def alone(self) -> Self:
        """The same rows with labels of their own, for one thread."""
        twin = copy.copy(self)
        twin.n_jobs = 1
        twin.reset()
        return twin

    def part(self, indices: np.ndarray) -> Any:
        """Some of the rows, with the weights that they have."""
        return self.take(indices, None if self.weights is None else self.weights[indices])

    @functools.cached_property
    def cumulative_weights(self) -> np.ndarray:
        return np.cumsum(self.weights_of(np.arange(self.rows)))

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return (fractions * self.rows).astype(np.int64)
        return self.cumulative_weights[:-1].searchsorted(
            fractions * self.cumulative_weights[-1], side="right"
        )

    def find_outliers(
        self, centres: np.ndarray, beyond: float, count: int, clusters: np.ndarray | None = None
    ) -> tuple[Costs, Outliers]:
        squares, labels = np.empty(self.rows), self.labels()
        costs = self.measure_labels(centres, labels, squares)
        if clusters is not None:
            squares *= clusters[labels]
        outside = squares > beyond
        if 4 * np.count_nonzero(outside) > self.rows:  # listing them all would take more memory
            far = find_largest(squares, count)
            far = far[outside[far]]
        else:
            far = np.flatnonzero(outside)
            far = far[find_largest(squares[far], count)]
        return costs, Outliers(far, labels[far], squares[far], self.weights_of(far))

    def survey(self, centres: np.ndarray, exact: bool) -> Survey:
        self.rough = rough = self.exact_distances(centres) if exact else self.rough_distances(centres)
        weights = NO_FLOATS if self.weights is None else self.weights

        def job(tickets: np.ndarray) -> np.ndarray:
            counts = np.zeros(len(LADDER) + len(centres), np.int64)
            count_costs(tickets, self.rows, weights, rough.labels, rough.distances, counts)
            return counts

        counts = functools.reduce(np.add, self.run(job, -(-self.rows // TASK_ROWS), 4 * self.rows))
        rungs = np.flatnonzero(counts[: len(LADDER)])
        return Survey(counts[len(LADDER) :], LADDER[rungs] / rough.scale**2, counts[rungs])

    def draw(self, rates: Rates, seed: int) -> Any:
        (labels, chances, scale), drawn = self.rough, np.empty(len(self.rough.labels), np.int8)
        rates = Rates(
            rates.least.astype(np.float32), rates.per_weight, min(rates.per_cost / scale**2, 2.0**120)
        )
        weights = NO_FLOATS if self.weights is None else self.weights
        arguments = (self.rows, weights, labels, rates, seed, chances, drawn)
        self.run(lambda tickets: draw_rows(tickets, *arguments), -(-self.rows // TASK_ROWS), 3 * self.rows)
        indices = np.flatnonzero(drawn[: self.rows].view(bool))
        self.rough = None
        self.reset()
        return self.take(indices, self.weights_of(indices) / chances[indices])
