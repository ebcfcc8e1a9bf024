"""Files as a bare matrix: every value as it is stored, and nothing set aside, filled or scaled."""

import os
from collections.abc import Iterator

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.formats import format_of
from centroidal.io.pieces import check_alike, files_of, pieces_of, read_ahead
from centroidal.io.read import read_table
from centroidal.io.spool import spool
from centroidal.io.table import Table


def matrix_of(table: Table) -> np.ndarray:
    """The table's one column of lists or, if it has none, all of its columns, which must be numbers."""
    if table.matrix is not None:
        return table.matrix
    import polars as pl

    from centroidal.io.numbers import NumberReader
    from centroidal.io.vectors import holds_vectors, read_vectors, refuse_cells

    lists = [cells.name for cells in table.cells if holds_vectors(cells)]
    if len(lists) > 1:
        raise InputError(
            f"{table.name} has several columns of lists: {', '.join(lists)}. Choose one with cluster_table."
        )
    if lists:
        vectors, filled = read_vectors(table, lists[0])
        refuse_cells(table, lists[0], ~filled, "the list is missing")
        return vectors
    if set(table.cells.dtypes) in ({pl.Float32}, {pl.Float64}):
        floats = table.cells.to_numpy(order="c")
        if np.isfinite(floats).all():
            return floats
    reader = NumberReader(table)
    numbers = pl.DataFrame([reader.read(name) for name in table.cells.columns])
    for column in numbers:
        if column.null_count():
            refuse_cells(table, column.name, column.is_null().to_numpy(), "the number is missing")
    return numbers.to_numpy(order="c")


def blocks_of(source: str | os.PathLike[str]) -> Iterator[np.ndarray]:
    first = None
    for table, block in read_ahead(pieces_of(source), lambda table: (table, matrix_of(table))):
        first = first or (table, block)
        check_alike(table, first[0])
        if (block.shape[1], block.dtype) != (first[1].shape[1], first[1].dtype):
            raise InputError(
                f"{table.name} has {block.shape[1]} values of {block.dtype} in a row, unlike {first[0].name}."
            )
        yield block


def read_matrix(source: str | os.PathLike[str]) -> np.ndarray:
    """A .npy file is mapped in place. Anything else is parsed once, into a temporary file if large."""
    files = files_of(source)
    if len(files) == 1 and format_of(files[0]) == ("npy", False):
        return matrix_of(read_table(files[0]))
    return spool(blocks_of(source), str(source))
