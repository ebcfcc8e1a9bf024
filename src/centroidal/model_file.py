"""The model file: an uncompressed .npz with a JSON header and no pickle, as docs/model-format.md says."""

import io
import json
import math
import sys
import zipfile
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.errors import InputError
from centroidal.core.methods import METHODS, TREE
from centroidal.fitting.settings import Clustering
from centroidal.io.atomic import atomic_write
from centroidal.io.errors import parsing

FORMAT, VERSION = "centroidal-model", 2
HEADER_FIELDS = ("method", "metric", "parameters", "results", "feature_names", "columns")
#: Parsed JSON is many times the size of its text. This has room for some 200,000 columns.
HEADER_BYTES = 1 << 26
#: Every array beside the centres: whether it holds floats or integers, and what its axes count.
ARRAYS = {
    "sizes": ("i", ("clusters",)),
    "init": ("f", ("clusters", "features")),
    "ranges": ("f", ("ends", "features")),
    "means": ("f", ("clusters", "coordinates")),
    "imputer_means": ("f", ("components", "features")),
    "imputer_shares": ("f", ("components",)),
    "tree_pivots": ("f", ("nodes", "features")),
    "tree_children": ("i", ("nodes",)),
    "tree_clusters": ("i", ("nodes",)),
    "stream_weights": ("f", ("clusters",)),
    "stream_spreads": ("f", ("clusters",)),
}


@dataclass(frozen=True, eq=False)
class Model:
    """Centres, with whatever else is known about their fit."""

    centres: np.ndarray  # (clusters, features), in the units that were clustered
    method: str = "kmeans"
    metric: str = "euclidean"
    parameters: dict[str, Any] = field(default_factory=dict)  # under the estimators' names
    results: dict[str, Any] = field(default_factory=dict)
    feature_names: list[str] | None = None  # of a frame that was clustered as it is
    columns: list[dict[str, Any]] | None = None  # how a table's columns become features
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def results_of(found: Clustering) -> dict[str, Any]:
    """What a model file records of any fit."""
    costs = {"inertia": float(found.inertia), "mean_distance": float(found.mean_distance)}
    return costs | {"converged": bool(found.converged)} | found.counts


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def check_model(model: Model) -> None:
    """Raise a ValueError that names the first part that is wrong."""
    require(model.centres.ndim == 2 and model.centres.size, "the centres are not a matrix")
    _check_values("centres", model.centres, "f")
    _check_header(model)
    _check_arrays(model)
    if METHODS[model.method].arrays == TREE:
        _check_tree(model.arrays["tree_children"], model.arrays["tree_clusters"], len(model.centres))


def _check_header(model: Model) -> None:
    require(isinstance(model.method, str) and model.method in METHODS, "the method is unknown")
    metrics = ("euclidean", "cosine") if "cosine" in METHODS[model.method].features else ("euclidean",)
    require(model.metric in metrics, "the metric does not suit the method")
    require(
        isinstance(model.parameters, dict)
        and all(isinstance(value, str | int | float | None) for value in model.parameters.values()),
        "the parameters are not plain values",
    )
    require(
        isinstance(model.results, dict)
        and all(
            isinstance(value, int | float) and 0 <= value <= sys.float_info.max
            for value in model.results.values()
        ),
        "the results are not numbers of zero or more",
    )
    names = model.feature_names
    require(
        names is None
        or (isinstance(names, list) and [type(name) for name in names] == [str] * model.centres.shape[1]),
        "the feature names do not match the centres",
    )


def _check_arrays(model: Model) -> None:
    for name in METHODS[model.method].arrays:
        require(name in model.arrays, f"{name} is missing")
    lengths = dict(zip(("clusters", "features"), model.centres.shape, strict=True), ends=2)
    lengths["nodes"] = np.size(model.arrays.get("tree_children", ()))
    lengths["components"] = np.size(model.arrays.get("imputer_shares", ()))
    lengths["coordinates"] = np.size(model.arrays.get("means", ())) // len(model.centres)
    for name, array in model.arrays.items():
        kind, axes = ARRAYS[name]
        require(
            array.size and array.shape == tuple(lengths[axis] for axis in axes), f"{name} has the wrong shape"
        )
        _check_values(name, array, kind)


def _check_values(name: str, array: np.ndarray, kind: str) -> None:
    require(array.dtype.kind == kind and array.itemsize in (4, 8), f"{name} has the wrong type")
    # Coordinates are squared when they are used. The arrays with one axis are counts and sums.
    largest = sys.float_info.max if name == "means" else LARGEST_VALUE
    low, high = (-largest, largest) if array.ndim == 2 else (0, math.inf)
    require(low <= float(array.min()) and float(array.max()) < high, f"{name} has a value out of range")


def _check_tree(children: np.ndarray, leaf_clusters: np.ndarray, clusters: int) -> None:
    """Each node but the root has one parent, which comes before it, so every descent ends at a leaf."""
    parents = np.flatnonzero(children)
    paired = np.array_equal(np.sort(children[parents]), np.arange(1, len(children), 2)) and len(children) % 2
    require(paired and (children[parents] > parents).all(), "the tree's nodes do not form a tree")
    require(leaf_clusters.max() < clusters, "the tree names a cluster that has no centre")


def save_model(path: str | Path, model: Model) -> None:
    """Write the file under exactly this name. An earlier one stays whole until the new one is complete."""
    version = 1 if model.columns is None else VERSION  # only the handling of columns needs format 2
    header = {"format": FORMAT, "version": version} | {name: getattr(model, name) for name in HEADER_FIELDS}
    try:
        check_model(model)
        text = json.dumps(header, allow_nan=False).encode()
        require(len(text) <= HEADER_BYTES, "there are too many columns")
    except ValueError as error:
        raise InputError(f"Cannot save the model to {path}: {error}.") from None
    members: dict[str, Any] = {
        "header": np.frombuffer(text, np.uint8),
        "centres": model.centres,
        **model.arrays,
    }
    with atomic_write(path) as file:
        np.savez(file, **members)


def load_model(path: str | Path) -> Model:
    """Read and check a model file, in memory proportional to its size."""
    try:
        with blaming(path), zipfile.ZipFile(path) as archive:
            return _read_model(archive, path)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror or error}.") from None


def blaming(path: str | Path) -> AbstractContextManager[None]:
    """Report an error in this block as damage to the model file."""
    advice = "Give a file written by `fit --model` or `save`."
    return parsing(f"{path} is damaged, or is not a centroidal model", advice)


def _read_model(archive: zipfile.ZipFile, path: str | Path) -> Model:
    members = archive.infolist()
    require(all(entry.compress_type == zipfile.ZIP_STORED for entry in members), "it is compressed")
    claimed = sum(max(entry.file_size, entry.compress_size) for entry in members)
    require(claimed <= Path(path).stat().st_size, "its parts are larger than the file")
    header = _read_header(archive, path)
    arrays = {name: _read_array(archive, name) for name in ARRAYS if f"{name}.npy" in archive.namelist()}
    fields = {name: header[name] for name in HEADER_FIELDS if name in header}
    model = Model(_read_array(archive, "centres"), arrays=arrays, **fields)
    check_model(model)
    return model


def _read_header(archive: zipfile.ZipFile, path: str | Path) -> dict[str, Any]:
    text = _read_array(archive, "header")
    require(text.nbytes <= HEADER_BYTES, "its header is too long")
    header = json.loads(text.tobytes())
    require(isinstance(header, dict) and header.get("format") == FORMAT, "its header is of another format")
    version = header.get("version")
    require(type(version) is int and version >= 1, "it has no version")
    if version > VERSION:
        raise InputError(
            f"{path} has model format {version}, and this centroidal reads up to {VERSION}. Upgrade it."
        )
    return header


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """`numpy.load` would allocate whatever shape the member claims. This takes only the bytes it has."""
    require(f"{name}.npy" in archive.namelist(), f"it has no {name}")
    data = archive.read(f"{name}.npy")
    member = io.BytesIO(data)
    require(np.lib.format.read_magic(member) == (1, 0), f"{name} is not in .npy format 1.0")
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
    require(dtype.kind in "fiu", f"{name} does not hold numbers")
    array = np.frombuffer(data, dtype, offset=member.tell()).reshape(shape, order="F" if by_columns else "C")
    return array.astype(dtype.newbyteorder("="), order="C")
