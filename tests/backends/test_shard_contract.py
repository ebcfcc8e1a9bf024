"""One contract for every kind of shard, and what only files and clusters can do wrong."""

import os
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import oracle
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, wait
from oracle import assert_nearest, assert_totals, awkward_rows, blobs, cost, unit
from scipy import sparse
from stand_in_gpu import REAL, cuda, use_tall_tiles

from centroidal import BisectingKMeans, KMeans, MiniBatchKMeans
from centroidal.backends.dask.block import BlockState, CentresMessage
from centroidal.backends.dask.shard import DaskShard, persist
from centroidal.backends.memmap import StreamedShard
from centroidal.core.lloyd import Iteration, iterate_lloyd
from centroidal.fitting.fit import fit, open_for_fit
from centroidal.fitting.settings import Callbacks, Settings

ROWS = awkward_rows("blobs", 3000, 5, np.random.default_rng(0)) + 3
WEIGHTS = np.random.default_rng(1).integers(4, size=3000) * np.repeat([1e-3, 0, 50], 1000)
UNEVEN = (700, 0, 1, 299, 1000, *[100] * 10)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client, pytest.MonkeyPatch.context() as patch:
        patch.setattr("centroidal.backends.dask.shard.COLLECTED_BYTES", 0)
        yield client


@pytest.fixture(params=["memory", "sparse", "streamed", "dask", "gpu", "streamed gpu"])
def kind(request):
    return request.param


@pytest.fixture
def options(kind):
    return {
        "memory": "10kB" if "streamed" in kind else None,
        "device": "cuda" if kind == "streamed gpu" else None,
    }


@pytest.fixture
def place(kind, request, tmp_path, monkeypatch):
    def streamed(rows):
        np.save(tmp_path / "rows.npy", rows)
        return np.load(tmp_path / "rows.npy", mmap_mode="r")

    def for_gpu(rows):
        if len(rows) > 3000 or request.function is not test_rounds_agree_with_the_oracle:
            use_tall_tiles(monkeypatch)
        if kind == "gpu":
            return cuda(rows)
        monkeypatch.setattr("centroidal.backends.gpu.shard.BLOCK_ROWS", len(rows) * 3 // 5)
        return rows

    if kind == "dask":
        request.getfixturevalue("client")
        return lambda rows: persist(da.from_array(rows, (UNEVEN if len(rows) == 3000 else 30_000, -1)))
    if "gpu" in kind:
        request.getfixturevalue("gpu")
        return for_gpu
    return {"memory": np.asarray, "sparse": sparse.csr_array, "streamed": streamed}[kind]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_rounds_agree_with_the_oracle(place, options, metric, weights):
    matrix, kept = place(ROWS), np.ones(3000, bool) if weights is None else weights > 0
    shard, unit_weight = open_for_fit(matrix, Settings(9, metric=metric, **options), weights)
    assert isinstance(shard, StreamedShard) == isinstance(matrix, np.memmap)
    rows, own = (unit(ROWS) if metric == "cosine" else ROWS)[kept], None if weights is None else weights[kept]
    before = np.full(len(rows), -1)
    for latest in map(Iteration.to_host, iterate_lloyd(shard, rows[:9], 4, 0)):
        labels = np.asarray(shard.input_labels(latest.centres))[kept]
        assert_nearest(rows, latest.centres, labels)
        assert_totals(rows, None if own is None else own / unit_weight, labels, latest.totals)
        assert latest.totals.moved == (labels != before).sum()
        before = labels.copy()
    squares = oracle.squared_distances(rows, latest.centres).min(axis=1)
    np.testing.assert_allclose(
        shard.measure(latest.centres).squares * unit_weight, (squares * (1 if own is None else own)).sum()
    )
    moved = oracle.squared_distances(rows, latest.updated)[np.arange(len(rows)), labels]
    assert shard.measure(latest.updated).squares * unit_weight == pytest.approx(
        np.sum(moved * (1 if own is None else own))
    )
    costs, outliers = shard.find_outliers(latest.centres, np.sort(squares)[-8:-6].mean(), 20)
    np.testing.assert_allclose(costs.squares, shard.measure(latest.centres).squares)
    np.testing.assert_allclose(outliers.squares, np.sort(squares)[:-8:-1])
    np.testing.assert_allclose(outliers.weights * unit_weight, 1 if own is None else own[outliers.rows])
    _, (far, far_labels, _, _) = shard.find_outliers(latest.centres, 0, 5, np.arange(9) != 2)
    np.testing.assert_array_equal(far, np.argsort(-squares * (labels != 2))[:5])
    np.testing.assert_array_equal(far_labels, labels[far])
    np.testing.assert_allclose(shard.gather(far).rows, rows[far])
    cumulative, fractions = (
        np.cumsum(np.ones(3000) if own is None else own),
        np.array([0.81234, 0, 0.00001, 0.43211]),
    )
    np.testing.assert_array_equal(
        shard.locate(fractions), cumulative.searchsorted(fractions * cumulative[-1], "right")
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_same_start_gives_the_result_in_memory(place, options, metric):
    start = np.vstack([ROWS[:8], ROWS[:1]])  # the repeat leaves a cluster to refill
    here, there = (
        KMeans(9, init=start, metric=metric, max_iter=6, **more).fit(rows, sample_weight=WEIGHTS)
        for rows, more in ((ROWS, {}), (place(ROWS), options))
    )
    np.testing.assert_array_equal(there.labels_, here.labels_)
    np.testing.assert_allclose(there.cluster_centers_, here.cluster_centers_, rtol=1e-9)
    np.testing.assert_allclose([there.inertia_, there.mean_distance_], [here.inertia_, here.mean_distance_])


@pytest.mark.parametrize("effort", ["plain", "fast", "balanced"])
def test_a_sample_from_any_shard_keeps_a_rare_row(kind, place, options, effort):
    if "gpu" in kind and not REAL and effort != ("fast" if kind == "gpu" else "plain"):
        pytest.skip("one effort for each is all that the interpreter has time for")
    rows = np.vstack([blobs([[0, 0], [30, 0]], 40_000)[0], [[0, 1e6]]])
    model = KMeans(3, effort=effort, random_state=0, **options).fit(place(rows))
    assert sorted(model.cluster_sizes_) == [1, 40_000, 40_000]
    assert_nearest(rows, model.cluster_centers_, np.asarray(model.labels_))


@pytest.mark.parametrize("effort", ["plain", "fast", "balanced"])
def test_rows_that_a_sample_misses_get_centres_on_any_shard(kind, place, options, effort):
    interpreted = "gpu" in kind and not REAL
    if interpreted and (kind, effort) != ("gpu", "fast"):
        pytest.skip("one case is all that the interpreter has time for")
    rows, truth = oracle.planted([1200 if interpreted else 5000] * 14 + [1] * 6, 3, 1e5)
    model = KMeans(20, effort=effort, random_state=0, **options).fit(place(rows))
    assert model.inertia_ < 1.01 * oracle.partition_cost(rows, truth)


def test_light_rows_keep_their_spread_beside_a_heavy_one(place, options):
    rows, weights = np.array([[1.0, 1], [3, 1], [-1, 1]]), np.array([1, 1e-30, 1e-30])
    padding = 2997 if isinstance(place(ROWS), da.Array) else 0  # its blocks are laid out for 3,000 rows
    matrix = place(np.pad(rows, ((0, padding), (0, 0))))
    shard, unit_weight = open_for_fit(matrix, Settings(1, **options), np.pad(weights, (0, padding)))
    if shard.is_sparse:
        pytest.skip("sparse rows take their spread from squared norms")
    assert shard.assign(np.array([[50.0, 50]])).wcss[0] * unit_weight == pytest.approx(8e-30, abs=0)


def test_dask_counts_a_blocks_bytes_once(client):
    def managed(dask_scheduler):
        return sum(worker.nbytes for worker in dask_scheduler.workers.values())

    array = persist(da.random.default_rng(0).random((40_000, 64), chunks=(10_000, -1)))
    wait(array)
    before = client.run_on_scheduler(managed)
    shard = DaskShard(array, None, "euclidean", None)
    shard.assign(np.eye(3, 64))
    assert client.run_on_scheduler(managed) - before < 0.3 * array.nbytes


def test_a_piece_answers_alike_after_it_or_its_block_was_spilled():
    first, second = CentresMessage(0, ROWS[:4], None, True), CentresMessage(1, ROWS[4:8], ROWS[:4], True)
    state = BlockState(len(ROWS), 0, "euclidean", 1)
    state.answer(ROWS, None, "assign", first)
    expected, spilled = state.answer(ROWS, None, "assign", second), pickle.dumps(state)
    assert len(spilled) < 1000
    for again in (state, pickle.loads(spilled)):
        totals = again.answer(ROWS.copy(), None, "assign", second)
        np.testing.assert_array_equal(totals.means, expected.means)
        assert totals.moved == expected.moved


def test_the_memory_budget_does_not_change_the_result(tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).random((60_000, 48), dtype=np.float32))
    small, large = (
        KMeans(20, max_iter=5, memory=memory, random_state=0).fit(tmp_path / "rows.npy")
        for memory in ("1MB", "9GB")
    )
    np.testing.assert_array_equal(small.cluster_centers_, large.cluster_centers_)


def test_lazy_results_from_frames_and_unknown_chunks(client):
    frame = dd.from_pandas(pd.DataFrame(ROWS, columns=list("abcde")), npartitions=4)
    frame, rows = frame[frame.a > 2], ROWS[ROWS[:, 0] > 2]
    model = KMeans(4, random_state=0).fit(frame)
    assert list(model.feature_names_in_) == list("abcde")
    for labels in (model.labels_, model.predict(frame)):
        assert isinstance(labels, da.Array)
        assert_nearest(rows, model.cluster_centers_, labels.compute())
    np.testing.assert_allclose(
        model.transform(frame).compute() ** 2, oracle.squared_distances(rows, model.cluster_centers_)
    )
    np.testing.assert_allclose(-model.score(frame), cost(rows, model.cluster_centers_))


def test_a_small_array_is_fitted_by_the_client(client, monkeypatch):
    monkeypatch.setattr("centroidal.backends.dask.shard.COLLECTED_BYTES", ROWS.nbytes)
    monkeypatch.delattr("centroidal.backends.dask.shard.DaskShard")
    here = KMeans(4, random_state=0).fit(ROWS, sample_weight=WEIGHTS)
    there = KMeans(4, random_state=0).fit(
        da.from_array(ROWS, (UNEVEN, -1)), sample_weight=da.from_array(WEIGHTS)
    )
    np.testing.assert_array_equal(there.labels_.compute(), here.labels_)
    with pytest.raises(ValueError, match="with Dask input"):
        KMeans(2, size_min=1).fit(da.from_array(ROWS))


def test_what_dask_cannot_do_is_refused(client):
    rows = ROWS.copy()
    rows[2345, 1] = np.nan
    with pytest.raises(ValueError, match=r"starts at row 2,000.*NaN, first at row 345"):
        KMeans(2, init=ROWS[:2]).fit(da.from_array(rows, (1000, -1)))
    with pytest.raises(ValueError, match="sparse blocks"):
        KMeans(2).fit(da.from_array(ROWS).map_blocks(sparse.csr_matrix))
    for model in (MiniBatchKMeans(2), BisectingKMeans(2), KMeans(2, size_min=1)):
        with pytest.raises(ValueError, match="with Dask input"):
            model.fit(da.from_array(ROWS))


def test_a_worker_that_dies_changes_nothing(client):
    settings, killed = Settings(9, init=ROWS[:9], tol=0), []

    def kill(number, *_):
        if number == 2:
            killed.append(next(iter(client.run(os.getpid).values())))
            psutil.Process(killed[0]).kill()

    there, here = (
        fit(da.from_array(ROWS, (UNEVEN, -1)), settings, None, Callbacks(on_iteration=kill)),
        fit(ROWS, settings),
    )
    assert killed
    np.testing.assert_array_equal(there.labels.compute(), here.labels)
    np.testing.assert_array_equal(there.history["moved"], here.history["moved"])
    np.testing.assert_allclose(there.centres, here.centres, rtol=1e-12)
