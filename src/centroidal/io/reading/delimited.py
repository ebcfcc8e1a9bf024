"""Reads a text table. Every cell stays text, so that nothing is rounded or respelled."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.reading import spelling
from centroidal.io.reading.encoding import to_utf8
from centroidal.io.reading.grid import JUDGED_RECORDS, Grid, read_grid, usual_length
from centroidal.io.reading.layout import Layout, find_layout
from centroidal.io.reading.separator import SNIFF_BYTES, find_separator
from centroidal.io.table import Dialect, ReadOptions, Table

LONE_RETURN = re.compile(rb"\r(?!\n)")
#: Comment lines and blank lines. "#id,x", "#1 seed" and "#N/A" start rows.
COMMENTS = re.compile(rb"(?:(?:(?:[#%]|//)(?![0-9]|[\w/]*[,;\t|]).*|[ \t\r]*)\n)*+")
#: What NumPy and gnuplot put before the column names. "# of rooms" is a name.
COMMENT_MARK = re.compile(rb"^(?:#+(?! of ) *|//+ *)")


def read_delimited(original: bytes, source: str, options: ReadOptions, skipped: int = 0) -> Table:
    """Read the bytes of a text table. For a chunk, `skipped` lines are added to each line number."""
    data, encoding = to_utf8(original, source, options.encoding)
    line_end = "\r\n" if b"\r\n" in data[:SNIFF_BYTES] else "\n"
    if b"\r" in data:
        data = LONE_RETURN.sub(b"\n", data)
    if not (top := below_comments(data)).strip():
        raise InputError(f"{source} is empty, or has only comments.")
    separator = options.separator or find_separator(top, source)
    data, notes = _blank_comments(data, source, separator, options)
    grid = read_grid(data, source, separator, skipped)
    if separator == "\t":
        grid = _drop_stray_tabs(grid)
    grid, layout = _find_row_names(grid, source, separator, options) or (
        grid,
        _lay_out(grid, source, options),
    )
    _refuse_shifted_rows(grid, layout, source, separator)
    table = Table(
        source,
        frame=layout.cut(grid.cells),
        row_numbers=grid.lines[layout.rows],
        row_word="line",
        header=layout.header,
        dialect=Dialect(separator, line_end),
        decimal=options.decimal,
        notes=(*notes, *layout.notes),
    )
    return encoding.record_in(table, options.encoding)


def below_comments(data: bytes) -> bytes:
    """Take the top of the text, from the first line that is no comment."""
    start = _end_of_comments(data)
    return data[start : start + SNIFF_BYTES]


def _end_of_comments(data: bytes) -> int:
    comments = COMMENTS.match(data)
    return comments.end() if comments else 0


def _blank_comments(
    data: bytes, source: str, separator: str, options: ReadOptions
) -> tuple[bytes, tuple[str, ...]]:
    """Empty the comment lines at the top, except one that names the columns. Also returns a note."""
    end = _end_of_comments(data)
    comments = data[:end].split(b"\n")
    filled = [index for index, line in enumerate(comments) if line.strip()]
    if not filled:
        return data, ()
    kept = [b""] * len(comments)
    place = filled[-1] if options.header_row is None else options.header_row - 1
    if place in filled:
        names = COMMENT_MARK.sub(b"", comments[place])
        names = names.lstrip(b"%") if separator == " " else names
        first = data[end : end + SNIFF_BYTES].partition(b"\n")[0]
        if options.header_row or (
            options.header is not False and _are_names(names, first, source, separator)
        ):
            kept[place] = names
            filled.remove(place)
    notes = (f"The comments down to line {filled[-1] + 1} were skipped.",) if filled else ()
    return b"\n".join(kept) + data[end:], notes


def _are_names(comment: bytes, below: bytes, source: str, separator: str) -> bool:
    """Tell whether a comment has a word for each cell of a row of data."""
    try:
        grid = read_grid(comment + b"\n" + below, source, separator, 0)
    except InputError:
        return False
    cells = spelling.tidy(pl.Series(grid.cells.row(-1), dtype=pl.String))
    return grid.lengths[1:2].tolist() == [grid.lengths[0]] and spelling.looks_numeric(cells).any()


def _lay_out(grid: Grid, source: str, options: ReadOptions) -> Layout:
    is_ragged = np.zeros(grid.cells.height, bool)
    is_ragged[: len(grid.lengths)] = (grid.lengths != usual_length(grid.lengths))[: len(is_ragged)]
    return find_layout(grid.cells, source, "line", options, grid.lines - grid.lines[0] + 1, is_ragged)


def _replace_rows(grid: Grid, rows: np.ndarray, cells: pl.DataFrame, length: int) -> Grid:
    columns = [old.clone().scatter(rows, new) for old, new in zip(grid.cells, cells, strict=True)]
    lengths = grid.lengths.copy()
    lengths[rows[rows < len(lengths)]] = length
    return Grid(pl.DataFrame(columns), grid.lines, lengths)


def _drop_stray_tabs(grid: Grid) -> Grid:
    """Close the gaps in the rows that are too long but have as many filled cells as a row should."""
    width, top = usual_length(grid.lengths), np.flatnonzero(grid.lengths)[:JUDGED_RECORDS]
    is_filled = (pl.all().str.strip_chars() != "").fill_null(False)
    counts, lower = grid.cells[top].select(is_filled).to_numpy().sum(axis=1), slice(len(top) // 2, None)
    if (counts[lower] == counts.max()).all() and len(set(grid.lengths[top][lower])) > 1:
        width = int(counts.max())  # the columns are lined up, with as many tabs as that takes
    if grid.cells.width <= width or counts.max() > width:  # a fuller row shows that the others are short
        return grid
    filled = grid.cells.select(is_filled).to_numpy()
    rows = np.flatnonzero(filled[:, width:].any(axis=1) & (filled.sum(axis=1) == width))
    if not len(rows):
        return grid
    closed = np.full((len(rows), grid.cells.width), None)
    closed[:, :width] = grid.cells[rows].to_numpy()[filled[rows]].reshape(-1, width)
    return _replace_rows(grid, rows, pl.DataFrame(closed.tolist(), grid.cells.schema, orient="row"), width)


def _find_row_names(
    grid: Grid, source: str, separator: str, options: ReadOptions
) -> tuple[Grid, Layout] | None:
    """Move the column names to the right if, as R writes them, they leave out the column of row names."""
    width, top = usual_length(grid.lengths), np.flatnonzero(grid.lengths)[:JUDGED_RECORDS]
    others = top[grid.lengths[top] != width]
    if not len(others) or grid.lengths[others[-1]] != width - 1:
        return None
    header = int(others[-1])
    below = grid.cells[top[top > header]][:, :width]
    names, last = below[:, 0], below[:, -1]
    if not last.count() or names.null_count() or names.n_unique() < len(names):
        return None
    if (separator, width) == (",", 2) and (names + "," + last).str.contains("^-?[0-9]+,[0-9]+$").all():
        return None  # the commas may be decimal marks
    labels = pl.DataFrame([(None, *grid.cells.row(header)[:-1])], grid.cells.schema, orient="row")
    shifted = _replace_rows(grid, np.array([header]), labels, width)
    layout = _lay_out(shifted, source, options)
    if layout.header_rows != (header,):
        return None
    note = f"Line {header + 1} has no name for the first column, which was read as row names."
    return shifted, replace(layout, notes=(*layout.notes, note))


def _refuse_shifted_rows(grid: Grid, layout: Layout, source: str, separator: str) -> None:
    """Refuse a cell beyond the last column and, between spaces, a cell too few. Either shifts the row."""
    measured = [row for row in layout.header_rows if row < len(grid.lengths)]
    if layout.header_rows:
        width = int(grid.lengths[measured].max()) if measured else grid.cells.width
    else:
        width = usual_length(grid.lengths)
    for cells in grid.cells.get_columns()[width:]:
        beyond = (cells.gather(layout.rows).str.strip_chars() != "").arg_true()
        if len(beyond):
            raise InputError(
                f"{source}, line {grid.lines[layout.rows[beyond[0]]]} has more cells than the table's "
                f"{width}. Put quotes around any value that contains {separator!r}, "
                f"or give {option('separator')} or {option('header_row')}."
            )
    if separator == " " and len(short := layout.rows[grid.lengths[layout.rows] < width]):
        raise InputError(
            f"{source}, line {grid.lines[short[0]]} has fewer cells than the table's {width}, "
            "and spaces do not show which is missing. "
            f"Write NA in its place, or give {option('separator')} or {option('header_row')}."
        )
