"""Reads CSV and TSV. Every cell stays text, so that nothing is rounded or respelled."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from statistics import mode
from typing import NamedTuple

import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.errors import refuse_sprawl
from centroidal.io.reading.layout import TOP_ROWS, Layout, find_layout
from centroidal.io.table import Dialect, ReadOptions, Table

# The separator is judged from the top of the file: enough to get past a title, little enough to be quick.
SNIFF_LINES = 40
SNIFF_BYTES = 1 << 18
# CleverCSV takes time in the square of a word's length, and its start tells as much.
LONG_WORD = re.compile(r"(\w{40})\w+")
LONE_RETURN = re.compile(rb"\r(?!\n)")
# What spreadsheets save in. A table has too few words to tell these from the many rare code pages.
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "gb18030", "big5", "euc-jp", "koi8-r"),
]


class Encoding(NamedTuple):
    """How a file's text was stored."""

    name: str
    has_mark: bool
    is_legacy: bool  # a code page, used beyond ASCII
    is_guess: bool

    @classmethod
    def of(cls, original: bytes, name: str, options: ReadOptions) -> "Encoding":
        is_legacy = not name.startswith("utf") and not original.isascii()
        return cls(name, original.startswith(codecs.BOM_UTF8), is_legacy, not options.encoding)

    @property
    def is_wide(self) -> bool:
        return self.name.startswith(("utf-16", "utf-32"))

    def record_in(self, table: Table) -> Table:
        """Put the encoding in the table's dialect and notes."""
        assert table.dialect is not None
        # Output is UTF-8, which Excel recognises only by its mark.
        marked = self.has_mark or self.is_legacy or self.is_wide
        guessed = self.name if self.is_legacy and self.is_guess else None
        dialect = replace(table.dialect, byte_order_mark=marked, guessed_encoding=guessed)
        notes, note = table.notes, f"The text was read as {self.name} (--encoding)."
        if self.is_legacy and note not in notes:
            notes += (note,)
        return replace(table, dialect=dialect, notes=notes)


def to_utf8(data: bytes, source: str, encoding: str | None) -> tuple[bytes, str]:
    """Recode text as UTF-8 with no byte-order mark. Also returns the encoding that it had."""
    import chardet

    telling = data[:SNIFF_BYTES] if data.isascii() else data  # more ASCII would tell nothing new
    encoding = (
        encoding or chardet.detect(telling, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise InputError(f"{source} is not text. Save it as CSV, xlsx or Parquet, or give --encoding.")
    if encoding == "ascii" and data.isascii():  # it is UTF-8 already, which spares two copies
        return data, encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(f"{source} is not {encoding} text ({error}). Give its --encoding.") from None


def read_delimited(original: bytes, source: str, options: ReadOptions, skipped: int = 0) -> Table:
    """Read the bytes of a CSV or TSV file. For a chunk, `skipped` lines are added to each line number."""
    data, encoding = to_utf8(original, source, options.encoding)
    line_end = "\r\n" if b"\r\n" in data[:SNIFF_BYTES] else "\n"
    if b"\r" in data:
        data = LONE_RETURN.sub(b"\n", data)
    if not data or data.isspace():
        raise InputError(f"{source} is empty.")
    separator = options.separator or find_separator(data, source)
    lengths = [len(record) for record in islice(_records(data, source, separator, skipped), 2 * TOP_ROWS)]
    grid = _read_grid(data, source, separator, max(*lengths, 1), skipped)
    layout = find_layout(grid, source, "line", options)
    _refuse_long_rows(grid, layout, lengths, source, separator, skipped)
    table = Table(
        source,
        frame=layout.cut(grid),
        row_numbers=layout.rows + skipped + 1,
        row_word="line",
        header=layout.header,
        dialect=Dialect(separator, line_end),
        decimal=options.decimal,
        notes=layout.notes,
    )
    return Encoding.of(original, encoding, options).record_in(table)


def find_separator(data: bytes, source: str) -> str:
    from clevercsv import Detector

    top = b"".join(islice(io.BytesIO(data[:SNIFF_BYTES].lstrip(b"\r\n")), SNIFF_LINES))
    text = LONG_WORD.sub(r"\1", top.replace(b"\0", b"").decode(errors="ignore"))
    dialect = Detector().detect(text, delimiters=[",", ";", "\t", "|"])
    if dialect is None:
        raise InputError(f"{source}: it is unclear what separates the columns. Give --separator.")
    return dialect.delimiter or ","  # a single column has none


def _records(data: bytes, source: str, separator: str, skipped: int) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for record in reader:
            yield record
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise InputError(
                f"{source}, line {line}: a cell runs on for over {csv.field_size_limit():,} characters. "
                "Close its quotes, or save a table with such long cells as Parquet or JSON Lines."
            ) from None
        raise InputError(
            f"{source}, line {line}: a quoted cell does not end properly ({error}). "
            "Correct its quotes, or give --separator."
        ) from None


def _read_grid(data: bytes, source: str, separator: str, width: int, skipped: int) -> pl.DataFrame:
    """One row for each record, blank ones included.

    Polars is fast, but takes only regular files. Hand-typed ones (an inch mark, a space before an opening
    quote, rows that grow longer) go to the csv module, which also knows the line of an error.
    """
    advice = "Delete the stray separators, or give --separator."
    refuse_sprawl(source, data.count(b"\n"), width, len(data), advice)
    if separator != " " and not (b'"' in data and f'{separator} "'.encode() in data):
        schema = {f"column_{index}": pl.String for index in range(width)}
        try:
            return pl.read_csv(
                data, has_header=False, separator=separator, schema=schema, missing_columns="insert"
            )
        except pl.exceptions.PolarsError:
            pass
    records = pl.Series(list(_records(data, source, separator, skipped)), dtype=pl.List(pl.String))
    longest = int(records.list.len().to_numpy().max())
    refuse_sprawl(source, len(records), longest, len(data), advice)
    return pl.DataFrame(
        {f"column_{i}": records.list.get(i, null_on_oob=True).replace("", None) for i in range(longest)}
    )


def _refuse_long_rows(
    grid: pl.DataFrame, layout: Layout, lengths: list[int], source: str, separator: str, skipped: int
) -> None:
    """A cell beyond the last column means that a separator inside a value has shifted the row."""
    if layout.header_index is None:
        width = mode(length for length in lengths if length)
    else:
        width = lengths[layout.header_index] if layout.header_index < len(lengths) else grid.width
    for cells in grid.get_columns()[width:]:
        beyond = (cells.gather(layout.rows).str.strip_chars() != "").arg_true()
        if len(beyond):
            lines = Table(source, grid, first_row=skipped, row_word="line", dialect=Dialect())
            row = lines.row_label(layout.rows[beyond[0]])
            raise InputError(
                f"{source}, {row} has more cells than the table's {width}. Put quotes around any value that "
                f"contains {separator!r}, or give --separator or --header-row."
            )
