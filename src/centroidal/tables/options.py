"""How a table is to be fitted: the options, those that do not combine, and the engine's settings for them."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import get_args

import numpy as np

from centroidal.backends.devices import to_device, wants_gpu
from centroidal.core.errors import InputError
from centroidal.core.methods import (
    METHODS,
    Effort,
    Feature,
    MethodName,
    Metric,
    NamedInit,
    check_features,
    conflict_error,
)
from centroidal.core.options import option
from centroidal.core.parameters import check_parameter, draw_seed
from centroidal.fitting.settings import Settings
from centroidal.search.starts import Init

#: The options that have a parameter's values, each with that parameter's name.
PARAMETERS = {"k": "n_clusters", "seed": "random_state"} | {
    name: name
    for name in ("method", "effort", "metric", "size_min", "size_max", "n_init", "max_iter", "tol", "n_jobs")
}
REQUIRED = ("method", "effort", "metric")


@dataclass(frozen=True)
class FitOptions:
    """The flags of `centroidal fit`. None leaves the choice to the data or the method."""

    k: int | range | None = None
    seed: int = 0
    method: MethodName = "kmeans"
    effort: Effort = "auto"
    metric: Metric = "euclidean"
    size_min: int | None = None
    size_max: int | None = None
    init: str | Path | None = None  # a named start, or a model file
    n_init: int | None = None
    max_iter: int | None = None
    tol: float | None = None
    n_jobs: int | None = None
    memory: str | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name, parameter in PARAMETERS.items():
            value = getattr(self, name)
            if not (isinstance(value, range) and name == "k") and (value is not None or name in REQUIRED):
                check_parameter(parameter, value, option(name))
        if self.start_file and not self.start_file.exists():
            raise InputError(
                f"{option('init')} takes k-means++, random or a model file, and there is no {self.init}."
            )
        if self.size_limit and not (self.start_file or isinstance(self.k, Integral)):
            raise InputError(
                f"{self.size_limit} needs one {option('k')}: the choice of k takes no account of size limits."
            )
        self.check_weight(None)
        if self.start_file and self.n_init not in (None, 1):
            raise conflict_error(option("init", str(self.init)), option("n_init", self.n_init))
        check_present(self.device)

    def check_weight(self, column: str | None) -> None:
        """Refuse options that do not combine, with each other or with a column of weights."""
        effort: Feature = "plain" if self.effort == "plain" else "search"
        asked: dict[Feature, str | None] = {
            "gpu": option("device", self.device) if self.gpu else None,
            "method": option("method", self.method),
            effort: None if self.effort == "auto" else option("effort", self.effort),
            "cosine": option("metric", "cosine") if self.metric == "cosine" else None,
            "weights": option("weight") if column else None,
            "size_limits": self.size_limit,
            "init": None if self.init is None else option("init"),
        }
        check_features(self.method, asked)

    @property
    def tunes_nothing(self) -> bool:
        """Whether all is at its default, but for what `choose_k` takes too."""
        return self == FitOptions(
            self.k, seed=self.seed, metric=self.metric, n_jobs=self.n_jobs, memory=self.memory
        )

    @property
    def gpu(self) -> str | None:
        return gpu_named(self.device)

    @property
    def size_limit(self) -> str | None:
        """The name of a size limit that is set."""
        if self.size_min is not None:
            return option("size_min")
        return None if self.size_max is None else option("size_max")

    @property
    def start_file(self) -> Path | None:
        return None if self.init is None or self.init in get_args(NamedInit) else Path(self.init)

    def settings(self, clusters: int, start: Init | None = None) -> Settings:
        """`start` is the centres from `start_file`, if there is one."""
        defaults = METHODS[self.method]
        init = str(self.init or "k-means++") if start is None else start
        return Settings(
            int(clusters),
            init,
            int(self.n_init) if isinstance(self.n_init, Integral) else defaults.count_starts(init),
            int(self.max_iter or defaults.max_iter),
            float(defaults.tol if self.tol is None else self.tol),
            draw_seed(self.seed),
            self.n_jobs,
            effort=self.effort,
            metric=self.metric,
            size_min=None if self.size_min is None else int(self.size_min),
            size_max=None if self.size_max is None else int(self.size_max),
            method=self.method,
            memory=self.memory,
            device=self.gpu,
        )


def gpu_named(device: str) -> str | None:
    """The engine's `device`: a GPU's name, or None for the CPU."""
    return str(device) if wants_gpu(None, str(device)) else None


def check_present(device: str) -> None:
    """Refuse a GPU that is not there, before any data is read."""
    to_device(np.zeros((1, 1)), gpu_named(device))
