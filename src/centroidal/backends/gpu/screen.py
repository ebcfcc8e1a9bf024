"""Screening on tensor cores: float16 codes, and scores that bound each distance from both sides.

A row is shifted and scaled, clamped to ±LARGEST_CODE, and rounded to its code x. So is a centre,
to c. Let X = ‖x‖², C = ‖c‖², and D = ‖x − c‖.

**Scores.** Products of codes are exact. Tensor cores add them in float32 and may truncate, which costs at
most d·2⁻²²(X + C). Keeping the centre's index in a score's last bits, and all other rounding, cost less
than 2⁻¹⁴(X + C). With γ the sum of those two factors,

    score = (1 − γ)(X + C) − 2x·c    satisfies    score ≤ D² ≤ score + 2γ(X + C).

As C ≤ 2X + 2D², the right side needs nothing of the centre: D² ≤ (score + 6γX) / (1 − 4γ).

**Codes.** Rounding moves a vector by at most ρ times its code's length, plus σ for the values that are
flushed to zero. As ‖c‖ ≤ ‖x‖ + D, the true distance is within ρD + ε of D, where
ε = 2ρ‖x‖ + 2σ is `code_error`.

**Clamping** brings no two points farther apart, so lower bounds always hold. Upper bounds hold if neither
point was clamped, which is sure while ‖x‖ + D < LARGEST_CODE. Past that there is none, and every centre is
measured.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from centroidal.backends.gpu.device import launch, to_tensor
from centroidal.backends.gpu.matrix import GpuSource
from centroidal.backends.gpu.measure import read, tile_shape
from centroidal.core.checks import LARGEST_VALUE

#: float16's roundoff. The extra hundredth covers the float32 arithmetic of the bounds themselves.
RHO = tl.constexpr(1.01 * 2.0**-11)
#: The largest value of a code, and the smallest but zero.
LARGEST_CODE, SMALLEST = tl.constexpr(65_000.0), tl.constexpr(2.0**-14)
LARGEST = tl.constexpr(LARGEST_VALUE)
#: The length of a usual row's code: far above SMALLEST, and with room for rows 4,000 times as far out.
USUAL_LENGTH = 16
#: Codes up to this wide are multiplied in one step, and wider ones this many columns at a time.
NARROW, STEP = 128, 64


class GpuShiftScale(NamedTuple):
    origin: torch.Tensor  # float64, followed by the scale, as a kernel's own numbers are float32
    gamma: float
    sigma: float
    limit: float  # LARGEST_CODE, or 0 for rows so wide that no upper bound holds


class Codes(NamedTuple):
    words: torch.Tensor  # float16, padded with zeros to `code_width`
    norms: torch.Tensor  # their squared lengths; NaN where a value was not finite or too large


def code_width(columns: int) -> int:
    if columns <= NARROW:
        return max(16, triton.next_power_of_2(columns))
    return triton.cdiv(columns, STEP) * STEP


def make_shift_scale(origin: np.ndarray, scale: float, device: torch.device) -> GpuShiftScale:
    """`scale` brings the rows' usual distance from the origin to about 1."""
    gamma = code_width(len(origin)) * 2.0**-22 + 2.0**-14
    sigma = 1.01 * SMALLEST.value * math.sqrt(len(origin))
    limit = LARGEST_CODE.value if gamma < 1 / 8 else 0.0
    return GpuShiftScale(to_tensor(device, np.append(origin, scale * USUAL_LENGTH)), gamma, sigma, limit)


@triton.jit(do_not_specialize=["count"])
def encode_rows(
    source: GpuSource,
    count: int,
    shift_scale: GpuShiftScale,
    codes: Codes,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    mask, scale = rows < count, tl.load(shift_scale.origin + source.columns)
    squares = tl.zeros([ROWS, COLUMNS], tl.float64)
    for first in range(0, WIDTH, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        values = read(source, rows, mask, columns)
        origin = tl.load(shift_scale.origin + columns, columns < source.columns, 0)
        shifted = (values - origin[None, :]) * scale
        floored = tl.where(shifted < -LARGEST_CODE, -LARGEST_CODE, shifted)
        clamped = tl.where(shifted > LARGEST_CODE, LARGEST_CODE, floored)
        words = tl.where(tl.abs(clamped) < SMALLEST, 0, clamped).to(tl.float32).to(tl.float16)
        tl.store(codes.words + rows.to(tl.int64)[:, None] * WIDTH + columns[None, :], words, mask[:, None])
        exact = words.to(tl.float32).to(tl.float64)
        squares += tl.where(tl.abs(values) <= LARGEST, exact * exact, float("nan"))
    tl.store(codes.norms + rows, tl.sum(squares, 1), mask)


def encode(source: GpuSource, count: int, shift_scale: GpuShiftScale) -> Codes:
    width, device = code_width(source.columns), shift_scale.origin.device
    words = torch.empty((count, width), dtype=torch.float16, device=device)
    codes = Codes(words, words.new_empty(count, dtype=torch.float32))
    shape = tile_shape(width)
    grid = (triton.cdiv(count, shape["ROWS"]),)
    launch(encode_rows, grid, device, source, count, shift_scale, codes, WIDTH=width, **shape)
    return codes


@triton.jit
def words_of(codes: Codes, rows: tl.tensor, first: int, WIDTH: tl.constexpr, STEP: tl.constexpr) -> tl.tensor:
    return tl.load(codes.words + rows.to(tl.int64)[:, None] * WIDTH + (first + tl.arange(0, STEP))[None, :])


@triton.jit
def half_scores(
    first_words: tl.tensor,
    codes: Codes,
    rows: tl.tensor,
    centres: Codes,
    slots: tl.tensor,
    shift_scale: GpuShiftScale,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
) -> tl.tensor:
    """(1 − γ)C/2 − x·c for each row and slot. `first_words` is the rows' first STEP columns."""
    if WIDTH == STEP:
        products = tl.dot(first_words, tl.trans(words_of(centres, slots, 0, WIDTH, STEP)))
    else:
        products = tl.zeros([rows.shape[0], slots.shape[0]], tl.float32)
        for first in range(0, WIDTH, STEP):
            across = tl.trans(words_of(centres, slots, first, WIDTH, STEP))
            products = tl.dot(words_of(codes, rows, first, WIDTH, STEP), across, products)
    return (tl.load(centres.norms + slots) * ((1 - shift_scale.gamma) / 2))[None, :] - products


@triton.jit
def code_error(norms: tl.tensor, shift_scale: GpuShiftScale) -> tl.tensor:
    return 2 * RHO * tl.sqrt(norms) + 2 * shift_scale.sigma


@triton.jit
def lower_bound(halves: tl.tensor, norms: tl.tensor, shift_scale: GpuShiftScale) -> tl.tensor:
    """A lower bound on the distance that has these half scores."""
    scores = tl.maximum((1 - shift_scale.gamma) * norms + 2 * halves, 0)
    return tl.maximum((1 - RHO) * tl.sqrt(scores) - code_error(norms, shift_scale), 0)


@triton.jit
def highest_score(lower: tl.tensor, norms: tl.tensor, shift_scale: GpuShiftScale) -> tl.tensor:
    """The highest score whose lower bound is no more than this."""
    root = (lower + code_error(norms, shift_scale)) / (1 - RHO)
    return root * root


@triton.jit
def upper_bound(lower: tl.tensor, norms: tl.tensor, shift_scale: GpuShiftScale) -> tl.tensor:
    """An upper bound on the distance that has just been given this lower bound."""
    gamma = shift_scale.gamma
    squares = (highest_score(lower, norms, shift_scale) + 6 * gamma * norms) / (1 - 4 * gamma)
    upper = (1 + RHO) * tl.sqrt(tl.abs(squares)) + code_error(norms, shift_scale)
    return tl.where(tl.sqrt(norms) + upper < shift_scale.limit, upper, float("inf"))
