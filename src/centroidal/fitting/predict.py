"""Use fitted centres on any rows."""

from typing import Any, NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.direct import is_small, label_directly
from centroidal.backends.devices import to_device, to_numpy
from centroidal.backends.memory import (
    Opened,
    check_rounding,
    expand_to_input,
    is_distributed,
    is_sparse,
    label_all,
    open_rows,
)
from centroidal.core.checks import LARGEST_VALUE, check_integers, check_scale
from centroidal.core.errors import InputError
from centroidal.core.results import centre_type


class Centres(NamedTuple):
    """Under the cosine metric, a row of zeros is at distance 1 from every centre, so it gets label 0.

    It has no cost.
    """

    values: np.ndarray
    metric: str = "euclidean"
    n_jobs: int | None = None
    device: str | None = None  # None is where the rows are

    def check(self) -> None:
        real = self.values.dtype.kind in "biuf"
        if not (
            real and float(self.values.min()) >= -LARGEST_VALUE and float(self.values.max()) <= LARGEST_VALUE
        ):
            raise InputError(
                f"cluster_centers_ contains NaN, infinity or other than numbers below {LARGEST_VALUE:g}."
            )
        check_scale(self.values)

    def opened(self, matrix: Any, sample_weight: Any = None, labels_only: bool = False) -> Opened:
        self.check()
        if self.device not in (None, "cpu") and is_sparse(matrix):
            raise InputError("Cannot combine a GPU with sparse input. Leave out one of them.")
        rows, weights = to_device(matrix, self.device), to_numpy(sample_weight)
        opened = open_rows(rows, weights, self.n_jobs, self.metric, self.values)
        if not labels_only:  # distances also tell the rows from each other
            check_rounding(rows, self.metric)
        return opened

    def nearest(self, matrix: Any) -> Any:
        """Rows that lie on a GPU get a tensor there, as they do from `distances`."""
        if is_distributed(matrix):
            from centroidal.backends.dask.shard import map_rows

            return map_rows(matrix, self._replace(n_jobs=1).nearest, np.int32)
        if (labels := self.label_few_rows(matrix)) is not None:
            return labels
        return label_all(self.opened(matrix, labels_only=True).shard, self.values)

    def label_few_rows(self, matrix: Any) -> np.ndarray | None:
        """Label a few plain rows by measuring every distance. None leaves other rows to the general path."""
        if self.metric != "euclidean" or self.device not in (None, "cpu"):
            return None
        if is_sparse(matrix):
            one = matrix.shape[0] == 1 and matrix.dtype.kind == "f"  # repeated integers could overflow
            return label_directly(matrix.toarray(), self.values) if one else None
        if not (isinstance(matrix, np.ndarray) and is_small(len(matrix), *self.values.shape)):
            return None
        if (labels := label_directly(matrix, self.values)) is not None:
            check_integers(matrix, self.values)
        return labels

    def distances_to(self, matrix: Any, labels: np.ndarray) -> np.ndarray:
        """Each row's distance to the centre that it is labelled with."""
        shard = self.opened(matrix).shard
        own = np.ascontiguousarray(labels if shard.subset is None else labels[shard.subset], np.int32)
        return expand_to_input(shard, np.sqrt(shard.squared_distances_to_own(self.values, own)), 1)

    def distances(self, matrix: Any) -> Any:
        if is_distributed(matrix):
            from centroidal.backends.dask.shard import map_rows

            return map_rows(matrix, self._replace(n_jobs=1).distances, centre_type(matrix), len(self.values))
        shard = self.opened(matrix).shard
        return expand_to_input(shard, shard.transform(self.values), 1)

    def costs(self, matrix: Any, sample_weight: Any = None) -> tuple[float, float]:
        """The weighted sums of squared and of plain distances to the nearest centres."""
        if is_distributed(matrix):
            from centroidal.backends.dask.shard import DaskShard, persist

            self.check()
            shard: Any = DaskShard(persist(matrix), sample_weight, self.metric, self.n_jobs)
            weight_unit = 1.0
        else:
            shard, weight_unit = self.opened(matrix, sample_weight)
        if not shard.rows:
            return 0.0, 0.0
        shard.label(self.values)
        squares, distances = shard.measure(self.values)[:2]
        return squares * weight_unit, distances * weight_unit
