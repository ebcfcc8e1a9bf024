"""Lloyd's algorithm: the one loop that every back end and variant runs."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from centroidal.core.arrays import on_host
from centroidal.core.results import Totals
from centroidal.core.shard import Shard
from centroidal.core.stopping import squared_shifts, within_tolerance
from centroidal.core.update import can_refill, fill_last_gaps, update


class Round(NamedTuple):
    """One assignment and one update."""

    centres: Any  # that the rows were assigned to; on a GPU, these and the next stay there
    totals: Totals
    updated: Any
    shifts: np.ndarray  # the squared distance that each centre moved
    converged: bool

    @property
    def shift(self) -> float:
        return float(self.shifts.sum())

    def on_host(self) -> "Round":
        totals = self.totals._replace(means=on_host(self.totals.means))
        return self._replace(centres=on_host(self.centres), totals=totals, updated=on_host(self.updated))


def rounds(shard: Shard, centres: np.ndarray, max_iter: int, tol: float) -> Iterator[Round]:
    for _ in range(max_iter):
        totals = shard.assign(centres)
        updated = update(shard, centres, totals)
        shifts = squared_shifts(centres, updated)
        converged = not np.count_nonzero(shifts) or (
            within_tolerance(shifts, totals, tol) and not can_refill(totals)
        )
        yield Round(centres, totals, updated, shifts, converged)
        if converged:
            return
        centres = updated


def lloyd(
    shard: Shard, centres: np.ndarray, max_iter: int, tol: float, watch: Callable[[Round], None] | None = None
) -> np.ndarray:
    """Run from a start to the end. Returns the centres, with the shard's labels nearest to them."""
    shard.reset()
    for last in rounds(shard, centres, max_iter, tol):
        if watch:
            watch(last)
    centres = on_host(last.updated)
    return centres if last.shift == 0 else fill_last_gaps(shard, centres)
