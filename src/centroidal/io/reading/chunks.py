"""A file, a folder or a glob as pieces of bounded size: small descriptions that any process can read."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.formats import format_of
from centroidal.io.reading.read import parquet_index, parsing_parquet, read_table
from centroidal.io.table import ReadOptions, Table, as_table

#: About the size of a piece's numbers, or of its text. Parsing takes several times as much for a moment.
CHUNK_BYTES = 2**25
#: What a gzipped table grows by, and the copies of its cells that clustering a table in memory makes.
GZIP_RATIO, TABLE_COPIES = 4, 3
#: File systems allow a name this many characters.
LONGEST_NAME = 255
Piece = Callable[[], Table]
T = TypeVar("T")


def natural_key(path: Path) -> list[tuple[str, str]]:
    """Sorts folder by folder, with runs of digits compared as numbers: part_2 comes before part_10."""
    return [
        (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(LONGEST_NAME), part), part) for part in path.parts
    ]


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """In the natural order of their names. In a folder, names that begin with "." or "_" are not data."""
    path = Path(source)
    if path.is_dir():
        visible = (
            file
            for file in path.rglob("*")
            if not any(part[0] in "._" for part in file.relative_to(path).parts)
        )
        files = [file for file in visible if file.is_file() and format_of(file)[0]]
    elif not path.exists() and glob.has_magic(str(source)):
        files = [Path(name) for name in glob.glob(str(source), recursive=True) if Path(name).is_file()]  # noqa: PTH207
    else:
        return [path]
    if not files:
        raise InputError(f"{source} has no data files.")
    if len(kinds := {format_of(file)[0] for file in files}) > 1:
        raise InputError(
            f"{source} mixes formats: {', '.join(sorted(map(str, kinds)))}. "
            "Choose one with a pattern such as '*.parquet'."
        )
    return sorted(files, key=natural_key)


def read_matrix_rows(path: Path, start: int, count: int) -> Table:
    table = read_table(path)
    assert table.matrix is not None
    rows = table.matrix[start : start + count]
    return replace(table, matrix=rows, row_numbers=np.arange(start, start + len(rows)) + 1)


def read_parquet_rows(path: Path, start: int, count: int, decimal: str | None) -> Table:
    import polars as pl

    with parsing_parquet(path):
        rows = pl.scan_parquet(path, glob=False, low_memory=True).slice(start, count).collect()
        index = parquet_index(path)
    table, numbers = as_table(rows, str(path)), np.arange(start, start + len(rows)) + 1
    return replace(table, decimal=decimal, row_numbers=numbers, declared_index=index)


def parquet_shape(path: Path) -> tuple[int, float]:
    """The rows, and about the bytes in each. Writers of many files leave some with no rows."""
    import polars as pl

    with parsing_parquet(path):
        rows = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
    top = read_parquet_rows(path, 0, 256, None).cells if rows else None
    return rows, 1 if top is None else max(top.estimated_size() / len(top), 1)


def parquet_pieces(path: Path, options: ReadOptions, size: int) -> Iterator[Piece]:
    rows, row_bytes = parquet_shape(path)
    step = max(1, int(size / row_bytes))
    return (partial(read_parquet_rows, path, start, step, options.decimal) for start in range(0, rows, step))


def chunks_of(
    source: str | os.PathLike[str], options: ReadOptions | None = None, size: int | None = None
) -> Iterator[Piece]:
    """Workbooks, JSON and standard input come whole."""
    options, size = options or ReadOptions(), size or CHUNK_BYTES
    for path in files_of(source):
        kind, gzipped = format_of(path)
        if not path.is_file() or options.sheet is not None:
            yield partial(read_table, path, options)
        elif kind == "npy" and not gzipped:
            matrix = read_table(path).matrix
            assert matrix is not None
            step = max(1, size // matrix[0].nbytes)
            yield from (partial(read_matrix_rows, path, start, step) for start in range(0, len(matrix), step))
        elif kind == "parquet" and not gzipped:
            yield from parquet_pieces(path, options, size)
        elif kind in ("csv", "tsv", None):
            from centroidal.io.reading.text_chunks import text_chunks

            yield from text_chunks(path, options, size)
        else:
            yield partial(read_table, path, options)


def read_ahead(pieces: Iterator[Piece], prepare: Callable[[Table], T]) -> Iterator[T]:
    """Each piece, prepared. The next is read while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        pending = None
        for piece in pieces:
            pending, ready = reader.submit(lambda piece: prepare(piece()), piece), pending
            if ready:
                yield ready.result()
        if pending:
            yield pending.result()


def decoded_size(source: str | os.PathLike[str]) -> float:
    """About the bytes that the files' cells take; 0 for what can only be read whole."""
    total = 0.0
    for path in filter(Path.is_file, files_of(source)):
        kind, gzipped = format_of(path)
        if kind == "parquet" and not gzipped:
            rows, row_bytes = parquet_shape(path)
            total += rows * row_bytes
        elif kind in ("npy", "csv", "tsv", None):
            total += path.stat().st_size * (GZIP_RATIO if gzipped else 1)
    return total


def footprint(source: str | os.PathLike[str]) -> float:
    """About the memory that reading the files whole takes."""
    return decoded_size(source) * (1 if format_of(files_of(source)[0])[0] == "npy" else TABLE_COPIES)


def joined(tables: Sequence[Table], name: str) -> Table:
    """The rows of several tables, which must have the same columns."""
    first = tables[0]
    for table in tables:
        check_alike(table, first)
    numbers = np.concatenate([table.numbers_of(np.arange(len(table))) for table in tables])
    if first.matrix is not None:
        return replace(
            first, name=name, matrix=np.concatenate([table.matrix for table in tables]), row_numbers=numbers
        )
    import polars as pl

    try:
        frame = pl.concat([table.cells for table in tables], how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files of {name} hold unlike types in one column ({error}).") from None
    return replace(first, name=name, frame=frame, row_numbers=numbers, stored_numbers={})


def check_alike(table: Table, first: Table) -> None:
    if columns_of(table) != columns_of(first):
        raise InputError(
            f"{table.name} has {columns_of(table)}, but {first.name} has {columns_of(first)}. "
            "All files must match."
        )


def columns_of(table: Table) -> str:
    return (
        f"the columns {table.cells.columns}"
        if table.matrix is None
        else f"{table.matrix.shape[1]} columns of {table.matrix.dtype}"
    )


def read_whole(source: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """A file, or all those of a folder or a glob, as one table."""
    files = files_of(source)
    if files == [Path(source)]:
        return read_table(os.fspath(source), options)
    return joined([read_table(file, options) for file in files], str(source))
