"""Columns whose cells each name one of a few categories."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.tables.columns.base import SPAN, Cells, Column, Treatment, are_finite, are_texts
from centroidal.tables.columns.contrasts import STANDARD_ERRORS, Clusters, Contrast, Membership
from centroidal.tables.columns.influence import bin_categories
from centroidal.tables.columns.set_aside import PATTERN_ROWS, text_reason
from centroidal.tables.wording import category_trait, format_share

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

CATEGORY_WORDS = {
    *("category", "class", "cluster", "code", "group", "kind"),
    *("label", "segment", "status", "target", "type"),
    *("channel", "city", "country", "department", "gender", "region", "sex", "species", "state", "zone"),
}
#: With more values than this, a category says little about a cluster.
MAX_CATEGORIES = 50
#: Among more different numbers than this, a word is an error.
MOST_MIXED = 12
#: Each category of a used column is a feature of its own.
MAX_USED_CATEGORIES = 200
#: A category is a trait if its share in the cluster is this much above its overall share.
NOTABLE_SHARE = 0.15


class CategoryTotals(NamedTuple):
    weights: np.ndarray  # (clusters, categories + 1), the last for the empty cells

    def merge(self, later: CategoryTotals) -> CategoryTotals:
        return CategoryTotals(self.weights + later.weights)


@dataclass(frozen=True)
class CategoryColumn(Column):
    """Each category is a feature, which is 1 or 0 before scaling."""

    role = "category"
    usable = True
    describes = True

    categories: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()  # of each category
    blank_is_no: bool = False  # for a box that is ticked or left empty

    @classmethod
    def of(cls, summary: ColumnSummary, reason: str) -> Self:
        """Make a column of categories from any column that has few enough values."""
        categories = summary.category_names
        if categories is None or len(categories) > MAX_USED_CATEGORIES:
            raise InputError(
                f"Column {summary.name!r} has over {MAX_USED_CATEGORIES} different values, too many for "
                f"categories. Group them, or leave it out of {option('columns')} and {option('describe')}."
            )
        is_tick = len(categories) == 1 and summary.has_blanks
        return cls(summary.name, reason, width=len(categories), categories=categories, blank_is_no=is_tick)

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        if (numbers := summary.numbers) and numbers.is_whole:
            is_few = numbers.distinct <= min(MAX_CATEGORIES, numbers.filled / 2)
            if is_few and CATEGORY_WORDS.intersection(summary.words[-1:]):
                return cls.of(summary, f"{numbers.distinct} codes, by its name")
        if not summary.categories:
            return None
        distinct, filled = len(summary.categories), summary.categories.total()
        is_comment = summary.is_prose and filled < summary.rows / 2
        if is_comment or distinct > min(MAX_CATEGORIES, max(filled / 2, 1)):
            return None
        reason = f"{distinct} different values" if distinct > 1 else "one value, or nothing"
        return cls.of(summary, text_reason(summary, reason))

    @property
    def has_meaningful_blanks(self) -> bool:
        return self.blank_is_no

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        places, unseen = values.match_categories(names[0], self.categories)
        return Cells(places, ~np.isnan(places), unseen)

    def measure(self, sample: np.ndarray, summary: ColumnSummary, treatment: Treatment) -> Self:
        counts = np.bincount(self._codes(sample), minlength=self.width + 1)
        shares = tuple(self.means(CategoryTotals(counts[None]))[0].tolist())
        # Two categories differ in two features, and a tick from a blank in one.
        apart = 1.0 if self.blank_is_no else math.sqrt(2)
        return replace(self, shares=shares, scale=2 * apart / SPAN if treatment.automatic else 1.0)

    def _codes(self, places: np.ndarray) -> np.ndarray:
        """Give an empty cell the place after the last category."""
        return np.fmin(places, self.width).astype(np.intp)

    def encode(self, observed: np.ndarray) -> np.ndarray:
        blank = np.full(self.width, 0.0 if self.blank_is_no else np.nan)
        return self.to_feature(np.vstack([np.eye(self.width), blank])).take(self._codes(observed), axis=0)

    def bins(self, observed: np.ndarray) -> np.ndarray:
        return bin_categories(self._codes(observed) if self.blank_is_no else observed)

    @property
    def noise(self) -> float:
        """Rows in one category are not alike. They are taken to vary as much as the categories do."""
        shares = np.array(self.shares)
        return float((shares * (1 - shares)).sum()) / self.scale**2

    @property
    def mean_features(self) -> np.ndarray:
        return self.to_feature(np.array(self.shares))

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def to_feature(self, originals: np.ndarray) -> np.ndarray:
        return originals / self.scale

    def to_original(self, features: np.ndarray) -> np.ndarray:
        return features * self.scale

    def format(self, originals: np.ndarray) -> list[str]:
        return list(map(format_share, originals.round(9)))

    def gather_by_cluster(self, observed: np.ndarray, members: Membership) -> CategoryTotals:
        bins = members.labels * (self.width + 1) + self._codes(observed)
        return CategoryTotals(
            np.bincount(bins, members.weights, members.k * (self.width + 1)).reshape(members.k, -1)
        )

    @np.errstate(invalid="ignore")
    def means(self, statistics: CategoryTotals) -> np.ndarray:
        counted = statistics.weights if self.blank_is_no else statistics.weights[:, :-1]
        return statistics.weights[:, :-1] / counted.sum(axis=1, keepdims=True)

    def contrasts(self, statistics: CategoryTotals, clusters: Clusters) -> Iterator[Contrast]:
        """Take shares of all of a cluster's rows, so that "all" is never said of one with empty cells."""
        weights = statistics.weights[:, :-1]
        # Rounding drops what the order of the sums leaves between a share of all rows and 1.
        shares = (weights / np.where(clusters.weights > 0, clusters.weights, 1)[:, None]).round(12)
        overall = (weights.sum(axis=0) / clusters.weights.sum()).round(12)
        best = (shares - overall).argmax(axis=1)
        own, usual = shares[np.arange(len(best)), best], overall[best]
        error = np.sqrt(np.maximum(usual * (1 - usual), 0) / np.maximum(clusters.sizes, 1))
        yield Contrast(
            "share",
            (own - usual) * (own - usual >= np.maximum(NOTABLE_SHARE, STANDARD_ERRORS * error)),
            lambda cluster: category_trait(
                self.name, self.categories[best[cluster]], own[cluster], usual[cluster]
            ),
        )

    def is_valid(self) -> bool:
        return (
            super().is_valid()
            and are_texts(self.categories)
            and are_finite(self.shares)
            and all(0 <= share <= 1 for share in self.shares)
            and type(self.blank_is_no) is bool
            and (not self.used or self.width == len(self.shares) == len(set(self.categories)))
            and len(self.categories) == len(set(self.categories))
        )


class MixedColumn(CategoryColumn):
    """A few numbers and words together, such as 1, 2, 3 and "Studio"."""

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        counts = summary.spelled_categories
        if (
            summary.is_numeric
            and summary.number_error
            and counts
            and len(counts) <= min(MOST_MIXED, counts.total() / 4)
        ):
            return cls.of(summary, f"{len(counts)} different values, some of them words")
        return None


class BinaryColumn(CategoryColumn):
    """Two consecutive whole numbers, such as 0 and 1, or one number and blanks."""

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        numbers = summary.numbers
        if numbers is None or not numbers.is_whole:
            return None
        if numbers.high == numbers.low:
            return cls.of(summary, "one value, or nothing")
        if numbers.high - numbers.low == 1 and numbers.filled >= PATTERN_ROWS:
            return cls.of(summary, "two values, like yes and no")
        return None
