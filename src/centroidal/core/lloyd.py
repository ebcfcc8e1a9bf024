"""Lloyd's algorithm: the one loop that every back end and variant runs."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from centroidal.core.arrays import tensor_to_numpy
from centroidal.core.results import Totals
from centroidal.core.shard import Shard
from centroidal.core.stopping import is_within_tolerance, squared_shifts
from centroidal.core.update import can_refill, fill_empty_clusters, update


class Iteration(NamedTuple):
    """One assignment and one update."""

    centres: Any  # that the rows were assigned to; on a GPU, these and the next stay there
    totals: Totals
    updated: Any
    shifts: np.ndarray  # the squared distance that each centre moved
    converged: bool

    @property
    def shift(self) -> float:
        return float(self.shifts.sum())

    def to_host(self) -> "Iteration":
        totals = self.totals._replace(means=tensor_to_numpy(self.totals.means))
        centres, updated = tensor_to_numpy(self.centres), tensor_to_numpy(self.updated)
        return self._replace(centres=centres, totals=totals, updated=updated)


def iterate_lloyd(shard: Shard, centres: np.ndarray, max_iter: int, tol: float) -> Iterator[Iteration]:
    for _ in range(max_iter):
        totals = shard.assign(centres)
        updated = update(shard, centres, totals)
        shifts = squared_shifts(centres, updated)
        converged = not np.count_nonzero(shifts) or (
            is_within_tolerance(shifts, totals, tol) and not can_refill(totals)
        )
        yield Iteration(centres, totals, updated, shifts, converged)
        if converged:
            return
        centres = updated


def lloyd(
    shard: Shard,
    centres: np.ndarray,
    max_iter: int,
    tol: float,
    on_iteration: Callable[[Iteration], None] | None = None,
) -> np.ndarray:
    """Run from a start to the end. Returns the centres, with the shard's labels nearest to them."""
    shard.reset()
    for last in iterate_lloyd(shard, centres, max_iter, tol):
        if on_iteration:
            on_iteration(last)
    centres = tensor_to_numpy(last.updated)
    return centres if last.shift == 0 else fill_empty_clusters(shard, centres)
