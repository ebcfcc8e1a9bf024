"""A whole fit: check the settings, run each start, and keep the best."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from centroidal.core.checks import LARGEST_VALUE, check_scale
from centroidal.core.lloyd import Round, lloyd
from centroidal.core.shard import Costs, Shard
from centroidal.core.update import fill_last_gaps
from centroidal.cpu.shard import MemoryShard
from centroidal.execution.choice import open_shard
from centroidal.execution.devices import fetched
from centroidal.execution.memory import is_distributed, spread_out, with_limits, with_medians
from centroidal.fitting.apply import Centres
from centroidal.fitting.efforts import choose_start
from centroidal.fitting.recipes import FAST
from centroidal.fitting.refusals import check_combination, check_shape, size_limits
from centroidal.fitting.searching import ROUGH
from centroidal.fitting.settings import Clustering, Settings

#: Called after each round, with its number within the present start, and what a weight of 1 stands for.
Watch = Callable[[int, Round, float], None]
#: Reordering centres can hand a tied row to another cluster, and so change the order again, this often.
REORDERINGS = 3
SORTED_COLUMNS = 4


class Run:
    """Takes one start to its result, and keeps a record of each round."""

    def __init__(
        self,
        shard: Shard,
        settings: Settings,
        weight_unit: float,
        watch: Watch | None = None,
        ordered: bool = False,
    ) -> None:
        self.shard, self.settings, self.weight_unit, self.watch = shard, settings, weight_unit, watch
        self.names = ["moved", "shift", *["inertia", "mean_distance"] * settings.track_costs]
        self.records: list[tuple[float, ...]] = []
        self.converged, self.ordered = False, ordered

    def both_costs(self, costs: Costs) -> tuple[float, float]:
        return costs.squares * self.weight_unit, costs.distances / self.shard.weight

    def record(self, moved: int, shift: float, centres: np.ndarray) -> None:
        costs = self.both_costs(self.shard.measure(centres)) if self.settings.track_costs else ()
        self.records.append((moved, shift, *costs))

    def after_round(self, latest: Round) -> None:
        self.converged = latest.converged
        if self.watch:
            self.watch(len(self.records), latest.on_host(), self.weight_unit)
        self.record(latest.totals.moved, latest.shift, latest.centres)

    def iterate(self, start: np.ndarray, max_iter: int, tol: float) -> Clustering:
        centres = lloyd(
            self.shard, start.astype(self.shard.dtype, copy=False), max_iter, tol, self.after_round
        )
        return self.result(centres, self.shard.measure(centres))

    def label(self, centres: np.ndarray) -> Clustering:
        """One pass over the rows, and more only if it leaves a cluster empty."""
        centres = centres.astype(self.shard.dtype)
        self.shard.label(centres)
        self.record(self.shard.rows, 0.0, centres)
        costs = self.shard.measure(centres)
        if not costs.sizes.all():
            self.shard.reset()
            centres = fill_last_gaps(self.shard, centres)
            costs = self.shard.measure(centres)
        return self.result(centres, costs)

    def result(self, centres: np.ndarray, costs: Costs) -> Clustering:
        if costs.squares < 1 / LARGEST_VALUE:
            check_scale(centres)
        if self.ordered:
            centres, costs = in_order(self.shard, centres, costs)
        history = dict(zip(self.names, map(np.array, zip(*self.records, strict=True)), strict=True))
        return Clustering(
            centres, self.shard.labels(), *self.both_costs(costs), costs.sizes, self.converged, history
        )


def canonical_order(centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By falling weight, then by the centres' coordinates. Their first few nearly always settle it."""
    keys = np.vstack([-weights, centres[:, :SORTED_COLUMNS].T])
    order = np.lexsort(keys[::-1])
    steps = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    if len(steps) < len(order) - 1:
        for tied in np.split(order, steps):
            tied[:] = sorted(tied, key=functools.cmp_to_key(functools.partial(compare, centres)))
    return order


def compare(centres: np.ndarray, first: int, second: int) -> int:
    column = (centres[first] != centres[second]).argmax()
    return int(centres[first, column] > centres[second, column]) - int(
        centres[first, column] < centres[second, column]
    )


def in_order(shard: Shard, centres: np.ndarray, costs: Costs) -> tuple[np.ndarray, Costs]:
    """Renumber the clusters so that equal solutions get equal labels."""
    for _ in range(REORDERINGS):
        order = canonical_order(centres, costs.weights)
        if (order == np.arange(len(order))).all():
            break
        unchanged, centres = shard.renumber(centres, order), centres[order]
        costs = (
            costs._replace(sizes=costs.sizes[order], weights=costs.weights[order])
            if unchanged
            else shard.measure(centres)
        )
    return centres, costs


def fit_once(
    rows: Shard, settings: Settings, weight_unit: float, rng: np.random.Generator, watch: Watch | None
) -> Clustering:
    effort, max_iter, tol = settings.chosen_effort, settings.max_iter, settings.tol
    shard = with_limits(rows, *size_limits(settings, rows.rows)) if settings.limited else rows
    start, final = choose_start(rows, settings.init, settings.clusters, effort, max_iter, rng)
    if effort == "fast":
        max_iter, tol = min(max_iter, FAST.rounds(rows, settings.clusters)), max(tol, ROUGH / 10)
    run = Run(shard, settings, weight_unit, watch, ordered=effort != "plain")
    return run.label(start) if final and not settings.limited else run.iterate(start, max_iter, tol)


def open_for_fit(matrix: Any, settings: Settings, sample_weight: Any) -> tuple[Any, float]:
    """The shard of the rows that count, and what a weight of 1 in it stands for."""
    check_shape(matrix, settings.clusters)
    check_combination(matrix, settings, sample_weight is not None)
    shard, weight_unit = open_shard(
        matrix, fetched(sample_weight), settings.n_jobs, settings.metric, settings.memory, settings.device
    )
    return with_medians(shard) if settings.medians else shard, weight_unit


def with_absent_rows(
    matrix: Any, shard: Shard, settings: Settings, found: Clustering, weighted: bool
) -> Clustering:
    """Rows that did not count still get a label."""
    found = found._replace(centres=np.ascontiguousarray(found.centres))
    if not isinstance(shard, MemoryShard) or shard.subset is None:
        return found
    if not weighted:  # they are rows of zeros, under the cosine metric
        return found._replace(labels=spread_out(shard, found.labels, 0))
    labels = fetched(
        Centres(found.centres, settings.metric, settings.n_jobs, settings.device).nearest(matrix)
    )
    labels[shard.subset] = found.labels
    return found._replace(labels=labels)


def fit(matrix: Any, settings: Settings, sample_weight: Any = None, watch: Watch | None = None) -> Clustering:
    if is_distributed(matrix):
        from centroidal.execution import distributed

        matrix = distributed.held(matrix)
        if distributed.quicker_here(matrix, settings.clusters):
            check_combination(matrix, settings, sample_weight is not None)
            found = fit(matrix.compute(), settings, distributed.computed(sample_weight), watch)
            return found._replace(labels=distributed.lazy_labels(matrix, found.centres, settings.metric))
    shard, weight_unit = open_for_fit(matrix, settings, sample_weight)
    rng = np.random.default_rng(settings.seed)
    runs = (fit_once(shard, settings, weight_unit, rng, watch) for _ in range(settings.restarts))
    best = min(runs, key=lambda run: run.mean_distance if settings.medians else run.inertia)
    return with_absent_rows(matrix, shard, settings, best, sample_weight is not None)
