"""Kernels for sparse rows. The centres are transposed, so that each entry of a row reads adjacent values."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.source import WIDE
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import DOUBLES
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tasks import claimed
from centroidal.backends.cpu.simd.vectors import maximum, minimum

#: Rows in a task.
TASK_ROWS = 256
#: Columns whose sums stay in registers, and whose part of a table stays in cache.
TABLE_BLOCK = 64
#: The rows of `CentreTable.norms`: ‖c‖² as a sum of two floats, c's count of nonzeros, and its squared drift.
HIGH, LOW, NONZEROS, DRIFT = range(4)


@struct
class SparseRows(NamedTuple):
    """CSR, with sorted columns and none repeated."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    factors: np.ndarray  # what each row is multiplied by
    weights: np.ndarray
    squares: np.ndarray  # each row's squared norm, after that


@struct
class CentreTable(NamedTuple):
    values: np.ndarray  # (columns, clusters)
    norms: np.ndarray  # (4, clusters padded to WIDE); spare centres are infinitely far


@inline
def two_sum(a: float, b: float) -> tuple[float, float]:
    """Knuth's TwoSum: a + b, and exactly what rounding took from it."""
    rounded = a + b
    part = rounded - a
    return rounded, (a - (rounded - part)) + (b - part)


@kernel
def measure_norms(rows: SparseRows) -> None:
    """Fill in the rows' `squares`."""
    for row in range(len(rows.squares)):
        square = 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            value = rows.values[entry] * rows.factors[row]
            square += value * value
        rows.squares[row] = square


@kernel
def measure_table(table: CentreTable, previous: np.ndarray) -> None:
    """Fill in the norms, which start at zero. DRIFT gets the squared distance from the previous table."""
    norms, (columns, clusters) = table.norms, table.values.shape
    for start in range(0, columns, TABLE_BLOCK):
        for at in range(0, clusters, DOUBLES):
            high, low = vec.load(norms, (HIGH, at), DOUBLES), vec.load(norms, (LOW, at), DOUBLES)
            count, drift = vec.load(norms, (NONZEROS, at), DOUBLES), vec.load(norms, (DRIFT, at), DOUBLES)
            for column in range(start, minimum(start + TABLE_BLOCK, columns)):
                values = vec.load_first(table.values, (column, at), DOUBLES, clusters - at)
                step = values - vec.load_first(previous, (column, at), DOUBLES, clusters - at)
                high, lost = two_sum(high, values * values)
                low, drift = low + lost, vec.fma(step, step, drift)
                count = vec.where(values == 0, count, count + 1)
            vec.store(norms, (HIGH, at), high)
            vec.store(norms, (LOW, at), low)
            vec.store(norms, (NONZEROS, at), count)
            vec.store(norms, (DRIFT, at), drift)


@helper
def dot_products(rows: SparseRows, row: int, table: np.ndarray, products: np.ndarray) -> None:
    """The row's dot product with each centre."""
    clusters = table.shape[1]
    if clusters == 2:  # as in bisecting
        pair = vec.splat(0.0, 2)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            pair = vec.fma(vec.load(table, (rows.columns[entry], 0), 2), rows.values[entry], pair)
        vec.store(products, 0, vec.splat(0.0, DOUBLES))
        vec.store(products, 0, pair * rows.factors[row])
        return
    for at in range(0, clusters, WIDE):
        sums = vec.splat(0.0, WIDE)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            values = vec.load_first(table, (rows.columns[entry], at), WIDE, clusters - at)
            sums = vec.fma(values, rows.values[entry], sums)
        vec.store(products, at, sums * rows.factors[row])


@helper
def exact_distance(rows: SparseRows, row: int, table: CentreTable, centre: int) -> float:
    """The squared distance by direct differences.

    The columns that the row lacks add ‖c‖² less the part in those that it has. That difference is taken
    in twice float64's precision and, if even that is too little, from every column.
    """
    near, high, low = 0.0, table.norms[HIGH, centre], table.norms[LOW, centre]
    missed, first, last = table.norms[NONZEROS, centre], rows.starts[row], rows.starts[row + 1]
    for entry in range(first, last):
        value = table.values[rows.columns[entry], centre]
        difference = rows.values[entry] * rows.factors[row] - value
        high, lost = two_sum(high, -(value * value))
        near, low, missed = near + difference * difference, low + lost, missed - (value != 0)
    if missed == 0:
        return near
    if near + (high + low) > 2.0**-52 * table.norms[HIGH, centre]:
        return near + (high + low)
    for column in range(len(table.values)):
        if first < last and rows.columns[first] == column:
            first += 1
        else:
            near += table.values[column, centre] * table.values[column, centre]
    return near


@inline
def error_factor(rows: SparseRows, row: int) -> float:
    """γ: X + C − 2x·c is within γ(X + C) of the squared distance, as each entry rounds X and x·c once."""
    return (rows.starts[row + 1] - rows.starts[row] + 16) * 2.0**-51


@inline
def score_row(rows: SparseRows, row: int, table: CentreTable, scores: np.ndarray) -> float:
    """Write a lower bound on the squared distance to each centre. Returns an upper bound on the least."""
    dot_products(rows, row, table.values, scores)
    gamma, upper_bounds = error_factor(rows, row), vec.splat(np.inf, DOUBLES)
    for at in range(0, table.values.shape[1], DOUBLES):
        norms = vec.load(table.norms, (HIGH, at), DOUBLES) + vec.load(table.norms, (LOW, at), DOUBLES)
        norms, products = norms + rows.squares[row], vec.load(scores, at, DOUBLES) * -2
        upper_bounds = minimum(vec.fma(norms, 1 + gamma, products), upper_bounds)
        vec.store(scores, at, vec.fma(norms, 1 - gamma, products))
    return vec.smallest(upper_bounds)


@kernel
def assign_sparse(
    counters: np.ndarray,
    rows: SparseRows,
    table: CentreTable,
    decrements: np.ndarray,
    labels: np.ndarray,
    hamerly_bounds: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Label the rows whose Hamerly bound, less its decrement, is not positive. Returns how many."""
    active, clusters = 0, table.values.shape[1]
    for task in claimed(counters):
        for row in range(task * TASK_ROWS, minimum((task + 1) * TASK_ROWS, len(labels))):
            hamerly_bounds[row] = (hamerly_bounds[row] - decrements[maximum(labels[row], 0)]) * (1 - 2.0**-50)
            if hamerly_bounds[row] > 0:
                continue
            active += 1
            limit, others = score_row(rows, row, table, scores), vec.splat(np.inf, DOUBLES)
            best, second, label = np.inf, np.inf, 0
            for at in range(0, clusters, DOUBLES):
                some = vec.load(scores, at, DOUBLES)
                others = minimum(vec.where(some > limit, some, np.inf), others)
                close = vec.bits(some <= limit)
                while close:
                    centre = at + vec.lowest_bit(close)
                    close &= close - 1
                    distance = exact_distance(rows, row, table, centre)
                    if distance < best:
                        label = centre
                    best, second = minimum(distance, best), minimum(second, maximum(distance, best))
            labels[row] = label
            second = minimum(second, vec.smallest(others))
            hamerly_bounds[row] = np.sqrt(second) * (1 - 2.0**-30) - np.sqrt(best) * (1 + 2.0**-30)
    return active


@kernel
def own_distances(
    counters: np.ndarray, rows: SparseRows, table: CentreTable, labels: np.ndarray, out: np.ndarray
) -> None:
    for task in claimed(counters):
        for row in range(task * TASK_ROWS, minimum((task + 1) * TASK_ROWS, len(labels))):
            out[row] = exact_distance(rows, row, table, labels[row])


@kernel
def all_distances(
    counters: np.ndarray, rows: SparseRows, table: CentreTable, out: np.ndarray, products: np.ndarray
) -> None:
    for task in claimed(counters):
        for row in range(task * TASK_ROWS, minimum((task + 1) * TASK_ROWS, len(out))):
            dot_products(rows, row, table.values, products)
            for centre in range(out.shape[1]):
                norms = rows.squares[row] + table.norms[HIGH, centre] + table.norms[LOW, centre]
                squared = norms - 2 * products[centre]
                if squared < 2.0**-8 * norms:  # too many digits have cancelled
                    squared = exact_distance(rows, row, table, centre)
                out[row, centre] = np.sqrt(squared)


@inline
def add_entries(rows: SparseRows, row: int, weight: float, table: np.ndarray, centre: int) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        table[rows.columns[entry], centre] += rows.values[entry] * rows.factors[row] * weight


@inline
def same_rows(rows: SparseRows, first: int, second: int) -> bool:
    a, b, count = rows.starts[first], rows.starts[second], rows.starts[first + 1] - rows.starts[first]
    if count != rows.starts[second + 1] - b:
        return False
    for at in range(count):
        left, right = rows.values[a + at] * rows.factors[first], rows.values[b + at] * rows.factors[second]
        if rows.columns[a + at] != rows.columns[b + at] or left != right:
            return False
    return True


@kernel
def average(
    rows: SparseRows,
    labels: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    examples: np.ndarray,
    varied: np.ndarray,
) -> None:
    """Add up each cluster's mean, given its weight.

    `examples` gets each cluster's first row, and `varied` whether another differs. If none does, that row is
    the mean, with no rounding.
    """
    for row in range(len(labels)):
        label = labels[row]
        if examples[label] < 0:
            examples[label] = row
        if not varied[label]:
            varied[label] = not same_rows(rows, examples[label], row)
    for row in range(len(labels)):
        label = labels[row]
        if varied[label] or examples[label] == row:
            add_entries(rows, row, rows.weights[row] / weights[label] if varied[label] else 1.0, means, label)


@kernel
def add_up_columns(rows: SparseRows, masses: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    """The weight of the rows that have each column, and their weighted values and squares in it."""
    for row in range(len(rows.weights)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            column, value = rows.columns[entry], rows.values[entry] * rows.factors[row]
            masses[column] += rows.weights[row]
            sums[column] += rows.weights[row] * value
            squares[column] += rows.weights[row] * value * value


@kernel
def label_by_largest_entry(rows: SparseRows, cluster_of: np.ndarray, labels: np.ndarray) -> None:
    """Label each row by its largest entry in a column that has a cluster, or with 0."""
    for row in range(len(labels)):
        labels[row], strongest = 0, -1.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            if cluster_of[rows.columns[entry]] and abs(rows.values[entry]) > strongest:
                labels[row], strongest = cluster_of[rows.columns[entry]], abs(rows.values[entry])
