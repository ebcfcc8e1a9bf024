"""Chooses the columns that shape the clusters, from their roles and the user's options."""

from collections import Counter
from dataclasses import replace

from centroidal.core.errors import InputError
from centroidal.tables.columns.names import find_columns, find_listed, quote_names
from centroidal.tables.columns.plan import Column, ColumnOptions
from centroidal.tables.columns.roles import TWO_VALUES, detect_role
from centroidal.tables.columns.values import ColumnValues


def choose_columns(values: ColumnValues, options: ColumnOptions) -> list[Column]:
    """Every column with its role, `used` or not. Means and scales are yet to be measured."""
    table = values.table
    named = find_listed(table, options.columns, "--columns")
    ignored = find_listed(table, options.ignore, "--ignore")
    weight = find_columns(table, [] if options.weight is None else [options.weight], "--weight")
    given = Counter([*dict.fromkeys(named), *dict.fromkeys(ignored), *weight])
    if twice := [name for name, options_naming in given.items() if options_naming > 1]:
        raise InputError(f"{twice[0]!r} can be in only one of --columns, --ignore and --weight.")

    def choose(name: str) -> Column:
        if name in ignored:
            return Column(name, "ignored", "named in --ignore")
        if name in weight:
            return Column(name, "weight", "named in --weight")
        if name in named:
            return _named(values, name)
        return _bystander(values, name, "not named in --columns") if named else detect_role(values, name)

    columns = [choose(name) for name in table.cells.columns]
    return columns if named else _use_defaults(columns, table.name)


def _bystander(values: ColumnValues, name: str, reason: str) -> Column:
    """A column that is not asked for may describe the clusters, but its faults stop nothing."""
    try:
        column = detect_role(values, name)
    except InputError:
        return Column(name, "ignored", reason)
    return replace(column, reason=reason) if column.role in ("number", "embedding") else column


def _named(values: ColumnValues, name: str) -> Column:
    column = detect_role(values, name)
    cells = values.table.cells[name]
    if column.role in ("category", "embedding"):
        role = column.role
    elif values.reader.share(name) >= 0.5:
        role = "number"
    elif column.role in ("id", "text", "constant") and not cells.dtype.is_nested():
        role = "category"
    else:
        raise InputError(
            f"{values.table.name}, column {name!r} cannot shape the clusters: it holds {column.reason}. "
            "Turn it into numbers, or leave it out of --columns."
        )
    return Column(name, role, "named in --columns", used=True)


def _use_defaults(columns: list[Column], source: str) -> list[Column]:
    embeddings = [column.name for column in columns if column.role == "embedding"]
    if len(embeddings) > 1:
        raise InputError(
            f"{source} has lists of numbers in {quote_names(embeddings)}. Choose with --columns."
        )
    if embeddings:
        reason = f"{embeddings[0]!r} is used instead (--columns)"
        return [
            replace(column, reason=reason)
            if column.role == "number"
            else replace(column, used=column.name in embeddings)
            for column in columns
        ]
    # Where yes-or-no columns are most of a table, as in a survey, they are the data and not a description.
    if sum(column.reason == TWO_VALUES for column in columns) > sum(c.role == "number" for c in columns):
        columns = [replace(c, role="number") if c.reason == TWO_VALUES else c for c in columns]
    if not any(column.role == "number" for column in columns):
        found = "; ".join(f"{column.name[:40]!r}: {column.reason}" for column in columns[:10])
        raise InputError(
            f"{source} has no column of measurements ({found}). Name the columns to use with --columns, "
            "or give --separator if they were not split properly."
        )
    return [replace(column, used=column.role == "number") for column in columns]
