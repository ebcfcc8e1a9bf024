import numpy as np
import pytest
from hypothesis import given
from oracle import assert_nearest, assert_totals, blobs, cost, problems, quick, squared_distances, unit
from scipy import sparse

from centroidal import KMeans
from centroidal.backends.memory import open_rows
from centroidal.core.lloyd import iterate_lloyd


def documents(count=600, words=400, seed=0):
    rng = np.random.default_rng(seed)
    columns = (rng.integers(6, size=(count, 1)) * 50 + rng.zipf(1.5, (count, 8))) % words
    return sparse.csr_array(
        (np.ones(columns.size), (np.repeat(np.arange(count), 8), columns.ravel())), (count, words)
    )


@quick
@given(problem=problems(300))
def test_every_iteration_agrees_with_the_oracle(problem):
    rows, weights, start = problem
    rows = rows * (np.random.default_rng(0).random(rows.shape) < 0.6)
    shard, unit_weight = open_rows(sparse.csr_array(rows), weights)
    for latest in iterate_lloyd(shard, start, 6, 0):
        assert_nearest(rows, latest.centres, shard.labels())
        assert_totals(rows, shard.weights, shard.labels(), latest.totals)
    expected = cost(rows, latest.centres, 1 if weights is None else weights)
    np.testing.assert_allclose(shard.measure(latest.centres).squares * unit_weight, expected, rtol=1e-11)
    np.testing.assert_allclose(
        shard.transform(latest.centres, float) ** 2, squared_distances(rows, latest.centres), rtol=1e-10
    )


@pytest.mark.parametrize("kind", ["csc", "coo", "lil", "dok", "bsr"])
def test_any_format(kind):
    rows = documents(60)
    expected = KMeans(4, random_state=0).fit(rows).labels_
    np.testing.assert_array_equal(KMeans(4, random_state=0).fit(rows.asformat(kind)).labels_, expected)


def test_unsorted_repeated_entries_with_wide_indices_are_left_as_they_are():
    indices, starts = np.array([2, 0, 2, 1, 1, 0], np.int64), np.array([0, 3, 5, 6], np.int64)
    rows = sparse.csr_array((np.arange(1.0, 7), indices.copy(), starts), (3, 3))
    model = KMeans(3, random_state=0).fit(rows)
    np.testing.assert_array_equal(model.cluster_centers_[model.labels_], [[2, 0, 4], [0, 9, 0], [6, 0, 0]])
    np.testing.assert_array_equal(rows.indices, indices)


@pytest.mark.parametrize("effort", ["plain", "fast", "balanced", "best"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_effort(effort, metric):
    rows = documents()
    model = KMeans(20, effort=effort, metric=metric, random_state=0).fit(rows)
    seen = unit(rows) if metric == "cosine" else rows
    assert_nearest(seen, model.cluster_centers_, model.labels_)
    np.testing.assert_allclose(model.inertia_, cost(seen, model.cluster_centers_), rtol=1e-12)
    if effort != "plain":
        assert model.inertia_ < KMeans(20, effort="plain", metric=metric, random_state=0).fit(rows).inertia_


def test_rows_too_wide_to_make_dense():
    rows = sparse.random_array((40_000, 300_000), density=1e-5, format="csr", rng=0)
    assert KMeans(3, effort="fast", random_state=0).fit(rows).cluster_sizes_.all()


def test_hamerly_bounds_skip_settled_rows():
    rows, _ = blobs([[0, 0], [10, 0], [0, 10]], 100)
    shard = open_rows(sparse.csr_array(rows)).shard
    list(iterate_lloyd(shard, np.array([[1.0, 0], [9, 0], [0, 9]]), 5, 0))
    assert shard.active == 0


def test_the_first_bad_row_is_named():
    rows = documents(20)
    rows.data[rows.indptr[7]] = np.nan
    with pytest.raises(ValueError, match="NaN, first at row 7,"):
        KMeans(2).fit(rows)
