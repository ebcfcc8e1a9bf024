"""Arrays between pages that cannot be touched. Kernels read the input by address, past any bounds check."""

import ctypes
import mmap

import numpy as np

NO_ACCESS = 0
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded(array, at_end=True):
    """A copy with the same strides. Writing to it, or reading one byte past its end (or start), is fatal."""
    low, high = np.lib.array_utils.byte_bounds(array)
    page, size = mmap.PAGESIZE, high - low
    inside = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    start = page + (inside - size) * at_end
    copy = np.ndarray(array.shape, array.dtype, memory, start + array.ctypes.data - low, array.strides)
    copy[...] = array
    copy.flags.writeable = False
    assert mprotect(memory.ctypes.data, len(memory), NO_ACCESS) == 0
    assert mprotect(memory.ctypes.data + page, inside, mmap.PROT_READ) == 0
    return copy
