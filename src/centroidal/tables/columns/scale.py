"""Columns whose categories have an order: ratings in words, numbered answers and bands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from centroidal.tables.columns.base import Cells, are_finite, are_texts
from centroidal.tables.columns.category import MAX_CATEGORIES
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.ordering import find_positions

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

#: What an answer such as "Don't know" is read as. No scale has this position.
NO_ANSWER = -1e9


@dataclass(frozen=True)
class ScaleColumn(NumberColumn):
    """Each category stands for a number, its position on the scale."""

    role = "scale"

    categories: tuple[str, ...] = ()
    positions: tuple[float, ...] = ()

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        counts = summary.spelled_categories
        is_other = summary.per_cell("date") > 0.5 or (summary.is_numeric and not summary.number_error)
        if is_other and not summary.order:
            return None
        if summary.order:
            found = {category: float(rank) for rank, category in enumerate(summary.order, start=1)}
        elif counts and len(counts) <= min(MAX_CATEGORIES, counts.total() / 2):
            found = find_positions(sorted(counts))
        else:
            return None
        # Two categories are in order either way.
        if len(set(found.values())) < 3:
            return None
        first, last = min(found, key=found.__getitem__), max(found, key=found.__getitem__)
        reason = f"a scale from {first!r} ({found[first]:g}) to {last!r} ({found[last]:g})"
        categories = (*found, *sorted(set(counts or ()) - set(found) if not summary.order else ()))
        positions = tuple(found.get(category, NO_ANSWER) for category in categories)
        return cls(summary.name, reason, codes=(NO_ANSWER,), categories=categories, positions=positions)

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        places, unseen = values.match_categories(names[0], self.categories)
        positions = np.array([*self.positions, np.nan])[np.fmin(places, len(self.positions)).astype(np.intp)]
        return Cells(positions, ~np.isnan(places), unseen)

    def find_outliers(self, sample: np.ndarray) -> Self:
        return self

    def is_valid(self) -> bool:
        return (
            super().is_valid()
            and are_texts(self.categories)
            and are_finite(self.positions)
            and 0 < len(self.positions) == len(self.categories)
        )
