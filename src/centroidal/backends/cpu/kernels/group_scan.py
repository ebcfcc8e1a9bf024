"""Label the active rows of a block against only those groups of centres that their bounds leave open.

Three sweeps over the groups gather the rows that need each one into full tiles. The first scans each
row's own group, which tightens its upper bound. The second scans the groups that may still hold a
nearer centre. The third goes back to those that hold a close call, and rechecks it.
"""

import numpy as np

from centroidal.backends.cpu.kernels.bounds import BlockScratch, Bounds
from centroidal.backends.cpu.kernels.full_scan import NOT_FINITE
from centroidal.backends.cpu.kernels.packing import Tile, append, pad
from centroidal.backends.cpu.kernels.scoring import (
    BEST,
    SECOND,
    UPPER,
    Problem,
    TileResult,
    first_lanes,
    recheck,
    score_tile,
    square_above,
)
from centroidal.backends.cpu.kernels.screen import UP, root_above, root_below
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import LANES, ROWS
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.vectors import minimum

OWN, OTHERS, CLOSE_CALLS = range(3)
SETTLED = NO_GROUP = -1


@inline
def pick_rows(phase: int, group: int, lower: np.ndarray, start: int, count: int, block: BlockScratch) -> int:
    """List the rows that need a group in this sweep, and return how many."""
    picked = 0
    for r in range(0, count, LANES):
        wanted = vec.load(block.homes, r, LANES) == group
        if phase != OWN:
            wanted = ~wanted & (vec.load(lower, (group, start + r), LANES) <= vec.load(block.upper, r, LANES))
        picked = append(block.picked, picked, r, wanted, count)
    pad(block.picked, picked)
    return picked


@inline
def update_winner(phase: int, r: int, result: TileResult, lane: int, block: BlockScratch) -> None:
    """Weigh one group's best centre, now as distances, against a row's winner so far."""
    upper = result.squares[UPPER, lane]
    best, second = result.squares[BEST, lane], result.squares[SECOND, lane]
    if phase == OWN or upper < block.upper[r]:
        block.rival[r] = second if phase == OWN else minimum(block.rival[r], minimum(block.best[r], second))
        block.upper[r], block.best[r], block.inner[r] = upper, best, second
        block.winners[r] = result.slots[lane]
    else:
        block.rival[r] = minimum(block.rival[r], best)


@helper
def scan_groups(
    problem: Problem,
    codes: np.ndarray,
    bounds: Bounds,
    slot_of: np.ndarray,
    start: int,
    count: int,
    active: int,
    block: BlockScratch,
    tile: Tile,
    result: TileResult,
) -> tuple[int, int]:
    """Returns how many distances were rechecked, and how many scored."""
    order, size, lower, squares = problem.screen.order, bounds.group_size, bounds.lower, result.squares
    rechecks, scored = 0, 0
    for r in range(0, count, LANES):
        vec.store(block.homes, r, vec.splat(np.int32(NO_GROUP), LANES))
        vec.store(block.upper, r, vec.splat(np.float32(SETTLED), LANES))
    for at in range(active):
        r = block.active[at]
        block.homes[r] = np.uint32(slot_of[block.before[r]]) // np.uint32(size)
    for phase in range(3):
        for group in range(len(lower)):
            slots = (group * size, minimum((group + 1) * size, len(order)))
            picked = pick_rows(phase, group, lower, start, count, block)
            scored += picked * size
            for at in range(0, picked, ROWS):
                score_tile(problem, codes, start, block.picked, at, picked, slots, tile, result)
                if phase == CLOSE_CALLS:
                    limit = vec.gather(block.upper, vec.load(block.picked, at, ROWS))
                    vec.store(squares, (UPPER, 0), limit * limit * UP)
                    lanes = first_lanes(picked - at)
                    rechecks += recheck(
                        problem,
                        lanes,
                        start,
                        block.picked,
                        at,
                        slots,
                        tile,
                        result,
                        block.exact,
                        block.winners,
                    )
                vec.store(squares, (UPPER, 0), root_above(vec.load(squares, (UPPER, 0), ROWS)))
                vec.store(squares, (BEST, 0), root_below(vec.load(squares, (BEST, 0), ROWS)))
                vec.store(squares, (SECOND, 0), root_below(vec.load(squares, (SECOND, 0), ROWS)))
                for lane in range(minimum(ROWS, picked - at)):
                    row = block.picked[at + lane]
                    lower[group, start + row] = squares[BEST, lane]
                    if phase == CLOSE_CALLS:
                        if slots[0] <= block.winners[row] < slots[1]:
                            block.inner[row] = squares[SECOND, lane]
                    elif phase == OWN or squares[BEST, lane] <= block.upper[row]:
                        update_winner(phase, row, result, lane, block)
        if phase == OWN:
            continue
        for at in range(active):
            r = block.active[at]
            if block.upper[r] == SETTLED:
                continue
            if phase == CLOSE_CALLS:
                if block.exact[r] == np.inf:
                    return NOT_FINITE, scored
                block.upper[r] = np.sqrt(square_above(problem.shift_scale, block.exact[r])) * UP
            elif not block.rival[r] > block.upper[r]:
                block.homes[r], block.exact[r], block.winners[r] = NO_GROUP, np.inf, 0
                continue
            bounds.labels[start + r], bounds.by_row[start + r] = order[block.winners[r]], block.upper[r]
            lower[np.uint32(block.winners[r]) // np.uint32(size), start + r] = block.inner[r]
            block.upper[r] = SETTLED
    return rechecks, scored
