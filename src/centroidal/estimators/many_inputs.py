"""Where the X, `groups` and `sample_weight` of `fit_many` become problems."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.devices import lies_on_gpu, to_numpy
from centroidal.backends.memory import is_sparse
from centroidal.backends.open import is_distributed
from centroidal.core.arrays import Matrix
from centroidal.core.checks import check_weight_shape
from centroidal.core.errors import InputError
from centroidal.core.results import centre_type
from centroidal.estimators.inputs import MatrixLike, as_matrix
from centroidal.fitting.problems import Grouped, Listed, Problems, RowData, Stacked, naming_errors

#: What a user may pass as X.
ProblemsLike = MatrixLike | Sequence[MatrixLike]


class ManyInput(NamedTuple):
    problems: Problems
    names: list[Any] | None = None  # of the columns, if X has any


def read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """One weight for each row. Their values are checked later, as they are read."""
    weights = np.asarray(to_numpy(sample_weight), np.float64)
    if weights.ndim == 0:
        return np.broadcast_to(weights, rows)
    check_weight_shape(weights.shape, rows)
    return weights


def read_stack(X: Any, sample_weight: Any) -> ManyInput:
    if np.ma.is_masked(X):
        raise InputError("Input X has masked values. Fill them in, or drop their rows.")
    if is_distributed(X) or lies_on_gpu(X):
        raise InputError("An array of problems must be in the host's memory. Bring X there first.")
    stack = np.asarray(to_numpy(X))
    if stack.ndim != 3 or not stack.size:
        raise InputError(
            f"X has the shape {stack.shape}. Give an array of (problems, rows, columns), a list of matrices, "
            "or one matrix with groups. For problems of one column each, pass X[..., None]."
        )
    if stack.dtype.kind not in "biuf":
        raise InputError(f"Input X holds values of type {stack.dtype}. k-means needs real numbers.")
    (count, rows, columns), weights = stack.shape, None
    if sample_weight is not None:
        weights = np.asarray(to_numpy(sample_weight))
        if weights.shape not in ((), (rows,), (count, rows)):
            expected = f"{(count, rows)}, or {(rows,)} for the same weights in every problem"
            raise InputError(f"sample_weight.shape == {weights.shape}, expected {expected}.")
        weights = np.broadcast_to(weights, (count, rows))
    return ManyInput(
        Problems(Stacked(np.full(count, rows)), stack, weights, columns, centre_type(stack), True)
    )


def read_list(X: Sequence[Any], sample_weight: Any) -> ManyInput:
    if not X:
        raise InputError("X is an empty list. Give at least one matrix.")
    if sample_weight is not None and not (hasattr(sample_weight, "__len__") and len(sample_weight) == len(X)):
        raise InputError(f"sample_weight must be a list with an array for each of the {len(X)} problems.")
    matrices: list[Matrix] = []
    weights: RowData = None if sample_weight is None else []
    names = None
    for problem, given in enumerate(X):
        with naming_errors(f"problem {problem}"):
            matrix, own_names = as_matrix(given)
            if is_distributed(matrix):
                raise InputError("X is a Dask collection. Compute it first, or fit it with KMeans.")
            matrices.append(matrix)
            if matrix.shape[1] != matrices[0].shape[1]:
                raise InputError(
                    f"X has {matrix.shape[1]} columns, and problem 0 has {matrices[0].shape[1]}."
                )
            names = names or own_names
            if own_names and own_names != names:
                raise InputError(f"X has the columns {own_names}, and an earlier problem has {names}.")
            if sample_weight is not None:
                weights.append(read_weights(sample_weight[problem], matrix.shape[0]))
    layout = Listed(np.array([matrix.shape[0] for matrix in matrices]))
    dtype = np.result_type(*{centre_type(matrix) for matrix in matrices})
    in_memory = all(isinstance(matrix, np.ndarray) for matrix in matrices)
    return ManyInput(Problems(layout, matrices, weights, matrices[0].shape[1], dtype, in_memory), names)


def split_off_column(frame: Any, name: str) -> tuple[Any, Any]:
    """A pandas or Polars frame without one column, and that column."""
    if type(frame).__name__ != "DataFrame" or name not in frame.columns:
        raise InputError(
            f"X has no column named {name!r}. Give groups as a column's name, or a key for each row."
        )
    return frame[[other for other in frame.columns if other != name]], frame[name]


def number_groups(groups: Any, rows: int, fitted_keys: np.ndarray | None) -> Grouped:
    """Number the groups by their sorted keys or, for a prediction, by the keys that were fitted."""
    row_keys = np.asarray(to_numpy(groups))
    if row_keys.shape != (rows,):
        raise InputError(f"groups.shape == {row_keys.shape}, expected {(rows,)}: one key for each row.")
    try:
        keys, row_problems = np.unique(row_keys, return_inverse=True)
        are_usable = all(key is not None and key == key for key in keys)
    except TypeError:
        are_usable = False
    if not are_usable:
        raise InputError("groups has missing keys, or keys of mixed types. Fill them in, or drop their rows.")
    if fitted_keys is None:
        return Grouped(keys, row_problems)
    known = fitted_keys
    if keys.dtype.kind == known.dtype.kind and keys.dtype.kind in "mM":  # times compare in one unit only
        unit = np.result_type(keys, known)
        keys, known = keys.astype(unit), known.astype(unit)
    places = {key: place for place, key in enumerate(known.tolist())}
    if unknown := [key for key in keys.tolist() if key not in places]:
        raise InputError(f"The group {unknown[0]!r} was not fitted, so it has no centres. Drop its rows.")
    return Grouped(fitted_keys, np.array([places[key] for key in keys.tolist()])[row_problems])


def read_groups(X: Any, groups: Any, sample_weight: Any, fitted_keys: np.ndarray | None) -> ManyInput:
    if isinstance(groups, str):
        X, groups = split_off_column(X, groups)
    if getattr(X, "ndim", 2) != 2:
        raise InputError(f"With groups, X must be one matrix, and not of the shape {tuple(X.shape)}.")
    matrix, names = as_matrix(X)
    in_memory = isinstance(matrix, np.ndarray)
    if not (in_memory or is_sparse(matrix)):
        raise InputError(
            "With groups, X must be in the host's memory. Or give a list with each group's rows."
        )
    rows, columns = matrix.shape
    weights = None if sample_weight is None else read_weights(sample_weight, rows)
    layout = number_groups(groups, rows, fitted_keys)
    return ManyInput(Problems(layout, matrix, weights, columns, centre_type(matrix), in_memory), names)


def as_problems(
    X: ProblemsLike,
    groups: ArrayLike | str | None,
    sample_weight: ArrayLike | Sequence[ArrayLike] | None = None,
    fitted_keys: np.ndarray | None = None,
) -> ManyInput:
    """Convert X, with no copy where it can be read in place."""
    if groups is not None:
        return read_groups(X, groups, sample_weight, fitted_keys)
    if isinstance(X, list | tuple):
        return read_list(X, sample_weight)
    return read_stack(X, sample_weight)
