"""Fitted estimators to model files and back."""

from __future__ import annotations

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils.validation import check_is_fitted

from centroidal.core.errors import InputError
from centroidal.core.methods import METHODS
from centroidal.model_file import Model, save_model

if TYPE_CHECKING:
    from centroidal.estimators.base import Clusterer

#: The fitted attributes that are single numbers, less their final underscore.
RESULTS = ("inertia", "mean_distance", "converged", "n_iter", "n_steps")


def save_estimator(estimator: Clusterer, path: str | Path) -> None:
    """The device is left out, so that a model from a GPU predicts anywhere."""
    check_is_fitted(estimator, "cluster_centers_")
    fitted, given = vars(estimator), {name: _plain(value) for name, value in estimator.get_params().items()}
    given.pop("device", None)
    parameters = {name: value for name, value in given.items() if isinstance(value, str | int | float | None)}
    results = {name: _plain(fitted[f"{name}_"]) for name in RESULTS if f"{name}_" in fitted}
    names = list(fitted["feature_names_in_"]) if "feature_names_in_" in fitted else None
    centres, method, metric = np.asarray(estimator.cluster_centers_), estimator._method, estimator._metric()
    save_model(path, Model(centres, method, metric, parameters, results, names, arrays=_arrays(estimator)))


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _arrays(estimator: Clusterer) -> dict[str, np.ndarray]:
    arrays = {}
    if hasattr(estimator, "cluster_sizes_"):
        arrays["sizes"] = np.asarray(estimator.cluster_sizes_, np.int64)
    if np.shape(estimator.init) == np.shape(estimator.cluster_centers_):
        start = estimator.init
        arrays["init"] = np.asarray(start.toarray() if hasattr(start, "toarray") else start, np.float64)
    return arrays | estimator._save_state()


def to_estimator(model: Model) -> Clusterer:
    """The fitted estimator that a model stands for. Parameters that it does not take raise a ValueError."""
    estimator = _unfitted(model)
    estimator.cluster_centers_, estimator.n_features_in_ = model.centres, model.centres.shape[1]
    estimator.__dict__.update({f"{name}_": model.results[name] for name in RESULTS if name in model.results})
    if model.feature_names is not None:
        estimator.feature_names_in_ = np.array(model.feature_names, dtype=object)
    if "sizes" in model.arrays:
        estimator.cluster_sizes_ = model.arrays["sizes"]
    estimator._load_state(model.arrays)
    return estimator


def _unfitted(model: Model) -> Clusterer:
    estimator = pkgutil.resolve_name(METHODS[model.method].estimator)()
    given = model.parameters | {"n_clusters": len(model.centres), "metric": model.metric}
    if "init" in model.arrays:
        given["init"] = model.arrays["init"]
    estimator.set_params(**{name: given[name] for name in estimator.get_params() if name in given})
    try:
        estimator._check_parameters()
    except InputError as error:  # the file is wrong, not the caller
        raise ValueError(str(error)) from None
    return estimator
