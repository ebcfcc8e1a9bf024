"""The kernel of a round: for each block, loosen the bounds, label what is due, and move the movers."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.bounds import Block, Bounds, loosen
from centroidal.backends.cpu.kernels.full_scan import scan_all
from centroidal.backends.cpu.kernels.group_scan import scan_groups
from centroidal.backends.cpu.kernels.packing import Tile, encode, pad
from centroidal.backends.cpu.kernels.scoring import Problem, Verdict
from centroidal.backends.cpu.kernels.sums import Sums, move_rows
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.simd.structs import record
from centroidal.backends.cpu.simd.tasks import COUNT, cancelled, claimed
from centroidal.backends.cpu.simd.vectors import minimum
from centroidal.backends.cpu.simd.views import section


@record
class Plan(NamedTuple):
    span: int  # rows in a task; with sums, task i adds to part i
    codes: np.ndarray  # the byte codes of all rows, or of none
    encoded: bool  # whether they are filled in
    slot_of: np.ndarray  # by centre
    open_share: float  # of a due row's groups: with more than this open, all are scanned at once
    recheck_share: float  # of a block's distances: with more than this rechecked, the round gives up


@kernel
def assign_rows(
    tickets: np.ndarray,
    problem: Problem,
    bounds: Bounds,
    plan: Plan,
    sums: Sums,
    block: Block,
    tile: Tile,
    verdict: Verdict,
) -> tuple[int, int, int, int, int]:
    """Returns the fields of `labeller.Work`. If it gave up, the last is NOT_FINITE or TOO_COARSE."""
    source, clusters, size = problem.source, len(problem.centres), len(block.exact)
    moved = all_due = scored = rechecked = verdict.ties[0] = 0
    for task in claimed(tickets):
        stop = minimum((task + 1) * plan.span, source.rows)
        for start in range(task * plan.span, stop, size):
            if cancelled(tickets):
                break
            count = minimum(size, stop - start)
            due, pairs = loosen(bounds, start, count, block)
            pad(block.due, due)
            codes = section(plan.codes, start, count) if len(plan.codes) else block.codes
            if problem.screen.quantised and not plan.encoded:
                encode(source, problem.frame, tile, start, block.due, due, codes)
            if bounds.fresh or pairs >= plan.open_share * due * len(bounds.lower):
                allowance = plan.recheck_share * count * clusters
                rechecks = scan_all(problem, codes, bounds, start, due, allowance, block, tile, verdict)
                scored += due * clusters
            else:
                rechecks, scores = scan_groups(
                    problem, codes, bounds, plan.slot_of, start, count, due, block, tile, verdict
                )
                scored += scores
            if rechecks < 0:
                tickets[COUNT] = 0
                return moved, all_due, scored, 0, rechecks
            all_due, rechecked = all_due + due, rechecked + rechecks
            if len(sums.offsets):
                after = section(bounds.labels, start, count)
                moved += move_rows(
                    source, start, block.before, after, sums, task, (0, clusters), block.due, tile.spare
                )
    return moved, all_due, scored, verdict.ties[0], rechecked
