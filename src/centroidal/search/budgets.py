"""How much work each effort does. It follows from the shape, never from a clock."""

import math
from typing import NamedTuple

from centroidal.core.local_shard import LocalShard
from centroidal.core.shard import Shard

#: A search on a coreset takes at most so many passes over the sample, beside its fixed part.
MOST_PASSES = 30
#: That part shrinks for a sample whose pass takes fewer cycles than this, as there is less to find.
SMALL_PASS = 5e4
#: A stored value of a sparse row takes as long as this many of a dense one.
SPARSE_VALUE_COST = 4


def pass_cycles(shard: Shard, clusters: int) -> float:
    """Estimate the cycles of one pass: every row against every centre.

    A cycle is the unit of all budgets. It is 16 products on every processor, whatever its vector width.
    """
    width = shard.values_per_row * (SPARSE_VALUE_COST if shard.is_sparse else 1)
    return shard.rows * row_cycles(width, clusters)


def row_cycles(width: float, clusters: int) -> float:
    """About what measuring one dense row against every centre takes."""
    return clusters * (width + 16) / 16


class SampleSize(NamedTuple):
    """A number of rows. It grows fast with the centres up to `knee`, and slowly after."""

    base: int
    per_centre: int
    knee: int
    per_centre_after: int

    def rows(self, clusters: int) -> int:
        return min(self.base + self.per_centre * clusters, max(self.knee, self.per_centre_after * clusters))


class SearchBudget(NamedTuple):
    """Work for a search."""

    cycles: float  # times √k
    passes: float  # and as much more as this many passes over its rows
    most: float

    def total(self, rows: LocalShard, sample: LocalShard, clusters: int) -> float:
        """`rows` are searched, and stand for the `sample`."""
        one_pass, whole_pass = pass_cycles(rows, clusters), pass_cycles(sample, clusters)
        fixed = self.cycles * math.sqrt(clusters) * min(1, (whole_pass / SMALL_PASS) ** 0.25)
        return min(fixed + min(self.passes * one_pass, MOST_PASSES * whole_pass), self.most)


class EffortPlan(NamedTuple):
    sample: SampleSize  # rows that stand in for all
    coreset: SampleSize  # means that stand in for those
    search: SearchBudget  # on the coreset
    hierarchy_from: int  # clusters beyond which coresets and seeds are found group by group
    most_iterations: int  # of Lloyd's, on the sample
    iteration_cycles: float  # they are fewer if so many passes would take more than this
    second_search: SearchBudget  # on the sample
    least_gain: float  # the share of the cost that splitting and merging must save, to go on

    def groups(self, clusters: int) -> int:
        """They rise from 1 to √k one at a time, as many new borders at once would make a step in cost."""
        return max(1, min(int((clusters / self.hierarchy_from) ** 3), math.isqrt(clusters)))

    def iterations(self, rows: Shard, clusters: int) -> int:
        return int(min(max(2, self.iteration_cycles / pass_cycles(rows, clusters)), self.most_iterations))


#: Sized to reach the cost of libraries that train on 256 rows a centre, in less time.
FAST = EffortPlan(
    sample=SampleSize(2048, 400, 40_000, 32),
    coreset=SampleSize(128, 12, 2048, 8),
    search=SearchBudget(1e5, 30, 5e7),
    hierarchy_from=128,
    most_iterations=12,
    iteration_cycles=1.5e9,
    second_search=SearchBudget(0, 0, 0),
    least_gain=1e-2,
)
#: Sized to come within about 0.1% of the best known costs, in less time than one plain start elsewhere.
BALANCED = EffortPlan(
    sample=SampleSize(32_768, 512, 131_072, 128),
    coreset=SampleSize(512, 30, 2048, 8),
    search=SearchBudget(1.3e6, 200, 1e9),
    hierarchy_from=2048,
    most_iterations=20,
    iteration_cycles=2e11,
    second_search=SearchBudget(0, 6, 1e9),
    least_gain=5e-4,
)
