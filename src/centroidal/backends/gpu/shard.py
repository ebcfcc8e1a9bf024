"""A dense matrix on a GPU, or streamed through one, as a shard."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.kernels.memory import aligned, round_up
from centroidal.backends.cpu.kernels.shift_scale import ORIGIN_ROWS, choose_shift_scale
from centroidal.backends.cpu.kernels.source import make_source
from centroidal.backends.cpu.sampler import LocalSampler
from centroidal.backends.cpu.simd.host import ROWS
from centroidal.backends.gpu.assign import GpuBounds
from centroidal.backends.gpu.device import ArrayOrTensor, to_tensor, usable_bytes
from centroidal.backends.gpu.labeller import GpuLabeller, most_groups
from centroidal.backends.gpu.matrix import DeviceMatrix, GpuSource
from centroidal.backends.gpu.measure import distances_to_all, squared_distances_to_own
from centroidal.backends.gpu.nearest import find_nearest_in_batches
from centroidal.backends.gpu.screen import Codes, GpuShiftScale, code_width, encode, make_shift_scale
from centroidal.backends.gpu.sums import GpuSums, make_sums, move_rows, total_sums
from centroidal.core.arrays import tensor_to_numpy
from centroidal.core.checks import raise_for_bad_value
from centroidal.core.local_shard import LocalShard, SwapSearch
from centroidal.core.results import Costs, Nearest, Totals

#: Rows are taken a block at a time. That bounds the scratch space, and keeps kernels' indices in 32 bits.
BLOCK_ROWS, BLOCK_BYTES = 2**24, 2**30
#: Seeding's distances are kept within what float32 can square and sum.
FARTHEST = 2.0**50


class GpuShard(LocalShard):
    """If they fit, the rows stay on the GPU with their codes and bounds. If not, each pass streams them.

    Blocks follow from the shape alone, so which of the two happens changes no result.
    """

    on_cpu = False

    def __post_init__(self) -> None:
        super().__post_init__()
        matrix: DeviceMatrix = self.matrix
        self.device, row_bytes = matrix.device, self.columns * matrix.dtype.itemsize
        code_bytes, bound_bytes = 2 * code_width(self.columns) + 4, 4 * most_groups(self.columns) + 8
        step = max(1, min(BLOCK_ROWS, BLOCK_BYTES // max(row_bytes, code_bytes + 4 * bound_bytes)))
        self.starts = range(0, self.rows, step)
        needed = self.rows * (row_bytes * (not matrix.resident) + code_bytes + bound_bytes + 24)
        self.fits_on_gpu = needed <= (matrix.budget or usable_bytes(self.device))
        self.sources: dict[int, GpuSource] = {}
        self.codes: dict[int, Codes] = {}

    def reset(self) -> None:
        self.labeller: GpuLabeller | None = None
        self.sums: GpuSums | None = None
        self.assigned = torch.empty(0, dtype=torch.int32)  # the labels, on the GPU if the rows are kept there
        self.host_labels: np.ndarray | None = None
        self.bounds: dict[int, GpuBounds] = {}

    def block(self, start: int) -> slice:
        return slice(start, min(start + self.starts.step, self.rows))

    def source(self, start: int) -> GpuSource:
        if start in self.sources:
            return self.sources[start]
        block = self.block(start)
        extras = (None if values is None else values[block] for values in (self.factors, self.weights))
        source = self.matrix.source(block if self.subset is None else self.subset[block], *extras)
        return self.sources.setdefault(start, source) if self.fits_on_gpu else source

    def encoded(self, start: int, source: GpuSource) -> Codes:
        if start in self.codes:
            return self.codes[start]
        codes = encode(source, self.block(start).stop - start, self.shift_scale)
        if codes.norms.isnan().any():
            raise_for_bad_value(self.matrix)
        return self.codes.setdefault(start, codes) if self.fits_on_gpu else codes

    @functools.cached_property
    def origin_and_scale(self) -> tuple[np.ndarray, float]:
        """The origin and the scale of the bulk of the rows."""
        count = min(self.rows, 16 * ORIGIN_ROWS, max(16, 2**18 // self.columns))
        some = self.gather(np.arange(count) * self.rows // count).rows
        shift_scale = choose_shift_scale(make_source(some)) or raise_for_bad_value(self.matrix)
        return shift_scale.origin[: self.columns], shift_scale.scale

    @functools.cached_property
    def shift_scale(self) -> GpuShiftScale:
        return make_shift_scale(*self.origin_and_scale, self.device)

    def to_doubles(self, centres: ArrayOrTensor) -> torch.Tensor:
        return to_tensor(self.device, centres, torch.float64).contiguous()

    def label_blocks(
        self, centres: torch.Tensor, repeated: bool
    ) -> Iterator[tuple[GpuSource, torch.Tensor | None, torch.Tensor]]:
        """Label each block. Yields its rows, and their labels before (None at first) and after."""
        fresh, keep, self.host_labels = self.labeller is None, repeated and self.fits_on_gpu, None
        if self.labeller is None:
            self.labeller = GpuLabeller(centres, self.shift_scale, keep)
            home = self.device if self.fits_on_gpu else "cpu"
            self.assigned = torch.zeros(self.rows, dtype=torch.int32, device=home)
        self.labeller.move_to(centres)
        for start in self.starts:
            source, labels = self.source(start), self.assigned[self.block(start)]
            bounds = self.bounds.get(start) or self.labeller.fresh_bounds(labels.to(self.device))
            before = None if fresh else bounds.labels.clone()
            self.labeller.label(source, self.encoded(start, source), bounds)
            if keep:
                self.bounds[start] = bounds
            labels.copy_(bounds.labels)
            yield source, before, bounds.labels

    def label(self, centres: ArrayOrTensor) -> None:
        self.reset()
        for _ in self.label_blocks(self.to_doubles(centres), repeated=False):
            pass

    def assign_once(self, centres: ArrayOrTensor) -> Totals:
        self.reset()
        totals = self.assign(centres, repeated=False)
        return totals._replace(means=tensor_to_numpy(totals.means))

    def assign(self, centres: ArrayOrTensor, repeated: bool = True) -> Totals:
        """The means stay on the GPU, and the next centres may come from there."""
        centres, moved = self.to_doubles(centres), 0
        if self.sums is None:
            self.reset()
            self.sums = make_sums(centres, self.rows)
        for source, before, after in self.label_blocks(centres, repeated):
            if before is None:
                movers = torch.arange(len(after), device=self.device)
                move_rows(source, self.sums, movers, None, after)
            elif len(movers := (before != after).nonzero()[:, 0]):
                move_rows(source, self.sums, movers, before[movers], after[movers])
            moved += len(movers)
        totals, stale = total_sums(self.sums, moved)
        if stale.any():
            self.resum_clusters(self.sums, stale)
            totals, _ = total_sums(self.sums, moved)
            if not np.isfinite(totals.wcss).all():
                raise_for_bad_value(self.matrix)
        return totals

    def resum_clusters(self, sums: GpuSums, stale: np.ndarray) -> None:
        """Sum some clusters again, around new anchors."""
        members, anchors = self.choose_anchors(stale)
        mask = to_tensor(self.device, stale)
        sums.anchors[mask] = self.to_doubles(anchors)
        for values in (sums.offsets, sums.stats):
            values.masked_fill_(mask[:, None, None], 0)
        by_block = np.split(members, members.searchsorted(self.starts[1:]))
        for start, own in zip(self.starts, by_block, strict=True):
            if len(own):
                rows, labels = to_tensor(self.device, own - start), to_tensor(self.device, self.labels()[own])
                move_rows(self.source(start), sums, rows, None, labels)

    def permute_labels(self, new_labels: np.ndarray) -> None:
        self.assigned = to_tensor(self.assigned.device, new_labels)[self.assigned.long()]
        self.host_labels = None

    def labels(self) -> np.ndarray:
        if self.host_labels is None:
            self.host_labels = self.assigned.to("cpu", copy=True).numpy()
        return self.host_labels

    def labels_on_device(self) -> ArrayOrTensor:
        return self.assigned.to(self.device) if self.matrix.resident else self.labels()

    def ties_possible(self) -> bool:
        return not self.labeller or self.labeller.stats()[2] > 0  # bounds never skip a tied row

    def measure(self, centres: ArrayOrTensor) -> Costs:
        return self.measure_labels(centres, self.assigned)

    def measure_labels(
        self, centres: ArrayOrTensor, labels: ArrayOrTensor, distances: np.ndarray | None = None
    ) -> Costs:
        centres = self.to_doubles(centres)
        costs, sizes = centres.new_zeros(2), centres.new_zeros(len(centres), dtype=torch.int64)
        for start in self.starts:
            source, own = self.source(start), to_tensor(self.device, labels[self.block(start)])
            squares = squared_distances_to_own(source, centres, own)
            both = torch.stack([squares, squares.sqrt()])
            costs += (both if source.weights is None else both * source.weights).sum(1)
            sizes += own.bincount(minlength=len(centres))
            if distances is not None:
                distances[self.block(start)] = tensor_to_numpy(squares)
        (total, roots), counts = costs.tolist(), tensor_to_numpy(sizes)
        if not total < np.inf:
            raise_for_bad_value(self.matrix)
        weights = counts if self.weights is None else self.cluster_weights(tensor_to_numpy(labels), counts)
        return Costs(total, roots, counts, weights)

    def distances(self, centres: ArrayOrTensor, dtype: DTypeLike, home: torch.device) -> torch.Tensor:
        """From each row to each centre, in the memory of `home`."""
        centres = self.to_doubles(centres)
        out = torch.empty((self.rows, len(centres)), dtype=getattr(torch, np.dtype(dtype).name), device=home)
        for start in self.starts:
            source, part = self.source(start), out[self.block(start)]
            self.encoded(start, source)  # refuses what is not finite
            here = part if home == self.device else torch.empty_like(part, device=self.device)
            distances_to_all(source, centres, here)
            part.copy_(here)
        return out

    def transform(self, centres: np.ndarray, dtype: DTypeLike | None = None) -> Any:
        """A tensor if the rows are on the GPU, else a NumPy array."""
        if self.matrix.resident:
            return self.distances(centres, dtype or self.dtype, self.device)
        return self.distances(centres, dtype or self.dtype, torch.device("cpu")).numpy()

    def find_nearest(self, centres: np.ndarray, count: int) -> Nearest:
        """The results are tensors on the GPU, wherever the rows are."""
        labeller = GpuLabeller(self.to_doubles(centres), self.shift_scale, repeated=False)
        labeller.move_to(labeller.centres)
        batches: list[Nearest] = []
        for start in self.starts:
            source = self.source(start)
            batches += find_nearest_in_batches(labeller, source, self.encoded(start, source), count)
        return Nearest(*(torch.cat(parts) for parts in zip(*batches, strict=True)))

    def scorer(self, most: int) -> Callable[[np.ndarray], np.ndarray]:
        def score(indices: np.ndarray) -> np.ndarray:
            distances = self.distances(self.gather(indices).rows, np.float64, self.device)
            scores = aligned((len(indices), round_up(self.rows, ROWS)), np.float32)
            squares = (distances * self.origin_and_scale[1]).clamp(max=FARTHEST).square().float()
            scores[:, : self.rows] = tensor_to_numpy(squares.T.contiguous())
            return scores

        return score

    def make_sampler(self, centres: np.ndarray, exact: bool) -> LocalSampler:
        return LocalSampler.from_exact_distances(self, centres)

    def average(self, labels: np.ndarray, clusters: int) -> np.ndarray:
        return self.to_host().average(labels, clusters)

    def start_swap_search(
        self, labels: np.ndarray, totals: Totals, rng: np.random.Generator, thorough: bool
    ) -> SwapSearch:
        return self.to_host().start_swap_search(labels, totals, rng, thorough)

    def to_host(self) -> DenseShard:
        rows = self.matrix[self.matrix_indices(np.arange(self.rows))]
        return DenseShard(rows, self.weights, factors=self.factors, n_jobs=self.n_jobs)
