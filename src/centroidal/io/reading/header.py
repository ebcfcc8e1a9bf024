"""Finds the rows that name a table's columns, and makes one name for each column of them."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.reading import spelling
from centroidal.io.reading.vectors import VECTOR_START
from centroidal.io.table import YEARS

#: What SurveyMonkey and Qualtrics put in the last row of a header.
SURVEY_FILLER = r"""^(?:(?:Open-Ended )?Response$|\{["']ImportId["'])"""
#: The years that name neighbouring columns differ by this much at most.
YEARS_APART = 10
#: A measurement that is not quite a number: "<5", "12 kg".
NEAR_NUMBER = re.compile(r"\W*[0-9][0-9.,]*\s*\S*$")


class HeaderSearch:
    """The first filled rows of a grid, each cell classed as a number, a word or missing.

    The lower half is taken to be data, and shows what each column holds.
    """

    def __init__(
        self, rows: pl.DataFrame, after_gap: np.ndarray, is_ragged: np.ndarray, places: list[str]
    ) -> None:
        self.after_gap, self.places = after_gap, places

        def as_matrix(cells: pl.Series) -> np.ndarray:
            return cells.to_numpy().reshape(rows.width, rows.height).T

        def find_rows(cells: pl.Series, pattern: str) -> np.ndarray:
            return as_matrix(cells.str.contains(pattern).fill_null(False)).sum(axis=1) > 0

        typed = pl.concat(rows.get_columns()).rechunk()
        text = spelling.tidy(typed)
        self.text = as_matrix(text)
        self.values = as_matrix(text.cast(pl.Float64, strict=False))
        self.blanks = as_matrix(typed.str.strip_chars().fill_null("") == "")
        self.numbers = as_matrix(
            spelling.looks_numeric(text) | text.str.contains(VECTOR_START).fill_null(False)
        )
        self.words = as_matrix(text.is_not_null()) & ~self.numbers
        self.has_filler = find_rows(text, SURVEY_FILLER)
        # A comma in a sentence has a space after it, and a sentence ends in a mark.
        is_spaced = find_rows(typed, "^ ")
        self.is_sentence = find_rows(text, r"\w[.:!]$")

        lower = slice(rows.height // 2, None)
        # Separators at the end of a line make no difference.
        ends = (~self.blanks * np.arange(rows.width)).max(axis=1)
        self.is_ragged = is_ragged & (ends != ends[lower][~is_ragged[lower]].max(initial=-1))
        self.is_prose = self.is_ragged | (is_spaced & ~is_spaced[lower].any())
        self.number_columns = self.numbers[lower].sum(axis=0) > self.words[lower].sum(axis=0)
        self.counts = (self.numbers | self.words).sum(axis=1)
        self.usual_count = np.median(self.counts[lower])
        self.wide = (self.counts > self.usual_count / 2) | (
            self.blanks[:, 0] & (self.counts == self.usual_count - 1) & (self.counts > 0)
        )
        # Both count only the cells in columns of numbers.
        self.measures = self.numbers[:, self.number_columns].sum(axis=1)
        self.labels = self.words[:, self.number_columns].sum(axis=1)

    def locate(self, header: bool | None) -> slice:
        """Find the rows of column names, which may be none. Every row after them is data."""
        body = self._first_clear_data()
        start = self._extend_data(body)
        if header is False:
            start = min(start, int((self.wide & ~self.is_ragged).argmax()))
            return slice(start, start)
        head = self._find_head(body)
        if head is None and body < len(self.counts) and (header or self._numbers_are_names(body)):
            head = body
        if head is None:
            self._refuse_lone_name(start)
            return slice(start, start)
        first, stop = head, head + 1
        while first and not self.after_gap[first] and self._names_groups(first - 1):
            first -= 1
        while stop < len(self.counts) - 1 and not self.after_gap[stop] and self._continues(first, stop):
            stop += 1
        return slice(first, stop)

    def _first_clear_data(self) -> int:
        """Find a row that is surely data, with the column names above it if there are any."""
        is_data = (self.measures > self.labels) & (self.wide | ~self.words.any(axis=1)) & ~self.has_filler
        # An export detail such as "Rows, 344" passes for data, but fuller column names follow it.
        names_all = (self.labels == self.number_columns.sum()) & (self.counts >= self.usual_count)
        names = int((names_all & ~self.is_prose).argmax())
        if (self.counts[:names][is_data[:names]] < self.counts[names]).all():
            is_data[:names] = False
        if is_data.any():
            return int(is_data.argmax())
        return int(((self.counts >= self.usual_count) & ~self.is_prose).argmax()) + 1

    def _extend_data(self, start: int) -> int:
        """Go up from a row of data over those that are data with gaps."""
        while 0 < start < len(self.counts) and self.labels[start - 1] <= self.measures[start - 1]:
            row = start - 1
            signs = bool(self.measures[row]), not self.after_gap[start], not self.is_ragged[row]
            if sum(signs) < 2:
                break
            start = row
        return start

    def _find_head(self, body: int) -> int | None:
        """Find the first row of words in the last run of them above the data."""
        is_naming = self.labels > self.measures if self.number_columns.any() else self.words.any(axis=1)
        is_naming |= (self.labels > 0) & (np.isin(self.values, YEARS) == self.numbers).all(axis=1)
        # A survey's first row names only the first column of each question.
        has_subheads = np.append((self.wide & ~self.numbers.any(axis=1) & ~self.after_gap)[1:], False)
        is_wide = self.wide | (has_subheads & self.words[:, 1:].any(axis=1))
        rows = np.flatnonzero((is_naming & is_wide)[:body])
        if not self.is_prose[rows].all():
            rows = rows[~self.is_prose[rows]]
        else:
            rows = rows[~(self.is_sentence & self.is_ragged)[rows]][-1:]
        if not len(rows):
            return None
        head = int(rows[-1])
        while head - 1 in rows and not self.after_gap[head]:
            head -= 1
        # A row of data may have stray words, and does not outrank names above a gap.
        if self.measures[head] and len(clean := rows[~self.numbers[rows].any(axis=1)]):
            return int(clean[-1])
        return head

    def _names_groups(self, row: int) -> bool:
        """Tell whether a row above the column names has names for groups of them. A title has one cell."""
        return bool(self.words[row, 1:].any() and not self.measures[row] and not self.is_prose[row])

    def _continues(self, first: int, row: int) -> bool:
        """Tell whether a row belongs to the header that starts at `first`, and not to the data."""
        if self.has_filler[row : row + 2].any() and not self.has_filler[row + 2 :].any():
            return True
        above = np.array(merge_labels(self.text[first:row].tolist()), object)
        if self._completes(above, row):
            return True
        words = self.words[row]
        if self.numbers[row].any() or (self.text[row + 1 :, words] == self.text[row, words]).any():
            return False
        if row > first + 1 and self._names_index(first, row):
            return True
        # Units leave the columns of text blank, and questions differ. "Ann, unknown, n.d." is data.
        labels = {word for word in self.text[row, words & self.number_columns] if not NEAR_NUMBER.match(word)}
        questions = sum(
            word.endswith("?") or word.replace(" ", "").lower() == name.lower()
            for word, name in zip(self.text[row, words], above[words], strict=True)
        )
        return questions > 1 or len(labels) > (2 if words[~self.number_columns].any() else 0)

    def _names_index(self, first: int, row: int) -> bool:
        """Tell whether a row has only the name of the index, as pandas writes it below a MultiIndex."""
        levels = self.text[first]
        is_multi_index = levels[0] is None or len(set(levels) - {None}) < len(levels)
        is_name = self.words[row, 0] and not re.search("[0-9]", self.text[row, 0])
        is_alone = self.blanks[row, -1] and self.labels[row] <= self.number_columns[0]
        return bool(is_multi_index and is_name and is_alone)

    def _completes(self, above: np.ndarray, row: int) -> bool:
        """Tell whether a row supplies the names that are missing or repeated in the labels `above` it."""
        is_used = ~np.asarray(self.blanks[row:].all(axis=0))
        names, later = list(above[is_used]), self.text[row + 1 :]
        if all(names[1:]) and len(set(names)) == len(names):
            return False
        if self.numbers[row].any():
            return bool(self.measures[row] > 1 and self._has_years(row))
        if self.labels[row]:
            return True
        # Among words alone, it leaves out a column that all rows fill, or has no value that they have.
        words = self.words[row]
        if not words[is_used & (above == "")][1:].all() or not words[1:].any():
            return False
        if (self.blanks[row] & ~self.blanks[row + 1 :].any(axis=0)).any():
            return True
        has_categories = any(len(set(cells)) < len(cells) / 2 for cells in later[:, words].T)
        return has_categories and not (later[:, words] == self.text[row, words]).any()

    def _refuse_lone_name(self, start: int) -> None:
        """Refuse a word just above rows of two numbers, which may name one column with decimal commas."""
        is_lone = 0 < start < len(self.counts) and not self.after_gap[start] and self.counts[start - 1] == 1
        if is_lone and self.numbers[start:].sum(axis=1).max() == 2 == self.counts[start:].max():
            raise InputError(
                f"{self.places[start - 1]} names fewer columns than the data has. Give "
                f"{option('header', False)} if it is a title, or {option('separator', ';')} if the commas "
                "are decimal marks."
            )

    def _has_years(self, row: int) -> bool:
        """Tell whether a row's numbers are years, unlike those below it."""
        values = self.values[row:, self.numbers[row]]
        are_years = np.asarray(np.isin(values, YEARS).all(axis=1))
        if not are_years[0] or len(values) == 1 or are_years[1:].any():
            return False
        steps = np.abs(np.diff(values[0]))
        are_alike = ((values[1:] > YEARS.start / 2) & (values[1:] < 2 * YEARS.stop)).mean() > 0.5
        return bool(not are_alike or (len(steps) and steps.max() <= YEARS_APART))

    def _numbers_are_names(self, row: int) -> bool:
        """Tell whether a row of numbers names the columns, as years do, or the 0, 1, 2... of pandas."""
        if self._has_years(row):
            return True
        values = self.values[row:, self.numbers[row]]
        first, rest = values[0], values[1:]
        if len(first) < 2 or not np.array_equal(first, np.arange(len(first))):
            return False
        if (rest != np.trunc(rest)).any():
            return True
        raise InputError(
            f"{self.places[row]} (0, 1...) may be column names or data. "
            f"Give {option('header', True)} or {option('header', False)}."
        )


def merge_labels(rows: Sequence[Sequence[str | None]]) -> list[str]:
    """Make one label for each column from the rows of a header.

    A row that tells the columns apart is used alone. Otherwise each label is the words above each other.
    """
    if len(rows) < 2:
        return [cell or "" for row in rows for cell in row]
    cells = [
        ["" if re.match(SURVEY_FILLER, cell or "") else (cell or "").strip() for cell in row] for row in rows
    ]
    named = [index for index, column in enumerate(zip(*cells, strict=True)) if any(column)]
    if len(cells) > 2 and cells[-1][0] and not cells[-1][named[-1]]:  # the name of a pandas index
        index_names = cells.pop()
        return [own or label for own, label in zip(index_names, merge_labels(cells), strict=True)]
    for row in cells:
        if len({row[index] for index in named} - {""}) == len(named):
            return row
    for upper, lower in zip(cells[-2::-1], cells[:0:-1], strict=True):
        for index in range(1, len(upper)):  # a merged cell has its text in its first column
            if lower[index] and lower[index - 1] and not upper[index]:
                upper[index] = upper[index - 1]
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*cells, strict=True)]
