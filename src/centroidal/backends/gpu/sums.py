"""Each cluster's mean and WCSS, kept as on the CPU: around anchors, by the rows that moved.

The movers are sorted by cluster and summed in that order, with no atomics, so every run gives the same bits.
"""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl

from centroidal.backends.cpu.kernels.sums import STALE
from centroidal.backends.gpu.device import launch
from centroidal.backends.gpu.matrix import GpuSource
from centroidal.backends.gpu.measure import read, tile_shape
from centroidal.core.arrays import squared_lengths
from centroidal.core.results import Totals

#: A cluster's movers are shared among several programs, until there are this many programs in all, or a
#: program has this few of the rows.
PROGRAMS, FEWEST_ROWS = 4096, 2048
#: Weight, count, squares, and the weight and squares that have passed through.
STATS = tl.constexpr(5)


class GpuSums(NamedTuple):
    anchors: torch.Tensor  # (clusters, columns)
    offsets: torch.Tensor  # (clusters, parts, columns): Σ weight × (row − anchor)
    stats: torch.Tensor  # (clusters, parts, STATS)


class Moves(NamedTuple):
    rows: torch.Tensor  # by cluster; ~row for one that leaves it
    starts: torch.Tensor  # where each cluster's begin


def make_sums(centres: torch.Tensor, rows: int) -> GpuSums:
    clusters, columns = centres.shape
    parts = max(1, min(PROGRAMS, rows // FEWEST_ROWS) // clusters)
    shapes = ((clusters, parts, columns), (clusters, parts, STATS.value))
    return GpuSums(centres.clone(), *map(centres.new_zeros, shapes))


@triton.jit
def signed_weights(source: GpuSource, moves: Moves, at: tl.tensor, mask: tl.tensor) -> tl.tuple:
    """Some movers' rows, and their weights, negative for those that leave."""
    entries = tl.load(moves.rows + at, mask, 0)
    rows, weights = tl.where(entries < 0, ~entries, entries), tl.where(entries < 0, -1, 1).to(tl.float64)
    if source.weights is not None:
        weights *= tl.load(source.weights + rows, mask, 0)
    return rows, tl.where(mask, weights, 0)


@triton.jit(do_not_specialize=["parts"])
def add_movers(
    source: GpuSource, moves: Moves, sums: GpuSums, parts: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    program = tl.program_id(0).to(tl.int64)
    cluster, part = program // parts, program % parts
    start, end = tl.load(moves.starts + cluster) + part * ROWS, tl.load(moves.starts + cluster + 1)
    if start < end:
        squares, passed = tl.zeros([ROWS], tl.float64), tl.zeros([ROWS], tl.float64)
        for first in range(0, source.columns, COLUMNS):
            columns = first + tl.arange(0, COLUMNS)
            inside = columns < source.columns
            anchor = tl.load(sums.anchors + cluster * source.columns + columns, inside, 0)
            total = tl.zeros([ROWS, COLUMNS], tl.float64)
            for at in range(start, end, parts * ROWS):
                mask = at + tl.arange(0, ROWS) < end
                rows, weights = signed_weights(source, moves, at + tl.arange(0, ROWS), mask)
                offsets = read(source, rows, mask, columns) - anchor[None, :]
                total += offsets * weights[:, None]
                costs = tl.sum(offsets * offsets, 1) * weights
                squares, passed = squares + costs, passed + tl.abs(costs)
            add_to(sums.offsets + program * source.columns + columns, tl.sum(total, 0), inside)
        weight, count, traffic = tl.zeros_like(squares), tl.zeros_like(squares), tl.zeros_like(squares)
        for at in range(start, end, parts * ROWS):
            _, weights = signed_weights(source, moves, at + tl.arange(0, ROWS), at + tl.arange(0, ROWS) < end)
            count += tl.where(weights > 0, 1, tl.where(weights < 0, -1, 0))
            weight, traffic = weight + weights, traffic + tl.abs(weights)
        stats = (weight, count, squares, traffic, passed)
        for field in tl.static_range(STATS):
            add_to(sums.stats + program * STATS + field, tl.sum(stats[field], 0), True)


@triton.jit
def add_to(places: tl.tensor, values: tl.tensor, inside: tl.tensor) -> None:
    """Only this program has these places. Its threads may share one, so all read before any writes."""
    before = tl.load(places, inside, 0)
    tl.debug_barrier()
    tl.store(places, before + values, inside)


def move_rows(
    source: GpuSource, sums: GpuSums, movers: torch.Tensor, old: torch.Tensor | None, new: torch.Tensor
) -> None:
    """Add some rows to their `new` clusters, and take them out of their `old` ones, if they had any."""
    clusters, parts, _ = sums.offsets.shape
    rows, labels = (movers, new) if old is None else (torch.cat([~movers, movers]), torch.cat([old, new]))
    labels, order = labels.sort(stable=True)
    edges = torch.arange(clusters + 1, dtype=labels.dtype, device=labels.device)
    moves = Moves(rows[order], torch.searchsorted(labels, edges))
    tile = tile_shape(source.columns)
    launch(add_movers, (clusters * parts,), labels.device, source, moves, sums, parts, **tile)


def total_sums(sums: GpuSums, moved: int) -> tuple[Totals, np.ndarray]:
    """The totals, with their means left on the GPU; and which clusters must be summed afresh."""
    stats = sums.stats.sum(1)
    shifts = torch.where(stats[:, 1:2] > 0, sums.offsets.sum(1) / stats[:, :1], 0)
    report = torch.cat([stats.T, squared_lengths(shifts)[None]]).cpu().numpy()
    weights, counts, squares, weight_passed, squares_passed, lengths = report
    with np.errstate(all="ignore"):  # what overflows is stale
        weights, wcss = np.where(counts > 0, (weights, squares - weights * lengths), 0)
        sound = (squares_passed <= STALE * wcss) & (wcss < np.inf) & (weight_passed <= STALE * weights)
    means = sums.anchors + shifts
    return Totals(means, weights, counts, np.maximum(wcss, 0), moved), (counts > 0) & ~sound
