"""Plain passes over the rows: exact costs, distances to every centre, and work on the labels."""

import numpy as np

from centroidal.backends.cpu.kernels.packing import LOOKAHEAD
from centroidal.backends.cpu.kernels.source import (
    RowSource,
    copy_row,
    prefetch_row,
    read_row,
    squared_distance,
)
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import DOUBLES, LANES, TAIL
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.simd.tasks import claimed
from centroidal.backends.cpu.simd.tiles import squared_differences
from centroidal.backends.cpu.simd.vectors import minimum
from centroidal.backends.cpu.simd.views import section

#: Rows in a task of the passes that look at every row. It fixes the order of summation.
TASK_ROWS = 2048


@kernel
def measure_rows(
    counters: np.ndarray,
    source: RowSource,
    centres: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    distances: np.ndarray,
    scratch: np.ndarray,
    sizes: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Put each task's weighted sums of squared and of plain distances in `costs`.

    A task is `len(scratch)` rows. Rows are counted into `sizes`. Unless it is empty, `distances` gets each
    row's squared distance.
    """
    for task in claimed(counters):
        start = task * len(scratch)
        count = minimum(len(scratch), source.rows - start)
        out = section(distances, start, count) if len(distances) else section(scratch, 0, count)
        for r in range(count):
            if source.columns > LANES:
                prefetch_row(source, start + minimum(r + LOOKAHEAD, count - 1))
            label = labels[start + r]
            out[r] = squared_distance(read_row(source, start + r, buffer, 0), centres, label, source.columns)
            sizes[label] += 1
        squares = roots = vec.splat(0.0, DOUBLES)
        for r in range(0, count, DOUBLES):
            values, weights = vec.load_first(out, r, DOUBLES, count - r), vec.splat(1.0, DOUBLES)
            if len(source.weights):
                weights = vec.load_first(source.weights, start + r, DOUBLES, count - r)
            squares, roots = vec.fma(values, weights, squares), vec.fma(vec.sqrt(values), weights, roots)
        costs[0, task], costs[1, task] = vec.total(squares), vec.total(roots)


@kernel
def distances_to_all(
    counters: np.ndarray,
    source: RowSource,
    panels: np.ndarray,
    out: np.ndarray,
    rows: np.ndarray,
    buffer: np.ndarray,
    lanes: np.ndarray,
) -> bool:
    """Euclidean distances from each row to each centre. Returns whether all are finite.

    Here the centres are the tiles, `panels` of (columns, LANES), so that results come out along a row.
    `rows` is space for the rows of a task, in float64.
    """
    clusters, columns, not_finite = out.shape[1], source.columns, vec.splat(0.0, LANES)
    for task in claimed(counters):
        start = task * len(rows)
        count = minimum(len(rows), source.rows - start)
        for r in range(count):
            copy_row(read_row(source, start + r, buffer, 0), columns, rows, r)
        for panel in range(len(panels)):
            first = panel * LANES
            for r in range(0, count, TAIL):
                squares = squared_differences(panels[panel], rows, r, columns)
                for c in range(minimum(TAIL, count - r)):
                    not_finite = vec.fma(squares[c], 0, not_finite)
                    vec.store(lanes, 0, vec.sqrt(squares[c]))
                    results = section(out, start + r + c, 1)[0]
                    for lane in range(minimum(LANES, clusters - first)):
                        results[first + lane] = lanes[lane]
    return vec.total(not_finite) == 0


@kernel
def map_labels(labels: np.ndarray, table: np.ndarray) -> None:
    """`labels[:] = table[labels]`, with no copy."""
    own, new = section(labels, 0, len(labels)), section(table, 0, len(table))
    for row in range(len(own)):
        own[row] = new[own[row]]


@kernel
def part_in_two(rows: np.ndarray, sides: np.ndarray, parted: np.ndarray) -> int:
    """Copy the rows of side 0, then those of side 1, each in order. Returns how many the first are."""
    given, own, out = section(rows, 0, len(rows)), section(sides, 0, len(rows)), section(parted, 0, len(rows))
    middle = 0
    for at in range(len(given)):
        middle += 1 - own[at]
    seconds = 0
    for at in range(len(given)):
        out[(middle + seconds) * own[at] + (at - seconds) * (1 - own[at])] = given[at]
        seconds += own[at]
    return middle
