"""The kernels that find each row's few nearest centres: score a tile, select, and measure exactly."""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels import selection, sparse
from centroidal.backends.cpu.kernels.bounds import BlockScratch
from centroidal.backends.cpu.kernels.packing import Tile, TileRows, encode, pad
from centroidal.backends.cpu.kernels.scoring import (
    NOT_FINITE,
    TOO_COARSE,
    Problem,
    first_lanes,
    score_tile,
    square_above,
)
from centroidal.backends.cpu.kernels.selection import Candidates
from centroidal.backends.cpu.kernels.source import copy_row, read_row, row_of, squared_distance
from centroidal.backends.cpu.kernels.sparse import CentreTable, SparseRows
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.cpu.simd.jit import helper, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.tasks import COUNT, cancelled, claimed
from centroidal.backends.cpu.simd.vectors import maximum, minimum
from centroidal.backends.cpu.simd.views import section

#: The first candidates reach past the nth score by this share of the width of a distance's bounds. Less needs
#: a second pass over the scores more often, and more measures centres in vain. No result depends on it.
REACH = 0.4
#: A limit that rules out no centre, but for those that are listed already.
LARGEST_SCORE = np.finfo(np.float32).max


@struct
class DenseScratch(NamedTuple):
    """One thread's space for dense rows."""

    block: BlockScratch
    candidates: Candidates
    minima: np.ndarray
    rows: np.ndarray  # those of the tile, in float64


@helper
def measure_dense(problem: Problem, pending: int, scratch: DenseScratch) -> bool:
    """Measure the pending candidates. Returns whether all the distances are finite."""
    candidates, columns, finite = scratch.candidates, problem.source.columns, True
    for at in range(pending):
        rank, lane = candidates.pending[at, 0], candidates.pending[at, 1]
        row = row_of(scratch.rows, lane, columns)
        square = squared_distance(row, problem.centres, candidates.indices[rank, lane], columns)
        candidates.squares[rank, lane] = square
        finite &= square < np.inf
    return finite


@helper
def select_in_tile(problem: Problem, tile: Tile, rows: int, wanted: int, scratch: DenseScratch) -> int:
    """Select the nearest centres of a scored tile's rows. Returns the distances measured, or NOT_FINITE."""
    candidates, scores = scratch.candidates, section(tile.scores, 0, len(problem.centres))
    width = vec.load(tile.upper, 0, ROWS) - vec.load(tile.best, 0, ROWS)
    # A row with no upper bound has an infinite width, and may have no true scores. It lists every centre.
    limit = selection.bound_nth_score(scores, wanted, scratch.minima, candidates) + maximum(width, 0) * REACH
    lanes, measured = first_lanes(rows), 0
    while lanes:  # at most twice, as the second limit is a measured distance
        pending = selection.list_candidates(scores, lanes, limit, candidates)
        if not measure_dense(problem, pending, scratch):
            return NOT_FINITE
        measured += pending
        if not pending:
            break
        selection.keep_nearest(candidates, rows, wanted)
        for lane in range(rows):
            farthest = square_above(problem.shift_scale, candidates.squares[wanted - 1, lane])
            tile.upper[lane] = minimum(farthest, LARGEST_SCORE)
        lanes &= vec.bits(vec.load(tile.upper, 0, ROWS) > limit)
        limit = vec.load(tile.upper, 0, ROWS)
    return measured


@kernel
def find_nearest_dense(
    counters: np.ndarray,
    problem: Problem,
    allowance: float,
    distances: np.ndarray,
    indices: np.ndarray,
    scratch: DenseScratch,
) -> int:
    """Fill in each row's nearest centres, and the distances to them. A task is a block.

    Returns 0, NOT_FINITE, or TOO_COARSE if a block measures more distances for each row than the allowance.
    """
    source, block, tile = problem.source, scratch.block, scratch.block.tile
    size, slots = len(block.exact), (0, len(problem.screen.order))
    for r in range(size):
        block.active[r] = r
    for task in claimed(counters):
        start, measured = task * size, 0
        count = minimum(size, source.rows - start)
        pad(block.active, count)  # only the last block is short
        if problem.screen.quantised:
            encode(source, problem.shift_scale, start, section(block.active, 0, count), block.codes, tile)
        for at in range(0, count, ROWS):
            if cancelled(counters):
                break
            rows = minimum(ROWS, count - at)
            score_tile(problem, block.codes, TileRows(start, block.active, at), count, slots, tile)
            for lane in range(rows):
                row = read_row(source, start + at + lane, tile.buffer, 0)
                copy_row(row, source.columns, scratch.rows, lane)
            outcome = select_in_tile(problem, tile, rows, distances.shape[1], scratch)
            measured += outcome
            if outcome == NOT_FINITE or measured > allowance * count:
                counters[COUNT] = 0
                return NOT_FINITE if outcome == NOT_FINITE else TOO_COARSE
            selection.write_nearest(scratch.candidates, start + at, rows, distances, indices)
    return 0


@kernel
def find_nearest_sparse(
    counters: np.ndarray,
    rows: SparseRows,
    table: CentreTable,
    distances: np.ndarray,
    indices: np.ndarray,
    candidates: Candidates,
    minima: np.ndarray,
    scores: np.ndarray,
    row_scores: np.ndarray,
) -> None:
    """Fill in each row's nearest centres, and the distances to them. A task is a tile."""
    wanted = distances.shape[1]
    for task in claimed(counters):
        start = task * ROWS
        count = minimum(ROWS, len(distances) - start)
        for lane in range(count):
            sparse.score_row(rows, start + lane, table, row_scores)
            for centre in range(len(scores)):
                scores[centre, lane] = row_scores[centre]
        limit = selection.bound_nth_score(scores, wanted, minima, candidates)
        for _ in range(2):
            for at in range(selection.list_candidates(scores, first_lanes(count), limit, candidates)):
                rank, lane = candidates.pending[at, 0], candidates.pending[at, 1]
                centre = candidates.indices[rank, lane]
                candidates.squares[rank, lane] = sparse.exact_distance(rows, start + lane, table, centre)
            limit = selection.keep_nearest(candidates, count, wanted)
        selection.write_nearest(candidates, start, count, distances, indices)
