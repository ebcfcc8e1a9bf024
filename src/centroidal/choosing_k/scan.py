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
THOROUGH_CELLS = 100_000


class Score(NamedTuple):
    inertia: float  # estimated from the sample
    variance_ratio: float  # Calinski and Harabasz's: the spread between clusters over that within them
    silhouette: float
    bend: float  # how many times faster the cost falls before this k than after it, on log scales
    largest_share: float  # of the weight, in one cluster


class Scan(NamedTuple):
    scores: dict[int, Score]
    centres: dict[int, np.ndarray]


def scan(
    sample: RowSample,
    candidates: list[int],
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress | None,
) -> Scan:
    """`candidates` rise, from 2 or more up to the number of distinct rows at most."""
    rows = len(sample.rows)
    # A bend needs a fit on either side of it.
    steps = sorted({1, candidates[0] - 1, *candidates, min(candidates[-1] + 1, rows)})
    fits = []
    for found in _warm_fits(sample, steps, rng, n_jobs):
        fits.append(found)
        if progress:
            progress(len(fits), len(steps))
    total = fits[0].inertia
    costs = np.maximum([found.inertia / total for found in fits], EXACT_FIT)
    slopes = np.maximum(np.append(-np.diff(np.log(costs)) / np.diff(np.log(steps)), 0), EXACT_FIT)
    silhouette = Silhouette(
        draw_sample(sample.rows, silhouette_rows(steps[-1]), rng, sample.weights, n_jobs=n_jobs), n_jobs
    )

    def score(k: int, step: int) -> Score:
        ratio = (1 / costs[step] - 1) * (rows - k) / (k - 1)
        bend = slopes[step - 1] / slopes[step]
        labels = fits[step].labels
        share = np.bincount(labels, sample.weights).max() / sample.weights.sum()
        return Score(fits[step].inertia, float(ratio), silhouette.mean(labels), float(bend), float(share))

    places = {k: steps.index(k) for k in candidates}
    return Scan(
        {k: score(k, step) for k, step in places.items()},
        {k: fits[step].centres for k, step in places.items()},
    )


def _warm_fits(
    sample: RowSample, steps: list[int], rng: np.random.Generator, n_jobs: int | None
) -> Iterator[Clustering]:
    """Each search starts from the last one's centres, so short searches add up to a long one."""
    # "fast" stops early, so plain rounds follow it: only converged costs can be compared.
    efforts = ["balanced"] if sample.rows.size <= THOROUGH_CELLS else ["fast", "plain"]
    centres = sample.rows[:1]
    for k in steps:
        centres = _extended(centres, k, sample, rng, n_jobs)
        for effort in efforts:
            settings = Settings(k, centres, seed=int(rng.integers(2**31)), n_jobs=n_jobs, effort=effort)
            found = fit(sample.rows, settings, sample.weights)
            centres = found.centres
        yield found


def _extended(
    centres: np.ndarray, k: int, sample: RowSample, rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """The centres, and as many rows as make k, drawn in proportion to their cost."""
    present = Centres(centres, n_jobs=n_jobs)
    costs = sample.weights * present.distances_to(sample.rows, present.nearest(sample.rows)) ** 2
    drawn = np.argsort(-costs / rng.exponential(size=len(costs)), kind="stable")[: k - len(centres)]
    return np.vstack([centres, sample.rows[drawn]])
