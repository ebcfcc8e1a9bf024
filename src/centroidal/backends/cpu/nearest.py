"""Drives the kernel that finds the few nearest centres of dense rows, with a labeller's screen and space."""

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.nearest import DenseScratch, find_nearest_dense
from centroidal.backends.cpu.kernels.scoring import NOT_FINITE, TOO_COARSE
from centroidal.backends.cpu.kernels.selection import make_candidates, make_minima
from centroidal.backends.cpu.labeller import RECHECK_COST, Labeller
from centroidal.backends.cpu.simd.host import DOUBLES, ROWS
from centroidal.core.checks import raise_for_bad_value
from centroidal.core.results import Nearest


def find_nearest(labeller: Labeller, count: int) -> Nearest:
    """Find the `count` nearest of a new labeller's centres. It must keep no codes, and have no groups."""
    source, strategy, clusters = labeller.source, labeller.strategy, len(labeller.centres)
    problem, found = labeller.make_problem(labeller.centres), Nearest.empty(source.rows, count)
    may_give_up = strategy.quantised and strategy.adapt
    allowance = 2 * count + clusters / RECHECK_COST if may_give_up else np.inf

    def job(counters: np.ndarray, thread: int) -> int:
        rows = aligned((ROWS, round_up(source.columns, DOUBLES)), np.float64)
        lists = make_candidates(clusters), make_minima(clusters, count, np.float32)
        scratch = DenseScratch(labeller.scratch_for(thread), *lists, rows)
        return find_nearest_dense(counters, problem, allowance, *found, scratch)

    cycles = labeller.cycles() + source.rows * (clusters / 2 + count * (40 + source.columns / 2))
    outcomes = threads.run(job, -(-source.rows // labeller.block_rows), cycles, labeller.n_jobs)
    if NOT_FINITE in outcomes:
        raise_for_bad_value(labeller.matrix)
    if TOO_COARSE in outcomes:
        labeller.use_floats()
        return find_nearest(labeller, count)
    return found
