"""Reads a whole table from a file or from standard input, in the format that its content shows."""

import gzip
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.errors import parsing
from centroidal.io.reading.sniff import GZIP_MAGIC, check_options, reading, sniff, sniff_file, unpacking
from centroidal.io.table import ReadOptions, Table, as_table


def read_table(source: str | Path, options: ReadOptions | None = None) -> Table:
    """Read `source`, or standard input for "-"."""
    options, path, is_input = options or ReadOptions(), Path(source), str(source) == "-"
    name = "standard input" if is_input else str(source)
    with reading(name):
        if not is_input and path.is_file() and sniff_file(path) == ("npy", False):
            check_options(name, "npy", options)
            return _map_matrix(name)
        data = sys.stdin.buffer.read() if is_input else path.read_bytes()
    with unpacking(name):
        data = gzip.decompress(data) if data.startswith(GZIP_MAGIC) else data
    kind = sniff(data, name)
    check_options(name, kind, options)
    if kind == "npy":
        raise InputError(f"{name} is a matrix, which is read where it lies. Give it as a plain file.")

    from centroidal.io.reading.totals import TotalsSearch  # a matrix needs no Polars
    from centroidal.io.reading.vectors import parse_vectors

    table = parse_vectors(_parse(data, kind, name, options))
    return table if kind in ("parquet", "arff") else TotalsSearch.of(table).find([table]).mark(table)


def _parse(data: bytes, kind: str, name: str, options: ReadOptions) -> Table:
    if kind == "workbook":
        from centroidal.io.reading.workbook import read_workbook

        return read_workbook(data, name, options)
    if kind == "parquet":
        from centroidal.io.reading.parquet import ParquetFile

        file = ParquetFile.open(data, name)
        return replace(file.read(0, file.rows), decimal=options.decimal)
    if kind == "json":
        from centroidal.io.reading.json_lines import read_json_lines

        return read_json_lines(data, name, options)
    if kind == "arff":
        from centroidal.io.reading.arff import read_arff

        return read_arff(data, name, options)
    from centroidal.io.reading.delimited import read_delimited

    return read_delimited(data, name, options)


def _map_matrix(path: str) -> Table:
    with (
        parsing(f"{path} is not a .npy matrix of numbers", "Save one with numpy.save."),
        np.errstate(over="raise"),
    ):
        return as_table(np.lib.format.open_memmap(path, mode="r"), path)
