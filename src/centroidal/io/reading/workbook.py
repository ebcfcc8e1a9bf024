"""Reads one sheet of an xlsx workbook, keeping the type of each cell."""

import datetime
import io
import re
import zipfile
from typing import IO

import fastexcel
import polars as pl

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.errors import FREE_CELLS, parsing, refuse_sprawl
from centroidal.io.reading import spelling
from centroidal.io.reading.layout import TOP_ROWS, Layout, find_layout
from centroidal.io.table import ReadOptions, Table

STAMP = "%Y-%m-%d %H:%M:%S%.f"
#: The date that fastexcel gives to a time of day.
DAY_ZERO = datetime.date(1899, 12, 31)
#: The opening tag of a cell that has content, with its column and row.
FILLED_CELL = r' r="([A-Z]+)([0-9]+)"(?:[^<>]*[^/<>])?>'
SCAN_BYTES, LONGEST_TAG = 2**22, 200


def read_workbook(data: bytes, source: str, options: ReadOptions) -> Table:
    """Read the sheet named in `options`, or the only one that holds a table."""
    with parsing(f"{source} cannot be read as a workbook", "Save it again as xlsx."):
        _check_sizes(data, source)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, source, options.sheet)
        # fastexcel gives a column one type. As text it rounds numbers to nine decimals, as floats it also
        # parses text such as "007", and as booleans it is null exactly where a cell is text or a date.
        text, floats, flags = (_load(book, sheet, kind) for kind in ("string", "float", "boolean"))
    if len(book.sheet_names) > 1:
        source = f"{source}, sheet {sheet!r}"
    layout = find_layout(text, source, "row", options)
    columns: list[pl.Series] = []
    stored_numbers = {}
    for cells, values, flag in zip(layout.cut(text), layout.cut(floats), layout.cut(flags), strict=True):
        numbers = values.set(flag.is_null() | cells.is_in(["true", "false"]).fill_null(False), None)
        columns.append(_restore_type(cells, numbers, flag))
        if columns[-1].dtype == pl.String and numbers.count():
            stored_numbers[cells.name] = numbers
    frame = pl.DataFrame(columns)
    if any(dtype.is_temporal() for dtype in frame.dtypes):
        with parsing(f"{source} cannot be read as a workbook", "Save it again as xlsx."):
            frame = frame.with_columns(_read_durations(book, sheet, layout, frame))
    return Table(
        source,
        frame=frame,
        row_numbers=layout.rows + 1,
        header=layout.header,
        decimal=options.decimal,
        stored_numbers=stored_numbers,
        notes=layout.notes,
    )


def _check_sizes(data: bytes, source: str) -> None:
    """fastexcel allocates whatever a workbook implies, and aborts the process if there is no room for it."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any("workbook" in name.lower() or name == "content.xml" for name in archive.namelist()):
            raise InputError(f"{source} is a zip archive, not a workbook. Unpack it first.")
        for member in archive.infolist():
            if "worksheets/" in member.filename:
                with archive.open(member) as xml:
                    rows, columns = _extent(xml)
                advice = "Delete the stray cells far below or to the right of the table."
                refuse_sprawl(source, rows, columns, member.file_size, advice)
            elif "sharedstrings" in member.filename.lower():
                with archive.open(member) as xml:
                    claim = re.search(rb'uniqueCount="([0-9]+)"', xml.read(SCAN_BYTES))
                if claim and int(claim[1]) > max(member.file_size, FREE_CELLS):
                    raise ValueError("it claims more text than it holds")


def _extent(xml: IO[bytes]) -> tuple[int, int]:
    """The last row and the last column with a filled cell. A sheet's own record counts formatted cells."""
    rows, columns, rest = 0, 0, b""
    while block := xml.read(SCAN_BYTES):
        text, rest = (rest + block).decode(errors="ignore"), block[-LONGEST_TAG:]
        tags = pl.Series([text]).str.extract_all(FILLED_CELL).explode().drop_nulls()
        if len(tags):
            letters, digits = tags.str.extract_groups(FILLED_CELL).struct.unnest()
            rows = max(rows, int(digits.cast(pl.Int64).to_numpy().max()))
            columns = max(columns, *map(_column_number, letters.unique()))
    return rows, columns


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _load(book: fastexcel.ExcelReader, sheet: str, kind: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _choose_sheet(book: fastexcel.ExcelReader, source: str, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is None:
        matches = names if len(names) == 1 else [name for name in names if _holds_table(book, name)]
        problem = "has several sheets"
    else:
        matches = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        matches = matches or [name for number, name in enumerate(names, start=1) if str(number) == wanted]
        problem = f"has no sheet {wanted!r}"
    if len(matches) != 1:
        raise InputError(
            f"{source} {problem}. Give {option('sheet')} with one of: {', '.join(map(repr, names))}."
        )
    return matches[0]


def _holds_table(book: fastexcel.ExcelReader, name: str) -> bool:
    """A visible sheet with a column of several numbers, which a cover or a sheet of notes lacks."""
    sheet = book.load_sheet(name, header_row=None, n_rows=TOP_ROWS, dtypes="string")
    counts = (spelling.looks_numeric(spelling.tidy(cells)).sum() for cells in sheet.to_polars())
    return sheet.visible == "visible" and any(count > 1 for count in counts)


def _restore_type(cells: pl.Series, numbers: pl.Series, flags: pl.Series) -> pl.Series:
    """The column in the type that all its cells share, or else as text."""
    filled = cells.count()
    if numbers.count() == filled:
        is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if is_whole else numbers
    if numbers.count():
        return numbers.cast(pl.String).str.strip_suffix(".0").fill_null(cells)
    if flags.count() == filled:
        return flags
    stamps = cells.str.to_datetime(STAMP, strict=False)
    if stamps.count() < filled:
        return cells
    if (stamps.dt.date() == DAY_ZERO).all():
        return stamps.dt.time()
    return stamps.dt.date() if (stamps == stamps.dt.truncate("1d")).all() else stamps


def _read_durations(
    book: fastexcel.ExcelReader, sheet: str, layout: Layout, frame: pl.DataFrame
) -> list[pl.Series]:
    """Read the columns that are formatted as durations. As text, they pass for dates around 1900."""
    first = int(layout.rows[0])
    body = book.load_sheet(sheet, header_row=None, skip_rows=first, schema_sample_rows=None).to_polars()
    return [
        body[in_sheet].gather(layout.rows - first).alias(name)
        for in_sheet, name in layout.names.items()
        if frame[name].dtype.is_temporal() and body[in_sheet].dtype == pl.Duration
    ]
