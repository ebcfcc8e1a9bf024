"""Counts the clusters that are peaks (modes) of density, with a valley between them and every denser one.

k-means divides any data, and scores that compare the parts take skew for clusters. But along a line through
unimodal data, however skewed, the density never falls and then rises again. So the rows within a cylinder
from one centre to another are counted in equal bins along it. The centres come from one half of the rows and
the counts from the other, because a fit finds chance gaps in its own rows, above all in many dimensions.
"""

import numpy as np

from centroidal.choosing_k.quality import RowSample
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Settings

#: Where the bins lie, from one centre (0) to the other (1), and half their width. They overlap.
BIN_CENTRES, BIN_HALF_WIDTH = np.array([0, 1 / 3, 1 / 2, 2 / 3, 1]), 1 / 6
#: The cylinder is wide enough for this share of the rows of either cluster.
CYLINDER_SHARE = 0.9
#: Each cluster is compared with this many of the nearest, as the way to any other leads past one of them.
NEIGHBOURS = 12
#: A valley must be this many standard errors deep.
SIGNIFICANT = 3.0
#: Random splits in half are repeated until they have counted this many rows, up to a limit.
COUNTED_ROWS, MOST_SPLITS = 4000, 6


def merge_duplicates(sample: RowSample) -> RowSample:
    """One weighted row for each distinct one, as copies are no further evidence."""
    rows = np.ascontiguousarray(sample.rows + 0.0)  # -0 is 0
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    return RowSample(rows[first], np.bincount(copy_of, sample.weights), sample.indices[first])


def count_peaks(sample: RowSample, k: int, rng: np.random.Generator, n_jobs: int | None) -> int:
    """Count the peaks of density among k clusters of a sample without duplicates. Unimodal data gives 1."""
    count = len(sample.rows)
    if count < 2 * k:
        return 1
    rows, weights = _add_jitter(sample.rows, rng), sample.weights / sample.weights.max()
    depths = []
    for _ in range(min(-(-COUNTED_ROWS // count), MOST_SPLITS)):
        halves = np.array_split(rng.permutation(count), 2)
        for fitted, counted in (halves, halves[::-1]):
            settings = Settings(k, seed=int(rng.integers(2**31)), n_jobs=n_jobs)
            centres = fit(rows[fitted], settings, weights[fitted]).centres
            depths.append(
                np.sort(_measure_valleys(rows[counted], weights[counted], Centres(centres, n_jobs=n_jobs)))
            )
    # The halves' clusters are matched by rank. Two halves together have √2 times the evidence of one.
    return min(k, 1 + int((np.mean(depths, axis=0) * np.sqrt(2) > SIGNIFICANT).sum()))


def _add_jitter(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Jitter counts and ratings by their step, as the gap between a 3 and a 4 is no valley."""
    steps = np.zeros(rows.shape[1])
    for place, column in enumerate(rows.T):
        gaps = np.diff(np.unique(column))
        if 2 <= len(gaps) < len(rows) / 2:
            steps[place] = np.quantile(gaps, 0.5, method="lower")
    return rows + steps * rng.uniform(-0.5, 0.5, rows.shape) if steps.any() else rows


def _measure_valleys(rows: np.ndarray, weights: np.ndarray, centres: Centres) -> np.ndarray:
    """For each cluster, the shallowest valley on the way to a denser one; 0 if there is none denser."""
    squares = np.ascontiguousarray(centres.distances(rows).T) ** 2
    labels, apart = squares.argmin(axis=0), centres.distances(centres.values) ** 2
    neighbours = np.argsort(apart, axis=1, kind="stable")[:, : NEIGHBOURS + 1]
    pairs = {(min(a, b), max(a, b)) for a, near in enumerate(neighbours) for b in near if apart[a, b] > 0}
    depths = np.full(len(apart), np.inf)
    for first, second in pairs:
        along = (squares[first] - squares[second]) / (2 * apart[first, second]) + 0.5
        across = squares[first] - along**2 * apart[first, second]
        members = [across[labels == cluster] for cluster in (first, second)]
        radius = max(np.sort(own)[int(CYLINDER_SHARE * len(own))] if len(own) else 0 for own in members)
        inside = across <= radius + 1e-9 * apart[first, second]  # in one dimension `across` is only rounding
        heights = _count_in_bins(along[inside], weights[inside])
        lower = first if heights[0] < heights[-1] else second
        depths[lower] = min(depths[lower], min(heights[0], heights[-1]) - heights[1:-1].min())
    return np.where(np.isfinite(depths), depths, 0)


def _count_in_bins(along: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight in each bin, on a scale where the difference between two has a standard error of 1."""
    within = np.abs(along - BIN_CENTRES[:, None]) <= BIN_HALF_WIDTH
    totals = (within * weights).sum(axis=1)
    if not totals.any():
        return totals
    # What one row weighs, where it matters: at the lower end and in the valley.
    compared = weights[within[[0 if totals[0] < totals[-1] else -1, 1 + totals[1:-1].argmin()]].any(axis=0)]
    unit = np.square(compared).sum() / compared.sum() if len(compared) else 1.0
    return np.sqrt(2 * totals / unit)  # the root of a Poisson count has a variance of 1/4
