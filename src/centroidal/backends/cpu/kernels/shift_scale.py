"""The coordinates that screening works in: shifted to the bulk of the rows, and scaled to about 1.

They decide only how many close calls need a recheck, never a label.
"""

import math
from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import round_up
from centroidal.backends.cpu.kernels.source import Row, RowSource, read_row, squared_distance
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.converters import read, read_lanes
from centroidal.backends.cpu.simd.host import DOUBLES, LANES
from centroidal.backends.cpu.simd.jit import helper, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.vectors import maximum, minimum

#: The unit roundoff of float32.
ROUNDOFF = 2.0**-24
#: Enough rows to place the origin within 7% of their standard deviation.
ORIGIN_ROWS = 256
#: Rows past this many mean squared distances are left out of the origin, again and again.
OUTLYING, TRIMMINGS = 9.0, 8
#: Columns are padded to whole vectors, and to whole quads of byte codes.
COLUMN_PADDING = 16


@struct
class ShiftScale(NamedTuple):
    origin: np.ndarray  # float64, padded with zeros
    single_origin: np.ndarray  # the same values in float32, for float32 rows
    scale: float  # a power of two, so multiplying by it is exact
    gamma: np.float32  # the three terms of the error bound in screen.py
    floor: np.float32
    growth: np.float32  # 1 / (1 − 4γ), rounded up


@kernel
def trimmed_mean(source: RowSource, distances: np.ndarray, mean: np.ndarray, buffer: np.ndarray) -> float:
    """Put the mean of evenly spaced rows, less outliers, in `mean[0]`. Returns their mean squared radius."""
    count, limit, variance = len(distances), np.inf, 0.0
    for _ in range(TRIMMINGS):
        kept = 0
        for at in range(count):
            if distances[at] <= limit:
                kept += 1
                row = read_row(source, at * source.rows // count, buffer, 0)
                for t in range(0, source.columns, DOUBLES):
                    so_far = vec.load(mean, (0, t), DOUBLES) * minimum(kept - 1, 1)
                    offset = read(row, t, DOUBLES, source.columns - t) - so_far
                    vec.store(mean, (0, t), vec.fma(offset, 1 / kept, so_far))
        squares, farthest = 0.0, 0.0
        for at in range(count):
            if distances[at] <= limit:
                row = read_row(source, at * source.rows // count, buffer, 0)
                distances[at] = squared_distance(row, mean, 0, source.columns)
                squares += distances[at]
                farthest = maximum(farthest, distances[at])
            else:
                distances[at] = np.inf
        if squares != 0:
            variance = squares / kept
        limit = OUTLYING * variance
        if not farthest > limit:
            break
    return variance


def choose_shift_scale(source: RowSource) -> ShiftScale | None:
    """Choose the origin and scale from some rows; None if those are not finite, or overflow when squared."""
    mean = np.zeros((1, round_up(source.columns, COLUMN_PADDING)))
    count = min(source.rows, ORIGIN_ROWS, 16 + source.rows // 16)
    variance = trimmed_mean(source, np.zeros(count), mean, np.empty_like(mean))
    if not math.isfinite(variance):
        return None
    limit = 100 if source.single else 500  # the scale must itself be finite in the rows' type
    scale = 2.0 ** min(limit, max(-limit, -math.frexp(variance)[1] // 2))
    single_origin = mean[0].astype(np.float32) if source.single else np.empty(0, np.float32)
    gamma = (3 * source.columns + 32) * ROUNDOFF * 1.125
    floor = 2.0**-70
    if len(source.factors):  # unit rows are rounded before the shift, and more so by a subnormal factor
        coarseness = max(1, 2.0**-126 / source.factors.min()) if source.single else 1
        floor = min(floor + 4 * ROUNDOFF * coarseness * scale**2, 2.0**126)
    origin = single_origin.astype(np.float64) if source.single else mean[0]
    growth = (1 + 8 * ROUNDOFF) / (1 - 4 * gamma) if gamma < 1 / 8 else np.inf
    return ShiftScale(origin, single_origin, scale, np.float32(gamma), np.float32(floor), np.float32(growth))


@helper
def shift_row(
    row: Row, columns: int, shift_scale: ShiftScale, shifted: np.ndarray
) -> tuple[np.float32, np.float32]:
    """Write a row shifted and scaled. Returns its squared norm and its largest magnitude."""
    squares = peaks = vec.splat(np.float32(0), LANES)
    scale = shift_scale.scale
    for t in range(0, columns, LANES):
        if row.single:
            singles = read_lanes(row.address, np.float32, t, columns - t) * row.factor
            values = (singles - vec.load(shift_scale.single_origin, t, LANES)) * scale
        else:
            doubles = read_lanes(row.address, np.float64, t, columns - t) * row.factor
            values = vec.convert((doubles - vec.load(shift_scale.origin, t, LANES)) * scale, np.float32)
        vec.store(shifted, t, values)
        squares, peaks = vec.fma(values, values, squares), maximum(vec.absolute(values), peaks)
    return vec.total(squares), vec.largest(peaks)
