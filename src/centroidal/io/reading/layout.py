"""Finds the table in a grid of text cells: below any title or prose, with or without column names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.reading.header import HeaderSearch, merge_labels
from centroidal.io.table import ReadOptions, unique_names

#: The column names are looked for among this many filled rows or, to save time, fewer of a wide table.
TOP_ROWS, WIDE_TOP_ROWS, WIDE_COLUMNS = 100, 40, 2000


@dataclass(frozen=True)
class Layout:
    """Which part of a grid is the table."""

    header_rows: tuple[int, ...]  # grid indices
    rows: np.ndarray  # grid indices of the data rows
    names: dict[str, str]  # from grid column to table column, without columns that hold nothing at all
    header: tuple[str, ...]
    notes: tuple[str, ...]

    def cut(self, grid: pl.DataFrame) -> pl.DataFrame:
        """Take the table's rows and columns, under their names."""
        first, count = int(self.rows[0]), len(self.rows)
        body = grid.slice(first, count) if self.rows[-1] - first + 1 == count else grid[self.rows]
        return body.select(pl.col(old).alias(new) for old, new in self.names.items())


def find_layout(
    grid: pl.DataFrame,
    source: str,
    row_word: str,
    options: ReadOptions,
    row_numbers: np.ndarray | None = None,
    is_ragged: np.ndarray | None = None,
) -> Layout:
    """Locate the table.

    A text file gives each row's line number, and tells which rows have more or fewer cells than most.
    """
    numbers = np.arange(grid.height) + 1 if row_numbers is None else row_numbers
    filled = _filled_rows(grid)
    if not len(filled):
        raise InputError(f"{source} is empty.")
    header_rows: Sequence[int]
    if options.header_row is None:
        top = filled[: TOP_ROWS if grid.width < WIDE_COLUMNS else WIDE_TOP_ROWS]
        search = HeaderSearch(
            grid[top],
            np.diff(top, prepend=top[0]) > 1,
            np.zeros(len(top), bool) if is_ragged is None else is_ragged[top],
            [f"{source}: {row_word} {number}" for number in numbers[top]],
        )
        block = search.locate(options.header)
        header_rows, rows = top[block].tolist(), filled[block.stop :]
    else:
        header_rows = filled[numbers[filled] == options.header_row].tolist()
        if not header_rows:
            raise InputError(
                f"{source} has nothing in {row_word} {options.header_row}. Correct {option('header_row')}."
            )
        rows = filled[filled > header_rows[0]]
    if not len(rows):
        raise InputError(f"{source} has column names but no rows of data.")

    labels = merge_labels([grid.row(row) for row in header_rows]) or [""] * grid.width
    kept = {
        cells.name: label
        for cells, label in zip(grid.slice(int(rows[0])), labels, strict=True)
        if label.strip() or cells.count()
    }
    start, notes = (header_rows or rows)[0], []
    place = f"{row_word} {numbers[start]}"
    if start > filled[0]:
        notes.append(f"The table starts at {place}; what is above was skipped ({option('header_row')}).")
    if len(header_rows) > 1:
        span = f"{row_word}s {numbers[start]} to {numbers[header_rows[-1]]}"
        notes.append(f"The column names were taken from {span} ({option('header_row')}).")
    if not header_rows and options.header is None:
        notes.append(f"No column names were found: {place} was read as data ({option('header', True)}).")
    names = dict(zip(kept, unique_names(kept.values()), strict=True))
    return Layout(tuple(header_rows), rows, names, tuple(kept.values()) if header_rows else (), tuple(notes))


def _filled_rows(grid: pl.DataFrame) -> np.ndarray:
    """Find the rows with more than spaces. Each column is asked only about rows still in doubt."""
    if grid.is_empty():
        return np.arange(0)
    first = grid.to_series()
    blank = ~first.is_between(pl.lit("!"), pl.lit("~")).fill_null(False).to_numpy()  # quicker than stripping
    for cells in grid:
        doubtful = np.flatnonzero(blank)
        if not len(doubtful):
            break
        blank[doubtful] = (cells.gather(doubtful).str.strip_chars().fill_null("") == "").to_numpy()
    return np.flatnonzero(~blank)
