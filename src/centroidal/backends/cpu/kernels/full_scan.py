"""Label the due rows of a block against all centres, and set their bounds afresh."""

from typing import Any

import numpy as np

from centroidal.backends.cpu.kernels.bounds import GAP, SCORES, Block, Bounds, gap_between
from centroidal.backends.cpu.kernels.packing import Tile
from centroidal.backends.cpu.kernels.scoring import (
    BEST,
    CEILING,
    SECOND,
    Problem,
    Verdict,
    lanes_below,
    recheck,
    score_tile,
    square_above,
)
from centroidal.backends.cpu.kernels.screen import root_above, root_below
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.tiles import QUAD
from centroidal.backends.cpu.simd.vectors import bits, load, lowest_bit, maximum, minimum, splat, store

#: Returned in place of a count of rechecks: a row has no finite distance, or bytes are too coarse.
NOT_FINITE, TOO_COARSE = -1, -2


@inline
def scatter(
    values: np.ndarray, start: int, rows: np.ndarray, at: int, count: int, vector: Any, lanes: np.ndarray
) -> None:
    """`values[start + rows[at : at + count]] = vector[:count]`, for rising rows; `lanes` is scratch."""
    if count == ROWS and rows[at + ROWS - 1] - rows[at] == ROWS - 1:
        store(values, start + rows[at], vector)
    else:
        store(lanes, 0, vector)
        for lane in range(count):
            values[start + rows[at + lane]] = lanes[lane]


@helper
def scan_all(
    problem: Problem,
    codes: np.ndarray,
    bounds: Bounds,
    start: int,
    due: int,
    allowance: float,
    block: Block,
    tile: Tile,
    verdict: Verdict,
) -> int:
    """Returns how many distances were rechecked, and gives up once they pass the allowance."""
    order, rechecks, lanes = problem.screen.order, 0, block.best
    slots = (0, len(order))
    # The processor fetches narrow, closely spaced rows ahead by itself.
    requesting = problem.source.columns > QUAD or 4 * due < len(block.exact)
    for at in range(0, due, ROWS):
        score_tile(problem, codes, start, block.due, at, due * requesting, slots, tile, verdict)
        # Scores need only be right to within a factor of 2. Labels need a winner.
        if bounds.kind == SCORES:
            beyond = load(verdict.squares, (BEST, 0), ROWS) * 2
        else:
            beyond = load(verdict.squares, (SECOND, 0), ROWS)
        unsure = lanes_below(due - at) & ~bits(beyond > load(verdict.squares, (CEILING, 0), ROWS))
        if unsure:
            for lane in range(ROWS):
                block.exact[block.due[at + lane]], block.winners[block.due[at + lane]] = np.inf, 0
            rechecks += recheck(
                problem, unsure, start, block.due, at, slots, tile, verdict, block.exact, block.winners
            )
            if rechecks > allowance:
                return TOO_COARSE
        while unsure:
            lane = lowest_bit(unsure)
            unsure &= unsure - 1
            r = block.due[at + lane]
            if block.exact[r] == np.inf:
                return NOT_FINITE
            verdict.slots[lane] = block.winners[r]
            verdict.squares[CEILING, lane] = square_above(problem.frame, block.exact[r])
        if bounds.kind == SCORES:
            for slot in range(len(problem.centres)):
                store(bounds.lower, (slot, start + at), maximum(load(tile.scores, (slot, 0), ROWS), 0))
            continue
        count = minimum(ROWS, due - at)
        for lane in range(count):
            bounds.labels[start + block.due[at + lane]] = order[verdict.slots[lane]]
        margins = root_above(load(verdict.squares, (CEILING, 0), ROWS))
        if bounds.kind == GAP:
            margins = gap_between(margins, root_below(load(verdict.squares, (SECOND, 0), ROWS)))
        if bounds.kind:
            scatter(bounds.margins, start, block.due, at, count, margins, lanes)
        if len(bounds.lower):
            for lane in range(count):
                tile.scores[verdict.slots[lane], lane] = np.inf
            for group in range(len(bounds.lower)):
                least, first = splat(np.float32(np.inf), ROWS), group * bounds.group_size
                for slot in range(first, minimum(first + bounds.group_size, len(problem.centres))):
                    least = minimum(load(tile.scores, (slot, 0), ROWS), least)
                scatter(bounds.lower[group], start, block.due, at, count, root_below(least), lanes)
    return rechecks
