"""Use fitted centres on any rows."""

from typing import Any, NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.shard import centre_type
from centroidal.execution.devices import fetched, is_placed, placed
from centroidal.execution.memory import Opened, is_distributed, is_sparse, label_all, open_rows, spread_out

FIRST = np.zeros(1, np.int64)


class Centres(NamedTuple):
    """Under the cosine metric, a row of zeros is at distance 1 from every centre, so it gets label 0.

    It has no cost.
    """

    values: np.ndarray
    metric: str = "euclidean"
    n_jobs: int | None = None
    device: str | None = None  # None is where the rows are

    def opened(self, matrix: Any, sample_weight: Any = None) -> Opened:
        if self.device not in (None, "cpu") and is_sparse(matrix):
            raise InputError("Cannot combine a GPU with sparse input. Leave out one of them.")
        return open_rows(placed(matrix, self.device), fetched(sample_weight), self.n_jobs, self.metric)

    def nearest(self, matrix: Any) -> Any:
        """Rows that lie on a GPU get a tensor there, as they do from `distances`."""
        if is_distributed(matrix):
            from centroidal.execution.distributed import map_rows

            return map_rows(matrix, self._replace(n_jobs=1).nearest, np.int32)
        if (
            matrix.shape[0] == 1
            and self.metric == "euclidean"
            and isinstance(matrix, np.ndarray)
            and not self.device
        ):
            # Measuring the centres against one row is quicker than preparing them for a scan.
            row = open_rows(matrix).shard.gather(FIRST).rows
            squares = open_rows(self.values, None, self.n_jobs).shard.own_squares(
                row, np.zeros(len(self.values), np.int32)
            )
            return np.array([squares.argmin()], np.int32)
        shard: Any = self.opened(matrix).shard
        if is_placed(shard.matrix) and shard.matrix.resident and shard.rows:
            shard.label(self.values)
            return spread_out(shard, shard.present.to(shard.device), 0)
        return label_all(shard, self.values)

    def distances_to(self, matrix: Any, labels: np.ndarray) -> np.ndarray:
        """Each row's distance to the centre that it is labelled with."""
        shard = self.opened(matrix).shard
        own = np.ascontiguousarray(labels if shard.subset is None else labels[shard.subset], np.int32)
        return spread_out(shard, np.sqrt(shard.own_squares(self.values, own)), 1)

    def distances(self, matrix: Any) -> Any:
        if is_distributed(matrix):
            from centroidal.execution.distributed import map_rows

            return map_rows(matrix, self._replace(n_jobs=1).distances, centre_type(matrix), len(self.values))
        shard = self.opened(matrix).shard
        return spread_out(shard, shard.transform(self.values), 1)

    def costs(self, matrix: Any, sample_weight: Any = None) -> tuple[float, float]:
        """The weighted sums of squared and of plain distances to the nearest centres."""
        if is_distributed(matrix):
            from centroidal.execution.distributed import DaskShard, held

            shard: Any = DaskShard(held(matrix), sample_weight, self.metric, self.n_jobs)
            weight_unit = 1.0
        else:
            shard, weight_unit = self.opened(matrix, sample_weight)
        if not shard.rows:
            return 0.0, 0.0
        shard.label(self.values)
        squares, distances = shard.measure(self.values)[:2]
        return squares * weight_unit, distances * weight_unit
