"""Files as a bare matrix: every value as it is stored, and nothing but a row index set aside."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.reading.chunks import FileChunks, check_alike, read_ahead
from centroidal.io.reading.files import Snapshot, files_of
from centroidal.io.reading.read import read_table
from centroidal.io.reading.sniff import sniff_file
from centroidal.io.reading.spool import spool
from centroidal.io.table import Table


class NamedMatrix(NamedTuple):
    values: np.ndarray
    names: list[str] | None  # of its columns, if the file gives them


def names_of(table: Table) -> list[str] | None:
    """The names as typed, which a frame of the file would have, unless some are empty or repeated."""
    if not table.header:
        return None
    usable = all(table.header) and len(set(table.header)) == len(table.header)
    return list(table.header) if usable else table.cells.columns


def matrix_of(table: Table, centres: np.ndarray | None = None) -> NamedMatrix:
    """The table's one column of lists or, if it has none, all of its columns, which must be numbers.

    `centres` are those that the rows are to be measured against, if there are any yet.
    """
    if table.matrix is not None:
        return NamedMatrix(table.matrix, None)
    import polars as pl

    from centroidal.io.reading.numbers import NumberReader
    from centroidal.io.reading.vectors import holds_vectors, read_vectors, refuse_cells

    lists = [cells.name for cells in table.cells if holds_vectors(cells)]
    if len(lists) > 1:
        raise InputError(
            f"{table.name} has several columns of lists: {', '.join(lists)}. Choose one with cluster_table."
        )
    if lists:
        vectors, filled = read_vectors(table, lists[0])
        refuse_cells(table, lists[0], ~filled, "the list is missing")
        return NamedMatrix(vectors, None)
    if set(table.cells.dtypes) in ({pl.Float32}, {pl.Float64}):
        floats = table.cells.to_numpy(order="c")
        if np.isfinite(floats).all():
            return NamedMatrix(floats, names_of(table))
    reader = NumberReader(table)
    numbers = pl.DataFrame([reader.read(name) for name in table.cells.columns])
    if centres is not None and centres.shape[1:] != (numbers.width,):
        centres = None  # the caller refuses the width
    for place, column in enumerate(numbers):
        if column.null_count():
            refuse_cells(table, column.name, column.is_null().to_numpy(), "the number is missing")
        reader.check_integers(column, None if centres is None else centres[:, place])
    return NamedMatrix(numbers.to_numpy(order="c"), names_of(table))


def blocks_of(source: str | os.PathLike[str], centres: np.ndarray | None) -> Iterator[NamedMatrix]:
    first = None
    for chunk in read_ahead(FileChunks(source)):
        table = chunk.without_index()
        block = matrix_of(table, centres)
        first = first or (table, block.values.shape[1])
        check_alike(table, first[0])
        if (width := block.values.shape[1]) != first[1]:
            raise InputError(f"{table.name} has {width} values in a row, unlike {first[0].name}.")
        yield block


def read_named_matrix(source: str | os.PathLike[str], centres: np.ndarray | None = None) -> NamedMatrix:
    """A .npy file is mapped in place. Anything else is parsed once, into a temporary file if large."""
    files = files_of(source)
    if len(files) == 1 and files[0].is_file() and sniff_file(files[0])[0] == "npy":
        return matrix_of(read_table(files[0]))
    names = None

    def values() -> Iterator[np.ndarray]:
        nonlocal names
        for block in blocks_of(source, centres):
            names = block.names
            yield block.values

    with Snapshot(files).unchanged():
        matrix = spool(values(), str(source))
    return NamedMatrix(matrix, names)


def read_matrix(source: str | os.PathLike[str]) -> np.ndarray:
    return read_named_matrix(source).values
