"""Lets `threadpoolctl.threadpool_limits` limit our thread pool as it does scikit-learn's OpenMP loops.

So a limit for all libraries or for "openmp" binds the thread that set it, and one for "blas" does not.
`import centroidal` runs this module, which must stay quick to import.
"""

import os
import sys
import threading

#: A limit can already be in force only if something else has imported threadpoolctl.
MAY_BE_LIMITED = "threadpoolctl" in sys.modules

import threadpoolctl  # noqa: E402

BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")


class Limit(threading.local):
    threads: int | None = None


class PoolController(threadpoolctl.LibController):
    """threadpoolctl finds a pool by its shared library. Our kernels have none, so NumPy's stands in."""

    user_api = "openmp"
    internal_api = "centroidal"
    filename_prefixes = ("_multiarray_umath",)

    def get_num_threads(self) -> int:
        return limit.threads or os.cpu_count() or 1

    def set_num_threads(self, num_threads: int) -> None:
        limit.threads = num_threads if 0 < num_threads < (os.cpu_count() or 1) else None

    def get_version(self) -> None:
        return None


def find_earlier_limit() -> list[tuple[threadpoolctl.LibController, int]]:
    """The libraries that show a limit from before this import, each with its number of threads.

    Those are the OpenMP runtimes. If none is loaded, a limit for all libraries has reached only BLAS.
    """
    loaded = threadpoolctl.ThreadpoolController()
    libraries = loaded.select(user_api="openmp").lib_controllers
    if not libraries and not any(name in os.environ for name in BLAS_VARIABLES):
        libraries = loaded.select(user_api="blas").lib_controllers
    if not libraries:
        return []
    import joblib
    import psutil

    # Some libraries take only the physical cores unasked. One that is at its default shows there is no limit.
    cores = min(joblib.cpu_count(), psutil.cpu_count(logical=False) or 1)
    found = [(library, library.num_threads or cores) for library in libraries]
    return found if all(threads < cores for _, threads in found) else []


def thread_limit() -> int | None:
    """The most threads that threadpoolctl allows the calling thread to use, if it sets a limit."""
    if limit.threads:
        return limit.threads
    if any(library.num_threads != threads for library, threads in earlier_limit):
        earlier_limit.clear()  # its block has ended
    return max((threads for _, threads in earlier_limit), default=None)


limit = Limit()
earlier_limit = find_earlier_limit() if MAY_BE_LIMITED else []
threadpoolctl.register(PoolController)
