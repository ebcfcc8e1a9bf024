"""Yinyang's group filter: label active rows against only the groups that their bounds do not rule out.

Three phases over the groups gather the rows that need each one into full tiles. The first scans each
row's own group, which tightens its upper bound. The second scans the groups that may still hold a
nearer centre. The third goes back to those that hold a close call, and rechecks it.
"""

import numpy as np

from centroidal.backends.cpu.kernels import scoring
from centroidal.backends.cpu.kernels.bounds import BlockScratch
from centroidal.backends.cpu.kernels.packing import Tile, TileRows, append, pad
from centroidal.backends.cpu.kernels.scoring import NOT_FINITE, Problem, first_lanes, square_above
from centroidal.backends.cpu.kernels.screen import UP, root_above, root_below
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import LANES, ROWS
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.vectors import minimum

OWN, OTHERS, CLOSE_CALLS = range(3)
SETTLED = NO_GROUP = -1


@inline
def pick_rows(phase: int, group: int, lower: np.ndarray, start: int, count: int, block: BlockScratch) -> int:
    """List the rows that need a group in this phase, and return how many."""
    picked = 0
    for r in range(0, count, LANES):
        wanted = vec.load(block.homes, r, LANES) == group
        if phase != OWN:
            wanted = ~wanted & (vec.load(lower, (group, start + r), LANES) <= vec.load(block.upper, r, LANES))
        picked = append(block.picked, picked, r, wanted, count)
    pad(block.picked, picked)
    return picked


@inline
def update_winner(phase: int, r: int, tile: Tile, lane: int, block: BlockScratch) -> None:
    """Weigh one group's best centre, now as distances, against a row's winner so far."""
    upper, best, second = tile.upper[lane], tile.best[lane], tile.second[lane]
    if phase == OWN or upper < block.upper[r]:
        block.rival[r] = second if phase == OWN else minimum(block.rival[r], minimum(block.best[r], second))
        block.upper[r], block.best[r], block.inner[r] = upper, best, second
        block.winners[r] = tile.slots[lane]
    else:
        block.rival[r] = minimum(block.rival[r], best)


@helper
def scan_groups(
    problem: Problem, codes: np.ndarray, start: int, count: int, active: int, block: BlockScratch
) -> tuple[int, int]:
    """Label the active rows. Returns how many distances were rechecked, and how many scored."""
    bounds, order, slot_of, tile = problem.bounds, problem.screen.order, problem.screen.slot_of, block.tile
    size, lower = bounds.group_size, bounds.lower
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
                rows = TileRows(start, block.picked, at)
                scoring.score_tile(problem, codes, rows, picked, slots, tile)
                if phase == CLOSE_CALLS:
                    limit = vec.gather(block.upper, vec.load(block.picked, at, ROWS))
                    vec.store(tile.upper, 0, limit * limit * UP)
                    rechecks += scoring.recheck(problem, first_lanes(picked - at), rows, slots, block)
                vec.store(tile.upper, 0, root_above(vec.load(tile.upper, 0, ROWS)))
                vec.store(tile.best, 0, root_below(vec.load(tile.best, 0, ROWS)))
                vec.store(tile.second, 0, root_below(vec.load(tile.second, 0, ROWS)))
                for lane in range(minimum(ROWS, picked - at)):
                    row = block.picked[at + lane]
                    lower[group, start + row] = tile.best[lane]
                    if phase == CLOSE_CALLS:
                        if slots[0] <= block.winners[row] < slots[1]:
                            block.inner[row] = tile.second[lane]
                    elif phase == OWN or tile.best[lane] <= block.upper[row]:
                        update_winner(phase, row, tile, lane, block)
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
