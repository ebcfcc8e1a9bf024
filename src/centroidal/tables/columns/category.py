"""Columns whose cells each name one of a few categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from centroidal.core.errors import InputError
from centroidal.tables.columns.base import Column, Encoded, is_text, no_values_error
from centroidal.tables.columns.contrasts import STANDARD_ERRORS, Clusters, Contrast, Membership
from centroidal.tables.columns.set_aside import PATTERN_ROWS, text_reason
from centroidal.tables.columns.statistics import exact_sum
from centroidal.tables.wording import category_trait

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
#: Each category of a used column is a feature of its own.
MAX_USED_CATEGORIES = 200
#: A category is a trait if its share in the cluster is this much above its overall share.
NOTABLE_SHARE = 0.15


class SpellingTotals(NamedTuple):
    """For each spelling: its cells, and their weight, which is exact or has an entry for each cluster."""

    counts: Counter[str]
    weights: dict[str, Fraction | np.ndarray]

    def merge(self, later: SpellingTotals) -> SpellingTotals:
        added = {typed: self.weights.get(typed, 0) + weight for typed, weight in later.weights.items()}
        return SpellingTotals(self.counts + later.counts, self.weights | added)

    def by_category(self) -> tuple[tuple[str, ...], np.ndarray]:
        """List the categories in order, each in its most common spelling, and their weights."""
        from centroidal.tables.columns.values import name_categories

        totals: dict[str, Fraction | np.ndarray] = {}
        for typed, category in name_categories(self.counts).items():
            totals[category] = totals.get(category, 0) + self.weights[typed]
        categories = tuple(sorted(totals))
        return categories, np.array([totals[category] for category in categories])


@dataclass(frozen=True, eq=False)
class CategoryColumn(Column):
    role = "category"
    usable = True
    describes = True

    categories: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()  # of each category, which is what a missing one is filled with

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        if (numbers := summary.numbers) and numbers.is_whole:
            is_few = numbers.distinct <= min(MAX_CATEGORIES, numbers.filled / 2)
            if is_few and CATEGORY_WORDS.intersection(summary.words[-1:]):
                return cls(summary.name, f"{numbers.distinct} codes, by its name")
        if not summary.categories:
            return None
        distinct, filled = len(summary.categories), summary.categories.total()
        is_comment = summary.is_prose and filled < summary.rows / 2
        if is_comment or distinct > min(MAX_CATEGORIES, max(filled / 2, 1)):
            return None
        reason = f"{distinct} different values" if distinct > 1 else "one value, or nothing"
        return cls(summary.name, text_reason(summary, reason))

    def gather(
        self, values: ColumnValues, weights: np.ndarray | None, summary: ColumnSummary
    ) -> SpellingTotals:
        counts = values.spellings(self.name)
        if weights is None:
            return SpellingTotals(counts, {typed: Fraction(count) for typed, count in counts.items()})
        order = np.argsort(values.codes(self.name))
        groups = np.split(weights[order], np.cumsum(list(counts.values()), dtype=np.intp))
        return SpellingTotals(counts, dict(zip(counts, map(exact_sum, groups[:-1]), strict=True)))

    def measure(self, statistics: SpellingTotals, summary: ColumnSummary, scale: bool) -> Self:
        categories, totals = statistics.by_category()
        if not totals.sum():
            raise no_values_error(self.name, has_cells=bool(categories))
        if len(categories) > MAX_USED_CATEGORIES:
            raise InputError(
                f"Column {self.name!r} has {len(categories):,} different values, and a category that shapes "
                f"the clusters can have {MAX_USED_CATEGORIES}. Group them, or leave it out of --columns."
            )
        shares = tuple(map(float, totals / totals.sum()))
        reason = f"{self.reason}, one feature for each of its {len(categories)} values"
        return replace(self, categories=categories, shares=shares, width=len(categories), reason=reason)

    def encode(self, values: ColumnValues, name: str) -> Encoded:
        places, unseen = values.match_categories(name, self.categories)
        one_hot_or_shares = np.vstack([np.eye(self.width), self.shares])
        return Encoded(one_hot_or_shares[places], places >= 0, unseen)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def gather_by_cluster(self, values: ColumnValues, members: Membership) -> SpellingTotals:
        counts, k = values.spellings(self.name), members.k
        bins = values.codes(self.name)[members.rows] * k + members.labels
        weights = np.bincount(bins, members.weights, (len(counts) + 1) * k).reshape(-1, k)
        return SpellingTotals(counts, dict(zip(counts, weights[:-1], strict=True)))

    def contrasts(self, statistics: SpellingTotals, clusters: Clusters) -> Iterator[Contrast]:
        """Take shares of all of a cluster's rows, so that "all" is never said of one with empty cells."""
        categories, weights = statistics.by_category()
        if not categories:
            return
        # Rounding drops what the order of the sums leaves between a share of all rows and 1.
        shares = (weights.T / np.where(clusters.weights > 0, clusters.weights, 1)[:, None]).round(12)
        overall = (weights.sum(axis=1) / clusters.weights.sum()).round(12)
        best = (shares - overall).argmax(axis=1)
        own, usual = shares[np.arange(len(best)), best], overall[best]
        error = np.sqrt(np.maximum(usual * (1 - usual), 0) / np.maximum(clusters.sizes, 1))
        yield Contrast(
            "share",
            (own - usual) * (own - usual >= np.maximum(NOTABLE_SHARE, STANDARD_ERRORS * error)),
            lambda cluster: category_trait(
                self.name, categories[best[cluster]], own[cluster], usual[cluster]
            ),
        )

    def is_valid(self) -> bool:
        return (
            super().is_valid()
            and all(map(is_text, self.categories))
            and all(type(share) in (int, float) and 0 <= share <= 1 for share in self.shares)
            and len(self.shares) == len(self.categories) == len(set(self.categories))
            and (not self.used or self.width == len(self.categories))
        )


class BinaryColumn(CategoryColumn):
    """Two consecutive whole numbers, such as 0 and 1."""

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        numbers = summary.numbers
        if (
            numbers
            and numbers.is_whole
            and numbers.high - numbers.low == 1
            and numbers.filled >= PATTERN_ROWS
        ):
            return cls(summary.name, "two values, like yes and no")
        return None
