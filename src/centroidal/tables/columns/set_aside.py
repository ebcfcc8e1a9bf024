"""The types of column that shape no cluster: identifiers, dates, free text and the like."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from centroidal.io.table import YEARS, Table
from centroidal.tables.columns.base import Column

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary

ID_WORDS = {"id", "uuid", "guid", "zip", "zipcode", "postcode", "phone", "ssn", "sku", "isbn"}
ID_NAMES = {"index", "idx", "row", "rowid", "unnamed 0", "index level 0", "postal code", "zip code"}
SERIAL_WORDS = {"number", "no", "nr", "num", "#", "code", "key"}
DATE_WORDS = {"date", "timestamp", "datetime"}
#: In fewer rows than this, measurements often happen to be consecutive or to take two values.
PATTERN_ROWS = 20
#: A column holds dates, or numbers with a unit, if more than this share of its cells do.
MOST_CELLS = 0.8


def text_reason(summary: ColumnSummary, reason: str) -> str:
    """Add to the reason for a column of text how many of its cells are numbers, if some are."""
    share = summary.per_cell("number")
    return f"{reason}; only {share:.0%} of its cells are numbers" if share >= 0.01 else reason


class IgnoredColumn(Column):
    role = "ignored"


class WeightColumn(Column):
    role = "weight"


class OtherColumn(Column):
    role = "other"
    is_shown = False

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        if summary.storage == "other":
            return cls(summary.name, "neither numbers nor text")
        if summary.storage == "scalar" and summary.is_earlier_distance:
            return cls(summary.name, "the distance from an earlier clustering")
        return None


class IdColumn(Column):
    """An identifier by its name or its spelling, whatever else its cells hold."""

    role = "id"

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        words = summary.words
        if summary.storage != "scalar":
            return None
        if ID_WORDS.intersection(words[-1:]) or words[:1] == ["id"] or " ".join(words) in ID_NAMES:
            return cls(summary.name, "named like an identifier")
        if summary.is_numeric and summary.has_leading_zero and len(summary.lengths) == 1:
            return cls(summary.name, "codes with leading zeros")
        if summary.is_numeric and summary.is_blurred:
            return cls(summary.name, "integers past 2**53, too close together for float64")
        return None


class ConstantColumn(Column):
    role = "constant"
    is_shown = False

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        reason, categories = "the same in every filled cell", summary.categories
        if summary.numbers and summary.numbers.low == summary.numbers.high:
            return cls(summary.name, reason)
        if categories and len(categories) == 1 and categories.total() > 0.95 * summary.rows:
            return cls(summary.name, text_reason(summary, reason))
        return None


class EmptyColumn(Column):
    role = "empty"
    is_shown = False

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        numbers = summary.numbers
        if numbers and numbers.filled < summary.rows / 2:
            return cls(summary.name, f"filled in only {numbers.filled:,} of {summary.rows:,} rows")
        has_values = numbers if summary.is_numeric else summary.present or summary.categories
        return None if has_values or summary.storage == "time" else cls(summary.name, "no values")


class DateColumn(Column):
    role = "date"

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        numbers, words = summary.numbers, summary.words
        if numbers is None:
            is_date = summary.storage == "time" or summary.per_cell("date") > MOST_CELLS
            return cls(summary.name, text_reason(summary, "dates or times")) if is_date else None
        if numbers.low == numbers.high or numbers.filled < summary.rows / 2:
            return None
        if DATE_WORDS.intersection(words[:1] + words[-1:]) and "to" not in words and numbers.low > 10_000:
            return cls(summary.name, "dates written as numbers")
        are_years = numbers.is_whole and numbers.low >= YEARS.start and numbers.high < YEARS.stop
        return cls(summary.name, "years") if are_years and words in (["year"], ["yr"]) else None


class SerialColumn(IdColumn):
    """Whole numbers that identify the rows."""

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        numbers = summary.numbers
        if numbers is None or not numbers.is_whole:
            return None
        rows, last_word = numbers.filled, "".join(summary.words[-1:])
        if last_word in SERIAL_WORDS and numbers.distinct > max(rows / 4, 2):
            return cls(summary.name, "a serial number, by its name and its many values")
        counts_up = numbers.distinct == rows and numbers.high - numbers.low < 1.1 * rows
        if counts_up and (rows >= PATTERN_ROWS or last_word.endswith("id")):
            return cls(summary.name, "a running number, different in every row")
        if last_word.endswith("id") and numbers.is_rising:
            return cls(summary.name, "named like an identifier, and rising from row to row")
        return None


class UniqueTextColumn(IdColumn):
    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        counts = summary.categories
        all_differ = summary.all_differ if counts is None else len(counts) == counts.total()
        if all_differ and not summary.is_prose:
            return cls(summary.name, text_reason(summary, "text that differs in every row"))
        return None


class TextColumn(Column):
    role = "text"

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        reason = "free text" if summary.is_prose else "text with too many different values for a category"
        return cls(summary.name, text_reason(summary, reason))


class UnitColumn(TextColumn):
    """Numbers with a unit, such as "5 kg"."""

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        is_varied = summary.categories is None or len(summary.categories) > min(5, summary.present / 2)
        if not summary.is_numeric and summary.per_cell("unit") > MOST_CELLS and is_varied:
            return cls(summary.name, text_reason(summary, "numbers with a unit or an unknown sign"))
        return None

    def advise(self, summary: ColumnSummary, first: Table) -> str:
        return (
            f"Column {self.name!r} was set aside: it holds numbers with a unit or an unknown sign. "
            "To use it, remove the unit."
        )
