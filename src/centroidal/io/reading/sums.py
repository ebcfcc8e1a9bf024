"""Checks whether rows are the sums or the means of the rows above or below them."""

from collections.abc import Iterable

import numpy as np

#: A span of rows starts at the end of the file, or at one of this many candidates before the one it is for.
NEAREST_CANDIDATES = 32
#: How far a sum may be off, as a share of it, when its terms were rounded.
SUM_TOLERANCE = 2e-3
MOST_DECIMALS = 6


class RowSums:
    """The values of some candidate rows, and the running sums of all other rows up to each of them."""

    def __init__(self) -> None:
        self.values: list[np.ndarray] = []  # for each chunk, (candidates, columns)
        self.before: list[np.ndarray] = []  # for each chunk, (candidates, 2, columns): sums, and their terms
        self.positions: list[np.ndarray] = []
        self.whole, self.rows = np.zeros((2, 1)), 0

    def add(self, columns: Iterable[np.ndarray], candidates: np.ndarray, rows: int) -> None:
        """Add the next chunk, whose candidates are at these indices."""
        values, running = [], []
        for column in columns:
            terms = _as_terms(column)
            terms[:, candidates] = 0
            values.append(column[candidates])
            running.append(terms.cumsum(axis=1)[:, [*candidates, -1]] if rows else np.zeros((2, 1)))
        sums = np.transpose(running) + self.whole
        self.values.append(np.transpose(values))
        self.before.append(sums[:-1])
        self.positions.append(candidates + self.rows)
        self.whole, self.rows = sums[-1], self.rows + rows

    def at_the_end(self) -> np.ndarray:
        """Tell which candidates have only candidates after them."""
        positions = np.concatenate(self.positions)
        return positions == np.arange(self.rows - len(positions), self.rows)


def _as_terms(values: np.ndarray) -> np.ndarray:
    """Stack what values add to a sum, and to the count of its terms. Huge ones would overflow it."""
    is_term = np.abs(values) < 1e200
    return np.stack([np.where(is_term, values, 0.0), is_term])


def find_summaries(
    sums: RowSums, may_be_sum: np.ndarray, may_be_mean: np.ndarray, is_known: np.ndarray
) -> np.ndarray:
    """Tell which candidates sum up a span of rows that ends just above them or starts just below them."""
    values, before, is_summary = np.concatenate(sums.values), np.concatenate(sums.before), is_known.copy()
    # A grand total may be on the other side from the subtotals, which must be found first.
    for step, running in ((1, before), (-1, sums.whole - before), (1, before)):
        # The candidates that turn out to be data count in the spans of later ones.
        starts, as_data = [np.zeros_like(sums.whole)], np.zeros_like(sums.whole)
        for index in range(len(values))[::step]:
            end = running[index] + as_data
            if not is_summary[index]:
                spans = end - np.array([starts[0], *starts[-NEAREST_CANDIDATES:]])
                is_summary[index] = _matches(values[index], spans, may_be_sum[index], may_be_mean[index])
            if not is_summary[index]:
                as_data = as_data + _as_terms(values[index])
            starts.append(running[index] + as_data)
    return is_summary


def _matches(row: np.ndarray, spans: np.ndarray, may_be_sum: bool, may_be_mean: bool) -> bool:
    """Tell whether a row holds the sums or the means of one of the spans, (spans, 2, columns)."""
    tells = (np.abs(row) < 1e200) & (row != 0)
    row, sums, terms = row[tells], spans[:, 0, tells], spans[:, 1, tells]
    rounding = np.full(len(row), 0.5 * 10.0**-MOST_DECIMALS)
    for decimals in range(MOST_DECIMALS)[::-1]:
        rounding[row.round(decimals) == row] = 0.501 * 10.0**-decimals
    # A span of one row is told from a neighbour that is much the same only by several equal numbers.
    is_copy = ((terms == 1) & np.isclose(sums, row, rtol=1e-9, atol=0)).all(axis=1) & (len(row) > 1)
    is_sum = (terms > 1) & (np.abs(sums - row) <= SUM_TOLERANCE * np.abs(row))
    is_mean = (terms > 1) & (np.abs(sums / np.maximum(terms, 1) - row) <= rounding + 1e-9 * np.abs(row))
    # A row of totals often has the mean of a price or a rate.
    as_sums = is_sum.any(axis=1) & (2 * (is_sum | is_mean).sum(axis=1) >= len(row))
    as_means = 2 * is_mean.sum(axis=1) > len(row)
    return bool((may_be_sum and (as_sums | is_copy).any()) or (may_be_mean and as_means.any()))
