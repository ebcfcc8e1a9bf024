"""Kernels for drawing rows by sensitivity, from each row's rough distance to its nearest centre."""

from typing import Any

import numpy as np

from centroidal.backends.cpu.kernels.measure import TASK_ROWS
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import LANES
from centroidal.backends.cpu.simd.jit import inline, kernel
from centroidal.backends.cpu.simd.tasks import claimed
from centroidal.backends.cpu.simd.vectors import maximum, minimum
from centroidal.core.results import SamplingRates

#: A cost's bin is its float32 exponent and first bit, and BIN_COSTS holds the middle of each bin.
BIN_SHIFT, BINS = 22, 510
BIN_COSTS = (
    ((np.arange(BINS, dtype=np.int32) << BIN_SHIFT) + (1 << BIN_SHIFT - 1)).view(np.float32).astype(float)
)
LARGEST_SQUARE = 2.0**120


@inline
def weights_at(rows: int, weights: np.ndarray, index: int) -> Any:
    if len(weights):
        return vec.convert(vec.load_first(weights, index, LANES, rows - index), np.float32)
    return vec.splat(np.float32(1), LANES)


@inline
def squares_at(distances: np.ndarray, index: int) -> Any:
    values = vec.load(distances, index, LANES)
    return minimum(values * values, LARGEST_SQUARE)


@kernel
def count_costs(
    counters: np.ndarray,
    rows: int,
    weights: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count rows by the bin of their cost and, after those counts, by label."""
    for task in claimed(counters):
        for index in range(task * TASK_ROWS, minimum((task + 1) * TASK_ROWS, rows), LANES):
            costs = minimum(squares_at(distances, index) * weights_at(rows, weights, index), LARGEST_SQUARE)
            bins = vec.reinterpret(costs, np.int32) >> BIN_SHIFT
            for lane in range(minimum(LANES, rows - index)):
                counts[vec.extract(bins, lane)] += 1
                counts[BINS + labels[index + lane]] += 1


@inline
def uniforms(seed: int, index: int) -> Any:
    """Numbers in [0, 1) that depend only on the seed and the rows' places: MurmurHash3's last step."""
    mixed = (vec.lane_numbers(LANES) + index) * 0x9E3779B1 + (seed + (index >> 32))
    mixed = (mixed ^ (mixed >> 16)) * 0x85EBCA6B
    mixed = (mixed ^ (mixed >> 13)) * 0xC2B2AE35
    return minimum(vec.convert((mixed ^ (mixed >> 16)) >> 1, np.float32) * 2.0**-31, 1 - 2.0**-24)


@kernel
def draw_rows(
    counters: np.ndarray,
    rows: int,
    weights: np.ndarray,
    labels: np.ndarray,
    rates: SamplingRates,
    seed: int,
    chances: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Replace the distances in `chances` by each row's chance, and mark the rows that are drawn."""
    for task in claimed(counters):
        for index in range(task * TASK_ROWS, minimum((task + 1) * TASK_ROWS, rows), LANES):
            chance = vec.fma(squares_at(chances, index), rates.per_cost, rates.per_weight)
            chance *= weights_at(rows, weights, index)
            chance = minimum(maximum(chance, vec.gather(rates.least, vec.load(labels, index, LANES))), 1)
            vec.store(chances, index, chance)
            vec.store(
                drawn, index, vec.where(uniforms(seed, index) < chance, vec.splat(np.int8(1), LANES), 0)
            )
