"""Small problems, a batch at a time. Python's share of an ordinary fit would be most of their time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.batch import Batch, BatchCentres, find_usable, label_batch
from centroidal.backends.cpu.kernels.source import NO_FLOATS
from centroidal.fitting.numbering import SORTED_COLUMNS
from centroidal.fitting.problems import Problems, RowData
from centroidal.fitting.settings import Settings
from centroidal.search.batch_1d import solve_batch_1d
from centroidal.search.batch_swaps import search_batch
from centroidal.search.budgets import row_cycles
from centroidal.search.starts import is_plusplus

#: A problem is small up to so many values, columns and cycles for a pass. Past those, an ordinary fit's
#: samples and bounds save more than its overhead costs.
MOST_VALUES, MOST_COLUMNS, MOST_PASS_CYCLES = 2**17, 1024, 3e5
#: A batch is closed at so many values, which stay in the cache, or at so many cycles, which is soon enough
#: for Ctrl-C and leaves tasks for every thread.
BATCH_VALUES, BATCH_CYCLES = 2**17, 3e7
#: The passes that seeding and the descents take, about.
OTHER_PASSES = 30
#: At "fast", one column is reduced to this many bins for each cluster.
BINS_PER_CLUSTER = 6


class BatchEffort(NamedTuple):
    cycles: float  # of swaps, for each cluster
    passes: float  # and as many more as this many passes over the rows
    most_pass_cycles: float  # beyond which an ordinary fit finds a lower cost, and is not much slower


EFFORTS = {"fast": BatchEffort(5e3, 10, 1e5), "balanced": BatchEffort(6e3, 45, 5e4)}


class Fits(NamedTuple):
    """The results, with an entry for each problem."""

    centres: np.ndarray
    labels: RowData
    inertia: np.ndarray
    mean_distance: np.ndarray
    sizes: np.ndarray
    iterations: np.ndarray
    converged: np.ndarray


def estimate_pass_cycles(problems: Problems, clusters: int) -> np.ndarray:
    """`budgets.pass_cycles`, for each problem."""
    return problems.layout.lengths * row_cycles(problems.columns, clusters)


def find_small(problems: Problems, clusters: int, effort: str | None) -> np.ndarray:
    """Mask the problems whose shape suits a batch. An `effort` of None is for labelling alone."""
    lengths = problems.layout.lengths
    if not problems.in_memory or problems.columns > MOST_COLUMNS:
        return np.zeros(len(lengths), bool)
    has_few_values = np.maximum(lengths, clusters) * problems.columns <= MOST_VALUES
    most = EFFORTS[effort].most_pass_cycles if effort and problems.columns > 1 else MOST_PASS_CYCLES
    return has_few_values & (estimate_pass_cycles(problems, clusters) <= most)


def can_batch(settings: Settings) -> bool:
    """Whether the settings ask for no more than a batch does."""
    has_extras = settings.metric != "euclidean" or settings.limited or settings.device not in (None, "cpu")
    return is_plusplus(settings.init) and settings.chosen_effort in EFFORTS and not has_extras


def plan_swap_cycles(problems: Problems, settings: Settings) -> np.ndarray:
    effort = EFFORTS[settings.chosen_effort]
    return effort.cycles * settings.clusters + effort.passes * estimate_pass_cycles(
        problems, settings.clusters
    )


def divide_into_batches(
    problems: Problems, clusters: int, chosen: np.ndarray, cycles: np.ndarray
) -> list[np.ndarray]:
    """Cut the chosen problems into runs of bounded size and work."""
    if not len(chosen):
        return []
    values = np.maximum(problems.layout.lengths[chosen], clusters) * problems.columns
    loads = np.maximum(values / BATCH_VALUES, cycles[chosen] / BATCH_CYCLES)
    return np.split(chosen, np.flatnonzero(np.diff(np.floor(loads.cumsum() - loads))) + 1)


def copy_batch(problems: Problems, chosen: np.ndarray) -> Batch:
    layout, weights = problems.layout, NO_FLOATS
    if problems.weights is not None:
        weights = np.ascontiguousarray(layout.concatenate(problems.weights, chosen), np.float64)
    rows = np.ascontiguousarray(layout.concatenate(problems.rows, chosen), np.float64)
    return Batch(rows, weights, np.append(0, layout.lengths[chosen].cumsum()))


def order_centres(found: BatchCentres, dtype: np.dtype) -> np.ndarray:
    """Round the centres, and number them as an ordinary fit does. Spare ones repeat the first."""
    centres = found.centres.astype(dtype)
    keys = [-found.weights, *np.moveaxis(centres[:, :, :SORTED_COLUMNS], 2, 0)]
    order = np.lexsort(keys[::-1])
    order = np.where(np.take_along_axis(found.weights, order, 1) > 0, order, order[:, :1])
    return centres[np.arange(len(centres))[:, None], order]


def run_starts(
    batch: Batch, dtype: np.dtype, settings: Settings, cycles: np.ndarray
) -> Iterator[BatchCentres]:
    usable, clusters = find_usable(batch), settings.clusters
    if batch.rows.shape[1] == 1:  # nothing is random here, so one start is enough
        bins = BINS_PER_CLUSTER * clusters if settings.chosen_effort == "fast" else None
        yield solve_batch_1d(batch, usable, dtype, clusters, bins)
        return
    rng = np.random.default_rng(settings.seed)
    for _ in range(settings.restarts):
        yield search_batch(batch, usable, clusters, cycles, rng, settings.max_iter, settings.tol)


def fit_batch(
    problems: Problems, chosen: np.ndarray, settings: Settings, cycles: np.ndarray, fits: Fits
) -> Iterator[None]:
    """Fit the chosen problems into `fits`, and yield after each start.

    The inertia stays infinite for a problem that needs an ordinary fit, to be solved or to be refused.
    """
    batch = copy_batch(problems, chosen)
    labels = np.zeros(len(batch.rows), np.int32)
    for found in run_starts(batch, problems.dtype, settings, cycles[chosen]):
        centres = order_centres(found, problems.dtype)
        measured, used = label_batch(batch, centres), np.count_nonzero(found.weights, axis=1)
        is_solved = (used > 0) & (np.count_nonzero(measured.sizes, axis=1) == used)
        better = is_solved & (measured.squares < fits.inertia[chosen])
        np.copyto(labels, measured.labels, where=np.repeat(better, np.diff(batch.offsets)))
        improved = chosen[better]
        fits.centres[improved], fits.sizes[improved] = centres[better], measured.sizes[better]
        fits.inertia[improved] = measured.squares[better]
        fits.mean_distance[improved] = measured.distances[better]
        fits.iterations[improved], fits.converged[improved] = found.passes[better], found.converged[better]
        yield
    problems.layout.scatter(fits.labels, chosen, labels)


def predict_batch(problems: Problems, chosen: np.ndarray, centres: np.ndarray, labels: RowData) -> np.ndarray:
    """Label the chosen problems by their `centres`. Returns those that need the ordinary checks."""
    batch = copy_batch(problems, chosen)
    problems.layout.scatter(labels, chosen, label_batch(batch, centres).labels)
    offsets = np.arange(len(chosen) + 1) * centres.shape[1]
    as_rows = Batch(
        np.array(centres, np.float64, order="C").reshape(-1, problems.columns), NO_FLOATS, offsets
    )
    return chosen[~(find_usable(batch) & find_usable(as_rows))]
