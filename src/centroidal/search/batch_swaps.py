"""The search of each problem of a batch, in one call: k-means++, Hartigan's moves and swaps.

A problem is small enough to be one region of the swap search, so the steps are those of an ordinary fit.
Where no move of Hartigan's is left, each row is nearest to its own mean, as after Lloyd's iterations.
"""

import math
from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.batch import Batch, BatchCentres, label_problem, make_batch_centres
from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.packing import TileRows, pack_floats, pad
from centroidal.backends.cpu.kernels.shift_scale import COLUMN_PADDING, ShiftScale
from centroidal.backends.cpu.kernels.source import copy_row, make_source, row_of, weight_of
from centroidal.backends.cpu.kernels.sums import Sums, add_row, make_sums, total_sums
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import LANES, ROWS, TAIL
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tiles import squared_differences
from centroidal.backends.cpu.simd.vectors import maximum
from centroidal.backends.cpu.simd.views import section
from centroidal.backends.cpu.swaps.dense import QUICK
from centroidal.backends.cpu.swaps.region import (
    COUNT,
    MERGE_COST,
    NO_CLUSTER,
    WCSS,
    WEIGHT,
    Region,
    make_clusters,
    make_region,
    sweep,
)
from centroidal.backends.cpu.swaps.trials import (
    MOST_PASSES,
    Partition,
    TrialSettings,
    copy_out,
    keep_region,
    price_merges,
    run_swaps,
    uniform,
)
from centroidal.search.kmeans_plusplus import LARGEST_SCORE, accept_best

#: Below this mean squared distance, the float32 tiles underflow and propose no moves.
SMALLEST_MEAN_SQUARE = 2.0**-100

# The same functions, for a kernel to call.
accept_best_seed = helper(accept_best.__wrapped__)
find_totals = helper(total_sums.__wrapped__)


@struct
class Seeding(NamedTuple):
    """The arguments of `accept_best`, for the longest problem. Rows are counted as the region holds them."""

    scores: np.ndarray
    pool: np.ndarray
    uniforms: np.ndarray
    weights: np.ndarray
    nearest: np.ndarray
    chosen: np.ndarray
    cumulative: np.ndarray
    candidates: np.ndarray  # the pool's rows, as the tiles have them


@struct
class Workspace(NamedTuple):
    region: Region
    partition: Partition
    seeding: Seeding
    sums: Sums
    totals: np.ndarray  # as `total_sums` fills them
    seeds: np.ndarray  # with `labels` and `tile`, the arguments of `label_problem`
    labels: np.ndarray
    tile: np.ndarray


def make_workspace(batch: Batch, clusters: int) -> Workspace:
    columns, rows = batch.rows.shape[1], round_up(int(np.diff(batch.offsets).max()), ROWS)
    source = make_source(batch.rows, weights=batch.weights)
    origin, unused = np.zeros(round_up(columns, COLUMN_PADDING)), np.float32(0)  # a region has no error bound
    shift_scale = ShiftScale(origin, np.empty(0, np.float32), 1.0, unused, unused, unused)
    trials = 2 + int(math.log(clusters))
    partition = Partition(
        make_clusters(clusters, columns),
        heads=np.empty(clusters, np.int32),
        links=np.empty(len(batch.rows), np.int32),
        unsettled=np.zeros(clusters, np.int8),
        distances=np.empty(clusters),
        random=np.empty(1, np.uint64),
    )
    seeding = Seeding(
        scores=aligned((round_up(trials, TAIL), rows), np.float32),
        pool=np.empty(trials, np.int64),
        uniforms=np.zeros(trials),
        weights=aligned((rows,), np.float32),
        nearest=aligned((rows,), np.float32),
        chosen=np.empty(clusters, np.int64),
        cumulative=np.empty(rows // ROWS),
        candidates=np.zeros((round_up(trials, TAIL), columns), np.float32),
    )
    return Workspace(
        make_region(source, shift_scale, clusters + 1, rows),
        partition,
        seeding,
        make_sums(np.zeros((clusters, columns)), 1),
        totals=np.empty((4, clusters)),
        seeds=np.empty((round_up(clusters, TAIL), columns)),
        labels=np.empty(rows, np.int32),
        tile=aligned((columns, LANES), np.float64),
    )


@inline
def list_rows(batch: Batch, problem: int, region: Region, seeding: Seeding) -> int:
    """Give the region the rows that have a weight, and the seeding their shares. Returns how many."""
    rows, total = 0, 0.0
    for row in range(batch.offsets[problem], batch.offsets[problem + 1]):
        region.rows[rows] = row
        rows += weight_of(region.source, row) > 0
        total += weight_of(region.source, row)
    pad(region.rows, rows)
    for at in range(-(-rows // ROWS) * ROWS):
        share = maximum(weight_of(region.source, region.rows[at]) / total, 2.0**-50)
        seeding.weights[at] = share if at < rows else 0.0
        seeding.nearest[at] = LARGEST_SCORE if at < rows else 0.0
    return rows


@helper
def draw_row(seeding: Seeding, tiles: int, fraction: float) -> int:
    """Draw a row by weight × nearest: first a tile, then a row within it."""
    tile, target = 0, fraction * seeding.cumulative[tiles - 1]
    while tile < tiles - 1 and seeding.cumulative[tile] <= target:
        tile += 1
    drawn, mass = tile * ROWS, seeding.cumulative[tile - 1] if tile else 0.0
    for at in range(tile * ROWS, (tile + 1) * ROWS):
        if seeding.nearest[at] > 0 and mass <= target:
            drawn = at
        mass += seeding.weights[at] * seeding.nearest[at]
    return drawn


@helper
def add_seed(region: Region, seeding: Seeding, tiles: int, trials: int, count: int) -> int:
    """Score the first `trials` rows of the pool, and keep the best. Returns the new count of seeds."""
    columns = region.source.columns
    for trial in range(trials):
        tile, lane = seeding.pool[trial] // ROWS, seeding.pool[trial] % ROWS
        for column in range(columns):
            seeding.candidates[trial, column] = region.tiles[tile, column, lane]
    for tile in range(tiles):
        for first in range(0, trials, TAIL):
            squares = squared_differences(region.tiles[tile], seeding.candidates, first, columns)
            for c in range(TAIL):
                vec.store(seeding.scores, (first + c, tile * ROWS), squares[c])
    return accept_best_seed(
        seeding.scores,
        section(seeding.pool, 0, trials),
        seeding.uniforms,
        trials,
        seeding.weights,
        section(seeding.nearest, 0, tiles * ROWS),
        seeding.chosen,
        count,
        seeding.cumulative,
    )


@inline
def choose_seeds(batch: Batch, space: Workspace, rows: int) -> int:
    """Pack the tiles, and fill `seeds` by greedy k-means++. Returns how many distinct ones there are."""
    region, seeding, random, tiles = space.region, space.seeding, space.partition.random, -(-rows // ROWS)
    columns, mass = region.source.columns, 0.0
    for tile in range(tiles):
        mass += vec.total(vec.load(seeding.weights, tile * ROWS, ROWS)) * LARGEST_SCORE
        seeding.cumulative[tile] = mass
    seeding.pool[0] = draw_row(seeding, tiles, uniform(random))
    for column in range(columns):  # a row that is drawn by weight nearly always lies in the bulk
        region.shift_scale.origin[column] = batch.rows[region.rows[seeding.pool[0]], column]
    for tile in range(tiles):
        some = TileRows(0, region.rows, tile * ROWS)
        pack_floats(region.source, region.shift_scale, some, region.scratch, region.tiles[tile], 0)
    count = add_seed(region, seeding, tiles, 1, 0)
    while count < len(seeding.chosen) and seeding.cumulative[tiles - 1] > 0:
        for trial in range(len(seeding.pool)):
            seeding.pool[trial] = draw_row(seeding, tiles, uniform(random))
        count = add_seed(region, seeding, tiles, len(seeding.pool), count)
    for seed in range(len(space.seeds)):
        row = region.rows[seeding.chosen[seed if seed < count else 0]]
        for column in range(columns):
            space.seeds[seed, column] = batch.rows[row, column]
    return count


@helper
def sum_clusters(batch: Batch, space: Workspace, rows: int, anchors: np.ndarray) -> float:
    """Work out the region's means and statistics afresh, around points near the means. Returns the cost."""
    region, sums, columns, cost = space.region, space.sums, space.region.source.columns, 0.0
    for cluster in range(len(sums.anchors)):
        copy_row(row_of(anchors, cluster, columns), columns, sums.anchors, cluster)
        for column in range(columns):
            sums.offsets[0, cluster, column] = 0
        for stat in range(sums.stats.shape[2]):
            sums.stats[0, cluster, stat] = 0
    for at in range(rows):
        row = region.rows[at]
        weight = weight_of(region.source, row)
        add_row(row_of(batch.rows, row, columns), columns, weight, sums, 0, region.labels[at])
    find_totals(sums, region.clusters.means, space.totals)
    for cluster in range(len(sums.anchors)):
        stats = region.clusters.stats[cluster]
        stats[WEIGHT], stats[COUNT] = space.totals[0, cluster], space.totals[1, cluster]
        stats[WCSS], stats[MERGE_COST] = maximum(space.totals[2, cluster], 0), np.inf
        cost += stats[WCSS]
    return cost


@helper
def descend(region: Region, clusters: int, rows: int, most_passes: int, precision: float) -> tuple[int, bool]:
    """Make Hartigan's moves until a pass gains no more than this share of a cluster's mean cost.

    Returns the passes made, and whether they sufficed.
    """
    for passes in range(1, most_passes + 1):
        gain, cost = -sweep(region, clusters, rows, NO_CLUSTER)[0], 0.0
        for cluster in range(clusters):
            cost += region.clusters.stats[cluster, WCSS]
        if gain <= maximum(precision * cost / clusters, 0):
            return passes, True
    return most_passes, False


@inline
def swap_centres(space: Workspace, rows: int, settings: TrialSettings, cycles: float) -> None:
    """Improve the region's clusters by the swap search, which takes the region for its trials."""
    region, partition, clusters = space.region, space.partition, len(space.partition.heads)
    for cluster in range(clusters):
        region.members[cluster] = cluster
    price_merges(region, clusters)
    keep_region(partition, region, clusters, rows, settings.precision)
    for cluster in range(clusters):
        partition.unsettled[cluster] = False
    run_swaps(partition, region, settings, cycles)
    for cluster in range(clusters):
        region.members[cluster] = cluster
    copy_out(partition, region, clusters)


@kernel
def search_problems(
    batch: Batch,
    usable: np.ndarray,
    space: Workspace,
    settings: TrialSettings,
    cycles: np.ndarray,
    state: np.ndarray,
    most_passes: int,
    tol: float,
    found: BatchCentres,
) -> None:
    region, clusters = space.region, len(space.partition.heads)
    for problem in range(len(usable)):
        rows = list_rows(batch, problem, region, space.seeding) if usable[problem] else 0
        if rows == 0:
            continue
        space.partition.random[0] = state[0]
        seeds = choose_seeds(batch, space, rows)
        cost = label_problem(batch, problem, space.seeds, space.labels, space.tile)[0]
        if seeds < clusters and cost > 0:  # only float64 tells some rows apart
            continue
        for at in range(rows):
            region.labels[at] = space.labels[region.rows[at] - batch.offsets[problem]]
        sum_clusters(batch, space, rows, space.seeds)
        if cost > 0 and clusters > 1:
            descend(region, clusters, rows, MOST_PASSES, settings.precision)
            swap_centres(space, rows, settings, cycles[problem])
            passes, converged = descend(region, clusters, rows, most_passes, tol)
            found.passes[problem], found.converged[problem] = passes, converged
            cost = sum_clusters(batch, space, rows, region.clusters.means)
        weight = 0.0
        for cluster in range(clusters):
            weight += region.clusters.stats[cluster, WEIGHT]
        if 0 < cost < SMALLEST_MEAN_SQUARE * weight:
            continue
        for cluster in range(clusters):
            found.weights[problem, cluster] = region.clusters.stats[cluster, WEIGHT]
            for column in range(region.source.columns):
                found.centres[problem, cluster, column] = region.clusters.means[cluster, column]


def search_batch(
    batch: Batch,
    usable: np.ndarray,
    clusters: int,
    cycles: np.ndarray,
    rng: np.random.Generator,
    max_iter: int,
    tol: float,
) -> BatchCentres:
    """Search each usable problem for its `cycles`. All get the same random numbers, whatever their place."""
    space, found = make_workspace(batch, clusters), make_batch_centres(batch, clusters)
    state, most_passes = rng.bit_generator.random_raw(1), min(max_iter, MOST_PASSES)
    search_problems(batch, usable, space, QUICK, cycles, state, most_passes, tol, found)
    return found
