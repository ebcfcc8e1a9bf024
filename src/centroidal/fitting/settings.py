"""What a fit is asked to do, and what it gives back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

EFFORTS = ("auto", "plain", "fast", "balanced", "best")
METRICS = ("euclidean", "cosine")
Init = str | np.ndarray | Callable[[Any, int], np.ndarray]  # a callable gets the shard and the count


class Settings(NamedTuple):
    clusters: int
    init: Init = "k-means++"
    restarts: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    seed: int | None = None
    n_jobs: int | None = None
    track_costs: bool = False
    effort: str = "auto"
    metric: str = "euclidean"
    size_min: int | None = None
    size_max: int | None = None
    medians: bool = False
    memory: int | str | None = None  # the budget for rows that are mapped from a file, or go to a GPU
    device: str | None = None  # None is where the rows are
    keep_numbers: bool = True  # whether the clusters of a search take the numbers of given centres

    @property
    def limited(self) -> bool:
        return self.size_min is not None or self.size_max is not None

    @property
    def chosen_effort(self) -> str:
        """A given or random start means exactly what it says, and the search knows only squared distances."""
        if self.effort != "auto":
            return self.effort
        return (
            "balanced"
            if isinstance(self.init, str) and self.init == "k-means++" and not self.medians
            else "plain"
        )


class Clustering(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    inertia: float
    mean_distance: float
    sizes: np.ndarray
    converged: bool
    history: dict[str, np.ndarray]  # a value for each round

    @property
    def rounds(self) -> int:
        return len(self.history["moved"])
