"""Blocks of rows into one matrix that is mapped from a temporary file, so that it need not fit in memory."""

import itertools
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from centroidal.core.errors import InputError

#: /tmp is often kept in memory, and this is not.
DISK_FOLDER = Path("/var/tmp")


def spool_folder() -> str:
    chosen = "TMPDIR" in os.environ or os.name != "posix" or not os.access(DISK_FOLDER, os.W_OK)
    return tempfile.gettempdir() if chosen else str(DISK_FOLDER)


def spool(blocks: Iterable[np.ndarray], source: str, fits: Callable[[int], bool] | None = None) -> np.ndarray:
    """Stack blocks of one width, in a type that holds them all.

    They stay in memory if there is only one, or while their bytes pass `fits`. The file goes when its
    matrix does.
    """
    remaining, kept, size = iter(blocks), deque[np.ndarray](), 0
    for block in remaining:
        kept.append(block)
        size += block.nbytes
        if len(kept) > 1 and not (fits and fits(size)):
            return _store(itertools.chain(_drain(kept), remaining), source)
    if not kept:
        raise InputError(f"{source} has no rows of data.")
    if len(kept) == 1:
        return kept[0]
    dtype, start = np.result_type(*{block.dtype for block in kept}), 0
    matrix = np.empty((sum(map(len, kept)), kept[0].shape[1]), dtype)
    for block in _drain(kept):  # the matrix takes memory only as it is filled, so no row is held twice
        matrix[start : start + len(block)] = block
        start += len(block)
    return matrix


def _drain(blocks: deque[np.ndarray]) -> Iterator[np.ndarray]:
    while blocks:
        yield blocks.popleft()


def _store(blocks: Iterable[np.ndarray], source: str) -> np.ndarray:
    layout, folder = [], spool_folder()
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            for block in blocks:
                layout.append((block.dtype, file.tell(), block.shape))
                file.write(np.ascontiguousarray(block).reshape(-1).data)
            file.flush()
            dtypes, _, shapes = zip(*layout, strict=True)
            common, shape = np.result_type(*set(dtypes)), (sum(rows for rows, _ in shapes), shapes[0][1])
            if not shape[0]:
                return np.empty(shape, common)
            if set(dtypes) == {common}:
                return np.memmap(file, common, "r+", shape=shape)
            stored = np.memmap(file, mode="r")
    except OSError as error:
        raise InputError(
            f"Cannot keep the numbers of {source} in {folder}: {error.strerror or error}. "
            "Free some space there, or set TMPDIR."
        ) from None
    return _store((np.ndarray(size, dtype, stored, at).astype(common) for dtype, at, size in layout), source)
