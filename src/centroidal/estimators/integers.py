"""Checks for large integers in containers that become floats before the engine sees them.

`centres` are those that the rows will be measured against, or None in a fit. See `rounding_matters`.
"""

from numbers import Integral
from typing import Any

import numpy as np

from centroidal.core.checks import ROUNDED_INTEGERS, exceeds_exact_integers, is_wide_integer, rounding_matters
from centroidal.core.errors import InputError


def check_column(integers: np.ndarray, place: int, name: object, centres: np.ndarray | None) -> None:
    if is_wide_integer(integers.dtype) and rounding_matters(
        integers, None if centres is None else centres[:, place]
    ):
        raise InputError(f"Input X, column {name!r} {ROUNDED_INTEGERS}")


def check_frame_integers(frame: Any, centres: np.ndarray | None) -> Any:
    """Check a pandas or Polars frame, and return it."""
    if centres is not None and not (centres.shape[1:] == frame.shape[1:] and exceeds_exact_integers(centres)):
        return frame
    for place, dtype in enumerate(getattr(frame, "dtypes", ())):
        if is_wide_integer(dtype):
            check_column(frame.iloc[:, place].dropna().to_numpy(), place, frame.columns[place], centres)
        elif not hasattr(dtype, "kind") and str(dtype) in ("Int64", "UInt64"):  # Polars
            check_column(frame.to_series(place).drop_nulls().to_numpy(), place, frame.columns[place], centres)
    return frame


def with_integer_check(frame: Any, centres: np.ndarray | None) -> Any:
    """A Dask frame whose partitions are checked as they are computed."""
    if not any(map(is_wide_integer, frame.dtypes)):
        return frame
    return frame.map_partitions(check_frame_integers, centres, meta=frame._meta)


def check_object_integers(given: Any, converted: np.ndarray, centres: np.ndarray | None) -> None:
    """Check nested lists or an array of objects, given the matrix that they were converted to."""
    if converted.dtype.kind != "f" or not exceeds_exact_integers(converted):
        return
    if centres is None or centres.shape[1:] == converted.shape[1:]:
        for place, column in enumerate(np.array(given, object).T):
            integers = np.array([value for value in column if isinstance(value, Integral)])
            check_column(integers, place, place, centres)
