"""From a table to the matrix that is clustered, in passes over its chunks.

A first fit makes three: it summarises the columns to recognise their types, gathers the statistics of those
that are used, and encodes the rows. New rows need only the last.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.tables.columns.base import Column, Encoded
from centroidal.tables.columns.names import find_columns, quote_names
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.columns.selection import ColumnOptions, choose_columns
from centroidal.tables.columns.statistics import Statistics, merge_by_name
from centroidal.tables.columns.vector import check_matrix
from centroidal.tables.source import Chunk, Source

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary

#: Columns are interleaved into rows this many cells at a time, which stay in the processor's cache.
INTERLEAVED_CELLS = 1 << 17
#: Each of many files may have notes of its own.
MOST_READING_NOTES = 30


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table ready to cluster. `mask` has an entry for each table row; the rest, for each True in it."""

    source: Source
    plan: ColumnPlan
    features: Any  # an array, which may be mapped from a file, or a Dask array
    mask: np.ndarray
    weights: np.ndarray | None
    chunk_rows: list[int]
    filled: dict[str, int]  # missing cells, for the used columns with any
    notes: tuple[str, ...]

    @cached_property
    def sample(self) -> Sample:
        """The features as an array: all of them, unless they lie on a Dask cluster."""
        rows, features = self.source.sample(self.features)
        return Sample(rows, features, None if self.weights is None else self.weights[rows])


class Sample(NamedTuple):
    rows: slice
    features: np.ndarray
    weights: np.ndarray | None


def plan_columns(source: Source, options: ColumnOptions | None = None) -> Prepared:
    """Decide what to do with each column, and do it."""
    options, first = options or ColumnOptions(), source.first
    if first.matrix is not None:
        if options.columns or options.ignore or options.weight is not None or options.log:
            raise InputError(
                f"{source.name} is a matrix, which is used as it is. "
                "--columns, --ignore, --weight and --log are for tables."
            )
        return apply_plan(ColumnPlan.for_matrix(first.width), source)
    options = options.resolve(first)
    summaries = merge_by_name(source.map(partial(_summarise, options)))
    columns = choose_columns(first.cells.columns, summaries, options, source.name)
    used = [(column, summaries[column.name]) for column in columns if column.used]
    statistics = merge_by_name(source.map(partial(_gather, used, options.weight)))
    measured = {
        column.name: column.measure(statistics[column.name], summary, options.scale)
        for column, summary in used
    }
    plan = ColumnPlan(tuple(measured.get(column.name, column) for column in columns))
    advice = [column.advise(summaries[column.name], first) for column in columns if column.name in summaries]
    if skewed := [
        column.name for column in plan.used if isinstance(column, NumberColumn) and column.is_skewed
    ]:
        advice.append(
            f"Heavy skew in {quote_names(skewed)}: a few large values may take over the clusters. Try --log."
        )
    prepared = apply_plan(plan, source, options.weight)
    return replace(prepared, notes=(*prepared.notes, *filter(None, advice)))


def _summarise(options: ColumnOptions, chunk: Chunk) -> dict[str, ColumnSummary]:
    from centroidal.tables.columns.summary import summarise  # a matrix needs no Polars

    weights, passed_over = chunk.values.weights(options.weight), {*options.ignore, options.weight}
    names = [name for name in chunk.table.cells.columns if name not in passed_over]
    return {name: summarise(chunk.values, name, weights) for name in names}


def _gather(
    used: list[tuple[Column, ColumnSummary]], weight: str | None, chunk: Chunk
) -> dict[str, Statistics]:
    weights = chunk.values.weights(weight)
    return {column.name: column.gather(chunk.values, weights, summary) for column, summary in used}


class ChunkRecord(NamedTuple):
    """What encoding a chunk gives beside its features."""

    table_name: str
    mask: np.ndarray
    notes: tuple[str, ...]
    weights: np.ndarray | None = None
    empty_rows: int = 0
    first_empty_row: str = ""
    columns: tuple[ColumnRecord, ...] = ()


class ColumnRecord(NamedTuple):
    gaps: int  # missing cells, in the rows that get a cluster
    has_values: bool
    unseen: frozenset[str]
    sign: str | None  # "%", a currency, "" for neither, or None if there is no number but zero


def apply_plan(plan: ColumnPlan, source: Source, weight: str | None = None) -> Prepared:
    """Treat rows as the plan says. Only the used columns are needed, in any order."""
    names = [column.name for column in plan.used]
    if source.first.matrix is not None:
        if len(names) > 1 or not plan.used[0].is_vector:
            raise InputError(
                f"{source.name} is a matrix, but the model needs a table with the columns {names}."
            )
    elif not plan.is_matrix:
        names = find_columns(source.first, names, "the model")
    features, records = source.stack(partial(_encode, plan, names, weight))
    mask = np.concatenate([record.mask for record in records])
    if not mask.any():
        raise InputError(f"{source.name} has no values in {quote_names(names)}.")

    notes = list(dict.fromkeys(note for record in records for note in record.notes))[:MOST_READING_NOTES]
    filled = {}
    by_column = zip(*(record.columns for record in records), strict=True)
    for column, name, parts in zip(plan.used, names, by_column, strict=False):
        _check_signs(name, parts, records)
        if unseen := sorted({value for part in parts for value in part.unseen}):
            notes.append(
                f"Column {name!r} has values new to the model, read as missing: {quote_names(unseen)}."
            )
        if not any(part.has_values for part in parts):
            notes.append(f"Column {name!r} is empty throughout.")
        if gaps := sum(part.gaps for part in parts):
            filled[column.name] = gaps
    if empty := [record for record in records if record.empty_rows]:
        count, place = sum(record.empty_rows for record in empty), empty[0].first_empty_row
        if len(source.files) > 1:
            place += f" of {empty[0].table_name}"
        notes.append(f"Rows with nothing to go on get no cluster: {count:,}, starting at {place}.")
    weights = None if weight is None else np.concatenate([record.weights for record in records])
    chunk_rows = [len(record.mask) for record in records]
    return Prepared(source, plan, features, mask, weights, chunk_rows, filled, tuple(notes))


def _encode(
    plan: ColumnPlan, names: list[str], weight: str | None, chunk: Chunk
) -> tuple[np.ndarray, ChunkRecord]:
    """Make the features of a chunk's rows that have something to go on. `names` are the table's own."""
    table, used = chunk.table, plan.used
    if table.matrix is not None:
        check_matrix(table.matrix, used[0].width, table)
        return table.matrix, ChunkRecord(table.name, np.ones(len(table), bool), table.notes)
    values = chunk.values
    parts = [column.encode(values, name) for column, name in zip(used, names, strict=True)]
    mask = np.logical_or.reduce([part.filled for part in parts])
    for column, part in zip(used, parts, strict=True):
        if column.is_vector:
            mask &= part.filled
    kept, weights = int(mask.sum()), values.weights(weight)
    in_table = values.is_data.copy()  # the values have no rows of totals
    in_table[values.is_data] = mask
    record = ChunkRecord(
        table.name,
        in_table,
        (*values.table.notes, *values.reader.notes),
        None if weights is None else weights[mask],
        len(mask) - kept,
        values.table.row_label(int(mask.argmin())) if kept < len(mask) else "",
        tuple(
            ColumnRecord(
                int(np.count_nonzero(mask & ~part.filled)),
                bool(part.filled.any()),
                part.unseen,
                values.sign(name),
            )
            for name, part in zip(names, parts, strict=True)
        ),
    )
    return _interleave(used, [_select_rows(part, mask) for part in parts]), record


def _select_rows(part: Encoded, mask: np.ndarray) -> np.ndarray:
    wanted = mask if len(part.values) == len(mask) else mask[part.filled]
    return part.values if wanted.all() else part.values[wanted]


def _interleave(used: list[Column], parts: list[np.ndarray]) -> np.ndarray:
    if len(used) == 1:
        return used[0].to_feature(parts[0])
    features = np.empty((len(parts[0]), sum(column.width for column in used)))
    step = max(INTERLEAVED_CELLS // features.shape[1], 1024)
    for start in range(0, len(features), step):
        rows = slice(start, start + step)
        block = [column.to_feature(part[rows]).T for column, part in zip(used, parts, strict=True)]
        features[rows] = np.concatenate(block).T
    return features


def _check_signs(name: str, parts: tuple[ColumnRecord, ...], records: list[ChunkRecord]) -> None:
    """Refuse two currencies in a column, or a percent sign on only some cells, across the chunks."""
    places = {part.sign: record.table_name for part, record in zip(parts, records, strict=True)}
    signs = [sign for sign in places if sign or (sign == "" and "%" in places)]
    if len(signs) > 1:
        found = " and ".join(f"{sign or 'no sign'} in {places[sign]}" for sign in signs[:2])
        raise InputError(f"Column {name!r} has {found}. Write all of its numbers alike.")
