"""Columns of cells to columns of numbers, refusing whatever could be misread."""

from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from centroidal.core.checks import ROUNDED_INTEGERS, exceeds_exact_integers, rounding_matters
from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.reading import spelling
from centroidal.io.table import Table

# How many cells, over all columns, are asked for the table's decimal mark.
EVIDENCE_CELLS = 20_000


class NumberReader:
    """Reads the number columns of one table. Its clear columns decide the decimal mark of unclear ones."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.notes: list[str] = []
        self.signs: dict[str, str] = {}  # the currency or percent sign of each column read that has one

    @cached_property
    def decimal(self) -> Literal[".", ","] | None:
        """The decimal mark that the user named or that the table's cells agree on, if any."""
        columns = self.table.cells.select(pl.col(pl.String)).columns
        size = EVIDENCE_CELLS // (len(columns) + 1) + 1
        texts = [spelling.sample(self._text(name), size) for name in columns]
        if self.table.decimal or not texts:
            return self.table.decimal
        votes = spelling.mark_votes(spelling.bare(spelling.tidy(pl.concat(texts))))
        if bool(votes["."]) == bool(votes[","]):
            return None
        return "." if votes["."] else ","

    def read(self, name: str) -> pl.Series:
        """A column as finite float64 values, null where missing."""
        cells = self.table.cells[name]
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            values = cells.cast(pl.Float64)
        elif cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            values = self._read_text(name)
        else:
            raise InputError(f"{self.table.name}, column {name!r} holds {cells.dtype} values, not numbers.")
        if not values.is_finite().all():
            self._refuse(name, values.is_infinite(), "is infinite. Correct or empty the cell")
            values = values.fill_nan(None)
        return values.rechunk()  # in one buffer, NumPy sees it without a copy

    def blurs_integers(self, numbers: pl.Series, centres: np.ndarray | None = None) -> bool:
        """Whether a column that `read` gave was stored or typed as integers for which `rounding_matters`."""
        cells = self.table.cells[numbers.name]
        if cells.dtype.is_float() or not exceeds_exact_integers(numbers.drop_nulls().to_numpy()):
            return False
        if not cells.dtype.is_numeric():
            cells = cells.cast(pl.String).str.strip_chars()
        return any(
            rounding_matters(cells.cast(kind, strict=False).drop_nulls().to_numpy(), centres)
            for kind in (pl.Int64, pl.UInt64)
        )

    def check_integers(self, numbers: pl.Series, centres: np.ndarray | None = None) -> None:
        if self.blurs_integers(numbers, centres):
            raise InputError(f"{self.table.name}, column {numbers.name!r} {ROUNDED_INTEGERS}")

    def _text(self, name: str) -> pl.Series:
        """The cells that are stored as text."""
        cells, stored = self.table.cells[name], self.table.stored_numbers.get(name)
        return cells.cast(pl.String) if stored is None else cells.set(stored.is_not_null(), None)

    def _read_text(self, name: str) -> pl.Series:
        cells = self._text(name)
        values = self._read_plain(cells)
        if values is None:
            values = self._read_spelled(spelling.tidy(cells))
        stored = self.table.stored_numbers.get(name)
        return values if stored is None else values.fill_null(stored)

    def _read_plain(self, cells: pl.Series) -> pl.Series | None:
        """The cheap path, one cast: for missing cells, and numbers with at most a decimal mark."""
        decimal: str | None = self.table.decimal
        if decimal is None:
            votes = spelling.mark_votes(spelling.sample(cells))
            decimal = next((mark for mark in votes if votes[mark]), None)
        if decimal != "." and cells.str.contains(".", literal=True).any():  # it may group thousands
            return None
        if cells.name in self.table.plain_numbers:
            return self.table.plain_numbers[cells.name]
        plain = cells.str.replace(",", ".", literal=True) if decimal == "," else cells
        values = plain.str.strip_chars().cast(pl.Float64, strict=False)
        return None if spelling.tidy(cells.filter(values.is_null())).count() else values

    def _read_spelled(self, text: pl.Series) -> pl.Series:
        digits = spelling.bare(text)
        decimal = self.table.decimal or self._decimal_of(digits)
        values = spelling.to_float(digits, decimal)
        self._refuse(
            text.name,
            values.is_null() & text.is_not_null(),
            f"is not a number with {decimal!r} as the decimal mark ({option('decimal')}). Correct or empty "
            "the cell, delete the row if it is not data, or name the row of column names with "
            + option("header_row"),
        )
        return self._apply_signs(text, values)

    def _decimal_of(self, digits: pl.Series) -> str:
        votes = spelling.mark_votes(digits)
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        marked = digits.str.contains("[.,]") & spelling.fits(digits, ".")
        if not marked.any():
            return "."
        return self.decimal or self._customary_decimal(digits, marked)

    def _customary_decimal(self, digits: pl.Series, marked: pl.Series) -> str:
        """Decide for a column whose only marks are like 1.234 or 1,234, in a table that gives no clue."""
        separator = self.table.dialect.separator if self.table.dialect else None
        has_commas = digits.str.contains(",", literal=True).any()
        three_decimals_throughout = not has_commas and marked.sum() == digits.count()
        if separator != "," and (separator == ";" or not three_decimals_throughout):
            self._refuse(
                digits.name,
                marked,
                "may have a decimal mark or a thousands separator. "
                f"Give {option('decimal', '.')} or {option('decimal', ',')}",
            )
        if has_commas:
            self.notes.append(
                f"Commas in {digits.name!r} were read as thousands separators ({option('decimal')})."
            )
        return "."

    def _apply_signs(self, text: pl.Series, values: pl.Series) -> pl.Series:
        """Read 12% as 0.12, as spreadsheets store it, and refuse a column of unlike units."""
        currencies = text.str.extract(spelling.CURRENCY, 0)
        if currencies.count():
            first = self.signs[text.name] = currencies.drop_nulls()[0]
            self._refuse(text.name, currencies != first, f"is not in {first} like those above. Convert it")
        percent = text.str.contains("%", literal=True)
        if not percent.any():
            return values
        problem = "has a percent sign, but other cells have none. Write them all alike"
        if (~percent & (values != 0)).any():
            self._refuse(text.name, percent, problem)
        self.signs[text.name] = "%"
        return values / 100

    def _refuse(self, name: str, invalid: pl.Series, problem: str) -> None:
        rows = invalid.arg_true()
        if len(rows):
            cell = str(self.table.cells[name][rows[0]])[:60]
            others = f" The column has {len(rows) - 1:,} more like it." if len(rows) > 1 else ""
            raise InputError(
                f"{self.table.where(name, rows[0])}: {cell!r} {problem}; "
                f"or leave the column out with {option('ignore')}.{others}"
            )
