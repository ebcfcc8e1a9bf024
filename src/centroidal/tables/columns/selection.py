"""Chooses the columns that shape the clusters, from their types and the user's options."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.tables.columns.base import Column
from centroidal.tables.columns.category import BinaryColumn, CategoryColumn
from centroidal.tables.columns.names import quote_names
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.options import ColumnOptions
from centroidal.tables.columns.place import PlaceColumn
from centroidal.tables.columns.scale import ScaleColumn
from centroidal.tables.columns.set_aside import (
    ConstantColumn,
    DateColumn,
    IdColumn,
    IgnoredColumn,
    TextColumn,
    WeightColumn,
    holds_compact_dates,
)
from centroidal.tables.columns.time import TimeColumn
from centroidal.tables.columns.types import COLUMN_TYPES
from centroidal.tables.columns.vector import EmbeddingColumn

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary


def recognise(summary: ColumnSummary) -> Column:
    """Find the type of a column that no option mentions."""
    column = next(filter(None, (kind.recognise(summary) for kind in COLUMN_TYPES)))
    if summary.is_index and type(column) in (NumberColumn, BinaryColumn):
        return IdColumn(column.name, "the table's row index")
    return column


def choose_columns(
    names: list[str], summaries: dict[str, ColumnSummary], options: ColumnOptions, source: str
) -> list[Column]:
    """Give every column its type, `used` or not. Scales and influence are yet to be measured."""

    def choose(name: str) -> Column:
        if name in options.ignore:
            return IgnoredColumn(name, "left out on request")
        if name == options.weight:
            return WeightColumn(name, "how much each row counts")
        if name in options.describe:
            column = _make_usable(summaries[name], source)
            return replace(column, reason=f"{column.reason}, kept out on request")
        if options.asks_for(name):
            column = replace(_make_usable(summaries[name], source), used=True)
        elif options.columns:
            return _leave_unnamed(summaries[name])
        else:
            column = recognise(summaries[name])
        if isinstance(column, ScaleColumn) and not options.treatment(name).automatic:
            return replace(CategoryColumn.of(summaries[name], "categories"), used=column.used)
        return column

    columns = [choose(name) for name in names]
    if not options.columns:
        free = [
            column
            for column in columns
            if column.usable and not column.used and column.name not in options.describe
        ]
        chosen = {column.name: column for column in _use_defaults(free, summaries, options, source)}
        columns = [chosen.get(column.name, column) for column in columns]
    if not any(column.used for column in columns):
        found = "; ".join(f"{column.name[:40]!r}: {column.reason}" for column in columns[:10])
        wanted = "measurements or categories" if options.takes_categories else "measurements"
        raise InputError(
            f"{source} has no column of {wanted} ({found}). "
            f"Name the columns to use with {option('columns')}, or give {option('separator')} "
            "if they were not split properly."
        )
    return _join_places(_take_logs(columns, summaries, options), summaries, options)


def _leave_unnamed(summary: ColumnSummary) -> Column:
    """Let a column that is not asked for describe the clusters. Its errors stop nothing."""
    reason = "not among the columns asked for"
    try:
        column = recognise(summary)
    except InputError:
        return IgnoredColumn(summary.name, reason)
    return replace(column, reason=reason) if column.usable else column


def _make_usable(summary: ColumnSummary, source: str) -> Column:
    """Find a usable type for a column that the user has named, even if it would be set aside."""
    column = recognise(summary)
    if column.usable:
        return column
    if isinstance(column, DateColumn) and (not summary.is_numeric or holds_compact_dates(summary)):
        return TimeColumn.of(summary)
    if summary.numbers:
        return NumberColumn(column.name, "numbers")
    if isinstance(column, IdColumn | TextColumn | ConstantColumn):
        return CategoryColumn.of(summary, "categories")
    raise InputError(f"{source}, column {column.name!r} cannot be used: it holds {column.reason}.")


def _use_defaults(
    free: list[Column], summaries: dict[str, ColumnSummary], options: ColumnOptions, source: str
) -> list[Column]:
    """Choose among the usable columns that no option names, and return those that change."""
    embeddings = [column for column in free if isinstance(column, EmbeddingColumn)]
    if len(embeddings) > 1:
        names = quote_names([column.name for column in embeddings])
        raise InputError(f"{source} has lists of numbers in {names}. Choose with {option('columns')}.")
    if embeddings:
        passed_over = [replace(column, reason=f"{embeddings[0].name!r} is used instead") for column in free]
        return [*passed_over, replace(embeddings[0], used=True)]
    free = [
        column
        for column in free
        if not (summaries[column.name].is_index or summaries[column.name].is_earlier_output)
    ]
    if options.takes_categories:
        return [replace(column, used=True) for column in free]
    # Plain k-means takes the numbers, and yes-or-no columns where they are most of a table, as in a survey.
    numbers = [replace(column, used=True) for column in free if isinstance(column, NumberColumn)]
    binary = [column for column in free if isinstance(column, BinaryColumn) and not column.blank_is_no]
    if len(binary) > len(numbers):
        numbers += [NumberColumn(column.name, column.reason, used=True) for column in binary]
    return list(numbers)


def _take_logs(
    columns: list[Column], summaries: dict[str, ColumnSummary], options: ColumnOptions
) -> list[Column]:
    """Use log(1 + x) for counts, and a smaller unit for small values, which that would barely change."""
    logged = {
        column.name: replace(column, log_unit=numbers.log_unit)
        for column in columns
        if column.name in options.log
        and type(column) is NumberColumn
        and column.used
        and (numbers := summaries[column.name].numbers)
    }
    if unfit := sorted(set(options.log) - set(logged)):
        raise InputError(f"{option('log')} is for number columns that are used, unlike {quote_names(unfit)}.")
    return [logged.get(column.name, column) for column in columns]


def _join_places(
    columns: list[Column], summaries: dict[str, ColumnSummary], options: ColumnOptions
) -> list[Column]:
    """Put a place where its latitude stands, and drop its longitude."""
    candidates = [
        summaries[column.name]
        for column in columns
        if column.used and type(column) is NumberColumn and not column.log_unit
        if options.treatment(column.name).automatic
    ]
    places = {place.sources[0]: place for place in PlaceColumn.find_pairs(candidates)}
    longitudes = {place.sources[1] for place in places.values()}
    return [places.get(column.name, column) for column in columns if column.name not in longitudes]
