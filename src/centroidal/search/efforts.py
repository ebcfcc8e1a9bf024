"""What each effort does before Lloyd's iterations over all rows."""

from typing import NamedTuple

import numpy as np

from centroidal.core.local_shard import LocalShard
from centroidal.core.shard import Shard
from centroidal.search.annealing import best_start
from centroidal.search.budgets import BALANCED, FAST
from centroidal.search.outliers import OutlierCheck, move_centres_to_outliers, plan_check
from centroidal.search.pipeline import refine_on_sample, search_centres
from centroidal.search.starts import Init, draw_weighted_sample, initialise_centres, is_small
from centroidal.search.swaps import search_by_swaps

#: Fewer centres than this gain nothing from a second search.
REFINED_FROM = 13
#: One column is solved exactly up to this many rows × clusters, which takes minutes.
MOST_EXACT_WORK = 2**31
#: A sample of sparse rows misses most columns, and their passes are cheap, so it is this much larger.
SPARSE_SAMPLE = 8


class Start(NamedTuple):
    centres: np.ndarray
    check: OutlierCheck | None = None  # for centres that were found on a sample
    final: bool = False  # whether the rows need only labels

    def checked(self, shard: Shard) -> np.ndarray:
        """The centres after their check, for a caller whose own iterations leave no place for it."""
        if self.check is None:
            return self.centres
        shard.label(self.centres)
        return move_centres_to_outliers(shard, self.centres, self.check)[0]


def fast_start(shard: Shard, init: Init, clusters: int, rng: np.random.Generator) -> Start:
    size = FAST.sample.rows(clusters)
    sample, whole = draw_weighted_sample(shard, size, rng), is_small(shard, size)
    centres, cost = refine_on_sample(sample, search_centres(sample, init, clusters, FAST, rng), FAST, whole)
    if whole:
        return Start(centres)
    return Start(centres, plan_check(shard, sample, clusters, cost, FAST.least_gain), final=True)


def balanced_start(shard: Shard, init: Init, clusters: int, max_iter: int, rng: np.random.Generator) -> Start:
    size = BALANCED.sample.rows(clusters) * (SPARSE_SAMPLE if shard.is_sparse else 1)
    sample, whole = draw_weighted_sample(shard, size, rng), is_small(shard, size)
    centres, cost = refine_on_sample(
        sample, search_centres(sample, init, clusters, BALANCED, rng), BALANCED, whole
    )
    has_coreset = sample.on_cpu and not sample.is_sparse and sample.rows > 2 * BALANCED.coreset.base
    # On all rows, the second search is worth several iterations, which a low `max_iter` has ruled out.
    affordable = not whole or max_iter > BALANCED.refinement.passes
    if clusters >= REFINED_FROM and affordable and has_coreset:
        centres = search_by_swaps(sample, centres, rng, BALANCED.refinement.total(sample, sample, clusters))
    return Start(centres, None if whole else plan_check(shard, sample, clusters, cost, BALANCED.least_gain))


def exact_start(shard: LocalShard, clusters: int) -> np.ndarray:
    from centroidal.search.exact_1d import optimal_centres

    centres = optimal_centres(shard.gather(np.arange(shard.rows)).rows[:, 0], shard.weights, clusters)
    return np.resize(centres, (clusters, 1))


def choose_start(
    shard: Shard, init: Init, clusters: int, effort: str, max_iter: int, rng: np.random.Generator
) -> Start:
    """The start for the iterations over all rows."""
    if effort == "plain" or clusters == 1:
        return Start(initialise_centres(shard, init, clusters, rng))
    if effort == "fast":
        return fast_start(shard, init, clusters, rng)
    if (
        shard.columns == 1
        and shard.centre_update == "mean"
        and shard.rows * max(clusters, 64) <= MOST_EXACT_WORK
    ):
        return Start(exact_start(shard.collect().to_host(), clusters))
    if effort == "best":
        return Start(*best_start(shard, init, clusters, rng))
    return balanced_start(shard, init, clusters, max_iter, rng)
