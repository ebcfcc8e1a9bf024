import multiprocessing
import signal
import threading
import types

import joblib
import numpy as np
import pytest
from scipy import sparse

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans
from centroidal.backends.cpu import threads

ROWS = np.random.default_rng(0).random((40_000, 8), dtype=np.float32)
WIDE = np.random.default_rng(0).random((6000, 64))


def outcome(model, rows=ROWS):
    model.fit(rows)
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (KMeans(30, max_iter=20), ROWS),
        (KMeans(200, max_iter=5), WIDE),
        (KMeans(300, effort="fast"), ROWS),
        (KMeans(5, effort="best"), ROWS[:500]),
        (KMeans(9, metric="cosine"), sparse.csr_array(WIDE * (WIDE > 0.9))),
        (KMeans(9, size_max=700, max_iter=5), WIDE),
        (KMedians(9, max_iter=5), ROWS),
        (MiniBatchKMeans(9), ROWS),
        (BisectingKMeans(9), ROWS),
    ],
)
def test_one_seed_gives_one_answer_on_any_number_of_threads(model, rows):
    assert len({outcome(model.set_params(random_state=0, n_jobs=jobs), rows) for jobs in (1, 2, 5)}) == 1


def small_fit(_=None):
    return outcome(KMeans(12, max_iter=4, effort="plain", random_state=0, n_jobs=2))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_fits_side_by_side_equal_fits_in_turn(backend):
    """Worker processes get the rows as a read-only memory map."""
    jobs = [
        (kind(9, max_iter=4, random_state=seed, n_jobs=2), rows)
        for seed, rows in enumerate([ROWS, WIDE, np.asfortranarray(ROWS, np.float16)])
        for kind in (KMeans, MiniBatchKMeans, BisectingKMeans, KMedians)
    ]
    by_value = types.FunctionType(outcome.__code__, {})  # a worker process cannot import this module
    found = joblib.Parallel(3, backend)(joblib.delayed(by_value)(*job) for job in jobs)
    assert found == [outcome(*job) for job in jobs]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="Windows cannot fork")
@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_fit_after_fork():
    expected = small_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(small_fit).get(timeout=120) == expected


def test_ctrl_c_cancels_the_workers():
    ended = threading.Event()

    def job(counters, _):
        signal.raise_signal(signal.SIGINT)
        while counters[threads.COUNT]:
            ended.wait(0.001)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        threads.run(job, 1, threads.CYCLES_UNINTERRUPTED, 1)
    assert ended.wait(60)


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.run(lambda *_: 1 / 0, 2, threads.CYCLES_UNINTERRUPTED, 2)


@pytest.mark.parametrize(
    ("variable", "n_jobs", "expected"),
    [("", None, 6), ("2,1", None, 2), ("99", None, 6), ("x", None, 6), ("1", 3, 3), ("1", -2, 5)],
)
def test_thread_counts(monkeypatch, variable, n_jobs, expected):
    monkeypatch.setattr(threads, "available_cores", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads.count_threads(n_jobs) == expected
