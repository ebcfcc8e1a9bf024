"""The GPU's kernels against the oracle."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
from hypothesis import HealthCheck, given, settings
from needs import import_or_skip
from oracle import KINDS, assert_nearest, assert_totals, awkward_rows, blobs, problems, quick
from stand_in_gpu import REAL, cuda

from centroidal.backends.devices import to_device
from centroidal.backends.memory import open_rows
from centroidal.core.arrays import tensor_to_numpy
from centroidal.core.lloyd import iterate_lloyd

torch = import_or_skip("torch")

pytestmark = pytest.mark.usefixtures("gpu")
on_stand_in = pytest.mark.skipif(REAL, reason="it reads the stand-in's log")


def shard_of(rows, weights=None, metric="euclidean"):
    return open_rows(to_device(rows, "cuda"), weights, None, metric)


def labels_as_centres_move(shard, path):
    """The labels at each step, with bounds kept between steps and no sums."""
    for centres in path:
        for _ in shard.label_blocks(shard.to_doubles(centres), repeated=True):
            pass
        yield centres, shard.labels()


@settings(quick, max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(problems(most_rows=200))
def test_iterations_agree_with_the_oracle(problem):
    rows, weights, start = problem
    shard, unit = shard_of(rows, weights)
    for latest in iterate_lloyd(shard, start[:6], 3, 0):
        assert_nearest(rows, tensor_to_numpy(latest.centres), shard.labels())
        assert_totals(
            rows, None if weights is None else weights / unit, shard.labels(), latest.to_host().totals
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [2, 130])
def test_bounds_hold_on_awkward_rows(kind, columns):
    rows = awkward_rows(kind, 140, columns, np.random.default_rng(1))
    shard = shard_of(rows[:100]).shard
    ((centres, labels),) = labels_as_centres_move(shard, [rows[95:105]])
    assert_nearest(rows[:100], centres, labels)
    distances = np.sqrt(oracle.squared_distances(rows[:100], centres)) * float(shard.shift_scale.origin[-1])
    _, upper, lower = map(tensor_to_numpy, shard.bounds[0])
    assert (upper >= distances.min(axis=1)).all()
    assert (lower[0] <= np.sort(distances)[:, 1]).all()


def test_scores_bound_every_distance_when_all_rounding_errs_one_way():
    """Each value lies almost midway between two float16 numbers, and rows and centre round apart."""
    from centroidal.backends.gpu.labeller import GpuLabeller
    from centroidal.backends.gpu.screen import USUAL_LENGTH, encode, make_shift_scale

    shift_scale = make_shift_scale(np.zeros(16), 1 / USUAL_LENGTH, cuda([0]).device)
    for side in (1, -1):
        rows = (1 + (np.arange(2, 66)[:, None] * 8 + 0.499 * side) * 2.0**-10) * np.ones(16)
        centres = np.full((1, 16), 1 + (1 - 0.499 * side) * 2.0**-10)
        rows, centres = np.vstack([rows, -rows]), np.vstack([centres, centres])
        labeller, source = GpuLabeller(cuda(centres), shift_scale, False), shard_of(rows).shard.source(0)
        labeller.move_to(cuda(centres))
        bounds = labeller.fresh_bounds(cuda(np.zeros(len(rows), np.int32)))
        labeller.label(source, encode(source, len(rows), shift_scale), bounds)
        distances = np.linalg.norm(rows - centres[0], axis=1)
        assert (tensor_to_numpy(bounds.lower)[0] <= distances).all()
        assert (distances <= tensor_to_numpy(bounds.upper)).all()
        assert not tensor_to_numpy(bounds.labels).any()


@pytest.mark.parametrize("columns", [12, 140])
def test_groups_skip_work_and_follow_a_centre_that_jumps(columns):
    rng = np.random.default_rng(0)
    start = 10 * rng.standard_normal((300, 3)) @ rng.standard_normal((3, columns))
    rows = start + 0.1 * rng.standard_normal(start.shape)
    nudged = start + 0.01 * rng.standard_normal(start.shape)
    jumped = np.vstack([rows[-1], nudged[1:]])
    shard, screened = shard_of(rows).shard, []
    for centres, labels in labels_as_centres_move(shard, [start, nudged, jumped, nudged]):
        assert_nearest(rows, centres, labels)
        screened.append(shard.labeller.stats()[0])
    assert shard.labeller.groups == 3
    assert screened[1] < screened[0] / 10
    assert screened[2] < screened[0] * 0.8


def test_near_ties_are_rechecked_and_true_ones_go_to_the_lowest():
    rng = np.random.default_rng(0)
    centres = rng.integers(-9, 9, (150, 20)).astype(np.float32)
    midway = (centres[rng.integers(150, size=128)] + centres[rng.integers(150, size=128)]) / 2
    rows = np.vstack([midway[:64], midway[64:] + 1e-6 * rng.standard_normal((64, 20))])
    shard = shard_of(rows).shard
    shard.label(centres)
    np.testing.assert_array_equal(shard.labels(), oracle.squared_distances(rows, centres).argmin(axis=1))
    assert shard.ties_possible()


def test_a_huge_row_leaves_nothing_behind():
    rows = np.vstack([blobs([[0, 0], [9, 9]], 20)[0], [[1e25, 0]]])
    shard = shard_of(rows).shard
    for centres in ([[0, 0], [9, 9], [-1e26, 0]], [[0, 0], [9, 9], [1e25, 0]]):
        totals = shard.assign(np.array(centres, float))
        assert_totals(rows, None, shard.labels(), totals._replace(means=tensor_to_numpy(totals.means)))


def test_one_cluster_shared_among_programs():
    rows = awkward_rows("offset", 9000, 3, np.random.default_rng(0))
    shard = shard_of(rows).shard
    totals = shard.assign_once(rows[:1])
    assert shard.sums.offsets.shape[1] == 4
    assert_totals(rows, None, shard.labels(), totals)


@on_stand_in
def test_an_iteration_waits_three_times_and_fetches_no_centres(gpu):
    rows = cuda(np.random.default_rng(0).random((300, 40)))
    steps = iterate_lloyd(shard_of(rows).shard, tensor_to_numpy(rows[:4]), 9, 0)
    next(steps)
    gpu.waits = gpu.largest_download = 0
    assert next(steps).totals.moved
    assert gpu.waits == 3
    assert gpu.largest_download < 4 * 40


@on_stand_in
@pytest.mark.parametrize("capability", [80, 90])
def test_the_kernels_compile(gpu, capability, tmp_path):
    rng = np.random.default_rng(0)
    narrow = shard_of(cuda(rng.random((20, 128)), torch.bfloat16), np.arange(20), "cosine").shard
    wide = shard_of(cuda(rng.random((20, 200)), torch.float32)).shard
    for shard in (narrow, wide):
        centres = shard.gather(np.arange(2)).rows
        shard.assign(centres), shard.measure(centres), shard.transform(centres)
        shard.find_nearest(centres, 2)
    with torch._C.DisableTorchFunction():
        torch.save(gpu.launches, tmp_path / "launches")
    command = [
        sys.executable,
        Path(__file__).with_name("compile_launches.py"),
        tmp_path / "launches",
        str(capability),
    ]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    kernels = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    assert len({kernel["name"] for kernel in kernels}) == 9
    on_tensor_cores = {kernel["name"] for kernel in kernels if kernel["tensor cores"]}
    assert on_tensor_cores == {"scan_groups", "recheck", "bound_all"}
    assert all(kernel["bytes"] and kernel["shared"] <= 99 * 1024 for kernel in kernels)
