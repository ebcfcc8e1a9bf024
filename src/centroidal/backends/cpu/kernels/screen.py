"""Screening: cheap scores that bound each squared distance from both sides.

After the shift and scale, let X = ‖x‖², C = ‖c‖², D = ‖x − c‖², and u be float32's roundoff.

**Floats.** Rounding x and c moves D by at most 8u(X + C). Summing X costs d·u·X, and the d products
added to X + C, with partial sums below 2(X + C), cost 2d·u(X + C). So with γ above (3d + 32)u, and a
floor for underflow and for the scaling of rows to unit length,

    score = (1 − γ)(X + C) − floor − 2x·c    satisfies    score ≤ D ≤ score + 2γ(X + C) + 2·floor.

As C ≤ 2X + 2D, the right side needs nothing of the centre: D ≤ (score + 7γX + 2·floor) / (1 − 4γ).

**Bytes.** x and c are rounded to multiples of their own units, x̂ and ĉ, at distances e and f. Then
|x·c − x̂·ĉ| ≤ e‖c‖ + (‖x‖ + e)f by Cauchy-Schwarz. With size = max(‖c‖, f/ρ) for any ρ, twice that is
at most q·size, where q = 2(e + (‖x‖ + e)ρ) is the row's quantisation error. The score subtracts q·size, and
the upper bound adds it twice. The products themselves are integers, and exact.

**Overflow.** A row too far out for float32 gets no upper bound, so every centre is rechecked. A centre
too far out gets a fixed score that is below its distance to all other rows.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.shift_scale import COLUMN_PADDING, ShiftScale, shift_row
from centroidal.backends.cpu.kernels.source import row_of
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import CENTRE_CODE, CODE_BIAS, LANES, TAIL
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.vectors import Vector, maximum

#: Squared norms past which a row or a centre is out of float32's reach, and such a centre's score.
HUGE_ROW, HUGE_CENTRE, HUGE_SCORE = 2.0**100, 2.0**110, 2.0**108
#: Factors that push a bound past the few roundings that made it.
UP, DOWN = 1 + 2.0**-21, 1 - 2.0**-21
#: Keeps the product of two units from underflowing.
SMALLEST_UNIT = 2.0**-60


@struct
class Screen(NamedTuple):
    """The centres, prepared for scanning. Arrays are by slot: a centre's place once groups are together.

    The slots that pad the last panel score infinity.
    """

    order: np.ndarray  # the centre in each slot, or -1
    slot_of: np.ndarray  # by centre
    words: np.ndarray  # −2c, or c's byte codes
    norms: np.ndarray  # (1 − γ)C
    units: np.ndarray  # −2 × the value of one code
    sizes: np.ndarray  # max(‖c‖, f/ρ)
    offsets: np.ndarray  # cancels CODE_BIAS
    steps: int  # words in use
    quantised: bool


class RowTerms(NamedTuple):
    """What the bounds need of each row in a tile, as vectors."""

    norm: Vector  # (1 − γ)X − floor
    slack: Vector  # 7γX + 2·floor, or infinity
    unit: Vector
    quantisation_error: Vector


def make_screen(order: np.ndarray, columns: int, quantised: bool) -> Screen:
    slots = round_up(len(order), TAIL)
    width = round_up(columns, COLUMN_PADDING) // (4 if quantised else 1)
    placed = np.full(slots, -1, np.int32)
    placed[: len(order)] = order
    norms, units, sizes = np.zeros((3, slots), np.float32)
    norms[len(order) :] = np.inf
    # A further quad keeps the rows of a panel out of each other's cache sets.
    words = aligned((slots, width + 4 * (width % 256 == 0)), np.float32)
    steps = -(-columns // 4) if quantised else columns
    slot_of = np.argsort(order).astype(np.int32)
    return Screen(placed, slot_of, words, norms, units, sizes, np.zeros(slots, np.int32), steps, quantised)


@helper
def quantise(
    shifted: np.ndarray, columns: int, unit: np.float32, bias: int, words: np.ndarray, at: int
) -> tuple[np.float32, np.int32]:
    """Round a shifted row to byte codes in `words[at]`. Returns how far it moved, and the codes' sum."""
    errors, sums = vec.splat(np.float32(0), LANES), vec.splat(np.int32(0), LANES)
    per_unit = np.float32(1) / unit
    for t in range(0, columns, LANES):
        values = vec.load(shifted, t, LANES)
        whole = vec.rint(values * per_unit)
        error, codes = vec.fma(whole, np.float32(0) - unit, values), vec.convert(whole, np.int32)
        errors, sums = vec.fma(error, error, errors), sums + codes
        vec.store(words, (at, t >> 2), vec.convert(codes + bias, np.int8))
    return np.sqrt(vec.total(errors)), vec.total(sums)


@inline
def unit_for(peak: np.float32, largest_code: int) -> np.float32:
    return maximum(peak / np.float32(largest_code), np.float32(SMALLEST_UNIT))


@kernel
def fill_screen(
    centres: np.ndarray, shift_scale: ShiftScale, screen: Screen, shifted: np.ndarray, errors: np.ndarray
) -> float:
    """Prepare float64 centres for scanning. Returns ρ."""
    count, columns = centres.shape
    ratios = 0.0
    for slot in range(count):
        centre = row_of(centres, screen.order[slot], columns)
        squares, peak = shift_row(centre, columns, shift_scale, shifted)
        screen.norms[slot], screen.sizes[slot] = squares * (1 - shift_scale.gamma), np.sqrt(squares)
        if not squares < HUGE_CENTRE:
            screen.norms[slot], screen.sizes[slot], peak = HUGE_SCORE, 0, np.float32(0)
            for t in range(len(shifted)):
                shifted[t] = 0
        if screen.quantised:
            unit = unit_for(peak, CENTRE_CODE)
            errors[slot], codes = quantise(shifted, columns, unit, 0, screen.words, slot)
            screen.units[slot], screen.offsets[slot] = -2 * unit, -CODE_BIAS * codes
            ratios += errors[slot] / maximum(screen.sizes[slot], SMALLEST_UNIT)
        else:
            for t in range(0, columns, LANES):
                vec.store(screen.words, (slot, t), vec.load(shifted, t, LANES) * -2)
    ratio = maximum(ratios / count, 2.0**-20)
    if screen.quantised:
        for slot in range(count):
            screen.sizes[slot] = maximum(screen.sizes[slot], errors[slot] / ratio)
    return ratio


@inline
def make_row_terms(
    shift_scale: ShiftScale, squares: Vector, unit: Vector, error: Vector, ratio: float
) -> RowTerms:
    gamma, floor = shift_scale.gamma, shift_scale.floor
    quantisation_error = vec.fma(vec.sqrt(squares) + error, ratio, error) * (2 + 4 * gamma)
    slack = vec.where(squares < HUGE_ROW, vec.fma(squares, 7 * gamma, 2 * floor), np.inf)
    return RowTerms(squares * (1 - gamma) - floor, slack, unit, quantisation_error)


@inline
def upper_bound(
    shift_scale: ShiftScale, screen: Screen, terms: RowTerms, score: Vector, slot: Vector
) -> Vector:
    """The most that the squared distances behind these scores can be."""
    most = score + terms.slack
    if screen.quantised:
        most = vec.fma(terms.quantisation_error * 2, vec.gather(screen.sizes, slot), most)
    most *= shift_scale.growth
    return vec.where((most < HUGE_SCORE / 2) & (most >= 0), most, np.inf)


@inline
def root_below(score: Vector) -> Vector:
    return vec.sqrt(maximum(score, 0)) * DOWN


@inline
def root_above(square: Vector) -> Vector:
    return vec.sqrt(square) * UP
