"""Fast, exact k-means: a drop-in for scikit-learn's, and a command line."""

import importlib
from typing import TYPE_CHECKING, Any

from centroidal.backends.cpu import thread_limits  # noqa: F401 (it registers the thread pool with threadpoolctl)

if TYPE_CHECKING:
    from centroidal.choosing_k.choice import choose_k
    from centroidal.estimators.bisecting import BisectingKMeans
    from centroidal.estimators.functions import k_means, kmeans_plusplus
    from centroidal.estimators.kmeans import KMeans
    from centroidal.estimators.kmedians import KMedians
    from centroidal.estimators.many import fit_many
    from centroidal.estimators.minibatch import MiniBatchKMeans
    from centroidal.estimators.steps import steps
    from centroidal.io.table import ReadOptions
    from centroidal.quantization.colours import quantize
    from centroidal.tables.fit import cluster_table
    from centroidal.tables.model import load

__all__ = [
    "BisectingKMeans",
    "KMeans",
    "KMedians",
    "MiniBatchKMeans",
    "ReadOptions",
    "choose_k",
    "cluster_table",
    "fit_many",
    "k_means",
    "kmeans_plusplus",
    "load",
    "quantize",
    "steps",
]

# Imported on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "BisectingKMeans": "estimators.bisecting",
    "KMeans": "estimators.kmeans",
    "KMedians": "estimators.kmedians",
    "MiniBatchKMeans": "estimators.minibatch",
    "choose_k": "choosing_k.choice",
    "ReadOptions": "io.table",
    "cluster_table": "tables.fit",
    "fit_many": "estimators.many",
    "k_means": "estimators.functions",
    "kmeans_plusplus": "estimators.functions",
    "load": "tables.model",
    "quantize": "quantization.colours",
    "steps": "estimators.steps",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
