"""The values of a chunk's columns as numbers, categories, vectors or weights."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from centroidal.io.errors import parsing
from centroidal.io.reading import spelling
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.totals import without_totals
from centroidal.io.reading.vectors import read_vectors, refuse_cells
from centroidal.io.table import Table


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


class ColumnValues:
    """The columns of one chunk, each parsed at most once."""

    def __init__(self, table: Table) -> None:
        self.table, self.is_data = without_totals(table)
        self.reader = NumberReader(self.table)
        self._numbers: dict[str, np.ndarray] = {}
        self._spellings: dict[str, Counter[str]] = {}

    def numbers(self, name: str) -> np.ndarray:
        """Read a column as float64, NaN where missing."""
        if name not in self._numbers:
            self._numbers[name] = self.reader.read(name).to_numpy()
        return self._numbers[name]

    def filled_numbers(self, name: str, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Read the numbers of a column's filled cells, and select their weights."""
        numbers = self.numbers(name)
        filled = ~np.isnan(numbers)
        if filled.all():
            return numbers, weights
        return numbers[filled], None if weights is None else weights[filled]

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

    def codes(self, name: str) -> np.ndarray:
        """Find each cell's place among the `spellings`. An empty cell gets the place after the last."""
        typed = list(self.spellings(name))
        codes = self.text(name).cast(pl.Enum(typed)).to_physical()
        return codes.cast(pl.Int64).fill_null(len(typed)).to_numpy()

    def match_categories(self, name: str, categories: Sequence[str]) -> tuple[np.ndarray, frozenset[str]]:
        """Find each cell's place among the `categories`, or -1, and the values that are not among them."""
        known = {key: place for place, key in enumerate(category_key(pl.Series(categories)))}
        text = _tidy_categories(self.spellings(name))
        places = [known.get(key, -1) for key in category_key(text)]
        unseen = frozenset(value for value, place in zip(text, places, strict=True) if value and place < 0)
        return np.array([*places, -1])[self.codes(name)], unseen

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
