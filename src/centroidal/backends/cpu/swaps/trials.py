"""The swap search: move a centre from where it is least needed to a costly cluster, and descend nearby.

A trial touches only the clusters around those two places, so its price hardly depends on k. Its change
in cost is known exactly, and it is kept only if that is below a threshold.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.packing import TileRows, pack_floats, pad
from centroidal.backends.cpu.kernels.source import read_row, row_of, squared_distance, weight_of
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.vectors import maximum, minimum
from centroidal.backends.cpu.swaps.region import (
    COUNT,
    MERGE_COST,
    NO_CLUSTER,
    WCSS,
    WEIGHT,
    ClusterStats,
    Region,
    copy_cluster,
    move,
    sweep,
)

END = -1
#: Rounding can make moves back and forth all look like gains, so a descent also ends after this many passes.
MOST_PASSES = 256
#: The same on every processor, so that a search does as many trials on each.
PRODUCTS_PER_CYCLE = 16


@struct
class Partition(NamedTuple):
    clusters: ClusterStats
    heads: np.ndarray  # each cluster's first row
    links: np.ndarray  # each row's next in its cluster, or END
    unsettled: np.ndarray  # clusters whose surroundings need a descent
    distances: np.ndarray  # scratch, by cluster; each thread has its own
    random: np.ndarray  # the generator's state; each thread has its own


@struct
class TrialSettings(NamedTuple):
    fewest: int  # neighbours around each place
    most: int
    tournament_size: int  # the most clusters that compete to be removed or split
    nearby: float  # the share of trials that put the centre back close to where it was
    patience: float  # a descent is dropped once it needs more than this many times its last gain
    precision: float  # and ends once a pass gains less than this share of a cluster's cost


@kernel
def link_rows(labels: np.ndarray, heads: np.ndarray, links: np.ndarray) -> None:
    """Chain each cluster's rows, in rising order. `heads` start as END."""
    for row in range(len(links) - 1, -1, -1):
        links[row], heads[labels[row]] = heads[labels[row]], row


@inline
def uniform(state: np.ndarray) -> float:
    """A number in [0, 1) from Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) * 2.0**-53


@inline
def random_below(state: np.ndarray, count: int) -> int:
    return int(uniform(state) * count)


@inline
def tournament(partition: Partition, column: int, sign: float, size: int) -> int:
    """Of up to `size` random clusters, pick the one whose statistic in a column, times `sign`, is highest."""
    stats = partition.clusters.stats
    winner = random_below(partition.random, len(stats))
    for _ in range(random_below(partition.random, size)):
        other = random_below(partition.random, len(stats))
        if sign * stats[other, column] > sign * stats[winner, column]:
            winner = other
    return winner


@helper
def add_neighbours(
    partition: Partition, columns: int, cluster: int, count: int, members: np.ndarray, size: int
) -> int:
    """Add a cluster and its nearest, `count` in all, to `members[:size]`. Returns the new size."""
    means, distances = partition.clusters.means, partition.distances
    for other in range(len(distances)):
        distances[other] = squared_distance(row_of(means, cluster, columns), means, other, columns)
    nearest = cluster
    for _ in range(minimum(count, len(distances))):
        known = False
        for member in range(size):
            known |= members[member] == nearest
        members[size] = nearest
        size += not known
        distances[nearest] = least = np.inf
        for other in range(len(distances)):
            if distances[other] < least:
                nearest, least = other, distances[other]
    return size


@inline
def copy_out(partition: Partition, region: Region, members: int) -> int:
    """Fill the region with its members' rows, member by member. Returns how many, or 0 if they do not fit."""
    rows = 0
    for member in range(members):
        copy_cluster(partition.clusters, region.members[member], region.clusters, member)
        if rows + region.clusters.stats[member, COUNT] > len(region.tiles) * ROWS:
            return 0
        row = partition.heads[region.members[member]]
        while row != END:
            region.rows[rows], region.labels[rows] = row, member
            rows, row = rows + 1, partition.links[np.uint32(row)]
    pad(region.rows, rows)
    for at in range(0, rows, ROWS):
        some = TileRows(0, region.rows, at)
        pack_floats(region.source, region.shift_scale, some, region.scratch, region.tiles[at // ROWS], 0)
    return rows


@inline
def price_merges(region: Region, members: int) -> None:
    """Estimate what removing each member would cost, by Ward's price of merging it with another."""
    stats, columns = region.clusters.stats, region.source.columns
    for member in range(members):
        mean, loss = row_of(region.clusters.means, member, columns), np.inf
        for other in range(members):
            ours, theirs = stats[member, WEIGHT], stats[other, WEIGHT]
            merged = ours * theirs / (ours + theirs)
            if other != member:
                loss = minimum(merged * squared_distance(mean, region.clusters.means, other, columns), loss)
        stats[member, MERGE_COST] = loss if member == 0 else minimum(loss, stats[member, MERGE_COST])


@inline
def copy_back(
    partition: Partition,
    columns: int,
    precision: float,
    clusters: ClusterStats,
    first: int,
    members: np.ndarray,
    count: int,
) -> None:
    """Keep `count` of a trial's clusters, from `first` on. Those that moved far become unsettled."""
    for member in range(count):
        cluster, stats = members[member], clusters.stats[first + member]
        mean = row_of(clusters.means, first + member, columns)
        shift = stats[WEIGHT] * squared_distance(mean, partition.clusters.means, cluster, columns)
        partition.unsettled[cluster] |= shift > 16 * precision * stats[WCSS] and shift > 0
        copy_cluster(clusters, first + member, partition.clusters, cluster)
        partition.heads[cluster] = END


@inline
def relink(
    partition: Partition, members: np.ndarray, rows: np.ndarray, labels: np.ndarray, count: int
) -> None:
    """Chain `count` rows to the clusters that `copy_back` has emptied. `labels` are places in `members`."""
    for at in range(count - 1, -1, -1):
        row, cluster = rows[at], members[labels[at]]
        partition.links[row], partition.heads[cluster] = partition.heads[cluster], row


@inline
def reseed(region: Region, rows: int, donor: int, random: np.ndarray) -> float:
    """Move a row of the donor, drawn by cost, to the emptied first member. Returns what `move` does."""
    chosen, mass, source, clusters = END, 0.0, region.source, region.clusters
    for at in range(rows):
        if region.labels[at] == donor:
            index = region.rows[at]
            row = read_row(source, index, region.scratch.buffer, 0)
            cost = weight_of(source, index) * squared_distance(row, clusters.means, donor, source.columns)
            mass += cost
            if uniform(random) * mass < cost:
                chosen = at
    if chosen == END or clusters.stats[0, COUNT] > 0:
        return np.nan
    index, region.labels[chosen] = region.rows[chosen], 0
    clusters.stats[0, WCSS], clusters.stats[0, MERGE_COST] = 0, np.inf
    return move(region, index, donor, 0, False)


@inline
def choose_removal(partition: Partition, settings: TrialSettings) -> int:
    """Choose the cluster whose centre a swap moves."""
    return (
        0 if partition.heads[0] == END else tournament(partition, MERGE_COST, -1.0, settings.tournament_size)
    )


@inline
def choose_members(
    partition: Partition, region: Region, settings: TrialSettings, first: int, swap: bool
) -> tuple[int, int]:
    """List the clusters of a trial around `first`. Returns how many, and the one that a swap splits."""
    random, columns = partition.random, region.source.columns
    size = settings.fewest + random_below(random, settings.most - settings.fewest + 1)
    members = add_neighbours(partition, columns, first, size if swap else 2 * size, region.members, 0)
    donor = 1 + random_below(random, members - 1)
    if swap and uniform(random) >= settings.nearby:
        target = tournament(partition, WCSS, 1.0, settings.tournament_size)
        members = add_neighbours(partition, columns, target, size, region.members, members)
        for member in range(1, members):
            if region.members[member] == target:
                donor = member
    return members, donor if swap else NO_CLUSTER


@inline
def cycles_to_choose(partition: Partition, columns: int) -> float:
    return 200 + len(partition.heads) * (20 + columns / 2)


@helper
def run_descent(
    partition: Partition,
    region: Region,
    settings: TrialSettings,
    members: int,
    donor: int,
    temperature: float,
) -> tuple[int, float, float]:
    """Run a trial on a copy of its members. With a `donor`, the first member's centre moves there first.

    A swap may raise the cost by a random threshold, whose mean is the `temperature`. Returns the region's
    rows if the trial is to be kept and 0 if not, its change in cost, and the cycles spent.
    """
    random, columns, rows = partition.random, region.source.columns, copy_out(partition, region, members)
    if rows == 0:
        return 0, 0.0, 0.0
    per_move = (70 if len(region.source.factors) else 30) + columns  # cosine takes four square roots
    per_row, spent = members * (columns + 4) / PRODUCTS_PER_CYCLE, rows * (8 + columns / 2)
    typical = 0.0
    for member in range(members):
        typical += region.clusters.stats[member, WCSS] / members
    change, threshold = 0.0, 0.0
    if donor != NO_CLUSTER:
        change, tried = sweep(region, members, np.int64(region.clusters.stats[0, COUNT]), 0)
        threshold = -temperature * np.log(1 - uniform(random)) - 2.0**-30 * (change + typical)
        change += reseed(region, rows, donor, random)
        spent += tried * (2 * per_move + per_row)
    gain, least_gain = np.inf, maximum(settings.precision * typical, 0)
    for _ in range(MOST_PASSES):
        if not (gain > least_gain and change - threshold < settings.patience * gain):
            break
        step, tried = sweep(region, members, rows, NO_CLUSTER)
        change, gain = change + step, -step
        spent += rows * per_row + tried * per_move + members * per_move
    if not change <= threshold:
        return 0, 0.0, spent
    price_merges(region, members)
    return rows, change, spent


@inline
def mark_settled(partition: Partition, members: np.ndarray, count: int) -> None:
    """Note that a trial has descended around its first member, or around all if it had every cluster."""
    for member in range(count if count == len(partition.heads) else 1):
        partition.unsettled[members[member]] = False


@inline
def keep_region(partition: Partition, region: Region, members: int, rows: int, precision: float) -> None:
    copy_back(partition, region.source.columns, precision, region.clusters, 0, region.members, members)
    relink(partition, region.members, region.rows, region.labels, rows)


@helper
def run_swaps(partition: Partition, region: Region, settings: TrialSettings, budget: float) -> None:
    """Run trials one by one until about `budget` cycles are spent, for a kernel that has many problems."""
    while budget > 0:
        first = NO_CLUSTER
        for cluster in range(len(partition.heads)):
            first = cluster if partition.unsettled[cluster] else first
        swap = first == NO_CLUSTER
        first = choose_removal(partition, settings) if swap else first
        members, donor = choose_members(partition, region, settings, first, swap)
        mark_settled(partition, region.members, members)
        rows, _, spent = run_descent(partition, region, settings, members, donor, 0.0)
        budget -= spent + cycles_to_choose(partition, region.source.columns)
        if rows:
            keep_region(partition, region, members, rows, settings.precision)
