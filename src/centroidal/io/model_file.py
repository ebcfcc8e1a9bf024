"""Writes and reads the model file: one uncompressed .npz with a JSON header, and no pickle."""

import io
import json
import zipfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write
from centroidal.io.faults import parsing
from centroidal.io.model import ARRAYS, Model, check_model, require

FORMAT, VERSION = "centroidal-model", 1
HEADER_FIELDS = ("method", "metric", "parameters", "results", "feature_names", "columns")
#: Parsed JSON is many times the size of its text. This has room for some 200,000 columns.
HEADER_BYTES = 1 << 26


def save_model(path: str | Path, model: Model) -> None:
    """Write the file under exactly this name. An earlier one stays whole until the new one is complete."""
    header = {"format": FORMAT, "version": VERSION} | {name: getattr(model, name) for name in HEADER_FIELDS}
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


def save_centres(path: str | Path, centres: np.ndarray, metric: str = "euclidean", **results: float) -> None:
    """Save bare centres, as for a checkpoint, with any numbers to keep beside them, such as `n_iter`."""
    save_model(
        path, Model(centres, metric=metric, results={k: np.asarray(v).item() for k, v in results.items()})
    )


def load_model(path: str | Path) -> Model:
    """Read and check a model file, in memory proportional to its size."""
    try:
        with blaming(path), zipfile.ZipFile(path) as archive:
            return _read_model(archive, path)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror or error}.") from None


def blaming(path: str | Path) -> AbstractContextManager[None]:
    """Put a fault in this block down to the model file."""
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
