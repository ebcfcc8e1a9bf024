"""The only place that looks at where a matrix lies, and picks its back end."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from centroidal.backends.devices import is_device_matrix, lies_on_gpu, to_device, to_numpy, wants_gpu
from centroidal.backends.memmap import StreamedShard, budget_if_exceeded, parse_memory
from centroidal.backends.memory import is_sparse, open_rows
from centroidal.core.arrays import Matrix, is_tensor
from centroidal.core.errors import InputError
from centroidal.core.methods import Feature
from centroidal.core.results import Nearest
from centroidal.core.shard import Shard

#: Labels and the search's lists are 32-bit.
MOST_ROWS = 2**31 - 2**16


def is_distributed(matrix: object) -> bool:
    """Whether it is Dask's own array, frame or series. xarray and others have Dask's methods too."""
    if not hasattr(type(matrix), "__dask_graph__"):
        return False
    kinds = (("dask.array", "Array"), ("dask.dataframe", "DataFrame"), ("dask.dataframe", "Series"))
    return any(isinstance(matrix, getattr(sys.modules.get(module), name, ())) for module, name in kinds)


def unwrap_dask(values: Any) -> Any:
    """The Dask array inside a wrapper such as xarray's, or its values if there is no cluster to keep them.

    Anything else comes back as it is.
    """
    if not hasattr(type(values), "__dask_graph__") or is_distributed(values):
        return values
    if not is_distributed(inner := getattr(values, "data", None)):
        return values
    try:
        sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return np.asarray(inner)
    return inner


def leave_in_place(X: Any, check_frame: Callable[[Any], Any]) -> tuple[Any, bool]:
    """A matrix that stays on its cluster or its GPU, and True; or something for the host to read, and False.

    `check_frame` is called on each part of a distributed frame, as that is computed.
    """
    X = unwrap_dask(X)
    if is_distributed(X):
        from centroidal.backends.dask.shard import as_blocks

        return as_blocks(X.map_partitions(check_frame, meta=X._meta) if hasattr(X, "columns") else X), True
    if is_tensor(X) or lies_on_gpu(X):
        if X.ndim != 2 or 0 in X.shape:
            raise InputError(f"Expected a 2D array with rows and columns, not the shape {tuple(X.shape)}.")
        X = to_device(X)
    return X, is_device_matrix(X)


def list_features(matrix: Matrix, device: str | None) -> dict[Feature, str | None]:
    """What a fit of this matrix asks of its method, for `check_features`."""
    return {
        "gpu": "a GPU" if wants_gpu(matrix, device) else None,
        "sparse": "sparse input" if is_sparse(matrix) else None,
        "dask": "Dask input" if is_distributed(matrix) else None,
    }


def persist(matrix: Matrix) -> Matrix:
    """Compute a lazy matrix once, so that its shape is known and passes over it are cheap."""
    if not is_distributed(matrix):
        return matrix
    from centroidal.backends.dask import shard

    return shard.persist(matrix)


def open_shard(
    matrix: Matrix,
    sample_weight: ArrayLike | None,
    clusters: int,
    metric: str,
    n_jobs: int | None,
    memory: int | str | None = None,
    device: str | None = None,
) -> tuple[Shard, float]:
    """The rows that count, if any do, and what a weight of 1 among them stands for."""
    sample_weight = to_numpy(unwrap_dask(sample_weight))
    if is_distributed(matrix):
        from centroidal.backends.dask.shard import open_blocks

        return open_blocks(matrix, sample_weight, clusters, metric, n_jobs)
    if matrix.shape[0] > MOST_ROWS:
        raise InputError(f"A fit in memory takes at most {MOST_ROWS:,} rows, not {matrix.shape[0]:,}.")
    memory = None if memory is None else parse_memory(memory)
    matrix = to_device(matrix, device, memory)
    shard, weight_scale = open_rows(matrix, sample_weight, n_jobs, metric)
    if isinstance(matrix, np.memmap) and (budget := budget_if_exceeded(matrix.nbytes, memory)):
        return StreamedShard(shard, budget), weight_scale
    return shard, weight_scale


def map_rows(
    function: Callable[[Matrix, int | None], Any],
    matrix: Matrix,
    n_jobs: int | None,
    dtype: DTypeLike,
    width: int | None = None,
) -> Any:
    """Call `function(rows, n_jobs)` where the rows lie, for a value or `width` values for each."""
    if not is_distributed(matrix):
        return function(matrix, n_jobs)
    from centroidal.backends.dask.shard import map_blocks

    return map_blocks(matrix, lambda block: function(block, 1), dtype, width)


def map_nearest(
    function: Callable[[Matrix, int | None], Nearest], matrix: Matrix, n_jobs: int | None, count: int
) -> Nearest:
    """Like `map_rows`, for a function that finds `count` centres for each row. Both results share a call."""
    if not is_distributed(matrix):
        return function(matrix, n_jobs)
    both = map_rows(lambda rows, jobs: np.hstack(function(rows, jobs)), matrix, n_jobs, np.float64, 2 * count)
    return Nearest(both[:, :count], both[:, count:].astype(np.int32))
