"""A batch: many small problems, whose rows follow each other in one matrix, and their direct labelling."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import LANES, TAIL
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tiles import squared_differences
from centroidal.backends.cpu.simd.vectors import minimum
from centroidal.backends.cpu.simd.views import section

#: A batch is not scaled, so it takes only values and weights that are zero or within these sizes. Squared
#: distances then neither overflow float32 nor underflow float64, and integers are exact.
SMALLEST_IN_BATCH, LARGEST_IN_BATCH = 2.0**-200, 2.0**44


@struct
class Batch(NamedTuple):
    rows: np.ndarray  # float64
    weights: np.ndarray  # or empty
    offsets: np.ndarray  # each problem's first row, and the end of the last


@struct
class BatchCentres(NamedTuple):
    """What a solver finds for each problem. Where rows are too few, the spare centres have no weight."""

    centres: np.ndarray  # (problems, clusters, columns)
    weights: np.ndarray  # (problems, clusters); all zero for a problem that was not solved
    passes: np.ndarray
    converged: np.ndarray


@struct
class BatchLabels(NamedTuple):
    labels: np.ndarray  # padded by one vector
    squares: np.ndarray  # by problem: Σ weight × squared distance
    distances: np.ndarray  # Σ weight × distance, over Σ weight
    sizes: np.ndarray  # (problems, clusters)


def make_batch_centres(batch: Batch, clusters: int) -> BatchCentres:
    problems, columns = len(batch.offsets) - 1, batch.rows.shape[1]
    centres, weights = np.zeros((problems, clusters, columns)), np.zeros((problems, clusters))
    return BatchCentres(centres, weights, np.ones(problems, np.int64), np.ones(problems, np.int8))


@inline
def all_in_range(values: np.ndarray, start: int, count: int, least: float) -> bool:
    """Whether some values suit a batch, and none is below `least`."""
    outside = 0
    for at in range(0, count, LANES):
        some = vec.load_first(values, start + at, LANES, count - at)
        sizes = vec.absolute(some)
        inside = (sizes >= SMALLEST_IN_BATCH) & (sizes <= LARGEST_IN_BATCH) & (some >= least)
        outside |= vec.bits(~(inside | (some == 0)))
    return outside == 0


@kernel
def mark_in_range(batch: Batch, values: np.ndarray, usable: np.ndarray) -> None:
    """`values` are the rows, flattened."""
    columns = batch.rows.shape[1]
    for problem in range(len(usable)):
        start, count = batch.offsets[problem], batch.offsets[problem + 1] - batch.offsets[problem]
        usable[problem] = all_in_range(values, start * columns, count * columns, -np.inf)
        if len(batch.weights) and not all_in_range(batch.weights, start, count, 0.0):
            usable[problem] = False


def find_usable(batch: Batch) -> np.ndarray:
    """Mask the problems whose values and weights a batch can take."""
    usable = np.empty(len(batch.offsets) - 1, np.int8)
    mark_in_range(batch, batch.rows.reshape(-1), usable)
    return usable.view(bool)


@helper
def label_problem(
    batch: Batch, problem: int, centres: np.ndarray, labels: np.ndarray, tile: np.ndarray
) -> tuple[float, float]:
    """Label one problem's rows by direct differences in float64. Returns its inertia and mean distance.

    `centres` are padded to a multiple of TAIL with copies of the first. `labels` are the problem's own, and
    are written a whole vector at a time. `tile` is (columns, LANES).
    """
    start, columns = batch.offsets[problem], len(tile)
    count = batch.offsets[problem + 1] - start
    rows = section(batch.rows, start, count)
    squares = distances = total_weight = vec.splat(0.0, LANES)
    for at in range(0, count, LANES):
        for column in range(columns):
            for lane in range(LANES):
                tile[column, lane] = rows[minimum(at + lane, count - 1), column]
        least, nearest = vec.splat(np.inf, LANES), vec.splat(np.int32(0), LANES)
        for first in range(0, len(centres), TAIL):
            to_centres = squared_differences(tile, centres, first, columns)
            for c in range(TAIL):
                nearest = vec.where(to_centres[c] < least, first + c, nearest)
                least = minimum(to_centres[c], least)
        vec.store(labels, at, nearest)
        weights = vec.where(vec.lane_numbers(LANES) < count - at, vec.splat(1.0, LANES), 0)
        if len(batch.weights):
            weights = vec.load_first(batch.weights, start + at, LANES, count - at)
        squares = vec.fma(least, weights, squares)
        distances = vec.fma(vec.sqrt(least), weights, distances)
        total_weight += weights
    return vec.total(squares), vec.total(distances) / vec.total(total_weight)


@kernel
def label_problems(batch: Batch, centres: np.ndarray, found: BatchLabels, tile: np.ndarray) -> None:
    for problem in range(len(centres)):
        start, count = batch.offsets[problem], batch.offsets[problem + 1] - batch.offsets[problem]
        labels, sizes = section(found.labels, start, count + LANES), found.sizes[problem]
        own_centres = section(centres, problem, 1)[0]
        squares, distance = label_problem(batch, problem, own_centres, labels, tile)
        found.squares[problem], found.distances[problem] = squares, distance
        for row in range(count):
            if len(batch.weights) == 0 or batch.weights[start + row] > 0:
                sizes[labels[row]] += 1


def label_batch(batch: Batch, centres: np.ndarray) -> BatchLabels:
    """Label and measure each problem's rows against its own centres."""
    problems, clusters, columns = centres.shape
    padded = np.empty((problems, round_up(clusters, TAIL), columns))
    padded[:, :clusters], padded[:, clusters:] = centres, centres[:, :1]
    labels, sizes = np.empty(len(batch.rows) + LANES, np.int32), np.zeros((problems, clusters), np.int64)
    found = BatchLabels(labels, np.empty(problems), np.empty(problems), sizes)
    label_problems(batch, padded, found, aligned((columns, LANES), np.float64))
    return found._replace(labels=labels[: len(batch.rows)])
