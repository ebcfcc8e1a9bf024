"""Runs the swap search on a dense shard."""

import functools
import time
from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.kernels.shift_scale import ShiftScale
from centroidal.backends.cpu.kernels.source import RowSource
from centroidal.backends.cpu.swaps.parallel import (
    CHANGE,
    NO_TRIAL,
    View,
    make_trial_batch,
    make_view,
    run_trials,
    start_search,
)
from centroidal.backends.cpu.swaps.region import (
    COUNT,
    MERGE_COST,
    WCSS,
    WEIGHT,
    Region,
    make_clusters,
    make_region,
)
from centroidal.backends.cpu.swaps.trials import END, Partition, TrialSettings, link_rows
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Totals

#: The most that a region's tiles take. A region with more rows is passed over.
REGION_BYTES = 2**25
#: Tuned on the small reference sets; each value can be halved or doubled with little change.
QUICK = TrialSettings(fewest=3, most=6, tournament_size=8, nearby=0.15, patience=4.0, precision=3e-3)
THOROUGH = TrialSettings(fewest=3, most=8, tournament_size=4, nearby=0.3, patience=6.0, precision=1e-4)


class Worker(NamedTuple):
    """What one thread runs trials with."""

    partition: Partition
    region: Region
    view: View


class DenseSearch:
    """Implements `core.local_shard.SwapSearch`."""

    def __init__(
        self,
        shard: LocalShard,
        source: RowSource,
        shift_scale: ShiftScale,
        labels: np.ndarray,
        totals: Totals,
        rng: np.random.Generator,
        thorough: bool,
    ) -> None:
        """The first cluster may be empty, and is then the first to be restarted."""
        self.shard, self.settings, count = shard, THOROUGH if thorough else QUICK, len(totals.means)
        clusters = make_clusters(count, shard.columns)
        clusters.means[:, : shard.columns] = totals.means
        for column, values in ((WEIGHT, totals.weights), (COUNT, totals.counts), (WCSS, totals.wcss)):
            clusters.stats[:, column] = values
        clusters.stats[:, MERGE_COST] = np.inf
        heads, links = np.full(count, END, np.int32), np.empty(shard.rows, np.int32)
        link_rows(labels, heads, links)
        unsettled = np.full(count, totals.counts[0] > 0, np.int8)
        if not totals.counts[0]:
            clusters.stats[0, MERGE_COST] = 0
        self.partition = Partition(clusters, heads, links, unsettled, np.empty(0), np.empty(0, np.uint64))
        members = 2 * self.settings.most + 1
        wanted = int(2 * np.sort(totals.counts)[-members:].sum()) if count > members else shard.rows
        rows = min(wanted, shard.rows, REGION_BYTES // (4 * shard.columns))
        self.make_region = functools.partial(make_region, source, shift_scale, members, rows)
        # Threads that wait for each other must each have a core.
        self.n_jobs = shard.n_jobs and min(shard.n_jobs, threads.available_cores())
        self.workers: dict[int, Worker] = {}
        self.batch = make_trial_batch(self.worker(0).region, count, int(rng.bit_generator.random_raw()) >> 1)

    def worker(self, thread: int) -> Worker:
        if thread not in self.workers:
            count = len(self.partition.heads)
            own = self.partition._replace(distances=np.empty(count), random=np.empty(1, np.uint64))
            self.workers[thread] = Worker(own, self.make_region(), make_view(count))
        return self.workers[thread]

    def centres(self) -> np.ndarray:
        return self.partition.clusters.means[:, : self.shard.columns].copy()

    def run(self, cycles: float, temperature: float) -> float:
        if temperature:
            temperature *= float(self.partition.clusters.stats[:, WCSS].mean())
        batch = self.batch
        start_search(self.partition, batch, cycles)

        def job(counters: np.ndarray, thread: int) -> None:
            worker, trial = self.worker(thread), NO_TRIAL
            while (
                trial := run_trials(counters, *worker, batch, self.settings, temperature, trial)
            ) != NO_TRIAL:
                time.sleep(0)  # the thread that it waits for may need this core

        threads.run(job, len(batch.finished), cycles, self.n_jobs)
        return float(batch.totals[CHANGE])
