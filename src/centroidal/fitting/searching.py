"""The steps that the efforts share: summarise a sample, seed it, search it, and settle on it."""

import numpy as np

from centroidal.core.arrays import squared_lengths
from centroidal.core.lloyd import lloyd
from centroidal.cpu.dense import DenseShard
from centroidal.cpu.shard import MemoryShard
from centroidal.cpu.sparse import SparseShard
from centroidal.cpu.strategy import SMALL_BUDGET
from centroidal.fitting.recipes import CHEAP_PASS, Recipe, pass_cycles
from centroidal.fitting.settings import Init
from centroidal.fitting.starts import first_centres, sample_of
from centroidal.search.columns import column_start
from centroidal.search.hierarchy import hierarchical_start
from centroidal.search.improve import as_centres, improve
from centroidal.search.split_merge import split_and_merge

#: What making a summary takes, in bytes for each of its values.
SUMMARY_BYTES = 48
#: Rounds between seeding and the search, and the tolerance of all rounds that only prepare for others.
FIRST_ROUNDS, ROUGH = 5, 1e-2


def summary_of(sample: MemoryShard, representatives: np.ndarray) -> DenseShard:
    """A small shard that has the mean and weight of the rows nearest to each representative.

    Any clustering of it costs what the same clustering of the sample does, less a constant.
    """
    totals, spherical = sample.assign_once(representatives), sample.rule == "direction"
    sample.reset()
    lengths = np.sqrt(squared_lengths(totals.means)) if spherical else np.ones(len(representatives))
    kept = (totals.counts > 0) & (lengths > 2.0**-40)
    factors = 1 / lengths[kept] if spherical else None
    return DenseShard(
        totals.means[kept], (totals.weights * lengths)[kept], factors=factors, n_jobs=sample.n_jobs
    )


def summarised(sample: MemoryShard, clusters: int, recipe: Recipe, rng: np.random.Generator) -> MemoryShard:
    """Means of small groups make a far better stand-in than as many single rows."""
    size = recipe.summary.rows(clusters)
    room = max(SMALL_BUDGET, sample.rows * sample.columns * sample.matrix.dtype.itemsize / 2)
    if (
        isinstance(sample, SparseShard)
        or sample.rows <= 2 * size
        or SUMMARY_BYTES * size * sample.columns > room
    ):
        return sample
    representatives = sample_of(sample, size, rng)
    summary = summary_of(sample, representatives.gather(np.arange(representatives.rows)).rows)
    return summary if summary.rows > 2 * clusters else sample


def searched(
    sample: MemoryShard, init: Init, clusters: int, recipe: Recipe, rng: np.random.Generator
) -> np.ndarray:
    """Good centres for a sample, by a start and a search."""
    seeded = isinstance(init, str) and init == "k-means++"
    if seeded and clusters >= recipe.hierarchy_from and not isinstance(sample, SparseShard):
        return hierarchical_start(sample, clusters, rng)
    rows = summarised(sample, clusters, recipe, rng) if seeded else sample
    centres = first_centres(rows, init, clusters, rng)
    cheap = seeded and pass_cycles(sample, clusters) <= CHEAP_PASS  # the search's own descent is then quicker
    if not isinstance(rows, SparseShard) and not cheap:
        centres = lloyd(rows, centres, FIRST_ROUNDS, ROUGH)
    elif seeded and isinstance(rows, SparseShard) and (by_column := column_start(rows, clusters)) is not None:
        starts = (centres, as_centres(rows, by_column, centres))
        centres = min(starts, key=lambda start: rows.assign_once(start).spreads.sum())
    return improve(rows.on_host(), centres, rng, recipe.search.total(rows, sample, clusters))


def fitted_sample(
    sample: MemoryShard, centres: np.ndarray, recipe: Recipe, whole: bool = False
) -> tuple[np.ndarray, float]:
    """Iterate, split and merge. Returns the centres and about their cost.

    If the sample is the `whole`, iterating is left to the fit, which counts its iterations.
    """
    iterations = 1 if whole else recipe.rounds(sample, len(centres))
    return split_and_merge(sample, centres, iterations, ROUGH / 10, recipe.least_gain)
