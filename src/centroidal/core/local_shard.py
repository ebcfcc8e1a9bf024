"""Shards whose rows this process can address: what they have in common, and what a search asks of them."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from centroidal.core.arrays import Matrix, find_largest
from centroidal.core.checks import LARGEST_VALUE, raise_for_bad_value
from centroidal.core.errors import InputError
from centroidal.core.results import (
    CentreUpdate,
    CostHistogram,
    Costs,
    Nearest,
    Outliers,
    SamplingRates,
    Totals,
    WeightedRows,
    centre_type,
)

#: Rows with a smaller squared norm may have lost digits to underflow, and are measured again, enlarged.
TINY_SQUARE, ENLARGEMENT = 2.0**-900, 2.0**600
#: A shorter row cannot be scaled to unit length, as the factor would be near to overflowing.
SHORTEST_ROW = 2.0**-1000


class Sampler(Protocol):
    """Knows each row's distance to the nearest of some rough centres, and draws one sample by them."""

    histogram: CostHistogram

    def draw(self, rates: SamplingRates, seed: int) -> "LocalShard":
        """The rows that the seed picks, with weights in proportion to their own over their chances."""


class SwapSearch(Protocol):
    """A local search by swaps and Hartigan's moves, which can be run a slice at a time."""

    def run(self, cycles: float, temperature: float) -> float:
        """Search for about so long, and return the change in cost.

        `temperature` is in mean costs of a cluster.
        """

    def centres(self) -> np.ndarray:
        """The means of the present clusters."""


@dataclass(eq=False, repr=False)
class LocalShard(ABC):
    """A `Shard` in the memory of the host or of a GPU. A back end supplies the abstract methods."""

    matrix: Matrix
    weights: np.ndarray | None = None  # of the rows in `subset`, as `factors` are
    _: KW_ONLY
    subset: np.ndarray | None = None  # the rows of the matrix that it holds; None is all
    factors: np.ndarray | None = None  # under the cosine metric: what scales each row to unit length
    n_jobs: int | None = None

    is_sparse = False
    on_cpu = True

    def __post_init__(self) -> None:
        matrix, weights, subset, factors = self.matrix, self.weights, self.subset, self.factors
        self.rows: int = matrix.shape[0] if subset is None else len(subset)
        self.columns: int = matrix.shape[1]
        self.values_per_row = float(self.columns)
        self.weight = float(self.rows if weights is None else weights.sum())
        self.dtype = centre_type(matrix)
        self.centre_update: CentreUpdate = "mean" if factors is None else "direction"
        self.reset()

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def assign(self, centres: np.ndarray) -> Totals: ...

    @abstractmethod
    def label(self, centres: np.ndarray) -> None: ...

    @abstractmethod
    def make_sampler(self, centres: np.ndarray, exact: bool) -> Sampler: ...

    @abstractmethod
    def labels(self) -> np.ndarray:
        """Each row's label, until the next assignment."""

    @abstractmethod
    def ties_possible(self) -> bool:
        """Whether some label might depend on the order of the centres."""

    @abstractmethod
    def permute_labels(self, new_labels: np.ndarray) -> None:
        """Replace each label by `new_labels[label]`."""

    @abstractmethod
    def measure_labels(
        self, centres: np.ndarray, labels: np.ndarray, distances: np.ndarray | None = None
    ) -> Costs:
        """The costs of any labels. Each row's squared distance also goes to `distances`, if given."""

    @abstractmethod
    def average(self, labels: np.ndarray, clusters: int) -> np.ndarray:
        """The mean of the rows with each label. Every label must have a row."""

    @abstractmethod
    def transform(self, centres: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
        """The distance from each row to each centre."""

    @abstractmethod
    def find_nearest(self, centres: np.ndarray, count: int) -> Nearest:
        """Find each row's `count` nearest centres. Of equally near ones, the lowest index comes first."""

    @abstractmethod
    def scorer(self, most: int) -> Callable[[np.ndarray], np.ndarray]:
        """A function from up to `most` row numbers to those rows' rough squared distances to all rows.

        They come as float32 on any one scale, with zeros for equal rows, and padded to whole tiles.
        """

    @abstractmethod
    def start_swap_search(
        self, labels: np.ndarray, totals: Totals, rng: np.random.Generator, thorough: bool
    ) -> SwapSearch:
        """A search from these labels and their totals."""

    # The same rows, or some of them, as another shard

    def with_rows(
        self, weights: np.ndarray | None, subset: np.ndarray | None, factors: np.ndarray | None
    ) -> "LocalShard":
        """Any rows of the same matrix."""
        return type(self)(self.matrix, weights, subset=subset, factors=factors, n_jobs=self.n_jobs)

    def take(self, indices: np.ndarray, weights: np.ndarray | None) -> "LocalShard":
        """Some of the rows, with new weights."""
        factors = None if self.factors is None else self.factors[indices]
        return self.with_rows(weights, self.matrix_indices(indices), factors)

    def take_sample(self, indices: np.ndarray, weights: np.ndarray) -> "LocalShard":
        """Like `take`, for rows that will be read again and again."""
        return self.take(indices, weights)

    def select(self, indices: np.ndarray) -> "LocalShard":
        """Some of the rows, with the weights that they have."""
        return self.take(indices, None if self.weights is None else self.weights[indices])

    def collect(self) -> Self:
        return self

    def to_host(self) -> "LocalShard":
        """The same rows where the CPU can read them."""
        return self

    def copy_for_one_thread(self) -> Self:
        """The same rows with labels of their own, for one thread."""
        twin = copy.copy(self)
        twin.n_jobs = 1
        twin.reset()
        return twin

    def keep_main_columns(self, most: int) -> "tuple[LocalShard, np.ndarray] | None":
        """The rows in up to `most` columns that hold most of the variance, and which those are.

        None if there are no such columns, or if leaving out the rest would save nothing.
        """
        return None

    # Reading rows

    def matrix_indices(self, indices: np.ndarray) -> np.ndarray:
        """Where some rows are in the whole matrix."""
        return indices if self.subset is None else self.subset[indices]

    def weights_of(self, indices: np.ndarray) -> np.ndarray:
        return np.ones(len(indices)) if self.weights is None else self.weights[indices]

    def copy_rows(self, indices: np.ndarray) -> np.ndarray:
        """Rows of the whole matrix, dense and in float64."""
        rows = np.asarray(self.matrix[indices]).astype(np.float64, "C", copy=False)
        if not np.abs(rows).max(initial=0) <= LARGEST_VALUE:
            raise_for_bad_value(self.matrix)
        return rows

    def gather(self, indices: np.ndarray) -> WeightedRows:
        rows = self.copy_rows(self.matrix_indices(indices))
        if self.factors is not None:
            rows *= self.factors[indices, None]
        return WeightedRows(rows, self.weights_of(indices))

    @functools.cached_property
    def cumulative_weights(self) -> np.ndarray:
        return np.cumsum(self.weights_of(np.arange(self.rows)))

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return (fractions * self.rows).astype(np.int64)
        cumulative = self.cumulative_weights
        return cumulative[:-1].searchsorted(fractions * cumulative[-1], side="right")

    def squared_norms(self) -> np.ndarray:
        return self.squared_distances_to_own(np.zeros((1, self.columns)), np.zeros(self.rows, np.int32))

    def unit_factors(self) -> np.ndarray:
        """What gives each row the length 1; 0 for a row of zeros."""
        squares = self.squared_norms()
        tiny, factors = np.flatnonzero(squares < TINY_SQUARE), np.sqrt(squares)
        factors[tiny] = 1
        np.reciprocal(factors, out=factors)
        if len(tiny):
            enlarged = self.with_rows(None, self.matrix_indices(tiny), np.full(len(tiny), ENLARGEMENT))
            lengths = np.sqrt(enlarged.squared_norms())
            too_short = (lengths > 0) & (lengths < SHORTEST_ROW * ENLARGEMENT)
            if too_short.any():
                raise InputError(
                    "Input X has a row too small to scale to unit length for the cosine metric, first at "
                    f"row {tiny[too_short.argmax()]} (counted from 0). Rescale it to above 1e-300, or set it "
                    "to zero."
                )
            factors[tiny] = np.divide(ENLARGEMENT, lengths, out=np.zeros(len(tiny)), where=lengths > 0)
        return factors

    # Labels and costs

    def assign_once(self, centres: np.ndarray) -> Totals:
        """Like `assign`, from scratch, and keeping nothing for another iteration. Reset before the next."""
        self.reset()
        return self.assign(centres)

    def start_from_columns(self, clusters: int) -> np.ndarray | None:
        """Find centres that divide sparse rows by which columns they fill. Dense rows give None."""
        return None

    def labels_on_device(self) -> Any:
        """The labels, in the kind of memory that the rows were given in."""
        return self.labels()

    def input_labels(self, centres: np.ndarray) -> Any:
        if self.subset is None:
            return self.labels()
        labels = np.full(self.matrix.shape[0], -1, np.int32)
        labels[self.subset] = self.labels()
        absent = np.flatnonzero(labels < 0)
        labels[absent] = 0
        others = self.with_rows(None, absent, None)
        if self.centre_update == "direction":
            factors = others.unit_factors()
            others = self.with_rows(None, absent[factors > 0], factors[factors > 0])
        if others.rows:
            others.label(centres)
            labels[others.subset] = others.labels()
        return labels

    def renumber(self, centres: np.ndarray, order: np.ndarray) -> bool:
        if self.ties_possible():
            self.label(centres[order])
            return False
        self.permute_labels(np.argsort(order).astype(np.int32))
        return True

    def measure(self, centres: np.ndarray) -> Costs:
        return self.measure_labels(centres, self.labels())

    def squared_distances_to_own(self, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each row's squared distance to the centre that these labels give it."""
        squares = np.empty(self.rows)
        self.measure_labels(centres, labels, squares)
        return squares

    def cluster_weights(self, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return sizes if self.weights is None else np.bincount(labels, self.weights, len(sizes))

    def find_outliers(
        self, centres: np.ndarray, threshold: float, count: int, clusters: np.ndarray | None = None
    ) -> tuple[Costs, Outliers]:
        squares, labels = np.empty(self.rows), self.labels()
        costs = self.measure_labels(centres, labels, squares)
        if clusters is not None:
            squares *= clusters[labels]
        outside = squares > threshold
        if 4 * np.count_nonzero(outside) > self.rows:  # listing them all would take more memory
            far = find_largest(squares, count)
            far = far[outside[far]]
        else:
            far = np.flatnonzero(outside)
            far = far[find_largest(squares[far], count)]
        return costs, Outliers(far, labels[far], squares[far], self.weights_of(far))

    def choose_anchors(self, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the masked clusters, and the heaviest row of each, to sum the others around.

        Equal rows then have a WCSS of zero, and that of light rows is not lost beside a heavy one.
        """
        labels = self.labels()
        members = np.flatnonzero(clusters[labels])
        anchors, heaviest = np.empty(len(clusters), np.int64), members
        if self.weights is not None:
            own, weights, most = labels[members], self.weights[members], np.zeros(len(clusters))
            np.maximum.at(most, own, weights)
            heaviest = members[weights == most[own]]
        anchors[labels[heaviest]] = heaviest
        return members, self.gather(anchors[clusters]).rows
