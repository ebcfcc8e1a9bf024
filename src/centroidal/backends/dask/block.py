"""One block of a distributed matrix, as its worker holds it.

Every request names the centres that the labels should be for. A piece that was lost and rebuilt, or that
is asked twice, works that state out again, and its answer never depends on having heard earlier requests.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from centroidal.backends.memory import open_rows
from centroidal.core.errors import InputError
from centroidal.core.local_shard import Sampler
from centroidal.core.results import Costs, Outliers, Rates, Sample, Survey, Totals

#: What Dask is told that a piece takes: labels and one bound. It counts the block's own bytes already.
BYTES_PER_ROW = 12


class Turn(NamedTuple):
    """The centres of one assignment, and those of the one before it in the same run."""

    number: int
    centres: np.ndarray
    previous: np.ndarray | None
    repeated: bool  # whether more rounds may follow


class Piece:
    """What a fit keeps for one block. The block is a Dask key of its own, and comes with each request."""

    def __init__(self, rows: int, start: int, metric: str, n_jobs: int) -> None:
        self.rows, self.start, self.metric, self.n_jobs = rows, start, metric, n_jobs
        self.lock = threading.Lock()
        self.block: Any = None
        self.turn: Any = None
        self.totals: Any = None
        self.shard: Any = None
        self.sampler: Sampler | None = None
        self.weight_unit = 1.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Piece, (self.rows, self.start, self.metric, self.n_jobs)

    def __sizeof__(self) -> int:
        return BYTES_PER_ROW * self.rows

    def answer(self, block: Any, weights: Any, request: str, *arguments: Any) -> Any:
        try:
            with self.lock:
                return getattr(self, request)(*arguments) if self.open(block, weights) else None
        except InputError as error:
            raise InputError(f"In the block that starts at row {self.start:,}: {error}") from None

    def open(self, block: Any, weights: Any) -> bool:
        """Whether any of the rows count. A spilled block comes back as a copy, and is opened anew."""
        if block is not self.block and len(block) and (weights is None or np.any(weights)):
            self.shard, self.weight_unit = open_rows(block, weights, self.n_jobs, self.metric)
            self.block, self.turn, self.sampler = block, None, None
        return self.shard is not None and self.shard.rows > 0

    def size(self) -> tuple[int, float]:
        return self.shard.rows, self.shard.weight * self.weight_unit

    def catch_up(self, turn: Turn) -> None:
        if self.turn == turn.number:
            return
        if turn.previous is None or self.turn != turn.number - 1:
            self.shard.reset()
            if turn.previous is not None:
                self.shard.assign(turn.previous)
        self.totals = self.shard.assign(turn.centres) if turn.repeated else self.shard.label(turn.centres)
        self.turn = turn.number

    def assign(self, turn: Turn) -> Totals:
        self.catch_up(turn)
        return self.totals._replace(
            weights=self.totals.weights * self.weight_unit, spreads=self.totals.spreads * self.weight_unit
        )

    def measure(self, turn: Turn, centres: np.ndarray | None) -> Costs:
        """The costs of a turn's labels, around its own centres unless others are given."""
        self.catch_up(turn)
        return self.in_given_weights(self.shard.measure(turn.centres if centres is None else centres))

    def in_given_weights(self, costs: Costs) -> Costs:
        unit = self.weight_unit
        return Costs(costs.squares * unit, costs.distances * unit, costs.sizes, costs.weights * unit)

    def find_outliers(
        self, counted_before: int, turn: Turn, beyond: float, count: int, clusters: np.ndarray | None
    ) -> tuple[Costs, Outliers]:
        self.catch_up(turn)
        costs, outliers = self.shard.find_outliers(turn.centres, beyond, count, clusters)
        outliers = outliers._replace(
            rows=outliers.rows + counted_before, weights=outliers.weights * self.weight_unit
        )
        return self.in_given_weights(costs), outliers

    def survey(self, centres: np.ndarray) -> Survey:
        """Always exact, so that a piece that is rebuilt before the draw can repeat it."""
        self.turn, self.sampler = None, self.shard.make_sampler(centres, exact=True)
        survey = self.sampler.survey
        return survey._replace(costs=survey.costs * self.weight_unit)

    def draw(self, centres: np.ndarray, rates: Rates, seed: int) -> Sample:
        sampler, self.sampler = self.sampler or self.shard.make_sampler(centres, exact=True), None
        rates = Rates(rates.least, rates.per_weight * self.weight_unit, rates.per_cost * self.weight_unit)
        self.turn, sample = None, sampler.draw(rates, seed + self.start)
        rows, weights = sample.gather(np.arange(sample.rows))
        return Sample(rows.astype(sample.dtype), weights * self.weight_unit)

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        return self.shard.locate(fractions)

    def gather(self, indices: np.ndarray) -> Sample:
        rows, weights = self.shard.gather(indices)
        return Sample(rows, weights * self.weight_unit)
