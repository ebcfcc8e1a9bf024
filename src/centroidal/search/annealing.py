"""The longest effort: several annealed searches, of which the better ones go on."""

import functools
import math
from collections.abc import Callable

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.core.lloyd import lloyd
from centroidal.core.local_shard import LocalShard
from centroidal.core.shard import Shard
from centroidal.search.budgets import BALANCED, SampleSize, pass_cycles
from centroidal.search.outliers import OutlierCheck, plan_outlier_check
from centroidal.search.pipeline import refine_on_sample, search_centres
from centroidal.search.starts import Init, draw_adaptive_sample, measure_cost, needs_no_sample
from centroidal.search.swaps import search_by_swaps

#: "best" has this many cycles for each unit of k·√(rows × (columns + 16)), up to a limit.
BEST_CYCLES, MOST_BEST_CYCLES = 1.5e5, 2e11
#: Its stages: the searches that go on, their share of the cycles, and their temperature.
STAGES = ((8, 0.4, 0.08), (4, 0.3, 0.04), (2, 0.3, 0.02))
#: Searches are scored on all rows if those are in the host's memory, and at most this many times the sample.
SCORED_SAMPLES = 64
BEST_SAMPLE = SampleSize(65_536, 512, 262_144, 256)


class Chain:
    """One of the independent searches of "best"."""

    def __init__(
        self, sample: LocalShard, whole: LocalShard, init: Init, clusters: int, rng: np.random.Generator
    ) -> None:
        self.sample, self.whole, self.init, self.clusters, self.rng = sample, whole, init, clusters, rng
        self.centres: np.ndarray | None = None
        self.cost = np.inf

    def advance(self, cycles: float, temperature: float, stop: Callable[[], bool]) -> None:
        sample, whole = self.sample.copy_for_one_thread(), self.whole.copy_for_one_thread()
        centres = self.centres
        if centres is None:
            centres = search_centres(sample, self.init, self.clusters, BALANCED, self.rng)
            centres, _ = refine_on_sample(sample, centres, BALANCED)
        centres = search_by_swaps(sample, centres, self.rng, cycles, temperature, stop)
        if not stop():
            centres = lloyd(whole, centres, 100, 1e-6)
            if (cost := whole.measure(centres).squares) < self.cost:
                self.centres, self.cost = centres, cost


def search_by_annealing(
    shard: Shard, init: Init, clusters: int, rng: np.random.Generator
) -> tuple[np.ndarray, OutlierCheck | None]:
    """Anneal several starts, then the better half again more gently, and so on."""
    size = BEST_SAMPLE.rows(clusters)
    whole = needs_no_sample(shard, size)
    sample = (shard.collect() if whole else draw_adaptive_sample(shard, size, clusters, rng)[0]).to_host()
    cycles = min(BEST_CYCLES * math.sqrt(16 * clusters * pass_cycles(sample, clusters)), MOST_BEST_CYCLES)
    scored_rows = shard.collect() if shard.on_cpu and shard.rows <= SCORED_SAMPLES * sample.rows else sample
    affordable = max(2, int(cycles / (20 * pass_cycles(scored_rows, clusters))))
    generators = rng.spawn(min(STAGES[0][0], affordable))
    chains = [Chain(sample, scored_rows, init, clusters, own) for own in generators]
    for count, share, temperature in STAGES:
        chains = sorted(chains, key=lambda chain: chain.cost)[:count]
        budget = cycles * share / len(chains)
        jobs = [functools.partial(chain.advance, budget, temperature) for chain in chains]
        threads.run_side_by_side(jobs, sample.n_jobs)
    centres = min(chains, key=lambda chain: chain.cost).centres
    assert centres is not None
    if whole:
        return centres, None
    cost = measure_cost(sample, centres)
    return centres, plan_outlier_check(shard, sample, clusters, cost, BALANCED.least_gain)
