"""Arrays shaped for vector access."""

import math

import numpy as np
from numpy.typing import DTypeLike

from centroidal.backends.cpu.kernels.source import CACHE_LINE, start_of

#: Smaller arrays are not worth the microsecond that aligning takes.
ALIGNED_FROM = 512


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    if size < ALIGNED_FROM:
        return np.zeros(shape, dtype)
    block = np.zeros(size + CACHE_LINE, dtype)
    skip = -start_of(block) % CACHE_LINE // block.itemsize
    return block[skip : skip + size].reshape(shape)


def as_doubles(centres: np.ndarray) -> np.ndarray:
    """In the one form that kernels are compiled for; a read-only array would be another."""
    doubles = np.ascontiguousarray(centres, np.float64)
    return doubles if doubles.flags.writeable else doubles.copy()
