"""How much each column counts. Groups show in several columns at once, or as peaks within one.

A column that does neither can only add noise, or split the rows for no other reason. Dependence is measured
on contingency tables of binned values, which treats numbers and categories alike and sees curves as well as
lines.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

#: A column counts in full from this mean square contingency with another. It is 0.2 at a correlation of 0.5.
FULL_DEPENDENCE = 0.2
#: Where all dependence is weaker, the strongest counts in full, down to this.
WEAK_DEPENDENCE = 0.05
#: A column that is tied to many others counts a little more: by this power of the sum of its dependence on
#: those with a p-value below `CLEAR_CHANCE`.
BREADTH_POWER, CLEAR_CHANCE = 0.15, 0.025
#: What a column counts for that shares nothing.
LEAST_INFLUENCE = 0.02
#: The chance of seeing dependence somewhere in a table that has none.
FALSE_ALARMS = 0.01
#: About the chi-square statistic that it takes to see dependence at that rate.
CLEAR_STATISTIC = 12.0
#: Columns that determine this share of each other, such as a code and its label, count as one.
COPIED_SHARE = 0.97
#: Numbers fall into so many bins that each pair of bins expects `CELL_ROWS` rows, up to `MOST_BINS`.
CELL_ROWS, MOST_BINS = 12, 6
#: The rarer categories share a bin.
MOST_CATEGORY_BINS = 50
#: The work grows with the square of all columns' bins. A table with more is not weighed.
MOST_TABLE_BINS = 3000
#: Peaks are looked for in histograms with these numbers of bins, each also shifted by half a bin.
HISTOGRAM_BINS = (5, 8, 13, 24)
#: A valley counts from the first of these depths, in standard errors, and in full from the second. Chance
#: seldom makes one so deep. It must also be at most this share as high as both its sides.
VALLEY_ERRORS, VALLEY_SHARE = (3.0, 4.0), 0.6


def bin_numbers(numbers: np.ndarray) -> np.ndarray:
    """Number the quantile bins from 0. A gap gets -1."""
    filled = np.sort(numbers[~np.isnan(numbers)])
    bins = int(np.clip(math.sqrt(len(numbers) / CELL_ROWS), 2, MOST_BINS))
    edges = np.unique(filled)[:-1]
    if len(edges) >= bins:
        edges = np.unique(filled[np.arange(1, bins) * (len(filled) - 1) // bins])
    return np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers))


def bin_categories(places: np.ndarray) -> np.ndarray:
    """Number the categories from the most common. A gap gets -1."""
    filled, bins = ~np.isnan(places), np.full(len(places), -1)
    codes = places[filled].astype(np.intp)
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    bins[filled] = np.minimum(ranks, MOST_CATEGORY_BINS - 1)[codes]
    return bins


def measure_peaks(numbers: np.ndarray) -> float:
    """Say how clearly, from 0 to 1, a histogram of the numbers has a valley between two peaks."""
    filled = numbers[~np.isnan(numbers)]
    values = np.unique(filled)
    if len(values) < 8:
        return 0.0
    # A bin spans a whole number of steps of rounding, and at least two, so that rounding makes no valley.
    step = max(np.median(np.diff(values)), (values[-1] - values[0]) / 2**30)
    steps, deepest = np.rint((filled - values[0]) / step).astype(np.int64), 0.0
    for bins, is_shifted in itertools.product(HISTOGRAM_BINS, (False, True)):
        width = max(steps.max() // bins + 1, 2)
        counts = np.bincount((steps + is_shifted * (width // 2)) // width)
        sides = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        depths = np.sqrt(2 * sides + 0.75) - np.sqrt(2 * counts + 0.75)  # Anscombe's transform
        deepest = max(deepest, depths[counts <= VALLEY_SHARE * sides].max(initial=0))
    return float(np.interp(deepest, VALLEY_ERRORS, (0, 1)))


class Influence(NamedTuple):
    factors: np.ndarray  # for each column, up to 1, on its squared differences
    is_independent: bool  # whether no dependence is beyond chance, and no column has peaks


def measure_influence(bins: Sequence[np.ndarray], peaks: np.ndarray, is_category: np.ndarray) -> Influence:
    """`peaks` are from `measure_peaks`."""
    if sum(int(column.max()) + 1 for column in bins) > MOST_TABLE_BINS:
        return Influence(np.ones(len(bins)), False)
    dependence, chances, determines = _test_pairs(bins)
    # That a city determines its state is no sign of groups, unless the table has no other.
    are_nested = (determines | determines.T) & np.outer(is_category, is_category)
    for counted in (~are_nested, True):
        # The chance that so strong a dependence with any of the other columns is an accident.
        chance = np.minimum(np.where(counted, chances, 1).min(axis=1) * (len(bins) - 1), 1)
        strongest = (dependence * counted).max(axis=1)
        is_independent = bool(chance.min() * len(bins) / 2 > FALSE_ALARMS and peaks.max() < 1)
        if not is_independent:
            break
    full = np.clip(strongest.max(), WEAK_DEPENDENCE, FULL_DEPENDENCE)
    totals = (dependence * counted * (chances < CLEAR_CHANCE)).sum(axis=1)
    breadth = np.maximum(totals / (totals.max() or 1), 1e-3) ** BREADTH_POWER
    factors = np.maximum(peaks, np.minimum(strongest / full, 1) * (1 - chance) * breadth)
    factors = np.maximum(factors / (determines & determines.T).sum(axis=1), LEAST_INFLUENCE)
    if is_independent:
        # The more rows there are, the surer it is that the factors are noise, and that a category, which
        # always splits the rows cleanly, would win over numbers for no reason.
        doubt = np.clip(CLEAR_STATISTIC / len(bins[0]) / FULL_DEPENDENCE, LEAST_INFLUENCE, 1)
        factors = factors**doubt * np.where(is_category, doubt, 1)
    return Influence(np.maximum(factors / factors.max(), LEAST_INFLUENCE).round(2), is_independent)


def _test_pairs(bins: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find each pair's mean square contingency beyond chance, and its p-value, where both have a value.

    Also marks the pairs in which the second column determines the first.
    """
    sizes = np.array([column.max() + 1 for column in bins])
    starts, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(bins)), sizes)
    one_hot = np.hstack([column[:, None] == np.arange(column.max() + 1) for column in bins]).astype(
        np.float32
    )
    observed = (one_hot.T @ one_hot).astype(np.float64)  # counts below 2**24 are exact

    def by_pair(cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(cells, starts, axis=1), starts, axis=0)

    margins, rows = np.add.reduceat(observed, starts, axis=1), np.maximum(by_pair(observed), 1)
    expected = margins[:, owners] * (margins / rows[owners])[:, owners].T
    expected[expected == 0] = 1e-30
    pearson = by_pair(np.square(observed - expected) / expected)
    likelihood_ratio = 2 * by_pair(observed * np.log(np.maximum(observed, 1) / expected))
    # Sparse tables inflate one statistic or the other, and seldom both.
    statistic = np.maximum(np.minimum(pearson, likelihood_ratio), 0)
    levels = np.maximum(np.add.reduceat(margins > 0, starts, axis=0, dtype=int) - 1, 0)
    freedom = levels * levels.T
    is_clear = (freedom > 0) & (rows >= CELL_ROWS * (np.maximum(levels, levels.T) + 1) / 2)
    determines = is_clear & (pearson >= COPIED_SHARE * rows * levels)
    np.fill_diagonal(determines, True)
    np.fill_diagonal(freedom, 0)
    statistic, freedom = np.where(freedom > 0, statistic, 0), np.maximum(freedom, 1)
    # Wilson and Hilferty: the cube root of a chi-square variable is nearly normal.
    variance = 2 / (9 * freedom)
    scores = (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)
    chances = np.vectorize(math.erfc)(scores / math.sqrt(2)) / 2
    return np.maximum(statistic - freedom, 0) / rows, chances, determines
