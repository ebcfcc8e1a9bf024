"""Columns of dates and times that the user has asked for, which count as time elapsed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from centroidal.core.errors import InputError
from centroidal.tables.columns.base import Cells
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.wording import spoken

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues


@dataclass(frozen=True)
class TimeColumn(NumberColumn):
    """Its numbers are days: since 1970-01-01 for a date, and since midnight for a time of day."""

    role = "time"

    day_first: bool = False  # how 01/02/2024 is read
    has_dates: bool = True  # false for durations and times of day

    @classmethod
    def of(cls, summary: ColumnSummary) -> Self:
        matches = summary.matches
        if matches["day_and_month"] and bool(matches["day_first"]) == bool(matches["month_first"]):
            raise InputError(
                f"Column {summary.name!r} does not show whether the day or the month comes first. "
                "Write its dates like 2024-01-31."
            )
        has_dates = summary.storage != "duration" and summary.per_cell("clock") < 0.5
        reason = "time elapsed, in days" + (" since 1970-01-01" if has_dates else "")
        return cls(summary.name, reason, day_first=bool(matches["day_first"]), has_dates=has_dates)

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> None:
        return None

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        days = values.days(names[0], self.day_first)
        return Cells(days, ~np.isnan(days))

    def find_outliers(self, sample: np.ndarray) -> Self:
        return self.fenced(np.sort(sample[~np.isnan(sample)]))

    def format(self, originals: np.ndarray) -> list[str]:
        if not self.has_dates:
            return super().format(originals)
        minutes = (originals * 1440).round().astype("datetime64[m]")
        return np.datetime_as_string(minutes, "D" if np.ptp(originals) >= 2 else "m").tolist()

    def trait(self, own: float, overall: float) -> str:
        first, second = self.format(np.array([own, overall]))
        return f"{spoken(self.name)} {first} against {second} overall"

    def is_valid(self) -> bool:
        return super().is_valid() and type(self.day_first) is type(self.has_dates) is bool
