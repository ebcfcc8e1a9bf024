"""Reading rows, and their distances from direct differences in float64.

A kernel's `rows` are row numbers within one block, and `mask` masks those past its end.
"""

import torch
import triton
import triton.language as tl

from centroidal.backends.gpu.device import launch
from centroidal.backends.gpu.matrix import GpuSource

#: A tile of float64 has this many values, and at most this many columns. Its warps keep it in registers.
TILE_VALUES, TILE_COLUMNS, WARPS = 2048, 32, 8
#: The rows and the centres of a tile of `distances_to_all`.
PAIRS = (64, 64)


def tile_shape(columns: int) -> dict[str, int]:
    width = min(triton.next_power_of_2(max(columns, 4)), TILE_COLUMNS)
    return {"ROWS": TILE_VALUES // width, "COLUMNS": width, "num_warps": WARPS}


@triton.jit
def read(source: GpuSource, rows: tl.tensor, mask: tl.tensor, columns: tl.tensor) -> tl.tensor:
    """A (rows, columns) tile in float64, with zeros past the edges."""
    stored = rows.to(tl.int64)
    if source.subset is not None:
        stored = tl.load(source.subset + rows, mask, 0)
    places = stored[:, None] * source.row_step + columns.to(tl.int64)[None, :] * source.column_step
    values = tl.load(source.matrix + places, mask[:, None] & (columns < source.columns)[None, :], 0)
    if values.dtype.primitive_bitwidth < 32:
        values = values.to(tl.float32)
    values = values.to(tl.float64)
    if source.factors is not None:
        values *= tl.load(source.factors + rows, mask, 0)[:, None]
    return values


@triton.jit
def squares_to(
    source: GpuSource,
    rows: tl.tensor,
    mask: tl.tensor,
    centres: tl.tensor,
    labels: tl.tensor,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """Each row's squared distance to the centre that `labels` names for it."""
    squares = tl.zeros([rows.shape[0], COLUMNS], tl.float64)
    starts = centres + labels.to(tl.int64) * source.columns
    for first in range(0, source.columns, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)
        inside = mask[:, None] & (columns < source.columns)[None, :]
        steps = read(source, rows, mask, columns) - tl.load(starts[:, None] + columns[None, :], inside, 0)
        squares += steps * steps
    return tl.sum(squares, 1)


@triton.jit(do_not_specialize=["count"])
def measure_own(
    source: GpuSource,
    count: int,
    centres: tl.tensor,
    labels: tl.tensor,
    out: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    mask = rows < count
    own = tl.load(labels + rows, mask, 0)
    tl.store(out + rows, squares_to(source, rows, mask, centres, own, COLUMNS), mask)


@triton.jit(do_not_specialize=["count", "clusters"])
def measure_all(
    source: GpuSource,
    count: int,
    by_column: tl.tensor,
    clusters: int,
    out: tl.tensor,
    ROWS: tl.constexpr,
    CENTRES: tl.constexpr,
) -> None:
    across = tl.cdiv(clusters, CENTRES)
    rows = tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)
    centres = tl.program_id(0) % across * CENTRES + tl.arange(0, CENTRES)
    mask, real = rows < count, centres < clusters
    squares, places = tl.zeros([ROWS, CENTRES], tl.float64), by_column + centres
    for column in range(source.columns):
        steps = read(source, rows, mask, column + tl.arange(0, 1)) - tl.load(places, real, 0)[None, :]
        squares += steps * steps
        places += clusters
    targets = out + rows.to(tl.int64)[:, None] * clusters + centres[None, :]
    tl.store(targets, tl.sqrt(squares), mask[:, None] & real[None, :])


def squared_distances_to_own(
    source: GpuSource, centres: torch.Tensor, labels: torch.Tensor, shape: dict[str, int] | None = None
) -> torch.Tensor:
    """The `shape` of a tile sets the order of the sums."""
    out, shape = centres.new_empty(len(labels)), shape or tile_shape(source.columns)
    grid = (triton.cdiv(len(labels), shape["ROWS"]),)
    launch(measure_own, grid, centres.device, source, len(labels), centres, labels, out, **shape)
    return out


def distances_to_all(source: GpuSource, centres: torch.Tensor, out: torch.Tensor) -> None:
    """Fill `out`, which is (rows, centres)."""
    (count, clusters), (rows, across) = out.shape, PAIRS
    arguments = (source, count, centres.T.contiguous(), clusters, out)
    grid = (triton.cdiv(count, rows) * triton.cdiv(clusters, across),)
    launch(measure_all, grid, out.device, *arguments, ROWS=rows, CENTRES=across, num_warps=WARPS)
