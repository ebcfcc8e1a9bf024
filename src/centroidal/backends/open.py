"""Which kind of shard a fit runs on."""

from typing import Any

import numpy as np

from centroidal.backends.devices import to_device
from centroidal.backends.memmap import StreamedShard, budget_if_exceeded, parse_memory
from centroidal.backends.memory import is_distributed, open_rows
from centroidal.core.errors import InputError
from centroidal.core.shard import Shard


def open_shard(
    matrix: Any,
    sample_weight: Any,
    n_jobs: int | None,
    metric: str,
    memory: int | str | None,
    device: str | None,
) -> tuple[Shard, float]:
    """The rows that count, and what a weight of 1 among them stands for."""
    if is_distributed(matrix):
        from centroidal.backends.dask.shard import DaskShard

        return DaskShard(matrix, sample_weight, metric, n_jobs), 1.0
    memory = None if memory is None else parse_memory(memory)
    matrix = to_device(matrix, device, memory)
    shard, weight_unit = open_rows(matrix, sample_weight, n_jobs, metric)
    if not shard.rows:
        raise InputError(
            "Every row that has a weight is all zeros, so none has a direction for the cosine metric."
        )
    if isinstance(matrix, np.memmap) and (budget := budget_if_exceeded(matrix.nbytes, memory)):
        return StreamedShard(shard, budget), weight_unit  # type: ignore[arg-type]
    return shard, weight_unit
