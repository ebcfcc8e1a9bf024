"""From scattered rows to a tile: convert, shift, scale and transpose in one pass, or use byte codes."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.screen import HUGE_ROW, quantise, unit_for
from centroidal.backends.cpu.kernels.shift_scale import COLUMN_PADDING, ShiftScale, shift_row
from centroidal.backends.cpu.kernels.source import RowSource, prefetch_row, read_row
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import CODE_BIAS, LANES, ROW_CODE, ROWS
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tiles import FETCH, QUAD, prefetch_next, transposed
from centroidal.backends.cpu.simd.vectors import Vector, minimum

#: The quad that ends a row of codes, or a tile of either kind, holds these, counted from its end.
SQUARES, UNIT, ERROR = 4, 3, 2
#: How many rows ahead of use a row is prefetched.
LOOKAHEAD = 4


@struct
class Tile(NamedTuple):
    """One thread's space for one tile of ROWS rows, one in each lane. Distances are scaled and squared."""

    words: np.ndarray  # (words + QUAD, ROWS)
    scores: np.ndarray  # (slots, ROWS)
    slots: np.ndarray  # by lane: the centre with the lowest score
    upper: np.ndarray  # at least the distance to that centre
    best: np.ndarray  # at most the distance to any centre
    second: np.ndarray  # at most the distance to any other centre
    ties: np.ndarray  # set once a row is exactly as near to two centres
    close: np.ndarray  # slots that are close calls, each with its lanes as bits
    prefetches: np.ndarray  # the addresses that the next tile will read
    addresses: np.ndarray  # of each lane's row
    factors: np.ndarray  # and what scales it to unit length
    buffer: np.ndarray  # rows that had to be converted
    shifted: np.ndarray  # one row, after the shift and scale


class TileRows(NamedTuple):
    """Which rows are in a tile: `start + picked[at : at + ROWS]`."""

    start: int
    picked: np.ndarray
    at: int


def code_words(columns: int) -> int:
    """The length of a row of codes, in words."""
    return round_up(columns, COLUMN_PADDING) // 4 + QUAD


def make_tile(source: RowSource, slots: int, quantised: bool) -> Tile:
    columns = round_up(source.columns, COLUMN_PADDING)
    words = code_words(source.columns) if quantised else round_up(source.columns, QUAD) + QUAD
    both = aligned((words + slots, ROWS), np.float32)
    results = np.empty(ROWS, np.int32), *np.empty((3, ROWS), np.float32), np.zeros(1, np.int64)
    close, addresses = np.empty(slots + 1, np.int64), np.empty(ROWS, np.int64)
    prefetches = np.zeros(ROWS * (8 * columns // FETCH + 3), np.int64)
    buffer = np.empty((ROWS if source.converter else 1, columns))
    rows = addresses, np.ones(ROWS), buffer, np.zeros(columns, np.float32)
    return Tile._make([both[:words], both[words:], *results, close, prefetches, *rows])


@inline
def append(picked: np.ndarray, count: int, first: int, wanted: Vector, stop: int) -> int:
    """Add the numbers from `first` on, below `stop`, whose lanes are wanted. Returns the new count."""
    numbers = vec.lane_numbers(LANES) + first
    wanted &= numbers < stop
    vec.store(picked, count, vec.compress(numbers, wanted))
    return count + vec.count_bits(vec.bits(wanted))


@inline
def pad(picked: np.ndarray, count: int) -> None:
    """Repeat the last row to fill the last tile."""
    if count:
        vec.store(picked, count, vec.splat(picked[count - 1], ROWS))


@helper
def encode(
    source: RowSource, shift_scale: ShiftScale, start: int, picked: np.ndarray, codes: np.ndarray, tile: Tile
) -> None:
    """Write the byte codes of rows `start + picked` to `codes[picked]`."""
    count, end = len(picked), codes.shape[1]
    for at in range(count):
        prefetch_row(source, start + picked[minimum(at + LOOKAHEAD, count - 1)])
        r = picked[at]
        row = read_row(source, start + r, tile.buffer, 0)
        squares, peak = shift_row(row, source.columns, shift_scale, tile.shifted)
        unit, error = unit_for(peak, ROW_CODE), np.float32(0)
        if squares < HUGE_ROW:
            error = quantise(tile.shifted, source.columns, unit, CODE_BIAS, codes, r)[0]
        codes[r, end - SQUARES], codes[r, end - UNIT], codes[r, end - ERROR] = squares, unit, error


@inline
def pack_codes(codes: np.ndarray, picked: np.ndarray, at: int, tile: Tile) -> None:
    """Transpose `codes[picked[at : at + ROWS]]` into the tile."""
    for lane in range(ROWS):
        tile.addresses[lane] = vec.address_of(codes, (picked[at + lane], 0), codes.shape[1])
    for first in range(0, ROWS, LANES):
        for t in range(0, codes.shape[1], QUAD):
            quad = transposed(tile.addresses, first, t, QUAD, np.float32)
            for c in range(QUAD):
                vec.store(tile.words, (t + c, first), quad[c])


@inline
def prefetch_twice(prefetches: np.ndarray, position: int, pace: int) -> int:
    prefetch_next(prefetches, position)
    prefetch_next(prefetches, position + pace)
    return position + 2 * pace


@inline
def pack_floats(
    source: RowSource, shift_scale: ShiftScale, rows: TileRows, tile: Tile, words: np.ndarray, pace: int
) -> None:
    """Shift, scale and transpose some rows into `words`, and end them with their squared norms.

    Each quad of columns, in each half of the tile, takes two steps of the prefetch schedule.
    """
    (start, picked, at), position = rows, 0
    if source.converter or len(source.subset) or len(source.factors):
        for lane in range(ROWS):
            row = read_row(source, start + picked[at + lane], tile.buffer, lane)
            tile.addresses[lane], tile.factors[lane] = row.address, row.factor
    else:
        for lane in range(ROWS):
            tile.addresses[lane] = source.address + source.stride * (start + picked[at + lane])
    for first in range(0, ROWS, LANES):
        squares = vec.splat(np.float32(0), LANES)
        factors = vec.load(tile.factors, first, LANES)
        if source.single:
            single_factors = vec.convert(factors, np.float32)
            for t in range(0, source.columns, QUAD):
                position = prefetch_twice(tile.prefetches, position, pace)
                singles = transposed(tile.addresses, first, t, source.columns - t, np.float32)
                for c in range(QUAD):
                    offsets = singles[c] * single_factors - shift_scale.single_origin[t + c]
                    values = offsets * shift_scale.scale
                    vec.store(words, (t + c, first), values)
                    squares = vec.fma(values, values, squares)
        else:
            for t in range(0, source.columns, QUAD):
                position = prefetch_twice(tile.prefetches, position, pace)
                doubles = transposed(tile.addresses, first, t, source.columns - t, np.float64)
                for c in range(QUAD):
                    double_offsets = doubles[c] * factors - shift_scale.origin[t + c]
                    values = vec.convert(double_offsets * shift_scale.scale, np.float32)
                    vec.store(words, (t + c, first), values)
                    squares = vec.fma(values, values, squares)
        vec.store(words, (len(words) - SQUARES, first), squares)
