"""Blocks of rows into one matrix that is mapped from a temporary file, so that it need not fit in memory."""

import itertools
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from centroidal.core.errors import InputError

#: /tmp is often kept in memory, and this is not.
DISK_FOLDER = Path("/var/tmp")


def spool_folder() -> str:
    chosen = "TMPDIR" in os.environ or os.name != "posix" or not os.access(DISK_FOLDER, os.W_OK)
    return tempfile.gettempdir() if chosen else str(DISK_FOLDER)


def spool(blocks: Iterable[np.ndarray], source: str) -> np.ndarray:
    """The blocks have one width and type. A lone one stays in memory; the file goes when its matrix does."""
    remaining = iter(blocks)
    first = list(itertools.islice(remaining, 2))
    if not first:
        raise InputError(f"{source} has no rows of data.")
    if len(first) == 1:
        return first[0]
    dtype, columns, rows, folder = first[0].dtype, first[0].shape[1], 0, spool_folder()
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            for block in itertools.chain(first, remaining):
                file.write(np.ascontiguousarray(block, dtype).data)
                rows += len(block)
            file.flush()
            return np.memmap(file, dtype, "r+", shape=(rows, columns))
    except OSError as error:
        raise InputError(
            f"Cannot keep the numbers of {source} in {folder}: {error.strerror or error}. "
            "Free some space there, or set TMPDIR."
        ) from None
