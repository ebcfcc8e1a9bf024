"""Tells the blanks of a pivot table, which mean zero, from gaps."""

import numpy as np

#: A pivot table's column is blank in at least this share of the rows.
LEAST_BLANK = 0.1
#: Two columns are filled together more or less often than by chance from this many standard errors.
STANDARD_ERRORS = 4.0
#: Columns that are filled in the same rows, to this correlation, are a skipped section of a form.
SAME_ROWS = 0.9
#: Each column is compared with at most this many others.
COMPARED_COLUMNS = 300


def find_pivot_columns(filled: np.ndarray, is_amount: np.ndarray) -> np.ndarray:
    """Mark the columns whose blanks mean zero.

    `filled` has the shape (rows, columns). `is_amount` marks the columns of numbers above zero.
    Gaps fall by chance, or together where a form was left unfinished. In a pivot table, a value in one
    column makes another less likely, or most cells are blank in a pattern that is not chance.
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
    is_sparse = counts[candidates] < seen / 2
    overlaps = is_sparse & (is_clear & (correlations < SAME_ROWS)).any(axis=1)
    if 2 * avoids.sum() >= len(candidates) or (overlaps.sum() >= 3 and 2 * overlaps.sum() > is_amount.sum()):
        is_pivot[candidates] = True
    return is_pivot
