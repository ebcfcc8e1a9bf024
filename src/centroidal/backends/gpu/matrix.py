"""A matrix that is to be worked on by a GPU, whether it lies there or on the host."""

from typing import NamedTuple

import numpy as np
import torch

from centroidal.backends.gpu.device import ArrayOrTensor, to_tensor
from centroidal.core.arrays import tensor_to_numpy
from centroidal.core.errors import InputError


class GpuSource(NamedTuple):
    """Some rows on the GPU, as kernels read them. A kernel is compiled without what is None."""

    matrix: torch.Tensor
    subset: torch.Tensor | None  # which of its rows they are
    factors: torch.Tensor | None  # scale them to unit length
    weights: torch.Tensor | None
    columns: int
    row_step: int
    column_step: int


class DeviceMatrix:
    """Indexing it by rows gives a NumPy array, wherever the values are."""

    def __init__(self, values: ArrayOrTensor, device: torch.device, budget: int | None) -> None:
        """`budget` limits the bytes that a shard of it keeps on the device."""
        if isinstance(values, torch.Tensor):
            if values.layout != torch.strided:
                raise InputError("Cannot combine a GPU with sparse input. Leave out one of them.")
            values = values.detach()
        elif values.dtype.kind == "f" and values.dtype.itemsize > 8:
            values = values.astype(np.float64)
        self.values, self.device, self.budget, self.shape = values, device, budget, tuple(values.shape)
        is_bfloat16 = values.dtype is torch.bfloat16
        self.dtype = np.dtype(np.float16) if is_bfloat16 else tensor_to_numpy(values[:0]).dtype
        self.resident = isinstance(values, torch.Tensor) and values.device == device

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return tensor_to_numpy(self.pick(rows))

    def pick(self, rows: slice | np.ndarray) -> ArrayOrTensor:
        if isinstance(self.values, torch.Tensor) and isinstance(rows, np.ndarray):
            return self.values[to_tensor(self.values.device, rows)]
        return self.values[rows]

    def source(
        self, rows: slice | np.ndarray, factors: np.ndarray | None, weights: np.ndarray | None
    ) -> GpuSource:
        """Rows that are on the device are read in place, and others are sent there."""
        listed = rows if self.resident and isinstance(rows, np.ndarray) else None
        values = to_tensor(self.device, self.pick(rows) if listed is None else self.values)
        extras = (listed, factors, weights)
        subset, scales, masses = (None if one is None else to_tensor(self.device, one) for one in extras)
        return GpuSource(values, subset, scales, masses, self.shape[1], values.stride(0), values.stride(1))
