"""How a table is to be fitted: the options, those that do not combine, and the engine's settings for them."""

import math
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import numpy as np

from centroidal.backends.devices import placed, wants_gpu
from centroidal.core.errors import InputError
from centroidal.fitting.settings import EFFORTS, METRICS, Init, Settings
from centroidal.model_file import METHODS

NAMED_STARTS = ("k-means++", "random")
SMALLEST = {"k": 1, "seed": 0, "size_min": 0, "size_max": 1, "n_init": 1, "max_iter": 1, "n_jobs": 1}


class Defaults(NamedTuple):
    max_iter: int
    tol: float
    seeded_restarts: int
    random_restarts: int


#: Those of each method's estimator, which cannot be asked without importing scikit-learn.
DEFAULTS = {
    "kmeans": Defaults(300, 1e-4, 1, 10),
    "minibatch": Defaults(100, 0.0, 1, 3),
    "bisecting": Defaults(300, 1e-4, 1, 1),
    "medians": Defaults(300, 1e-6, 3, 10),
}


@dataclass(frozen=True)
class FitOptions:
    """The flags of `centroidal fit`. None leaves the choice to the data or the method."""

    k: int | None = None
    seed: int = 0
    method: str = "kmeans"
    effort: str = "auto"
    metric: str = "euclidean"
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
        for name, known in (("method", METHODS), ("effort", EFFORTS), ("metric", METRICS)):
            if (value := getattr(self, name)) not in known:
                raise InputError(f"--{name} takes one of {', '.join(known)}, not {value!r}.")
        for name, smallest in SMALLEST.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= smallest):
                raise InputError(f"{name} must be a whole number of {smallest} or more, not {value!r}.")
        if self.tol is not None and not 0 <= self.tol < math.inf:
            raise InputError(f"--tol must be a number of 0 or more, not {self.tol!r}.")
        if self.start_file and not self.start_file.exists():
            raise InputError(f"--init takes k-means++, random or a model file, and there is no {self.init}.")
        if self.limit_flag and self.k is None and not self.start_file:
            raise InputError(f"{self.limit_flag} needs -k: the choice of k takes no account of size limits.")
        self._check_combination()
        check_present(self.device)

    def _check_combination(self) -> None:
        method, variant = f"--method {self.method}", self.method != "kmeans"
        efforts = ("auto", "plain") if self.method == "medians" else ("auto",)
        refuse_clashes(
            (variant and self.effort not in efforts, method, f"--effort {self.effort}"),
            (variant and self.metric != "euclidean", method, f"--metric {self.metric}"),
            (variant and self.limit_flag, method, self.limit_flag),
            (self.gpu and variant, f"--device {self.device}", method),
            (self.gpu and self.limit_flag, f"--device {self.device}", self.limit_flag),
            (self.method == "bisecting" and self.init is not None, method, "--init"),
            (self.start_file and self.n_init not in (None, 1), "--init MODEL", f"--n-init {self.n_init}"),
        )

    def check_weight(self, column: str | None) -> None:
        refuse_clashes((column and self.limit_flag, "--weight", self.limit_flag))

    @property
    def tunes_nothing(self) -> bool:
        """Whether all is at its default, but for what `choose_k` takes too."""
        return self == FitOptions(seed=self.seed, metric=self.metric, n_jobs=self.n_jobs, memory=self.memory)

    @property
    def gpu(self) -> str | None:
        return gpu_named(self.device)

    @property
    def limit_flag(self) -> str:
        """The flag of a size limit that is set, or nothing."""
        return "--size-min" if self.size_min is not None else "--size-max" * (self.size_max is not None)

    @property
    def start_file(self) -> Path | None:
        return None if self.init is None or self.init in NAMED_STARTS else Path(self.init)

    def settings(self, clusters: int, start: Init | None = None) -> Settings:
        """`start` is the centres from `start_file`, if there is one."""
        defaults = DEFAULTS[self.method]
        restarts = defaults.random_restarts if self.init == "random" else defaults.seeded_restarts
        return Settings(
            int(clusters),
            str(self.init or "k-means++") if start is None else start,
            int(self.n_init or (restarts if start is None else 1)),
            int(self.max_iter or defaults.max_iter),
            float(defaults.tol if self.tol is None else self.tol),
            None if self.seed is None else int(self.seed),
            self.n_jobs,
            effort=self.effort,
            metric=self.metric,
            size_min=None if self.size_min is None else int(self.size_min),
            size_max=None if self.size_max is None else int(self.size_max),
            medians=self.method == "medians",
            memory=self.memory,
            device=self.gpu,
        )


def gpu_named(device: str) -> str | None:
    """The engine's `device`: a GPU's name, or None for the CPU."""
    return str(device) if wants_gpu(None, str(device)) else None


def check_present(device: str) -> None:
    """Refuse a GPU that is not there, before any data is read."""
    placed(np.zeros((1, 1)), gpu_named(device))


def refuse_clashes(*clashes: tuple[object, str, str]) -> None:
    for clash, first, second in clashes:
        if clash:
            raise InputError(f"Cannot combine {first} with {second}. Leave out one of them.")
