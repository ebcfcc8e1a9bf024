"""What the first pass over a table learns of each column, from which the column's type is recognised."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from centroidal.core.checks import LARGEST_EXACT_INTEGER
from centroidal.core.errors import InputError
from centroidal.core.hashing import sample_systematically
from centroidal.core.options import option
from centroidal.io.reading import spelling
from centroidal.io.reading.vectors import holds_vectors
from centroidal.io.table import Table
from centroidal.tables.columns.names import name_words
from centroidal.tables.columns.values import ColumnValues, name_categories

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
#: The patterns whose matches are counted in columns of text.
PATTERNS = {
    "date": (
        rf"(?i)^(?:\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}(?:$|[ T,])|\d{{4}}-\d\d$|\d{{1,2}}:\d\d"
        rf"|\d{{1,2}}[-. ]+{MONTH}[-., ]+\d\d|{MONTH}[-. ]+(?:\d{{1,2}}|\d{{4}})\b)"
    ),
    "clock": r"^\d{1,2}:\d\d",
    "day_and_month": r"^\d{1,2}[-/.]\d{1,2}[-/.]\d\d",
    "day_first": r"^(?:(?:1[3-9]|[23]\d)[-/]\d{1,2}[-/]|\d{1,2}\.\d{1,2}\.)\d\d",
    "month_first": r"^\d{1,2}[-/](?:1[3-9]|[23]\d)[-/]\d\d",
    # "5 kg", or "£5" read in the wrong encoding.
    "unit": r"^(?:[^\x00-\x7f]{1,2}\s?-?\d[\d.,]*|-?\d[\d.,]*\s?[^\d\s.,]{1,5})$",
    "word": r"\S+",
}
#: A column's different values are listed up to this many, and its text only if a sample has at most so many.
LISTED_VALUES, SAMPLED_SPELLINGS, SAMPLED_NUMBERS = 2000, 250, 50
#: With more of its cells empty than this, a column's blanks may mean something.
FEW_BLANKS = 0.05

Storage = Literal["empty", "scalar", "vector", "time", "duration", "other"]


class NumberSummary(NamedTuple):
    """The numbers in a column's filled cells."""

    filled: int
    low: float
    high: float
    log_unit: float  # the smallest magnitude but zero, or 1 if that is less
    is_whole: bool
    smallest: np.ndarray  # the first of the different values; from a sample, unless they are whole
    counts: np.ndarray  # of each of those
    distinct_by_chunk: int  # the sum over the chunks

    @classmethod
    def of(cls, numbers: np.ndarray) -> NumberSummary:
        sample = numbers[:: len(numbers) // spelling.SAMPLE_SIZE + 1]
        is_whole = bool((sample == np.rint(sample)).all() and (numbers == np.rint(numbers)).all())
        distinct, counts = np.unique(numbers if is_whole else sample, return_counts=True)
        magnitudes = np.abs(numbers)
        magnitudes[magnitudes == 0] = 1
        return cls(
            len(numbers),
            float(numbers.min()),
            float(numbers.max()),
            float(magnitudes.min(initial=1.0)),
            is_whole,
            distinct[:LISTED_VALUES].copy(),
            counts[:LISTED_VALUES].copy(),
            len(distinct),
        )

    def merge(self, later: NumberSummary) -> NumberSummary:
        distinct, places = np.unique(np.append(self.smallest, later.smallest), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, later.counts))
        return NumberSummary(
            self.filled + later.filled,
            min(self.low, later.low),
            max(self.high, later.high),
            min(self.log_unit, later.log_unit),
            self.is_whole and later.is_whole,
            distinct[:LISTED_VALUES],
            counts[:LISTED_VALUES],
            self.distinct_by_chunk + later.distinct_by_chunk,
        )

    def thinned(self, most: int) -> np.ndarray:
        """List up to `most` of the numbers in order, if they are whole and few differ. Otherwise none."""
        if not self.is_whole or len(self.smallest) == LISTED_VALUES:
            return np.empty(0)
        return self.smallest[sample_systematically(self.counts, min(self.filled, most))]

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
    is_earlier_output: bool  # whether it is among the columns that an earlier clustering added
    storage: Storage
    order: tuple[str, ...] = ()  # the categories, if the column's type orders them
    vector_length: int = 0  # of the first list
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
            vector_length=self.vector_length or later.vector_length,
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
    def spelled_categories(self) -> Counter[str] | None:
        """The cells with each value, in its most common spelling. None if they were not listed."""
        if self.spellings is None:
            return None
        counts: Counter[str] = Counter()
        for typed, category in name_categories(self.spellings).items():
            counts[category] += self.spellings[typed]
        return counts

    @property
    def categories(self) -> Counter[str] | None:
        """The cells in each category of a column of text. None for numbers, and for too many values."""
        return None if self.is_numeric else self.spelled_categories

    @property
    def category_names(self) -> tuple[str, ...] | None:
        """The different values of a column of text or of whole numbers. None if there are too many."""
        if self.spelled_categories is not None:
            return tuple(sorted(self.spelled_categories))
        if self.numbers and self.numbers.is_whole:
            return tuple(sorted(str(int(number)) for number in self.numbers.smallest))
        return None

    @property
    def has_blanks(self) -> bool:
        filled = self.numbers.filled if self.numbers else (self.categories or Counter()).total()
        return filled <= (1 - FEW_BLANKS) * self.rows

    @property
    def is_prose(self) -> bool:
        return self.per_cell("word") > 4.5


def summarise(values: ColumnValues, name: str) -> ColumnSummary:
    """Summarise one column of one chunk."""
    table, cells = values.table, values.table.cells[name]
    summary = ColumnSummary(
        name, len(cells), name in table.index_columns, _is_earlier_output(table, name), _storage_of(cells)
    )
    if summary.storage == "vector":
        lengths = cells.arr.len() if cells.dtype == pl.Array else cells.list.len()
        return replace(summary, vector_length=lengths.filter(lengths > 0).first() or 0)  # type: ignore[arg-type]
    if isinstance(cells.dtype, pl.Enum):
        summary = replace(summary, order=tuple(cells.dtype.categories))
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
        numbers = values.numbers(name)
    except InputError as error:
        return replace(summary, number_error=str(error))
    if (is_gap := np.isnan(numbers)).any():
        numbers = numbers[~is_gap]
    if not len(numbers):
        return summary
    number_summary = NumberSummary.of(numbers)
    is_large = max(-number_summary.low, number_summary.high) >= LARGEST_EXACT_INTEGER
    is_blurred = is_large and values.reader.blurs_integers(pl.Series(name, numbers))
    return replace(summary, is_blurred=is_blurred, number_summary=number_summary)


def _storage_of(cells: pl.Series) -> Storage:
    if not cells.count():
        return "empty"
    if holds_vectors(cells):
        return "vector"
    if cells.dtype.is_temporal():
        return "duration" if cells.dtype in (pl.Duration, pl.Time) else "time"
    return "other" if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object) else "scalar"


def _is_earlier_output(table: Table, name: str) -> bool:
    match = re.fullmatch(r"(?:cluster|distance|cluster_name)(_\d+|)", name)
    return match is not None and {f"cluster{match[1]}", f"distance{match[1]}"} <= set(table.cells.columns)


def _summarise_text(summary: ColumnSummary, values: ColumnValues) -> ColumnSummary:
    table, name = values.table, summary.name
    cells = values.text(name)
    sample = spelling.sample(cells)
    most_listed = SAMPLED_NUMBERS if name in table.plain_numbers else SAMPLED_SPELLINGS
    summary = replace(
        summary,
        spellings=values.spellings(name) if sample.n_unique() <= most_listed else None,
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
    problem = (
        f"is not a number, unlike most of the column. Correct it, declare it in {option('missing')}, "
        f"or leave the column out with {option('ignore')}"
    )
    return replace(summary, number_error=f"{place}: {word[:60]!r} {problem}.")
