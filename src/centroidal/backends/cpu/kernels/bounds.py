"""Per-row bounds that let an iteration skip rows, or groups of centres, that cannot have changed.

All are distances after the shift and scale, rounded to the safe side. By the triangle inequality, a centre
that moves by δ comes at most δ closer to any row, or goes at most δ farther.

A row is active in an iteration unless its bounds show that its label stays. With many centres it has
Yinyang's lower bound for each group of them. With few it has Hamerly's bound, kept as one number: a lower
bound l on the distance to any other centre, less an upper bound u on the distance to its own. A centre at
least l + u from its own is still at least l from the row, however far it moved. So the bound loses only the
drift of the centres within that reach. It loses its own centre's drift at least twice, so that l + u never
grows.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.packing import Tile, append
from centroidal.backends.cpu.kernels.screen import DOWN, UP
from centroidal.backends.cpu.kernels.source import row_of, squared_distance
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import LANES, ROWS
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.vectors import Vector, maximum, minimum

#: What `Bounds.by_row` holds for each row.
NO_BOUNDS = 0
UPPER_BOUND = 1  # at least the distance to its centre; with `lower`, these are Yinyang's bounds
HAMERLY = 2  # at most how much farther the second-nearest centre is than its own
SCORES = 3  # nothing, and no labels are kept either; `lower` gets each centre's score

#: A row's reach, l + u, is kept as one of this many bins, from 2^-20 to 2^12. The end bins take the rest.
REACHES, LOWEST_REACH = 64, 2 * (127 - 20)
#: Distances between centres are worth measuring each iteration if there are this many rows for each pair.
ROWS_PER_PAIR = 4


@struct
class Bounds(NamedTuple):
    kind: int
    fresh: bool  # whether nothing is known yet
    labels: np.ndarray
    by_row: np.ndarray  # what `kind` says
    lower: np.ndarray  # (groups, rows): at most the distance to any centre of the group but the row's own
    group_size: int  # in slots
    drifts: np.ndarray  # how far each centre moved in the last update
    decrements: np.ndarray  # what that takes from a Hamerly bound: by centre and reach, or by centre alone
    group_drifts: np.ndarray


@struct
class BlockScratch(NamedTuple):
    """One thread's space for one block of rows, which it numbers from 0."""

    active: np.ndarray  # the rows that their bounds do not settle
    picked: np.ndarray  # those that one group must be scanned for
    before: np.ndarray  # the labels before this iteration
    winners: np.ndarray  # the slot of the best centre so far
    homes: np.ndarray  # the group that has been scanned already
    upper: np.ndarray  # at least the distance to the winner; negative once the row is settled
    best: np.ndarray  # at most the distance to the winner
    inner: np.ndarray  # at most the distance to the rest of the winner's group
    rival: np.ndarray  # at most the distance to any other centre scanned
    exact: np.ndarray  # the least squared distance measured
    codes: np.ndarray  # the rows' byte codes, where no copy of all is kept
    tile: Tile


def make_bounds(kind: int, rows: int, clusters: int, group_size: int) -> Bounds:
    """Bounds that know nothing yet. With a `group_size`, they are Yinyang's."""
    groups = -(-clusters // group_size) if group_size else 0
    padded = round_up(rows, 2 * ROWS) + ROWS // 2  # an odd stride spreads the groups over the cache's sets
    labels = np.full(padded, -1, np.int32)
    labels[rows:] = 0
    by_row = aligned((padded * (kind != NO_BOUNDS),), np.float32)
    lower = aligned((clusters if kind == SCORES else groups, padded), np.float32)
    reaches = REACHES if kind == HAMERLY and clusters**2 * ROWS_PER_PAIR <= rows else 1
    drifts = (np.empty(size, np.float32) for size in (clusters, clusters * reaches, groups))
    return Bounds(UPPER_BOUND if groups else kind, True, labels, by_row, lower, group_size, *drifts)


def make_block(rows: int, code_words: int, tile: Tile) -> BlockScratch:
    lists = aligned((9, rows + 2 * ROWS), np.int32)
    exact, codes = np.empty(rows), np.empty((rows, code_words), np.float32)
    return BlockScratch._make([*lists[:5], *lists[5:].view(np.float32), exact, codes, tile])


@inline
def bin_reaches(distance: Vector) -> Vector:
    """Which of REACHES bins, two to each doubling, a vector of distances falls in."""
    return minimum(maximum((vec.reinterpret(distance, np.int32) >> 22) - LOWEST_REACH, 0), REACHES - 1)


@inline
def pack_reaches(hamerly_bounds: Vector, reaches: Vector) -> Vector:
    """Round bounds down, and keep the reaches in their lowest bits. Those too small for that go negative."""
    lowered = vec.reinterpret(hamerly_bounds * (1 - 2.0**-16) - 2.0**-100, np.int32)
    return vec.reinterpret((lowered & -REACHES) | reaches, np.float32)


@inline
def make_hamerly_bound(upper: Vector, lower: Vector) -> Vector:
    return pack_reaches(minimum(lower - upper, 2.0**100), bin_reaches((lower + upper) * UP))


@kernel
def measure_drifts(old: np.ndarray, new: np.ndarray, scale: float, order: np.ndarray, bounds: Bounds) -> None:
    """Fill in how far each centre and group has moved, and what that takes from the Hamerly bounds."""
    drifts, decrements, group_drifts = bounds.drifts, bounds.decrements, bounds.group_drifts
    (clusters, columns), greatest = new.shape, np.float32(0)
    for slot in range(clusters):
        centre = order[slot]
        squared = squared_distance(row_of(new, centre, columns), old, centre, columns)
        drifts[centre] = drift = np.float32(np.sqrt(squared) * scale * UP + 2.0**-100)
        greatest = maximum(greatest, drift)
        if bounds.kind == UPPER_BOUND:
            group = slot // bounds.group_size
            group_drifts[group] = maximum(group_drifts[group], drift) if slot % bounds.group_size else drift
    if bounds.kind != HAMERLY:
        return
    by_reach = len(decrements) > clusters
    for centre in range(clusters):
        own = drifts[centre]
        if not by_reach:
            decrements[centre] = (own + greatest) * UP
            continue
        for at in range(0, REACHES, LANES):
            vec.store(decrements, centre * REACHES + at, vec.splat(own, LANES))
        for other in range(clusters):
            if drifts[other] > own:
                apart = np.sqrt(squared_distance(row_of(new, centre, columns), new, other, columns))
                reach = bin_reaches(vec.splat(np.float32(apart * scale * DOWN), 1))
                entry = centre * REACHES + vec.extract(reach, 0)
                decrements[entry] = maximum(decrements[entry], drifts[other])
        worst = own
        for entry in range(centre * REACHES, (centre + 1) * REACHES):
            worst = maximum(worst, decrements[entry])
            decrements[entry] = (own + worst) * UP


@helper
def update_bounds(bounds: Bounds, start: int, count: int, block: BlockScratch) -> tuple[int, int]:
    """Bring a block's bounds up to date, and list its active rows.

    Returns their number, and how many pairs of a row and a group are open: not ruled out by the bounds.
    """
    active, pairs, by_row, lower = 0, 0, bounds.by_row, bounds.lower
    for r in range(0, count, LANES):
        labels = vec.load(bounds.labels, start + r, LANES)
        vec.store(block.before, r, labels)
        if bounds.fresh:
            active = append(block.active, active, r, labels == labels, count)
        elif bounds.kind == HAMERLY:
            hamerly_bounds = vec.load(by_row, start + r, LANES)
            reaches = vec.reinterpret(hamerly_bounds, np.int32) & (REACHES - 1)
            entries = labels * REACHES + reaches if len(bounds.decrements) > len(bounds.drifts) else labels
            hamerly_bounds = pack_reaches(hamerly_bounds - vec.gather(bounds.decrements, entries), reaches)
            vec.store(by_row, start + r, hamerly_bounds)
            active = append(block.active, active, r, ~(hamerly_bounds > 0), count)
        else:
            upper = vec.load(by_row, start + r, LANES) + vec.gather(bounds.drifts, labels)
            vec.store(by_row, start + r, upper * UP)
            vec.store(block.rival, r, vec.splat(np.float32(np.inf), LANES))
    if bounds.fresh or bounds.kind == HAMERLY:
        return active, 0
    for group in range(len(lower)):
        drift = bounds.group_drifts[group]
        for r in range(0, count, LANES):
            least = maximum((vec.load(lower, (group, start + r), LANES) - drift) * DOWN, 0)
            vec.store(lower, (group, start + r), least)
            vec.store(block.rival, r, minimum(least, vec.load(block.rival, r, LANES)))
            pairs += vec.count_bits(vec.bits(least <= vec.load(by_row, start + r, LANES)))
    for r in range(0, count, LANES):
        any_open = vec.load(block.rival, r, LANES) <= vec.load(by_row, start + r, LANES)
        active = append(block.active, active, r, any_open, count)
    return active, pairs
