"""Label the active rows of a block against all centres, and set their bounds afresh."""

from typing import Any

import numpy as np

from centroidal.backends.cpu.kernels.bounds import HAMERLY, SCORES, BlockScratch, Bounds, make_hamerly_bound
from centroidal.backends.cpu.kernels.packing import Tile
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
from centroidal.backends.cpu.kernels.screen import root_above, root_below
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.tiles import QUAD
from centroidal.backends.cpu.simd.vectors import maximum, minimum

#: Returned in place of a count of rechecks: a row has no finite distance, or bytes are too coarse.
NOT_FINITE, TOO_COARSE = -1, -2


@inline
def scatter(
    values: np.ndarray, start: int, rows: np.ndarray, at: int, count: int, vector: Any, lanes: np.ndarray
) -> None:
    """`values[start + rows[at : at + count]] = vector[:count]`, for rising rows; `lanes` is scratch."""
    if count == ROWS and rows[at + ROWS - 1] - rows[at] == ROWS - 1:
        vec.store(values, start + rows[at], vector)
    else:
        vec.store(lanes, 0, vector)
        for lane in range(count):
            values[start + rows[at + lane]] = lanes[lane]


@helper
def scan_all(
    problem: Problem,
    codes: np.ndarray,
    bounds: Bounds,
    start: int,
    active: int,
    allowance: float,
    block: BlockScratch,
    tile: Tile,
    result: TileResult,
) -> int:
    """Returns how many distances were rechecked, and gives up once they pass the allowance."""
    order, rechecks, lanes = problem.screen.order, 0, block.best
    slots = (0, len(order))
    # The processor fetches narrow, closely spaced rows ahead by itself.
    prefetching = problem.source.columns > QUAD or 4 * active < len(block.exact)
    for at in range(0, active, ROWS):
        score_tile(problem, codes, start, block.active, at, active * prefetching, slots, tile, result)
        # Scores need only be right to within a factor of 2. Labels need a winner.
        if bounds.kind == SCORES:
            beyond = vec.load(result.squares, (BEST, 0), ROWS) * 2
        else:
            beyond = vec.load(result.squares, (SECOND, 0), ROWS)
        unsure = first_lanes(active - at) & ~vec.bits(beyond > vec.load(result.squares, (UPPER, 0), ROWS))
        if unsure:
            for lane in range(ROWS):
                block.exact[block.active[at + lane]], block.winners[block.active[at + lane]] = np.inf, 0
            rechecks += recheck(
                problem, unsure, start, block.active, at, slots, tile, result, block.exact, block.winners
            )
            if rechecks > allowance:
                return TOO_COARSE
        while unsure:
            lane = vec.lowest_bit(unsure)
            unsure &= unsure - 1
            r = block.active[at + lane]
            if block.exact[r] == np.inf:
                return NOT_FINITE
            result.slots[lane] = block.winners[r]
            result.squares[UPPER, lane] = square_above(problem.shift_scale, block.exact[r])
        if bounds.kind == SCORES:
            for slot in range(len(problem.centres)):
                vec.store(
                    bounds.lower, (slot, start + at), maximum(vec.load(tile.scores, (slot, 0), ROWS), 0)
                )
            continue
        count = minimum(ROWS, active - at)
        for lane in range(count):
            bounds.labels[start + block.active[at + lane]] = order[result.slots[lane]]
        by_row = root_above(vec.load(result.squares, (UPPER, 0), ROWS))
        if bounds.kind == HAMERLY:
            by_row = make_hamerly_bound(by_row, root_below(vec.load(result.squares, (SECOND, 0), ROWS)))
        if bounds.kind:
            scatter(bounds.by_row, start, block.active, at, count, by_row, lanes)
        if len(bounds.lower):
            for lane in range(count):
                tile.scores[result.slots[lane], lane] = np.inf
            for group in range(len(bounds.lower)):
                least, first = vec.splat(np.float32(np.inf), ROWS), group * bounds.group_size
                for slot in range(first, minimum(first + bounds.group_size, len(problem.centres))):
                    least = minimum(vec.load(tile.scores, (slot, 0), ROWS), least)
                scatter(bounds.lower[group], start, block.active, at, count, root_below(least), lanes)
    return rechecks
