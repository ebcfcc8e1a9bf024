"""The small results that a shard gives back."""

from typing import Any, Literal, NamedTuple

import numpy as np

from centroidal.core.arrays import Matrix

#: Where a centre goes: to its cluster's mean, to that mean's direction, or toward its geometric median.
CentreUpdate = Literal["mean", "direction", "median"]


class Totals(NamedTuple):
    """One assignment, summed up by cluster in float64. An empty cluster's mean means nothing."""

    means: Any  # (clusters, columns), in either order; from a GPU, a tensor that stays there
    weights: np.ndarray
    counts: np.ndarray
    wcss: np.ndarray  # the within-cluster sum of squares (WCSS): Σ weight × squared distance to the mean
    moved: int  # rows whose label changed

    def scale_weights(self, scale: float) -> "Totals":
        return self._replace(weights=self.weights * scale, wcss=self.wcss * scale)

    def cost(self, squared_shifts: np.ndarray) -> float:
        """The sum of squares around centres that are at these squared distances from the means."""
        return float(self.wcss.sum() + (self.weights * squared_shifts).sum())


class Costs(NamedTuple):
    """Sums over all rows, from direct differences in float64."""

    squares: float  # Σ weight × squared distance to the row's centre
    distances: float  # Σ weight × distance
    sizes: np.ndarray  # rows in each cluster
    weights: np.ndarray  # and their weight

    def report(self, weight_scale: float, total_weight: float) -> tuple[float, float]:
        """The inertia and the mean distance, in the user's weights: the shard's, times `weight_scale`."""
        return self.squares * weight_scale, self.distances / total_weight


class Outliers(NamedTuple):
    """Some rows that are far from their centres, the farthest first."""

    rows: np.ndarray  # their numbers
    labels: np.ndarray
    squares: np.ndarray  # their squared distances
    weights: np.ndarray


class Nearest(NamedTuple):
    """Each row's few nearest centres, the nearest first. Both are (rows, count): arrays or tensors."""

    distances: Matrix  # float64, not squared
    indices: Matrix  # int32

    @classmethod
    def empty(cls, rows: int, count: int) -> "Nearest":
        return cls(np.empty((rows, count)), np.empty((rows, count), np.int32))


class WeightedRows(NamedTuple):
    rows: np.ndarray  # float64
    weights: np.ndarray


class CostHistogram(NamedTuple):
    """How the rows lie around some rough centres."""

    sizes: np.ndarray  # rows nearest to each
    costs: np.ndarray  # the middle of each bin of weight × squared distance, rising
    counts: np.ndarray  # rows in each bin

    @property
    def cost(self) -> float:
        return float((self.costs * self.counts).sum())


class SamplingRates(NamedTuple):
    """A row's chance is `max(least[label], weight × (per_weight + per_cost × squared distance))`."""

    least: np.ndarray
    per_weight: float
    per_cost: float


def centre_type(matrix: Matrix) -> np.dtype:
    return np.dtype(np.float32 if matrix.dtype.type is np.float32 else np.float64)
