"""threadpoolctl limits our pool as it does scikit-learn's."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from centroidal import KMeans
from centroidal.backends.cpu import thread_limits, threads

pytestmark = pytest.mark.skipif(
    min(threads.available_cores(), psutil.cpu_count(logical=False) or 1) < 2,
    reason="on one core, a limit changes nothing",
)


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in ("OMP_NUM_THREADS", *thread_limits.BLAS_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(thread_limits, "earlier_limit", [])


@pytest.mark.parametrize(("user_api", "binds"), [(None, True), ("openmp", True), ("blas", False)])
def test_a_limit_lasts_for_its_block(user_api, binds):
    cores = threads.available_cores()
    with threadpool_limits(1, user_api):
        assert threads.count_threads(None) == (1 if binds else cores)
        assert threads.count_threads(2) == 2
        with threadpool_limits(2, "openmp"):
            assert threads.count_threads(None) == 2
        assert threads.count_threads(None) == (1 if binds else cores)
        with ThreadPoolExecutor(1) as other:
            assert other.submit(threads.count_threads, None).result() == cores
    assert threads.count_threads(None) == cores


def test_a_fit_under_a_limit_stays_on_one_thread(monkeypatch):
    seen, run = set(), threads.run

    def noting(job, *more):
        return run(lambda *arguments: (seen.add(threading.get_ident()), job(*arguments))[1], *more)

    monkeypatch.setattr(threads, "run", noting)
    with threadpool_limits(1):
        KMeans(16, max_iter=3, random_state=0).fit(np.random.default_rng(0).random((50_000, 8)))
    assert seen == {threading.get_ident()}


def test_the_pool_is_listed_once():
    assert [pool["internal_api"] for pool in threadpool_info()].count("centroidal") == 1


@pytest.mark.parametrize("before", ["centroidal", "scipy.linalg", "sklearn.cluster"])
def test_first_use_inside_the_block(before):
    if before == "scipy.linalg" and not any(pool["user_api"] == "blas" for pool in threadpool_info()):
        pytest.skip("threadpoolctl cannot limit this BLAS, so the block leaves no trace")
    script = f"""
import numpy, {before}
from threadpoolctl import threadpool_limits
with threadpool_limits(1):
    from centroidal.backends.cpu.threads import count_threads
    print(count_threads(None))
print(count_threads(None))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["1", str(threads.available_cores())]
