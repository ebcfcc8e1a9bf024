"""The optimal clustering of one column, by dynamic programming over the sorted values.

Each layer adds a cluster. Where the last cluster best begins never moves left as its end moves right,
so a layer is filled by halving, in n log n steps.
"""

import numpy as np

from centroidal.backends.cpu.kernels.sparse import two_sum
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import DOUBLES
from centroidal.backends.cpu.simd.jit import inline, kernel
from centroidal.backends.cpu.simd.vectors import Vector, minimum, strict_fma

#: The rows of the running sums, each followed by what rounding took from it.
WEIGHTS, FIRSTS, SECONDS = 0, 2, 4
#: A first solution, which bounds the cost, may cut only at every so many values.
COARSE = 64


@inline
def accumulate(sums: np.ndarray, row: int, last: int, at: int, term: float, lost: float) -> None:
    high, low = two_sum(sums[row, last], term)
    sums[row, at], sums[row + 1, at] = two_sum(high, low + lost + sums[row + 1, last])


@kernel
def running_sums(values: np.ndarray, weights: np.ndarray, middle: int, sums: np.ndarray) -> None:
    """Σ w, Σ wx and Σ wx² in twice float64's precision, outward from the middle, so outliers come last."""
    for step in range(len(values)):
        rising = middle + step < len(values)
        index = middle + step if rising else len(values) - 1 - step
        last, at = (index, index + 1) if rising else (index + 1, index)
        value, weight = values[index], weights[index] if rising else -weights[index]
        first = weight * value
        first_lost, second = strict_fma(weight, value, -first), first * value
        accumulate(sums, WEIGHTS, last, at, weight, 0.0)
        accumulate(sums, FIRSTS, last, at, first, first_lost)
        accumulate(sums, SECONDS, last, at, second, strict_fma(first, value, -second) + first_lost * value)


@inline
def between(sums: np.ndarray, row: int, begin: int, end: int) -> tuple[Vector, Vector]:
    high, low = two_sum(vec.splat(sums[row, end], DOUBLES), 0 - vec.load(sums, (row, begin), DOUBLES))
    return high, low + (sums[row + 1, end] - vec.load(sums, (row + 1, begin), DOUBLES))


@inline
def costs_of(sums: np.ndarray, begin: int, end: int) -> Vector:
    """Σ wx² − (Σ wx)²/Σ w, for the runs that begin at each of the next DOUBLES places."""
    weight, weight_low = between(sums, WEIGHTS, begin, end)
    first, first_low = between(sums, FIRSTS, begin, end)
    second, second_low = between(sums, SECONDS, begin, end)
    product, square = second * weight, first * first
    lost = strict_fma(second, weight, 0 - product) - strict_fma(first, first, 0 - square)
    lost += second_low * weight + (second + second_low) * weight_low - (first * 2 + first_low) * first_low
    return (product - square + lost) / (weight + weight_low)


@inline
def best_begin(sums: np.ndarray, before: np.ndarray, low: int, high: int, end: int) -> tuple[float, int]:
    """The least cost of a prefix whose last cluster begins from `low` to `high`, and where that is."""
    least, best_place = np.inf, low
    for begin in range(low, high + 1, DOUBLES):
        places = vec.lane_numbers(DOUBLES) + begin
        costs = vec.where(places == end - 1, 0, costs_of(sums, begin, end)) + vec.load(before, begin, DOUBLES)
        costs = vec.where((places <= high) & (costs == costs), costs, np.inf)
        best = vec.smallest(costs)
        if best < least:
            least, best_place = best, int(vec.extract(places, vec.lowest_bit(vec.bits(costs == best))))
    return least, best_place


@kernel
def last_begin(sums: np.ndarray, before: np.ndarray, low: int, count: int) -> int:
    return best_begin(sums, before, low, count - 1, count)[1]


@kernel
def add_layer(
    sums: np.ndarray, before: np.ndarray, after: np.ndarray, begins: np.ndarray, stride: int, limit: float
) -> None:
    """From the least costs of each prefix with some clusters, those with one more. `stride` is a power of 2.

    `begins` goes from where the last cluster began before, which is a lower limit, to where it does now.
    A prefix that costs more than `limit` is in no optimum, and nor is a longer one. They all count as
    infinite, which can only move a beginning left, so it stays a lower limit.
    """
    count = len(begins) - 1
    while stride:
        for end in range(stride, count + 1, 2 * stride):
            if after[end - stride] > limit:
                after[end], begins[end] = np.inf, begins[end - stride]
                continue
            high = minimum(begins[end + stride] if end + stride <= count else count, end - 1)
            low = minimum(begins[end] if begins[end] > begins[end - stride] else begins[end - stride], high)
            least, begins[end] = best_begin(sums, before, low, high, end)
            after[end] = least if least <= limit else np.inf
        stride >>= 1


def best_starts(sums: np.ndarray, clusters: int, limit: float) -> np.ndarray:
    """Where each cluster begins. The least cost must be no more than `limit`."""
    count = sums.shape[1] - 1 - DOUBLES
    costs, begins, layers = np.full((2, count + 1 + DOUBLES), np.inf), np.zeros(count + 1, np.int64), []
    costs[:, 0], ends = 0, np.arange(count + 1)
    for layer in range(clusters - 1):
        add_layer(sums, costs[layer % 2], costs[1 - layer % 2], begins, 1 << count.bit_length() - 1, limit)
        marks = np.zeros(2 * count + 1, bool)  # a rising sequence takes two bits for each entry
        marks[begins + ends] = True
        layers.append(np.packbits(marks))
    starts = [last_begin(sums, costs[(clusters - 1) % 2], int(begins[-1]), count)]
    for packed in reversed(layers):
        starts.append(int(np.flatnonzero(np.unpackbits(packed).view(bool))[starts[-1]]) - starts[-1])
    return np.unique(starts)


def means_of(values: np.ndarray, masses: np.ndarray, starts: np.ndarray) -> np.ndarray:
    offsets = values - np.repeat(values[starts], np.diff(starts, append=len(values)))
    return values[starts] + np.add.reduceat(offsets * masses, starts) / np.add.reduceat(masses, starts)


def cost_limit(values: np.ndarray, masses: np.ndarray, sums: np.ndarray, clusters: int) -> float:
    """Above the least cost: the true cost of a clustering that may cut only at every COARSE values."""
    count = len(values)
    if count <= 4 * COARSE * clusters:
        return np.inf
    cuts = np.r_[0:count:COARSE, count : count + 1 + DOUBLES]
    starts = cuts[best_starts(np.ascontiguousarray(sums[:, cuts]), clusters, np.inf)]
    errors = values - np.repeat(means_of(values, masses, starts), np.diff(starts, append=count))
    return float(1.001 * (masses * errors**2).sum() + 2.0**-70 * np.abs(sums[SECONDS]).max())


def optimal_centres(values: np.ndarray, weights: np.ndarray | None, clusters: int) -> np.ndarray:
    """The centres of least cost; all the distinct values, if there are no more than that."""
    if weights is None:
        values, counts = np.unique(values, return_counts=True)
        masses: np.ndarray = counts.astype(np.float64)
    else:
        values, places = np.unique(values, return_inverse=True)
        masses = np.bincount(places, weights)
    count = len(values)
    if count <= clusters:
        return values
    sums = np.zeros((6, count + 1 + DOUBLES))
    running_sums(values - values[count // 2], masses, count // 2, sums)
    return means_of(values, masses, best_starts(sums, clusters, cost_limit(values, masses, sums, clusters)))
