"""Reads Weka's ARFF.

SciPy's reader refuses string attributes and accents, drops extra cells in silence, and changes a limit of the
csv module for the whole process.
"""

import re

import numpy as np
import polars as pl

from centroidal.core.errors import InputError
from centroidal.io.reading.encoding import to_utf8
from centroidal.io.reading.grid import split_lines, spread, unquote
from centroidal.io.table import Dialect, ReadOptions, Table, unique_names

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
#: A value or a comment. Commas and white space both separate.
TOKEN = rf"{QUOTED}|%.*|[^,\s]+"
ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+({QUOTED}|[^\s{{]+)\s*(\{{|relational)?")


def read_arff(original: bytes, source: str, options: ReadOptions) -> Table:
    """Read the cells as text, and those of nominal attributes as categories."""
    data, encoding = to_utf8(original, source, options.encoding)
    lines = split_lines(re.sub(rb"\r\n?", b"\n", data))
    marks = lines.str.contains(r"(?i)^\s*@data\b").arg_true()
    attributes = (
        [found for line in lines[: marks[0]] if (found := ATTRIBUTE.match(line))] if len(marks) else []
    )
    if not attributes:
        raise InputError(f"{source} is ARFF with no @attribute lines above an @data line. Copy it again.")
    start = marks[0] + 1
    records = lines[start:].str.extract_all(TOKEN).list.filter(~pl.element().str.starts_with("%"))
    lengths = records.list.len().to_numpy()
    rows = np.flatnonzero(lengths)
    if not len(rows):
        raise InputError(f"{source} has column names but no rows of data.")
    if records[int(rows[0])][0].startswith("{") or any(found[2] not in (None, "{") for found in attributes):
        raise InputError(f"{source} is sparse or relational ARFF, which is no plain table. Save it as CSV.")
    if len(wrong := rows[lengths[rows] != len(attributes)]):
        raise InputError(
            f"{source}, line {start + wrong[0] + 1} has {lengths[wrong[0]]} values for {len(attributes)} "
            "attributes. Write ? for a missing value, and put quotes around any that contains a space."
        )
    values = unquote(records.gather(rows).list.eval(pl.element().replace("?", None)), "'\"")
    header = tuple(unquote(pl.Series([[found[1] for found in attributes]]), "'\"")[0])
    columns = [
        cells.cast(pl.Categorical if found[2] else pl.String).alias(name)
        for cells, found, name in zip(
            spread(values, source, len(data)), attributes, unique_names(header), strict=True
        )
    ]
    table = Table(
        source,
        frame=pl.DataFrame(columns),
        row_numbers=rows + start + 1,
        row_word="line",
        header=header,
        dialect=Dialect(),
        decimal=".",
    )
    return encoding.record_in(table, options.encoding)
