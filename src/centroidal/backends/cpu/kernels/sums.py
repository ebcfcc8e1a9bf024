"""Each cluster's mean and WCSS, kept up to date by adding and removing only the rows that moved.

Rows are summed as offsets from an anchor near their cluster, so a distant origin costs no digits.
A huge row that passes through leaves its rounding error behind. Each cluster therefore adds up all that
has passed through it, and is summed afresh when that dwarfs what it holds.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.packing import LOOKAHEAD, append
from centroidal.backends.cpu.kernels.source import Row, RowSource, prefetch_row, read_row, weight_of
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.converters import read
from centroidal.backends.cpu.simd.host import DOUBLES, LANES
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tasks import cancelled, claimed
from centroidal.backends.cpu.simd.vectors import minimum
from centroidal.backends.cpu.simd.views import section

#: The columns of `Sums.stats`, which fill a cache line.
WEIGHT, COUNT, SQUARES, WEIGHT_PASSED, SQUARES_PASSED, STATS = 0, 1, 2, 3, 4, 8
#: How far the throughput may exceed the content: a WCSS keeps 8 digits, and a mean 12 of the radius.
STALE = 2.0**24


@struct
class Sums(NamedTuple):
    anchors: np.ndarray  # (clusters, padded columns)
    offsets: np.ndarray  # (parts, clusters, padded columns): Σ weight × (row − anchor)
    stats: np.ndarray  # (parts, clusters, STATS)


def make_sums(anchors: np.ndarray, parts: int) -> Sums:
    clusters, columns = anchors.shape
    both = aligned((parts + 1, clusters, round_up(columns, DOUBLES)), np.float64)
    both[0, :, :columns] = anchors
    return Sums(both[0], both[1:], aligned((parts, clusters, STATS), np.float64))


@inline
def add_row(row: Row, columns: int, weight: float, sums: Sums, part: int, cluster: int) -> None:
    """Add a row to a cluster's sums. A negative weight takes it out."""
    squares = vec.splat(0.0, DOUBLES)
    for t in range(0, columns, DOUBLES):
        values = read(row, t, DOUBLES) if t + DOUBLES <= columns else read(row, t, DOUBLES, columns - t)
        offset = values - vec.load(sums.anchors, (cluster, t), DOUBLES)
        place = (part, cluster, t)
        vec.store(sums.offsets, place, vec.fma(offset, weight, vec.load(sums.offsets, place, DOUBLES)))
        squares = vec.fma(offset, offset, squares)
    cost, stat = weight * vec.total(squares), sums.stats[part, cluster]
    stat[WEIGHT] += weight
    stat[COUNT] += 1 if weight > 0 else -1
    stat[SQUARES] += cost
    stat[WEIGHT_PASSED] += abs(weight)
    stat[SQUARES_PASSED] += abs(cost)


@helper
def move_rows(
    source: RowSource,
    start: int,
    before: np.ndarray,
    after: np.ndarray,
    sums: Sums,
    part: int,
    clusters: tuple[int, int],
    movers: np.ndarray,
    buffer: np.ndarray,
) -> int:
    """Update a range of clusters for the rows from `start` that moved. Returns how many joined one."""
    count, joined, (low, high) = 0, 0, clusters
    for r in range(0, len(after), LANES):
        old = vec.load_first(before, r, LANES, len(after) - r)
        new = vec.load_first(after, r, LANES, len(after) - r)
        ours = ((old >= low) & (old < high)) | ((new >= low) & (new < high))
        count = append(movers, count, r, (old != new) & ours, len(after))
    for at in range(count):
        if source.columns > DOUBLES:
            prefetch_row(source, start + movers[minimum(at + LOOKAHEAD, count - 1)])
        r = movers[at]
        row, weight = read_row(source, start + r, buffer, 0), weight_of(source, start + r)
        if low <= before[r] < high:
            add_row(row, source.columns, -weight, sums, part, before[r])
        if low <= after[r] < high:
            add_row(row, source.columns, weight, sums, part, after[r])
            joined += 1
    return joined


@kernel
def move_by_cluster(
    counters: np.ndarray,
    tasks: int,
    source: RowSource,
    before: np.ndarray,
    after: np.ndarray,
    sums: Sums,
    movers: np.ndarray,
    buffer: np.ndarray,
) -> int:
    """Each task updates its own clusters, in the order of the rows, so one set of sums serves all threads."""
    joined, count, size = 0, len(sums.anchors), len(movers) - LANES
    for task in claimed(counters):
        clusters = (task * count // tasks, (task + 1) * count // tasks)
        for start in range(0, source.rows, size):
            if not cancelled(counters):
                rows = minimum(size, source.rows - start)
                old, new = section(before, start, rows), section(after, start, rows)
                joined += move_rows(source, start, old, new, sums, 0, clusters, movers, buffer)
    return joined


@kernel
def total_sums(sums: Sums, means: np.ndarray, totals: np.ndarray) -> int:
    """Fill in the means, and `totals`: weights, counts, WCSS, staleness. Returns how many are stale."""
    parts, clusters, _ = sums.offsets.shape
    stale = 0
    for cluster in range(clusters):
        weight = count = squares = weight_passed = squares_passed = 0.0
        for part in range(parts):
            stat = sums.stats[part, cluster]
            weight, count, squares = weight + stat[WEIGHT], count + stat[COUNT], squares + stat[SQUARES]
            weight_passed += stat[WEIGHT_PASSED]
            squares_passed += stat[SQUARES_PASSED]
        weight = weight if count else 0.0
        shifts = vec.splat(0.0, DOUBLES)
        for t in range(0, means.shape[1], DOUBLES):
            shift = vec.splat(0.0, DOUBLES)
            if count:
                for part in range(parts):
                    shift += vec.load(sums.offsets, (part, cluster, t), DOUBLES)
                shift /= weight
            vec.store(means, (cluster, t), vec.load(sums.anchors, (cluster, t), DOUBLES) + shift)
            shifts = vec.fma(shift, shift, shifts)
        wcss = squares - weight * vec.total(shifts) if count else 0.0
        is_sound = squares_passed <= STALE * wcss < np.inf and weight_passed <= STALE * weight
        is_stale = count > 0 and not is_sound
        totals[0, cluster], totals[1, cluster] = weight, count
        totals[2, cluster], totals[3, cluster] = wcss, is_stale
        stale += is_stale
    return stale
