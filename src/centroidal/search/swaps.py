"""Improve centres on rows in memory, within a budget of work."""

import math
from collections.abc import Callable

import numpy as np

from centroidal.core.local_shard import LocalShard
from centroidal.core.update import directions

#: The longest call into a kernel, so that Ctrl-C is seen.
SLICE_CYCLES = 2e8
#: An annealed search cools in this many steps, to this share of its temperature, and ends with two cold ones.
COOLING_STEPS, COOLED = 18, 0.05


def means_to_centres(shard: LocalShard, means: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return directions(means, otherwise) if shard.centre_update == "direction" else means


def search_by_swaps(
    shard: LocalShard,
    centres: np.ndarray,
    rng: np.random.Generator,
    cycles: float,
    temperature: float = 0.0,
    stop: Callable[[], bool] = lambda: False,
) -> np.ndarray:
    """The best centres found.

    With `temperature`, worse swaps are accepted at first, by about that share of a cluster's cost.
    """
    totals, labels = shard.assign_once(centres), shard.labels()
    shard.reset()
    if len(centres) == 1 or not totals.counts.all() or not totals.wcss.any():
        return centres
    search = shard.start_swap_search(labels, totals, rng, thorough=temperature > 0)
    temperatures = [*(temperature * COOLED ** np.linspace(0, 1, COOLING_STEPS)), 0, 0] if temperature else [0]
    slices = math.ceil(cycles / len(temperatures) / SLICE_CYCLES)
    change, least, best = 0.0, np.inf, centres
    for present in temperatures:
        for _ in range(slices):
            if stop():
                return centres
            change += search.run(cycles / len(temperatures) / slices, float(present))
        if change < least:
            least, best = change, search.centres()
    return means_to_centres(shard, best, centres)
