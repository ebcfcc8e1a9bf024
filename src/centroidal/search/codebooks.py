"""A quick start for many centres in few columns: a sample's coarse groups, each searched as a batch is."""

import math

import numpy as np

from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.kernels.batch import Batch, find_usable
from centroidal.core.hashing import hash_rows
from centroidal.core.local_shard import LocalShard
from centroidal.core.shard import Shard
from centroidal.search.batch_swaps import search_batch
from centroidal.search.budgets import FAST
from centroidal.search.efforts import Start
from centroidal.search.hierarchy import divide_into_groups
from centroidal.search.outliers import plan_outlier_check
from centroidal.search.pipeline import refine_on_sample
from centroidal.search.starts import draw_weighted_sample

#: The sample has this many rows for each centre, and the swaps get this many cycles for each of its rows.
SAMPLE_PER_CENTRE, CYCLES_PER_ROW = 24, 300
#: A coarse group has about this many centres. Smaller groups make more borders, and larger ones take longer.
GROUP_CENTRES = 20


def merge_equal_rows(sample: LocalShard) -> LocalShard:
    """Copy a sample with one weighted row for each set of equal ones, so that no two centres start equal."""
    rows, weights = sample.gather(np.arange(sample.rows))
    _, firsts, places = np.unique(hash_rows(rows), return_index=True, return_inverse=True)
    return DenseShard(rows[firsts], np.bincount(places, weights), n_jobs=sample.n_jobs)


def start_codebook(shard: Shard, clusters: int, rng: np.random.Generator) -> Start | None:
    """None if the sample has too few distinct rows, or values that a batch does not take."""
    sample = merge_equal_rows(draw_weighted_sample(shard, SAMPLE_PER_CENTRE * clusters, rng))
    if sample.rows <= clusters:
        return None
    starts = []
    for group, share in divide_into_groups(sample, math.ceil(clusters / GROUP_CENTRES), clusters, rng):
        batch = Batch(*group.gather(np.arange(group.rows)), np.array([0, group.rows]))
        cycles = np.array([float(CYCLES_PER_ROW * group.rows)])
        found = search_batch(batch, find_usable(batch), share, cycles, rng, max_iter=1, tol=0.0)
        if not found.weights.all():
            return None
        starts.append(found.centres[0])
    centres, cost = refine_on_sample(sample, np.concatenate(starts), FAST, whole=True)
    return Start(centres, plan_outlier_check(shard, sample, clusters, cost, FAST.least_gain))
