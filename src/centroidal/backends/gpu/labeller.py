"""Drives the assignment kernels: arranges the centres in groups, and follows how far they move."""

import math

import numpy as np
import torch
import triton

from centroidal.backends.cpu.strategy import group_centres
from centroidal.backends.gpu import assign
from centroidal.backends.gpu.assign import FAR, UP, GpuBounds, WorkLists
from centroidal.backends.gpu.device import launch, to_tensor
from centroidal.backends.gpu.matrix import GpuSource
from centroidal.backends.gpu.screen import NARROW, STEP, Codes, GpuShiftScale, code_width, encode

#: Tile sizes are fixed, so nothing is tuned at first use. They fit the 99 KB of shared memory that the
#: smallest supported GPUs have. `SLOTS` is at most 128, as the error bound allows an index seven bits.
BOUNDS_TILE = {"ROWS": 1024}
NARROW_SCAN = {"ROWS": 128, "SLOTS": 64, "num_warps": 4, "num_stages": 3}
WIDE_SCAN = {"ROWS": 128, "SLOTS": 128, "num_warps": 8, "num_stages": 3}
RECHECK_TILE = {"ROWS": 64, "SLOTS": 64, "COLUMNS": 16, "num_warps": 4, "num_stages": 2}
#: A group has a multiple of this many slots. With fewer, fetching a row would take longer than scoring it.
GROUP_STEP = 128
#: A row's groups are the bits of one word, and it has at most one for every so many columns of its code.
MOST_GROUPS, COLUMNS_PER_GROUP = 32, 4
#: Centres are put in groups by about this many of their columns.
GROUPING_COLUMNS = 32


def most_groups(columns: int) -> int:
    return min(MOST_GROUPS, code_width(columns) // COLUMNS_PER_GROUP)


def choose_scan_tile(width: int) -> dict[str, int]:
    """The sizes for a kernel that scores codes of this width."""
    if width <= NARROW:
        return NARROW_SCAN | {"WIDTH": width, "STEP": width}
    return WIDE_SCAN | {"WIDTH": width, "STEP": STEP}


class GpuLabeller:
    """Labels blocks of rows, against centres that may move between passes."""

    def __init__(self, centres: torch.Tensor, shift_scale: GpuShiftScale, repeated: bool) -> None:
        """`repeated` says that bounds will be kept for more passes, which repays several groups."""
        (clusters, columns), self.shift_scale, self.device = centres.shape, shift_scale, centres.device
        wanted = most_groups(columns) if repeated else 1
        self.size = math.ceil(clusters / wanted / GROUP_STEP) * GROUP_STEP
        self.groups, order = math.ceil(clusters / self.size), np.arange(clusters)
        if self.groups > 1:
            some_columns = centres[:, :: max(1, columns // GROUPING_COLUMNS)]
            order = group_centres(some_columns.cpu().numpy(), self.size)
        spare = self.groups * self.size - clusters
        self.order = to_tensor(self.device, np.pad(order, (0, spare), "edge"), torch.int64)
        self.labels_of = self.order.int()
        self.group_of = to_tensor(self.device, np.argsort(order) // self.size, torch.int32)
        self.centres = centres

    def move_to(self, centres: torch.Tensor) -> None:
        """Begin a pass: measure how far the centres moved, and encode them."""
        steps = (centres - self.centres) * self.shift_scale.origin[-1]
        self.drifts = (torch.linalg.vector_norm(steps, dim=1) * UP.value).float()
        self.group_drifts = self.drifts[self.order].view(self.groups, self.size).amax(1)
        columns = centres.shape[1]
        by_slot = GpuSource(centres, self.order, None, None, columns, columns, 1)
        self.centres, self.codes = centres, encode(by_slot, len(self.order), self.shift_scale)
        self.codes.norms[len(centres) :].fill_(FAR.value)
        self.work: list[torch.Tensor] = []  # each block's `WorkLists.lengths`

    def fresh_bounds(self, labels: torch.Tensor) -> GpuBounds:
        """Bounds that rule out nothing."""
        lower = torch.zeros((self.groups, len(labels)), dtype=torch.float32, device=self.device)
        return GpuBounds(labels, lower.new_full((len(labels),), math.inf), lower)

    def label(self, source: GpuSource, codes: Codes, bounds: GpuBounds) -> None:
        """Label one block of rows, and update its bounds."""
        count, groups, width = len(bounds.labels), self.groups, codes.words.shape[1]
        rows, best = (bounds.labels.new_empty((groups, count)) for _ in range(2))
        lists = WorkLists(rows, best, torch.empty_like(bounds.lower), rows.new_zeros(groups + 2))
        scan_tile = choose_scan_tile(width)
        widths = {name: scan_tile[name] for name in ("WIDTH", "STEP")}

        def run(kernel: triton.JITFunction, tile: dict[str, int], *args: object, depth: int = 1) -> None:
            launch(kernel, (triton.cdiv(count, tile["ROWS"]), depth), self.device, *args, **tile)

        state, drifts = (self.shift_scale, bounds, lists), (self.drifts, self.group_drifts)
        run(assign.filter_groups, BOUNDS_TILE, bounds, lists, count, groups, *drifts, self.group_of)
        run(assign.scan_groups, scan_tile, codes, self.codes, *state, count, self.size, depth=groups)
        run(assign.decide, BOUNDS_TILE, codes, self.labels_of, *state, count, groups)
        exact = (source, codes, self.codes, self.centres, self.labels_of)
        run(assign.recheck, RECHECK_TILE | widths, *exact, *state, len(self.centres), groups)
        self.work.append(lists.lengths)

    def stats(self) -> tuple[int, int, int]:
        """Of the last pass: the distances screened by the scan, the close calls, and the ties among those."""
        *listed, close, tied = torch.stack(self.work).sum(0).tolist()
        return sum(listed) * self.size, close, tied
