"""Statistics that are gathered from each chunk of a table, and merged."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Protocol, Self, TypeVar

import numpy as np

#: `exact_sum` works on this many values at a time, which stay in the processor's cache.
SUMMED_VALUES = 2**15
#: It scales values above this down by it, so that its sums cannot overflow.
HUGE = 2.0**512


class Statistics(Protocol):
    def merge(self, later: Self) -> Self:
        """Combine with the statistics of the rows that follow."""


S = TypeVar("S", bound=Statistics)


def merge_by_name(chunks: Iterable[Mapping[str, S]]) -> dict[str, S]:
    """Merge each column's statistics, in the order of the chunks."""
    merged: dict[str, S] = {}
    for chunk in chunks:
        for name, statistics in chunk.items():
            merged[name] = merged[name].merge(statistics) if name in merged else statistics
    return merged


def exact_sum(values: np.ndarray) -> Fraction:
    """Add finite values without rounding, so that the sum depends on neither their order nor the chunks.

    This is the error-free extraction of Rump, Ogita and Oishi. Adding and subtracting a large power of two
    leaves each value's leading bits, which add up exactly. The rest of each value goes round again.
    """
    total = Fraction()
    for start in range(0, len(values), SUMMED_VALUES):
        rest = values[start : start + SUMMED_VALUES]
        while largest := max(rest.max(), -rest.min()):
            if largest > HUGE:
                is_huge = np.abs(rest) > HUGE
                total += exact_sum(rest[is_huge] / HUGE) * Fraction(HUGE)
                rest = np.where(is_huge, 0, rest)
                continue
            power = math.ldexp(2 * SUMMED_VALUES, math.frexp(largest)[1])
            leading = rest + power
            leading -= power
            total += Fraction(leading.sum())
            rest = np.subtract(rest, leading, out=leading)
    return total


def weighted_sum(values: np.ndarray, weights: np.ndarray | None) -> Fraction:
    """Add the products of values and weights exactly, once each product is rounded."""
    if weights is None:
        return exact_sum(values)
    with np.errstate(over="ignore"):
        products = values * weights
    overflows = np.isinf(products)
    pairs = zip(values[overflows], weights[overflows], strict=True)
    return exact_sum(products[~overflows]) + sum(
        Fraction(value) * Fraction(weight) for value, weight in pairs
    )
