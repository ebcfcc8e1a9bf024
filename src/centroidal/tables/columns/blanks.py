"""Tells the blanks of a pivot table, which mean zero, from gaps."""

import numpy as np

#: A pivot table's column is blank in at least this share of the rows.
LEAST_BLANK = 0.1
#: It has this many columns or more, of which each has at most this share of zeros and refunds.
FEWEST_COLUMNS, ZERO_SHARE = 3, 0.05
#: Columns that are filled in a smaller share of the rows are too empty for their blanks to be gaps.
SPARSE_SHARE = 1 / 3
#: A rating has at most this many different values.
MOST_RATINGS = 11
#: Two columns are filled together more or less often than by chance from this many standard errors.
STANDARD_ERRORS = 4.0
#: Columns that are filled in the same rows, to this correlation, are a skipped section of a form.
SAME_ROWS = 0.9
#: Each column is compared with at most this many others.
COMPARED_COLUMNS = 300


def find_pivot_columns(filled: np.ndarray, is_amount: np.ndarray) -> np.ndarray:
    """Mark the columns whose blanks mean zero.

    `filled` has the shape (rows, columns). `is_amount` is from `holds_amounts`.
    Gaps fall by chance, or together where a form was left unfinished. In a pivot table, a value in one
    column makes another less likely, or most cells are blank, and not in the same rows.
    """
    is_pivot = np.zeros(len(is_amount), bool)
    counts = filled.sum(axis=0)
    candidates = np.flatnonzero(is_amount & (counts <= (1 - LEAST_BLANK) * len(filled)) & (counts > 0))
    if len(candidates) < 2:
        return is_pivot
    # Readers skip rows that are wholly blank, which would make chance gaps seem to avoid each other.
    seen = rows = float(filled.any(axis=1).sum())
    for _ in range(50):
        rows = min(seen / (1 - np.prod(1 - counts / rows)), 2 * seen)
    others = candidates[:: len(candidates) // COMPARED_COLUMNS + 1]
    shares = counts / rows
    both = filled[:, candidates].T.astype(np.float32) @ filled[:, others].astype(np.float32) / rows
    spreads = np.sqrt(np.maximum(shares * (1 - shares), 1e-12))
    correlations = both - np.outer(shares[candidates], shares[others])
    correlations /= np.outer(spreads[candidates], spreads[others])
    is_clear = np.abs(correlations) >= max(0.1, STANDARD_ERRORS / np.sqrt(rows))
    avoids = (is_clear & (correlations < 0)).any(axis=1)
    has_own_rows = (correlations < SAME_ROWS).any(axis=1)
    is_sparse = has_own_rows & (counts[candidates] < seen / 2)
    overlaps = is_sparse & (is_clear & (correlations < SAME_ROWS)).any(axis=1)
    shows_pattern = avoids | overlaps | (has_own_rows & (counts[candidates] < SPARSE_SHARE * seen))
    if shows_pattern.sum() >= FEWEST_COLUMNS and 2 * shows_pattern.sum() >= len(candidates):
        is_pivot[candidates] = shows_pattern | is_sparse
    return is_pivot


def holds_amounts(numbers: np.ndarray) -> bool:
    """Tell whether a column's filled cells look like what a pivot table sums: above zero, and no ratings."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if not len(values) or counts[values <= 0].sum() > ZERO_SHARE * counts.sum():
        return False
    is_count = values[0] == 1 and counts[0] > 0.4 * counts.sum()
    return len(values) > MOST_RATINGS or bool(is_count)
