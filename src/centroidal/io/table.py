"""A table as its owner typed it, with what is needed to point at a cell and to write it back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.options import option

if TYPE_CHECKING:
    import polars as pl

#: How much of a column's name a message shows.
NAME_CHARACTERS = 60
#: The whole numbers that may be years.
YEARS = range(1800, 2201)
#: What pandas and Dask call a row index that has no name, when they store it as a column.
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left as None is worked out from the file.

    Parameters
    ----------
    sheet : str, default=None
        The name of a workbook's sheet, or its number from 1.
    separator : str, default=None
        The character between the cells of a text file, or "tab". " " stands for any run of white space.
    decimal : {".", ","}, default=None
        The decimal mark.
    encoding : str, default=None
        The encoding of a text file, such as "cp1252".
    header : bool, default=None
        Whether a row names the columns.
    header_row : int, default=None
        The row that names the columns, counting from 1.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from centroidal import ReadOptions, cluster_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "prices.csv")
    ...     _ = path.write_text("item;price\\ntea;1,250\\njam;1,750\\n")
    ...     result = cluster_table(path, 1, reading=ReadOptions(decimal=","))
    >>> result.model.cluster_centers_
    array([[1.5]])
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: bool | None = None
    header_row: int | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise InputError(
                f"{option('separator')} takes one character, such as ';', or 'tab', not {separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} takes '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None and self.header is False:
            raise InputError(
                f"{option('header_row')} and {option('header', False)} contradict each other. Give only one."
            )


@dataclass(frozen=True)
class Dialect:
    """How a delimited text file was spelled."""

    separator: str = ","
    line_end: str = "\n"
    byte_order_mark: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """Rows in memory: a whole table, or a chunk of one.

    It has either `frame`, the cells under unique column names, or `matrix`, a 2-D array of numbers.
    """

    name: str
    frame: pl.DataFrame | None = None
    matrix: np.ndarray | None = None
    row_numbers: np.ndarray | None = None  # where each row is in its source, from 1; None: in a run
    first_row: int = 0  # the rows of the source that come before that run
    # For a chunk that joins small files: the name of each, and how many rows it has.
    files: tuple[tuple[str, int], ...] = ()
    totals: np.ndarray | None = None  # which rows sum up others; None: no row does
    row_word: str = "row"
    header: tuple[str, ...] | None = None  # names as typed; None: the frame's; empty: there were none
    dialect: Dialect | None = None
    decimal: Literal[".", ","] | None = None  # the mark that the user named
    # For sheet columns that mix numbers and text: the cells stored as numbers, null elsewhere.
    stored_numbers: dict[str, pl.Series] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    declared_index: tuple[str, ...] = ()  # the columns that the file marks as its row index, as typed

    def __len__(self) -> int:
        return len(self.matrix) if self.matrix is not None else self.cells.height

    @property
    def width(self) -> int:
        return self.matrix.shape[1] if self.matrix is not None else self.cells.width

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes if self.matrix is not None else int(self.cells.estimated_size())

    def slice(self, start: int, count: int) -> Table:
        """Take a view of up to `count` rows."""
        rows = slice(start, start + count)
        if start == 0 and count >= len(self):
            return self
        return replace(
            self,
            frame=None if self.frame is None else self.frame[rows],
            matrix=None if self.matrix is None else self.matrix[rows],
            row_numbers=None if self.row_numbers is None else self.row_numbers[rows],
            first_row=self.first_row + start,
            totals=None if self.totals is None else self.totals[rows],
            stored_numbers={name: numbers[rows] for name, numbers in self.stored_numbers.items()},
        )

    def without_rows(self) -> Table:
        """Copy the columns alone, which are cheap to send to another process."""
        if self.matrix is not None:
            return Table(self.name, matrix=np.array(self.matrix[:0]))
        return Table(self.name, frame=self.cells.clear())

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The frame. For a matrix this is a copy, with columns `column_1`, `column_2`..."""
        import polars as pl

        if self.frame is not None:
            return self.frame
        assert self.matrix is not None
        dtype = self.matrix.dtype.newbyteorder("=") if self.matrix.itemsize <= 8 else np.dtype(np.float64)
        native = np.asarray(self.matrix, dtype)
        return pl.from_numpy(native, schema=unique_names([""] * native.shape[1]), orient="row")

    @cached_property
    def plain_numbers(self) -> dict[str, pl.Series]:
        """The text columns in which every filled cell is a number as programs write them, parsed."""
        import polars as pl

        parsed = self.cells.select(pl.col(pl.String).cast(pl.Float64, strict=False)).rechunk()
        return {
            column.name: column
            for column in parsed
            if column.null_count() == self.cells[column.name].null_count()
        }

    @cached_property
    def index_columns(self) -> list[str]:
        """The columns that hold a row index and not data, unless there are no others.

        pandas, Dask and R write an index that has no name as the first columns, under empty headings.
        """
        if not self.header:
            return []
        first_named = next((place for place, label in enumerate(self.header) if label.strip()), 0)
        names = [
            name
            for place, (name, label) in enumerate(zip(self.cells.columns, self.header, strict=True))
            if place < first_named or label in self.declared_index or UNNAMED_INDEX.fullmatch(label)
        ]
        return names if len(names) < len(self.header) else []

    def without_index(self) -> Table:
        if not self.header or not self.index_columns:
            return self
        labels = dict(zip(self.cells.columns, self.header, strict=True))
        kept = [name for name in labels if name not in self.index_columns]
        return replace(self, frame=self.cells[kept], header=tuple(labels[name] for name in kept))

    def numbers_of(self, indices: np.ndarray) -> np.ndarray:
        """Where these rows are in the source, from 1."""
        return indices + self.first_row + 1 if self.row_numbers is None else self.row_numbers[indices]

    def _locate(self, index: int) -> tuple[str, str]:
        """Name a row's file, and the row as an editor or a spreadsheet shows it: "line 12", "row 12"."""
        number = int(self.numbers_of(np.array(index)))
        for name, rows in self.files:
            if number <= rows:
                return name, f"{self.row_word} {number}"
            number -= rows
        return self.name, f"{self.row_word} {number}"

    def row_label(self, index: int) -> str:
        name, row = self._locate(index)
        return f"{row} of {name}" if self.files else row

    def where(self, column: str, index: int) -> str:
        """Name a cell, for the start of a message."""
        name, row = self._locate(index)
        return f"{name}, column {column[:NAME_CHARACTERS]!r}, {row}"


#: Reads one chunk of rows when it is called.
ChunkReader = Callable[[], Table]


def unique_names(labels: Iterable[str]) -> list[str]:
    """Tidy the spaces in column names, name the unnamed by position, and number the repeats."""
    names: dict[str, None] = {}
    for position, label in enumerate(labels, start=1):
        name = stem = " ".join(label.split()) or f"column_{position}"
        if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
            name = stem = name[1:]
        elif name == "*":
            name = stem = f"column_{position}"
        repeat = 1
        while name in names:
            repeat += 1
            name = f"{stem}_{repeat}"
        names[name] = None
    return list(names)


def as_table(data: Any, name: str = "the data", *, with_index: bool = False) -> Table:
    """Wrap a pandas or Polars frame, or a matrix. A matrix is not copied.

    `with_index` puts a pandas frame's index before its columns, marked as the table's row index.
    """
    if isinstance(data, Table):
        return data
    if not hasattr(type(data), "columns"):  # xarray gives an instance an attribute for each dimension
        return _from_matrix(np.asanyarray(data), name)
    import polars as pl

    if not hasattr(data, "items") and hasattr(data, "__arrow_c_stream__"):
        data = pl.DataFrame(data)
    labels = tuple(str(label) for label in data.columns)
    index_labels: tuple[str, ...] = ()
    if isinstance(data, pl.DataFrame):
        columns = data.get_columns()
    else:
        columns = [_from_pandas(column) for _, column in data.items()]
        if with_index and columns and not _is_default_index(data.index):
            index_labels = tuple(_label_level(level, labels) for level in data.index.names)
            levels = [_from_pandas_level(data.index, level) for level in range(data.index.nlevels)]
            labels, columns = index_labels + labels, levels + columns
    frame = pl.DataFrame(dict(zip(unique_names(labels), columns, strict=True)))
    if frame.is_empty():
        raise InputError(f"{name} has no rows of data.")
    return Table(name, frame=frame, header=labels, declared_index=index_labels)


def _is_default_index(index: Any) -> bool:
    """Tell whether a pandas index only counts the rows from 0."""
    return index.names == [None] and index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def _label_level(name: object, column_labels: Sequence[str]) -> str:
    """Give a level of an index a heading that takes no column's name."""
    if name is None:
        return ""
    return f"{name}_index" if str(name) in column_labels else str(name)


def _from_pandas_level(index: Any, level: int) -> pl.Series:
    """Convert one level of an index. Periods and intervals, which Polars has no type for, become text."""
    values = index.get_level_values(level).to_series()
    return _from_pandas(
        values.astype(str) if values.dtype.name.startswith(("period", "interval")) else values
    )


def _from_pandas(column: Any) -> pl.Series:
    """Convert one column. `polars.from_pandas` needs PyArrow for text, and refuses mixed cells."""
    import polars as pl

    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        array = column.to_numpy()
        in_seconds = array.dtype.name.endswith("[s]")  # a unit that Polars lacks
        return pl.Series(array.astype(array.dtype.name.replace("[s]", "[ms]")) if in_seconds else array)
    if column.dtype.name == "category":
        names = pl.Series([str(name) for name in column.cat.categories], dtype=pl.String)
        text = names.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
        return text.cast(pl.Enum(names.unique(maintain_order=True)) if column.cat.ordered else pl.Categorical)
    cells = column.astype(object).where(column.notna(), None).tolist()
    if len({type(cell) for cell in cells} - {type(None)}) > 1:
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return pl.Series(
        [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells], strict=False
    )


def _from_matrix(matrix: np.ndarray, name: str) -> Table:
    if matrix.dtype.kind not in "fiub":
        raise InputError(f"{name} holds {matrix.dtype} values. Give a matrix of real numbers, or a table.")
    if matrix.ndim not in (1, 2) or matrix.size == 0:
        raise InputError(f"{name} has shape {matrix.shape}. Give a matrix with one row for each item.")
    return Table(name, matrix=matrix[:, None] if matrix.ndim == 1 else matrix, header=())
