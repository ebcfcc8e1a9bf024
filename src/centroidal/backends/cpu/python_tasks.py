"""Tasks that are written in Python, and spend their time in kernels, on the thread pool."""

from collections.abc import Callable

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.simd.jit import kernel
from centroidal.backends.cpu.simd.tasks import COUNT, claim

#: Takes the task's number, and a function to call between its steps, which raises after Ctrl-C.
Task = Callable[[int, Callable[[], None]], None]


class TaskCancelledError(Exception):
    """Ends a task whose caller has stopped waiting."""


@kernel
def claim_task(counters: np.ndarray) -> int:
    return claim(counters)


def run_tasks(task: Task, count: int, cycles: float, n_jobs: int | None) -> None:
    """Run the numbered tasks. If any fail, raise the error of the lowest, whatever the threads."""
    errors: dict[int, Exception] = {}

    def job(counters: np.ndarray, _: int) -> None:
        def check_cancelled() -> None:
            if not counters[COUNT]:
                raise TaskCancelledError

        while not errors and (number := claim_task(counters)) >= 0:
            try:
                task(number, check_cancelled)
            except Exception as error:
                errors[number] = error

    if count:
        threads.run(job, count, cycles, n_jobs)
    if errors:
        raise errors[min(errors)]
