"""Splits text into a grid of cells, with one row for each record, blank ones included."""

import csv
import io
from collections.abc import Iterator
from statistics import mode
from typing import NamedTuple

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.errors import refuse_sprawl

#: The table's width is judged from this many filled records.
JUDGED_RECORDS = 200
#: A cell between white space. R writes a quote inside one as \".
SPACED_CELL = r'"(?:\\.|""|[^"\\])*"|[^ \t\r]+'
#: A line with more white space than it takes to separate its cells, outside quotes.
PADDED = r'^ | \r?$|^[^"]*(?:  |\t)'


class Grid(NamedTuple):
    cells: pl.DataFrame
    lines: np.ndarray  # where each record starts, from 1
    lengths: np.ndarray  # the number of cells in each of the first records; in all, for white space


def read_grid(data: bytes, source: str, separator: str, skipped: int) -> Grid:
    """Split UTF-8 text. `skipped` is added to each line number."""
    if separator == " ":
        records = _split_at_spaces(data)
        lines = np.arange(len(records)) + skipped + 1
        return Grid(spread(records, source, len(data)), lines, records.list.len().to_numpy())
    lengths = _measure_top(_records(data, source, separator, skipped))
    line_count = count_lines(data) + (not data.endswith(b"\n"))
    _refuse_sprawl(source, line_count, int(lengths.max()), len(data))
    cells = _read_cells(data, source, separator, max(int(lengths.max()), 1), skipped)
    lines = np.arange(cells.height) + skipped + 1
    if cells.height < line_count:  # a quoted cell can span several lines
        breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines[1:] += np.cumsum(breaks.to_numpy()[:-1], dtype=np.int64)
    return Grid(cells, lines, lengths)


def usual_length(lengths: np.ndarray) -> int:
    """Count the cells that most records at the top have, going by the lower ones, which are no prose."""
    top = lengths[lengths > 0][:JUDGED_RECORDS]
    return int(mode(top[len(top) // 2 :][::-1])) if len(top) else 0


def count_lines(data: bytes) -> int:
    """Count the line breaks, in half the time of `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def split_lines(data: bytes) -> pl.Series:
    return pl.Series([data.decode()]).str.split("\n").explode()


def unquote(records: pl.Series, quotes: str) -> pl.Series:
    """Take the quotes off each record's cells, and undo the escapes in them."""
    cell = pl.element()
    text = cell
    for quote in quotes:
        inner = cell.str.slice(1, cell.str.len_chars().cast(pl.Int64).clip(2) - 2)
        plain = inner.str.replace_all(rf"\\([\\'\x22%])|{quote}({quote})", "${1}${2}")
        text = pl.when(cell.str.contains(f"^{quote}.*{quote}$")).then(plain).otherwise(text)
    return records.list.eval(text)


def spread(records: pl.Series, source: str, text_bytes: int) -> pl.DataFrame:
    """Turn a list of cells for each record into columns."""
    width = max(int(records.list.len().to_numpy().max()), 1)
    _refuse_sprawl(source, len(records), width, text_bytes)
    return records.to_frame("cells").select(
        pl.col("cells").list.get(index, null_on_oob=True).replace("", None).alias(f"column_{index}")
        for index in range(width)
    )


def _measure_top(records: Iterator[list[str]]) -> np.ndarray:
    lengths, filled = [], 0
    while filled < JUDGED_RECORDS and (record := next(records, None)) is not None:
        lengths.append(len(record))
        filled += bool(record)
    return np.array(lengths)


def _refuse_sprawl(source: str, rows: int, columns: int, text_bytes: int) -> None:
    advice = f"Delete the stray separators, or give {option('separator')}."
    refuse_sprawl(source, rows, columns, text_bytes, advice)


def _split_at_spaces(data: bytes) -> pl.Series:
    """Split at runs of white space, or at each space in a line that then has as many cells as most."""
    lines = split_lines(data)
    records = lines.str.extract_all(SPACED_CELL)
    lengths = records.list.len()
    width = usual_length(lengths.to_numpy())
    is_short = (lengths > 0) & (lengths < width)
    # pandas puts one space between cells, and writes a gap as nothing at all.
    if is_short.any() and not lines.filter(lengths == width).head(JUDGED_RECORDS).str.contains(PADDED).any():
        is_short &= (lengths == width).cum_max() | ~lines.str.contains(r" \r?$")  # a header ends in a name
        ended = (lines.filter(is_short).str.strip_suffix("\r") + " ").str.extract_all(f"(?:{SPACED_CELL})? ")
        single = ended.list.eval(pl.element().str.strip_suffix(" "))
        fits = single.list.len() == width
        order = np.arange(len(records))
        order[is_short.arg_true().filter(fits)] = len(records) + np.flatnonzero(fits)
        records = pl.concat([records, single]).gather(order)
    return unquote(records, '"') if b'"' in data else records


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
            f"Correct its quotes, or give {option('separator')}."
        ) from None


def _read_cells(data: bytes, source: str, separator: str, width: int, skipped: int) -> pl.DataFrame:
    """Read with Polars, which is fast but takes only regular files.

    Hand-typed ones (an inch mark, a space before an opening quote, rows that grow longer) go to the csv
    module, which also knows the line of an error.
    """
    if not (b'"' in data and f'{separator} "'.encode() in data):
        schema = {f"column_{index}": pl.String for index in range(width)}
        try:
            return pl.read_csv(
                data, has_header=False, separator=separator, schema=schema, missing_columns="insert"
            )
        except pl.exceptions.PolarsError:
            pass
    records = pl.Series(list(_records(data, source, separator, skipped)), dtype=pl.List(pl.String))
    return spread(records, source, len(data))
