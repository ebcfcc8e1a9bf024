import itertools

import numpy as np
import pytest
from oracle import awkward_rows, dense, partition_cost, unit
from scipy import sparse

from centroidal import KMeans
from centroidal.backends.cpu import threads
from centroidal.backends.cpu.swaps import parallel
from centroidal.backends.cpu.swaps.sparse import SparseSearch
from centroidal.backends.memory import open_rows
from centroidal.search.kmeans_plusplus import choose_seeds
from centroidal.search.swaps import search_by_swaps


def labels_of(search, count):
    if isinstance(search, SparseSearch):
        return search.labels
    labels = np.full(count, -1)
    for cluster, row in enumerate(search.partition.heads):
        while row >= 0:
            labels[row], row = cluster, search.partition.links[row]
    return labels


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("columns", [2, 21])
def test_the_reported_change_in_cost_is_the_true_one(form, metric, columns):
    rng = np.random.default_rng(0)
    rows, spherical = awkward_rows("blobs", 400, columns, rng), metric == "cosine"
    shard = open_rows(form(rows), rng.random(400) + 0.1, metric=metric).shard
    seen = unit(rows) if spherical else dense(rows)
    totals = shard.assign(seen[:20])
    before = partition_cost(seen, shard.labels(), shard.weights, spherical)
    search = shard.start_swap_search(shard.labels().copy(), totals, rng, thorough=False)
    change = search.run(5e6, 0.0)
    labels = labels_of(search, 400)
    assert set(labels) == set(range(20))
    assert change < -0.03 * before
    np.testing.assert_allclose(
        before + change, partition_cost(seen, labels, shard.weights, spherical), rtol=1e-8
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(8))
def test_a_heavy_row_does_not_leave_light_ones_without_a_mean(form, seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.random((40, 5)), 10 ** rng.uniform(-100, 0, 40)
    centres = search_by_swaps(open_rows(form(rows), weights).shard, rows[:30], rng, 1e8, temperature=0.05)
    assert (np.abs(centres - 0.5) < 1).all()


def test_a_descent_ends_when_rounding_feigns_gains():
    rng = np.random.default_rng(0)
    rows, weights = 1e6 + rng.integers(4, size=(400, 3)), 10 ** rng.uniform(-30, 0, 400)
    shard = open_rows(rows, weights, metric="cosine").shard
    centres = search_by_swaps(
        shard, shard.gather(choose_seeds(shard, 50, rng)).rows, rng, 1e8, temperature=0.05
    )
    np.testing.assert_allclose(np.linalg.norm(centres, axis=1), np.ones(50))


@pytest.mark.parametrize("effort", ["balanced", "best"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("seed", range(3))
def test_small_cases_are_solved_optimally(effort, metric, seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.standard_normal((8, 3)), rng.integers(1, 4, 8).astype(float)
    seen, every_labelling = (
        unit(rows) if metric == "cosine" else rows,
        itertools.product([0], *[range(3)] * 7),
    )
    least = min(
        partition_cost(seen, np.array(labels), weights, metric == "cosine") for labels in every_labelling
    )
    model = KMeans(3, effort=effort, metric=metric, random_state=0).fit(rows, sample_weight=weights)
    np.testing.assert_allclose(model.inertia_, least)


@pytest.mark.parametrize("temperature", [0.0, 0.05])
@pytest.mark.parametrize("seed", range(4))
def test_trials_side_by_side_give_the_bits_of_one_thread(seed, temperature, monkeypatch):
    monkeypatch.setattr(threads, "available_cores", lambda: 64)
    rng = np.random.default_rng(seed)
    rows, clusters = rng.random((3000, rng.integers(2, 20))), int(rng.integers(20, 300))

    def search(n_jobs):
        shard = open_rows(rows, n_jobs=n_jobs).shard
        totals = shard.assign(rows[:clusters])
        found = shard.start_swap_search(
            shard.labels().copy(), totals, np.random.default_rng(0), temperature > 0
        )
        changes = [found.run(1e7, temperature) for _ in range(2)]
        assert found.batch.totals[parallel.FRESH] > found.batch.totals[parallel.BATCHES]
        return changes, found.centres().tobytes()

    assert search(1) == search(2) == search(5)
