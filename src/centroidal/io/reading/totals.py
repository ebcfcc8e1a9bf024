"""Rows that sum up other rows, and are no data themselves.

A label makes a row a candidate, and its numbers decide: "Total Energies" is no sum of the rows above it. The
sums run over the whole file, so the verdict does not depend on where its chunks end.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from centroidal.io.reading import spelling
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.sums import RowSums, find_summaries
from centroidal.io.table import Table

SUM = (
    r"totals?|totale|totaal|totalt|totaux|sum|summe|summa|suma|soma|gesamt|insgesamt|razem|итого|всего"
    r"|合计|合計"
)
SUBTOTAL = (
    r"(?:grand|sub|sous)[ -]?totals?|total g[eé]n[eé]ral|total geral|zwischensumme|gesamtergebnis|小计|小計"
)
MEAN = r"averages?|avg|mean|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde|среднее|平均"
#: pandas calls its margins "All", whatever they hold.
EITHER = r"all|overall|ergebnis"
#: These count only below a total or an average, at the end of a file.
STATISTIC = r"median|min|minimum|max|maximum|count|sd|std|st\.? ?dev|std\.? dev|standard deviation"
#: What starts a line of text below the table.
FOOTNOTE = r"(?i)^(?:(?:sources?|notes?|quelle|fuente|fonte) ?:|# |// |```)"
#: Labels are looked for in the first column and in this many columns of text.
LABEL_COLUMNS = 3
#: More columns would add time and no certainty.
FIRST_COLUMNS = 40
#: The columns are judged from this many rows at the top, and a summary below the table has this many at most.
TOP_ROWS, LAST_ROWS = 200, 8
#: A label that this many rows at the top have, and that is no total there, is an ordinary category.
CATEGORY_ROWS = 3
#: A column with this many such rows at the top has names that only happen to contain the words.
LOOKALIKE_ROWS = 10
NAMED_ROWS = 5


def _alone(words: str) -> str:
    return rf"(?i)^\W*(?:{words})\W*$"


def _at_an_end(words: str) -> str:
    """Match "Total", "North total" and "Total for North"."""
    return rf"(?i)^\W*(?:{words})(?:$|[ :(*._-])|[ (_-](?:{words})\W*$"


LABEL = "|".join([_at_an_end(f"{SUM}|{SUBTOTAL}|{MEAN}"), _alone(EITHER)])


class Totals(NamedTuple):
    """The rows of totals in one file."""

    row_numbers: np.ndarray
    note: str

    def mark(self, table: Table) -> Table:
        is_total = np.isin(table.numbers_of(np.arange(len(table))), self.row_numbers)
        return replace(table, totals=is_total, notes=(*table.notes, self.note)) if is_total.any() else table


@dataclass(frozen=True)
class TotalsSearch:
    """Where a file's labels and numbers are."""

    label_columns: list[str]
    number_columns: list[str]
    decimal: str
    categories: tuple[str, ...] = ()  # the labels that are known to be ordinary values

    @classmethod
    def of(cls, table: Table) -> Self:
        """Judge from the first rows of a file."""
        top = table.slice(0, TOP_ROWS)
        top = replace(top, frame=top.cells[:, :FIRST_COLUMNS])
        texts = top.cells.select(pl.col(pl.String))
        numbers = [name for name, dtype in top.cells.schema.items() if dtype.is_numeric()]
        words: list[str] = []
        if texts.width:
            text = spelling.tidy(pl.concat(texts.get_columns()).rechunk())
            numeric, filled = (
                flags.to_numpy().reshape(texts.width, -1).sum(axis=1)
                for flags in (spelling.looks_numeric(text), text.is_not_null())
            )
            for name, is_numeric in zip(texts.columns, 2 * numeric >= filled, strict=True):
                (numbers if is_numeric else words).append(name)
        labels = list(dict.fromkeys(texts.columns[:1] + words[:LABEL_COLUMNS]))
        search = cls(labels, numbers, NumberReader(top).decimal or ".")
        if len(top) < TOP_ROWS:
            return search
        labels_at_top, _, is_total = search._judge([top])
        counts = labels_at_top.filter(~is_total).alias("label").value_counts()
        categories = counts.filter(pl.col("count") >= CATEGORY_ROWS)["label"]
        others = counts["label"].filter(~counts["label"].is_in(categories.to_list())).to_list()
        labels = [name for name in labels if top.cells[name].is_in(others).sum() < LOOKALIKE_ROWS]
        return replace(search, label_columns=labels, categories=tuple(categories))

    def has_candidates(self, table: Table, is_last: bool) -> bool:
        return len(self._find_candidates(table, is_last)[0]) > 0

    def find(self, tables: Iterable[Table]) -> Totals:
        """Find the totals in the chunks of one file."""
        _, places, is_total = self._judge(tables)
        numbers = np.array([number for number, _ in places], np.int64)[is_total]
        named = ", ".join(places[index][1] for index in np.flatnonzero(is_total)[:NAMED_ROWS])
        more = f" and {len(numbers) - NAMED_ROWS:,} more" if len(numbers) > NAMED_ROWS else ""
        return Totals(numbers, f"The totals, averages or footnotes in {named}{more} get no cluster.")

    def _find_candidates(self, table: Table, is_last: bool) -> tuple[np.ndarray, pl.Series]:
        """Find the rows with a label, and their labels. A last row that starts with a gap has ""."""
        found: list[pl.Expr] = []
        for name in self.label_columns:
            if table.cells.schema[name] == pl.String:
                cells = pl.col(name)
                found.append(pl.when(cells.str.contains(LABEL) & ~cells.is_in(self.categories)).then(cells))
        if not found or table.cells.is_empty():
            labels = pl.repeat(None, len(table), dtype=pl.String, eager=True)
        else:
            labels = table.cells.select(pl.coalesce(found)).to_series()
        if is_last and len(table) > 2:
            first = table.cells.tail(LAST_ROWS).to_series()
            offset = len(table) - len(first)
            if first.dtype == pl.String:
                pattern = f"{FOOTNOTE}|{_alone(STATISTIC)}" if labels.tail(LAST_ROWS).count() else FOOTNOTE
                rows = first.str.contains(pattern).arg_true()
                labels = labels.scatter(rows + offset, first.gather(rows))
            if first[-1] is None and labels[-1] is None and len(table) > LAST_ROWS:
                labels = labels.scatter(len(table) - 1, "")
        return labels.is_not_null().arg_true().to_numpy(), labels.drop_nulls()

    def _read_numbers(self, table: Table) -> Iterable[np.ndarray]:
        """Read each column of numbers, with NaN for whatever is not one."""
        for name in self.number_columns:
            cells = table.cells[name]
            values = cells.cast(pl.Float64, strict=False)
            if cells.dtype == pl.String and (self.decimal == "," or values.count() < cells.count()):
                values = spelling.to_float(spelling.bare(spelling.tidy(cells)), self.decimal)
            if name in table.stored_numbers:
                values = table.stored_numbers[name].fill_null(values)
            yield values.to_numpy()

    def _judge(self, tables: Iterable[Table]) -> tuple[pl.Series, list[tuple[int, str]], np.ndarray]:
        """Give each candidate's label, its row's number and name, and whether it is a summary."""
        sums, found = RowSums(), []
        places: list[tuple[int, str]] = []
        remaining = iter(tables)
        table = next(remaining, None)
        while table is not None:
            following = next(remaining, None)
            rows, labels = self._find_candidates(table, following is None)
            found.append(labels)
            places += zip(table.numbers_of(rows).tolist(), map(table.row_label, rows.tolist()), strict=True)
            if self.number_columns and (places or following is not None):
                sums.add(self._read_numbers(table), rows, len(table))
            table = following
        labels = pl.concat(found)
        if not places or not self.number_columns:
            return labels, places, labels.str.contains(_at_an_end(SUBTOTAL)).to_numpy()
        return labels, places, _decide(labels, sums)


def _decide(labels: pl.Series, sums: RowSums) -> np.ndarray:
    def match(pattern: str) -> np.ndarray:
        return labels.str.contains(pattern).to_numpy(writable=True)

    may_be_mean = match(_at_an_end(MEAN)) | match(_alone(EITHER))
    may_be_sum = ~match(_at_an_end(MEAN)) & ~match(_alone(STATISTIC))
    is_sure = match(_at_an_end(SUBTOTAL)) | (match(FOOTNOTE) & sums.at_the_end())
    is_summary = find_summaries(sums, may_be_sum, may_be_mean, is_sure)
    # A row of the category "Average" may be a mean by chance, so rows with one label go by their majority.
    _, label, repeats = np.unique(labels.to_numpy(), return_inverse=True, return_counts=True)
    is_summary = (2 * np.bincount(label, is_summary) >= repeats)[label] & (is_summary | (repeats[label] > 2))
    # Below the table, a plain "Total" needs no proof, as rows may have been filtered out or rounded.
    is_plain_sum, is_plain = match(_alone(SUM)), match(_alone(f"{MEAN}|{STATISTIC}"))
    is_below = False
    for index in np.flatnonzero(sums.at_the_end() & (repeats[label] == 1)):
        is_below = is_summary[index] or is_plain_sum[index] or (is_below and is_plain[index])
        is_summary[index] = is_below
    return is_summary


def without_totals(table: Table) -> tuple[Table, np.ndarray]:
    """Take the rows of totals out of a chunk. Also returns which rows are left."""
    if table.totals is None:
        return table, np.ones(len(table), bool)
    is_data = ~table.totals
    return replace(
        table,
        frame=table.cells.filter(is_data),
        row_numbers=table.numbers_of(np.flatnonzero(is_data)),
        stored_numbers={name: numbers.filter(is_data) for name, numbers in table.stored_numbers.items()},
        totals=None,
    ), is_data
