"""The one place where a user's X becomes a matrix. Its values are checked later, as they are read.

Throughout, `centres` are those that the rows will be measured against, or None in a fit.
"""

import contextlib
import functools
import os
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.open import leave_in_place
from centroidal.core.arrays import Matrix
from centroidal.core.checks import ROUNDED_INTEGERS, exceeds_exact_integers, is_wide_integer, rounding_matters
from centroidal.core.errors import InputError

#: A frame with no more rows than this is converted without scikit-learn's millisecond of checks.
FEW_ROWS = 1000


class SparseMatrix(Protocol):
    def tocsr(self) -> object: ...


#: What a user may pass as X. Frames, tensors and Dask collections are array-like.
MatrixLike = ArrayLike | SparseMatrix | os.PathLike[str]


class Input(NamedTuple):
    matrix: Matrix
    names: list[Any] | None = None  # of the columns, if X has any


def as_matrix(X: Any, centres: np.ndarray | None = None, estimator: object = None) -> Input:
    """Convert X, with no copy where it can be read in place. scikit-learn's messages name the `estimator`."""
    if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf":
        return Input(X)
    if isinstance(X, str | os.PathLike):
        from centroidal.io.reading.matrices import read_named_matrix

        return Input(*read_named_matrix(X, centres))
    names = list(X.columns) if type(X).__name__ == "DataFrame" else getattr(X, "column_names", None)
    X, stays = leave_in_place(X, functools.partial(check_frame_integers, centres=centres))
    if stays:
        return Input(X, names)
    if type(X).__name__ == "DataFrame":
        check_frame_integers(X, centres)
        if centres is not None and 0 < len(X) <= FEW_ROWS and (rows := X.to_numpy()).dtype.kind in "biuf":
            return Input(rows, names)
    if np.ma.is_masked(X):
        raise InputError("Input X has masked values. Fill them in, or drop their rows.")
    from sklearn.utils import check_array

    rows = check_array(X, accept_sparse="csr", ensure_all_finite=False, estimator=estimator, input_name="X")
    if rows.dtype == object:  # scikit-learn leaves a Polars frame of mixed types so
        rows = convert_columns(rows, names)
    if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype == object):
        check_object_integers(X, rows, centres)
    return Input(rows, names)


def convert_columns(objects: np.ndarray, names: list[Any] | None) -> np.ndarray:
    rows = np.empty(objects.shape)
    for place, name in enumerate(names or range(objects.shape[1])):
        try:
            rows[:, place] = objects[:, place]
        except (TypeError, ValueError) as error:
            raise InputError(f"Input X, column {name!r} must hold only numbers ({error}).") from None
    return rows


def ensure_unchanged(X: object) -> contextlib.AbstractContextManager[None]:
    """If X is a path, refuse the result of a block during which its files changed."""
    if not isinstance(X, str | os.PathLike):
        return contextlib.nullcontext()
    from centroidal.io.reading.files import Snapshot, files_of

    return Snapshot(files_of(X)).unchanged()


def check_column(integers: np.ndarray, place: int, name: object, centres: np.ndarray | None) -> None:
    own_centres = None if centres is None else centres[:, place]
    if is_wide_integer(integers.dtype) and rounding_matters(integers, own_centres):
        raise InputError(f"Input X, column {name!r} {ROUNDED_INTEGERS}")


def check_frame_integers(frame: Any, centres: np.ndarray | None) -> Any:
    """Refuse a pandas or Polars frame whose integers float64 would blur. Returns the frame."""
    if centres is not None and not (centres.shape[1:] == frame.shape[1:] and exceeds_exact_integers(centres)):
        return frame
    for place, dtype in enumerate(getattr(frame, "dtypes", ())):
        if is_wide_integer(dtype):
            check_column(frame.iloc[:, place].dropna().to_numpy(), place, frame.columns[place], centres)
        elif not hasattr(dtype, "kind") and str(dtype) in ("Int64", "UInt64"):  # Polars
            check_column(frame.to_series(place).drop_nulls().to_numpy(), place, frame.columns[place], centres)
    return frame


def check_object_integers(given: object, converted: np.ndarray, centres: np.ndarray | None) -> None:
    """Check nested lists or an array of objects, given the matrix that they were converted to."""
    if converted.dtype.kind != "f" or not exceeds_exact_integers(converted):
        return
    if centres is None or centres.shape[1:] == converted.shape[1:]:
        for place, column in enumerate(np.array(given, object).T):
            integers = np.array([value for value in column if isinstance(value, Integral)])
            check_column(integers, place, place, centres)
