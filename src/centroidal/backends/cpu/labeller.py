"""Drives the assignment kernel over one matrix: owns its labels, bounds, codes and scratch space."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.kernels.assign import TaskPlan, assign_rows
from centroidal.backends.cpu.kernels.bounds import (
    SCORES,
    BlockScratch,
    make_block,
    make_bounds,
    measure_drifts,
)
from centroidal.backends.cpu.kernels.memory import round_up
from centroidal.backends.cpu.kernels.packing import code_words, make_tile
from centroidal.backends.cpu.kernels.scoring import NOT_FINITE, TOO_COARSE, Problem
from centroidal.backends.cpu.kernels.screen import fill_screen, make_screen
from centroidal.backends.cpu.kernels.shift_scale import ShiftScale
from centroidal.backends.cpu.kernels.source import RowSource
from centroidal.backends.cpu.kernels.sums import Sums, make_sums
from centroidal.backends.cpu.simd.host import ROWS, TAIL
from centroidal.backends.cpu.strategy import Strategy, block_rows, cycles_to_score, group_centres
from centroidal.core.checks import raise_for_bad_value

#: A recheck costs about this many float scores.
RECHECK_COST = 10
NO_SUMS = make_sums(np.empty((0, 1)), 0)


class WorkCounts(NamedTuple):
    """What one pass took: a measure of pruning that no clock affects."""

    moved: int
    active: int
    scored: int  # distances
    tied: int  # not 0 if a row was equally near to two centres
    rechecked: int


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
        self.order = group_centres(centres, size) if size else np.arange(clusters)
        self.bounds = make_bounds(kind, source.rows, clusters, size)
        self.labels, self.centres = self.bounds.labels[: source.rows], centres
        self.work = WorkCounts(0, source.rows, source.rows * clusters, 0, 0)
        self.set_strategy(strategy)

    def set_strategy(self, strategy: Strategy) -> None:
        source, self.strategy = self.source, strategy
        self.screen = make_screen(self.order, source.columns, strategy.quantised)
        self.codes = np.empty((source.rows * strategy.keep_codes, code_words(source.columns)), np.float32)
        self.encoded = False
        self.block_rows = block_rows(source, strategy)
        self.scratch: dict[int, BlockScratch] = {}

    def use_floats(self) -> None:
        self.set_strategy(self.strategy._replace(quantised=False, keep_codes=False))

    def scratch_for(self, thread: int) -> BlockScratch:
        if thread not in self.scratch:
            quantised = self.strategy.quantised
            words = code_words(self.source.columns) * (quantised and not self.strategy.keep_codes)
            tile = make_tile(self.source, round_up(len(self.bounds.drifts), TAIL), quantised)
            self.scratch[thread] = make_block(self.block_rows, words, tile)
        return self.scratch[thread]

    def cycles(self) -> float:
        """About what the next pass will cost, if it prunes as the last one did."""
        rows, columns = self.source.rows, self.source.columns
        scoring = self.work.scored * cycles_to_score(columns, self.strategy.quantised)
        return scoring + self.work.active * (16 + columns / 2) + rows * (1 + len(self.bounds.lower) / 4)

    def make_problem(self, centres: np.ndarray) -> Problem:
        """Prepare the centres for scanning."""
        shift_scale = self.shift_scale
        shifted, errors = np.zeros(len(shift_scale.origin), np.float32), np.empty(len(centres), np.float32)
        ratio = fill_screen(centres, shift_scale, self.screen, shifted, errors)
        return Problem(self.source, shift_scale, self.bounds, self.screen, centres, ratio)

    def label(self, centres: np.ndarray, sums: Sums = NO_SUMS) -> WorkCounts:
        """Label all rows. With sums, task i adds the rows that it moves to part i of them."""
        source, shift_scale, bounds, strategy = self.source, self.shift_scale, self.bounds, self.strategy
        if not bounds.fresh:
            measure_drifts(self.centres, centres, shift_scale.scale, self.screen.order, bounds)
        self.centres, problem = centres, self.make_problem(centres)
        may_give_up, parts = strategy.quantised and strategy.adapt, len(sums.offsets)
        task_rows = round_up(-(-source.rows // parts), 2 * ROWS) if parts else self.block_rows
        recheck_share = 2 / RECHECK_COST if may_give_up and bounds.fresh else np.inf
        plan = TaskPlan(task_rows, self.codes, self.encoded, strategy.open_share, recheck_share)

        def job(counters: np.ndarray, thread: int) -> tuple[int, ...]:
            return assign_rows(counters, problem, plan, sums, self.scratch_for(thread))

        results = threads.run(job, -(-source.rows // task_rows), self.cycles(), self.n_jobs)
        outcomes = [result[-1] for result in results]
        if NOT_FINITE in outcomes:
            raise_for_bad_value(self.matrix)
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
