"""The check of a sample's centres on all rows: do rows that the sample missed deserve centres of their own?

A group that a sample misses is small, so it is worth a centre only if its rows lie far out. Those rows come
from the pass that measures the cost. With one weighted point for the rest of each cluster, they make a
small problem on which clusters are split and merged.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.dense import DenseShard
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Costs, Outliers
from centroidal.core.shard import Shard
from centroidal.search.split_merge import split_and_merge

#: A row is an outlier if this many like it, at the weight of a sampled row, would cost as much as a cluster
#: does on average; but never within this many times the mean squared distance.
ROWS_PER_GROUP, NEAREST_OUTLIER = 32, 4
#: The most outliers looked at: so many for each centre, and so many times the rows that a sampled one stands
#: for, which is more than a missed group has. The latter are held to so many values.
PER_CENTRE, PER_SAMPLED_ROW, MOST_VALUES = 2, 8, 2**22


class OutlierCheck(NamedTuple):
    threshold: float  # the squared distance from its centre past which a row is an outlier
    most_rows: int  # the most that are looked at
    least_gain: float  # the share of the cost that is worth another pass over all rows
    n_jobs: int | None


def plan_outlier_check(
    shard: Shard, sample: LocalShard, clusters: int, sample_cost: float, least_gain: float
) -> OutlierCheck:
    ratio = max(sample.rows / clusters / ROWS_PER_GROUP, NEAREST_OUTLIER)
    missed_rows = min(PER_SAMPLED_ROW * shard.rows // sample.rows, MOST_VALUES // shard.columns)
    count = PER_CENTRE * clusters + missed_rows
    return OutlierCheck(ratio * sample_cost / sample.weight, count, least_gain, sample.n_jobs)


def propose_centres(
    shard: Shard, centres: np.ndarray, costs: Costs, outliers: Outliers, check: OutlierCheck
) -> np.ndarray | None:
    """Centres that serve the outliers better, or None if too little would be gained."""
    needed = check.least_gain * costs.squares
    if not outliers.weights @ outliers.squares > needed:
        return None
    rest = costs.weights - np.bincount(outliers.labels, outliers.weights, len(centres))
    has_rest = (costs.sizes > np.bincount(outliers.labels, minlength=len(centres))) & (rest > 0)
    points = np.vstack([centres[has_rest], shard.gather(outliers.rows).rows])
    weights = np.concatenate([rest[has_rest], outliers.weights])
    factors = np.ones(len(points)) if shard.centre_update == "direction" else None
    small = DenseShard(points, weights, factors=factors, n_jobs=check.n_jobs)
    unchanged = float(small.assign_once(centres).wcss.sum())
    proposed, cost = split_and_merge(small, centres.astype(np.float64), 1, 0, check.least_gain)
    return proposed.astype(centres.dtype) if unchanged - cost > needed else None


def move_centres_to_outliers(
    shard: Shard, centres: np.ndarray, check: OutlierCheck
) -> tuple[np.ndarray, Costs]:
    """Move centres to outliers for as long as that lowers the true cost. Returns the centres and their costs.

    The shard's labels are the nearest centres, before and after. If none moves, the same array comes back.
    """
    costs, outliers = shard.find_outliers(centres, check.threshold, check.most_rows)
    while (proposed := propose_centres(shard, centres, costs, outliers, check)) is not None:
        shard.label(proposed)
        new_costs, outliers = shard.find_outliers(proposed, check.threshold, check.most_rows)
        if not new_costs.squares < costs.squares:
            shard.label(centres)
            break
        centres, costs = proposed, new_costs
    return centres, costs
