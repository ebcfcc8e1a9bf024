"""Score one tile of rows, and settle its close calls by exact distances."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels import packing
from centroidal.backends.cpu.kernels.bounds import BlockScratch, Bounds
from centroidal.backends.cpu.kernels.packing import ERROR, SQUARES, UNIT, Tile, TileRows
from centroidal.backends.cpu.kernels.screen import DOWN, HUGE_SCORE, UP, Screen, make_row_terms, upper_bound
from centroidal.backends.cpu.kernels.shift_scale import ShiftScale
from centroidal.backends.cpu.kernels.source import (
    CACHE_LINE,
    Row,
    RowSource,
    prefetch_row,
    read_row,
    row_address,
    squared_distance,
)
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import PANEL, ROWS, WORDS_PER_LOAD
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tiles import FETCH, PACE_BITS, QUAD, scan
from centroidal.backends.cpu.simd.vectors import maximum, minimum

#: Returned in place of a count of rechecks: a row has no finite distance, or byte codes are too coarse.
NOT_FINITE, TOO_COARSE = -1, -2


@struct
class Problem(NamedTuple):
    """The rows, the centres and the bounds of one assignment, which all threads share."""

    source: RowSource
    shift_scale: ShiftScale
    bounds: Bounds
    screen: Screen
    centres: np.ndarray  # float64, in their own order
    ratio: float  # ρ in screen.py


@helper
def score_tile(
    problem: Problem, codes: np.ndarray, rows: TileRows, count: int, slots: tuple[int, int], tile: Tile
) -> None:
    """Score some rows against a range of slots, and leave the results in the tile.

    Meanwhile the next tile's rows, as far as `rows.picked[:count]` goes, are prefetched.
    """
    source, shift_scale, screen = problem.source, problem.shift_scale, problem.screen
    (start, picked, at), entries = rows, 0
    size = 4 * codes.shape[1] if screen.quantised else source.columns * source.step * (source.step <= 8)
    for ahead in range(at + ROWS, minimum(at + 2 * ROWS, count)):
        if screen.quantised:
            address = vec.address_of(codes, (picked[ahead], 0), codes.shape[1])
        else:
            address = row_address(source, start + picked[ahead])
        line = address & -CACHE_LINE
        while line < address + size:
            tile.prefetches[entries] = line
            entries, line = entries + 1, line + FETCH
    packing_steps = 0 if screen.quantised else 4 * ((source.columns + QUAD - 1) >> 2)
    panels = (slots[1] - slots[0] + PANEL - 1) // PANEL
    loads = screen.steps // WORDS_PER_LOAD + screen.steps % WORDS_PER_LOAD
    pace = np.int64((entries << PACE_BITS) / (packing_steps + loads * panels))
    if screen.quantised:
        packing.pack_codes(codes, picked, at, tile)
    else:
        packing.pack_floats(source, shift_scale, rows, tile, tile.words, pace)
    end = len(tile.words)
    squares = vec.load(tile.words, (end - SQUARES, 0), ROWS)
    unit, error = vec.load(tile.words, (end - UNIT, 0), ROWS), vec.load(tile.words, (end - ERROR, 0), ROWS)
    terms = make_row_terms(shift_scale, squares, unit, error, problem.ratio)
    schedule = (packing_steps * pace, pace)
    best, slot, second = scan(tile.words, terms, screen, slots, tile.scores, tile.prefetches, schedule)
    trusted = terms.slack < np.inf
    vec.store(tile.upper, 0, upper_bound(shift_scale, screen, terms, best, slot))
    vec.store(tile.best, 0, vec.where(trusted, best, 0))
    vec.store(tile.second, 0, vec.where(trusted, second, 0))
    vec.store(tile.slots, 0, slot)


@inline
def first_lanes(count: int) -> int:
    """The first `count` lanes of a tile, as bits."""
    return (1 << minimum(count, ROWS)) - 1


@inline
def square_above(shift_scale: ShiftScale, exact: float) -> np.float32:
    """An exact squared distance after the shift and scale, rounded up to float32."""
    return np.float32(exact * shift_scale.scale * shift_scale.scale * UP) + shift_scale.floor


@helper
def recheck(problem: Problem, lanes: int, rows: TileRows, slots: tuple[int, int], block: BlockScratch) -> int:
    """Measure exactly every centre that scored no more than the upper bound in one of the given lanes.

    That improves the block's `exact` and `winners`, and tightens the tile's `scores`, `best` and `second`.
    Returns the number of distances measured.
    """
    source, order, scale = problem.source, problem.screen.order, problem.shift_scale.scale
    (start, picked, at), tile, exact, winners = rows, block.tile, block.exact, block.winners
    left = lanes
    while left:
        lane = vec.lowest_bit(left)
        left &= left - 1
        prefetch_row(source, start + picked[at + lane])
        row = read_row(source, start + picked[at + lane], tile.buffer, lane if source.converter else 0)
        tile.addresses[lane], tile.factors[lane] = row.address, row.factor
    limit, close, measured = vec.load(tile.upper, 0, ROWS), 0, 0
    best = second = vec.splat(np.float32(np.inf), ROWS)
    # This loop is free of branches, and runs while the rows arrive.
    for slot in range(slots[0], minimum(slots[1], len(problem.centres))):
        scores = vec.load(tile.scores, (slot, 0), ROWS)
        left = lanes & ~vec.bits(scores > limit)
        tile.close[close] = slot << ROWS | left
        close += left != 0
        scores = vec.where(vec.mask_of(left, ROWS), np.inf, scores)
        best, second = minimum(best, scores), minimum(second, maximum(best, scores))
    vec.store(tile.best, 0, best)
    vec.store(tile.second, 0, second)
    for entry in range(close):
        slot, left = tile.close[entry] >> ROWS, tile.close[entry] & lanes
        while left:
            lane = vec.lowest_bit(left)
            left &= left - 1
            r, row = picked[at + lane], Row(tile.addresses[lane], source.single, tile.factors[lane])
            distance = squared_distance(row, problem.centres, order[slot], source.columns)
            wins = distance < exact[r]
            if distance == exact[r]:
                wins, tile.ties[0] = order[slot] < order[winners[r]], 1
            exact[r], winners[r] = minimum(distance, exact[r]), winners[r] + wins * (slot - winners[r])
            tile.scores[slot, lane] = score = np.float32(minimum(distance * scale * scale * DOWN, HUGE_SCORE))
            tile.second[lane] = minimum(tile.second[lane], maximum(tile.best[lane], score))
            tile.best[lane] = minimum(tile.best[lane], score)
            measured += 1
    return measured
