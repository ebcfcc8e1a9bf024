"""Run many fits from threads and from joblib's processes, and watch memory, threads and open files.

    python benchmarks/soak.py [--fits 1000] [--workers 4]

Exits with 1 if any result differs by a bit from that of the same fit run alone.
"""

import argparse
import hashlib
import sys
from typing import Any

import joblib
import numpy as np
import psutil
from scipy import sparse
from sklearn.base import clone

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans

#: Readings taken during each run.
READINGS = 5
Job = tuple[Any, Any]


def make_jobs(seeds: int = 4) -> list[Job]:
    """Each estimator and effort, on rows large enough that a fit uses its own threads."""
    rng = np.random.default_rng(0)
    narrow, wide = rng.random((40_000, 8), np.float32), rng.random((6000, 64))
    pairs = [
        (KMeans(30, effort="plain"), narrow),
        (KMeans(300, effort="fast"), np.asfortranarray(narrow * 255, np.uint8)),
        (KMeans(100), wide),
        (KMeans(4, effort="best"), narrow[:300]),
        (KMeans(9, metric="cosine"), sparse.csr_array(wide * (wide > 0.9))),
        (KMeans(9, size_max=700), wide),
        (KMedians(9, n_init=1), narrow),
        (MiniBatchKMeans(9), narrow),
        (BisectingKMeans(9), narrow),
    ]
    return [
        (clone(model).set_params(max_iter=8, n_jobs=2, random_state=seed), rows)
        for seed in range(seeds)
        for model, rows in pairs
    ]


def fingerprint(model: Any, rows: Any) -> str:
    fitted = clone(model).fit(rows)
    results = fitted.cluster_centers_, fitted.labels_, fitted.inertia_, fitted.transform(rows[:100])
    return hashlib.sha256(b"".join(np.asarray(result).tobytes() for result in results)).hexdigest()


def reading() -> str:
    """The totals of this process and its children."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    megabytes = sum(process.memory_info().rss for process in processes) / 2**20
    threads = sum(process.num_threads() for process in processes)
    files = sum(process.num_fds() for process in processes)
    return f"{megabytes:8.0f} {threads:8} {files:8}"


def soak(backend: str, jobs: list[Job], expected: list[str], fits: int, workers: int) -> int:
    """Returns how many results differed."""
    wrong = 0
    with joblib.Parallel(workers, backend) as parallel:
        for numbers in np.array_split(np.arange(fits), READINGS):
            places = numbers % len(jobs)
            found = parallel(joblib.delayed(fingerprint)(*jobs[place]) for place in places)
            wrong += sum(result != expected[place] for result, place in zip(found, places, strict=True))
            print(f"{backend:10} {numbers[-1] + 1:6} {reading()} {wrong:8}", flush=True)
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=4)
    options, jobs = parser.parse_args(), make_jobs()
    expected = [fingerprint(*job) for job in jobs]
    print(f"{'from':10} {'fits':>6} {'RSS, MiB':>8} {'threads':>8} {'files':>8} {'differ':>8}")
    print(f"{'alone':10} {len(jobs):6} {reading()}")
    wrong = [
        soak(backend, jobs, expected, options.fits, options.workers) for backend in ("threading", "loky")
    ]
    sys.exit(any(wrong))


if __name__ == "__main__":
    main()
