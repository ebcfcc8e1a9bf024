"""Fitted estimators to model files and back."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from centroidal.backends.memory import open_rows
from centroidal.estimators.base import Clusterer
from centroidal.estimators.bisecting import BisectingKMeans
from centroidal.estimators.kmeans import KMeans
from centroidal.estimators.kmedians import KMedians
from centroidal.estimators.minibatch import MiniBatchKMeans
from centroidal.fitting.bisecting import Tree
from centroidal.fitting.minibatch import Batching, Stream
from centroidal.fitting.settings import Settings
from centroidal.model_file import STREAM, TREE, Model, save_model

CLASSES: dict[str, Any] = {
    "minibatch": MiniBatchKMeans,
    "bisecting": BisectingKMeans,
    "medians": KMedians,
    "kmeans": KMeans,
}
#: The fitted attributes that are single numbers, less their final underscore.
RESULTS = ("inertia", "mean_distance", "converged", "n_iter", "n_steps")


def save_estimator(estimator: Clusterer, path: str | Path) -> None:
    """The device is left out, so that a model from a GPU predicts anywhere."""
    check_is_fitted(estimator, "cluster_centers_")
    fitted = {name: _plain(value) for name, value in vars(estimator).items()}
    model = Model(
        np.asarray(estimator.cluster_centers_),
        next(method for method, kind in CLASSES.items() if isinstance(estimator, kind)),
        estimator._metric(),
        {
            name: _plain(value)
            for name, value in estimator.get_params().items()
            if name != "device" and isinstance(_plain(value), str | int | float | None)
        },
        {name: fitted[f"{name}_"] for name in RESULTS if f"{name}_" in fitted},
        list(fitted["feature_names_in_"]) if "feature_names_in_" in fitted else None,
        arrays=_arrays(estimator),
    )
    save_model(path, model)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _arrays(estimator: Any) -> dict[str, np.ndarray]:
    arrays = {}
    if hasattr(estimator, "cluster_sizes_"):
        arrays["sizes"] = np.asarray(estimator.cluster_sizes_, np.int64)
    if np.shape(estimator.init) == np.shape(estimator.cluster_centers_):
        start = estimator.init
        arrays["init"] = np.asarray(start.toarray() if hasattr(start, "toarray") else start, np.float64)
    if hasattr(estimator, "_tree"):
        arrays.update(zip(TREE, estimator._tree, strict=True))
    if hasattr(estimator, "_stream"):
        arrays.update(zip(STREAM, (estimator._stream.weights, estimator._stream.spreads), strict=True))
    return arrays


def to_estimator(model: Model) -> Any:
    """The fitted estimator that a model stands for. Parameters that it does not take raise a ValueError."""
    estimator = _unfitted(model)
    estimator.cluster_centers_, estimator.n_features_in_ = model.centres, model.centres.shape[1]
    vars(estimator).update({f"{name}_": model.results[name] for name in RESULTS if name in model.results})
    if model.feature_names is not None:
        estimator.feature_names_in_ = np.array(model.feature_names, dtype=object)
    if "sizes" in model.arrays:
        estimator.cluster_sizes_ = model.arrays["sizes"]
    if model.method == "bisecting":
        estimator._tree = Tree(*(model.arrays[name] for name in TREE))
    if model.method == "minibatch":
        estimator._stream = _resumed_stream(model, estimator)
    return estimator


def _unfitted(model: Model) -> Any:
    estimator = CLASSES[model.method]()
    given = model.parameters | {"n_clusters": len(model.centres), "metric": model.metric}
    if "init" in model.arrays:
        given["init"] = model.arrays["init"]
    estimator.set_params(**{name: given[name] for name in estimator.get_params() if name in given})
    estimator._validate_params()
    return estimator


def _resumed_stream(model: Model, estimator: MiniBatchKMeans) -> Stream:
    """A stream that starts from the saved centres, with the batches so far counted."""
    steps, centres = int(model.results.get("n_steps", 0)), model.centres.astype(np.float64)
    settings = Settings(len(centres), init=centres, seed=steps)
    stream = Stream(open_rows(centres).shard, settings, Batching(repair=estimator.reassignment_ratio > 0))
    stream.steps, stream.searched = steps, isinstance(estimator.init, str) and estimator.init == "k-means++"
    stream.weights, stream.spreads = (model.arrays[name].astype(np.float64) for name in STREAM)
    return stream
