"""Why some rows or weights cannot be clustered, said with the first row at fault."""

from typing import Any, NoReturn

import numpy as np

from centroidal.core.errors import InputError

#: Squares of values up to this size, summed over any real number of rows and columns, fit float64.
LARGEST_VALUE = 1e140
BLOCK_VALUES = 2**20


def describe_fault(value: float, row: int, column: int) -> str:
    place = f"first at row {row}, column {column} (counted from 0)"
    if np.isnan(value):
        return f"Input X contains NaN, {place}. Fill in or drop the missing values."
    if np.isinf(value):
        return f"Input X contains infinity, {place}. Replace or drop those values."
    return (
        f"Input X contains a value too large to square, {value:.3g}, {place}. "
        f"Rescale to below {LARGEST_VALUE:g}."
    )


def refuse_rows(matrix: Any) -> NoReturn:
    """Called when a distance was not finite. Rows are checked only then, which spares every fit a pass."""
    step = max(1, BLOCK_VALUES // matrix.shape[1])
    for start in range(0, len(matrix), step):
        block = matrix[start : start + step].astype(np.float64)
        for row, column in np.argwhere(~(np.abs(block) <= LARGEST_VALUE))[:1]:
            raise InputError(describe_fault(block[row, column], start + row, column))
    raise InputError("The costs overflow float64. Rescale the weights, or the starting centres.")


def check_scale(centres: np.ndarray) -> None:
    """Centres this small mean rows whose squared distances all round to zero."""
    if 0 < (largest := float(max(centres.max(), -centres.min()))) < 1 / LARGEST_VALUE:
        raise InputError(
            f"The rows of X are too close together to square their distances, near {largest:.0e}. "
            "Rescale them."
        )


def check_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """A float64 copy of the weights."""
    weights = np.array(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(
            f"sample_weight.shape == {weights.shape}, expected {(rows,)}: one weight for each row."
        )
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        fault = "Negative values" if weights[row] < 0 else "NaN" if np.isnan(weights[row]) else "Infinity"
        raise InputError(
            f"{fault} in sample_weight, first at row {row}. Weights must be finite and at least 0."
        )
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    return weights
