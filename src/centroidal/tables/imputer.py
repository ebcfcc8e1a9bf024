"""Fills the gaps in a row from the rows that resemble it, so that gaps do not pull it to the middle.

The rows are summed up by a mixture of round Gaussians, fitted by EM to the values that they have. A gap gets
its expected value, given the rest of its row.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from centroidal.core.hashing import hash_rows, sample_by_hash
from centroidal.fitting.fit import fit
from centroidal.fitting.settings import Settings

#: The mixture has a component for every few rows, up to a number that covers the groups people look for.
ROWS_PER_COMPONENT, MOST_COMPONENTS = 8, 16
#: This many mixtures are pooled, which evens out the luck of their starts.
MIXTURES = 4
FITTED_ROWS, EM_ITERATIONS = 4000, 8
#: Columns are not independent within a component, so their evidence is counted at half its face value.
VARIANCE_FACTOR = 2.0
#: The weight that draws a component toward the mean in a column for which its rows have no value.
PRIOR_ROWS = 0.01


class Imputer(NamedTuple):
    means: np.ndarray  # (components, features)
    shares: np.ndarray  # (components,)
    variance: float

    @classmethod
    def fit(cls, features: np.ndarray) -> Imputer:
        """Fit rows that have NaN for their gaps. Their order does not matter."""
        features = features[sample_by_hash(hash_rows(features), FITTED_ROWS)].astype(np.float64)
        known = ~np.isnan(features)
        middle = np.nansum(features, axis=0) / np.maximum(known.sum(axis=0), 1)
        rows, known = np.where(known, features - middle, 0), known.astype(np.float64)
        means, shares, variances = zip(
            *(_fit_mixture(rows, known, seed) for seed in range(MIXTURES)), strict=True
        )
        return cls(
            _round_off(np.vstack(means)) + middle,
            _round_off(np.concatenate(shares) / MIXTURES),
            _round_off(np.mean(variances, keepdims=True)).item(),
        )

    def fill(self, features: np.ndarray) -> None:
        """Replace each NaN, in place."""
        gaps = np.isnan(features)
        if len(incomplete := np.flatnonzero(gaps.any(axis=1))):
            gaps, middle = gaps[incomplete], self.means.mean(axis=0)
            rows, means = features[incomplete], self.means - middle
            squares = _squared_distances(np.where(gaps, 0, rows - middle), 1.0 - gaps, means)
            expected = _memberships(squares, self.shares, self.variance) @ means
            features[incomplete] = np.where(gaps, _round_off(expected) + middle, rows)


def _fit_mixture(rows: np.ndarray, known: np.ndarray, seed: int) -> Imputer:
    components = min(max(len(rows) // ROWS_PER_COMPONENT, 4), MOST_COMPONENTS, len(rows))
    means = fit(rows, Settings(components, seed=seed, n_jobs=1, effort="fast")).centres
    shares = np.full(components, 1 / components)
    for _ in range(EM_ITERATIONS):
        squares = _squared_distances(rows, known, means)
        variance = VARIANCE_FACTOR * squares.min(axis=1).sum() / known.sum()
        memberships = _memberships(squares, shares, variance)
        shares = memberships.mean(axis=0)
        means = memberships.T @ rows / (memberships.T @ known + PRIOR_ROWS)
    return Imputer(means, shares, variance)


def _squared_distances(rows: np.ndarray, known: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Measure over the known values alone. The others are 0 in `rows`."""
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None]
    return np.maximum(lengths - 2 * rows @ means.T + known @ np.square(means).T, 0)


@np.errstate(over="ignore")
def _memberships(squares: np.ndarray, shares: np.ndarray, variance: float) -> np.ndarray:
    excess = squares - squares.min(axis=1, keepdims=True)
    likelihoods = np.exp(-excess / max(2 * variance, 1e-300)) * np.maximum(shares, 1e-12)
    return likelihoods / likelihoods.sum(axis=1, keepdims=True)


def _round_off(values: np.ndarray) -> np.ndarray:
    """Keep 24 bits. The last bits of a matrix product vary with BLAS's threads and with a row's position."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(fractions.astype(np.float32).astype(np.float64), exponents)
