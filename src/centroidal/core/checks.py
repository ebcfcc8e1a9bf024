"""Why some rows or weights cannot be clustered, said with the first bad row."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from centroidal.core.arrays import Matrix
from centroidal.core.errors import InputError

#: Squares of values up to this size, summed over any real number of rows and columns, fit float64.
LARGEST_VALUE = 1e140
BLOCK_VALUES = 2**20
#: float64 holds every integer up to this size.
LARGEST_EXACT_INTEGER = 2**53
#: Larger ones may be rounded if nine in ten of the gaps between this many of their quantiles are this many
#: times the rounding step. Nanosecond timestamps pass once they span a few seconds.
QUANTILES, STEPS_PER_GAP = 1024, 1024
ROUNDED_INTEGERS = (
    "has integers past 2**53 that lie too close together for float64, in which distances are measured. "
    "Subtract an offset first, such as the column's minimum, or convert it to float to accept the rounding."
)


def describe_bad_value(value: float, row: int, column: int) -> str:
    place = f"first at row {row}, column {column} (counted from 0)"
    if np.isnan(value):
        return f"Input X contains NaN, {place}. Fill in or drop the missing values."
    if np.isinf(value):
        return f"Input X contains infinity, {place}. Replace or drop those values."
    advice = f"Rescale to below {LARGEST_VALUE:g}."
    return f"Input X contains a value too large to square, {value:.3g}, {place}. {advice}"


def raise_for_bad_value(matrix: Matrix) -> NoReturn:
    """Name the value that made a distance not finite. Checking only then spares every fit a pass."""
    step = max(1, BLOCK_VALUES // matrix.shape[1])
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step].astype(np.float64)
        bad = np.argwhere(~(np.abs(block) <= LARGEST_VALUE))
        if len(bad):
            row, column = bad[0]
            raise InputError(describe_bad_value(block[row, column], start + row, column))
    raise InputError("The costs overflow float64. Rescale the weights, or the starting centres.")


def check_scale(centres: np.ndarray) -> None:
    """Refuse centres that only values too small to square tell apart, as they do the rows around them."""
    if centres.dtype.kind != "f" or centres.itemsize < 8:
        return
    tiny = (centres > -1 / LARGEST_VALUE) & (centres < 1 / LARGEST_VALUE)
    if np.count_nonzero(tiny) == np.count_nonzero(centres == 0):
        return
    largest = np.abs(centres[tiny]).max()
    if tiny.all() or len(np.unique(np.where(tiny, 0, centres), axis=0)) < len(centres):
        problem = f"The rows of X are too close together to square their distances, near {largest:.0e}."
        raise InputError(f"{problem} Rescale them.")


def is_wide_integer(dtype: Any) -> bool:
    """Whether a NumPy or pandas type has integers that float64 cannot hold."""
    return getattr(dtype, "kind", None) in ("i", "u") and dtype.itemsize >= 8


def exceeds_exact_integers(values: np.ndarray) -> bool:
    return values.size > 0 and (values.max() > LARGEST_EXACT_INTEGER or values.min() < -LARGEST_EXACT_INTEGER)


def rounding_matters(integers: np.ndarray, centres: np.ndarray | None = None) -> bool:
    """Whether float64 rounds one column's integers by enough to blur the differences between them.

    Rows that only get a label need not differ from each other. For them, give that column of the `centres`.
    """
    large = integers[(integers > LARGEST_EXACT_INTEGER) | (integers < -LARGEST_EXACT_INTEGER)]
    if not (large % rounding_steps(large).astype(np.int64).astype(large.dtype)).any():
        return False
    points = np.unique(large if centres is None else centres[np.abs(centres) >= LARGEST_EXACT_INTEGER])
    if len(points) < 2:
        return False
    points = points[:: -(-len(points) // QUANTILES)]
    gaps = np.diff(points.astype(np.float64)) / rounding_steps(points[1:])
    return bool(np.quantile(gaps, 0.1, method="lower") < STEPS_PER_GAP)


def rounding_steps(values: np.ndarray) -> np.ndarray:
    """The distance between neighbouring float64 values, at the size of each of these."""
    return np.spacing(np.abs(values.astype(np.float64)))


def check_integers(matrix: Matrix, centres: np.ndarray | None = None) -> None:
    """Refuse a dense or sparse matrix for which `rounding_matters`. Only 64-bit integers are read."""
    if not is_wide_integer(matrix.dtype):
        return
    is_dense = isinstance(matrix, np.ndarray)
    if not exceeds_exact_integers(matrix if is_dense else matrix.tocsr().data):
        return
    matrix = matrix if is_dense else matrix.tocsc()
    for column in range(matrix.shape[1]) if is_dense else np.flatnonzero(np.diff(matrix.indptr)):
        values = matrix[:, column] if is_dense else matrix.data[slice(*matrix.indptr[column : column + 2])]
        if rounding_matters(values, None if centres is None else centres[:, column]):
            raise InputError(f"Input X, column {column} (counted from 0) {ROUNDED_INTEGERS}")


def check_weight_shape(shape: tuple[int, ...], rows: int) -> None:
    if shape != (rows,):
        raise InputError(f"sample_weight.shape == {shape}, expected {(rows,)}: one weight for each row.")


def check_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    """A float64 copy of the weights."""
    weights = np.array(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    check_weight_shape(weights.shape, rows)
    usable = (weights >= 0) & (weights < np.inf)
    if not usable.all():
        row = usable.argmin()
        kind = "Negative values" if weights[row] < 0 else "NaN" if np.isnan(weights[row]) else "Infinity"
        raise InputError(
            f"{kind} in sample_weight, first at row {row}. Weights must be finite and at least 0."
        )
    if not weights.any():
        raise InputError("WeightedRows weights must contain at least one non-zero number.")
    return weights
