"""What the CPU's dense and sparse shards have in common."""

from collections.abc import Callable

import numpy as np

from centroidal.backends.cpu import threads
from centroidal.backends.cpu.kernels.measure import map_labels
from centroidal.backends.cpu.threads import T
from centroidal.core.local_shard import LocalShard


class CpuShard(LocalShard):
    def run(self, job: Callable[[np.ndarray], T], tasks: int, cycles: float) -> list[T]:
        """Run a kernel on the thread pool, and return what each thread gave."""

        # Kernels read the matrix by address, so a thread that outlasts a Ctrl-C must keep it alive.
        def run_job(counters: np.ndarray, thread: int, keep_alive: LocalShard = self) -> T:
            return job(counters)

        return threads.run(run_job, tasks, cycles, self.n_jobs)

    def permute_labels(self, new_labels: np.ndarray) -> None:
        map_labels(self.labels(), new_labels)
