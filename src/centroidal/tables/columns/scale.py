"""Columns whose categories have an order: ratings in words, numbered answers and bands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from centroidal.core.hashing import sample_systematically
from centroidal.tables.columns import ordering
from centroidal.tables.columns.base import Cells, are_finite, are_texts
from centroidal.tables.columns.category import MAX_CATEGORIES
from centroidal.tables.columns.distribution import find_codes
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.wording import spoken

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

#: What an answer such as "Don't know" is read as. No scale has this position.
NO_ANSWER = -1e9
#: Other answers that fit no step, such as misspellings, may be in this share of the cells.
STRAY_SHARE = 0.03


def _find_scale(counts: Counter[str]) -> dict[str, float]:
    """Give positions to the answers that are steps of a scale, if nearly all are."""
    most_strays = STRAY_SHARE * counts.total()
    found = ordering.find_positions(sorted(counts)) or ordering.find_positions(
        sorted(answer for answer, count in counts.items() if count > most_strays / 3)
    )
    strays = [answer for answer in counts if answer not in found and not ordering.is_no_answer(answer)]
    if not found or sum(counts[answer] for answer in strays) > most_strays:
        return {}
    steps = sorted(found, key=found.__getitem__)
    drawn = sample_systematically(np.array([counts[step] for step in steps]), min(counts.total(), 10_000))
    codes = find_codes(np.array([found[step] for step in steps])[drawn])
    return {step: position for step, position in found.items() if position not in codes}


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
            steps = [step for step in summary.order if not ordering.is_no_answer(step)]
            found = {step: float(rank) for rank, step in enumerate(steps, start=1)}
        elif counts and len(counts) <= min(MAX_CATEGORIES, counts.total() / 2):
            found = _find_scale(counts)
        else:
            return None
        # Two categories are in order either way.
        if len(set(found.values())) < 3:
            return None
        steps = sorted(found, key=found.__getitem__)
        shown = [f"{step} ({found[step]:g})" for step in (steps[0], steps[-1])]
        reason = "a scale: " + " < ".join([shown[0], *(steps[1:-1] if len(steps) <= 7 else ["…"]), shown[1]])
        categories = (*steps, *sorted({*(summary.order or counts or ())} - set(found)))
        positions = tuple(found.get(category, NO_ANSWER) for category in categories)
        return cls(summary.name, reason, codes=(NO_ANSWER,), categories=categories, positions=positions)

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        places, unseen = values.match_categories(names[0], self.categories)
        positions = np.array([*self.positions, np.nan])[np.fmin(places, len(self.positions)).astype(np.intp)]
        return Cells(positions, ~np.isnan(places), unseen)

    def find_outliers(self, sample: np.ndarray) -> Self:
        return self

    def trait(self, own: float, overall: float) -> str:
        nearest = self.categories[int(np.abs(np.array(self.positions) - own).argmin())]
        return f"{spoken(self.name)} around {nearest} ({own:.1f} on its scale, against {overall:.1f} overall)"

    def is_valid(self) -> bool:
        return (
            super().is_valid()
            and are_texts(self.categories)
            and are_finite(self.positions)
            and 0 < len(self.positions) == len(self.categories)
        )
