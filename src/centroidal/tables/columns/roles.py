"""Tells measurements from IDs, codes, dates and text, by a column's name and values."""

import re

import polars as pl

from centroidal.io.reading import spelling
from centroidal.io.reading.layout import YEARS
from centroidal.io.reading.vectors import holds_vectors
from centroidal.tables.columns.names import name_words
from centroidal.tables.columns.plan import Column
from centroidal.tables.columns.values import ColumnValues

ID_WORDS = {"id", "uuid", "guid", "zip", "zipcode", "postcode", "phone", "ssn", "sku", "isbn"}
ID_NAMES = {"index", "idx", "row", "rowid", "unnamed 0", "index level 0", "postal code", "zip code"}
SERIAL_WORDS = {"number", "no", "nr", "num", "#", "code", "key"}
CATEGORY_WORDS = {
    *("category", "class", "cluster", "code", "group", "kind"),
    *("label", "segment", "status", "target", "type"),
    *("channel", "city", "country", "department", "gender", "region", "sex", "species", "state", "zone"),
}
DATE_WORDS = {"date", "timestamp", "datetime"}
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    rf"(?i)^(?:\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}(?:$|[ T,])|\d{{4}}-\d\d$|\d{{1,2}}:\d\d"
    rf"|\d{{1,2}}[-. ]+{MONTH}[-., ]+\d\d|{MONTH}[-. ]+\d{{1,2}}\b)"
)
# "5 kg", or "£5" read in the wrong encoding.
WITH_UNIT = r"^(?:[^\x00-\x7f]{1,2}\s?-?\d[\d.,]*|-?\d[\d.,]*\s?[^\d\s.,]{1,5})$"
UNKNOWN_UNIT = "numbers with a unit or an unknown sign"
# With more values than this, a category says little about a cluster.
MAX_CATEGORIES = 50
# In fewer rows than this, measurements often happen to be consecutive or to take two values.
PATTERN_ROWS = 20
TWO_VALUES = "two values, like yes and no"


def detect_role(values: ColumnValues, name: str) -> Column:
    """The role of a column that no option mentions."""
    role, reason = _role_and_reason(values, name)
    if name in values.table.index_columns and (role == "number" or reason == TWO_VALUES):
        role, reason = "id", "the table's row index"
    return Column(name, role, reason)


def _role_and_reason(values: ColumnValues, name: str) -> tuple[str, str]:
    cells, words = values.table.cells[name], name_words(name)
    if not cells.count():
        return "empty", "no values"
    if holds_vectors(cells):
        return "embedding", "lists of numbers"
    if cells.dtype.is_temporal():
        return "date", "dates or times"
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return "other", "neither numbers nor text"
    if ID_WORDS.intersection(words[-1:]) or words[:1] == ["id"] or " ".join(words) in ID_NAMES:
        return "id", "named like an identifier"
    if _is_earlier_distance(name, values.table.cells):
        return "other", "the distance from an earlier clustering"
    share = values.reader.share(name)
    if share < 0.5:
        role, reason = _text_role(values, name)
        return role, reason + (f"; only {share:.0%} of its cells are numbers" if share >= 0.01 else "")
    if cells.dtype == pl.String and _has_leading_zeros(cells):
        return "id", "codes with leading zeros"
    if values.reader.blurs_integers(values.numbers(name)):
        return "id", "integers past 2**53, too close together for float64"
    return _number_role(values.numbers(name), words)


def _is_earlier_distance(name: str, frame: pl.DataFrame) -> bool:
    position = frame.get_column_index(name) if re.fullmatch(r"distance(_\d+)?", name) else 0
    return position > 0 and frame.columns[position - 1] == name.replace("distance", "cluster")


def _has_leading_zeros(cells: pl.Series) -> bool:
    text = spelling.sample(cells)
    return text.str.contains(r"^0[0-9]{2,}$").any() and text.str.len_bytes().n_unique() == 1


def _number_role(column: pl.Series, words: list[str]) -> tuple[str, str]:
    numbers = column.drop_nulls()
    if numbers.is_empty():
        return "empty", "no values"
    if numbers.min() == numbers.max():
        return "constant", "the same in every filled cell"
    if len(numbers) < len(column) / 2:
        return "empty", f"filled in only {len(numbers):,} of {len(column):,} rows"
    if DATE_WORDS.intersection(words[:1] + words[-1:]) and "to" not in words and (numbers > 10_000).all():
        return "date", "dates written as numbers"
    if (spelling.sample(numbers) % 1 == 0).all() and (numbers % 1 == 0).all():
        return _whole_number_role(numbers, words)
    return "number", "numbers"


def _whole_number_role(numbers: pl.Series, words: list[str]) -> tuple[str, str]:
    array = numbers.to_numpy()
    rows, distinct, low, high = len(numbers), numbers.n_unique(), array.min(), array.max()
    last = words[-1] if words else ""
    if words in (["year"], ["yr"]) and low >= YEARS.start and high < YEARS.stop:
        return "date", "years"
    if last in SERIAL_WORDS and distinct > max(rows / 4, 2):
        return "id", "a serial number, by its name and its many values"
    counts_up = distinct == rows and high - low < 1.1 * rows
    if counts_up and (rows >= PATTERN_ROWS or last.endswith("id")):
        return "id", "a running number, different in every row"
    if last.endswith("id") and distinct == rows and numbers.is_sorted():
        return "id", "named like an identifier, and rising from row to row"
    if distinct <= min(MAX_CATEGORIES, rows / 2) and last in CATEGORY_WORDS:
        return "category", f"{distinct} codes, by its name"
    if distinct == 2 and high - low == 1 and rows >= PATTERN_ROWS:
        return "category", TWO_VALUES
    return "number", "numbers"


def _text_role(values: ColumnValues, name: str) -> tuple[str, str]:
    text = spelling.tidy(spelling.sample(values.table.cells[name])).drop_nulls()
    if text.str.contains(DATE).sum() > 0.8 * len(text):
        return "date", "dates or times"
    if text.str.contains(WITH_UNIT).sum() > 0.8 * len(text) and text.n_unique() > min(5, len(text) / 2):
        return "text", UNKNOWN_UNIT
    if text.n_unique() <= 2 * MAX_CATEGORIES:  # the sample spares a pass over a long column of free text
        text = values.categories(name).drop_nulls()
    distinct = text.n_unique()
    is_prose = text.str.count_matches(r"\S+").sum() > 4.5 * len(text)
    if not distinct:
        return "empty", "no values"
    if distinct == 1 and len(text) > 0.95 * len(values.table):
        return "constant", "the same in every filled cell"
    if distinct <= min(MAX_CATEGORIES, max(len(text) / 2, 1)) and not (
        is_prose and len(text) < len(values.table) / 2
    ):
        return "category", f"{distinct} different values" if distinct > 1 else "one value, or nothing"
    if distinct == len(text) and not is_prose:
        return "id", "text that differs in every row"
    return "text", "free text" if is_prose else "text with too many different values for a category"
