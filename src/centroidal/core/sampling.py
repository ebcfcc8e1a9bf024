"""Which rows stand in for all: drawn by weight, or by sensitivity, so that rare far rows are kept."""

import itertools
from collections.abc import Iterator

import numpy as np

from centroidal.core.local_shard import LocalShard, Sampler
from centroidal.core.results import CostHistogram, SamplingRates
from centroidal.core.shard import Shard

#: The share of a sample that goes to rows by their cost; the rest goes by weight.
COST_SHARE = 0.4
#: Rows expected from the smallest rough cluster.
ROWS_PER_CLUSTER = 16
#: Rows are copied this many values at a time, as sparse ones can be very wide.
GATHERED_VALUES = 2**18


def iter_distinct_rows(shard: Shard, indices: np.ndarray) -> Iterator[tuple[int, np.ndarray, float]]:
    """The place in `indices`, values and weight of each row that differs from all before it."""
    seen, step = set(), max(1, GATHERED_VALUES // shard.columns)
    for start in range(0, len(indices), step):
        rows, weights = shard.gather(indices[start : start + step])
        for place, (row, weight) in enumerate(zip(rows + 0.0, weights, strict=True), start):  # -0 is 0
            if (key := row.tobytes()) not in seen:
                seen.add(key)
                yield place, row, weight


def draw_distinct_rows(shard: Shard, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` different rows, drawn by weight."""
    indices = shard.locate(rng.random(4 * count + 32))
    if shard.rows <= 16 * count:  # so few that draws may keep missing some
        indices = np.concatenate([indices, rng.permutation(shard.rows)])
    return np.array([row for _, row, _ in itertools.islice(iter_distinct_rows(shard, indices), count)])


def solve_rate_per_cost(histogram: CostHistogram, rows: float) -> float:
    """The r for which Σ min(1, r × cost) is `rows`: however far a row lies, it takes one place."""
    counts, costs = histogram.counts, histogram.costs
    below, above = np.cumsum(counts * costs), counts.sum() - np.cumsum(counts)
    return float(((rows - above) / np.maximum(below, np.finfo(float).tiny * rows)).max())


def sample_by_sensitivity(shard: Shard, sampler: Sampler, size: int, rng: np.random.Generator) -> LocalShard:
    """Draw about `size` weighted rows by sensitivity sampling.

    Their cost estimates that of all rows, for any centres that do not cost far less than the sampler's.
    """
    histogram = sampler.histogram
    least = ROWS_PER_CLUSTER / np.maximum(histogram.sizes, 1)
    per_weight = (1 - COST_SHARE) * size / shard.weight
    rates = SamplingRates(least, per_weight, solve_rate_per_cost(histogram, COST_SHARE * size))
    return sampler.draw(rates, int(rng.integers(2**31)))
