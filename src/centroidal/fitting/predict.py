"""Use fitted centres on any rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.cpu.kernels.direct import is_direct_faster, label_directly
from centroidal.backends.devices import to_device
from centroidal.backends.memory import check_rounding, expand_to_input, is_sparse, label_all, open_rows
from centroidal.backends.open import list_features, map_rows, open_shard, persist
from centroidal.core.arrays import Matrix
from centroidal.core.checks import LARGEST_VALUE, check_integers, check_scale
from centroidal.core.errors import InputError
from centroidal.core.local_shard import LocalShard
from centroidal.core.methods import check_features
from centroidal.core.results import centre_type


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

    def nearest(self, matrix: Matrix) -> Any:
        """Rows that lie on a GPU get a tensor there, as they do from `distances`."""
        if (labels := self.label_few_rows(matrix)) is not None:
            return labels

        def label(rows: Matrix, n_jobs: int | None) -> Any:
            return label_all(self._replace(n_jobs=n_jobs).open(rows, labels_only=True), self.values)

        return map_rows(label, matrix, self.n_jobs, np.int32)

    def label_few_rows(self, matrix: Matrix) -> np.ndarray | None:
        """Label a few plain rows by measuring every distance. None leaves other rows to the general path."""
        if self.metric != "euclidean" or self.device not in (None, "cpu"):
            return None
        if is_sparse(matrix):
            one = matrix.shape[0] == 1 and matrix.dtype.kind == "f"  # repeated integers could overflow
            return label_directly(matrix.toarray(), self.values) if one else None
        if not (isinstance(matrix, np.ndarray) and is_direct_faster(len(matrix), *self.values.shape)):
            return None
        if (labels := label_directly(matrix, self.values)) is not None:
            check_integers(matrix, self.values)
        return labels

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
    return centres.nearest(matrix)
