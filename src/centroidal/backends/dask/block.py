"""One block of a distributed matrix, as its worker holds it.

Every request names the centres that the labels should be for. A state that was lost and rebuilt, or that
is asked twice, works its labels out again, and its answer never depends on having heard earlier requests.
"""

import threading
from typing import NamedTuple

import numpy as np

from centroidal.backends.memory import open_rows
from centroidal.core.errors import InputError
from centroidal.core.local_shard import LocalShard, Sampler
from centroidal.core.results import CostHistogram, Costs, Outliers, SamplingRates, Totals, WeightedRows

#: What Dask is told that a state takes: labels and one bound. It counts the block's own bytes already.
BYTES_PER_ROW = 12


class CentresMessage(NamedTuple):
    """The centres of one assignment, and those of the one before it in the same run."""

    number: int
    centres: np.ndarray
    previous: np.ndarray | None
    repeated: bool  # whether more iterations may follow


class BlockState:
    """What a fit keeps for one block. The block is a Dask key of its own, and comes with each request."""

    shard: LocalShard  # once `block` is set
    totals: Totals  # of the last assignment

    def __init__(self, rows: int, start: int, metric: str, n_jobs: int) -> None:
        self.rows, self.start, self.metric, self.n_jobs = rows, start, metric, n_jobs
        self.lock, self.weight_scale = threading.Lock(), 1.0
        self.block: np.ndarray | None = None
        self.message: int | None = None  # the number of the one that the labels are for
        self.sampler: Sampler | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return BlockState, (self.rows, self.start, self.metric, self.n_jobs)

    def __sizeof__(self) -> int:
        return BYTES_PER_ROW * self.rows

    def answer(
        self, block: np.ndarray, weights: np.ndarray | None, request: str, *arguments: object
    ) -> object:
        try:
            with self.lock:
                return getattr(self, request)(*arguments) if self.open(block, weights) else None
        except InputError as error:
            raise InputError(f"In the block that starts at row {self.start:,}: {error}") from None

    def open(self, block: np.ndarray, weights: np.ndarray | None) -> bool:
        """Whether any of the rows count. A spilled block comes back as a copy, and is opened anew."""
        if block is not self.block and len(block) and (weights is None or np.any(weights)):
            self.shard, self.weight_scale = open_rows(block, weights, self.n_jobs, self.metric)
            self.block, self.message, self.sampler = block, None, None
        return self.block is not None and self.shard.rows > 0

    def size(self) -> tuple[int, float]:
        return self.shard.rows, self.shard.weight * self.weight_scale

    def catch_up(self, message: CentresMessage) -> None:
        if self.message == message.number:
            return
        if message.previous is None or self.message != message.number - 1:
            self.shard.reset()
            if message.previous is not None:
                self.shard.assign(message.previous)
        if message.repeated:
            self.totals = self.shard.assign(message.centres)
        else:
            self.shard.label(message.centres)
        self.message = message.number

    def assign(self, message: CentresMessage) -> Totals:
        self.catch_up(message)
        return self.totals.scale_weights(self.weight_scale)

    def measure(self, message: CentresMessage, centres: np.ndarray | None) -> Costs:
        """The costs of a message's labels, around its own centres unless others are given."""
        self.catch_up(message)
        return self.in_given_weights(self.shard.measure(message.centres if centres is None else centres))

    def in_given_weights(self, costs: Costs) -> Costs:
        scale = self.weight_scale
        return Costs(costs.squares * scale, costs.distances * scale, costs.sizes, costs.weights * scale)

    def find_outliers(
        self, rows_before: int, message: CentresMessage, threshold: float, count: int, mask: np.ndarray | None
    ) -> tuple[Costs, Outliers]:
        self.catch_up(message)
        costs, outliers = self.shard.find_outliers(message.centres, threshold, count, mask)
        rows, weights = outliers.rows + rows_before, outliers.weights * self.weight_scale
        return self.in_given_weights(costs), outliers._replace(rows=rows, weights=weights)

    def histogram(self, centres: np.ndarray) -> CostHistogram:
        """Always exact, so that a state that is rebuilt before the draw can repeat it."""
        self.message, self.sampler = None, self.shard.make_sampler(centres, exact=True)
        histogram = self.sampler.histogram
        return histogram._replace(costs=histogram.costs * self.weight_scale)

    def draw(self, centres: np.ndarray, rates: SamplingRates, seed: int) -> WeightedRows:
        sampler, self.sampler = self.sampler or self.shard.make_sampler(centres, exact=True), None
        scale = self.weight_scale
        rates = SamplingRates(rates.least, rates.per_weight * scale, rates.per_cost * scale)
        self.message, sample = None, sampler.draw(rates, seed + self.start)
        rows, weights = sample.gather(np.arange(sample.rows))
        return WeightedRows(rows.astype(sample.dtype), weights * scale)

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        return self.shard.locate(fractions)

    def gather(self, indices: np.ndarray) -> WeightedRows:
        rows, weights = self.shard.gather(indices)
        return WeightedRows(rows, weights * self.weight_scale)
