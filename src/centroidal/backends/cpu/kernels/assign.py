"""An iteration's kernel: in each block, update the bounds, label the active rows, and update the sums."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.bounds import BlockScratch, update_bounds
from centroidal.backends.cpu.kernels.full_scan import scan_all
from centroidal.backends.cpu.kernels.group_scan import scan_groups
from centroidal.backends.cpu.kernels.packing import encode, pad
from centroidal.backends.cpu.kernels.scoring import Problem
from centroidal.backends.cpu.kernels.sums import Sums, move_rows
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tasks import COUNT, cancelled, claimed
from centroidal.backends.cpu.simd.vectors import minimum
from centroidal.backends.cpu.simd.views import section


@struct
class TaskPlan(NamedTuple):
    task_rows: int  # rows in a task; with sums, task i adds to part i
    codes: np.ndarray  # the byte codes of all rows, or of none
    encoded: bool  # whether they are filled in
    open_share: float  # with more of an active row's groups open than this, all are scanned at once
    recheck_share: float  # of a block's distances: with more than this rechecked, the iteration gives up


@kernel
def assign_rows(
    counters: np.ndarray, problem: Problem, plan: TaskPlan, sums: Sums, block: BlockScratch
) -> tuple[int, int, int, int, int]:
    """Label the rows of each task that this thread claims, a block at a time.

    Returns the fields of `labeller.WorkCounts`. If it gave up, the last is NOT_FINITE or TOO_COARSE.
    """
    source, bounds, tile = problem.source, problem.bounds, block.tile
    clusters, size = len(problem.centres), len(block.exact)
    moved = all_active = scored = rechecked = tile.ties[0] = 0
    for task in claimed(counters):
        stop = minimum((task + 1) * plan.task_rows, source.rows)
        for start in range(task * plan.task_rows, stop, size):
            if cancelled(counters):
                break
            count = minimum(size, stop - start)
            active, pairs = update_bounds(bounds, start, count, block)
            pad(block.active, active)
            codes = section(plan.codes, start, count) if len(plan.codes) else block.codes
            if problem.screen.quantised and not plan.encoded:
                encode(source, problem.shift_scale, start, section(block.active, 0, active), codes, tile)
            if bounds.fresh or pairs >= plan.open_share * active * len(bounds.lower):
                allowance = plan.recheck_share * count * clusters
                rechecks = scan_all(problem, codes, start, active, allowance, block)
                scored += active * clusters
            else:
                rechecks, scores = scan_groups(problem, codes, start, count, active, block)
                scored += scores
            if rechecks < 0:
                counters[COUNT] = 0
                return moved, all_active, scored, 0, rechecks
            all_active, rechecked = all_active + active, rechecked + rechecks
            if len(sums.offsets):
                after = section(bounds.labels, start, count)
                moved += move_rows(
                    source, start, block.before, after, sums, task, (0, clusters), block.active, tile.buffer
                )
    return moved, all_active, scored, tile.ties[0], rechecked
