"""A file, a folder or a glob as chunks of rows, which are cut by the content alone."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from centroidal.core.errors import InputError
from centroidal.io.reading.files import files_of, partitions_of
from centroidal.io.reading.read import read_table
from centroidal.io.reading.sniff import check_options, sniff_file
from centroidal.io.table import ChunkReader, ReadOptions, Table, unique_names

if TYPE_CHECKING:
    from centroidal.io.reading.parquet import ParquetFile

#: About the size of a chunk's numbers, or of its text. Parsing takes several times as much for a moment.
CHUNK_BYTES = 2**25
#: The size of a Parquet file's rows is judged from this many.
MEASURED_ROWS = 256

Partitions = dict[str, str | None]


class FileChunks:
    """A reader for each chunk of some files, as often as they are asked for. Any process can call one."""

    def __init__(
        self, source: str | os.PathLike[str], options: ReadOptions | None = None, size: int | None = None
    ) -> None:
        options, size = options or ReadOptions(), size or CHUNK_BYTES
        self._runs: list[tuple[Iterable[ChunkReader], Partitions]] = []
        found = [(path, *_sniff(path, options)) for path in files_of(source)]
        for is_parquet, run in groupby(found, lambda file: file[1:] == ("parquet", False)):
            if is_parquet:
                paths = {path: partitions_of(path, source) for path, _, _ in run}
                self._runs.append((list(_cut_parquet(paths, options, size)), {}))
            else:
                self._runs += [
                    (_cut_file(path, kind, options, size), partitions_of(path, source))
                    for path, kind, _ in run
                ]

    def __iter__(self) -> Iterator[ChunkReader]:
        for readers, partitions in self._runs:
            for reader in readers:
                yield partial(_read_partition, reader, partitions) if partitions else reader


def _sniff(path: Path, options: ReadOptions) -> tuple[str | None, bool]:
    """Find a file's format and whether it is gzipped. A pipe can be read only once, so it has None."""
    if not os.path.isfile(path):  # noqa: PTH113 (it does not raise for a protected folder)
        return None, False
    kind, gzipped = sniff_file(path)
    check_options(str(path), kind, options)
    return kind, gzipped


def _cut_file(path: Path, kind: str | None, options: ReadOptions, size: int) -> Iterable[ChunkReader]:
    """Cut one file. Workbooks, JSON, ARFF, pipes and standard input come whole."""
    if kind == "text":
        from centroidal.io.reading.text_chunks import TextChunks

        return TextChunks(path, options, size)
    if kind == "npy":
        table = read_table(path)
        step = _rows_in(size, table)
        return [partial(_read_matrix_rows, path, start, step) for start in range(0, len(table), step)]
    return [partial(read_table, path, options)]


def _cut_parquet(paths: dict[Path, Partitions], options: ReadOptions, size: int) -> Iterator[ChunkReader]:
    """Cut large files, and join small ones that are alike, as each chunk costs some milliseconds."""
    from centroidal.io.reading.parquet import ParquetFile

    files = [ParquetFile.open(path, str(path)) for path in paths]
    filled = [(file, partitions) for file, partitions in zip(files, paths.values(), strict=True) if file.rows]
    for _, alike in groupby(filled, lambda item: (item[0].columns, list(item[1]))):
        waiting = deque(alike)
        while waiting:
            first, partitions = waiting.popleft()
            step = _rows_in(size, first.read(0, MEASURED_ROWS))
            group, rows, stored = [(first, partitions)], first.rows, first.stored_bytes
            while waiting:
                rows, stored = rows + waiting[0][0].rows, stored + waiting[0][0].stored_bytes
                if rows > step or stored > size:
                    break
                group.append(waiting.popleft())
            for start in range(0, first.rows, step):
                yield partial(_read_parquet_rows, group, options.decimal, start, step)


def _read_parquet_rows(
    files: list[tuple[ParquetFile, Partitions]], decimal: Literal[".", ","] | None, start: int, count: int
) -> Table:
    """Read some rows of one file, or all the rows of several."""
    import polars as pl

    from centroidal.io.reading.vectors import parse_vectors

    tables = [_read_partition(partial(file.read, start, count), partitions) for file, partitions in files]
    table = replace(tables[0], decimal=decimal)
    if len(tables) > 1:
        table = replace(
            table,
            name=f"{table.name} to {tables[-1].name}",
            frame=pl.concat(part.cells for part in tables).rechunk(),
            files=tuple((part.name, len(part)) for part in tables),
        )
    return parse_vectors(table)


def cut_table(table: Table) -> list[ChunkReader]:
    """Cut a table that is in memory into views of its rows."""
    if table.frame is not None:
        from centroidal.io.reading.vectors import parse_vectors

        table = parse_vectors(table)
    step = _rows_in(CHUNK_BYTES, table)
    return [partial(table.slice, start, step) for start in range(0, len(table), step)]


def _rows_in(size: int, table: Table) -> int:
    """Count the rows like the table's that take `size` bytes."""
    return max(1, size * len(table) // max(table.nbytes, len(table)))


def _read_matrix_rows(path: Path, start: int, count: int) -> Table:
    return read_table(path).slice(start, count)


def _read_partition(reader: ChunkReader, partitions: Partitions) -> Table:
    """Read a chunk, with the columns that the names of its folders hold. Like an index, they are no data."""
    table = reader()
    if not table.header or not partitions:
        return table
    import polars as pl

    added = {label: value for label, value in partitions.items() if label not in table.header}
    header = (*table.header, *added)
    names = unique_names(header)[len(table.header) :]
    columns = [
        pl.lit(value, pl.Categorical).alias(name) for name, value in zip(names, added.values(), strict=True)
    ]
    frame = table.cells.with_columns(columns)
    return replace(table, frame=frame, header=header, declared_index=(*table.declared_index, *added))


def read_ahead(readers: Iterable[ChunkReader]) -> Iterator[Table]:
    """Read each chunk while the caller works on the one before."""
    with ThreadPoolExecutor(1) as thread:
        pending = None
        for reader in readers:
            ready = pending.result() if pending else None
            pending = thread.submit(copy_context().run, reader)
            if ready is not None:
                yield ready
        if pending:
            yield pending.result()


def check_alike(table: Table, first: Table) -> None:
    """Refuse a chunk whose columns are not those of the first, in the same order."""
    if _describe_columns(table) != _describe_columns(first):
        raise InputError(
            f"{table.name} has {_describe_columns(table)}, but {first.name} has {_describe_columns(first)}. "
            "All files must match."
        )


def _describe_columns(table: Table) -> str:
    if table.matrix is None:
        return f"the columns {table.cells.columns}"
    return f"{table.matrix.shape[1]} columns of {table.matrix.dtype}"
