"""Kernels for drawing rows by sensitivity, from each row's rough distance to its nearest centre."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.measure import TASK_ROWS
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import LANES
from centroidal.backends.cpu.simd.jit import inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tasks import claimed
from centroidal.backends.cpu.simd.vectors import Vector, maximum, minimum
from centroidal.core.results import SamplingRates

#: A cost's bin is its float32 exponent and first bit, and BIN_COSTS holds the middle of each bin.
BIN_SHIFT, BINS = 22, 510
BIN_COSTS = ((2 * np.arange(BINS, dtype=np.int32) + 1) << BIN_SHIFT - 1).view(np.float32).astype(float)
LARGEST_SQUARE = 2.0**120


@struct
class RowDistances(NamedTuple):
    """Each row's nearest centre, and its float32 distance to it. Both are padded to whole vectors."""

    size: int
    labels: np.ndarray
    distances: np.ndarray
    weights: np.ndarray  # or empty


@inline
def weights_at(rows: RowDistances, index: int) -> Vector:
    if len(rows.weights):
        return vec.convert(vec.load_first(rows.weights, index, LANES, rows.size - index), np.float32)
    return vec.splat(np.float32(1), LANES)


@inline
def squares_at(rows: RowDistances, index: int) -> Vector:
    values = vec.load(rows.distances, index, LANES)
    return minimum(values * values, LARGEST_SQUARE)


@kernel
def count_costs(counters: np.ndarray, rows: RowDistances, counts: np.ndarray) -> None:
    """Count rows by the bin of their cost and, after those counts, by label."""
    for task in claimed(counters):
        for index in range(task * TASK_ROWS, minimum((task + 1) * TASK_ROWS, rows.size), LANES):
            costs = minimum(squares_at(rows, index) * weights_at(rows, index), LARGEST_SQUARE)
            bins = vec.reinterpret(costs, np.int32) >> BIN_SHIFT
            for lane in range(minimum(LANES, rows.size - index)):
                counts[vec.extract(bins, lane)] += 1
                counts[BINS + rows.labels[index + lane]] += 1


@inline
def uniforms(seed: int, index: int) -> Vector:
    """Numbers in [0, 1) that depend only on the seed and the rows' places: MurmurHash3's last step."""
    mixed = (vec.lane_numbers(LANES) + index) * 0x9E3779B1 + (seed + (index >> 32))
    mixed = (mixed ^ (mixed >> 16)) * 0x85EBCA6B
    mixed = (mixed ^ (mixed >> 13)) * 0xC2B2AE35
    return minimum(vec.convert((mixed ^ (mixed >> 16)) >> 1, np.float32) * 2.0**-31, 1 - 2.0**-24)


@kernel
def draw_rows(
    counters: np.ndarray, rows: RowDistances, rates: SamplingRates, seed: int, drawn: np.ndarray
) -> None:
    """Replace each row's distance by its chance, and mark the rows that are drawn."""
    for task in claimed(counters):
        for index in range(task * TASK_ROWS, minimum((task + 1) * TASK_ROWS, rows.size), LANES):
            chance = vec.fma(squares_at(rows, index), rates.per_cost, rates.per_weight)
            chance *= weights_at(rows, index)
            chance = minimum(maximum(chance, vec.gather(rates.least, vec.load(rows.labels, index, LANES))), 1)
            vec.store(rows.distances, index, chance)
            is_drawn = uniforms(seed, index) < chance
            vec.store(drawn, index, vec.where(is_drawn, vec.splat(np.int8(1), LANES), 0))
