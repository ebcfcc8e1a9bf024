"""Rows that are mapped from a file too large for the memory budget."""

import contextlib
import mmap
import re
from pathlib import Path

import numpy as np

from centroidal.backends.cpu.dense import DenseShard, DerivedShard
from centroidal.backends.cpu.strategy import Strategy, choose_strategy
from centroidal.core.errors import InputError
from centroidal.core.local_shard import LocalShard

#: The share of the available memory that a fit may count on.
DEFAULT_SHARE = 0.25
#: Smaller inputs are taken to fit, without asking the system.
SURELY_FITS = 2**26
#: What a fit in memory takes, as a multiple of its input.
FOOTPRINT = 1.5
#: Streamed, bounds and codes get at most these shares of the file's size and of the budget.
FILE_SHARE, BUDGET_SHARE = 0.08, 0.4
SIZE = re.compile(r"\s*([0-9]*\.?[0-9]+(?:e\+?[0-9]+)?)\s*(?:([kmgt])(i?))?b?\s*")
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def parse_memory(memory: int | float | str) -> int:
    """Bytes, from a number or from text such as "500MB" or "2GiB"."""
    if match := SIZE.fullmatch(str(memory).lower()):
        number, prefix, binary = match.groups()
        unit = (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
        if size := int(float(number) * unit):
            return size
    raise InputError(f"The memory budget {memory!r} is not a size. Write it like 500MB or 2GiB.")


def available_memory() -> int:
    import psutil

    limits = [psutil.virtual_memory().available]
    for name in CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # there is no such file, or it says "max"
            limits.append(int(Path(name).read_text()))
    return min(limits)


def budget_if_exceeded(size: float, memory: int | str | None) -> int | None:
    """The memory budget, if data of this size is too much for it."""
    if memory is None and size <= SURELY_FITS:
        return None
    budget = int(available_memory() * DEFAULT_SHARE) if memory is None else parse_memory(memory)
    return budget if size * FOOTPRINT > budget else None


class StreamedShard(DerivedShard):
    """The system pages the rows in as the kernels reach them, reads ahead, and drops what memory cannot hold.

    The budget limits only what is kept beside them. It changes how much is pruned, and never a result.
    """

    def __init__(self, rows: LocalShard, budget: int) -> None:
        super().__init__(rows)
        self.room = min(FILE_SHARE * rows.matrix.nbytes, BUDGET_SHARE * budget)
        mapping: object = rows.matrix
        while isinstance(mapping, np.ndarray):
            mapping = mapping.base
        if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_SEQUENTIAL"):
            mapping.madvise(mmap.MADV_SEQUENTIAL)

    def strategy_for(self, clusters: int, repeated: bool) -> Strategy:
        return choose_strategy(self.source, self.matrix.itemsize, clusters, repeated, self.room)

    def take_sample(self, indices: np.ndarray, weights: np.ndarray) -> LocalShard:
        """The sample is copied into memory."""
        sample = self.take(indices, weights)
        rows = np.asarray(self.matrix[sample.subset])
        return DenseShard(rows, weights, factors=sample.factors, n_jobs=self.n_jobs)
