"""What each effort does before Lloyd's rounds over all rows."""

from typing import NamedTuple

import numpy as np

from centroidal.core.local_shard import LocalShard
from centroidal.core.shard import Shard
from centroidal.search.annealing import best_start
from centroidal.search.budgets import BALANCED, FAST
from centroidal.search.outliers import OutlierCheck, plan_check, serve_outliers
from centroidal.search.pipeline import fitted_sample, searched
from centroidal.search.starts import Init, first_centres, is_small, sample_of
from centroidal.search.swaps import improve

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
        return serve_outliers(shard, self.centres, self.check)[0]


def fast_start(shard: Shard, init: Init, clusters: int, rng: np.random.Generator) -> Start:
    size = FAST.sample.rows(clusters)
    sample, whole = sample_of(shard, size, rng), is_small(shard, size)
    centres, cost = fitted_sample(sample, searched(sample, init, clusters, FAST, rng), FAST, whole)
    if whole:
        return Start(centres)
    return Start(centres, plan_check(shard, sample, clusters, cost, FAST.least_gain), final=True)


def balanced_start(shard: Shard, init: Init, clusters: int, max_iter: int, rng: np.random.Generator) -> Start:
    size = BALANCED.sample.rows(clusters) * (SPARSE_SAMPLE if shard.is_sparse else 1)
    sample, whole = sample_of(shard, size, rng), is_small(shard, size)
    centres, cost = fitted_sample(sample, searched(sample, init, clusters, BALANCED, rng), BALANCED, whole)
    summarised = sample.on_cpu and not sample.is_sparse and sample.rows > 2 * BALANCED.summary.base
    # On all rows, the second search is worth several rounds, which a low `max_iter` has ruled out.
    affordable = not whole or max_iter > BALANCED.refinement.passes
    if clusters >= REFINED_FROM and affordable and summarised:
        centres = improve(sample, centres, rng, BALANCED.refinement.total(sample, sample, clusters))
    return Start(centres, None if whole else plan_check(shard, sample, clusters, cost, BALANCED.least_gain))


def exact_start(shard: LocalShard, clusters: int) -> np.ndarray:
    from centroidal.search.exact_1d import optimal_centres

    centres = optimal_centres(shard.gather(np.arange(shard.rows)).rows[:, 0], shard.weights, clusters)
    return np.resize(centres, (clusters, 1))


def choose_start(
    shard: Shard, init: Init, clusters: int, effort: str, max_iter: int, rng: np.random.Generator
) -> Start:
    """The start for the rounds over all rows."""
    if effort == "plain" or clusters == 1:
        return Start(first_centres(shard, init, clusters, rng))
    if effort == "fast":
        return fast_start(shard, init, clusters, rng)
    if shard.columns == 1 and shard.rule == "mean" and shard.rows * max(clusters, 64) <= MOST_EXACT_WORK:
        return Start(exact_start(shard.collect().on_host(), clusters))
    if effort == "best":
        return Start(*best_start(shard, init, clusters, rng))
    return balanced_start(shard, init, clusters, max_iter, rng)
