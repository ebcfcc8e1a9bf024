"""Select each row's few nearest centres, for a tile of rows at once: one in each lane, with few branches.

`scores` is (centres, ROWS), of lower bounds on squared distances. The centres with the lowest scores are
measured first. If n are wanted, the nth least of those distances then rules out every centre that scored
more.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import aligned
from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.host import DOUBLES, ROWS
from centroidal.backends.cpu.simd.jit import helper, inline
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.vectors import Vector, maximum, minimum
from centroidal.backends.cpu.simd.views import section

#: Groups for each centre wanted. With this many, some 1.15n scores lie below the nth lowest group's minimum.
GROUPS_PER_CENTRE = 4


@struct
class Candidates(NamedTuple):
    """One thread's space for the centres that may be among the nearest to the rows of a tile."""

    squares: np.ndarray  # (centres, ROWS): each lane's squared distances
    indices: np.ndarray  # (centres, ROWS): the centres that they are to
    counts: np.ndarray  # by lane: how many it has
    pending: np.ndarray  # the rank and the lane of each candidate that is still to be measured
    close: np.ndarray  # centres, each with the lanes that list it as bits


def make_candidates(clusters: int) -> Candidates:
    lists = aligned((clusters, ROWS), np.float64), aligned((clusters, ROWS), np.int64)
    pending, close = np.empty((clusters * ROWS, 2), np.int32), np.empty(clusters + 1, np.int64)
    return Candidates(*lists, np.zeros(ROWS, np.int64), pending, close)


def make_minima(clusters: int, wanted: int, dtype: type) -> np.ndarray:
    """Space for `bound_nth_score`. An odd number of groups falls out of step with centres on a grid."""
    return aligned((min(clusters, GROUPS_PER_CENTRE * wanted + 1), ROWS), dtype)


@inline
def order_keys(keys: np.ndarray, low: int, high: int, lane: int, first: Vector, second: Vector) -> None:
    # Adding zero keeps LLVM from making this a masked store, which is many times slower on AMD's Zen 3.
    vec.store(keys, (low, lane), minimum(first, second) + 0.0)
    vec.store(keys, (high, lane), maximum(first, second))


@inline
def compare_exchange(keys: np.ndarray, indices: np.ndarray, low: int, high: int) -> None:
    if not len(indices):
        order_keys(keys, low, high, 0, vec.load(keys, (low, 0), ROWS), vec.load(keys, (high, 0), ROWS))
        return
    for lane in range(0, ROWS, DOUBLES):  # a register at a time, as wider masks would be packed and unpacked
        first, second = vec.load(keys, (low, lane), DOUBLES), vec.load(keys, (high, lane), DOUBLES)
        earlier, later = vec.load(indices, (low, lane), DOUBLES), vec.load(indices, (high, lane), DOUBLES)
        exchange = (second < first) | ((second == first) & (later < earlier))
        order_keys(keys, low, high, lane, first, second)
        vec.store(indices, (low, lane), vec.where(exchange, later, earlier))
        vec.store(indices, (high, lane), vec.where(exchange, earlier, later))


@inline
def sort_lanes(keys: np.ndarray, indices: np.ndarray, count: int) -> None:
    """Sort the first `count` keys in each lane, by Batcher's merge exchange, a sorting network.

    Unless `indices` is empty, they move with their keys, and break ties.
    """
    top = 1
    while 2 * top < count:
        top *= 2
    bit = top
    while bit:
        span, distance, low = top, bit, 0
        while distance:
            while low + distance < count:  # every place whose `bit` is as in the first
                compare_exchange(keys, indices, low, low + distance)
                low += 1 + (((low + 1) ^ low) & bit)
            span, distance, low = span >> 1, span - bit, bit
        bit >>= 1


@helper
def bound_nth_score(scores: np.ndarray, wanted: int, minima: np.ndarray, candidates: Candidates) -> Vector:
    """A value that at least `wanted` scores in each lane do not exceed, and few more.

    The centres are dealt out to groups, and the groups' minima are sorted.
    """
    groups = len(minima)
    for group in range(groups):
        least, centre = vec.load(scores, (group, 0), ROWS), group + groups
        while centre < len(scores):
            least, centre = minimum(vec.load(scores, (centre, 0), ROWS), least), centre + groups
        vec.store(minima, (group, 0), least)
    sort_lanes(minima, section(candidates.indices, 0, 0), groups)
    return vec.load(minima, (wanted - 1, 0), ROWS)


@helper
def list_candidates(scores: np.ndarray, lanes: int, limit: Vector, candidates: Candidates) -> int:
    """Add the centres that scored no more than the limit to the given lanes. Returns how many are pending.

    Their scores become infinite, so that only an infinite limit would list them again.
    """
    close, counts, entries, pending = candidates.close, candidates.counts, 0, 0
    for centre in range(len(scores)):
        listing = lanes & ~vec.bits(vec.load(scores, (centre, 0), ROWS) > limit)
        close[entries] = centre << ROWS | listing
        entries += listing != 0
    while entries:  # one lane of each entry at a time, as a loop over its lanes would be mispredicted
        left = 0
        for at in range(entries):
            entry = close[at]
            centre, lane = entry >> ROWS, vec.lowest_bit(entry)
            rank = counts[lane]
            scores[centre, lane], candidates.indices[rank, lane] = np.inf, centre
            candidates.pending[pending, 0], candidates.pending[pending, 1] = rank, lane
            counts[lane], pending = rank + 1, pending + 1
            close[left] = entry & (entry - 1)
            left += (entry & (entry - 1) & lanes) != 0
        entries = left
    return pending


@helper
def keep_nearest(candidates: Candidates, rows: int, wanted: int) -> Vector:
    """Sort the first `rows` lanes' candidates, and keep those wanted. Returns the farthest ones' squares."""
    counts, longest = candidates.counts, wanted
    for lane in range(rows):
        longest = maximum(longest, counts[lane])
    lengths = vec.load(counts, 0, ROWS)
    for rank in range(wanted, longest):
        padding = vec.where(lengths > rank, vec.splat(0.0, ROWS), np.inf)
        vec.store(candidates.squares, (rank, 0), vec.load(candidates.squares, (rank, 0), ROWS) + padding)
    sort_lanes(candidates.squares, candidates.indices, longest)
    vec.store(counts, 0, vec.splat(wanted, ROWS))
    return vec.load(candidates.squares, (wanted - 1, 0), ROWS)


@helper
def write_nearest(
    candidates: Candidates, start: int, rows: int, distances: np.ndarray, indices: np.ndarray
) -> None:
    """Write the results of the rows from `start` on, and empty the lists."""
    for rank in range(distances.shape[1]):
        vec.store(candidates.squares, (rank, 0), vec.sqrt(vec.load(candidates.squares, (rank, 0), ROWS)))
    for lane in range(rows):
        for rank in range(distances.shape[1]):
            distances[start + lane, rank] = candidates.squares[rank, lane]
            indices[start + lane, rank] = candidates.indices[rank, lane]
    vec.store(candidates.counts, 0, vec.splat(0, ROWS))
