"""Fits a sample at each candidate k, and scores the fits."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from centroidal.choosing_k.quality import RowSample, Silhouette, draw_sample, silhouette_rows
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Clustering, Settings

#: Called with the number of fits done and the number planned.
Progress = Callable[[int, int], None]
#: A cost below this share of the total is rounding: every row is on its centre.
EXACT_FIT = 1e-20
#: A sample up to this size gets a full search at each k, which is cheap there and varies less with the seed.
FULL_SEARCH_VALUES = 100_000


class Score(NamedTuple):
    inertia: float  # estimated from the sample
    variance_ratio: float  # Calinski and Harabasz's: between-cluster over within-cluster dispersion
    silhouette: float
    bend: float  # the elbow: the slope of log cost against log k before this k, over the slope after it
    largest_share: float  # of the weight, in one cluster


class CandidateFits(NamedTuple):
    scores: dict[int, Score]
    centres: dict[int, np.ndarray]


def score_candidates(
    sample: RowSample,
    candidates: list[int],
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress | None,
    noise: float,
) -> CandidateFits:
    """Fit and score each k. `candidates` rise, from 2 or more up to the number of distinct rows at most."""
    rows = len(sample.rows)
    # A bend needs a fit on either side of it.
    fitted_ks = sorted({1, candidates[0] - 1, *candidates, min(candidates[-1] + 1, rows)})
    fits = []
    for found in _fit_with_warm_starts(sample, fitted_ks, rng, n_jobs):
        fits.append(found)
        if progress:
            progress(len(fits), len(fitted_ks))
    costs = np.array([found.inertia for found in fits]) + noise * sample.weights.sum()
    costs = np.maximum(costs / costs[0], EXACT_FIT)
    slopes = np.maximum(np.append(-np.diff(np.log(costs)) / np.diff(np.log(fitted_ks)), 0), EXACT_FIT)
    silhouette = Silhouette(
        draw_sample(sample.rows, silhouette_rows(fitted_ks[-1]), rng, sample.weights, n_jobs=n_jobs),
        n_jobs,
        noise,
    )

    def score(k: int, place: int) -> Score:
        ratio = (1 / costs[place] - 1) * (rows - k) / (k - 1)
        bend = slopes[place - 1] / slopes[place]
        labels = fits[place].labels
        share = np.bincount(labels, sample.weights).max() / sample.weights.sum()
        return Score(fits[place].inertia, float(ratio), silhouette.mean(labels), float(bend), float(share))

    places = {k: fitted_ks.index(k) for k in candidates}
    return CandidateFits(
        {k: score(k, place) for k, place in places.items()},
        {k: fits[place].centres for k, place in places.items()},
    )


def _fit_with_warm_starts(
    sample: RowSample, fitted_ks: list[int], rng: np.random.Generator, n_jobs: int | None
) -> Iterator[Clustering]:
    """Fit each k from the centres of the one before, so that short searches add up to a long one."""
    # "fast" stops early, so Lloyd's iterations follow it: only converged costs can be compared.
    efforts = ["balanced"] if sample.rows.size <= FULL_SEARCH_VALUES else ["fast", "plain"]
    centres = sample.rows[:1]
    for k in fitted_ks:
        centres = _add_centres(centres, k, sample, rng, n_jobs)
        for effort in efforts:
            settings = Settings(k, centres, seed=int(rng.integers(2**31)), n_jobs=n_jobs, effort=effort)
            found = fit(sample.rows, settings, sample.weights)
            centres = found.centres
        yield found


def _add_centres(
    centres: np.ndarray, k: int, sample: RowSample, rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """Add rows to the centres until there are k, drawn in proportion to their cost (D² sampling)."""
    present = Centres(centres, n_jobs=n_jobs)
    costs = sample.weights * present.distances_to(sample.rows, present.label(sample.rows)) ** 2
    drawn = np.argsort(-costs / rng.exponential(size=len(costs)), kind="stable")[: k - len(centres)]
    return np.vstack([centres, sample.rows[drawn]])
