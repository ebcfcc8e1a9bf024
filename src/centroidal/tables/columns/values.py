"""The values of a table's columns as numbers, categories, vectors or weights."""

from dataclasses import replace

import numpy as np
import polars as pl

from centroidal.io.errors import parsing
from centroidal.io.reading import spelling
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.vectors import read_vectors, refuse_cells
from centroidal.io.table import Table

TOTAL_LABEL = r"(?i)^\s*((grand|sub)\s?)?(totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого)\s*:?\s*$"


def category_key(text: pl.Series) -> pl.Series:
    """What the spellings of one category share: "Biscoe" and "BISCOE.", or 1 and 1.0."""
    return text.str.to_lowercase().str.strip_suffix(".").str.replace(r"^(-?[0-9]+)[.,]0+$", "${1}")


def without_totals(table: Table) -> Table:
    """The table without its last row, if that alone is labelled as totals."""
    if table.row_numbers is None or len(table) < 3:
        return table
    texts = table.cells.select(pl.col(pl.String))
    labelled = texts.tail(1).select(pl.all().str.contains(TOTAL_LABEL))
    if not any(last[0] and texts[last.name].str.contains(TOTAL_LABEL).sum() == 1 for last in labelled):
        return table
    note = f"The totals in {table.row_label(len(table) - 1)} get no cluster."
    stored = {name: numbers.head(-1) for name, numbers in table.stored_numbers.items()}
    return replace(table, frame=table.cells.head(-1), stored_numbers=stored, notes=(*table.notes, note))


class ColumnValues:
    """Parses each column of a table at most once."""

    def __init__(self, table: Table) -> None:
        self.table = without_totals(table)
        self.reader = NumberReader(self.table)
        self._numbers: dict[str, pl.Series] = {}
        self._categories: dict[str, pl.Series] = {}

    def numbers(self, name: str) -> pl.Series:
        """Float64, null where missing."""
        if name not in self._numbers:
            self._numbers[name] = self.reader.read(name)
        return self._numbers[name]

    def categories(self, name: str) -> pl.Series:
        """Text, null where missing, with each category in its most common spelling."""
        if name not in self._categories:
            with parsing(f"{self.table.name}, column {name!r} does not hold categories", "Save it as text."):
                cells = self.table.cells[name].cast(pl.String)
            counts = cells.alias("typed").drop_nulls().value_counts().sort("count", "typed", descending=True)
            typed = counts["typed"]
            # "None" is a fair answer to many questions, so here it is a category like any other.
            text = spelling.tidy(typed).zip_with(typed.str.to_lowercase() != "none", typed)
            spellings = pl.DataFrame({"text": text, "key": category_key(text)})
            usual = spellings.select(pl.col("text").first().over("key")).to_series()
            self._categories[name] = cells.replace_strict(typed, usual, default=None, return_dtype=pl.String)
        return self._categories[name]

    def vectors(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return read_vectors(self.table, name)

    def weights(self, name: str) -> np.ndarray:
        weights = self.numbers(name).to_numpy()
        refuse_cells(self.table, name, ~(weights >= 0), "a weight must be a number, zero or more")
        return weights
