"""A file, a folder or a glob as chunks of rows, which are cut by the content alone."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from centroidal.core.errors import InputError
from centroidal.io.formats import format_of
from centroidal.io.reading.files import files_of, partitions_of
from centroidal.io.reading.read import check_options, parquet_index, parsing_parquet, read_table
from centroidal.io.table import ChunkReader, ReadOptions, Table, as_table, unique_names

#: About the size of a chunk's numbers, or of its text. Parsing takes several times as much for a moment.
CHUNK_BYTES = 2**25
#: The size of a Parquet file's rows is judged from this many.
MEASURED_ROWS = 256


class FileChunks:
    """A reader for each chunk of some files, as often as they are asked for. Any process can call one."""

    def __init__(
        self, source: str | os.PathLike[str], options: ReadOptions | None = None, size: int | None = None
    ) -> None:
        self._by_file = [
            (_cut_file(path, options or ReadOptions(), size or CHUNK_BYTES), partitions_of(path, source))
            for path in files_of(source)
        ]

    def __iter__(self) -> Iterator[ChunkReader]:
        for readers, partitions in self._by_file:
            for reader in readers:
                yield partial(_read_partition, reader, partitions) if partitions else reader


def _cut_file(path: Path, options: ReadOptions, size: int) -> Iterable[ChunkReader]:
    """Cut one file. Workbooks, JSON, pipes and standard input come whole."""
    check_options(path, options)
    kind, gzipped = format_of(path)
    if not path.is_file():
        return [partial(read_table, path, options)]
    if kind in ("csv", "tsv", None):
        from centroidal.io.reading.text_chunks import TextChunks

        return TextChunks(path, options, size)
    if kind == "npy":
        table = read_table(path)
        step = _rows_in(size, table)
        return [partial(_read_matrix_rows, path, start, step) for start in range(0, len(table), step)]
    if kind == "parquet" and not gzipped:
        import polars as pl

        with parsing_parquet(path):
            rows = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
        if not rows:  # writers of many files leave some empty
            return []
        read_rows = partial(_read_parquet_rows, path, options.decimal)
        step = _rows_in(size, read_rows(0, MEASURED_ROWS))
        return [partial(read_rows, start, step) for start in range(0, rows, step)]
    return [partial(read_table, path, options)]


def cut_table(table: Table) -> list[ChunkReader]:
    """Cut a table that is in memory into views of its rows."""
    step = _rows_in(CHUNK_BYTES, table)
    return [partial(table.slice, start, step) for start in range(0, len(table), step)]


def _rows_in(size: int, table: Table) -> int:
    """Count the rows like the table's that take `size` bytes."""
    return max(1, size * len(table) // max(table.nbytes, len(table)))


def _read_matrix_rows(path: Path, start: int, count: int) -> Table:
    return read_table(path).slice(start, count)


def _read_parquet_rows(path: Path, decimal: Literal[".", ","] | None, start: int, count: int) -> Table:
    import polars as pl

    with parsing_parquet(path):
        rows = pl.scan_parquet(path, glob=False, low_memory=True).slice(start, count).collect()
        index = parquet_index(path)
    return replace(as_table(rows, str(path)), decimal=decimal, first_row=start, declared_index=index)


def _read_partition(reader: ChunkReader, partitions: dict[str, str | None]) -> Table:
    """Read a chunk, with the columns that the names of its folders hold. Like an index, they are no data."""
    table = reader()
    if not table.header:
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
