"""The dynamic programme of `exact_1d` for each one-column problem of a batch, in one call.

It is given either every distinct value, and finds the optimum, or a coreset: the means of a few bins.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.batch import Batch, BatchCentres, make_batch_centres
from centroidal.backends.cpu.simd.host import DOUBLES
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.vectors import maximum
from centroidal.backends.cpu.simd.views import section
from centroidal.search.exact_1d import add_layer, best_begin, running_sums

# The same functions, for a kernel to call.
fill_running_sums = helper(running_sums.__wrapped__)
fill_layer = helper(add_layer.__wrapped__)


@struct
class Line(NamedTuple):
    """Room for one problem's weighted values, and for the tables of the dynamic programme."""

    values: np.ndarray  # distinct and rising
    masses: np.ndarray
    cumulative: np.ndarray  # the mass before each value
    starts: np.ndarray  # of the bins or the clusters, as places in `values`, and the end of the last
    priorities: np.ndarray  # of the bins
    centred: np.ndarray  # the values less their median
    sums: np.ndarray
    costs: np.ndarray  # of each prefix, in two layers
    begins: np.ndarray  # (clusters, prefixes)


def make_line(rows: int, clusters: int, bins: int) -> Line:
    return Line(
        values=np.empty(rows),
        masses=np.empty(rows),
        cumulative=np.zeros(rows + 1),
        starts=np.empty(max(bins, clusters) + 1, np.int64),
        priorities=np.empty(bins),
        centred=np.empty(bins),
        sums=np.zeros((6, bins + 1 + DOUBLES)),
        costs=np.zeros((2, bins + 1 + DOUBLES)),
        begins=np.zeros((clusters, bins + 1), np.int64),
    )


@inline
def merge_equal_values(batch: Batch, problem: int, line: Line) -> int:
    """List a sorted problem's distinct values that have a weight. Returns how many."""
    count, last, mass, total = 0, np.nan, 0.0, 0.0
    for row in range(batch.offsets[problem], batch.offsets[problem + 1]):
        value, weight = batch.rows[row, 0], batch.weights[row] if len(batch.weights) else 1.0
        if weight > 0:
            mass = mass + weight if value == last else weight
            count += value != last
            last, total = value, total + weight
            line.values[count - 1], line.masses[count - 1], line.cumulative[count] = value, mass, total
    return count


@inline
def rate_bin(line: Line, place: int) -> None:
    """Its priority is mass × width², which bounds its cost. Only a bin of one value has none."""
    start, end = line.starts[place], line.starts[place + 1]
    width = line.values[end - 1] - line.values[start]
    mass = maximum(line.cumulative[end] - line.cumulative[start], line.masses[start])
    line.priorities[place] = mass * width * width


@inline
def cut_into_bins(line: Line, count: int, bins: int) -> None:
    """Fill `starts` by halving the bin of highest priority again and again, which also parts off outliers."""
    starts, priorities = line.starts, line.priorities
    starts[0], starts[1] = 0, count
    for made in range(1, bins):
        chosen, highest = 0, 0.0
        for place in range(made):
            if priorities[place] > highest:
                chosen, highest = place, priorities[place]
        low, high = starts[chosen], starts[chosen + 1] - 1
        middle = (line.values[low] + line.values[high]) / 2
        while high - low > 1:
            probe = (low + high) >> 1
            is_below = line.values[probe] <= middle
            low, high = probe if is_below else low, high if is_below else probe
        for place in range(made, chosen, -1):
            starts[place + 1], priorities[place] = starts[place], priorities[place - 1]
        starts[chosen + 1] = high
        rate_bin(line, chosen)
        rate_bin(line, chosen + 1)


@helper
def merge_runs(line: Line, runs: int) -> None:
    """Replace the values by the means of the runs that `starts` marks."""
    for run in range(runs):
        anchor, mass, offset = line.values[line.starts[run]], 0.0, 0.0
        for at in range(line.starts[run], line.starts[run + 1]):
            mass += line.masses[at]
            offset += line.masses[at] * (line.values[at] - anchor)
        line.values[run], line.masses[run] = anchor + offset / mass, mass


@inline
def cut_into_clusters(line: Line, count: int, clusters: int) -> bool:
    """Fill `starts` with those of least cost. Returns whether every cluster has a value."""
    middle, stride, begins = count // 2, 1, line.begins
    while 2 * stride <= count:
        stride *= 2
    for at in range(count):
        line.centred[at] = line.values[at] - line.values[middle]
        line.costs[0, at + 1] = np.inf
    for row in range(len(line.sums)):
        line.sums[row, middle] = 0
    fill_running_sums(section(line.centred, 0, count), line.masses, middle, line.sums)
    for layer in range(clusters - 1):
        for end in range(count + 1):
            begins[layer + 1, end] = begins[layer, end]
        before, after = line.costs[layer % 2], line.costs[1 - layer % 2]
        fill_layer(line.sums, before, after, section(begins[layer + 1], 0, count + 1), stride, np.inf)
    before, low = line.costs[(clusters - 1) % 2], begins[clusters - 1, count]
    line.starts[clusters] = count
    line.starts[clusters - 1] = best_begin(line.sums, before, low, count - 1, count)[1]
    is_complete = True
    for cluster in range(clusters - 2, -1, -1):
        line.starts[cluster] = begins[cluster + 1, line.starts[cluster + 1]]
        is_complete &= line.starts[cluster] < line.starts[cluster + 1]
    return is_complete


@kernel
def solve_lines(batch: Batch, usable: np.ndarray, line: Line, found: BatchCentres) -> None:
    clusters, bins = len(line.begins), len(line.priorities)
    for problem in range(len(usable)):
        count = merge_equal_values(batch, problem, line) if usable[problem] else 0
        if count > bins:
            cut_into_bins(line, count, bins)
            merge_runs(line, bins)
            count, found.converged[problem] = bins, False
        if count > clusters:
            if not cut_into_clusters(line, count, clusters):
                continue
            merge_runs(line, clusters)
            count = clusters
        for cluster in range(count):
            found.centres[problem, cluster, 0] = line.values[cluster]
            found.weights[problem, cluster] = line.masses[cluster]


def sort_problems(batch: Batch, dtype: np.dtype) -> Batch:
    """Sort each problem's values. `dtype` holds them all, and float32 sorts in half the time."""
    values, weights, lengths = batch.rows[:, 0].astype(dtype), batch.weights.copy(), np.diff(batch.offsets)
    if (lengths == lengths[0]).all():
        parts = [(slice(None), lengths[0])]
    else:
        parts = [(slice(start, start + n), n) for start, n in zip(batch.offsets, lengths, strict=False)]
    for part, length in parts:
        own_values = values[part].reshape(-1, length)
        if len(weights):
            order = own_values.argsort(kind="stable")
            weights[part] = np.take_along_axis(weights[part].reshape(-1, length), order, 1).ravel()
        own_values.sort()
    return Batch(values.astype(np.float64, copy=False)[:, None], weights, batch.offsets)


def solve_batch_1d(
    batch: Batch, usable: np.ndarray, dtype: np.dtype, clusters: int, bins: int | None
) -> BatchCentres:
    """The optimal centres of each usable problem or, with `bins`, those of so many means of its values."""
    rows, found = int(np.diff(batch.offsets).max()), make_batch_centres(batch, clusters)
    solve_lines(
        sort_problems(batch, dtype), usable, make_line(rows, clusters, min(bins or rows, rows)), found
    )
    return found
