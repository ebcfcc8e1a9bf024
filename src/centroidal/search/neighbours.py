"""Nearest neighbours among centres, found by the kernels that label rows."""

import numpy as np

from centroidal.backends.cpu.dense import DenseShard
from centroidal.core.stopping import squared_shifts

#: Centres are measured pair by pair while count² × (columns + 32) is at most this. Above it, screening pays.
DIRECT_WORK = 2**21
#: Wider points, such as the centres of texts, are compared by count sketches. With two, it is rare that two
#: columns fall together in both.
WIDEST, SKETCHES, SKETCH_COLUMNS = 4096, 2, 256
#: Matching ends after this many iterations. What is left by then is near to nothing that is free.
MATCHING_PASSES = 8


def find_nearest(points: np.ndarray, others: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the nearest of the others and the squared distance to it."""
    shard = DenseShard(points, n_jobs=n_jobs)
    shard.label(others)
    return shard.labels(), shard.squared_distances_to_own(others, shard.labels())


def find_nearest_other(points: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the nearest one but itself and the squared distance to it; infinity if it is alone."""
    count, columns = points.shape
    if count == 1 or count**2 * (columns + 32) <= DIRECT_WORK:
        distances = DenseShard(points, n_jobs=n_jobs).transform(points, np.float64)
        np.fill_diagonal(distances, np.inf)
        return distances.argmin(axis=1), distances.min(axis=1) ** 2
    nearest, squares = np.empty(count, np.int64), np.empty(count)
    first, second = slice(0, count // 2), slice(count // 2, count)
    for own, other in ((first, second), (second, first)):
        within, within_squares = find_nearest_other(points[own], n_jobs)
        across, across_squares = find_nearest(points[own], points[other], n_jobs)
        nearest[own] = np.where(within_squares <= across_squares, within + own.start, across + other.start)
        squares[own] = np.minimum(within_squares, across_squares)
    return nearest, squares


def find_near_other(points: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Like `find_nearest_other`, but very wide points are compared by a sketch. The distances stay exact."""
    if points.shape[1] <= WIDEST:
        return find_nearest_other(points, n_jobs)
    from scipy.linalg import clarkson_woodruff_transform

    rng, by_column = np.random.default_rng(0), np.ascontiguousarray(points.T)
    sketch = np.vstack([clarkson_woodruff_transform(by_column, SKETCH_COLUMNS, rng) for _ in range(SKETCHES)])
    nearest, _ = find_nearest_other(np.ascontiguousarray(sketch.T), n_jobs)
    return nearest, squared_shifts(by_column.T, by_column.take(nearest, axis=1).T)


def match_centres(given: np.ndarray, found: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """An order of the found centres that puts each in the place of a given one near it, closest first."""
    order, free = np.full(len(given), -1), np.ones(len(found), bool)
    for _ in range(MATCHING_PASSES):
        places, candidates = np.flatnonzero(order < 0), np.flatnonzero(free)
        if not len(places):
            break
        nearest, squares = find_nearest(given[places], found[candidates], n_jobs)
        closest_first = np.argsort(squares, kind="stable")
        won, winners = np.unique(nearest[closest_first], return_index=True)
        order[places[closest_first[winners]]] = candidates[won]
        free[candidates[won]] = False
    order[order < 0] = np.flatnonzero(free)
    return order
