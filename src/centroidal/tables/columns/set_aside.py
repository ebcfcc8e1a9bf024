"""The types of column that shape no cluster: identifiers, dates, free text and the like."""

from __future__ import annotations

import re
from itertools import dropwhile
from typing import TYPE_CHECKING, Self

from centroidal.io.table import YEARS
from centroidal.tables.columns.base import Column

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary

ID_WORDS = {"id", "uuid", "guid", "zip", "zipcode", "postcode", "phone", "ssn", "sku", "isbn"}
ID_NAMES = {"index", "idx", "row", "rowid", "unnamed 0", "index level 0", "postal code", "zip code"}
SERIAL_WORDS = {"number", "no", "nr", "num", "nbr", "#", "code", "key"}
#: Whole numbers under such a name, alone or with one of the `SERIAL_WORDS`, say which one and not how many.
ENTITY_WORDS = {
    *("store", "shop", "branch", "outlet", "site", "plant", "warehouse", "office", "dept", "school", "ward"),
    *("customer", "client", "account", "employee", "patient", "respondent", "subject", "user", "participant"),
    *("order", "invoice", "ticket", "product", "item", "batch", "route", "flight"),
}
DATE_WORDS = {"date", "timestamp", "datetime"}
#: Last words that mark numbers as dates, if they lie where spreadsheets or Unix count these years.
MOMENT_WORDS = {"at", "on", "time", "since", "created", "updated", "joined", "signup", "dob"}
SERIAL_DATES = ((18_000, 55_000), (6e8, 2.6e9), (6e11, 2.6e12))
#: The parts of a date, with their lowest and highest numbers.
DATE_PARTS = {
    **dict.fromkeys(["day", "day of month", "dayofmonth", "dayof month", "dom"], (1, 31)),
    **dict.fromkeys(["weekday", "day of week", "dayofweek", "dow"], (0, 7)),
    **dict.fromkeys(["year", "yr"], (YEARS.start, YEARS.stop)),
    **{"month": (1, 12), "quarter": (1, 4), "week": (1, 53)},
}
#: Before a part of a date, these say of which: "order day". Other words make it a rate: "drinks a day".
EVENT_WORDS = {
    *("order", "purchase", "sale", "invoice", "arrival", "start", "end", "signup", "join"),
    *("birth", "fiscal", "calendar", "date", "contact", "booking", "transaction", "survey"),
}
#: Words that end like "custid", and name no identifier.
NOT_IDS = re.compile(r".*(aid|grid|valid|acid|lipid|fluid|liquid|solid|humid|covid|oid|bid|mid|kid)")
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
        if summary.storage == "scalar" and summary.is_earlier_output and "distance" in summary.words:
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
        numbers = summary.number_summary
        if words[-1:] == ["phone"] and numbers and not (numbers.is_whole and numbers.high >= 1e5):
            return None  # minutes on the phone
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
        """A single mark among blanks, such as 1 or "x", is a tick, and is left to the categories."""
        reason, numbers, categories = "the same in every filled cell", summary.numbers, summary.categories
        if numbers and numbers.low == numbers.high and not (numbers.low == 1 and summary.has_blanks):
            return cls(summary.name, reason)
        if categories and len(categories) == 1 and not summary.has_blanks:
            return cls(summary.name, text_reason(summary, reason))
        return None


class EmptyColumn(Column):
    role = "empty"
    is_shown = False

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        has_values = summary.numbers if summary.is_numeric else summary.present or summary.categories
        return None if has_values else cls(summary.name, "no values")


class DateColumn(Column):
    role = "date"

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        numbers, words = summary.numbers, summary.words
        if numbers is None:
            is_date = summary.storage in ("time", "duration") or summary.per_cell("date") > MOST_CELLS
            return cls(summary.name, text_reason(summary, "dates or times")) if is_date else None
        if numbers.low == numbers.high:
            return None
        named = set() if {"to", "per"}.intersection(words) else set(words)
        in_range = any(low <= numbers.low and numbers.high <= high for low, high in SERIAL_DATES)
        is_serial = (named & DATE_WORDS and numbers.low > 10_000) or (
            in_range and named & MOMENT_WORDS & set(words[-1:])
        )
        if is_serial or holds_compact_dates(summary):
            return cls(summary.name, "dates written as numbers")
        for part, (low, high) in DATE_PARTS.items():
            is_clear = " ".join(dropwhile(EVENT_WORDS.__contains__, words)) == part
            if is_clear and numbers.is_whole and low <= numbers.low and numbers.high <= high:
                return cls(summary.name, "years" if low > 1 else "a part of a date")
        return None


def holds_compact_dates(summary: ColumnSummary) -> bool:
    """Tell whether a column's numbers are dates such as 20240131."""
    numbers = summary.numbers
    if not (
        numbers
        and numbers.is_whole
        and numbers.low // 1e4 >= YEARS.start
        and numbers.high // 1e4 < YEARS.stop
    ):
        return False
    months, days = numbers.smallest // 100 % 100, numbers.smallest % 100
    return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())


class SerialColumn(IdColumn):
    """Whole numbers that identify the rows."""

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        numbers = summary.numbers
        if numbers is None or not numbers.is_whole:
            return None
        rows, last_word = numbers.filled, "".join(summary.words[-1:])
        named = summary.words[:-1] if last_word in SERIAL_WORDS else summary.words
        if len(named) == 1 and named[0] in ENTITY_WORDS and numbers.distinct > 2:
            return cls(summary.name, f"the number of the {named[0]}, by its name")
        if last_word in SERIAL_WORDS and numbers.distinct > max(rows / 4, 2):
            return cls(summary.name, "a serial number, by its name and its many values")
        ends_like_id = last_word.endswith("id") and not NOT_IDS.fullmatch(last_word)
        counts_up = numbers.distinct == rows and numbers.high - numbers.low < 1.1 * rows
        if counts_up and (rows >= PATTERN_ROWS or ends_like_id):
            return cls(summary.name, "a running number, different in every row")
        if ends_like_id and numbers.distinct == rows:
            return cls(summary.name, "named like an identifier, and different in every row")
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

    def advise(self) -> str:
        return (
            f"Column {self.name!r} was set aside: it holds numbers with a unit or an unknown sign. "
            "To use it, remove the unit."
        )
