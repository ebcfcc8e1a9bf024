"""What the first pass over a table learns of each column, from which the column's type is recognised."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from centroidal.core.checks import LARGEST_EXACT_INTEGER
from centroidal.core.errors import InputError
from centroidal.io.reading import spelling
from centroidal.io.reading.vectors import holds_vectors
from centroidal.io.table import Table
from centroidal.tables.columns.names import name_words
from centroidal.tables.columns.statistics import exact_sum, weighted_sum
from centroidal.tables.columns.values import ColumnValues, name_categories

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: The patterns whose matches are counted in columns of text.
PATTERNS = {
    "date": (
        rf"(?i)^(?:\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}(?:$|[ T,])|\d{{4}}-\d\d$|\d{{1,2}}:\d\d"
        rf"|\d{{1,2}}[-. ]+{MONTH}[-., ]+\d\d|{MONTH}[-. ]+\d{{1,2}}\b)"
    ),
    # "5 kg", or "£5" read in the wrong encoding.
    "unit": r"^(?:[^\x00-\x7f]{1,2}\s?-?\d[\d.,]*|-?\d[\d.,]*\s?[^\d\s.,]{1,5})$",
    "word": r"\S+",
}
#: A column's different values are listed up to this many, and its text only if a sample has at most so many.
LISTED_VALUES, SAMPLED_SPELLINGS = 2000, 100


class NumberSummary(NamedTuple):
    """The numbers in a column's filled cells."""

    filled: int
    low: float
    high: float
    log_unit: float  # the smallest magnitude but zero, or 1 if that is less
    weight: Fraction
    total: Fraction  # weighted
    is_whole: bool
    is_rising: bool
    smallest: np.ndarray  # the first of the different values; from a sample, unless they are whole
    distinct_by_chunk: int  # the sum over the chunks

    @classmethod
    def of(cls, numbers: np.ndarray, weights: np.ndarray | None) -> NumberSummary:
        sample = numbers[:: len(numbers) // spelling.SAMPLE_SIZE + 1]
        is_whole = bool((sample == np.rint(sample)).all() and (numbers == np.rint(numbers)).all())
        distinct = np.unique(numbers if is_whole else sample)
        magnitudes = np.abs(numbers)
        magnitudes[magnitudes == 0] = 1
        return cls(
            len(numbers),
            float(numbers.min()),
            float(numbers.max()),
            float(magnitudes.min(initial=1.0)),
            Fraction(len(numbers)) if weights is None else exact_sum(weights),
            weighted_sum(numbers, weights),
            is_whole,
            is_whole and np.array_equal(distinct, numbers),
            distinct[:LISTED_VALUES].copy(),
            len(distinct),
        )

    def merge(self, later: NumberSummary) -> NumberSummary:
        return NumberSummary(
            self.filled + later.filled,
            min(self.low, later.low),
            max(self.high, later.high),
            min(self.log_unit, later.log_unit),
            self.weight + later.weight,
            self.total + later.total,
            self.is_whole and later.is_whole,
            self.is_rising and later.is_rising and self.high < later.low,
            np.union1d(self.smallest, later.smallest)[:LISTED_VALUES],
            self.distinct_by_chunk + later.distinct_by_chunk,
        )

    @property
    def distinct(self) -> float:
        """The count of different whole numbers: exact for few, and an upper bound for many."""
        if len(self.smallest) < LISTED_VALUES:
            return len(self.smallest)
        return min(self.distinct_by_chunk, self.high - self.low + 1)


@dataclass(frozen=True)
class ColumnSummary:
    """One column over all rows. The counts of kinds of text are estimated from a sample of each chunk."""

    name: str
    rows: int
    is_index: bool
    is_earlier_distance: bool
    storage: Literal["empty", "scalar", "vector", "time", "other"]
    present: float = 0.0  # the cells that are neither empty nor a word for "missing"
    matches: Counter[str] = field(default_factory=Counter)  # of "number", and of each of the `PATTERNS`
    spellings: Counter[str] | None = field(default_factory=Counter)  # None if there are too many
    all_differ: bool = True  # whether no sample of the text has a repeat
    lengths: frozenset[int] = frozenset()  # of the sampled numbers, as typed
    has_leading_zero: bool = False
    is_blurred: bool = False  # whether float64 cannot tell its integers apart
    number_summary: NumberSummary | None = None
    number_error: str | None = None  # about the first cell that is no number

    def merge(self, later: ColumnSummary) -> ColumnSummary:
        spellings = None
        if self.spellings is not None and later.spellings is not None:
            spellings = self.spellings + later.spellings
        numbers = self.number_summary or later.number_summary
        if self.number_summary and later.number_summary:
            numbers = self.number_summary.merge(later.number_summary)
        return replace(
            self,
            rows=self.rows + later.rows,
            storage=later.storage if self.storage == "empty" else self.storage,
            present=self.present + later.present,
            matches=self.matches + later.matches,
            spellings=spellings if spellings is None or len(spellings) <= LISTED_VALUES else None,
            all_differ=self.all_differ and later.all_differ,
            lengths=self.lengths | later.lengths,
            has_leading_zero=self.has_leading_zero or later.has_leading_zero,
            is_blurred=self.is_blurred or later.is_blurred,
            number_summary=numbers,
            number_error=self.number_error or later.number_error,
        )

    @cached_property
    def words(self) -> list[str]:
        """The words of the column's name."""
        return name_words(self.name)

    def per_cell(self, pattern: str) -> float:
        """Average the matches of "number", or of one of the `PATTERNS`, over the cells that are present."""
        return self.matches[pattern] / self.present if self.present else 0.0

    @property
    def is_numeric(self) -> bool:
        return self.per_cell("number") >= 0.5

    @property
    def numbers(self) -> NumberSummary | None:
        """The numbers of a numeric column. A cell that is no number is an error from here on."""
        if not self.is_numeric:
            return None
        if self.number_error:
            raise InputError(self.number_error)
        return self.number_summary

    @cached_property
    def categories(self) -> Counter[str] | None:
        """The cells in each category of a column of text. None for numbers, and for too many values."""
        if self.is_numeric or self.spellings is None:
            return None
        counts: Counter[str] = Counter()
        for typed, category in name_categories(self.spellings).items():
            counts[category] += self.spellings[typed]
        return counts

    @property
    def is_prose(self) -> bool:
        return self.per_cell("word") > 4.5


def summarise(values: ColumnValues, name: str, weights: np.ndarray | None) -> ColumnSummary:
    """Summarise one column of one chunk."""
    table, cells = values.table, values.table.cells[name]
    summary = ColumnSummary(
        name, len(cells), name in table.index_columns, _is_earlier_distance(table, name), _storage_of(cells)
    )
    if summary.storage != "scalar":
        return summary
    if cells.dtype.is_numeric():
        filled = cells.count()
        summary = replace(summary, present=filled, matches=Counter(number=filled), spellings=None)
    else:
        summary = _summarise_text(summary, values)
    if not summary.is_numeric:
        return summary
    try:
        numbers, weights = values.filled_numbers(name, weights)
    except InputError as error:
        return replace(summary, number_error=str(error))
    if not len(numbers):
        return summary
    number_summary = NumberSummary.of(numbers, weights)
    is_large = max(-number_summary.low, number_summary.high) >= LARGEST_EXACT_INTEGER
    is_blurred = is_large and values.reader.blurs_integers(pl.Series(name, numbers))
    return replace(summary, is_blurred=is_blurred, number_summary=number_summary)


def _storage_of(cells: pl.Series) -> Literal["empty", "scalar", "vector", "time", "other"]:
    if not cells.count():
        return "empty"
    if holds_vectors(cells):
        return "vector"
    if cells.dtype.is_temporal():
        return "time"
    return "other" if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object) else "scalar"


def _is_earlier_distance(table: Table, name: str) -> bool:
    position = table.cells.get_column_index(name) if re.fullmatch(r"distance(_\d+)?", name) else 0
    return position > 0 and table.cells.columns[position - 1] == name.replace("distance", "cluster")


def _summarise_text(summary: ColumnSummary, values: ColumnValues) -> ColumnSummary:
    table, name = values.table, summary.name
    cells = values.text(name)
    sample = spelling.sample(cells)
    summary = replace(
        summary,
        spellings=values.spellings(name) if sample.n_unique() <= SAMPLED_SPELLINGS else None,
        lengths=frozenset(sample.str.len_bytes().unique()),
        has_leading_zero=sample.str.contains(r"^0[0-9]{2,}$").any(),
    )
    if name in table.plain_numbers:
        return replace(summary, present=cells.count(), matches=Counter(number=cells.count()))
    if not spelling.tidy(sample).count():  # nearly all missing, so only the whole column can tell
        sample = cells.drop_nulls()
    text = spelling.tidy(sample)
    is_number = spelling.looks_numeric(text) & (table.cells[name].dtype == pl.String)
    counts = {key: text.str.count_matches(pattern).sum() for key, pattern in PATTERNS.items()}
    counts["number"] = is_number.sum()
    step = cells.count() / len(sample)
    summary = replace(
        summary,
        present=step * text.count(),
        matches=Counter({key: step * float(count) for key, count in counts.items()}),
        all_differ=text.drop_nulls().n_unique() == text.count(),
    )
    if summary.is_numeric or not summary.present:
        return summary
    word = sample.filter(text.is_not_null() & ~is_number)[0]
    place = table.where(name, (cells == word).arg_true()[0])
    problem = "is not a number, unlike most of the column. Correct it, or leave the column out with --ignore"
    return replace(summary, number_error=f"{place}: {word[:60]!r} {problem}.")
