"""Columns of measurements."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from centroidal.core.checks import LARGEST_VALUE, ROUNDED_INTEGERS
from centroidal.core.errors import InputError
from centroidal.tables.columns.base import Column, Encoded, no_values_error
from centroidal.tables.columns.contrasts import (
    NOTABLE_DEVIATIONS,
    STANDARD_ERRORS,
    Clusters,
    Contrast,
    Membership,
    contrast_means,
)
from centroidal.tables.columns.statistics import weighted_sum

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary, NumberSummary
    from centroidal.tables.columns.values import ColumnValues

#: An exponential distribution has skewness 2. Beyond that, a few rows tend to take clusters for themselves.
HEAVY_SKEW = 2.0
#: A logarithm does not help a column of this many different values, or fewer.
FEW_VALUES = 10


class Moments(NamedTuple):
    """Weighted sums of the powers of each value's deviation from a point near the mean."""

    first: Fraction
    second: Fraction
    third: float  # only for advice, so it need not be exact

    def merge(self, later: Moments) -> Moments:
        return Moments(self.first + later.first, self.second + later.second, self.third + later.third)


class ClusterSums(NamedTuple):
    """Each cluster's filled cells, and the unweighted spread of them all."""

    weights: np.ndarray
    sums: np.ndarray
    filled: int
    mean: float
    squares: float  # about the mean

    def merge(self, later: ClusterSums) -> ClusterSums:
        filled, shift = self.filled + later.filled, later.mean - self.mean
        share = later.filled / max(filled, 1)
        squares = self.squares + later.squares + self.filled * share * shift * shift
        weights, sums = self.weights + later.weights, self.sums + later.sums
        return ClusterSums(weights, sums, filled, self.mean + share * shift, squares)


@dataclass(frozen=True, eq=False)
class NumberColumn(Column):
    role = "number"
    usable = True
    describes = True

    fill: float = 0.0  # for missing numbers, in original units
    mean: float = 0.0  # `mean` and `scale` apply after the logarithm
    scale: float = 1.0
    log_unit: float | None = None  # if set, x becomes sign(x) log(1 + |x| / log_unit)
    is_skewed: bool = False

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        return cls(summary.name, "numbers") if summary.numbers else None

    def on_log_scale(self, summary: ColumnSummary) -> Self:
        """Use log(1 + x) for counts, and a smaller unit for small values, which that would barely change."""
        return replace(
            self, log_unit=self._numbers(summary).log_unit, reason=f"{self.reason}, on a log scale"
        )

    def _numbers(self, summary: ColumnSummary) -> NumberSummary:
        if summary.numbers is None or not summary.numbers.weight:
            raise no_values_error(self.name, has_cells=summary.numbers is not None)
        return summary.numbers

    def _shift_and_unit(self, summary: ColumnSummary) -> tuple[float, float]:
        """Choose a point near the mean, and a power of two above every deviation from it."""
        numbers = self._numbers(summary)
        mean = min(max(numbers.total / numbers.weight, Fraction(numbers.low)), Fraction(numbers.high))
        low, shift, high = self.to_feature(np.array([numbers.low, float(mean), numbers.high])).tolist()
        farthest = max(high - shift, shift - low)
        if not math.isfinite(farthest * farthest):
            raise InputError(
                f"Column {self.name!r} has numbers too large to square. Give --log, or rescale it."
            )
        return shift, math.ldexp(1, math.frexp(farthest)[1])

    def gather(self, values: ColumnValues, weights: np.ndarray | None, summary: ColumnSummary) -> Moments:
        shift, unit = self._shift_and_unit(summary)
        if summary.is_blurred:
            raise InputError(f"{values.table.name}, column {self.name!r} {ROUNDED_INTEGERS}")
        numbers, weights = values.filled_numbers(self.name, weights)
        if self.log_unit is not None:
            numbers = self.to_feature(numbers)
        deviations = numbers - shift
        deviations /= unit
        squares = np.square(deviations)
        # Without a logarithm, the shift is the mean itself.
        first = Fraction() if self.log_unit is None else weighted_sum(deviations, weights)
        third = np.einsum("i,i", squares, deviations if weights is None else deviations * weights)
        return Moments(first, weighted_sum(squares, weights), float(third))

    def measure(self, statistics: Moments, summary: ColumnSummary, scale: bool) -> Self:
        numbers, (shift, unit) = self._numbers(summary), self._shift_and_unit(summary)
        offset = statistics.first / numbers.weight
        deviation = math.sqrt(max(statistics.second / numbers.weight - offset**2, Fraction()))
        mean = shift + unit * float(offset)
        could_take_log = self.log_unit is None and numbers.low >= 0 and len(numbers.smallest) > FEW_VALUES
        column = replace(
            self,
            fill=float(self.to_original(np.array(mean))),
            reason=f"{self.reason}, {'standardised' if scale else 'not scaled'}",
            is_skewed=could_take_log
            and statistics.third > Fraction(HEAVY_SKEW * deviation**3) * numbers.weight,
        )
        return replace(column, mean=mean, scale=unit * deviation or 1.0) if scale else column

    def encode(self, values: ColumnValues, name: str) -> Encoded:
        numbers = values.numbers(name)
        missing = np.isnan(numbers)
        if missing.any():
            numbers = np.where(missing, self.fill, numbers)
        ends = np.array([numbers.min(initial=self.fill), numbers.max(initial=self.fill)])
        if (np.abs(self.to_feature(ends)) > LARGEST_VALUE).any():
            is_huge = np.abs(self.to_feature(numbers)) > LARGEST_VALUE
            values.refuse(name, is_huge, "the number is too large to square")
        return Encoded(numbers[:, None], ~missing)

    @np.errstate(over="ignore")
    def to_feature(self, values: np.ndarray) -> np.ndarray:
        """Scale values. What overflows is infinite, here and in `to_original`, for the caller to refuse."""
        if self.log_unit is not None:
            values = np.sign(values) * np.log1p(np.abs(values) / self.log_unit)
        return (values - self.mean) / self.scale

    @np.errstate(over="ignore")
    def to_original(self, features: np.ndarray) -> np.ndarray:
        values = features * self.scale + self.mean
        return values if self.log_unit is None else np.sign(values) * np.expm1(np.abs(values)) * self.log_unit

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    @np.errstate(over="ignore", invalid="ignore")
    def gather_by_cluster(self, values: ColumnValues, members: Membership) -> ClusterSums:
        """Sum the filled cells as they are: a centre also reflects the filling of gaps, and logarithms."""
        numbers, labels, weights = values.numbers(self.name)[members.rows], members.labels, members.weights
        filled = ~np.isnan(numbers)
        if not filled.all():
            numbers, labels = numbers[filled], labels[filled]
            weights = None if weights is None else weights[filled]
        sums = np.bincount(labels, numbers if weights is None else numbers * weights, members.k)
        mean = float(numbers.sum()) / max(len(numbers), 1)
        deviations = numbers - mean
        squares = float(np.einsum("i,i", deviations, deviations))
        return ClusterSums(np.bincount(labels, weights, members.k), sums, len(numbers), mean, squares)

    def contrasts(self, statistics: ClusterSums, clusters: Clusters) -> Iterator[Contrast]:
        if not statistics.filled or not math.isfinite(statistics.squares):
            return
        means = statistics.sums / np.where(statistics.weights > 0, statistics.weights, 1)
        chance = 0 if self.used else STANDARD_ERRORS / np.sqrt(np.maximum(clusters.sizes, 1))
        spread = math.sqrt(statistics.squares / statistics.filled)
        yield contrast_means(
            self.name, means, statistics.weights, spread, np.maximum(NOTABLE_DEVIATIONS, chance)
        )

    def is_valid(self) -> bool:
        units = (self.scale, 1.0 if self.log_unit is None else self.log_unit)
        numbers = (self.fill, self.mean, *units)
        is_finite = all(type(number) is float and math.isfinite(number) for number in numbers)
        return super().is_valid() and is_finite and min(units) > 0 and self.width == 1
