"""The steps that the efforts share: reduce a sample to a coreset, seed it, search it, and refine."""

import functools
from collections.abc import Sequence

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.strategy import SMALL_BUDGET
from centroidal.core.arrays import squared_lengths
from centroidal.core.lloyd import lloyd
from centroidal.core.local_shard import LocalShard
from centroidal.search.budgets import EffortPlan, pass_cycles
from centroidal.search.hierarchy import divide_into_groups
from centroidal.search.split_merge import split_and_merge
from centroidal.search.starts import (
    Init,
    draw_weighted_sample,
    initialise_centres,
    is_plusplus,
    needs_no_sample,
)
from centroidal.search.swaps import means_to_centres, search_by_swaps

#: What making a coreset takes, in bytes for each of its values.
CORESET_BYTES = 48
#: A coreset of sparse rows has at most this many of their columns.
MAIN_COLUMNS = 256
#: Iterations between seeding and the search, and the tolerance of all iterations that only prepare for
#: others.
FIRST_ITERATIONS, ROUGH_TOLERANCE = 2, 1e-2
#: A search begins by labelling its rows across the groups' borders, which takes this many passes from
#: its budget. So it fades out as k grows, and is not begun where it could do nothing.
SET_UP_PASSES = 0.25


def drop_repeats(points: np.ndarray) -> np.ndarray:
    """Keep the first of equal points. They would tie for each row near them, and ties are slow to settle."""
    keys = np.einsum("ij,j->i", points, np.sqrt(np.arange(points.shape[1]) + np.pi))
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    later = np.flatnonzero(firsts[places] != np.arange(len(points)))
    repeats = later[(points[later] == points[firsts[places[later]]]).all(axis=1)]
    return np.delete(points, repeats, axis=0) if len(repeats) else points


def average_around(sample: LocalShard, representatives: LocalShard) -> DenseShard:
    """A small shard that has the mean and weight of the rows nearest to each representative.

    Any clustering of it costs what the same clustering of the sample does, less a constant.
    """
    totals = sample.assign_once(drop_repeats(representatives.gather(np.arange(representatives.rows)).rows))
    spherical = sample.centre_update == "direction"
    sample.reset()
    lengths = np.sqrt(squared_lengths(totals.means)) if spherical else np.ones(len(totals.means))
    kept = (totals.counts > 0) & (lengths > 2.0**-40)
    factors = 1 / lengths[kept] if spherical else None
    weights = (totals.weights * lengths)[kept]
    return DenseShard(totals.means[kept], weights, factors=factors, n_jobs=sample.n_jobs)


def most_coreset_values(sample: LocalShard) -> float:
    """The most values that a coreset may have: it must be small beside the sample, or small anyway."""
    stored = sample.rows * sample.values_per_row
    return max(SMALL_BUDGET, stored * sample.matrix.dtype.itemsize / 2) / CORESET_BYTES


def build_coreset(sample: LocalShard, size: int, clusters: int, rng: np.random.Generator) -> LocalShard:
    """Reduce a sample to the means of small groups, which stand in far better than as many single rows."""
    if not size or needs_no_sample(sample, size):
        return sample
    representatives = draw_weighted_sample(sample, size, rng)
    if representatives.rows <= 2 * clusters:
        return sample
    coreset = average_around(sample, representatives)
    return coreset if coreset.rows > 2 * clusters else sample


def join_rows(parts: Sequence[LocalShard], n_jobs: int | None) -> DenseShard:
    copies = [part.gather(np.arange(part.rows)) for part in parts]
    rows, weights = map(np.concatenate, zip(*copies, strict=True))
    factors = np.ones(len(rows)) if parts[0].centre_update == "direction" else None
    return DenseShard(rows, weights, factors=factors, n_jobs=n_jobs)


def start_on_coreset(
    sample: LocalShard, size: int, init: Init, clusters: int, rng: np.random.Generator
) -> tuple[LocalShard, np.ndarray]:
    """A coreset of about this size, and centres on it that are ready for the search."""
    rows = build_coreset(sample, size, clusters, rng)
    centres = lloyd(rows, initialise_centres(rows, init, clusters, rng), FIRST_ITERATIONS, ROUGH_TOLERANCE)
    rows.reset()
    return rows, centres


def start_in_groups(
    sample: LocalShard, groups: int, size: int, init: Init, clusters: int, rng: np.random.Generator
) -> list[tuple[LocalShard, np.ndarray]]:
    """Start each coarse group on its own. Where they are many, each takes one thread, the largest first."""
    parts = sorted(
        divide_into_groups(sample, groups, clusters, rng), key=lambda part: -part[0].rows * part[1]
    )
    side_by_side = sample.on_cpu and 1 < threads.count_threads(sample.n_jobs) <= len(parts)

    def start(
        part: LocalShard, share: int, own: np.random.Generator, _: object = None
    ) -> tuple[LocalShard, np.ndarray]:
        rows = part.copy_for_one_thread() if side_by_side else part
        return start_on_coreset(rows, size * share // clusters, init, share, own)

    jobs = [
        functools.partial(start, *part, own) for part, own in zip(parts, rng.spawn(len(parts)), strict=True)
    ]
    return threads.run_side_by_side(jobs, sample.n_jobs) if side_by_side else [job() for job in jobs]


def search_dense(
    sample: LocalShard, init: Init, clusters: int, plan: EffortPlan, rng: np.random.Generator
) -> np.ndarray:
    plusplus, size = is_plusplus(init), plan.coreset.rows(clusters)
    if not (plusplus and sample.rows > 2 * size and size * sample.columns <= most_coreset_values(sample)):
        size = 0
    groups = plan.groups(clusters) if plusplus else 1
    if groups > 1:
        coresets, starts = zip(*start_in_groups(sample, groups, size, init, clusters, rng), strict=True)
        rows = join_rows(coresets, sample.n_jobs) if size else sample
        centres = np.resize(np.concatenate(starts), (clusters, sample.columns))
    else:
        rows, centres = start_on_coreset(sample, size, init, clusters, rng)
    cycles = plan.search.total(rows, sample, clusters)
    cycles -= SET_UP_PASSES * (1 - 1 / groups) * pass_cycles(rows, clusters)
    return search_by_swaps(rows.to_host(), centres, rng, cycles) if cycles > 0 else centres


def seed_sparse(sample: LocalShard, clusters: int, plan: EffortPlan, rng: np.random.Generator) -> np.ndarray:
    """By the dense search, whose trials are far cheaper, if a few columns hold most of the variance."""
    size = min(plan.coreset.rows(clusters), sample.rows)
    narrowed = sample.keep_main_columns(min(MAIN_COLUMNS, int(most_coreset_values(sample) / size)))
    if narrowed is None:
        return initialise_centres(sample, "k-means++", clusters, rng)
    rows, columns = narrowed
    rows = draw_weighted_sample(rows, plan.sample.rows(clusters), rng)
    if not needs_no_sample(rows, size):
        rows = average_around(rows, draw_weighted_sample(rows, size, rng))
    centres = np.zeros((clusters, sample.columns))
    centres[:, columns] = search_dense(join_rows([rows], rows.n_jobs), "k-means++", clusters, plan, rng)
    return means_to_centres(sample, centres, sample.gather(np.zeros(1, int)).rows)


def search_sparse(
    sample: LocalShard, init: Init, clusters: int, plan: EffortPlan, rng: np.random.Generator
) -> np.ndarray:
    if is_plusplus(init):
        centres = seed_sparse(sample, clusters, plan, rng)
        if (by_column := sample.start_from_columns(clusters)) is not None:
            starts = (centres, means_to_centres(sample, by_column, centres))
            centres = min(starts, key=lambda start: sample.assign_once(start).wcss.sum())
    else:
        centres = initialise_centres(sample, init, clusters, rng)
    return search_by_swaps(sample, centres, rng, plan.search.total(sample, sample, clusters))


def search_centres(
    sample: LocalShard, init: Init, clusters: int, plan: EffortPlan, rng: np.random.Generator
) -> np.ndarray:
    """Good centres for a sample, by a start and a search."""
    if sample.is_sparse:
        return search_sparse(sample, init, clusters, plan, rng)
    return search_dense(sample, init, clusters, plan, rng)


def refine_on_sample(
    sample: LocalShard, centres: np.ndarray, plan: EffortPlan, whole: bool = False
) -> tuple[np.ndarray, float]:
    """Iterate, split and merge. Returns the centres and about their cost.

    If the sample is the `whole`, iterating is left to the fit, which counts its iterations.
    """
    iterations = 1 if whole else plan.iterations(sample, len(centres))
    return split_and_merge(sample, centres, iterations, ROUGH_TOLERANCE / 10, plan.least_gain)
