"""How much do more threads speed a fit up?

    python benchmarks/scaling.py [WORKLOAD ...]

"measured" is one thread's time over that of all this machine's cores. The ceilings come from a fit on one
thread in which each call of the pool is timed: time outside the pool stays serial, and a call is divided
among as many threads as it has tasks and work for. The swap search has as many as the trials of a batch that
are not stale. Memory bandwidth and waiting are left out, so no machine will reach a ceiling.
"""

import argparse
import time
from collections.abc import Iterator
from typing import NamedTuple
from unittest import mock

import numpy as np
from workloads import WORKLOADS

from centroidal import KMeans
from centroidal.backends.cpu import threads
from centroidal.backends.cpu.swaps import parallel
from centroidal.backends.cpu.swaps.dense import DenseSearch

CORES = (2, 8, 16)


class Call(NamedTuple):
    seconds: float
    tasks: float
    cycles: float


def time_fit(rows: np.ndarray, k: int, effort: str, n_jobs: int) -> float:
    began = time.perf_counter()
    KMeans(k, effort=effort, random_state=0, n_jobs=n_jobs).fit(rows)
    return time.perf_counter() - began


def find_ceilings(rows: np.ndarray, k: int, effort: str) -> Iterator[float]:
    calls, run_pool, run_search = [], threads.run, DenseSearch.run

    def timed_pool(job: threads.Job, tasks: int, cycles: float, n_jobs: int | None) -> list:
        began = time.perf_counter()
        results = run_pool(job, tasks, cycles, n_jobs)
        calls.append(Call(time.perf_counter() - began, max(tasks, 1), cycles))
        return results

    def counted_search(search: DenseSearch, cycles: float, temperature: float) -> float:
        change, totals = run_search(search, cycles, temperature), search.batch.totals
        calls[-1] = calls[-1]._replace(tasks=max(totals[parallel.FRESH] // totals[parallel.BATCHES], 1))
        return change

    with mock.patch.object(threads, "run", timed_pool), mock.patch.object(DenseSearch, "run", counted_search):
        total = time_fit(rows, k, effort, 1)
    seconds, tasks, cycles = np.array(calls).T
    for cores in CORES:
        used = np.clip(np.minimum(tasks, cycles // threads.CYCLES_PER_THREAD), 1, cores)
        yield total / (total - seconds.sum() + (seconds * np.ceil(tasks / used) / tasks).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    print(f"{'':22}{'1 thread':>10}{'measured':>10}", *(f"{cores:>3} cores" for cores in CORES))
    for name in parser.parse_args().workloads:
        load, k = WORKLOADS[name]
        rows = load()
        for effort in ("balanced", "fast"):
            one, every = (min(time_fit(rows, k, effort, n_jobs) for _ in range(3)) for n_jobs in (1, -1))
            ceilings = (f"{ceiling:9.1f}" for ceiling in find_ceilings(rows, k, effort))
            print(f"{name:12}{effort:10}{one:8.3f} s{one / every:10.2f}", *ceilings, flush=True)


if __name__ == "__main__":
    main()
