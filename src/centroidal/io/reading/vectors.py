"""A column of lists, such as embeddings, as a matrix."""

from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.reading import spelling
from centroidal.io.table import Table

#: How a list of numbers starts when Python, NumPy, PyTorch or PostgreSQL prints it.
VECTOR_START = r"^\s*(?:array\(|tensor\()?[\[{]+\s*(?:np\.\w+\()?[-+]?\.?[0-9][^\s,]*[\s,]"
VECTOR_END = r"[\]}](?:,\s*\w+=[^\[\]]*)?\)?\s*$"
#: All that such a list has beside its numbers.
PUNCTUATION = r"array\(|tensor\(|np\.\w+\(|\w+=[^\[\]]*$|[\[\]{}),]"
#: A column of text is taken for vectors by this many cells.
JUDGED_CELLS = 100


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


def parse_vectors(table: Table) -> Table:
    """Turn each column of printed vectors, such as "[0.1, 0.2]" or "[0.1 0.2]", into a column of lists."""
    top = None if table.frame is None else table.frame.head(JUDGED_CELLS).select(pl.col(pl.String))
    if top is None or top.is_empty():
        return table
    starts = pl.concat(top.get_columns()).rechunk().str.contains(VECTOR_START).fill_null(False)
    for cells in compress(top, starts.to_numpy().reshape(top.width, -1).sum(axis=1)):
        printed = spelling.tidy(cells).drop_nulls()
        if printed.str.contains(r"[\s,]\.\.\.[\s,]").all():
            note = (
                f"Column {cells.name!r} holds vectors that were cut short with '...' when they were saved, "
                "so it was read as text. Save them as lists, or as Parquet."
            )
            table = replace(table, notes=(*table.notes, note))
        elif _are_vectors(printed):
            table = replace(table, frame=table.cells.with_columns(_parse_column(table, cells.name)))
    return table


def _split(printed: pl.Series) -> pl.Series:
    """Parse each cell as a list of numbers, or as null if it is none."""
    words = printed.str.replace_all(PUNCTUATION, " ").str.extract_all(r"\S+")
    lists = words.cast(pl.List(pl.Float64), strict=False)
    is_list = printed.str.contains(VECTOR_END) & (lists.list.drop_nulls().list.len() == lists.list.len())
    return lists.to_frame().select(pl.when(is_list).then(pl.first())).to_series()


def _are_vectors(printed: pl.Series) -> bool:
    """Tell vectors from lists of codes, which differ in length, and from ranges, which repeat."""
    lengths = _split(printed).list.len().drop_nulls().to_numpy()
    counts = np.bincount(lengths, minlength=1)
    are_ranges = counts.argmax() == 2 and printed.n_unique() <= len(printed) / 2
    return bool(counts.max() >= 0.9 * len(printed)) and not are_ranges


def _parse_column(table: Table, name: str) -> pl.Series:
    cells = table.cells[name]
    lists = _split(cells)
    unread = lists.is_null().to_numpy(writable=True)
    unread[unread] = spelling.tidy(cells.filter(unread)).is_not_null()
    refuse_cells(table, name, unread, "this is not a list of numbers, as the other cells are")
    return lists
