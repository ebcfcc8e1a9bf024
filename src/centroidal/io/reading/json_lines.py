"""Reads JSON Lines: one object a line."""

import json

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.errors import parsing, refuse_sprawl
from centroidal.io.reading.encoding import to_utf8
from centroidal.io.table import ReadOptions, Table, as_table


def read_json_lines(data: bytes, source: str, options: ReadOptions) -> Table:
    """Types are judged from every line, so that a late 1.5 or a late key is not lost."""
    data, encoding = to_utf8(data, source, options.encoding)
    lines = {number: line for number, line in enumerate(data.splitlines(), start=1) if line.strip()}
    if not lines:
        raise InputError(f"{source} is empty.")
    with parsing(f"{source} cannot be read as a table", "Each key must hold one kind of value throughout."):
        frame = _read_frame(lines, source)
    table = as_table(frame, source)
    table = Table(
        source,
        frame=table.frame,
        header=table.header,
        row_numbers=np.fromiter(lines, dtype=np.int64),
        row_word="line",
        decimal=options.decimal,
    )
    return encoding.record_in(table, options.encoding)


def _read_frame(lines: dict[int, bytes], source: str) -> pl.DataFrame:
    text, advice = b"\n".join(lines.values()), "Use the same keys on each line."
    try:
        schema = pl.scan_ndjson(text, infer_schema_length=None).collect_schema()
        refuse_sprawl(source, len(lines), _count_fields(pl.Struct(schema)), len(text), advice)
        return pl.read_ndjson(text, schema=schema)
    except pl.exceptions.PolarsError:
        # Polars names no line, and refuses the NaN that Python's json module writes.
        rows = [_parse(line, f"{source}, line {number}") for number, line in lines.items()]
        refuse_sprawl(source, len(lines), len(set().union(*rows)), len(text), advice)
        return pl.from_dicts(rows, infer_schema_length=None, strict=False)


def _count_fields(dtype: object) -> int:
    """Each key of a nested object is stored as a column too."""
    if isinstance(dtype, pl.List):
        return _count_fields(dtype.inner)
    return sum(_count_fields(field.dtype) for field in dtype.fields) if isinstance(dtype, pl.Struct) else 1


def _parse(line: bytes, where: str) -> dict[str, object]:
    advice = "Write one whole JSON object on each line."
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not JSON ({getattr(error, 'msg', error)}). {advice}") from None
    if not isinstance(row, dict):
        raise InputError(f"{where} is not an object. {advice}")
    return row
