"""First centres, before any search: given, random, or by k-means++."""

from collections.abc import Callable
from typing import Any

import numpy as np

from centroidal.backends.devices import to_numpy
from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.errors import InputError
from centroidal.core.local_shard import LocalShard, Sampler
from centroidal.core.sampling import draw_distinct_rows, sample_by_sensitivity
from centroidal.core.shard import Shard
from centroidal.core.update import directions
from centroidal.search.kmeans_plusplus import choose_seeds

Init = str | np.ndarray | Callable[[Any, int], np.ndarray]  # a callable gets the shard and the count

#: k-means++ looks at this many rows, and this many more for each centre.
SEEDING_ROWS, SEEDING_ROWS_PER_CENTRE = 8192, 16
#: Sensitivity is judged from the distance to the nearest of this many random rows.
ROUGH_CENTRES = 8
#: A sample estimates well the cost of centres that cost no less than those it was drawn by, divided by this.
COST_RATIO = 3


def is_plusplus(init: Init) -> bool:
    return isinstance(init, str) and init == "k-means++"


def check_start(start: object, clusters: int, shard: Shard) -> np.ndarray:
    dense = start.toarray() if hasattr(start, "toarray") else to_numpy(start)
    centres = np.array(dense, np.float64, order="C")
    mismatch = f"The shape of the initial centers {centres.shape} does not match the number of"
    if centres.ndim != 2 or len(centres) != clusters:
        raise InputError(f"{mismatch} clusters {clusters}.")
    if centres.shape[1] != shard.columns:
        raise InputError(f"{mismatch} features of the data {shard.columns}.")
    usable = np.abs(centres).max(axis=1) <= min(LARGEST_VALUE, float(np.finfo(shard.dtype).max))
    if not usable.all():
        raise InputError(
            f"The initial centers contain NaN, infinity or too large a value, first at row {usable.argmin()}."
        )
    if shard.centre_update != "direction":
        return centres
    if not centres.any(axis=1).all():
        row = centres.any(axis=1).argmin()
        raise InputError(f"Initial center {row} is all zeros, and has no direction for the cosine metric.")
    return directions(centres / np.abs(centres).max(axis=1, keepdims=True), centres)


def needs_no_sample(shard: Shard, size: int) -> bool:
    """Whether the rows are so few that a sample of this size would save too little."""
    return shard.rows <= 1.5 * size


def make_rough_sampler(shard: Shard, rng: np.random.Generator) -> Sampler:
    return shard.make_sampler(shard.gather(shard.locate(rng.random(ROUGH_CENTRES))).rows, exact=False)


def draw_weighted_sample(shard: Shard, size: int, rng: np.random.Generator) -> LocalShard:
    """A weighted sample of about this size, or the shard itself if that is not much larger.

    It can miss small groups where there are many large ones. `draw_adaptive_sample` does not, and takes
    longer.
    """
    if needs_no_sample(shard, size):
        return shard.collect()
    return sample_by_sensitivity(shard, make_rough_sampler(shard, rng), size, rng)


def draw_adaptive_sample(
    shard: Shard, size: int, clusters: int, rng: np.random.Generator, trials: int | None = None
) -> tuple[LocalShard, np.ndarray]:
    """Draw a sample that represents this many clusters, and choose k-means++ seeds among its rows.

    While those cost far less than the centres that the sample was drawn by, it is drawn again by them.
    """
    if needs_no_sample(shard, size):
        sample = shard.collect()
        return sample, choose_seeds(sample, clusters, rng, trials)
    sampler = make_rough_sampler(shard, rng)
    while True:
        sample = sample_by_sensitivity(shard, sampler, size, rng)
        chosen = choose_seeds(sample, clusters, rng, trials)
        seeds, least_cost = sample.gather(chosen).rows, sampler.histogram.cost / COST_RATIO
        if measure_cost(sample, seeds) / sample.weight * shard.weight >= least_cost:
            return sample, chosen
        sampler = shard.make_sampler(seeds, exact=True)
        if sampler.histogram.cost >= least_cost:
            return sample, chosen


def measure_cost(sample: LocalShard, centres: np.ndarray) -> float:
    sample.label(centres)
    cost = sample.measure(centres).squares
    sample.reset()
    return cost


def seed_rows(
    shard: Shard, clusters: int, rng: np.random.Generator, trials: int | None = None
) -> tuple[LocalShard, np.ndarray]:
    """Greedy k-means++: a sample, and the rows of it that were chosen."""
    size = SEEDING_ROWS + SEEDING_ROWS_PER_CENTRE * clusters
    return draw_adaptive_sample(shard, size, clusters, rng, trials)


def initialise_centres(shard: Shard, init: Init, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """In float64. Where the rows offer too few distinct ones, some are repeated."""
    if not isinstance(init, str):
        return check_start(init(shard, clusters) if callable(init) else init, clusters, shard)
    if init == "random":
        return np.resize(draw_distinct_rows(shard, clusters, rng), (clusters, shard.columns))
    sample, chosen = seed_rows(shard, clusters, rng)
    return sample.gather(chosen).rows
