"""Rows in memory, as a shard."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.devices import is_device_matrix
from centroidal.core.arrays import Matrix, array_namespace, tensor_to_numpy, to_same_device
from centroidal.core.checks import (
    LARGEST_VALUE,
    check_integers,
    check_weights,
    describe_bad_value,
    is_wide_integer,
)
from centroidal.core.errors import InputError
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Nearest


class Opened(NamedTuple):
    shard: LocalShard  # the rows that count: those with a positive weight and, for cosine, a direction
    weight_scale: float  # the user's weights are the shard's, times this


def is_sparse(matrix: Matrix) -> bool:
    return hasattr(matrix, "tocsr")


def to_canonical_csr(matrix: Matrix) -> Matrix:
    """CSR with sorted columns, none repeated, and every value checked. The caller's matrix is not changed."""
    from scipy import sparse

    rows = sparse.csr_array(matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64))
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    usable = np.abs(rows.data, dtype=np.float64) <= LARGEST_VALUE
    if not usable.all():
        entry = usable.argmin()
        row = int(rows.indptr.searchsorted(entry, side="right")) - 1
        raise InputError(describe_bad_value(rows.data[entry], row, rows.indices[entry]))
    return rows


def make_local_shard(matrix: Matrix, n_jobs: int | None) -> LocalShard:
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"Input X holds values of type {matrix.dtype}. k-means needs real numbers.")
    if is_device_matrix(matrix):
        from centroidal.backends.gpu.shard import GpuShard

        return GpuShard(matrix, n_jobs=n_jobs)
    if matrix.dtype.itemsize > 8:
        matrix = matrix.astype(np.float64)
    if not is_sparse(matrix):
        return DenseShard(matrix, n_jobs=n_jobs)
    from centroidal.backends.cpu.sparse import SparseShard

    return SparseShard(to_canonical_csr(matrix), n_jobs=n_jobs)


def scale_weights(sample_weight: ArrayLike | None, rows: int) -> tuple[np.ndarray, float]:
    """Divide the weights by a power of two, so that the largest is below 2. Also returns that power."""
    weights = check_weights(sample_weight, rows)
    exponent = int(np.frexp(weights.max())[1]) - 1
    return np.ldexp(weights, -exponent, out=weights), 2.0**exponent


def check_rounding(matrix: Matrix, metric: str, centres: np.ndarray | None = None) -> None:
    """Refuse integers that float64 blurs, unless only directions count. Lazy blocks check themselves."""
    if is_wide_integer(matrix.dtype) and metric == "euclidean":
        rows = tensor_to_numpy(matrix.values) if is_device_matrix(matrix) else matrix
        if isinstance(rows, np.ndarray) or is_sparse(rows):
            check_integers(rows, centres)


def open_rows(
    matrix: Matrix,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    metric: str = "euclidean",
    centres: np.ndarray | None = None,
) -> Opened:
    """`centres` are given for rows that will only be labelled with the nearest of them."""
    shard = make_local_shard(matrix, n_jobs)
    check_rounding(matrix, metric, centres)
    if sample_weight is None and metric == "euclidean":
        return Opened(shard, 1.0)
    weights, unit = (None, 1.0) if sample_weight is None else scale_weights(sample_weight, shard.rows)
    factors = shard.unit_factors() if metric == "cosine" else None
    present = np.all([values > 0 for values in (weights, factors) if values is not None], axis=0)
    subset = None if present.all() else np.flatnonzero(present)
    if subset is not None:
        weights = None if weights is None else weights[subset]
        factors = None if factors is None else factors[subset]
    if weights is not None and len(weights) and weights.min() == weights.max():
        return Opened(shard.with_rows(None, subset, factors), unit * float(weights[0]))
    return Opened(shard.with_rows(weights, subset, factors), unit)


def expand_to_input(shard: LocalShard, values: Any, absent: float | np.ndarray) -> Any:
    """Values for the shard's rows, among `absent`, a value or a row of them, for the rest of its matrix."""
    if shard.subset is None:
        return values
    shape = (shard.matrix.shape[0], *values.shape[1:])
    everything = array_namespace(values).empty(shape, dtype=values.dtype, device=values.device)
    everything[:] = to_same_device(np.asarray(absent), values)
    everything[to_same_device(shard.subset, values)] = values
    return everything


def label_all(shard: LocalShard, centres: np.ndarray) -> Any:
    """The nearest centre of each row of the shard's matrix; 0 for a row that is not in the shard."""
    if not shard.rows:
        return np.zeros(shard.matrix.shape[0], np.int32)
    shard.label(centres)
    return expand_to_input(shard, shard.labels_on_device(), 0)


def find_nearest_of_all(shard: LocalShard, centres: np.ndarray, count: int) -> Nearest:
    """The nearest centres of each row of the shard's matrix; the first, at 1, for one not in the shard."""
    distances, indices = shard.find_nearest(centres, count) if shard.rows else Nearest.empty(0, count)
    return Nearest(expand_to_input(shard, distances, 1), expand_to_input(shard, indices, np.arange(count)))


def make_median_shard(shard: Any) -> LocalShard:
    from centroidal.backends.cpu.medians import MedianShard

    return MedianShard(shard.matrix, shard.weights, subset=shard.subset, n_jobs=shard.n_jobs)


def make_limited_shard(shard: Any, smallest: int, largest: int) -> LocalShard:
    from centroidal.backends.cpu.limited import LimitedShard

    return LimitedShard(shard, smallest, largest)


def prepend_points(
    points: np.ndarray, weights: np.ndarray, shard: LocalShard, weight_scale: float
) -> LocalShard:
    """A new shard of some weighted points, followed by a copy of a shard's rows."""
    everyone = np.arange(shard.rows)
    rows = shard.matrix[shard.matrix_indices(everyone)]
    if is_sparse(rows):
        from scipy import sparse

        stacked = sparse.vstack([sparse.csr_array(points), rows], format="csr")
    else:
        stacked = np.vstack([points, rows])
    all_weights = np.concatenate([weights, shard.weights_of(everyone) * weight_scale])
    return type(shard)(stacked, all_weights, n_jobs=shard.n_jobs)
