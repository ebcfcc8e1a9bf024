"""What the method asks of the rows, wherever they are: the shard protocol and its small results."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from centroidal.core.local_shard import LocalShard

#: Where a centre goes: to its cluster's mean, to that mean's direction, or toward its geometric median.
Rule = Literal["mean", "direction", "median"]


class Totals(NamedTuple):
    """One assignment, summed up by cluster in float64. An empty cluster's mean means nothing."""

    means: Any  # (clusters, columns), in either order; from a GPU, a tensor that stays there
    weights: np.ndarray
    counts: np.ndarray
    spreads: np.ndarray  # Σ weight × squared distance to the mean
    moved: int  # rows whose label changed


class Costs(NamedTuple):
    """Sums over all rows, from direct differences in float64."""

    squares: float  # Σ weight × squared distance to the row's centre
    distances: float  # Σ weight × distance
    sizes: np.ndarray  # rows in each cluster
    weights: np.ndarray  # and their weight


class Outliers(NamedTuple):
    """Some rows that are far from their centres, the farthest first."""

    rows: np.ndarray  # their numbers
    labels: np.ndarray
    squares: np.ndarray  # their squared distances
    weights: np.ndarray


class Sample(NamedTuple):
    rows: np.ndarray  # float64
    weights: np.ndarray


class Survey(NamedTuple):
    """How the rows lie around some rough centres."""

    sizes: np.ndarray  # rows nearest to each
    costs: np.ndarray  # a ladder of values of weight × squared distance, rising
    counts: np.ndarray  # rows on each rung

    @property
    def cost(self) -> float:
        return float((self.costs * self.counts).sum())


class Rates(NamedTuple):
    """A row is drawn with the chance `max(least[label], weight × (per_weight + per_cost × squared
    distance))`.
    """

    least: np.ndarray
    per_weight: float
    per_cost: float


def centre_type(matrix: Any) -> np.dtype:
    return np.dtype(np.float32 if matrix.dtype.type is np.float32 else np.float64)


class Sampler(Protocol):
    """Knows each row's distance to the nearest of some rough centres, and draws one sample by them."""

    survey: Survey

    def draw(self, rates: Rates, seed: int) -> "LocalShard":
        """The rows that the seed picks, with weights in proportion to their own over their chances."""


class Shard(Protocol):
    """The rows of an input that count, their labels, and whatever makes labelling them again cheap.

    A row counts if it has a positive weight and, under the cosine metric, a direction.
    """

    rows: int
    columns: int
    values_per_row: float  # that are stored, on average
    weight: float
    dtype: np.dtype  # of the centres
    rule: Rule
    is_sparse: bool
    on_cpu: bool  # whether this process's CPU can read all the rows where they are

    def assign(self, centres: np.ndarray) -> Totals:
        """Give each row the label of its nearest centre, the lowest among equals."""

    def label(self, centres: np.ndarray) -> None:
        """Like `assign`, when no update will follow."""

    def reset(self) -> None:
        """Forget the labels, before centres that have nothing to do with the last ones."""

    def input_labels(self, centres: np.ndarray) -> Any:
        """The labels for these centres, which were the last assigned to, as an array that may be lazy.

        It has one for every row of the input. A row that does not count gets its nearest centre, or 0 if it
        has no direction.
        """

    def renumber(self, centres: np.ndarray, order: np.ndarray) -> bool:
        """Make the labels those of `centres[order]`, as a last step.

        Returns whether each cluster surely kept its rows.
        """

    def measure(self, centres: np.ndarray) -> Costs:
        """The true costs of the present labels, around any centres."""

    def find_outliers(
        self, centres: np.ndarray, beyond: float, count: int, clusters: np.ndarray | None = None
    ) -> tuple[Costs, Outliers]:
        """The costs, and up to `count` rows whose squared distance is above `beyond`.

        The centres are the last assigned to. A mask of `clusters` limits where the rows are looked for.
        """

    def make_sampler(self, centres: np.ndarray, exact: bool) -> Sampler:
        """This resets the shard. Unless `exact`, very short distances may come out too long."""

    def collect(self) -> "LocalShard":
        """All the rows as a shard of this process, with weights in proportion to their own."""

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        """The rows at these fractions of the cumulative weight."""

    def gather(self, indices: np.ndarray) -> Sample:
        """A copy of some rows."""
