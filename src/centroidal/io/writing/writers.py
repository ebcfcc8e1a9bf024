"""One writer for each table format. Each takes the table, the added columns and an open file."""

import codecs
import io
import itertools
import json
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.errors import parsing
from centroidal.io.reading import spelling
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.spool import spool_folder
from centroidal.io.table import Dialect, Table

FORMULA_START = r"^(?:\s*[=+@-]\s*\S|[\t\r])"
SHEET_CELL_LENGTH = 32_767
# Text is rendered in blocks of about this many cells and written by Python, which reports a full disk.
BLOCK_CELLS = 1_000_000


def added_columns(names: tuple[str, str], clusters: np.ndarray, distances: np.ndarray) -> pl.DataFrame:
    """The cluster and distance columns, null for the rows that have no cluster."""
    return pl.DataFrame(
        [pl.Series(names[0], clusters).replace(-1, None), pl.Series(names[1], distances, nan_to_null=True)]
    )


def write_delimited(
    table: Table, added: pl.DataFrame, file: BinaryIO, tabs: bool = False, top: bool = True
) -> None:
    """Write CSV or TSV in the dialect that the table was read in."""
    dialect = table.dialect or Dialect()
    separator = "\t" if tabs else dialect.separator.replace("\t", ",").replace(" ", ",")
    columns = [
        cells if cells.name in table.plain_numbers else _defuse(_flatten(cells)) for cells in table.cells
    ]
    if table.dialect is not None and NumberReader(table).decimal == ",":
        added = added.select(pl.all().cast(pl.String).str.replace(".", ",", literal=True))
    blocks = list(pl.DataFrame([*columns, *added]).iter_slices(BLOCK_CELLS // len(columns) + 1))
    if top and (table.header != () or table.dialect is None):
        blocks.insert(0, _defuse(pl.Series(_header(table, added))).replace("", None).to_frame().transpose())
    if top and dialect.byte_order_mark:
        file.write(codecs.BOM_UTF8)
    for block in blocks:
        buffer = io.BytesIO()
        block.write_csv(buffer, include_header=False, separator=separator, line_terminator=dialect.line_end)
        file.write(buffer.getbuffer())


def write_parquet(table: Table, added: pl.DataFrame, file: BinaryIO) -> None:
    buffer = io.BytesIO()
    _typed(table).hstack(added).write_parquet(buffer)
    file.write(buffer.getbuffer())


def write_json_lines(table: Table, added: pl.DataFrame, file: BinaryIO) -> None:
    frame = _typed(table).hstack(added).with_columns(pl.col(pl.Binary).bin.encode("hex"))
    for block in frame.iter_slices(BLOCK_CELLS // frame.width + 1):
        file.write(block.write_ndjson().encode())


def write_workbook(table: Table, added: pl.DataFrame, file: BinaryIO) -> None:
    """Write one sheet. Text is always stored as text, never as a formula or a link."""
    import xlsxwriter

    decimal = NumberReader(table).decimal
    columns = [_sheet_cells(table, cells, decimal) for cells in table.cells] + [c.to_list() for c in added]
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
        patterns = {
            pl.Date: "yyyy-mm-dd",
            pl.Datetime: "yyyy-mm-dd hh:mm:ss",
            pl.Time: "hh:mm:ss",
            pl.Duration: "[h]:mm:ss",
        }
        styles = {kind: book.add_format({"num_format": pattern}) for kind, pattern in patterns.items()}
        column_styles = [styles.get(kind.base_type()) for kind in table.cells.dtypes + added.dtypes]
        sheet.set_column(0, len(columns) - 1, 18)  # wide enough for a date and time
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, _header(table, added), book.add_format({"bold": True}))
        for row, cells in enumerate(zip(*columns, strict=True), start=1):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell, column_styles[column])
    file.write(buffer.getbuffer())


def _header(table: Table, added: pl.DataFrame) -> list[str]:
    return [*(table.header or table.cells.columns), *added.columns]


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


def _typed(table: Table) -> pl.DataFrame:
    """The cells for a format with types. Columns of numbers from a text file become numbers."""
    if table.dialect is None:
        return table.cells
    decimal = NumberReader(table).decimal
    columns = []
    for cells in table.cells:
        numbers = _lossless_numbers(cells, decimal)
        if not numbers.count() or spelling.tidy(cells.filter(numbers.is_null())).count():
            columns.append(cells)
        else:
            integers = cells.cast(pl.Int64, strict=False)
            columns.append(integers if integers.count() == numbers.count() else numbers)
    return pl.DataFrame(columns)


def _sheet_cells(table: Table, cells: pl.Series, decimal: str | None) -> list[Any]:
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


def _writing(table: Table, kind: str) -> AbstractContextManager[None]:
    return parsing(f"{table.name} has values that cannot be written as {kind}", "Choose another format.")


def join_parquet(pieces: Iterator[tuple[Table, pl.DataFrame]], file: BinaryIO) -> None:
    """A Parquet file cannot be added to, so the pieces are stored apart and then streamed into one."""
    with tempfile.TemporaryDirectory(dir=spool_folder()) as folder:
        parts: list[Path] = []
        for table, added in pieces:
            parts.append(Path(folder) / f"{len(parts)}.parquet")
            with parts[-1].open("wb") as part, _writing(table, "parquet"):
                write_parquet(table, added, part)
        try:
            pl.concat(map(pl.scan_parquet, parts), how="vertical_relaxed", parallel=False).sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise OSError(str(error)) from None


def write_pieces(kind: str, pieces: Iterator[tuple[Table, pl.DataFrame]], file: BinaryIO) -> None:
    """Write tables, each with its added columns, as one. A workbook takes only one."""
    first = list(itertools.islice(pieces, 2))
    if kind == "parquet" and first[1:]:
        return join_parquet(itertools.chain(first, pieces), file)
    whole = {"xlsx": write_workbook, "parquet": write_parquet, "jsonl": write_json_lines}
    for number, (table, added) in enumerate(itertools.chain(first, pieces)):
        with _writing(table, kind):
            if kind in whole:
                whole[kind](table, added, file)
            else:
                write_delimited(table, added, file, tabs=kind == "tsv", top=number == 0)
    return None
