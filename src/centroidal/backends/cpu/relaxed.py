"""A dense shard whose first updates overshoot the means: successive over-relaxation."""

from collections.abc import Sequence

import numpy as np

from centroidal.backends.cpu.dense import DerivedShard
from centroidal.backends.cpu.kernels.bounds import HAMERLY
from centroidal.backends.cpu.strategy import Strategy
from centroidal.core.local_shard import LocalShard
from centroidal.core.results import Totals


class RelaxedShard(DerivedShard):
    """Each of the `factors` lengthens one update. Below 2, the centres still end nearer their means."""

    strategy = Strategy()  # a few long steps do not repay a bound for each group of centres

    def __init__(self, rows: LocalShard, factors: Sequence[float]) -> None:
        super().__init__(rows)
        self.relaxations = list(factors)

    def assign(self, centres: np.ndarray, kind: int = HAMERLY) -> Totals:
        totals = super().assign(centres, kind)
        if not self.relaxations:
            return totals
        return totals._replace(means=centres + self.relaxations.pop(0) * (totals.means - centres))
