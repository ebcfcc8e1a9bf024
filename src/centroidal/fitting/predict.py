"""Use fitted centres on any rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.cpu.kernels.direct import (
    PREPARING_ROWS,
    find_nearest_directly,
    is_direct_faster,
    label_directly,
)
from centroidal.backends.devices import to_device
from centroidal.backends.memory import (
    check_rounding,
    expand_to_input,
    find_nearest_of_all,
    is_sparse,
    label_all,
    open_rows,
)
from centroidal.backends.open import list_features, map_nearest, map_rows, open_shard, persist
from centroidal.core.arrays import Matrix
from centroidal.core.checks import LARGEST_VALUE, check_integers, check_scale
from centroidal.core.errors import InputError
from centroidal.core.local_shard import LocalShard
from centroidal.core.methods import check_features
from centroidal.core.results import Nearest, centre_type


class Centres(NamedTuple):
    """Fitted centres, which label and measure new rows.

    Under the cosine metric, a row of zeros is at distance 1 from every centre, gets label 0, and has no cost.
    """

    values: np.ndarray
    metric: str = "euclidean"
    n_jobs: int | None = None
    device: str | None = None  # None is where the rows are

    def check(self) -> None:
        is_real = self.values.dtype.kind in "biuf"
        if not (is_real and max(-float(self.values.min()), float(self.values.max())) <= LARGEST_VALUE):
            raise InputError(
                f"cluster_centers_ contains NaN, infinity or other than numbers below {LARGEST_VALUE:g}."
            )
        check_scale(self.values)

    def open(self, matrix: Matrix, labels_only: bool = False) -> LocalShard:
        self.check()
        check_features("kmeans", list_features(matrix, self.device))
        rows = to_device(matrix, self.device)
        shard = open_rows(rows, None, self.n_jobs, self.metric, self.values).shard
        if not labels_only:  # distances also tell the rows from each other
            check_rounding(rows, self.metric)
        return shard

    def label(self, matrix: Matrix) -> Any:
        """Rows that lie on a GPU get a tensor there, as they do from `distances`."""
        few = self.as_few_rows(matrix)
        if few is not None and (labels := label_directly(few, self.values)) is not None:
            check_integers(few, self.values)
            return labels

        def label(rows: Matrix, n_jobs: int | None) -> Any:
            return label_all(self._replace(n_jobs=n_jobs).open(rows, labels_only=True), self.values)

        return map_rows(label, matrix, self.n_jobs, np.int32)

    def find_nearest(self, matrix: Matrix, count: int) -> Nearest:
        """Find each row's `count` nearest centres, and the distances to them."""
        few = self.as_few_rows(matrix) if matrix.shape[0] <= PREPARING_ROWS else None
        if few is not None and (found := find_nearest_directly(few, self.values, count)) is not None:
            check_integers(few, self.values)
            return found

        def find(rows: Matrix, n_jobs: int | None) -> Nearest:
            shard = self._replace(n_jobs=n_jobs).open(rows, labels_only=True)
            return find_nearest_of_all(shard, self.values, count)

        return map_nearest(find, matrix, self.n_jobs, count)

    def as_few_rows(self, matrix: Matrix) -> np.ndarray | None:
        """The rows as an array, if they are plain and so few that measuring every distance is quickest."""
        if self.metric != "euclidean" or self.device not in (None, "cpu"):
            return None
        if is_sparse(matrix):
            one = matrix.shape[0] == 1 and matrix.dtype.kind == "f"  # repeated integers could overflow
            return matrix.toarray() if one else None
        is_few = isinstance(matrix, np.ndarray) and is_direct_faster(len(matrix), *self.values.shape)
        return matrix if is_few else None

    def distances_to(self, matrix: Matrix, labels: np.ndarray) -> np.ndarray:
        """Each row's distance to the centre that it is labelled with."""
        shard = self.open(matrix)
        own = np.ascontiguousarray(labels if shard.subset is None else labels[shard.subset], np.int32)
        return expand_to_input(shard, np.sqrt(shard.squared_distances_to_own(self.values, own)), 1)

    def distances(self, matrix: Matrix) -> Any:
        def measure(rows: Matrix, n_jobs: int | None) -> Any:
            shard = self._replace(n_jobs=n_jobs).open(rows)
            return expand_to_input(shard, shard.transform(self.values), 1)

        return map_rows(measure, matrix, self.n_jobs, centre_type(matrix), len(self.values))

    def costs(self, matrix: Matrix, sample_weight: ArrayLike | None = None) -> tuple[float, float]:
        """The weighted sums of squared and of plain distances to the nearest centres."""
        self.check()
        check_rounding(matrix, self.metric, self.values)
        shard, scale = open_shard(persist(matrix), sample_weight, len(self.values), self.metric, self.n_jobs)
        if not shard.rows:
            return 0.0, 0.0
        shard.label(self.values)
        squares, distances = shard.measure(self.values)[:2]
        return squares * scale, distances * scale


def label_nearest(matrix: Matrix, centres: Centres, arrays: dict[str, np.ndarray]) -> np.ndarray:
    return centres.label(matrix)
