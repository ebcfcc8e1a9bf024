"""The disk cache, and the kernels on processors other than this one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from centroidal.backends.cpu.simd import jit
from centroidal.backends.cpu.simd.host import FEATURES

TESTS = Path(__file__).parents[2]
PROGRAM = """
import numpy as np
from centroidal.backends.cpu.kernels.measure import map_labels
labels = np.array([0, 1], np.int32)
map_labels(labels, np.array([7, 5], np.int32))
print(labels.tolist(), sum(map_labels.stats.cache_hits.values()))
"""


def run(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def test_the_cache_is_used_and_survives_damage(tmp_path):
    def outcome():
        return run("-c", PROGRAM, CENTROIDAL_CACHE=str(tmp_path))

    assert [outcome(), outcome()] == ["[7, 5] 0", "[7, 5] 1"]
    (file,) = tmp_path.glob("*/*")
    file.write_bytes(file.read_bytes()[:-300] + bytes(300))
    assert [outcome(), outcome()] == ["[7, 5] 0", "[7, 5] 1"]


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run("-c", PROGRAM, CENTROIDAL_CACHE=str(tmp_path / "file" / "cache")) == "[7, 5] 0"


def test_an_edit_to_any_kernel_source_changes_the_folder(monkeypatch):
    before, read = jit.cache_folder(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "vectors.py"))
    assert jit.cache_folder.__wrapped__() != before


@pytest.mark.recompiles
@pytest.mark.parametrize(
    ("variables", "more_files"),
    [
        pytest.param({"NUMBA_CPU_NAME": "generic"}, [], id="generic"),
        pytest.param(
            {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"},
            [],
            id="avx2",
            marks=pytest.mark.skipif("avx2" not in FEATURES, reason="needs AVX2"),
        ),
        pytest.param(
            {"NUMBA_BOUNDSCHECK": "1"},
            ["backends/cpu/test_guards.py", "estimators/test_properties.py"],
            id="bounds checked",
        ),
    ],
)
def test_kernels_compiled_otherwise(variables, more_files):
    files = [
        "backends/cpu/test_strategies.py",
        "backends/cpu/test_sparse.py",
        "backends/cpu/test_limited.py",
        "backends/cpu/test_nearest.py",
        "search",
        *more_files,
    ]
    assert " passed" in run(
        "-m", "pytest", "-qx", "-p", "no:cacheprovider", *(str(TESTS / name) for name in files), **variables
    )
