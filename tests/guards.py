"""Arrays between pages that cannot be touched. Kernels read the input by address, past any bounds check."""

import ctypes
import mmap
import sys

import numpy as np

PAGE_NOACCESS, PAGE_READONLY = 1, 2  # Windows' constants


def protect(address, size, readable):
    span = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if sys.platform == "win32":
        access, previous = PAGE_READONLY if readable else PAGE_NOACCESS, ctypes.c_ulong()
        assert ctypes.windll.kernel32.VirtualProtect(*span, access, ctypes.byref(previous))
    else:
        assert ctypes.CDLL(None).mprotect(*span, mmap.PROT_READ if readable else 0) == 0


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
    protect(memory.ctypes.data, len(memory), readable=False)
    protect(memory.ctypes.data + page, inside, readable=True)
    return copy
