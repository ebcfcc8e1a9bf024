"""Writes a table back with each row's cluster and distance."""

import gzip
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write
from centroidal.io.formats import format_of
from centroidal.io.table import Table

# The limits of an xlsx sheet, less the header row and the two added columns.
SHEET_ROWS = 1_048_576 - 1
SHEET_COLUMNS = 16_384 - 2


def check_format(path: str | Path) -> None:
    """Refuse a name that stands for no format that can be written."""
    kind, gzipped = format_of(path)
    if kind in (None, "other workbook", "json") or (gzipped and kind not in ("csv", "tsv", "jsonl")):
        raise InputError(
            f"Cannot tell what format to write {path} in. "
            "End its name in .csv, .tsv or .jsonl (with or without .gz), .xlsx, .parquet or .npy."
        )


def check_writable(table: Table, path: str | Path) -> None:
    """Refuse, before any work, a format that is unknown or that cannot hold the table."""
    check_format(path)
    rows, columns = table.cells.shape if table.matrix is None else table.matrix.shape
    if format_of(path)[0] == "xlsx" and (rows > SHEET_ROWS or columns > SHEET_COLUMNS):
        raise InputError(
            f"{path} would need {rows:,} rows and {columns:,} columns, but a sheet has room for "
            f"{SHEET_ROWS:,} and {SHEET_COLUMNS:,}. Write .csv or .parquet instead."
        )


class Labelled(NamedTuple):
    """`clusters` and `distances` have one entry for each True in `mask`; the other rows get empty cells."""

    table: Table
    clusters: np.ndarray
    distances: np.ndarray
    mask: np.ndarray | None = None

    def for_every_row(self) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(None) if self.mask is None else self.mask
        clusters, distances = np.full(len(self.table), -1, dtype=np.int32), np.full(len(self.table), np.nan)
        clusters[rows], distances[rows] = self.clusters, self.distances
        return clusters, distances


def write_labelled(
    table: Table,
    path: str | Path,
    clusters: np.ndarray,
    distances: np.ndarray,
    mask: np.ndarray | None = None,
) -> tuple[str, str]:
    """Write `table` with two more columns, and return their names."""
    check_writable(table, path)
    write_parts(path, [Labelled(table, clusters, distances, mask)])
    return _added_names(table)


def check_streamable(path: str | Path) -> None:
    if format_of(path)[0] == "xlsx":
        raise InputError(f"{path} cannot be written in pieces. Write .csv or .parquet, or raise --memory.")


def write_parts(path: str | Path, parts: Iterable[Labelled]) -> None:
    """Write the pieces of one table as they come. A .npy file holds the clusters alone, with -1 for none."""
    kind, gzipped = format_of(path)
    with ExitStack() as stack:
        file = stack.enter_context(atomic_write(path))
        if gzipped:  # no name or time in the header, so that the same table gives the same bytes
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0)))
        if kind == "npy":
            np.save(file, np.concatenate([part.for_every_row()[0] for part in parts]))
        else:
            from centroidal.io.writing import writers

            pieces = (
                (part.table, writers.added_columns(_added_names(part.table), *part.for_every_row()))
                for part in parts
            )
            writers.write_pieces(str(kind), pieces, file)


def _added_names(table: Table) -> tuple[str, str]:
    """`cluster` and `distance`, numbered from 2 if the table has a column of either name."""
    taken = {name.casefold() for name in table.frame.columns} if table.frame is not None else set()
    names, repeat = ("cluster", "distance"), 1
    while taken.intersection(names):
        repeat += 1
        names = (f"cluster_{repeat}", f"distance_{repeat}")
    return names
