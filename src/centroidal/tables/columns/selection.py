"""Chooses the columns that shape the clusters, from their types and the user's options."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from centroidal.core.errors import InputError
from centroidal.io.table import Table
from centroidal.tables.columns.base import Column
from centroidal.tables.columns.category import BinaryColumn, CategoryColumn
from centroidal.tables.columns.names import find_columns, find_listed, quote_names
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.set_aside import (
    ConstantColumn,
    IdColumn,
    IgnoredColumn,
    TextColumn,
    WeightColumn,
)
from centroidal.tables.columns.types import COLUMN_TYPES
from centroidal.tables.columns.vector import EmbeddingColumn

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary


@dataclass(frozen=True)
class ColumnOptions:
    """The user's say: --columns, --ignore, --weight, --log and --no-scale."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    weight: str | None = None
    log: Sequence[str] = ()
    scale: bool = True

    def resolve(self, table: Table) -> ColumnOptions:
        """Replace the names as they were typed with the table's own."""
        named = find_listed(table, self.columns, "--columns")
        ignored = find_listed(table, self.ignore, "--ignore")
        weight = find_columns(table, [] if self.weight is None else [self.weight], "--weight")
        given = Counter([*dict.fromkeys(named), *dict.fromkeys(ignored), *weight])
        if twice := [name for name, options_naming in given.items() if options_naming > 1]:
            raise InputError(f"{twice[0]!r} can be in only one of --columns, --ignore and --weight.")
        logged = find_listed(table, self.log, "--log")
        return ColumnOptions(named, ignored, weight[0] if weight else None, logged, self.scale)


def recognise(summary: ColumnSummary) -> Column:
    """Find the type of a column that no option mentions."""
    column = next(filter(None, (kind.recognise(summary) for kind in COLUMN_TYPES)))
    if summary.is_index and isinstance(column, NumberColumn | BinaryColumn):
        return IdColumn(column.name, "the table's row index")
    return column


def choose_columns(
    names: list[str], summaries: dict[str, ColumnSummary], options: ColumnOptions, source: str
) -> list[Column]:
    """Give every column its type, `used` or not. Means and scales are yet to be measured."""

    def choose(name: str) -> Column:
        if name in options.ignore:
            return IgnoredColumn(name, "named in --ignore")
        if name == options.weight:
            return WeightColumn(name, "named in --weight")
        if name in options.columns:
            return _use_named(summaries[name], source)
        return _leave_unnamed(summaries[name]) if options.columns else recognise(summaries[name])

    columns = [choose(name) for name in names]
    if not options.columns:
        columns = _use_defaults(columns, source)
    numbers = {column.name: column for column in columns if column.used and isinstance(column, NumberColumn)}
    if unfit := set(options.log) - set(numbers):
        raise InputError(f"--log is for number columns that are used, unlike {quote_names(sorted(unfit))}.")
    logged = {name: numbers[name].on_log_scale(summaries[name]) for name in options.log}
    return [logged.get(column.name, column) for column in columns]


def _leave_unnamed(summary: ColumnSummary) -> Column:
    """Let a column that is not asked for describe the clusters. Its errors stop nothing."""
    reason = "not named in --columns"
    try:
        column = recognise(summary)
    except InputError:
        return IgnoredColumn(summary.name, reason)
    return replace(column, reason=reason) if isinstance(column, NumberColumn | EmbeddingColumn) else column


def _use_named(summary: ColumnSummary, source: str) -> Column:
    column, reason = recognise(summary), "named in --columns"
    if column.usable:
        return replace(column, reason=reason, used=True)
    if summary.is_numeric:
        return NumberColumn(column.name, reason, used=True)
    if isinstance(column, IdColumn | TextColumn | ConstantColumn):
        return CategoryColumn(column.name, reason, used=True)
    raise InputError(
        f"{source}, column {column.name!r} cannot shape the clusters: it holds {column.reason}. "
        "Turn it into numbers, or leave it out of --columns."
    )


def _use_defaults(columns: list[Column], source: str) -> list[Column]:
    embeddings = [column.name for column in columns if isinstance(column, EmbeddingColumn)]
    if len(embeddings) > 1:
        raise InputError(
            f"{source} has lists of numbers in {quote_names(embeddings)}. Choose with --columns."
        )
    if embeddings:
        reason = f"{embeddings[0]!r} is used instead (--columns)"
        return [
            replace(column, reason=reason)
            if isinstance(column, NumberColumn)
            else replace(column, used=column.name in embeddings)
            for column in columns
        ]
    # Where yes-or-no columns are most of a table, as in a survey, they are the data and not a description.
    kinds = Counter(map(type, columns))
    if kinds[BinaryColumn] > kinds[NumberColumn]:
        columns = [
            NumberColumn(column.name, column.reason) if isinstance(column, BinaryColumn) else column
            for column in columns
        ]
    elif not kinds[NumberColumn]:
        found = "; ".join(f"{column.name[:40]!r}: {column.reason}" for column in columns[:10])
        raise InputError(
            f"{source} has no column of measurements ({found}). Name the columns to use with --columns, "
            "or give --separator if they were not split properly."
        )
    return [replace(column, used=isinstance(column, NumberColumn)) for column in columns]
