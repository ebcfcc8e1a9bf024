"""What the method asks of the rows, wherever they are: the shard protocol and its small results."""

from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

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


class Shard(Protocol):
    """Some rows with positive weights, their labels, and whatever makes labelling them again cheap."""

    rows: int
    columns: int
    weight: float
    dtype: np.dtype  # of the centres
    rule: Rule

    def assign(self, centres: np.ndarray) -> Totals:
        """Give each row the label of its nearest centre, the lowest among equals."""

    def label(self, centres: np.ndarray) -> None:
        """Like `assign`, when no update will follow."""

    def reset(self) -> None:
        """Forget the labels, before centres that have nothing to do with the last ones."""

    def labels(self) -> np.ndarray:
        """Each row's label, until the next assignment."""

    def renumber(self, centres: np.ndarray, order: np.ndarray) -> bool:
        """Make the labels those of `centres[order]`, as a last step.

        Returns whether each cluster surely kept its rows.
        """

    def measure(self, centres: np.ndarray) -> Costs:
        """The true costs of the present labels."""

    def find_outliers(
        self, centres: np.ndarray, beyond: float, count: int, clusters: np.ndarray | None = None
    ) -> tuple[Costs, Outliers]:
        """Like `measure`, and also up to `count` rows whose squared distance is above `beyond`.

        A mask of `clusters` limits where they are looked for.
        """

    def survey(self, centres: np.ndarray, exact: bool) -> Survey:
        """Label the rows, ahead of `draw`. Unless `exact`, very short distances come out too long."""

    def draw(self, rates: Rates, seed: int) -> Any:
        """A sample in memory, each row's weight divided by its chance. The seed decides which rows."""

    def collect(self) -> Any:
        """All the rows, as a shard of this process."""

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        """The rows at these fractions of the cumulative weight."""

    def gather(self, indices: np.ndarray) -> Sample:
        """A copy of some rows."""
