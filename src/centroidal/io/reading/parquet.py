"""Reads Parquet, with what pandas recorded of its index and its ordered categories."""

import io
import json
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import polars as pl

from centroidal.io.errors import parsing
from centroidal.io.table import Table, as_table


class Columns(NamedTuple):
    """What files must share to be read as one."""

    schema: pl.Schema
    index_names: tuple[str, ...]
    orders: dict[str, list[str] | None]  # the values of each ordered category; None if they cannot be read


class ParquetFile(NamedTuple):
    source: Path | bytes
    name: str
    rows: int
    stored_bytes: int
    columns: Columns

    @classmethod
    def open(cls, source: Path | bytes, name: str) -> Self:
        """Read the metadata."""
        # Polars would take the file's name for a glob.
        with _parsing(name), source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            index, ordered = _read_pandas_metadata(file)
            scan = pl.scan_parquet(source, glob=False)
            schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
            orders = {name: _read_order(file, name) for name in ordered if schema.get(name) == pl.Categorical}
            return cls(source, name, rows, file.seek(0, io.SEEK_END), Columns(schema, index, orders))

    def read(self, start: int, count: int) -> Table:
        orders = self.columns.orders
        with _parsing(self.name):
            rows = pl.scan_parquet(self.source, glob=False, low_memory=True).slice(start, count).collect()
            for name, order in orders.items():
                if order is not None:
                    rows = rows.with_columns(rows.get_column(name).cast(pl.String).cast(pl.Enum(order)))
        notes = tuple(
            f"Column {name!r} was read as categories with no order. To read their order, install pyarrow."
            for name, order in orders.items()
            if order is None
        )
        table = as_table(rows, self.name)
        return replace(table, first_row=start, declared_index=self.columns.index_names, notes=notes)


def _parsing(name: str) -> AbstractContextManager[None]:
    return parsing(f"{name} cannot be read as Parquet", "Export it again.")


def _read_pandas_metadata(file: BinaryIO) -> tuple[tuple[str, ...], list[str]]:
    """Name the columns in which pandas or Dask stored a frame's index, and those that are ordered."""
    metadata = pl.read_parquet_metadata(file)
    try:
        pandas = json.loads(metadata["pandas"])
        # A range is described in the metadata, and has no column.
        index = tuple(name for name in pandas["index_columns"] if isinstance(name, str))
        columns = pandas.get("columns", [])
        return index, [each["field_name"] for each in columns if (each["metadata"] or {}).get("ordered")]
    except (AttributeError, KeyError, TypeError, ValueError):
        return (), []


def _read_order(file: BinaryIO, name: str) -> list[str] | None:
    """List a column's categories as its dictionary has them. Polars keeps only the values of the rows."""
    if find_spec("pyarrow") is None:
        return None
    from pyarrow import parquet

    batches = parquet.ParquetFile(file).iter_batches(columns=[name], use_threads=False)
    return list(dict.fromkeys(value for batch in batches for value in batch[name].dictionary.to_pylist()))
