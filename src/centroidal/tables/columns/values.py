"""The values of a chunk's columns as numbers, categories, days, vectors or weights."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.errors import parsing
from centroidal.io.reading import spelling
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.totals import without_totals
from centroidal.io.reading.vectors import read_vectors, refuse_cells
from centroidal.io.table import Table
from centroidal.tables.columns.dates import to_days
from centroidal.tables.columns.ordering import NO_ANSWER


def category_key(text: pl.Series) -> pl.Series:
    """What the spellings of one category share: "Biscoe" and "BISCOE.", or 1 and 1.0."""
    return text.str.to_lowercase().str.strip_suffix(".").str.replace(r"^(-?[0-9]+)[.,]0+$", "${1}")


def name_categories(spellings: Counter[str]) -> dict[str, str]:
    """Map each spelling that is not a word for "missing" to the most common spelling of its category."""
    ranked = sorted(spellings, key=lambda typed: (spellings[typed], typed), reverse=True)
    text = _tidy_categories(ranked)
    usual: dict[str, str] = {}
    return {
        typed: usual.setdefault(key, tidy)
        for typed, tidy, key in zip(ranked, text, category_key(text), strict=True)
        if tidy is not None
    }


def _tidy_categories(spellings: Iterable[str]) -> pl.Series:
    typed = pl.Series(list(spellings), dtype=pl.String)
    # "None" is a fair answer to many questions, so here it is a category like any other.
    return spelling.tidy(typed).zip_with(typed.str.to_lowercase() != "none", typed)


def _blank_codes(table: Table, missing: Mapping[str, Sequence[str]]) -> Table:
    """Empty the cells that hold one of their column's codes, as that text or as that number."""
    if not missing:
        return table
    blanked, stored = [], dict(table.stored_numbers)
    for name, typed in missing.items():
        cells, codes = table.cells[name], pl.Series(typed).str.to_lowercase()
        numbers = codes.cast(pl.Float64, strict=False).drop_nulls().to_list()
        if cells.dtype.is_numeric():
            is_code = cells.cast(pl.Float64).is_in(numbers)
        elif cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            text = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
            values = text.str.replace(r",(0{1,2})$", ".${1}").cast(pl.Float64, strict=False)
            is_code = text.is_in(codes.to_list()) | values.is_in(numbers)
        else:
            continue
        kept = pl.when(~is_code.fill_null(False))
        blanked.append(kept.then(cells).alias(name))
        if name in stored:
            stored[name] = pl.select(kept.then(stored[name])).to_series()
    return replace(table, frame=table.cells.with_columns(blanked), stored_numbers=stored)


class ColumnValues:
    """The columns of one chunk, each parsed at most once."""

    def __init__(self, table: Table, missing: Mapping[str, Sequence[str]]) -> None:
        """`missing` has the codes that the user has declared, by column."""
        table, self.is_data = without_totals(table)
        self.table = _blank_codes(table, missing)
        self.reader = NumberReader(self.table)
        self._numbers: dict[str, np.ndarray] = {}
        self._days: dict[str, np.ndarray] = {}
        self._spellings: dict[str, Counter[str]] = {}
        self._places: dict[tuple[str, ...], tuple[np.ndarray, frozenset[str]]] = {}

    def numbers(self, name: str) -> np.ndarray:
        """Read a column as float64, NaN where missing."""
        if name not in self._numbers:
            try:
                numbers = self.reader.read(name)
            except InputError:
                if not self._blank_no_answers(name):
                    raise
                numbers = self.reader.read(name)
            self._numbers[name] = numbers.to_numpy()
        return self._numbers[name]

    def _blank_no_answers(self, name: str) -> bool:
        """Make the reader pass over words such as "refused" in a column of numbers. Says if there are any."""
        cells = self.table.cells[name]
        if cells.dtype != pl.String:
            return False
        is_word = cells.str.strip_chars().str.contains(f"(?i)^(?:{NO_ANSWER.pattern})$").fill_null(False)
        if not len(rows := is_word.arg_true()):
            return False
        frame = self.reader.table.cells.with_columns(cells.set(is_word, None))
        self.reader.table = replace(self.reader.table, frame=frame)
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        place = self.table.row_label(rows[0])
        self.reader.notes.append(
            f"Column {name!r} has words for no answer, read as missing: {cells[rows[0]]} at {place}{more}."
        )
        return True

    def days(self, name: str, day_first: bool) -> np.ndarray:
        """Read a column of dates or times as days, NaN where missing."""
        if name not in self._days:
            days = to_days(self.table.cells[name], day_first)
            if not self.table.cells[name].dtype.is_temporal():
                is_unread = days.is_null() & spelling.tidy(self.text(name)).is_not_null()
                self.refuse(name, is_unread.to_numpy(), "the cell is not a date such as 2024-01-31")
            self._days[name] = days.to_numpy()
        return self._days[name]

    def sign(self, name: str) -> str | None:
        """Give the currency or percent sign of a column that was read: "" for none, None if nothing tells."""
        if name not in self._numbers or not (np.abs(self._numbers[name]) > 0).any():
            return None
        return self.reader.signs.get(name, "")

    def text(self, name: str) -> pl.Series:
        with parsing(f"{self.table.name}, column {name!r} does not hold categories", "Save it as text."):
            return self.table.cells[name].cast(pl.String)

    def spellings(self, name: str) -> Counter[str]:
        """Count the cells with each text, as it was typed."""
        if name not in self._spellings:
            counts = self.text(name).alias("typed").drop_nulls().value_counts()
            self._spellings[name] = Counter(dict(sorted(counts.iter_rows())))
        return self._spellings[name]

    def match_categories(self, name: str, categories: Sequence[str]) -> tuple[np.ndarray, frozenset[str]]:
        """Find each cell's place among the `categories`, or NaN, and the values that are not among them."""
        if (name, *categories) not in self._places:
            known = {key: place for place, key in enumerate(category_key(pl.Series(categories)))}
            typed = list(self.spellings(name))
            text = _tidy_categories(typed)
            keys = category_key(text)
            places = np.array([*(known.get(key, np.nan) for key in keys), np.nan], np.float32)
            unseen = frozenset(
                value for value, key in zip(text, keys, strict=True) if value and key not in known
            )
            codes = self.text(name).cast(pl.Enum(typed)).to_physical().cast(pl.Int64).fill_null(len(typed))
            self._places[name, *categories] = places[codes.to_numpy()], unseen
        return self._places[name, *categories]

    def vectors(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return read_vectors(self.table, name)

    def weights(self, name: str | None) -> np.ndarray | None:
        if name is None:
            return None
        weights = self.numbers(name)
        self.refuse(name, ~(weights >= 0), "a weight must be a number, zero or more")
        return weights

    def refuse(self, name: str, invalid: np.ndarray, problem: str) -> None:
        refuse_cells(self.table, name, invalid, problem)
