"""Numbered tasks that spend their time in kernels, side by side, with errors in a fixed order."""

import functools
from collections.abc import Callable

from centroidal.backends.cpu.threads import run_side_by_side

#: Takes the task's number, and a function to call between its steps, which raises after Ctrl-C.
Task = Callable[[int, Callable[[], None]], None]


class TaskCancelledError(Exception):
    """Ends a task whose caller has stopped waiting."""


def run_tasks(task: Task, count: int, n_jobs: int | None) -> None:
    """Run the tasks. If any fail, raise the error of the lowest, whatever the threads."""
    errors: list[tuple[int, Exception]] = []

    def run_one(number: int, is_cancelled: Callable[[], bool]) -> None:
        def check_cancelled() -> None:
            if is_cancelled():
                raise TaskCancelledError

        if all(number < failed for failed, _ in errors):
            try:
                task(number, check_cancelled)
            except Exception as error:
                errors.append((number, error))

    if count:
        run_side_by_side([functools.partial(run_one, number) for number in range(count)], n_jobs)
    if errors:
        raise min(errors)[1]
