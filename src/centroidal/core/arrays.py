"""Helpers for centres, which are NumPy arrays or, between a GPU's iterations, PyTorch tensors."""

import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

#: Rows as a back end takes them: a NumPy, SciPy or Dask array, or a `DeviceMatrix`. They share no class.
Matrix: TypeAlias = Any


def is_tensor(values: object) -> bool:
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def array_namespace(values: object) -> ModuleType:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def tensor_to_numpy(values: Any) -> Any:
    """A tensor as a NumPy array, which has no bfloat16. Anything else comes back as it is."""
    if not is_tensor(values):
        return values
    return (values.float() if values.dtype == array_namespace(values).bfloat16 else values).numpy(force=True)


def to_same_device(values: Any, other: Any) -> Any:
    """The values, in the memory that `other` is in."""
    if isinstance(other, np.ndarray):
        return tensor_to_numpy(values)
    if is_tensor(values):
        return values.to(other.device)
    return array_namespace(other).tensor(values, device=other.device)


def squared_lengths(rows: Any) -> Any:
    if not isinstance(rows, np.ndarray):
        return (rows * rows).sum(1)
    return np.einsum("ij,ij->i", rows, rows)


def find_largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of up to `count` values, the largest first, and the earlier first among equals."""
    if len(values) <= count:
        return np.argsort(-values, kind="stable")
    least = np.partition(values, -count)[-count]
    places = np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)[:count]])
    return places[np.argsort(-values[places], kind="stable")[:count]]
