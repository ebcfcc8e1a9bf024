"""How a matrix's rows are labelled, chosen from its shape. Every strategy gives the same labels."""

import math
from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.memory import round_up
from centroidal.backends.cpu.kernels.packing import code_words
from centroidal.backends.cpu.kernels.source import RowSource
from centroidal.backends.cpu.simd.host import BYTE_PRODUCTS, LANES, PANEL

#: Screening with 8-bit codes pays from this many columns. Past the limit, sums could overflow 32 bits.
BYTE_COLUMNS = range(32, 2**16)
#: Centres from which bytes repay encoding the rows for one pass, and for a fit that keeps the codes.
BYTE_CENTRES_ONCE, BYTE_CENTRES_KEPT = 40, 8
#: Rows that repay encoding the centres.
BYTE_ROWS = 256
#: A fit may take half the input's size, and this many bytes however small that is. What the copies of
#: the centres leave of it, at so many bytes a value, goes to bounds and then to codes.
SMALL_BUDGET, CENTRE_BYTES = 2**25, 72
#: Words multiplied for one row and one group: enough to repay gathering the row and storing its bound.
GROUP_WORDS, SMALLEST_GROUP = 1024, 16
#: Fewer groups than this prune little more than Hamerly's bound does.
FEWEST_GROUPS = 4
#: If the bounds leave a larger share of groups open, one scan of all beats gathering rows for each.
OPEN_SHARE = 0.6
#: A block's rows or codes stay within this many bytes, to remain in the second-level cache.
BLOCK_BYTES = 2**19
#: Enough blocks to share among threads, and to keep their scratch space small beside the input.
FEWEST_BLOCKS = 32
BLOCK_ROWS = range(256, 4097, 64)


class Strategy(NamedTuple):
    quantised: bool = False  # screen with bytes, not floats
    keep_codes: bool = False  # of all rows, between iterations
    group_size: int = 0  # centres that share a lower bound; 0 for Hamerly's bound
    open_share: float = OPEN_SHARE
    adapt: bool = True  # leave bytes for floats if they cause too many rechecks


def choose_strategy(
    source: RowSource, itemsize: int, clusters: int, repeated: bool, most_bytes: float = math.inf
) -> Strategy:
    """Choose the arithmetic and the bounds. `repeated` says that more iterations will repay keeping some."""
    rows, columns = source.rows, source.columns
    possible = BYTE_PRODUCTS and columns in BYTE_COLUMNS and rows >= BYTE_ROWS
    quantised = possible and clusters >= BYTE_CENTRES_ONCE
    if not repeated:
        return Strategy(quantised)
    half, code_bytes = columns * itemsize / 2, 4 * code_words(columns)  # all in bytes for each row
    budget = max(half + 12 - CENTRE_BYTES * clusters * columns / rows, SMALL_BUDGET / rows)
    budget = min(budget, most_bytes / rows)
    words = (columns // 4 if quantised else columns) + 8
    affordable_size = math.ceil(clusters / max(1, budget // 4))
    size = round_up(max(SMALLEST_GROUP, GROUP_WORDS // words, affordable_size), PANEL)
    if clusters < FEWEST_GROUPS * size:
        size = 0
    room = min(half, budget - (4 * math.ceil(clusters / size) if size else 0))
    keep_codes = possible and clusters >= BYTE_CENTRES_KEPT and code_bytes <= room
    return Strategy(quantised or keep_codes, keep_codes, size)


def block_rows(source: RowSource, strategy: Strategy) -> int:
    row_bytes = 4 * code_words(source.columns) if strategy.quantised else 4 * source.columns
    wanted = min(BLOCK_BYTES // row_bytes, source.rows // FEWEST_BLOCKS)
    if strategy.group_size:  # enough to fill a few tiles for each group
        wanted = max(wanted, 2048)
    return min(round_up(min(source.rows, max(BLOCK_ROWS.start, wanted)), BLOCK_ROWS.step), BLOCK_ROWS[-1])


def cycles_to_score(columns: int, quantised: bool) -> float:
    """About what one row costs against one centre."""
    return (columns / (4 if quantised else 1) + 6) / (2 * LANES)


def group_centres(centres: np.ndarray, size: int) -> np.ndarray:
    """An order in which each run of `size` centres lies close together, by halving along the main axis."""
    points = centres - centres[0]
    points = (points / (np.abs(points).max() or 1)).astype(np.float32)
    order, pending = np.arange(len(points)), [(0, len(points))]
    while pending:
        low, high = pending.pop()
        if high - low > size:
            some = points[order[low:high]]
            some -= some.mean(axis=0)
            heights = np.einsum("ij,ij->i", some, some)
            heights = np.einsum("ij,j->i", some, some[heights.argmax()])
            for _ in range(3):  # einsum, since the sums of a threaded BLAS vary with its threads
                axis = np.einsum("ij,i->j", some, heights / (np.abs(heights).max() or 1))
                heights = np.einsum("ij,j->i", some, axis)
            order[low:high] = order[low:high][np.argsort(heights, kind="stable")]
            middle = low + math.ceil((high - low) / size) // 2 * size
            pending += [(low, middle), (middle, high)]
    return order
