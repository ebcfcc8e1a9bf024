"""Each row's few nearest centres are the oracle's, by every route."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import KINDS, assert_few_nearest, awkward_rows, problems, quick, squared_distances
from scipy import sparse

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.kernels.bounds import NO_BOUNDS
from centroidal.backends.cpu.kernels.direct import find_nearest_directly
from centroidal.backends.cpu.nearest import find_nearest
from centroidal.backends.cpu.simd.host import BYTE_PRODUCTS
from centroidal.backends.cpu.strategy import Strategy
from centroidal.backends.memory import make_local_shard
from centroidal.core.errors import InputError

needs_bytes = pytest.mark.skipif(not BYTE_PRODUCTS, reason="this processor screens with floats only")
STRATEGIES = {
    "floats": Strategy(),
    "bytes": Strategy(quantised=True, adapt=False),
    "bytes that may give up": Strategy(quantised=True),
}
ROUTES = [name for name, strategy in STRATEGIES.items() if BYTE_PRODUCTS or not strategy.quantised]
each_route = pytest.mark.parametrize("route", [*ROUTES, "sparse"])


def make_shard(route, rows, n_jobs=1):
    if route == "sparse":
        return make_local_shard(sparse.csr_array(rows), n_jobs)
    shard = DenseShard(rows, n_jobs=n_jobs)
    shard.strategy = STRATEGIES[route]
    return shard


def check(route, rows, centres, count):
    shard = make_shard(route, rows)
    found = shard.find_nearest(centres, count)
    assert_few_nearest(rows, centres, count, *found)
    shard.label(centres)
    np.testing.assert_array_equal(found.indices[:, 0], shard.labels())
    return found


@each_route
@quick
@given(problem=problems(), share=st.floats(0, 1))
def test_the_nearest_are_the_oracles(route, problem, share):
    rows, _, centres = problem
    check(route, rows, centres, max(1, round(share**2 * len(centres))))


@quick
@given(problem=problems(most_rows=60), share=st.floats(0, 1))
def test_measuring_every_pair_gives_the_same_bits_as_a_scan(problem, share):
    rows, _, centres = problem
    count = max(1, round(share * len(centres)))
    scanned = check("floats", rows, centres, count)
    np.testing.assert_array_equal(find_nearest_directly(rows, centres, count), scanned)


@each_route
@pytest.mark.parametrize("kind", KINDS)
def test_many_centres_that_are_not_rows(route, kind):
    points = awkward_rows(kind, 1000, 37, np.random.default_rng(0))
    check(route, points[:601], points[601:], 5)


@each_route
def test_ties_go_to_the_lowest_index_for_every_count(route):
    rng = np.random.default_rng(0)
    rows, centres = rng.integers(3, size=(2, 70, 4)).astype(float)
    order = squared_distances(rows, centres).argsort(axis=1, kind="stable")
    for count in range(1, len(centres) + 1):
        indices = make_shard(route, rows).find_nearest(centres, count).indices
        np.testing.assert_array_equal(indices, order[:, :count])


@each_route
@pytest.mark.parametrize("far", [1e14, 1e17, 1e25, 1e100])
def test_rows_and_centres_out_of_the_reach_of_float32(route, far):
    rows, centres = np.random.default_rng(0).standard_normal((2, 90, 5))
    rows[[1, 50]] *= far
    centres[4:] *= far
    for count in (2, 6):
        check(route, rows, centres, count)


@each_route
def test_any_number_of_threads_gives_the_same_bits(route, monkeypatch):
    monkeypatch.setattr(threads, "CYCLES_PER_THREAD", 1)
    rows = np.random.default_rng(0).standard_normal((3001, 9))
    one, three = (make_shard(route, rows, n_jobs).find_nearest(rows[:99], 7) for n_jobs in (1, 3))
    np.testing.assert_array_equal(one, three)


@needs_bytes
@pytest.mark.parametrize(("kind", "keeps_bytes"), [("noise", True), ("two offsets", False)])
def test_bytes_are_given_up_only_if_they_are_too_coarse(kind, keeps_bytes):
    rows = awkward_rows(kind, 1000, 40, np.random.default_rng(0))
    labeller = DenseShard(rows).make_labeller(rows[:500], NO_BOUNDS, Strategy(quantised=True))
    assert_few_nearest(rows, rows[:500], 3, *find_nearest(labeller, 3))
    assert labeller.strategy.quantised == keeps_bytes


@each_route
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e200])
def test_a_bad_value_is_named(route, value):
    rows = np.random.default_rng(0).standard_normal((900, 3))
    centres, rows[778, 2] = rows[:9].copy(), value
    with pytest.raises(InputError, match="row 778, column 2"):
        make_shard(route, rows).find_nearest(centres, 2)
