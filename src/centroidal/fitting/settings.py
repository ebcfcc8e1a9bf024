"""What a fit is asked to do, and what it gives back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from centroidal.core.lloyd import Iteration
from centroidal.core.methods import METHODS
from centroidal.search.starts import Init, is_plusplus

#: Called after each iteration, with its number within the present start, and the scale of the weights.
IterationCallback = Callable[[int, Iteration, float], None]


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
    method: str = "kmeans"
    memory: int | str | None = None  # the budget for rows that are mapped from a file, or go to a GPU
    device: str | None = None  # None is where the rows are
    keep_numbers: bool = True  # whether the clusters of a search take the numbers of given centres
    options: tuple[Any, ...] = ()  # that only this method has: a named tuple from the module of its fit

    @property
    def medians(self) -> bool:
        """Whether the cost is the sum of plain distances."""
        return self.method == "medians"

    @property
    def limited(self) -> bool:
        return self.size_min is not None or self.size_max is not None

    @property
    def chosen_effort(self) -> str:
        """A given or random start means exactly what it says."""
        if self.effort != "auto":
            return self.effort
        return "balanced" if is_plusplus(self.init) and "search" in METHODS[self.method].features else "plain"


class Clustering(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    inertia: float
    mean_distance: float
    sizes: np.ndarray
    converged: bool
    history: dict[str, np.ndarray]  # a value for each iteration
    counts: dict[str, int]  # "n_iter" and "n_steps", where the method has them
    arrays: dict[str, np.ndarray]  # those that the table of methods says a model file holds


class Callbacks(NamedTuple):
    log: Callable[[str], None] = lambda _: None  # takes a line on what a method without iterations has done
    on_iteration: IterationCallback | None = None
