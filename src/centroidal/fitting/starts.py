"""First centres, before any search: given, random, or by k-means++."""

import numpy as np

from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.errors import InputError
from centroidal.core.sampling import random_rows, sensitive_sample
from centroidal.core.shard import Shard
from centroidal.core.update import directions
from centroidal.cpu.shard import MemoryShard
from centroidal.execution.devices import fetched
from centroidal.fitting.settings import Init
from centroidal.search.seeding import plus_plus

#: k-means++ looks at this many rows, and this many more for each centre.
SEEDING_ROWS, SEEDING_ROWS_PER_CENTRE = 8192, 16
#: Sensitivity is judged from the distance to the nearest of this many random rows.
ROUGH_CENTRES = 8


def check_start(start: object, clusters: int, shard: Shard) -> np.ndarray:
    centres = np.array(
        start.toarray() if hasattr(start, "toarray") else fetched(start), np.float64, order="C"
    )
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
    if shard.rule != "direction":
        return centres
    if not centres.any(axis=1).all():
        raise InputError(
            f"Initial center {centres.any(axis=1).argmin()} is all zeros, "
            "and has no direction for the cosine metric."
        )
    return directions(centres / np.abs(centres).max(axis=1, keepdims=True), centres)


def sample_of(shard: Shard, size: int, rng: np.random.Generator) -> MemoryShard:
    """A weighted sample of about this size, or the shard itself if that is not much larger."""
    if shard.rows <= 1.5 * size:
        return shard.collect()
    rough = shard.gather(shard.locate(rng.random(ROUGH_CENTRES))).rows
    return sensitive_sample(shard, rough, size, rng)


def seeding_sample(shard: Shard, clusters: int, rng: np.random.Generator) -> MemoryShard:
    return sample_of(shard, SEEDING_ROWS + SEEDING_ROWS_PER_CENTRE * clusters, rng)


def first_centres(shard: Shard, init: Init, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """In float64. Where the rows offer too few distinct ones, some are repeated."""
    if not isinstance(init, str):
        return check_start(init(shard, clusters) if callable(init) else init, clusters, shard)
    if init == "random":
        return np.resize(random_rows(shard, clusters, rng), (clusters, shard.columns))
    sample = seeding_sample(shard, clusters, rng)
    return sample.gather(plus_plus(sample, clusters, rng)).rows
