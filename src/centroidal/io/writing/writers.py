"""One writer for each table format. Each takes the labelled table and an open file."""

import codecs
import io
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.reading import spelling
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.spool import spool_folder
from centroidal.io.table import Dialect, Table

FORMULA_START = r"^(?:\s*[=+@-]\s*\S|[\t\r])"
SHEET_CELL_LENGTH = 32_767
# Text is rendered about this many cells at a time and written by Python, which reports a full disk.
RENDERED_CELLS = 1_000_000
TIME_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}


class Labelled(NamedTuple):
    """A table in chunks, with the cluster and the distance of each row."""

    first: Table
    read_chunks: Callable[[], Iterator[Table]]
    clusters: np.ndarray
    distances: np.ndarray

    @property
    def added_names(self) -> tuple[str, str]:
        """`cluster` and `distance`, numbered from 2 if the table has a column of either name."""
        frame = self.first.frame
        taken = set() if frame is None else {name.casefold() for name in frame.columns}
        names, repeat = ("cluster", "distance"), 1
        while taken.intersection(names):
            repeat += 1
            names = (f"cluster_{repeat}", f"distance_{repeat}")
        return names

    @property
    def header(self) -> list[str]:
        return [*(self.first.header or self.first.cells.columns), *self.added_names]

    def chunks(self) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Yield each chunk with its added columns, which are null for the rows that have no cluster."""
        start = 0
        for table in self.read_chunks():
            rows = slice(start, start + len(table))
            clusters = pl.Series(self.clusters[rows], dtype=pl.Int32).replace(-1, None)
            distances = pl.Series(self.distances[rows], nan_to_null=True)
            yield table, pl.DataFrame(dict(zip(self.added_names, (clusters, distances), strict=True)))
            start = rows.stop

    def typed_frames(self) -> Iterator[pl.DataFrame]:
        """Yield each chunk for a format with types. A text file's columns of numbers become numbers."""
        types = {} if self.first.dialect is None else _find_number_types(self.read_chunks())
        for table, added in self.chunks():
            decimal = NumberReader(table).decimal if types else None
            numbers = [
                _lossless_numbers(table.cells[name], decimal).cast(dtype) for name, dtype in types.items()
            ]
            yield table.cells.with_columns(numbers).hstack(added)


def write_delimited(labelled: Labelled, file: BinaryIO, tabs: bool = False) -> None:
    """Write CSV or TSV in the dialect that the table was read in."""
    first = labelled.first
    dialect = first.dialect or Dialect()
    separator = "\t" if tabs else dialect.separator.replace("\t", ",").replace(" ", ",")
    has_decimal_comma = first.dialect is not None and NumberReader(first).decimal == ","

    def write_rows(frame: pl.DataFrame) -> None:
        for rows in frame.iter_slices(RENDERED_CELLS // frame.width + 1):
            text = io.BytesIO()
            rows.write_csv(text, include_header=False, separator=separator, line_terminator=dialect.line_end)
            file.write(text.getbuffer())

    if dialect.byte_order_mark:
        file.write(codecs.BOM_UTF8)
    if first.header != () or first.dialect is None:
        write_rows(_defuse(pl.Series(labelled.header)).replace("", None).to_frame().transpose())
    for table, added in labelled.chunks():
        columns = [
            cells if cells.name in table.plain_numbers else _defuse(_flatten(cells)) for cells in table.cells
        ]
        if has_decimal_comma:
            added = added.select(pl.all().cast(pl.String).str.replace(".", ",", literal=True))
        write_rows(pl.DataFrame([*columns, *added]))


def write_parquet(labelled: Labelled, file: BinaryIO) -> None:
    """Write Parquet. A file cannot be added to, so several chunks are stored apart and streamed into one."""
    if len(labelled.first) == len(labelled.clusters):
        buffer = io.BytesIO()
        next(labelled.typed_frames()).write_parquet(buffer)
        file.write(buffer.getbuffer())
        return
    with tempfile.TemporaryDirectory(dir=spool_folder(), ignore_cleanup_errors=True) as folder:
        parts = []
        for number, frame in enumerate(labelled.typed_frames()):
            path = Path(folder) / f"{number}.arrow"
            frame.write_ipc(path)
            parts.append(pl.scan_ipc(path, glob=False))
        pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(file)


def write_json_lines(labelled: Labelled, file: BinaryIO) -> None:
    for frame in labelled.typed_frames():
        for rows in frame.iter_slices(RENDERED_CELLS // frame.width + 1):
            file.write(rows.with_columns(pl.col(pl.Binary).bin.encode("hex")).write_ndjson().encode())


def write_workbook(labelled: Labelled, file: BinaryIO) -> None:
    """Write one sheet. Text is always stored as text, never as a formula or a link."""
    import xlsxwriter

    buffer = io.BytesIO()
    settings = {
        "constant_memory": True,
        "remove_timezone": True,
        "nan_inf_to_errors": True,
        "use_zip64": True,
    }
    # XlsxWriter leaves its temporary files behind if it is interrupted.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        xlsxwriter.Workbook(buffer, settings | {"tmpdir": folder}) as book,
    ):
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        styles = {kind: book.add_format({"num_format": pattern}) for kind, pattern in TIME_FORMATS.items()}
        sheet.set_column(0, len(labelled.header) - 1, 18)  # wide enough for a date and time
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, labelled.header, book.add_format({"bold": True}))
        start = 1
        for table, added in labelled.chunks():
            decimal = NumberReader(table).decimal
            columns = [_sheet_cells(table, cells, decimal) for cells in table.cells]
            columns += [cells.to_list() for cells in added]
            column_styles = [styles.get(kind.base_type()) for kind in table.cells.dtypes + added.dtypes]
            for row, cells in enumerate(zip(*columns, strict=True), start):
                for column, cell in enumerate(cells):
                    sheet.write(row, column, cell, column_styles[column])
            start += len(table)
    file.write(buffer.getbuffer())


WRITERS: dict[str, Callable[[Labelled, BinaryIO], None]] = {
    "csv": write_delimited,
    "tsv": partial(write_delimited, tabs=True),
    "parquet": write_parquet,
    "jsonl": write_json_lines,
    "xlsx": write_workbook,
}


def _flatten(cells: pl.Series) -> pl.Series:
    """Turn into text what a flat file has no type for. Lists and records become JSON."""
    if cells.dtype.is_nested():
        texts = [None if cell is None else json.dumps(cell, default=str) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, dtype=pl.String)
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


def _defuse(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    if cells.dtype != pl.String:
        return cells
    suspects = cells.str.contains(FORMULA_START).arg_true()
    suspects = suspects.filter(~cells.gather(suspects).str.contains(r"^-[0-9.,]+$"))  # the common case
    text = spelling.tidy(cells.gather(suspects))
    formulas = suspects.filter(text.is_not_null() & ~spelling.looks_numeric(text))
    return cells.clone().scatter(formulas, "'" + cells.gather(formulas)) if len(formulas) else cells


def _lossless_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """The text cells that lose nothing as numbers: not 007, a 16-digit card number, or $5."""
    pattern = rf"^\s*-?(?:0|[1-9][0-9]{{0,14}})(?:[{decimal or '.'}][0-9]+)?(?:[eE][+-]?[0-9]{{1,2}})?\s*$"
    text = cells.set(~cells.str.contains(pattern).fill_null(False), None)
    return text.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64)


def _find_number_types(chunks: Iterator[Table]) -> dict[str, type[pl.DataType]]:
    """Find the columns of text that lose nothing as numbers in any chunk, and the type that holds each."""
    types: dict[str, type[pl.DataType]] = {}
    text_columns = set()
    for table in chunks:
        decimal = NumberReader(table).decimal
        for cells in table.cells.select(pl.col(pl.String)):
            if cells.name in text_columns:
                continue
            numbers = _lossless_numbers(cells, decimal)
            if spelling.tidy(cells.filter(numbers.is_null())).count():
                text_columns.add(cells.name)
            elif cells.cast(pl.Int64, strict=False).count() < numbers.count():
                types[cells.name] = pl.Float64
            elif numbers.count():
                types.setdefault(cells.name, pl.Int64)
    return {name: dtype for name, dtype in types.items() if name not in text_columns}


def _sheet_cells(table: Table, cells: pl.Series, decimal: str | None) -> list[object]:
    if cells.dtype == pl.Duration:
        return cells.dt.total_days(fractional=True).to_list()
    cells = _flatten(cells)
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 1e15).any():
        cells = cells.cast(pl.String)  # a sheet keeps 15 digits
    if cells.dtype != pl.String:
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).to_list()
    too_long = (cells.str.len_chars() > SHEET_CELL_LENGTH).arg_true()
    if len(too_long):
        raise InputError(
            f"{table.where(cells.name, too_long[0])}: a sheet's cell holds {SHEET_CELL_LENGTH:,} "
            "characters at most. Write .csv or .parquet instead."
        )
    numbers = _lossless_numbers(cells, decimal) if table.dialect else table.stored_numbers.get(cells.name)
    if numbers is None:
        return cells.to_list()
    return [text if number is None else number for text, number in zip(cells, numbers, strict=True)]
