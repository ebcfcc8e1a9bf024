"""Label a few rows by measuring every distance, which is quicker than preparing the centres for a scan."""

import numpy as np

from centroidal.backends.cpu.kernels.source import (
    RowSource,
    copy_row,
    make_source,
    read_row,
    squared_distance,
)
from centroidal.backends.cpu.simd.host import DOUBLES
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.core.arrays import find_largest
from centroidal.core.checks import LARGEST_VALUE, check_scale
from centroidal.core.results import Nearest

#: Preparing the centres takes as long as measuring them against this many rows.
PREPARING_ROWS = 4
#: A distance costs as much as this many more columns, and setting up a scan this many columns in all.
PAIR_COLUMNS, SCAN_COLUMNS = 24, 400_000
SMALLEST_SQUARE, LARGEST_SQUARE = LARGEST_VALUE**-2, LARGEST_VALUE**2
NO_SQUARES = np.empty((0, 0))


def is_direct_faster(rows: int, clusters: int, columns: int) -> bool:
    return (rows - PREPARING_ROWS) * clusters * (columns + PAIR_COLUMNS) <= SCAN_COLUMNS


@kernel
def measure_every_pair(
    rows: RowSource, centres: RowSource, labels: np.ndarray, squares: np.ndarray, buffer: np.ndarray
) -> tuple[bool, bool]:
    """Returns whether no distance was too large, and whether a row had two that may have underflowed.

    Unless it is empty, `squares` gets every squared distance. `buffer` has two rows, padded to whole vectors.
    """
    columns, not_finite, underflow = rows.columns, False, False
    for index in range(rows.rows):
        copy_row(read_row(rows, index, buffer, 1), columns, buffer, 0)
        least, label = np.inf, 0
        for centre in range(centres.rows):
            square = squared_distance(read_row(centres, centre, buffer, 1), buffer, 0, columns)
            if len(squares):
                squares[index, centre] = square
            not_finite |= not square <= LARGEST_SQUARE
            underflow |= (square < SMALLEST_SQUARE) & (least < SMALLEST_SQUARE)
            if square < least:
                least, label = square, centre
        labels[index] = label
    return not not_finite, underflow


def label_directly(
    rows: np.ndarray, centres: np.ndarray, squares: np.ndarray = NO_SQUARES
) -> np.ndarray | None:
    """Find each row's nearest centre. Returns None if some value is not a real number that can be squared."""
    if not all(matrix.dtype.kind in "biuf" and matrix.itemsize <= 8 for matrix in (rows, centres)):
        return None
    labels, buffer = np.empty(len(rows), np.int32), np.empty((2, rows.shape[1] + DOUBLES))
    usable, underflow = measure_every_pair(make_source(rows), make_source(centres), labels, squares, buffer)
    if underflow:
        check_scale(centres)
    return labels if usable else None


def find_nearest_directly(rows: np.ndarray, centres: np.ndarray, count: int) -> Nearest | None:
    """Find each row's `count` nearest centres. Returns None where `label_directly` does."""
    squares, found = np.empty((len(rows), len(centres))), Nearest.empty(len(rows), count)
    if label_directly(rows, centres, squares) is None:
        return None
    for row, own in enumerate(squares):
        indices = find_largest(-own, count)
        found.distances[row], found.indices[row] = np.sqrt(own[indices]), indices
    return found
