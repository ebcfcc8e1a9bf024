"""Drives the assignment kernel over one matrix: owns its labels, bounds, codes and scratch space."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.kernels.assign import TaskPlan, assign_rows
from centroidal.backends.cpu.kernels.bounds import (
    HAMERLY,
    NO_BOUNDS,
    REACHES,
    SCORES,
    UPPER_BOUND,
    BlockScratch,
    Bounds,
    make_block,
    measure_drifts,
)
from centroidal.backends.cpu.kernels.full_scan import NOT_FINITE, TOO_COARSE
from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.packing import Tile, code_words, make_tile
from centroidal.backends.cpu.kernels.scoring import Problem, TileResult, make_tile_result
from centroidal.backends.cpu.kernels.screen import Screen, fill_screen, make_screen
from centroidal.backends.cpu.kernels.shift_scale import ShiftScale
from centroidal.backends.cpu.kernels.source import RowSource
from centroidal.backends.cpu.kernels.sums import Sums, make_sums
from centroidal.backends.cpu.simd.host import ROWS, TAIL
from centroidal.backends.cpu.strategy import (
    RECHECK_COST,
    Strategy,
    block_rows,
    cycles_to_score,
    group_centres,
)
from centroidal.core.checks import refuse_rows

#: Distances between centres are worth measuring each iteration if there are this many rows for each pair.
ROWS_PER_PAIR = 4
NO_SUMS = make_sums(np.empty((0, 1)), 0)
NO_CODES = np.empty((0, 0), np.float32)


class WorkCounts(NamedTuple):
    """What one pass took: a measure of pruning that no clock affects."""

    moved: int
    active: int
    scored: int  # distances
    tied: int  # not 0 if a row was equally near to two centres
    rechecked: int


def make_problem(source: RowSource, shift_scale: ShiftScale, screen: Screen, centres: np.ndarray) -> Problem:
    shifted, errors = np.zeros(len(shift_scale.origin), np.float32), np.empty(len(centres), np.float32)
    return Problem(
        source, shift_scale, screen, centres, fill_screen(centres, shift_scale, screen, shifted, errors)
    )


class Labeller:
    """Finds each row's nearest centre, again and again as the centres move."""

    def __init__(
        self,
        matrix: np.ndarray,
        source: RowSource,
        shift_scale: ShiftScale,
        centres: np.ndarray,
        strategy: Strategy,
        kind: int,
        n_jobs: int | None,
    ) -> None:
        """`kind` is NO_BOUNDS or UPPER_BOUND for a single pass, HAMERLY for many, and SCORES for seeding."""
        self.matrix, self.source, self.shift_scale, self.n_jobs = matrix, source, shift_scale, n_jobs
        clusters, size = len(centres), strategy.group_size
        groups = -(-clusters // size) if size else 0
        self.order = group_centres(centres, size) if size else np.arange(clusters)
        self.slot_of = np.argsort(self.order).astype(np.int32)
        # An odd stride spreads the groups over the cache's sets.
        padded = round_up(source.rows, 2 * ROWS) + ROWS // 2
        labels = np.full(padded, -1, np.int32)
        labels[source.rows :] = 0
        by_reach = kind == HAMERLY and clusters**2 * ROWS_PER_PAIR <= source.rows
        self.labels = labels[: source.rows]
        self.bounds = Bounds(
            UPPER_BOUND if groups else kind,
            True,
            labels,
            aligned((padded * (kind != NO_BOUNDS),), np.float32),
            aligned((clusters if kind == SCORES else groups, padded), np.float32),
            size,
            np.empty(clusters, np.float32),
            np.empty(clusters * (REACHES if by_reach else 1), np.float32),
            np.empty(groups, np.float32),
        )
        self.centres = centres
        self.work = WorkCounts(0, source.rows, source.rows * clusters, 0, 0)
        self.set_strategy(strategy)

    def set_strategy(self, strategy: Strategy) -> None:
        source, self.strategy = self.source, strategy
        self.screen = make_screen(self.order, source.columns, strategy.quantised)
        self.codes = (
            np.empty((source.rows, code_words(source.columns)), np.float32)
            if strategy.keep_codes
            else NO_CODES
        )
        self.encoded = False
        self.block_rows = block_rows(source, strategy)
        self.scratch: dict[int, tuple[BlockScratch, Tile, TileResult]] = {}

    def use_floats(self) -> None:
        self.set_strategy(self.strategy._replace(quantised=False, keep_codes=False))

    def scratch_for(self, thread: int) -> tuple[BlockScratch, Tile, TileResult]:
        if thread not in self.scratch:
            quantised = self.strategy.quantised
            words = code_words(self.source.columns) * (quantised and not self.strategy.keep_codes)
            tile = make_tile(self.source, round_up(len(self.slot_of), TAIL), quantised)
            self.scratch[thread] = make_block(self.block_rows, words), tile, make_tile_result()
        return self.scratch[thread]

    def cycles(self) -> float:
        """About what the next pass will cost, if it prunes as the last one did."""
        rows, columns = self.source.rows, self.source.columns
        scoring = self.work.scored * cycles_to_score(columns, self.strategy.quantised)
        return scoring + self.work.active * (16 + columns / 2) + rows * (1 + len(self.bounds.lower) / 4)

    def label(self, centres: np.ndarray, sums: Sums = NO_SUMS) -> WorkCounts:
        """Label all rows. With sums, each of their parts follows the moves within its share of the rows."""
        source, bounds, strategy = self.source, self.bounds, self.strategy
        if not bounds.fresh:
            measure_drifts(self.centres, centres, self.shift_scale.scale, self.screen.order, bounds)
        self.centres, problem = centres, make_problem(source, self.shift_scale, self.screen, centres)
        may_give_up = strategy.quantised and strategy.adapt
        task_rows = (
            round_up(-(-source.rows // len(sums.offsets)), 2 * ROWS) if len(sums.offsets) else self.block_rows
        )
        recheck_share = 2 / RECHECK_COST if may_give_up and bounds.fresh else np.inf
        plan = TaskPlan(task_rows, self.codes, self.encoded, self.slot_of, strategy.open_share, recheck_share)
        results = threads.run(
            lambda counters, thread: assign_rows(
                counters, problem, bounds, plan, sums, *self.scratch_for(thread)
            ),
            -(-source.rows // task_rows),
            self.cycles(),
            self.n_jobs,
        )
        outcomes = [result[-1] for result in results]
        if NOT_FINITE in outcomes:
            refuse_rows(self.matrix)
        if TOO_COARSE in outcomes:
            self.use_floats()
            self.labels[:] = -1
            sums.offsets[:] = sums.stats[:] = 0
            return self.label(centres, sums)
        self.work = WorkCounts(*map(sum, zip(*results, strict=True)))
        self.encoded = strategy.keep_codes
        if bounds.fresh and bounds.kind != SCORES:
            self.bounds = bounds._replace(fresh=False)
        if may_give_up and (self.work.rechecked - 2 * self.work.active) * RECHECK_COST > self.work.scored:
            self.use_floats()
        return self.work

    def scores(self, centres: np.ndarray) -> np.ndarray:
        """Scaled squared distances, as (centres, padded rows): never too high, and 0 for an equal row.

        For a labeller of the kind SCORES, and no more centres than it was made with.
        """
        if len(centres) != len(self.order):
            self.order = np.arange(len(centres))
            self.screen = make_screen(self.order, self.source.columns, self.strategy.quantised)
        self.label(centres)
        return self.bounds.lower[: len(centres)]
