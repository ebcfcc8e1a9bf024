"""A table as a sequence of chunks, which are kept while they fit in the memory budget, or else read again.

The budget decides only that. Every pass sees the same chunks in the same order, so no result depends on it.
"""

from __future__ import annotations

import contextlib
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property, partial
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from centroidal.backends.cpu.threads import count_threads
from centroidal.backends.memmap import budget_if_exceeded
from centroidal.core.errors import InputError
from centroidal.io.reading.chunks import FileChunks, check_alike, cut_table, read_ahead
from centroidal.io.reading.files import Snapshot, files_of
from centroidal.io.reading.read import read_table
from centroidal.io.reading.spool import spool
from centroidal.io.table import ChunkReader, ReadOptions, Table, as_table

if TYPE_CHECKING:
    from centroidal.tables.columns.values import ColumnValues

T = TypeVar("T")
#: What a kept cell takes beside its content: a reference to its text, and its value as a number.
CELL_BYTES = 24
#: Chunks that are kept are worked on by up to this many threads. Each takes memory for its results.
MOST_THREADS = 4


class Chunk:
    """Some rows of a table, with the values that have been parsed from them."""

    def __init__(self, table: Table, missing: Mapping[str, Sequence[str]]) -> None:
        self.table, self.missing = table, missing

    @cached_property
    def values(self) -> ColumnValues:
        from centroidal.tables.columns.values import ColumnValues  # a matrix needs no Polars

        return ColumnValues(self.table, self.missing)


class Source:
    """The chunks of a frame, a matrix, or the files that a path stands for."""

    def __init__(
        self,
        data: object,
        reading: ReadOptions | None = None,
        memory: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.memory, self.threads = memory, min(count_threads(n_jobs), MOST_THREADS)
        # The codes for a missing value, by column. They are declared before the first pass.
        self.missing: dict[str, Sequence[str]] = {}
        self.readers: Iterable[ChunkReader]
        self.matrix: np.ndarray | None = None  # all the rows, if they lie in one array already
        self.files = files_of(data) if isinstance(data, str | os.PathLike) else []
        self.paths = [file.absolute() for file in self.files if str(file) != "-"]
        self.snapshot = Snapshot(self.paths)
        with self.snapshot.unchanged():
            if isinstance(data, str | os.PathLike):
                self.readers = FileChunks(data, reading)
            elif reading is not None:
                raise InputError("`reading` is for files, and this data is already in memory. Leave it out.")
            else:
                table = as_table(data, with_index=True)
                self.readers, self.matrix = cut_table(table), table.matrix
            read_first = next(iter(self.readers), None)
            if read_first is None:
                raise InputError(f"{data} has no rows of data.")
            self.first = read_first()
            if len(self.files) == 1 and self.first.matrix is not None:
                self.matrix = read_table(self.files[0]).matrix
        self.name = str(data) if len(self.files) > 1 else self.first.name
        self._kept, self._kept_bytes = [Chunk(self.first, self.missing)], _footprint(self.first)
        # A matrix's chunks are only views, and one that is mapped holds its file open.
        self._keeps_all = self.fits(0) and self.first.matrix is None
        self._has_all = False

    def fits(self, size: int) -> bool:
        """Tell whether the budget has room for this many bytes beside the chunks that are kept."""
        return budget_if_exceeded(self._kept_bytes + size, self.memory) is None

    def guard(self) -> contextlib.AbstractContextManager[None]:
        """Refuse a change to the files during a pass, unless all of their rows are in memory already."""
        return contextlib.nullcontext() if self._has_all else self.snapshot.unchanged()

    def chunks(self) -> Iterator[Chunk]:
        """Make one pass over the chunks. The first is always kept, as a pipe can be read only once."""
        kept = list(self._kept)
        if self._has_all:
            yield from kept
            return
        with self.guard():
            yield from kept
            has_all = self.first.matrix is None
            for table in read_ahead(islice(self.readers, len(kept), None)):
                check_alike(table, self.first)
                chunk = Chunk(table, self.missing)
                has_all = self._keep(chunk)
                yield chunk
        self._has_all = has_all

    def _keep(self, chunk: Chunk) -> bool:
        """Keep a chunk if the budget allows. If it does not, let go of the others too, and stream."""
        self._keeps_all = self._keeps_all and self.fits(_footprint(chunk.table))
        if self._keeps_all:
            self._kept.append(chunk)
            self._kept_bytes += _footprint(chunk.table)
        else:
            self._kept, self._kept_bytes = self._kept[:1], _footprint(self.first)
        return self._keeps_all

    def tables(self) -> Iterator[Table]:
        return (chunk.table for chunk in self.chunks())

    def map(self, function: Callable[..., T], *arguments: Iterable[object]) -> Iterator[T]:
        """Call `function` on each chunk in order, with that chunk's item of each of the `arguments`."""
        items = zip(*arguments, strict=True) if arguments else repeat(())
        if self._has_all and len(self._kept) > 1:
            calls = [partial(copy_context().run, function, chunk, *next(items)) for chunk in self._kept]
            # The chunks go in waves, so that few results wait to be taken.
            with ThreadPoolExecutor(self.threads) as pool:
                for start in range(0, len(calls), self.threads):
                    yield from pool.map(operator.call, calls[start : start + self.threads])
            return
        with self.guard():
            for chunk in self.chunks():
                yield function(chunk, *next(items))

    def stack(
        self, function: Callable[[Chunk], tuple[Iterable[np.ndarray], T]], as_is: bool = False
    ) -> tuple[Any, list[T]]:
        """Stack the blocks of rows that `function` makes of each chunk, and list what else it returns.

        Rows that exceed the budget go to a temporary file, which is mapped.
        `as_is` says that the function leaves the chunks of a matrix as they are.
        """
        if as_is and self.matrix is not None:
            return self.matrix, [rest for _, rest in self.map(function)]
        results = []

        def blocks() -> Iterator[np.ndarray]:
            for own_blocks, rest in self.map(function):
                results.append(rest)
                yield from own_blocks

        return spool(blocks(), self.name, self.fits), results

    def map_rows(
        self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], stacked: Any, labels: np.ndarray
    ) -> np.ndarray:
        """Compute a number for each row that `stack` gave, from the row and its label."""
        return function(stacked, labels)

    def sample(self, stacked: Any) -> tuple[slice, np.ndarray]:
        """Choose as many of the rows that `stack` gave as this process can reach cheaply: here, all."""
        return slice(None), stacked


def split_by_chunk(positions: np.ndarray, lengths: Sequence[int]) -> list[np.ndarray]:
    """Turn sorted positions among all rows into positions within each chunk."""
    ends = np.cumsum(lengths)
    parts = np.split(positions, np.searchsorted(positions, ends[:-1]))
    return [part - start for part, start in zip(parts, ends - lengths, strict=True)]


def _footprint(table: Table) -> int:
    """Estimate the memory that keeping a chunk takes. A matrix is only a view."""
    return 0 if table.matrix is not None else table.nbytes + CELL_BYTES * len(table) * table.width
