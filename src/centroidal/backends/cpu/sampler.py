"""Draws a shard's rows by sensitivity, from each row's distance to the nearest of some rough centres."""

import functools

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.kernels.measure import TASK_ROWS
from centroidal.backends.cpu.kernels.sampling import BIN_COSTS, RowDistances, count_costs, draw_rows
from centroidal.backends.cpu.kernels.source import NO_FLOATS
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import CostHistogram, SamplingRates

#: Distances are scaled to at most this, so that float32 holds their squares times any weight.
FARTHEST = 2.0**30


class LocalSampler:
    """Implements `core.local_shard.Sampler`, for any shard in this process."""

    def __init__(
        self, shard: LocalShard, clusters: int, labels: np.ndarray, distances: np.ndarray, scale: float
    ) -> None:
        """The arrays are padded to whole vectors. `distances` are float32, and multiplied by `scale`."""
        weights = NO_FLOATS if shard.weights is None else shard.weights
        self.rows = RowDistances(shard.rows, labels, distances, weights)
        self.shard, self.scale, self.tasks = shard, scale, -(-shard.rows // TASK_ROWS)
        self.histogram = self.count_costs(clusters)
        shard.reset()

    @classmethod
    def from_exact_distances(cls, shard: LocalShard, centres: np.ndarray) -> "LocalSampler":
        shard.label(centres)
        distances, padding = shard.squared_distances_to_own(centres, shard.labels()), (0, -shard.rows % ROWS)
        np.sqrt(distances, out=distances)
        scale = FARTHEST / max(float(distances.max()), 1 / LARGEST_VALUE)
        distances *= scale
        labels = np.pad(shard.labels(), padding)
        return cls(shard, len(centres), labels, np.pad(distances.astype(np.float32), padding), scale)

    def count_costs(self, clusters: int) -> CostHistogram:
        def job(counters: np.ndarray, _: int) -> np.ndarray:
            counts = np.zeros(len(BIN_COSTS) + clusters, np.int64)
            count_costs(counters, self.rows, counts)
            return counts

        counts = functools.reduce(np.add, threads.run(job, self.tasks, 4 * self.rows.size, self.shard.n_jobs))
        bins = np.flatnonzero(counts[: len(BIN_COSTS)])
        return CostHistogram(counts[len(BIN_COSTS) :], BIN_COSTS[bins] / self.scale**2, counts[bins])

    def draw(self, rates: SamplingRates, seed: int) -> LocalShard:
        per_cost = min(rates.per_cost / self.scale**2, 2.0**120)
        rates = SamplingRates(rates.least.astype(np.float32), rates.per_weight, per_cost)
        shard, rows, drawn = self.shard, self.rows, np.empty(len(self.rows.labels), np.int8)

        def job(counters: np.ndarray, _: int) -> None:
            draw_rows(counters, rows, rates, seed, drawn)

        threads.run(job, self.tasks, 3 * shard.rows, shard.n_jobs)
        indices = np.flatnonzero(drawn[: shard.rows].view(bool))
        chances = rows.distances[indices]  # the kernel left them there
        return shard.take_sample(indices, shard.weights_of(indices) / chances)
