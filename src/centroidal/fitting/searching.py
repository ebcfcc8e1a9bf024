"""The steps that the efforts share: summarise a sample, seed it, search it, and settle on it."""

from collections.abc import Sequence

import numpy as np

from centroidal.core.arrays import squared_lengths
from centroidal.core.lloyd import lloyd
from centroidal.cpu.dense import DenseShard
from centroidal.cpu.shard import MemoryShard
from centroidal.cpu.sparse import SparseShard
from centroidal.cpu.strategy import SMALL_BUDGET
from centroidal.fitting.recipes import CHEAP_PASS, Recipe, pass_cycles
from centroidal.fitting.settings import Init
from centroidal.fitting.starts import first_centres, is_small, sample_of
from centroidal.search.columns import column_start
from centroidal.search.hierarchy import divide_into_groups
from centroidal.search.improve import as_centres, improve
from centroidal.search.split_merge import split_and_merge

#: What making a summary takes, in bytes for each of its values.
SUMMARY_BYTES = 48
#: Rounds between seeding and the search, and the tolerance of all rounds that only prepare for others.
FIRST_ROUNDS, ROUGH = 5, 1e-2
#: A search begins by labelling its rows, which takes this many float passes from its budget. So it fades
#: out as k grows, and is not begun where it could do nothing.
SET_UP_PASSES = 0.25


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


def summary_size(sample: MemoryShard, clusters: int, recipe: Recipe) -> int:
    """How many means are to stand in for the sample; 0 if its own rows are searched."""
    size = recipe.summary.rows(clusters)
    room = max(SMALL_BUDGET, sample.rows * sample.columns * sample.matrix.dtype.itemsize / 2)
    if isinstance(sample, SparseShard) or sample.rows <= 2 * size:
        return 0
    return size if SUMMARY_BYTES * size * sample.columns <= room else 0


def summarised(sample: MemoryShard, size: int, clusters: int, rng: np.random.Generator) -> MemoryShard:
    """Means of small groups make a far better stand-in than as many single rows."""
    if not size or is_small(sample, size):
        return sample
    representatives = sample_of(sample, size, rng)
    if representatives.rows <= 2 * clusters:
        return sample
    summary = summary_of(sample, representatives.gather(np.arange(representatives.rows)).rows)
    return summary if summary.rows > 2 * clusters else sample


def join_rows(parts: Sequence[MemoryShard]) -> DenseShard:
    rows, weights = map(
        np.concatenate, zip(*(part.gather(np.arange(part.rows)) for part in parts), strict=True)
    )
    factors = np.ones(len(rows)) if parts[0].rule == "direction" else None
    return DenseShard(rows, weights, factors=factors, n_jobs=parts[0].n_jobs)


def start_on_summary(
    sample: MemoryShard, size: int, init: Init, clusters: int, rng: np.random.Generator
) -> tuple[MemoryShard, np.ndarray]:
    """A summary of about this size, and centres on it that are ready for the search."""
    rows = summarised(sample, size, clusters, rng)
    centres, seeded = first_centres(rows, init, clusters, rng), is_seeded(init)
    if not isinstance(rows, SparseShard):
        centres = lloyd(rows, centres, FIRST_ROUNDS, ROUGH)
        rows.reset()
    elif seeded and (by_column := column_start(rows, clusters)) is not None:
        starts = (centres, as_centres(rows, by_column, centres))
        centres = min(starts, key=lambda start: rows.assign_once(start).spreads.sum())
    return rows, centres


def is_seeded(init: Init) -> bool:
    return isinstance(init, str) and init == "k-means++"


def searched(
    sample: MemoryShard, init: Init, clusters: int, recipe: Recipe, rng: np.random.Generator
) -> np.ndarray:
    """Good centres for a sample, by a start and a search."""
    seeded, dense = is_seeded(init), not isinstance(sample, SparseShard)
    size = summary_size(sample, clusters, recipe) if seeded else 0
    if seeded and dense and (groups := recipe.groups(clusters)) > 1:
        parts = divide_into_groups(sample, groups, clusters, rng)
        summaries, starts = zip(
            *(start_on_summary(part, size * share // clusters, init, share, rng) for part, share in parts),
            strict=True,
        )
        rows = join_rows(summaries) if size else sample
        centres = np.resize(np.concatenate(starts), (clusters, sample.columns))
    elif seeded and dense and pass_cycles(sample, clusters) <= CHEAP_PASS:
        rows = summarised(sample, size, clusters, rng)  # the search's own descent is quicker than Lloyd's
        centres = first_centres(rows, init, clusters, rng)
    else:
        rows, centres = start_on_summary(sample, size, init, clusters, rng)
    cycles = recipe.search.total(rows, sample, clusters)
    if dense:
        cycles -= SET_UP_PASSES * pass_cycles(rows, clusters)
    return improve(rows.on_host(), centres, rng, cycles) if cycles > 0 else centres


def fitted_sample(
    sample: MemoryShard, centres: np.ndarray, recipe: Recipe, whole: bool = False
) -> tuple[np.ndarray, float]:
    """Iterate, split and merge. Returns the centres and about their cost.

    If the sample is the `whole`, iterating is left to the fit, which counts its iterations.
    """
    iterations = 1 if whole else recipe.rounds(sample, len(centres))
    return split_and_merge(sample, centres, iterations, ROUGH / 10, recipe.least_gain)
