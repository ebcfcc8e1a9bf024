"""What each effort does before Lloyd's iterations over all rows."""

from typing import NamedTuple

import numpy as np

from centroidal.core.local_shard import LocalShard
from centroidal.core.shard import Shard
from centroidal.search.annealing import search_by_annealing
from centroidal.search.budgets import BALANCED, FAST, EffortPlan
from centroidal.search.outliers import OutlierCheck, move_centres_to_outliers, plan_outlier_check
from centroidal.search.pipeline import refine_on_sample, search_centres
from centroidal.search.starts import Init, draw_weighted_sample, initialise_centres, needs_no_sample
from centroidal.search.swaps import search_by_swaps

#: Fewer centres than this gain about 0.01% at most from a second search, which would add a fifth to the time.
REFINED_FROM = 65
#: One column is solved exactly up to this many rows × clusters, which takes minutes.
MOST_EXACT_WORK = 2**31


class Start(NamedTuple):
    centres: np.ndarray
    check: OutlierCheck | None = None  # for centres that were found on a sample

    def check_outliers(self, shard: Shard) -> np.ndarray:
        """The centres after their check, for a caller whose own iterations leave no place for it."""
        if self.check is None:
            return self.centres
        shard.label(self.centres)
        return move_centres_to_outliers(shard, self.centres, self.check)[0]


def search_sample(
    shard: Shard, init: Init, clusters: int, plan: EffortPlan, rng: np.random.Generator
) -> Start:
    """Search a sample for centres. Unless it is all the rows, the rest will have to check them."""
    size = plan.sample.rows(clusters)
    sample, whole = draw_weighted_sample(shard, size, rng), needs_no_sample(shard, size)
    centres, cost = refine_on_sample(sample, search_centres(sample, init, clusters, plan, rng), plan, whole)
    has_coreset = sample.on_cpu and not sample.is_sparse and sample.rows > 2 * plan.coreset.base
    cycles = plan.second_search.total(sample, sample, clusters)
    if cycles and has_coreset and clusters >= REFINED_FROM:
        centres = search_by_swaps(sample, centres, rng, cycles)
    check = None if whole else plan_outlier_check(shard, sample, clusters, cost, plan.least_gain)
    return Start(centres, check)


def solve_one_column(shard: LocalShard, clusters: int) -> np.ndarray:
    from centroidal.search.exact_1d import optimal_centres

    centres = optimal_centres(shard.gather(np.arange(shard.rows)).rows[:, 0], shard.weights, clusters)
    return np.resize(centres, (clusters, 1))


def choose_start(shard: Shard, init: Init, clusters: int, effort: str, rng: np.random.Generator) -> Start:
    """The start for the iterations over all rows."""
    if effort == "plain" or clusters == 1:
        return Start(initialise_centres(shard, init, clusters, rng))
    if effort == "fast":
        return search_sample(shard, init, clusters, FAST, rng)
    is_line = shard.columns == 1 and shard.centre_update == "mean"
    if is_line and shard.rows * max(clusters, 64) <= MOST_EXACT_WORK:
        return Start(solve_one_column(shard.collect().to_host(), clusters))
    if effort == "best":
        return Start(*search_by_annealing(shard, init, clusters, rng))
    return search_sample(shard, init, clusters, BALANCED, rng)
