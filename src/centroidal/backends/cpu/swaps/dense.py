"""Runs the swap search on a dense shard."""

import numpy as np

from centroidal.backends.cpu.kernels.shift_scale import ShiftScale
from centroidal.backends.cpu.kernels.source import RowSource
from centroidal.backends.cpu.swaps.region import COUNT, MERGE_COST, WCSS, WEIGHT, make_clusters, make_region
from centroidal.backends.cpu.swaps.trials import END, Partition, TrialSettings, link_rows, search
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Totals

#: The most that a region's tiles take. A region with more rows is passed over.
REGION_BYTES = 2**25
#: Tuned on the small reference sets; each value can be halved or doubled with little change.
QUICK = TrialSettings(fewest=3, most=6, tournament_size=8, nearby=0.15, patience=4.0, precision=3e-3)
THOROUGH = TrialSettings(fewest=3, most=8, tournament_size=4, nearby=0.3, patience=6.0, precision=1e-4)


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
        state = rng.bit_generator.random_raw(1) >> np.uint64(1)
        self.partition = Partition(clusters, heads, links, unsettled, np.empty(count), state)
        members = 2 * self.settings.most + 1
        wanted = int(2 * np.sort(totals.counts)[-members:].sum()) if count > members else shard.rows
        rows = min(wanted, shard.rows, REGION_BYTES // (4 * shard.columns))
        self.region = make_region(source, shift_scale, members, rows)

    def centres(self) -> np.ndarray:
        return self.partition.clusters.means[:, : self.shard.columns].copy()

    def run(self, cycles: float, temperature: float) -> float:
        mean_cost = float(self.partition.clusters.stats[:, WCSS].mean()) if temperature else 0.0
        return search(self.partition, self.region, self.settings, cycles, temperature * mean_cost)
