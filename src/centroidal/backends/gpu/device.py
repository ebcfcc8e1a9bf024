"""Finding a GPU, and running kernels on it."""

import contextlib
import math

import numpy as np
import torch
import triton

from centroidal.core.errors import InputError

#: The screening kernels use the tensor cores of Ampere and later.
OLDEST_CAPABILITY = (8, 0)
#: The share of a GPU's free memory that a shard may keep. The rest is for scratch space, and for samples.
FREE_SHARE = 0.6
ArrayOrTensor = np.ndarray | torch.Tensor


def find_device(name: str | torch.device) -> torch.device:
    if not torch.cuda.is_available():
        if triton.knobs.runtime.interpret:  # TRITON_INTERPRET=1 asks for the kernels to run on the CPU
            return torch.device("cpu")
        raise InputError(
            f"The device {name} was asked for, but PyTorch {torch.__version__} finds no NVIDIA GPU. "
            "Check the driver and that this is a CUDA build of PyTorch, or use the device cpu."
        )
    index = torch.device(name).index
    index = torch.cuda.current_device() if index is None else index
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"The device {name} was asked for, but the last GPU here is cuda:{count - 1}.")
    if torch.version.hip or torch.cuda.get_device_capability(index) < OLDEST_CAPABILITY:
        raise InputError(
            f"The device {name} is a {torch.cuda.get_device_name(index)}. "
            "centroidal needs an NVIDIA GPU of compute capability 8.0 or later."
        )
    return torch.device("cuda", index)


def usable_bytes(device: torch.device) -> float:
    """The bytes that a shard may keep there."""
    if device.type == "cpu":
        return math.inf
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return FREE_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)


def to_tensor(device: torch.device, values: ArrayOrTensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    if isinstance(values, torch.Tensor):
        return values.to(device, dtype)
    native = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    forward = native.reshape(-1).reshape(native.shape)  # an axis of length 1 can still have a negative stride
    return torch.tensor(forward, dtype=dtype, device=device)


def launch(
    kernel: triton.JITFunction, grid: tuple[int, ...], device: torch.device, *arguments: object, **sizes: int
) -> None:
    """Run a kernel with no fused multiply-adds, so a row scaled to unit length is the same everywhere."""
    with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
        kernel[grid](*arguments, enable_fp_fusion=False, **sizes)
