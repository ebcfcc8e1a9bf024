"""Columns of measurements."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from centroidal.core.checks import LARGEST_VALUE, ROUNDED_INTEGERS
from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.tables.columns.base import SPAN, Cells, Column, Treatment, are_finite
from centroidal.tables.columns.blanks import MOST_RATINGS
from centroidal.tables.columns.contrasts import (
    NOTABLE_DEVIATIONS,
    STANDARD_ERRORS,
    Clusters,
    Contrast,
    Membership,
    contrast_means,
)
from centroidal.tables.columns.distribution import find_codes, find_fences, find_log_unit, usual_range
from centroidal.tables.columns.influence import bin_numbers, measure_peaks
from centroidal.tables.wording import number_trait

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

WILD, CODE = "wild value", "no-answer code"


class ClusterSums(NamedTuple):
    """Each cluster's observed cells, and the unweighted spread of them all."""

    weights: np.ndarray
    sums: np.ndarray
    filled: int
    mean: float
    squares: float  # about the mean

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, numbers: np.ndarray, members: Membership) -> ClusterSums:
        labels, weights, filled = members.labels, members.weights, ~np.isnan(numbers)
        if not filled.all():
            numbers, labels = numbers[filled], labels[filled]
            weights = None if weights is None else weights[filled]
        sums = np.bincount(labels, numbers if weights is None else numbers * weights, members.k)
        mean = float(numbers.sum()) / max(len(numbers), 1)
        deviations = numbers - mean
        squares = float(np.einsum("i,i", deviations, deviations))
        return cls(np.bincount(labels, weights, members.k), sums, len(numbers), mean, squares)

    def merge(self, later: ClusterSums) -> ClusterSums:
        filled, shift = self.filled + later.filled, later.mean - self.mean
        share = later.filled / max(filled, 1)
        squares = self.squares + later.squares + self.filled * share * shift * shift
        weights, sums = self.weights + later.weights, self.sums + later.sums
        return ClusterSums(weights, sums, filled, self.mean + share * shift, squares)


@dataclass(frozen=True)
class NumberColumn(Column):
    role = "number"
    usable = True
    describes = True

    fill: float = 0.0  # the mean, in original units
    mean: float = 0.0  # `mean` and `scale` apply after the logarithm
    log_unit: float | None = None  # if set, x becomes sign(x) log(1 + |x| / log_unit)
    fences: tuple[float, ...] = ()  # the lowest and highest value that is not wild
    codes: tuple[float, ...] = ()  # for no answer
    blank_is_zero: bool = False
    step: float = 0.0  # between the values of a rating or a small count

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        return cls(summary.name, "numbers") if summary.numbers else None

    @property
    def has_meaningful_blanks(self) -> bool:
        return self.blank_is_zero

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        numbers = values.numbers(names[0])
        return Cells(numbers, ~np.isnan(numbers))

    def find_outliers(self, sample: np.ndarray) -> Self:
        """Find the codes, then the skew of the rest, and then what is wild even on a log scale."""
        numbers = np.sort(sample[~np.isnan(sample)])
        codes = find_codes(numbers)
        numbers = numbers[~np.isin(numbers, codes)]
        return replace(self, codes=codes, log_unit=self.log_unit or find_log_unit(numbers)).fenced(numbers)

    def fenced(self, numbers: np.ndarray) -> Self:
        fences = self.to_original(np.array(find_fences(self.to_feature(numbers))))
        return replace(self, fences=tuple(fences.tolist()) if np.isfinite(fences).all() else ())

    def outliers(self, values: np.ndarray) -> dict[str, np.ndarray]:
        found = {CODE: np.isin(values, self.codes)} if self.codes else {}
        if self.fences:
            is_beyond = (values < self.fences[0]) | (values > self.fences[1])
            found[WILD] = is_beyond & ~found[CODE] if self.codes else is_beyond
        return found

    def observed(self, values: np.ndarray) -> np.ndarray:
        observed = super().observed(values)
        return np.where(np.isnan(values), 0.0, observed) if self.blank_is_zero else observed

    def measure(self, sample: np.ndarray, summary: ColumnSummary, treatment: Treatment) -> Self:
        if summary.is_blurred:
            raise InputError(f"Column {self.name!r} {ROUNDED_INTEGERS}")
        observed = self.observed(sample)
        numbers = self.to_feature(np.sort(observed[~np.isnan(observed)]))
        if numbers[0] == numbers[-1] and (
            whole := summary.number_summary
        ):  # the sample misses the rare others
            ends = self.observed(np.array([whole.low, whole.high]))
            spread = np.sort(np.append(numbers, self.to_feature(ends[~np.isnan(ends)])))
        else:
            spread = numbers
        with np.errstate(over="ignore"):
            width = spread[-1] - spread[0]
            if not np.isfinite(width * width):
                raise InputError(
                    f"Column {self.name!r} has numbers too large to square. "
                    f"Give {option('log')}, or rescale it."
                )
        mean = float(numbers[0] + (numbers - numbers[0]).mean())
        steps = [self.reason]
        if self.blank_is_zero:
            steps.append("with 0 for a blank")
        if self.log_unit:
            steps.append("on a log scale" if treatment.log else "on a log scale for their skew")
        column = replace(self, fill=float(self.to_original(np.array(mean))))
        if not treatment.scale:
            return replace(column, reason=", ".join([*steps, "not scaled"]))
        if treatment.automatic:
            scale = usual_range(spread) / SPAN
        else:
            scale = width * np.std((spread - mean) / (width or 1))
            steps.append("standardised")
        if treatment.automatic and 1 < len(values := np.unique(numbers)) <= MOST_RATINGS:
            column = replace(column, step=float(np.diff(values).min()))
        return replace(column, mean=mean, scale=float(scale) or 1.0, reason=", ".join(steps))

    def bins(self, observed: np.ndarray) -> np.ndarray:
        return bin_numbers(observed)

    def peaks(self, observed: np.ndarray) -> float:
        return measure_peaks(self.to_feature(observed))

    @property
    def noise(self) -> float:
        """A rating stands for anything within half a step of it."""
        return (self.step / self.scale) ** 2 / 12

    @property
    def mean_features(self) -> np.ndarray:
        return self.to_feature(np.array([self.fill]))

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    @np.errstate(over="ignore")
    def to_feature(self, originals: np.ndarray) -> np.ndarray:
        """Scale values. What overflows is infinite, here and in `to_original`, for the caller to refuse."""
        if self.log_unit is not None:
            originals = np.sign(originals) * np.log1p(np.abs(originals) / self.log_unit)
        return (originals - self.mean) / self.scale

    @np.errstate(over="ignore")
    def to_original(self, features: np.ndarray) -> np.ndarray:
        values = features * self.scale + self.mean
        return values if self.log_unit is None else np.sign(values) * np.expm1(np.abs(values)) * self.log_unit

    def gather_by_cluster(self, observed: np.ndarray, members: Membership) -> ClusterSums:
        return ClusterSums.of(observed, members)

    @np.errstate(invalid="ignore")
    def means(self, statistics: ClusterSums) -> np.ndarray:
        return (statistics.sums / statistics.weights)[:, None]

    def contrasts(self, statistics: ClusterSums, clusters: Clusters) -> Iterator[Contrast]:
        if not statistics.filled or not math.isfinite(statistics.squares):
            return
        means = statistics.sums / np.where(statistics.weights > 0, statistics.weights, 1)
        chance = 0 if self.used else STANDARD_ERRORS / np.sqrt(np.maximum(clusters.sizes, 1))
        spread = math.sqrt(statistics.squares / statistics.filled)
        least = np.maximum(NOTABLE_DEVIATIONS, chance)
        yield contrast_means(self.trait, means, statistics.weights, spread, least)

    def trait(self, own: float, overall: float) -> str:
        return number_trait(self.name, own, overall)

    def is_valid(self) -> bool:
        unit = 1.0 if self.log_unit is None else self.log_unit
        return (
            super().is_valid()
            and all(map(are_finite, [(self.fill, self.mean, self.step, unit), self.fences, self.codes]))
            and unit > 0
            and (self.width, len(self.fences)) in ((1, 0), (1, 2))
            and type(self.blank_is_zero) is bool
            and abs(self.mean_features[0]) < LARGEST_VALUE
        )
