"""Every strategy, forced on, gives the oracle's labels and sums in every iteration."""

import numpy as np
import pytest
from hypothesis import given
from oracle import (
    KINDS,
    assert_nearest,
    assert_totals,
    awkward_rows,
    blobs,
    problems,
    quick,
    squared_distances,
    unit,
)

from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.simd.host import BYTE_PRODUCTS
from centroidal.backends.cpu.strategy import Strategy
from centroidal.backends.memory import open_rows
from centroidal.core.lloyd import iterate_lloyd

ALWAYS_GROUPS, NEVER_GROUPS = 2.0, 0.0
STRATEGIES = {
    "hamerly": Strategy(),
    "groups": Strategy(group_size=8, open_share=ALWAYS_GROUPS),
    "groups, scanned at once": Strategy(group_size=8, open_share=NEVER_GROUPS),
    "groups, mixed": Strategy(group_size=4),
    "bytes": Strategy(quantised=True, adapt=False),
    "bytes kept": Strategy(quantised=True, keep_codes=True, adapt=False),
    "bytes that may give up": Strategy(quantised=True, keep_codes=True, group_size=8),
    "bytes in groups": Strategy(quantised=True, group_size=8, open_share=ALWAYS_GROUPS, adapt=False),
}
each_strategy = pytest.mark.parametrize(
    "strategy",
    [
        pytest.param(value, id=name)
        for name, value in STRATEGIES.items()
        if BYTE_PRODUCTS or not value.quantised
    ],
)
needs_bytes = pytest.mark.skipif(not BYTE_PRODUCTS, reason="this processor screens with floats only")


def make_shard(rows, weights, strategy):
    shard = DenseShard(rows, weights)
    shard.strategy = strategy
    return shard


def check_iterations(rows, weights, start, strategy, count=8):
    shard = make_shard(rows, weights, strategy)
    for latest in iterate_lloyd(shard, start, count, 0):
        assert_nearest(rows, latest.centres, shard.labels())
        assert_totals(rows, weights, shard.labels(), latest.totals)
    return shard


@each_strategy
@quick
@given(problem=problems())
def test_every_iteration_agrees_with_the_oracle(strategy, problem):
    check_iterations(*problem, strategy)


@each_strategy
@pytest.mark.parametrize("kind", KINDS)
def test_many_blocks_and_parts(strategy, kind):
    rows = awkward_rows(kind, 9001, 3, np.random.default_rng(1)).astype(np.float32)
    check_iterations(rows, None, rows[:17], strategy, count=10)


@each_strategy
@quick
@given(problem=problems(200))
def test_centres_that_jump_anywhere(strategy, problem):
    rows, weights, centres = problem
    shard, rng, centres = (
        make_shard(rows, weights, strategy),
        np.random.default_rng(0),
        centres.astype(float),
    )
    for factor in (1, 1 + 1e-7, -1, 1e40, 1e-40, 1):
        centres = np.where(
            rng.random((len(centres), 1)) < 0.3, rows[rng.integers(len(rows))].astype(float) * factor, centres
        )
        totals = shard.assign(centres)
        assert_nearest(rows, centres, shard.labels())
        assert_totals(rows, weights, shard.labels(), totals)


@each_strategy
def test_exact_ties_go_to_the_lowest_index(strategy):
    rng = np.random.default_rng(0)
    rows = rng.integers(4, size=(3000, 6)).astype(np.float32)
    shard, centres = make_shard(rows, None, strategy), rng.integers(4, size=(50, 6)).astype(float)
    for _ in range(5):
        shard.assign(centres)
        np.testing.assert_array_equal(shard.labels(), squared_distances(rows, centres).argmin(axis=1))
        centres = centres + rng.integers(-1, 2, size=centres.shape) * (rng.random((50, 1)) < 0.1)


@each_strategy
def test_rows_midway_between_centres(strategy):
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((100, 200))
    rows = (centres[rng.integers(100, size=500)] + centres[rng.integers(100, size=500)]) / 2
    check_iterations(rows + 1e-9 * rng.standard_normal(rows.shape), None, centres, strategy, count=2)


@each_strategy
@pytest.mark.parametrize("kind", ["noise", "offset", "tails", "tiny"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_unit_rows(strategy, kind, dtype):
    rows = awkward_rows(kind, 600, 19, np.random.default_rng(2)).astype(dtype)
    shard = open_rows(rows, metric="cosine").shard
    shard.strategy, directions = strategy, shard.gather(np.arange(600)).rows
    np.testing.assert_allclose(directions, unit(rows), rtol=1e-14)
    for latest in iterate_lloyd(shard, directions[:20], 6, 0):
        assert_nearest(directions, latest.centres, shard.labels())


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_light_row_beside_a_heavy_one_keeps_its_wcss(order):
    shard = DenseShard(np.array([[1.0], [4.0]])[order], np.array([1, 1e-40])[order])
    np.testing.assert_allclose(shard.assign(np.array([[9.0]])).wcss, [9e-40])


@pytest.mark.parametrize("name", ["hamerly", "groups"])
def test_bounds_skip_most_of_the_work(name):
    rows, _ = blobs(np.random.default_rng(0).random((40, 2)) * 30, 300)
    work = check_iterations(rows, None, rows[:40], STRATEGIES[name], count=15).labeller.work
    assert work.scored < 0.2 * len(rows) * 40


def test_a_far_centre_that_moves_does_not_spoil_the_hamerly_bounds():
    rows, _ = blobs([[0, 0], [10, 0], [0, 10]], 1000)
    shard = make_shard(rows, None, Strategy())
    for far in (1e3, 2e3):
        shard.assign(np.array([[0, 0], [10, 0], [0, 10], [far, 0]]))
    assert shard.labeller.work.active == 0


@needs_bytes
def test_bytes_give_way_to_floats_when_too_coarse():
    rng = np.random.default_rng(0)
    for rows, stays in (
        (awkward_rows("two offsets", 4000, 64, rng), False),
        (rng.standard_normal((4000, 64)), True),
    ):
        assert check_iterations(rows, None, rows[:64], None, count=2).labeller.strategy.quantised == stays
