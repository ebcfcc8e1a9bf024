"""Each row's few nearest centres: screen a batch of rows on tensor cores, and measure what is not ruled out.

If n are wanted, the n centres with the least lower bounds are measured. The farthest of those rules out
every centre whose lower bound is greater.
"""

from collections.abc import Iterator

import torch
import triton
import triton.language as tl

from centroidal.backends.gpu.assign import UP
from centroidal.backends.gpu.device import launch
from centroidal.backends.gpu.labeller import RECHECK_TILE, GpuLabeller, choose_scan_tile
from centroidal.backends.gpu.matrix import GpuSource
from centroidal.backends.gpu.measure import squared_distances_to_own
from centroidal.backends.gpu.screen import Codes, GpuShiftScale, half_scores, lower_bound, words_of
from centroidal.core.results import Nearest

#: The pairs of a row and a centre in one batch. Their bounds take 64 MiB.
BATCH_PAIRS = 2**24


@triton.jit(do_not_specialize=["start", "count", "clusters"])
def bound_all(
    codes: Codes,
    centres: Codes,
    shift_scale: GpuShiftScale,
    start: int,
    count: int,
    clusters: int,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    STEP: tl.constexpr,
    ROWS: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    """Write a lower bound on the scaled distance from the `count` rows at `start` to each centre."""
    across = tl.cdiv(clusters, SLOTS)
    places = tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)
    slots = tl.program_id(0) % across * SLOTS + tl.arange(0, SLOTS)
    rows = start + tl.minimum(places, count - 1)
    first_words = words_of(codes, rows, 0, WIDTH, STEP)
    halves = half_scores(first_words, codes, rows, centres, slots, shift_scale, WIDTH, STEP)
    lower = lower_bound(halves, tl.load(codes.norms + rows)[:, None], shift_scale)
    inside = (places < count)[:, None] & (slots < clusters)[None, :]
    tl.store(out + places.to(tl.int64)[:, None] * clusters + slots[None, :], lower, inside)


def measure_pairs(
    source: GpuSource, rows: torch.Tensor, centres: torch.Tensor, indices: torch.Tensor
) -> torch.Tensor:
    """The squared distance from each listed row to its listed centre, summed as a label's recheck sums it."""
    subset = rows if source.subset is None else source.subset[rows]
    factors = None if source.factors is None else source.factors[rows]
    shape = {name: RECHECK_TILE[name] for name in ("ROWS", "COLUMNS", "num_warps")}
    listed = source._replace(subset=subset, factors=factors, weights=None)
    return squared_distances_to_own(listed, centres, indices.contiguous(), shape)


def find_nearest_in_batches(
    labeller: GpuLabeller, source: GpuSource, codes: Codes, count: int
) -> Iterator[Nearest]:
    """Find the `count` nearest centres of one block's rows. The labeller must have only one group."""
    centres, shift_scale, device = labeller.centres, labeller.shift_scale, labeller.device
    clusters, tile = len(centres), choose_scan_tile(codes.words.shape[1])
    step = max(1, BATCH_PAIRS // clusters)
    for start in range(0, len(codes.norms), step):
        size = min(step, len(codes.norms) - start)
        lower = codes.norms.new_empty((size, clusters))
        grid = (triton.cdiv(size, tile["ROWS"]) * triton.cdiv(clusters, tile["SLOTS"]),)
        launch(
            bound_all, grid, device, codes, labeller.codes, shift_scale, start, size, clusters, lower, **tile
        )

        rows = torch.arange(size * count, device=device) // count
        likely = lower.topk(count, largest=False, sorted=False).indices.flatten()
        farthest = measure_pairs(source, start + rows, centres, likely).view(size, count).amax(1)
        possible = lower <= (farthest.sqrt() * shift_scale.origin[-1] * UP.value).float()[:, None]

        rows, indices = possible.nonzero().unbind(
            1
        )  # by row, then by index, which stable sorts keep for ties
        squares = measure_pairs(source, start + rows, centres, indices)
        order = squares.argsort(stable=True)
        order = order[rows[order].argsort(stable=True)]
        lengths = possible.sum(1)
        chosen = order[(lengths.cumsum(0) - lengths)[:, None] + torch.arange(count, device=device)]
        yield Nearest(squares[chosen].sqrt(), indices[chosen].int())
