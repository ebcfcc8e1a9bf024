"""A dense shard whose update is a step toward each cluster's geometric median."""

from collections.abc import Callable

import numpy as np

from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.kernels.bounds import HAMERLY
from centroidal.backends.cpu.kernels.sums import WEIGHT, make_sums
from centroidal.core.results import Totals


class MedianShard(DenseShard):
    """Weiszfeld's step: the mean with each weight divided by its row's distance. It never raises Σ distance.

    Rows that the centre sits on would divide by zero. As in Vardi and Zhang's form of the step, they
    instead hold the centre back by their weight, and pin it if that outweighs the others' pull.
    """

    def reset(self) -> None:
        super().reset()
        self.centre_update = "median"

    def assign(self, centres: np.ndarray, kind: int = HAMERLY) -> Totals:
        totals = super().assign(centres, kind)
        distances = self.squared_distances_to_own(centres, self.labels())
        np.sqrt(distances, out=distances)
        at_centre = np.flatnonzero(distances == 0)
        resting_weights = np.bincount(self.labels()[at_centre], self.weights_of(at_centre), len(centres))
        distances[at_centre] = np.inf
        pulls = np.divide(1 if self.weights is None else self.weights, distances, out=distances)
        sums = make_sums(centres, 1)
        self.move(self.source._replace(weights=pulls), sums, np.full(self.rows, -1, np.int32), self.rows)
        pull, closeness = sums.offsets[0, :, : self.columns], sums.stats[0, :, WEIGHT]
        strength = np.sqrt(np.einsum("ij,ij->i", pull, pull))
        moving = strength > resting_weights
        steps = np.zeros(len(centres))
        steps[moving] = (1 - resting_weights[moving] / strength[moving]) / closeness[moving]
        # The harmonic mean distance is a radius that outliers do not inflate.
        radii = np.divide(totals.weights, closeness, out=np.zeros(len(centres)), where=closeness > 0)
        wcss = np.minimum(totals.wcss, np.maximum(totals.weights * radii**2, np.finfo(float).tiny))
        return totals._replace(means=centres + pull * steps[:, None], wcss=wcss)

    def scorer(self, most: int) -> Callable[[np.ndarray], np.ndarray]:
        """Plain distances, so that seeding weighs a far row as the cost does."""
        squares = super().scorer(most)
        return lambda indices: np.sqrt(squares(indices))
