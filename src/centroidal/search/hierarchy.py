"""Coarse groups of rows, each with its share of very many centres.

With √k groups, finding each one's coreset and seeds on its own costs n√k, not nk.
"""

from collections.abc import Iterator

import numpy as np

from centroidal.core.lloyd import lloyd
from centroidal.core.local_shard import LocalShard
from centroidal.search.kmeans_plusplus import choose_seeds

#: Iterations that settle the groups, and the tolerance that ends them sooner.
ITERATIONS, TOLERANCE = 6, 0.05
#: A group's share of the centres goes as WCSS^this × weight^(1 − this), which is optimal in six dimensions.
WCSS_POWER = 0.75


def allocate_centres(clusters: int, demands: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Share out the centres by Sainte-Laguë's method: to each group at least one, and at most its size."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.arange(len(owners)) - np.repeat(sizes.cumsum() - sizes, sizes)
    priorities = np.where(ranks == 0, np.inf, demands[owners] / (ranks + 0.5))
    return np.bincount(owners[np.argpartition(-priorities, clusters - 1)[:clusters]], minlength=len(sizes))


def divide_into_groups(
    shard: LocalShard, groups: int, clusters: int, rng: np.random.Generator
) -> Iterator[tuple[LocalShard, int]]:
    """Yield each group's rows and its number of centres. They add up to `clusters`, if there are the rows."""
    seeds = shard.gather(choose_seeds(shard, groups, rng, trials=2)).rows
    totals = shard.assign(lloyd(shard, seeds, ITERATIONS, TOLERANCE))
    sizes = totals.counts.astype(int)
    members = np.split(np.argsort(shard.labels(), kind="stable"), sizes.cumsum()[:-1])
    shard.reset()
    demands = totals.wcss**WCSS_POWER * totals.weights ** (1 - WCSS_POWER)
    shares = allocate_centres(min(clusters, shard.rows), demands, sizes)
    for rows, share in zip(members, shares.tolist(), strict=True):
        if share:
            yield shard.select(rows), share
