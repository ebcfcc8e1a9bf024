"""Label the active rows of a block against all centres, and set their bounds afresh."""

import numpy as np

from centroidal.backends.cpu.kernels import scoring
from centroidal.backends.cpu.kernels.bounds import HAMERLY, SCORES, BlockScratch, make_hamerly_bound
from centroidal.backends.cpu.kernels.packing import TileRows
from centroidal.backends.cpu.kernels.scoring import NOT_FINITE, TOO_COARSE, Problem, first_lanes, square_above
from centroidal.backends.cpu.kernels.screen import root_above, root_below
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.tiles import QUAD
from centroidal.backends.cpu.simd.vectors import Vector, maximum, minimum


@inline
def scatter(values: np.ndarray, rows: TileRows, count: int, vector: Vector, lanes: np.ndarray) -> None:
    """Write each of the first `count` lanes to its row's place in `values`. `lanes` is scratch."""
    start, picked, at = rows
    if count == ROWS and picked[at + ROWS - 1] - picked[at] == ROWS - 1:  # they rise, so none is missing
        vec.store(values, start + picked[at], vector)
    else:
        vec.store(lanes, 0, vector)
        for lane in range(count):
            values[start + picked[at + lane]] = lanes[lane]


@helper
def scan_all(
    problem: Problem, codes: np.ndarray, start: int, active: int, allowance: float, block: BlockScratch
) -> int:
    """Label the active rows. Returns how many distances were rechecked, and gives up past the allowance."""
    bounds, order, tile, lanes = problem.bounds, problem.screen.order, block.tile, block.best
    slots, rechecks = (0, len(order)), 0
    # The processor fetches narrow, closely spaced rows ahead by itself.
    prefetching = problem.source.columns > QUAD or 4 * active < len(block.exact)
    for at in range(0, active, ROWS):
        rows = TileRows(start, block.active, at)
        scoring.score_tile(problem, codes, rows, active * prefetching, slots, tile)
        # Scores need only be right to within a factor of 2. Labels need a winner.
        beyond = vec.load(tile.best, 0, ROWS) * 2 if bounds.kind == SCORES else vec.load(tile.second, 0, ROWS)
        unsure = first_lanes(active - at) & ~vec.bits(beyond > vec.load(tile.upper, 0, ROWS))
        if unsure:
            for lane in range(ROWS):
                block.exact[block.active[at + lane]], block.winners[block.active[at + lane]] = np.inf, 0
            rechecks += scoring.recheck(problem, unsure, rows, slots, block)
            if rechecks > allowance:
                return TOO_COARSE
        while unsure:
            lane = vec.lowest_bit(unsure)
            unsure &= unsure - 1
            r = block.active[at + lane]
            if block.exact[r] == np.inf:
                return NOT_FINITE
            tile.slots[lane] = block.winners[r]
            tile.upper[lane] = square_above(problem.shift_scale, block.exact[r])
        if bounds.kind == SCORES:
            for slot in range(len(problem.centres)):
                scores = vec.load(tile.scores, (slot, 0), ROWS)
                vec.store(bounds.lower, (slot, start + at), maximum(scores, 0))
            continue
        count = minimum(ROWS, active - at)
        for lane in range(count):
            bounds.labels[start + block.active[at + lane]] = order[tile.slots[lane]]
        by_row = root_above(vec.load(tile.upper, 0, ROWS))
        if bounds.kind == HAMERLY:
            by_row = make_hamerly_bound(by_row, root_below(vec.load(tile.second, 0, ROWS)))
        if bounds.kind:
            scatter(bounds.by_row, rows, count, by_row, lanes)
        if len(bounds.lower):
            for lane in range(count):
                tile.scores[tile.slots[lane], lane] = np.inf
            for group in range(len(bounds.lower)):
                least, first = vec.splat(np.float32(np.inf), ROWS), group * bounds.group_size
                for slot in range(first, minimum(first + bounds.group_size, len(problem.centres))):
                    least = minimum(vec.load(tile.scores, (slot, 0), ROWS), least)
                scatter(bounds.lower[group], rows, count, root_below(least), lanes)
    return rechecks
