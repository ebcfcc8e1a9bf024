"""How well a clustering fits its rows: the silhouette, and stability across resamples."""

from typing import Any, NamedTuple

import numpy as np

from centroidal.backends.memory import open_rows
from centroidal.core.hashing import hash_rows, sample_systematically
from centroidal.core.sampling import COST_SHARE
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Clustering, Settings
from centroidal.plotting.projection import sample_indices
from centroidal.search.starts import draw_weighted_sample, needs_no_sample

#: The silhouette compares every pair of rows. This many settle its mean to about 0.01, unless the clusters
#: are so many that each would have too few.
SILHOUETTE_ROWS, SILHOUETTE_ROWS_PER_CLUSTER = 1800, 15
#: 64 MB of distances. In a larger sample only some rows are scored, each against all.
MOST_PAIRS, LEAST_SCORED = 8_000_000, 100
#: Stability is measured on this many rows, and this many more for each cluster.
STABILITY_ROWS, STABILITY_ROWS_PER_CLUSTER = 4000, 30
#: Enough to tell a cluster that always comes back from one that does half the time.
RESAMPLES = 10
#: From this many clusters, a full search of each resample would take longer than the fit that it judges.
QUICK_REFITS_FROM = 100
#: Rows count as far by their distance from the nearest of this many.
ROUGH_CENTRES = 8


class RowSample(NamedTuple):
    """Weighted rows that stand in for a matrix. Under the cosine metric they have unit length."""

    rows: np.ndarray  # float64
    weights: np.ndarray
    indices: np.ndarray  # where they are in the matrix


def draw_sample(
    matrix: Any,
    size: int,
    rng: np.random.Generator,
    weights: Any = None,
    metric: str = "euclidean",
    n_jobs: int | None = None,
) -> RowSample:
    """About `size` rows, the rare far ones among them; or all that count, if those are not many more."""
    shard, weight_scale = open_rows(matrix, weights, n_jobs, metric)
    sample = draw_weighted_sample(shard, size, rng)
    everyone = np.arange(sample.rows)
    rows, own_weights = sample.gather(everyone)
    return RowSample(rows, own_weights * weight_scale, sample.matrix_indices(everyone))


def draw_sample_by_content(
    matrix: Any, size: int, weights: Any, metric: str, n_jobs: int | None
) -> RowSample:
    """Like `draw_sample`, but the order of the rows changes neither the sample nor its order."""
    shard, weight_scale = open_rows(matrix, weights, n_jobs, metric)
    everyone = np.arange(shard.rows)
    own_weights = shard.weights_of(everyone)
    hashes = hash_rows(matrix)[shard.matrix_indices(everyone)]
    order = np.argsort(hashes if weights is None else hashes ^ hash_rows(own_weights[:, None]))
    chosen, factors = order, np.ones(len(order))
    if not needs_no_sample(shard, size):
        rough = shard.gather(order[sample_systematically(own_weights[order], ROUGH_CENTRES)]).rows
        shard.label(rough)
        costs = (own_weights * np.sqrt(shard.squared_distances_to_own(rough, shard.labels())))[order]
        chances = (1 - COST_SHARE) * own_weights[order] / own_weights[order].sum()
        chances += COST_SHARE * costs / (costs.sum() or 1)
        drawn, repeats = np.unique(sample_systematically(chances, size), return_counts=True)
        chosen, factors = order[drawn], repeats * chances.sum() / (size * chances[drawn])
    rows, own_weights = shard.gather(chosen)
    return RowSample(rows, own_weights * factors * weight_scale, shard.matrix_indices(chosen))


def silhouette_rows(clusters: int) -> int:
    return max(SILHOUETTE_ROWS, SILHOUETTE_ROWS_PER_CLUSTER * clusters)


class Silhouette:
    """Scores any labels of one sample, from distances that are measured once."""

    def __init__(self, sample: RowSample, n_jobs: int | None = None, noise: float = 0.0) -> None:
        """`noise` is a variance that each row is taken to have beyond its values."""
        count = len(sample.rows)
        self.sample, self.scored = sample, sample_indices(count, max(MOST_PAIRS // count, LEAST_SCORED))
        self.weights = sample.weights[self.scored]
        self.distances = Centres(sample.rows[self.scored], n_jobs=n_jobs).distances(sample.rows)
        if noise:
            self.distances = np.sqrt(np.square(self.distances) + 2 * noise)
            self.distances[self.scored, np.arange(len(self.scored))] = 0

    def of_rows(self, labels: np.ndarray) -> np.ndarray:
        """A value for each scored row, given the labels of the whole matrix. A row on its own gets 0."""
        from scipy.sparse import csr_array

        _, codes, counts = np.unique(labels[self.sample.indices], return_inverse=True, return_counts=True)
        own, places = codes[self.scored], np.arange(len(self.scored))
        if len(counts) < 2:
            return np.zeros(len(own))
        totals = np.bincount(codes, self.sample.weights)
        sums = csr_array((self.sample.weights, (codes, np.arange(len(codes))))) @ self.distances
        within = _ratio(sums[own, places], totals[own] - self.weights)
        sums[own, places] = np.inf
        nearest = (sums / totals[:, None]).min(axis=0)
        return _ratio(nearest - within, np.maximum(nearest, within)) * (counts[own] > 1)

    def mean(self, labels: np.ndarray) -> float:
        return float(np.average(self.of_rows(labels), weights=self.weights))

    def of_clusters(self, labels: np.ndarray, clusters: int) -> np.ndarray:
        """Each cluster's mean; NaN if none of its rows is scored."""
        own = labels[self.sample.indices[self.scored]]
        sums = np.bincount(own, self.weights * self.of_rows(labels), clusters)
        return _ratio(sums, np.bincount(own, self.weights, clusters), np.nan)


def _ratio(above: np.ndarray, below: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, otherwise), where=below > 0)


def stability(
    sample: RowSample, labels: np.ndarray, settings: Settings, rng: np.random.Generator
) -> np.ndarray:
    """Each cluster's mean Jaccard overlap with its closest match in new fits to bootstrap resamples."""
    own, count, clusters = labels[sample.indices], len(sample.rows), settings.clusters
    sizes = np.bincount(own, sample.weights, clusters)
    overlaps = np.zeros((RESAMPLES, clusters))
    for best in overlaps:
        repeats = np.bincount(rng.integers(count, size=count), minlength=count)
        again = _refit(sample.rows, sample.weights * repeats, settings, rng)
        pairs, pair_of_row = np.unique(own.astype(np.int64) * clusters + again, return_inverse=True)
        shared, (old, new) = np.bincount(pair_of_row, sample.weights), np.divmod(pairs, clusters)
        np.maximum.at(best, old, shared / (sizes[old] + np.bincount(again, sample.weights)[new] - shared))
    return np.where(sizes > 0, overlaps.mean(axis=0), np.nan)


def _refit(rows: np.ndarray, weights: np.ndarray, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """Label all the rows by a new fit. A start from the old centres would bias it toward them."""
    fresh = Settings(
        min(settings.clusters, int(np.count_nonzero(weights))),
        seed=int(rng.integers(2**31)),
        n_jobs=settings.n_jobs,
        metric=settings.metric,
        method="medians" if settings.medians else "kmeans",
        effort="fast" if settings.clusters >= QUICK_REFITS_FROM and not settings.medians else "auto",
    )
    return Centres(fit(rows, fresh, weights).centres, settings.metric, settings.n_jobs).label(rows)


class Quality(NamedTuple):
    silhouette: float
    silhouettes: np.ndarray  # for each cluster; NaN if it was not sampled
    stability: float | None  # None under size limits, which a resample cannot keep
    stabilities: np.ndarray


def measure_quality(
    features: Any, clustering: Clustering, settings: Settings, weights: Any = None
) -> Quality:
    rng, labels = np.random.default_rng(settings.seed or 0), clustering.labels
    clusters = len(clustering.centres)

    def sample(size: int) -> RowSample:
        return draw_sample(features, size, rng, weights, settings.metric, settings.n_jobs)

    silhouette = Silhouette(sample(silhouette_rows(clusters)), settings.n_jobs)
    scores = silhouette.mean(labels), silhouette.of_clusters(labels, clusters)
    if settings.limited:
        return Quality(*scores, None, np.full(clusters, np.nan))
    rows = sample(STABILITY_ROWS + STABILITY_ROWS_PER_CLUSTER * clusters)
    stabilities = stability(rows, labels, settings._replace(clusters=clusters), rng)
    return Quality(
        *scores, float(np.average(stabilities[labels[rows.indices]], weights=rows.weights)), stabilities
    )
