"""Writes a table back with each row's cluster and distance."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write
from centroidal.io.errors import parsing
from centroidal.io.formats import format_of
from centroidal.io.table import Table

# The limits of an xlsx sheet, less the header row and the two added columns.
SHEET_ROWS = 1_048_576 - 1
SHEET_COLUMNS = 16_384 - 2


def check_format(path: str | Path) -> None:
    """Refuse a name that stands for no format that can be written."""
    kind, gzipped = format_of(path)
    if kind in (None, "other workbook", "json", "arff") or (gzipped and kind not in ("csv", "tsv", "jsonl")):
        raise InputError(
            f"Cannot tell what format to write {path} in. "
            "End its name in .csv, .tsv or .jsonl (with or without .gz), .xlsx, .parquet or .npy."
        )


def check_writable(path: str | Path, rows: int, columns: int) -> None:
    """Refuse a format that is unknown, or that cannot hold a table of this shape."""
    check_format(path)
    if format_of(path)[0] == "xlsx" and (rows > SHEET_ROWS or columns > SHEET_COLUMNS):
        raise InputError(
            f"{path} would need {rows:,} rows and {columns:,} columns, but a sheet has room for "
            f"{SHEET_ROWS:,} and {SHEET_COLUMNS:,}. Write .csv or .parquet instead."
        )


def write_labelled(
    read_chunks: Callable[[], Iterator[Table]], path: str | Path, clusters: np.ndarray, distances: np.ndarray
) -> None:
    """Write a table with two more columns. A row with no cluster has -1 and NaN, and gets empty cells.

    Each call of `read_chunks` starts a pass over the table. A .npy file holds the clusters alone.
    """
    first = next(read_chunks())
    check_writable(path, len(clusters), first.width)
    kind, gzipped = format_of(path)
    with ExitStack() as stack:
        file = stack.enter_context(atomic_write(path))
        if gzipped:  # no name or time in the header, so that the same table gives the same bytes
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0)))
        if kind == "npy":
            np.save(file, clusters.astype(np.int32, copy=False))
            return
        from centroidal.io.writing.writers import WRITERS, Labelled

        with parsing(f"{first.name} has values that cannot be written as {kind}", "Choose another format."):
            WRITERS[str(kind)](Labelled(first, read_chunks, clusters, distances), file)
