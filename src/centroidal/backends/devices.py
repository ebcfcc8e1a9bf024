"""Whether rows go to a GPU. Nothing here imports PyTorch unless they do."""

import re
import sys
from types import ModuleType
from typing import Any

import numpy as np

from centroidal.core.arrays import Matrix, is_tensor, tensor_to_numpy, to_same_device
from centroidal.core.errors import InputError

#: DLPack's numbers for CUDA memory, plain and managed.
CUDA_KINDS = (2, 13)


def lies_on_gpu(values: Any) -> bool:
    if is_tensor(values):
        return values.device.type == "cuda"
    return hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in CUDA_KINDS


def is_device_matrix(matrix: object) -> bool:
    return isinstance(matrix, getattr(sys.modules.get("centroidal.backends.gpu.matrix"), "DeviceMatrix", ()))


def wants_gpu(matrix: object, device: str | None) -> bool:
    if device is None:
        return type(matrix) is not np.ndarray and (is_device_matrix(matrix) or lies_on_gpu(matrix))
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", device):
        raise InputError(
            f"The device {device!r} is not known. Use cpu, cuda, or a numbered GPU such as cuda:1."
        )
    return device != "cpu"


def import_torch() -> ModuleType:
    try:
        import torch
        import triton  # noqa: F401
    except ImportError as error:
        raise InputError(
            f'A GPU needs PyTorch and Triton ({error}). Install the extra for it: pip install ".[gpu]".'
        ) from None
    return torch


def as_tensor(values: Any) -> Any:
    """Another library's GPU array as a tensor, with no copy. Anything else comes back as it is."""
    return import_torch().from_dlpack(values) if not is_tensor(values) and lies_on_gpu(values) else values


def to_numpy(values: Any) -> Any:
    """A tensor or a GPU array as a NumPy array. Anything else comes back as it is."""
    return tensor_to_numpy(as_tensor(values))


def to_device(matrix: Matrix, device: str | None = None, budget: int | None = None) -> Matrix:
    """The matrix as the back end for this device takes it. With no device, that is where it lies."""
    if is_device_matrix(matrix):
        device, matrix = device or f"cuda:{matrix.device.index or 0}", matrix.values
    if not wants_gpu(matrix, device):
        return matrix if type(matrix) is np.ndarray else to_numpy(matrix)
    import_torch()
    from centroidal.backends.gpu.device import find_device
    from centroidal.backends.gpu.matrix import DeviceMatrix

    values = as_tensor(matrix)
    own = lies_on_gpu(values) and device in (None, "cuda")
    return DeviceMatrix(values, find_device(values.device if own else device or "cuda"), budget)


def match_input_type(answer: Any, given: Any) -> Any:
    """A tensor for a tensor, or for another library's GPU array, and on the same device."""
    given = given if type(given) is np.ndarray else as_tensor(given)
    return to_same_device(answer, given) if is_tensor(given) else answer
