"""Our own thread pool for kernels. Numba's dies after a fork, or aborts on concurrent calls.

Every thread runs the same kernel, which claims numbered tasks until none is left. Results are kept
by task, never by thread, so they do not depend on how many threads ran.
"""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import TypeVar, cast

import numpy as np

from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.simd.tasks import COUNT, FINISHED, NEXT, STARTED, fetch_and_add, poll
from centroidal.backends.cpu.thread_limits import thread_limit

#: Work is estimated in processor cycles, from shapes and counts. Below this much for each thread,
#: waking one costs more than it saves.
CYCLES_PER_THREAD = 100_000
#: Above this much, the caller only waits, so that it can see Ctrl-C.
CYCLES_UNINTERRUPTED = 200_000_000
#: Polls before a waiting thread sleeps: about a third of a millisecond, which outlasts a small update.
SPINS = 12_000
T = TypeVar("T")
#: Takes the task counters and the thread's number.
Job = Callable[[np.ndarray, int], T]


@functools.cache
def available_cores() -> int:
    import joblib

    return joblib.cpu_count()


def count_threads(n_jobs: int | None) -> int:
    """-1 means all the cores this process may use, and -2 all but one.

    None means all of them, up to OMP_NUM_THREADS and to any limit that was set with threadpoolctl.
    """
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, available_cores() + 1 + n_jobs)
    variable = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limits = (available_cores(), int(variable) if variable.isdecimal() else None, thread_limit())
    return min(limit for limit in limits if limit)


@kernel
def wait_for(counters: np.ndarray, counter: int, value: int, finished: bool) -> None:
    """Spin, without the GIL, until a counter reaches a value or for SPINS polls.

    If `finished`, this thread first counts itself as done with the job.
    """
    if finished:
        fetch_and_add(counters, FINISHED)
    for _ in range(SPINS):
        if poll(counters, counter) >= value:
            break


class ThreadPool:
    """Threads that serve one caller at a time.

    Waking a thread, or handing it the GIL, takes as long as a small iteration. So a thread that has finished
    spins for a moment, and goes for the next job only once the caller is inside its own kernel.
    """

    def __init__(self) -> None:
        self.counters, self.size = np.zeros(FINISHED + 1, np.int64), 0
        self.jobs: SimpleQueue[tuple[Job[object], int] | None] = SimpleQueue()
        self.results: SimpleQueue[object] = SimpleQueue()
        wait_for(self.counters, FINISHED, 0, False)  # compiles here, so no idle thread holds Numba's lock

    def serve(self) -> None:
        while (order := self.jobs.get()) is not None:
            try:
                result = order[0](self.counters, order[1])
            except BaseException as error:
                result = error
            started, order = int(self.counters[STARTED]), None
            self.results.put(result)
            result = None
            wait_for(self.counters, STARTED, started + 1, True)

    def run(self, job: Job[T], tasks: int, threads: int, caller_works: bool) -> list[T]:
        workers, counters = threads - caller_works, self.counters
        for _ in range(self.size, workers):
            threading.Thread(target=self.serve, name="centroidal", daemon=True).start()
            self.size += 1
        counters[NEXT], counters[COUNT], counters[FINISHED] = 0, tasks, 0
        for thread in range(caller_works, threads):
            self.jobs.put((job, thread))
        results = []
        if caller_works:
            results.append(job(counters, 0))
            with contextlib.suppress(Empty):  # no task is left for a thread that has not begun
                while not self.jobs.empty():
                    self.jobs.get_nowait()
                    workers -= 1
            wait_for(counters, FINISHED, workers, False)
        while len(results) < workers + caller_works:
            with contextlib.suppress(Empty):  # a wait without end can miss Ctrl-C
                results.append(cast(T, self.results.get(timeout=0.1)))
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return results

    def shut_down(self) -> None:
        self.counters[COUNT] = 0
        for _ in range(self.size):
            self.jobs.put(None)


idle_pools: list[ThreadPool] = []


def forget_parent() -> None:
    idle_pools.clear()
    available_cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=forget_parent)


def run(job: Job[T], tasks: int, cycles: float, n_jobs: int | None) -> list[T]:
    """Call `job(counters, thread)` on as many threads as the work is worth, and return what each gave."""
    caller_works, threads = cycles < CYCLES_UNINTERRUPTED, min(tasks, int(cycles / CYCLES_PER_THREAD))
    threads = min(threads, count_threads(n_jobs)) if threads > 1 else 1
    if threads == 1 and caller_works:
        return [job(np.array([0, tasks, 0], np.int64), 0)]
    try:
        pool = idle_pools.pop()
    except IndexError:
        pool = ThreadPool()
    try:
        results = pool.run(job, tasks, threads, caller_works)
    except BaseException:
        pool.shut_down()
        raise
    idle_pools.append(pool)
    return results


def run_side_by_side(jobs: Sequence[Callable[[Callable[[], bool]], T]], n_jobs: int | None) -> list[T]:
    """Run long jobs, one on each thread at a time. Each is told how to ask whether it has been cancelled."""
    numbers, results = itertools.count(), {}

    def work(counters: np.ndarray, _: int) -> None:
        while (number := next(numbers)) < counters[COUNT]:
            results[number] = jobs[number](lambda: not counters[COUNT])

    run(work, len(jobs), CYCLES_UNINTERRUPTED * len(jobs), n_jobs)
    return [results[number] for number in range(len(jobs))]
