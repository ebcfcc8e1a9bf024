"""Cuts a CSV or TSV file between records. Every piece is read below the file's top, and so read alike."""

import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from centroidal.core.errors import InputError
from centroidal.io.formats import format_of
from centroidal.io.reading.delimited import SNIFF_BYTES, read_delimited, to_utf8
from centroidal.io.reading.layout import TOP_ROWS
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.read import read_table
from centroidal.io.table import ReadOptions, Table

#: A quoted cell may run on for this many lines past a cut. More, and the quote is taken for an inch mark.
LONGEST_CELL_LINES = 1000


@dataclass(frozen=True)
class Top:
    """The first lines of the file, which hold its layout, and how they were read."""

    path: Path
    text: bytes
    table: Table
    options: ReadOptions

    def read_below(self, lines_before: int, text: bytes) -> Table:
        skipped = lines_before - self.text.count(b"\n")
        try:
            table = read_delimited(self.text + text, str(self.path), self.options)
        except InputError as error:
            raise InputError(
                f"{error} (Add {skipped:,} to that line number.)" if "line" in str(error) else str(error)
            ) from None
        if table.cells.columns != self.table.cells.columns:
            raise InputError(
                f"{self.path} has more columns after line {lines_before:,} than at its top. "
                "Give each column a name."
            )
        assert table.row_numbers is not None
        rows = len(self.table)
        return replace(
            table,
            frame=table.cells.slice(rows),
            row_numbers=table.row_numbers[rows:] + skipped,
            dialect=self.table.dialect,
            notes=(),
        )

    def read_range(self, lines_before: int, start: int, length: int) -> Table:
        with self.path.open("rb") as file:
            file.seek(start)
            return self.read_below(lines_before, file.read(length))


def finish_record(file: IO[Any], text: Any) -> Any:
    """Read on to the end of the record that `text` stops in."""
    quote = '"' if isinstance(text, str) else b'"'
    parts = [text, file.readline()]
    quotes = sum(part.count(quote) for part in parts)
    while quotes % 2 and parts[-1] and len(parts) < LONGEST_CELL_LINES:
        parts.append(file.readline())
        quotes += parts[-1].count(quote)
    return text[:0].join(parts)


def text_chunks(path: Path, options: ReadOptions, size: int) -> Iterator[Any]:
    gzipped = format_of(path)[1]
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            first = file.read(max(size, SNIFF_BYTES))
            if not file.read(1):
                yield partial(read_table, path, options)
                return
            file.seek(0)
            # Cut after a line, so that no character is cut. Text with zero bytes has units of 2 or 4.
            whole = first[:SNIFF_BYTES] if b"\0" in first else first[: max(map(first.rfind, b"\r\n")) + 1]
            encoding = to_utf8(whole, str(path), options.encoding)[1]
            in_place = not gzipped and not encoding.startswith(("utf-16", "utf-32")) and b"\n" in first
            yield from cut(path, file, "utf-8" if encoding == "ascii" else encoding, in_place, options, size)  # type: ignore[arg-type]
    except (OSError, zlib.error, EOFError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {path} to its end: {getattr(error, 'strerror', None) or error}."
        ) from None


def cut(
    path: Path, file: IO[bytes], encoding: str, in_place: bool, options: ReadOptions, size: int
) -> Iterator[Any]:
    """Pieces that can be read `in_place` name their bytes. The others carry them, as UTF-8."""
    stream: IO[Any] = file if in_place else io.TextIOWrapper(file, encoding)

    def records(text: Any) -> bytes:
        text = finish_record(stream, text)
        return text if in_place else text.encode()

    text = records(
        stream.read(0).join(
            stream.readline() for _ in range(max(4 * TOP_ROWS, (options.header_row or 0) + TOP_ROWS))
        )
    )
    options = replace(options, encoding=encoding if in_place else "utf-8")
    table = read_delimited(text, str(path), options)
    assert table.dialect is not None
    options = replace(options, separator=table.dialect.separator, decimal=NumberReader(table).decimal)
    top = Top(path, text, replace(table, decimal=options.decimal), options)
    start, lines = len(text), text.count(b"\n")
    yield partial(getattr, top, "table")
    while text := records(stream.read(size)):
        if not text.isspace():
            yield (
                partial(top.read_range, lines, start, len(text))
                if in_place
                else partial(top.read_below, lines, text)
            )
        start, lines = start + len(text), lines + text.count(b"\n")
