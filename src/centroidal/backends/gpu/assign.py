"""The four kernels that label one block of rows by Yinyang's method: filter, scan, decide and recheck.

Centres sit in slots, and a group is a run of slots. A row keeps an upper bound on the distance to its own
centre and, for each group, a lower bound on the distance to the others in it. Kernels hand work on through
lists whose lengths stay on the GPU. The order within a list varies, and no result depends on it.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from centroidal.backends.gpu import screen
from centroidal.backends.gpu.matrix import GpuSource
from centroidal.backends.gpu.measure import squares_to
from centroidal.backends.gpu.screen import Codes, GpuShiftScale, half_scores, words_of

#: Factors that push a bound past the rounding of one addition.
UP, DOWN = tl.constexpr(1 + 2.0**-21), tl.constexpr(1 - 2.0**-21)
#: The squared length given to a slot that only pads. It is finite, so that its scores can carry an index.
FAR = tl.constexpr(2.0**100)
NO_SLOT = tl.constexpr(2**30)


class GpuBounds(NamedTuple):
    labels: torch.Tensor
    upper: torch.Tensor
    lower: torch.Tensor  # (groups, rows)


class WorkLists(NamedTuple):
    """Scratch space for one pass. The first three are (groups, rows)."""

    rows: torch.Tensor  # those active in each group; later, in rows[0], the close calls
    best: torch.Tensor  # by row: the group's slot with the least score
    runner_up: torch.Tensor  # by row: the lower bound for the rest of the group
    lengths: torch.Tensor  # of each group's list; then of the close calls; then how many were tied


@triton.jit
def append(items: tl.tensor, length: tl.tensor, rows: tl.tensor, wanted: tl.tensor) -> None:
    ones = wanted.to(tl.int32)
    start = tl.atomic_add(length, tl.sum(ones, 0), sem="relaxed")
    tl.store(items + start + tl.cumsum(ones, 0) - 1, rows, wanted)


@triton.jit(do_not_specialize=["count", "groups"])
def filter_groups(
    bounds: GpuBounds,
    lists: WorkLists,
    count: int,
    groups: int,
    drifts: tl.tensor,
    group_drifts: tl.tensor,
    group_of: tl.tensor,
    ROWS: tl.constexpr,
) -> None:
    """Loosen the bounds by how far the centres moved, and list each row for the groups that might win it.

    A row that is listed at all is listed for its own centre's group.
    """
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    mask = rows < count
    labels = tl.maximum(tl.load(bounds.labels + rows, mask, 0), 0)
    upper = (tl.load(bounds.upper + rows, mask, 0) + tl.load(drifts + labels)) * UP
    tl.store(bounds.upper + rows, upper, mask)
    needed = tl.zeros([ROWS], tl.int64)
    for group in range(groups):
        places = bounds.lower + group * count + rows
        lower = (tl.load(places, mask, 0) - tl.load(group_drifts + group)) * DOWN
        tl.store(places, lower, mask)
        needed |= (lower <= upper).to(tl.int64) << group
    needed |= (needed != 0).to(tl.int64) << tl.load(group_of + labels)
    for group in range(groups):
        append(lists.rows + group * count, lists.lengths + group, rows, mask & ((needed >> group) & 1 != 0))


@triton.jit(do_not_specialize=["count", "size"])
def scan_groups(
    codes: Codes,
    centres: Codes,
    shift_scale: GpuShiftScale,
    bounds: GpuBounds,
    lists: WorkLists,
    count: int,
    size: int,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
    ROWS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """Score a tile of one group's listed rows against its `size` slots, and keep the best two."""
    group, start = tl.program_id(1), tl.program_id(0) * ROWS
    listed = tl.load(lists.lengths + group)
    if start < listed:
        mask = start + tl.arange(0, ROWS) < listed
        rows = tl.load(lists.rows + group * count + start + tl.arange(0, ROWS), mask, 0)
        first_words, places = words_of(codes, rows, 0, WIDTH, STEP), tl.arange(0, SLOTS)
        least, second = tl.full([ROWS], FAR, tl.float32), tl.full([ROWS], FAR, tl.float32)
        best = tl.zeros([ROWS], tl.int32)
        for first in range(group * size, (group + 1) * size, SLOTS):
            halves = half_scores(first_words, codes, rows, centres, first + places, shift_scale, WIDTH, STEP)
            marked = (halves.to(tl.int32, bitcast=True) & -SLOTS) | places[None, :]
            lowest = tl.min(marked.to(tl.float32, bitcast=True), 1)
            mark = lowest.to(tl.int32, bitcast=True)
            rest = tl.where(marked == mark[:, None], FAR, marked.to(tl.float32, bitcast=True))
            second = tl.minimum(tl.minimum(second, tl.min(rest, 1)), tl.maximum(least, lowest))
            best = tl.where(lowest < least, first + (mark & (SLOTS - 1)), best)
            least = tl.minimum(least, lowest)
        norms, targets = tl.load(codes.norms + rows), group * count + rows
        tl.store(bounds.lower + targets, screen.lower_bound(least, norms, shift_scale), mask)
        tl.store(lists.runner_up + targets, screen.lower_bound(second, norms, shift_scale), mask)
        tl.store(lists.best + targets, best, mask)


@triton.jit(do_not_specialize=["count", "groups"])
def decide(
    codes: Codes,
    order: tl.tensor,
    shift_scale: GpuShiftScale,
    bounds: GpuBounds,
    lists: WorkLists,
    count: int,
    groups: int,
    ROWS: tl.constexpr,
) -> None:
    """Label each scanned row whose winner is sure, and list the others as close calls.

    A group that was not scanned has a bound above the row's old upper one, so it cannot have the least.
    """
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    mask = rows < count
    least, second = tl.full([ROWS], float("inf"), tl.float32), tl.full([ROWS], float("inf"), tl.float32)
    winner = rows
    for group in range(groups):
        lower = tl.load(bounds.lower + group * count + rows, mask, 0)
        second = tl.minimum(second, tl.maximum(least, lower))
        winner = tl.where(lower < least, group * count + rows, winner)
        least = tl.minimum(least, lower)
    before = tl.load(bounds.upper + rows, mask, 0)
    active = mask & (least <= before)
    upper = screen.upper_bound(least, tl.load(codes.norms + rows, active, 0), shift_scale)
    runner_up = tl.load(lists.runner_up + winner, active, 0)
    sure = active & (tl.minimum(second, runner_up) > upper)
    tl.store(bounds.upper + rows, upper, active)
    tl.store(bounds.lower + winner, runner_up, sure)
    tl.store(bounds.labels + rows, tl.load(order + tl.load(lists.best + winner, sure, 0)), sure)
    append(lists.rows, lists.lengths + groups, rows, active & ~sure)


@triton.jit
def update_winner(
    source: GpuSource,
    rows: tl.tensor,
    exact: tl.tensor,
    order: tl.tensor,
    slots: tl.tensor,
    leader: tl.tuple,
    COLUMNS: tl.constexpr,
) -> tl.tuple:
    """Measure one more centre for each row that has one. `leader` is (label, squared distance, tied)."""
    best, least, tied = leader
    mask = slots != NO_SLOT
    labels = tl.load(order + slots, mask, 0)
    squares = squares_to(source, rows, mask, exact, labels, COLUMNS)
    equal = mask & (squares == least)
    wins = (mask & (squares < least)) | (equal & (labels < best))
    return tl.where(wins, labels, best), tl.where(wins, squares, least), tied | equal.to(tl.int32)


@triton.jit(do_not_specialize=["clusters", "groups"])
def recheck(
    source: GpuSource,
    codes: Codes,
    centres: Codes,
    exact: tl.tensor,
    order: tl.tensor,
    shift_scale: GpuShiftScale,
    bounds: GpuBounds,
    lists: WorkLists,
    clusters: int,
    groups: int,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
    ROWS: tl.constexpr,
    SLOTS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Measure in float64 every centre that could win a close call.

    Most rows have two of those. They wait until the end, or until a third comes, so that the rows of a tile
    are measured together.
    """
    start, listed = tl.program_id(0) * ROWS, tl.load(lists.lengths + groups)
    if start < listed:
        mask = start + tl.arange(0, ROWS) < listed
        rows = tl.load(lists.rows + start + tl.arange(0, ROWS), mask, 0)
        first_words, norms = words_of(codes, rows, 0, WIDTH, STEP), tl.load(codes.norms + rows)
        highest = screen.highest_score(tl.load(bounds.upper + rows), norms, shift_scale)
        limits = (highest - (1 - shift_scale.gamma) * norms) / 2
        older, newer = tl.full([ROWS], NO_SLOT, tl.int32), tl.full([ROWS], NO_SLOT, tl.int32)
        leader = (older, tl.full([ROWS], float("inf"), tl.float64), tl.zeros([ROWS], tl.int32))
        for first in range(0, clusters, SLOTS):
            slots = first + tl.arange(0, SLOTS)
            halves = half_scores(first_words, codes, rows, centres, slots, shift_scale, WIDTH, STEP)
            possible = (halves <= limits[:, None]) & mask[:, None] & (slots < clusters)[None, :]
            candidates = tl.where(possible, slots[None, :], NO_SLOT)
            found = tl.min(candidates, 1)
            while tl.min(found, 0) != NO_SLOT:
                if tl.min(tl.maximum(found, older), 0) != NO_SLOT:
                    leader = update_winner(source, rows, exact, order, older, leader, COLUMNS)
                    older = tl.full([ROWS], NO_SLOT, tl.int32)
                older = tl.where(found != NO_SLOT, newer, older)
                newer = tl.where(found != NO_SLOT, found, newer)
                found = tl.min(tl.where(candidates > found[:, None], candidates, NO_SLOT), 1)
        leader = update_winner(source, rows, exact, order, older, leader, COLUMNS)
        best, _, tied = update_winner(source, rows, exact, order, newer, leader, COLUMNS)
        tl.store(bounds.labels + rows, best, mask)
        tl.atomic_add(lists.lengths + groups + 1, tl.sum(tied, 0), sem="relaxed")
