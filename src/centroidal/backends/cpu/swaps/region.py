"""Hartigan's descent on a region: a few clusters and their rows, copied out so that a trial can be dropped.

Moving a row of weight w from cluster a to cluster b changes the cost by exactly

    w·W_b/(W_b + w)·‖x − μ_b‖²  −  w·W_a/(W_a − w)·‖x − μ_a‖²,

which can be negative even when μ_a is nearer. So these moves leave optima that Lloyd's iterations stay in.
Tiles in float32 propose the moves, and each is checked in float64 against the means as they then are.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.packing import Tile, make_tile
from centroidal.backends.cpu.kernels.scoring import first_lanes
from centroidal.backends.cpu.kernels.shift_scale import COLUMN_PADDING, ShiftScale, shift_row
from centroidal.backends.cpu.kernels.source import Row, RowSource, read_row, squared_distance, weight_of
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.converters import read
from centroidal.backends.cpu.simd.host import DOUBLES, ROWS, TAIL
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tiles import QUAD, squared_differences
from centroidal.backends.cpu.simd.vectors import maximum

#: The columns of `ClusterStats.stats`. MERGE_COST estimates what removing the cluster would cost.
WEIGHT, COUNT, WCSS, MERGE_COST = range(4)
NO_CLUSTER = -1


@struct
class ClusterStats(NamedTuple):
    means: np.ndarray  # (clusters, padded columns)
    stats: np.ndarray


@struct
class Region(NamedTuple):
    source: RowSource
    shift_scale: ShiftScale
    scratch: Tile
    members: np.ndarray  # which clusters of the whole it holds
    clusters: ClusterStats  # their copies
    singles: np.ndarray  # their means after the shift and scale
    factors: np.ndarray  # (2, members): W/(W + w) and W/(W − w), for a row of the usual weight
    rows: np.ndarray  # which rows it holds
    labels: np.ndarray  # theirs, as places in `members`
    tiles: np.ndarray  # the rows, packed


def make_clusters(count: int, columns: int) -> ClusterStats:
    return ClusterStats(aligned((count, round_up(columns, DOUBLES)), np.float64), np.zeros((count, 4)))


def make_region(source: RowSource, shift_scale: ShiftScale, members: int, rows: int) -> Region:
    members, tiles, columns = round_up(members, TAIL), -(-rows // ROWS), source.columns
    return Region(
        source,
        shift_scale,
        make_tile(source, 0, False),
        np.empty(members, np.int32),
        make_clusters(members, columns),
        aligned((members, round_up(columns, COLUMN_PADDING)), np.float32),
        np.empty((2, members), np.float32),
        np.empty((tiles + 1) * ROWS, np.int32),
        np.empty((tiles + 1) * ROWS, np.int32),
        aligned((tiles, round_up(columns, QUAD) + QUAD, ROWS), np.float32),
    )


@inline
def copy_cluster(source: ClusterStats, old: int, target: ClusterStats, new: int) -> None:
    for t in range(0, source.means.shape[1], DOUBLES):
        vec.store(target.means, (new, t), vec.load(source.means, (old, t), DOUBLES))
    vec.store(target.stats, (new, 0), vec.load(source.stats, (old, 0), 4))


@inline
def mean_length(weight: float, wcss: float) -> float:
    """The length of the mean of unit rows."""
    return np.sqrt(maximum(1 - wcss / weight, 0))


@inline
def spherical_cost(weight: float, wcss: float) -> float:
    """What unit rows cost around their mean's direction: 2W(1 − length), written so that nothing cancels."""
    return 2 * wcss / (1 + mean_length(weight, wcss))


@inline
def move(region: Region, index: int, old: int, new: int, forced: bool) -> float:
    """Move a row if that lowers the cost, or if forced. Returns the change in cost, or NaN if it stays."""
    source, clusters = region.source, region.clusters
    row, weight = read_row(source, index, region.scratch.buffer, 0), weight_of(source, index)
    columns, spherical = source.columns, len(source.factors) > 0
    means, left, joined = clusters.means, clusters.stats[old], clusters.stats[new]
    rest = left[WEIGHT] - weight
    last = left[COUNT] == 1 or not rest > weight * 2.0**-30
    away, toward = 0.0 if last else weight / rest, weight / (joined[WEIGHT] + weight)
    saved = away * left[WEIGHT] * squared_distance(row, means, old, columns)
    paid = toward * joined[WEIGHT] * squared_distance(row, means, new, columns)
    gain, loss = saved, paid
    if spherical:
        gain = spherical_cost(left[WEIGHT], left[WCSS])
        gain -= 0.0 if last else spherical_cost(rest, left[WCSS] - saved)
        loss = spherical_cost(joined[WEIGHT] + weight, joined[WCSS] + paid)
        loss -= spherical_cost(joined[WEIGHT], joined[WCSS])
    if not (forced or loss < gain * (1 - 2.0**-30)):
        return np.nan
    for t in range(0, columns, DOUBLES):
        values = read(row, t, DOUBLES, columns - t)
        first, second = vec.load(means, (old, t), DOUBLES), vec.load(means, (new, t), DOUBLES)
        vec.store(means, (old, t), vec.fma(first - values, away, first))
        vec.store(means, (new, t), vec.fma(values - second, toward, second) if joined[COUNT] else values)
    left[WEIGHT] = 0.0 if left[COUNT] == 1 else rest
    left[COUNT] -= 1
    left[WCSS] -= saved
    joined[WEIGHT] += weight
    joined[COUNT] += 1
    joined[WCSS] += paid
    return loss - gain


@helper
def sweep(region: Region, members: int, rows: int, evicted: int) -> tuple[float, int]:
    """Try Hartigan's move on each of the first `rows` rows. Returns the change in cost, and the moves tried.

    If a member is `evicted`, its rows go to the best of the others whatever that costs, and no other moves.
    """
    source, clusters, joining, leaving = region.source, region.clusters, region.factors[0], region.factors[1]
    for member in range(len(joining)):
        joining[member] = leaving[member] = np.inf
        if member < members and member != evicted:
            stat, length = clusters.stats[member], 1.0
            if len(source.factors):
                # To first order, a sum of unit rows acts as that many rows in its direction.
                length = maximum(mean_length(stat[WEIGHT], stat[WCSS]), 2.0**-20)
            centre = Row(vec.address_of(clusters.means, (member, 0), source.columns), False, 1 / length)
            shift_row(centre, source.columns, region.shift_scale, region.singles[member])
            count = stat[COUNT] * length
            joining[member], leaving[member] = count / (count + 1), count / (count - 1) if count > 1 else 0
    change, tried = 0.0, 0
    for at in range(0, rows, ROWS):
        labels = vec.load(region.labels, at, ROWS)
        own = best = vec.splat(np.float32(np.inf), ROWS)
        targets = labels
        for first in range(0, members, TAIL):
            squares = squared_differences(region.tiles[at // ROWS], region.singles, first, source.columns)
            for c in range(TAIL):
                home = labels == first + c
                own = vec.where(home, squares[c] * leaving[first + c], own)
                price = squares[c] * joining[first + c]
                better = (price < best) & ~home
                best, targets = vec.where(better, price, best), vec.where(better, first + c, targets)
        movers = vec.bits(best < own if evicted == NO_CLUSTER else (labels == evicted) & (targets != labels))
        movers &= first_lanes(rows - at)
        while movers:
            lane = vec.lowest_bit(movers)
            movers &= movers - 1
            index, target = region.rows[at + lane], vec.extract(targets, lane)
            step = move(region, index, region.labels[at + lane], target, evicted != NO_CLUSTER)
            tried += 1
            if step == step:  # not NaN
                change += step
                region.labels[at + lane] = target
    return change, tried
