"""Reads a table from a file or from standard input, in the format that its name gives."""

import gzip
import io
import json
import sys
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.errors import parsing
from centroidal.io.formats import format_of
from centroidal.io.table import ReadOptions, Table, as_table

GZIP_MAGIC = b"\x1f\x8b"
LAYOUT = ("separator", "header", "header_row")
OPTIONS_WITHOUT_USE: dict[str | None, tuple[str, ...]] = {
    **dict.fromkeys(("xlsx", "other workbook"), ("separator", "encoding")),
    **dict.fromkeys(("jsonl", "json"), LAYOUT),
    "parquet": (*LAYOUT, "encoding"),
    "npy": (*LAYOUT, "encoding", "decimal"),
}


def read_table(source: str | Path, options: ReadOptions | None = None) -> Table:
    """Read `source`, or standard input for "-". A name of no known format is read as delimited text."""
    options = options or ReadOptions()
    check_options(source, options)
    return _read(source, _name_of(source), options)


def _name_of(source: str | Path) -> str:
    return "standard input" if str(source) == "-" else str(source)


def check_options(source: str | Path, options: ReadOptions) -> None:
    """Refuse an option that has no meaning for the file's format."""
    name, kind = _name_of(source), format_of(source)[0]
    if options.sheet is not None and kind not in ("xlsx", "other workbook"):
        raise InputError(f"--sheet is for workbooks, and {name} is not one. Leave it out.")
    for option in OPTIONS_WITHOUT_USE.get(kind, ()):
        if (value := getattr(options, option)) is not None:
            flag = "no-header" if value is False else option.replace("_", "-")
            raise InputError(f"--{flag} has no meaning for a file such as {name}. Leave it out.")


def _read(source: str | Path, name: str, options: ReadOptions) -> Table:
    kind, gzipped = format_of(source)
    try:
        if kind == "npy" and gzipped:
            raise InputError(f"{name} is compressed, and a matrix is read where it lies. Unpack it first.")
        if kind == "npy":
            return _read_matrix(name)
        if kind in ("xlsx", "other workbook"):
            from centroidal.io.reading.workbook import read_workbook

            return read_workbook(_read_bytes(source), name, options)
        if kind == "parquet":
            return replace(_read_parquet(_read_bytes(source), name), decimal=options.decimal)
        if kind in ("jsonl", "json"):
            from centroidal.io.reading.json_lines import read_json_lines

            return read_json_lines(_read_bytes(source), name, options)
        from centroidal.io.reading.delimited import read_delimited

        return read_delimited(_read_bytes(source), name, options)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def _read_bytes(source: str | Path) -> bytes:
    data = sys.stdin.buffer.read() if str(source) == "-" else Path(source).read_bytes()
    with parsing(f"{source} is damaged or cut short", "Copy or export it again."):
        return gzip.decompress(data) if data.startswith(GZIP_MAGIC) else data


def _read_matrix(path: str) -> Table:
    with (
        parsing(f"{path} is not a .npy matrix of numbers", "Save one with numpy.save."),
        np.errstate(over="raise"),
    ):
        return as_table(np.lib.format.open_memmap(path, mode="r"), path)


def parsing_parquet(name: str | Path) -> AbstractContextManager[None]:
    return parsing(f"{name} cannot be read as Parquet", "Export it again.")


def _read_parquet(data: bytes, name: str) -> Table:
    import polars as pl

    with parsing_parquet(name):
        return replace(as_table(pl.read_parquet(data), name), declared_index=parquet_index(io.BytesIO(data)))


def parquet_index(source: Path | io.BytesIO) -> tuple[str, ...]:
    """The columns in which pandas or Dask stored a frame's index, by the file's metadata."""
    import polars as pl

    with (
        source.open("rb") if isinstance(source, Path) else source as file
    ):  # a name could be taken for a glob
        metadata = pl.read_parquet_metadata(file)
    try:
        # A range is described in the metadata, and has no column.
        return tuple(
            name for name in json.loads(metadata["pandas"])["index_columns"] if isinstance(name, str)
        )
    except (KeyError, TypeError, ValueError):
        return ()
