"""What each effort does before Lloyd's rounds over all rows."""

import numpy as np

from centroidal.core.shard import Shard
from centroidal.cpu.dense import DenseShard
from centroidal.cpu.shard import MemoryShard
from centroidal.cpu.sparse import SparseShard
from centroidal.fitting.best import best_start
from centroidal.fitting.recipes import BALANCED, FAST
from centroidal.fitting.searching import fitted_sample, searched
from centroidal.fitting.settings import Init
from centroidal.fitting.starts import first_centres, sample_of
from centroidal.search.improve import improve

#: Fewer centres than this gain nothing from a second search.
REFINED_FROM = 13
#: One column is solved exactly up to this many rows × clusters, which takes minutes.
MOST_EXACT_WORK = 2**31
#: A sample of sparse rows misses most columns, and their passes are cheap, so it is this much larger.
SPARSE_SAMPLE = 8


def fast_start(shard: Shard, init: Init, clusters: int, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    sample = sample_of(shard, FAST.sample.rows(clusters), rng)
    centres = searched(sample, init, clusters, FAST, rng)
    return (centres, False) if sample is shard else (fitted_sample(sample, centres, FAST), True)


def balanced_start(
    shard: Shard, init: Init, clusters: int, max_iter: int, rng: np.random.Generator
) -> np.ndarray:
    sample = sample_of(
        shard, BALANCED.sample.rows(clusters) * (SPARSE_SAMPLE if isinstance(shard, SparseShard) else 1), rng
    )
    centres = searched(sample, init, clusters, BALANCED, rng)
    if isinstance(sample, SparseShard) or sample.rows <= 2 * BALANCED.summary.base:
        return centres
    if sample is not shard:  # rounds over all rows are left to the fit, which counts them
        centres = fitted_sample(sample, centres, BALANCED)
    # On all rows, the second search is worth several rounds, which a low `max_iter` has ruled out.
    affordable = sample is not shard or max_iter > BALANCED.refinement.passes
    if clusters >= REFINED_FROM and affordable and isinstance(sample, DenseShard):
        centres = improve(sample, centres, rng, BALANCED.refinement.total(sample, sample, clusters))
    return centres


def exact_start(shard: MemoryShard, clusters: int) -> np.ndarray:
    from centroidal.search.line import optimal_centres

    centres = optimal_centres(shard.gather(np.arange(shard.rows)).rows[:, 0], shard.weights, clusters)
    return np.resize(centres, (clusters, 1))


def choose_start(
    shard: Shard, init: Init, clusters: int, effort: str, max_iter: int, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """The start for the rounds over all rows, and whether it is final and the rows need only labels."""
    if effort == "plain" or clusters == 1:
        return first_centres(shard, init, clusters, rng), False
    if effort == "fast":
        return fast_start(shard, init, clusters, rng)
    if shard.columns == 1 and shard.rule == "mean" and shard.rows * max(clusters, 64) <= MOST_EXACT_WORK:
        return exact_start(shard.collect().on_host(), clusters), False
    if effort == "best":
        return best_start(shard, init, clusters, rng), False
    return balanced_start(shard, init, clusters, max_iter, rng), False
