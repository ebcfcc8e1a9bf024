"""What was noticed while a table's chunks were encoded, and the notes that say so."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.table import Table
from centroidal.tables.columns.names import quote_names
from centroidal.tables.columns.number import WILD
from centroidal.tables.wording import format_count

#: Each of many files may have notes of its own.
MOST_READING_NOTES = 30
#: A column's outliers of each kind are named up to this many.
NAMED_OUTLIERS = 10


class Outliers(NamedTuple):
    """One column's outliers of one kind."""

    total: int
    first: list[str]  # each cell as typed, and where it is


class ColumnRecord(NamedTuple):
    gaps: int  # in the rows that get a cluster
    is_empty: bool
    unseen: frozenset[str]
    signs: dict[str | None, str]  # "%", a currency, "" for neither or None for unknown, and a file with it
    outliers: dict[str, Outliers]  # by the noun for their kind

    @classmethod
    def merge(cls, parts: Sequence[ColumnRecord]) -> ColumnRecord:
        outliers: dict[str, Outliers] = {}
        for part in parts:
            for kind, later in part.outliers.items():
                total, first = outliers.get(kind, (0, []))
                outliers[kind] = Outliers(total + later.total, (first + later.first)[:NAMED_OUTLIERS])
        return cls(
            sum(part.gaps for part in parts),
            all(part.is_empty for part in parts),
            frozenset().union(*(part.unseen for part in parts)),
            {sign: file for part in parts for sign, file in part.signs.items()},
            dict(sorted(outliers.items())),
        )

    @property
    def wild(self) -> int:
        return self.outliers[WILD].total if WILD in self.outliers else 0


class ChunkRecord(NamedTuple):
    """What encoding a chunk gives beside its features."""

    mask: np.ndarray
    notes: tuple[str, ...]
    weights: np.ndarray | None = None
    empty_rows: int = 0
    first_empty_row: str = ""
    columns: tuple[ColumnRecord, ...] = ()


def name_row(table: Table, row: int, name_file: bool) -> str:
    label = table.row_label(row)
    return f"{label} of {Path(table.name).name}" if name_file and not table.files else label


def quote_outliers(table: Table, names: Sequence[str], marks: np.ndarray, name_file: bool) -> Outliers:
    """Count the marked rows, and quote the first of them from the columns with these names."""
    rows, quoted = np.flatnonzero(marks), []
    for row in rows[:NAMED_OUTLIERS].tolist():
        cells = (table.cells[name][row] for name in names)
        typed = ", ".join(f"{cell:.15g}" if isinstance(cell, float) else str(cell)[:40] for cell in cells)
        quoted.append(f"{typed} at {name_row(table, row, name_file)}")
    return Outliers(len(rows), quoted)


def list_notes(records: Sequence[ChunkRecord], columns: Mapping[str, ColumnRecord]) -> list[str]:
    notes = list(dict.fromkeys(note for record in records for note in record.notes))[:MOST_READING_NOTES]
    for name, column in columns.items():
        _check_signs(name, column.signs)
        if unseen := sorted(column.unseen):
            notes.append(
                f"Column {name!r} has values new to the model, read as missing: {quote_names(unseen)}."
            )
        for kind, (total, first) in column.outliers.items():
            cells = ", ".join(first)
            more = f" and {total - len(first):,} more" if total > len(first) else ""
            notes.append(f"Column {name!r} has {format_count(total, kind)}, read as missing: {cells}{more}.")
    if empty := [record for record in records if record.empty_rows]:
        count, start = sum(record.empty_rows for record in empty), empty[0].first_empty_row
        notes.append(f"Rows with nothing to go on get no cluster: {count:,}, starting at {start}.")
    return notes


def _check_signs(name: str, files: Mapping[str | None, str]) -> None:
    """Refuse two currencies in a column, or a percent sign on only some cells, across the chunks."""
    signs = [sign for sign in files if sign or (sign == "" and "%" in files)]
    if len(signs) > 1:
        found = " and ".join(f"{sign or 'no sign'} in {files[sign]}" for sign in signs[:2])
        raise InputError(f"Column {name!r} has {found}. Write all of its numbers alike.")
