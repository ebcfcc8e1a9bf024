"""Cuts a CSV or TSV file between records. Every chunk is read below the file's top, and so read alike."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from centroidal.core.errors import InputError
from centroidal.io.reading.delimited import COMMENTS, LONE_RETURN, below_comments, read_delimited
from centroidal.io.reading.encoding import Encoding, to_utf8
from centroidal.io.reading.files import state_of
from centroidal.io.reading.grid import count_lines
from centroidal.io.reading.layout import TOP_ROWS
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.read import read_table
from centroidal.io.reading.separator import SNIFF_BYTES, SNIFF_LINES, find_separator
from centroidal.io.reading.sniff import GZIP_MAGIC
from centroidal.io.reading.totals import Totals, TotalsSearch
from centroidal.io.reading.vectors import parse_vectors
from centroidal.io.table import ChunkReader, ReadOptions, Table

#: A quoted cell may run on for this many bytes past a cut. More, and its quote is taken never to close.
LONGEST_CELL = 2**24
#: The search for the cuts reads this much at a time, which stays in the processor's cache.
SCAN_BYTES = 2**18


class Extent(NamedTuple):
    """How far a chunk reaches, and its text if the reader must carry it."""

    length: int
    lines: int
    parts: list[bytes]


@dataclass(frozen=True)
class Top:
    """The first lines of the file, which hold its layout, and how they were read."""

    path: Path
    text: bytes
    table: Table
    options: ReadOptions
    search: TotalsSearch
    find_totals: Callable[[], Totals] | None  # in the whole file; None in the pass that looks for them

    def read_below(self, lines_before: int, is_last: bool, parts: list[bytes]) -> Table:
        """Read the records in `parts`. Those that follow the top directly come with the top's own."""
        skipped = lines_before - self.text.count(b"\n")
        table = read_delimited(b"".join([self.text, *parts]), str(self.path), self.options, skipped)
        if table.cells.columns != self.table.cells.columns:
            raise InputError(
                f"{self.path} has more columns after line {lines_before:,} than at its top. "
                "Give each column a name."
            )
        table = replace(table, dialect=self.table.dialect, notes=self.table.notes)
        if self.find_totals is not None:
            table = parse_vectors(table)  # with the top's rows, so that each chunk gets the same types
        if skipped:
            table = table.slice(len(self.table), len(table))
        if self.find_totals is None or not self.search.has_candidates(table, is_last):
            return table
        return self.find_totals().mark(table)

    def read_range(self, lines_before: int, is_last: bool, start: int, length: int) -> Table:
        with self.path.open("rb") as file:
            file.seek(start)
            return self.read_below(lines_before, is_last, [file.read(length)])


class TextChunks:
    """The chunks of one file, as often as they are asked for. What it takes a pass to find is kept."""

    def __init__(self, path: Path, options: ReadOptions, size: int, marks_totals: bool = True) -> None:
        self.path, self.options, self.size, self.marks_totals = path, options, size, marks_totals

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as file:
                if file.peek().startswith(GZIP_MAGIC):
                    with gzip.open(file) as unpacked:
                        yield cast(BinaryIO, unpacked)
                else:
                    yield file
        except (OSError, zlib.error, EOFError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.path} to its end: {reason}.") from None

    @cached_property
    def _encoding(self) -> Encoding:
        """The file's encoding, by its first lines that go beyond ASCII."""
        with self._open() as file:
            lines = file.read(SNIFF_BYTES)
            if b"\0" not in lines:  # text with zero bytes has units of 2 or 4, and shows them at once
                while lines.isascii() and (more := file.read(SNIFF_BYTES)):
                    lines = more
                if not lines.isascii():
                    lines += file.read(self.size)
                    lines = lines[: max(map(lines.rfind, b"\r\n")) + 1] if file.read(1) else lines
        return to_utf8(lines, str(self.path), self.options.encoding)[1]

    @cached_property
    def _is_recoded(self) -> bool:
        """Whether the text must be decoded before its lines can be found."""
        with self._open() as file:
            return self._encoding.is_wide or b"\n" not in file.read(SNIFF_BYTES)

    @cached_property
    def _readers(self) -> list[ChunkReader] | None:
        """Readers that name their bytes. None if the file must be unpacked or recoded, so they carry them."""
        with self._open() as file:
            file.seek(max(self.size, SNIFF_BYTES))
            if not file.read(1):
                return [partial(read_table, self.path, self.options)]
            if isinstance(file, gzip.GzipFile) or self._is_recoded:
                return None
        return list(self._read_through(is_carried=False))

    def __iter__(self) -> Iterator[ChunkReader]:
        return self._read_through(is_carried=True) if self._readers is None else iter(self._readers)

    def _read_through(self, is_carried: bool) -> Iterator[ChunkReader]:
        with self._open() as file, io.TextIOWrapper(file, self._encoding.name, newline="") as decoded:

            def read_lines(size: int) -> bytes:
                if self._is_recoded:
                    return LONE_RETURN.sub(b"\n", (decoded.read(size) + decoded.readline()).encode())
                return file.read(size) + file.readline()

            yield from self._cut(read_lines, is_carried)

    def _read_top(self, read_lines: Callable[[int], bytes]) -> Top:
        name = str(self.path)
        options = replace(self.options, encoding="utf-8" if self._is_recoded else self._encoding.name)
        lines = [read_lines(0)]
        while lines[-1] and COMMENTS.fullmatch(lines[-1].removeprefix(codecs.BOM_UTF8)):
            lines.append(read_lines(0))
        comments = b"".join(lines[:-1])
        count = max(SNIFF_LINES, (options.header_row or 0) + TOP_ROWS)
        text = b"".join([lines[-1], *(read_lines(0) for _ in range(count - 1))])
        if options.separator is None:
            separator = find_separator(below_comments(to_utf8(text, name, options.encoding)[0]), name)
            options = replace(options, separator=separator)
        assert options.separator is not None
        text = comments + finish_record(text, read_lines, options.separator)
        table = read_delimited(text, name, options)
        if missing := max(2 * TOP_ROWS - len(table), 0):  # cells of many lines leave the top few records
            text += b"".join(
                finish_record(read_lines(0), read_lines, options.separator) for _ in range(missing)
            )
            table = read_delimited(text, name, options)
        table = self._encoding.record_in(table, self.options.encoding)
        find_totals = partial(_find_totals, self.path, self.options, self.size, state_of(self.path))
        options = replace(options, decimal=NumberReader(table).decimal)
        search = TotalsSearch.of(table)
        return Top(self.path, text, table, options, search, find_totals if self.marks_totals else None)

    def _cut(self, read_lines: Callable[[int], bytes], is_carried: bool) -> Iterator[ChunkReader]:
        top = self._read_top(read_lines)
        separator = str(top.options.separator)

        def scan_chunk() -> Extent:
            parts, length, lines = [], 0, 0
            while length < self.size and (text := read_lines(min(self.size, SCAN_BYTES))):
                text = finish_record(text, read_lines, separator)
                length, lines = length + len(text), lines + count_lines(text)
                if is_carried:
                    parts.append(text)
            return Extent(length, lines, parts)

        offset, lines, chunk, is_last = len(top.text), top.text.count(b"\n"), scan_chunk(), False
        while not is_last:
            following = scan_chunk()
            # A short end joins the chunk before it, so that the last has all the file's last rows.
            if is_last := following.length < self.size / 2:
                chunk = Extent(chunk.length + following.length, chunk.lines, chunk.parts + following.parts)
            if is_carried:
                yield partial(top.read_below, lines, is_last, chunk.parts)
            else:
                yield partial(top.read_range, lines, is_last, offset, chunk.length)
            offset, lines, chunk = offset + chunk.length, lines + chunk.lines, following


@lru_cache(maxsize=8)
def _find_totals(path: Path, options: ReadOptions, size: int, state: object) -> Totals:
    """Make the pass that checks a file's sums, once in each process for each `state` of the file."""
    tables = (read() for read in TextChunks(path, options, size, marks_totals=False))
    first = next(tables)
    return TotalsSearch.of(first).find(chain([first], tables))


def finish_record(text: bytes, read_lines: Callable[[int], bytes], separator: str) -> bytes:
    """Extend whole lines to whole records, as a quoted cell can span several lines."""
    parts, added = [text], 0
    is_open = ends_in_quotes(text, separator)
    while is_open and added < LONGEST_CELL and (line := read_lines(0)):
        parts.append(line)
        added += len(line)
        is_open = ends_in_quotes(b'"' + line, separator)
    return b"".join(parts)


def ends_in_quotes(text: bytes, separator: str) -> bool:
    """Tell whether text that starts with a record stops inside a quoted cell.

    Counting quotes would not do: only one at the start of a cell opens it, and any other is an inch mark.
    """
    if b'"' not in text:
        return False
    edge = re.escape(separator.encode()) + rb"\r\n"
    # A lone quote after other text is an inch mark or closes a cell. Either way, no cell is open after it.
    closed = re.match(rb'(?s).*[^%b "\xbf]"(?!")' % edge, text)
    quoted_cell = re.compile(rb'(?:\A\xef\xbb\xbf|(?<![^%b])) *"(?:[^"]++|"")*+("?)' % edge)
    closing_quotes = quoted_cell.findall(text, closed.end() if closed else 0)
    return closing_quotes[-1:] == [b""]
