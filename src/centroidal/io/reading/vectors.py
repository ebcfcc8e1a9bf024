"""A column of lists, such as embeddings, as a matrix."""

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.table import Table


def holds_vectors(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric()


def refuse_cells(table: Table, name: str, invalid: np.ndarray, problem: str) -> None:
    if invalid.any():
        raise InputError(
            f"{table.where(name, int(invalid.argmax()))}: {problem}. Correct the cell or delete the row."
        )


def read_vectors(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The vectors of a list column, (filled rows, length), and a mask of the filled rows."""
    cells = table.cells[name]
    if not holds_vectors(cells):
        raise InputError(f"{table.name}, column {name!r} must hold lists of numbers.")
    lists = cells.arr.to_list() if cells.dtype == pl.Array else cells
    lengths = lists.list.len().fill_null(0).to_numpy()
    filled = lengths > 0
    length = max(int(lengths[filled.argmax()]), 1)
    refuse_cells(
        table, name, filled & (lengths != length), f"the list must have {length} numbers, as the first has"
    )
    values = lists.filter(filled).explode()
    if values.dtype in (pl.Decimal, pl.Int128, pl.UInt128):  # NumPy has no such types
        values = values.cast(pl.Float64)
    vectors = values.to_numpy().reshape(-1, length)
    broken = np.zeros(len(cells), dtype=bool)
    broken[filled] = ~np.isfinite(vectors).all(axis=1)
    refuse_cells(table, name, broken, "the list has a missing or infinite number")
    return vectors, filled
