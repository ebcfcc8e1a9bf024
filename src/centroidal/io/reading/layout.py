"""Finds the table in a grid of text cells: below any title, with or without column names."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.reading import spelling
from centroidal.io.table import YEARS, ReadOptions, unique_names

# The column names are looked for among this many filled rows.
TOP_ROWS = 100


@dataclass(frozen=True)
class Layout:
    """Which part of a grid is the table."""

    header_index: int | None
    rows: np.ndarray  # grid indices of the data rows
    names: dict[str, str]  # from grid column to table column, without columns that hold nothing at all
    header: tuple[str, ...]
    notes: tuple[str, ...]

    def cut(self, grid: pl.DataFrame) -> pl.DataFrame:
        """The table's rows and columns, under their names."""
        first, count = int(self.rows[0]), len(self.rows)
        body = grid.slice(first, count) if self.rows[-1] - first + 1 == count else grid[self.rows]
        return body.select(pl.col(old).alias(new) for old, new in self.names.items())


def find_layout(grid: pl.DataFrame, source: str, row_word: str, options: ReadOptions) -> Layout:
    """Locate the table. Row i of `grid` is row i + 1 of the source."""
    filled = _filled_rows(grid)
    if not len(filled):
        raise InputError(f"{source} is empty.")
    if options.header_row is None:
        header_index, start = _Top(grid, filled[:TOP_ROWS], source, row_word).locate(options.header)
    elif options.header_row - 1 in filled:
        header_index, start = options.header_row - 1, options.header_row
    else:
        raise InputError(f"{source} has nothing in {row_word} {options.header_row}. Correct --header-row.")
    rows = filled[filled >= start]
    if not len(rows):
        raise InputError(f"{source} has column names but no rows of data.")

    labels = ("",) * grid.width if header_index is None else grid.row(header_index)
    kept = {
        cells.name: label or ""
        for cells, label in zip(grid.slice(start), labels, strict=True)
        if (label or "").strip() or cells.count()
    }
    notes = []
    top = start if header_index is None else header_index
    if top > filled[0]:
        notes.append(f"The table starts at {row_word} {top + 1}; what is above was skipped (--header-row).")
    if header_index is None and options.header is None:
        notes.append(f"No column names were found: {row_word} {top + 1} was read as data (--header).")
    names = dict(zip(kept, unique_names(kept.values()), strict=True))
    return Layout(
        header_index, rows, names, () if header_index is None else tuple(kept.values()), tuple(notes)
    )


def _filled_rows(grid: pl.DataFrame) -> np.ndarray:
    """Indices of the rows with more than spaces. Each column is asked only about rows still in doubt."""
    blank = np.ones(grid.height, dtype=bool)
    for cells in grid:
        doubtful = np.flatnonzero(blank)
        if not len(doubtful):
            break
        blank[doubtful] = (cells.gather(doubtful).str.strip_chars().fill_null("") == "").to_numpy()
    return np.flatnonzero(~blank)


class _Top:
    """The first filled rows of a grid, each cell classed as a number, a word or missing."""

    def __init__(self, grid: pl.DataFrame, indices: np.ndarray, source: str, row_word: str) -> None:
        self.indices, self.source, self.row_word = indices, source, row_word
        text = spelling.tidy(pl.concat(grid[indices].get_columns()))
        shape = (grid.width, len(indices))
        self.values = text.cast(pl.Float64, strict=False).to_numpy().reshape(shape).T
        self.numbers = spelling.looks_numeric(text).to_numpy().reshape(shape).T
        self.words = text.is_not_null().to_numpy().reshape(shape).T & ~self.numbers
        lower = slice(len(indices) // 2, None)
        self.number_columns = self.numbers[lower].sum(axis=0) > self.words[lower].sum(axis=0)
        self.counts = (self.numbers | self.words).sum(axis=1)
        self.wide = self.counts > np.median(self.counts[lower]) / 2

    def locate(self, header: bool | None) -> tuple[int | None, int]:
        """The grid index of the column names, if any, and that of the first row of data."""
        body = self._first_data_row()
        if header is False:
            first = min(body, int(self.wide.argmax()))
            return None, int(self.indices[first])
        names = self._names_above(body)
        if names is None and (header or self._numbers_are_names(body)):
            names = body
        if names is None:
            self._refuse_lone_name(body)
            return None, int(self.indices[body])
        return int(self.indices[names]), int(self.indices[names]) + 1

    def _refuse_lone_name(self, body: int) -> None:
        """A word just above rows of two numbers may name one column with decimal commas."""
        if (
            body
            and self.indices[body] - self.indices[body - 1] == 1
            and self.numbers[body:].sum(1).max() == 2
        ):
            raise InputError(
                f"{self.source}: {self.row_word} {self.indices[body]} names fewer columns than the data has. "
                "Give --no-header if it is a title, or --separator ';' if the commas are decimal marks."
            )

    def _first_data_row(self) -> int:
        numbers = self.numbers[:, self.number_columns].sum(axis=1)
        words = self.words[:, self.number_columns].sum(axis=1)
        is_data = (numbers > words) & (self.wide | ~self.words.any(axis=1))
        # An export detail such as "Rows, 344" passes for data, but column names follow it after a gap.
        after_gap = np.diff(self.indices, prepend=self.indices[0]) > 1
        names = np.flatnonzero(after_gap & (numbers == 0) & (words > 0) & (self.counts == self.counts.max()))
        if len(names) and (self.counts[: names[0]] < self.counts.max()).all():
            is_data[: names[0]] = False
        return int(is_data.argmax()) if is_data.any() else int(self.wide.argmax()) + 1

    def _names_above(self, body: int) -> int | None:
        """The fullest row of those that come just before the data."""
        above = np.flatnonzero(self.wide[:body])
        if not len(above):
            return None
        gaps = np.flatnonzero(np.diff(self.indices[above]) > 1)
        named = above[self.words[above][:, self.number_columns].any(axis=1)]
        if len(gaps) and above[gaps[-1] + 1] in named:
            above = above[gaps[-1] + 1 :]
        numberless = above[~self.numbers[above].any(axis=1)]  # a row of data may have a stray word
        if len(numberless) and self.counts[numberless].max() >= self.counts[above].max() - 1:
            above = numberless
        fullest = above[self.counts[above] == self.counts[above].max()]
        if len(fullest) > 1:
            first, second = self.indices[fullest[:2]] + 1
            raise InputError(
                f"{self.source}: {self.row_word}s {first} and {second} both look like column names. "
                "Choose one with --header-row, and delete any row of units below it."
            )
        return int(fullest[0])

    def _numbers_are_names(self, row: int) -> bool:
        """Whether a row of numbers names the columns, as years do, or the 0, 1, 2... that pandas writes."""
        values = self.values[row:, self.numbers[row]]
        first, rest = values[0], values[1:]
        years = np.asarray(np.isin(values, YEARS).all(axis=1))
        if years[0] and len(rest) and not years[1:].any():
            return True
        if len(first) < 2 or not np.array_equal(first, np.arange(len(first))):
            return False
        if (rest % 1 != 0).any():
            return True
        raise InputError(
            f"{self.source}: {self.row_word} {self.indices[row] + 1} (0, 1...) may be column names or data. "
            "Give --header or --no-header."
        )
