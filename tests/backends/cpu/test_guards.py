"""Deliberate overruns, to show that the bounds checks and the guard pages of other tests can fail."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from centroidal.backends.cpu.kernels.source import row_of
from centroidal.backends.cpu.simd.host import TAIL
from centroidal.backends.cpu.simd.jit import POLICY, helper
from centroidal.backends.cpu.simd.tiles import squared_differences
from centroidal.backends.cpu.simd.vectors import gather, load, load_first, splat, store
from centroidal.backends.cpu.simd.views import section

#: Each access ends on the last of this many entries when `over` is 0.
SIZE = 40
ACCESSES = {
    "load": lambda line, table, over: load(line, SIZE - 4 + over, 4),
    "load from a row": lambda line, table, over: load(table, (0, SIZE - 4 + over), 4),
    "load before the start": lambda line, table, over: load(line, -over, 4),
    "masked load": lambda line, table, over: load_first(line, SIZE - 2, 4, 2 + over),
    "store": lambda line, table, over: store(line, SIZE - 4 + over, splat(0.0, 4)),
    "gather": lambda line, table, over: gather(line, splat(np.int32(SIZE - 1 + over), 4)),
    "section": lambda line, table, over: section(line, 1, SIZE - 1 + over),
    "row by address": lambda line, table, over: row_of(table, 0, SIZE + over),
    "panel's centres": lambda line, table, over: squared_differences(table, table, SIZE - TAIL + over, 1),
    "panel's words": lambda line, table, over: squared_differences(table, table, 0, SIZE + over),
}
ACCESS_VIOLATION = 0xC0000005  # Windows' exit code
PROGRAM = """
import ctypes
import sys
import numpy as np
from guards import guarded
from centroidal.backends.cpu.dense import DenseShard
if sys.platform == "win32":
    ctypes.windll.kernel32.SetErrorMode(2)  # no dialog or debugger on a crash
rows = guarded(np.ones((50, 3)), at_end=sys.argv[1] == "end")
shard = DenseShard(rows)
print(shard.squared_norms().sum(), flush=True)
shard.source = shard.source._replace(address=shard.source.address + (8 if sys.argv[1] == "end" else -8))
shard.squared_norms()
"""


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="test_compiling.py runs it with bounds checks")
@pytest.mark.parametrize("name", ACCESSES)
def test_one_entry_too_many_is_caught(name):
    access, arrays = helper(ACCESSES[name]), (np.zeros(SIZE), np.zeros((SIZE, SIZE)))

    @numba.njit(**POLICY)
    def touch(line, table, over):
        access(line, table, over)

    touch(*arrays, 0)
    with pytest.raises(IndexError):
        touch(*arrays, 1)


@pytest.mark.parametrize("side", ["start", "end"])
def test_a_read_beside_guarded_rows_is_fatal(side):
    tests = str(Path(__file__).parents[2])
    path = os.pathsep.join([tests, *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, side],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "150.0\n"
    if sys.platform == "win32":
        assert done.returncode == ACCESS_VIOLATION
    else:
        assert -done.returncode in (signal.SIGSEGV, signal.SIGBUS)
