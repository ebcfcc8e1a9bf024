"""From a table to the matrix that is clustered, for a first fit and for new rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.table import Table
from centroidal.tables.columns.names import find_columns
from centroidal.tables.columns.plan import ColumnOptions, ColumnPlan

if TYPE_CHECKING:  # a matrix needs no Polars, so what does is imported where it is used
    import polars as pl

    from centroidal.tables.columns.values import ColumnValues

# A mapped matrix is checked this many cells at a time, so that it is never held whole.
CHECK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table ready to cluster. `mask` has an entry for each table row; the rest, for each True in it."""

    plan: ColumnPlan
    features: np.ndarray
    mask: np.ndarray
    weights: np.ndarray | None = None
    filled: dict[str, int] = field(default_factory=dict)  # missing cells, for the used columns with any
    notes: tuple[str, ...] = ()
    numbers: dict[str, pl.Series] = field(default_factory=dict)  # original units, null where missing
    categories: dict[str, pl.Series] = field(default_factory=dict)


def plan_columns(table: Table, options: ColumnOptions | None = None) -> Prepared:
    """Decide what to do with each column, and do it."""
    options = options or ColumnOptions()
    if table.matrix is not None:
        if options.columns or options.ignore or options.weight is not None or options.log:
            raise InputError(
                f"{table.name} is a matrix, which is used as it is. "
                "--columns, --ignore, --weight and --log are for tables."
            )
        return _prepare_matrix(ColumnPlan.for_matrix(table.matrix.shape[1]), table.matrix, table)
    from centroidal.tables.columns.features import advice, measure_plan
    from centroidal.tables.columns.values import ColumnValues

    values = ColumnValues(table)
    plan, weights = measure_plan(values, options)
    names = {column.name: column.name for column in plan.columns}
    return _prepare_table(plan, table, values, names, weights, advice(plan, values))


def apply_plan(plan: ColumnPlan, table: Table, describe: bool = False) -> Prepared:
    """Treat new rows as the plan's own were. Only the used columns are needed, in any order.

    To `describe` the clusters, all of the plan's columns are read.
    """
    used = [column.name for column in plan.used]
    is_vector = len(used) == 1 and plan.used[0].role in ("matrix", "embedding")
    if table.matrix is not None:
        if not is_vector:
            raise InputError(
                f"{table.name} is a matrix, but the model needs a table with the columns {used}."
            )
        return _prepare_matrix(plan, table.matrix, table)
    from centroidal.tables.columns.values import ColumnValues

    values = ColumnValues(table)
    if plan.used[0].role == "matrix":
        return _prepare_by_position(plan, table, values)
    used = [column.name for column in plan.columns] if describe else used
    names = dict(zip(used, find_columns(table, used, "the model"), strict=True))
    return _prepare_table(plan, table, values, names)


def _prepare_matrix(plan: ColumnPlan, matrix: np.ndarray, table: Table) -> Prepared:
    width = plan.used[0].width
    if matrix.shape[1] != width:
        raise InputError(f"{table.name} has {matrix.shape[1]} columns, but the model was fitted on {width}.")
    step = CHECK_CELLS // width + 1
    for start in range(0, len(matrix) if matrix.dtype.kind == "f" else 0, step):
        finite = np.isfinite(matrix[start : start + step])
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            raise InputError(
                f"{table.name}, {table.row_label(start + row)}, column {column + 1} (counting from 1) "
                "is missing or infinite. Fill it or remove the row."
            )
    return Prepared(plan, matrix, np.ones(len(matrix), dtype=bool), notes=table.notes)


def _prepare_by_position(plan: ColumnPlan, table: Table, values: ColumnValues) -> Prepared:
    """A model fitted on a matrix has no names to match, so a table must be that matrix and any index."""
    names, width = table.without_index().cells.columns, plan.used[0].width
    if len(names) != width:
        raise InputError(f"{table.name} has {len(names)} columns, but the model was fitted on {width}.")
    prepared = _prepare_matrix(
        plan, np.column_stack([values.numbers(name).to_numpy() for name in names]), table
    )
    return Prepared(
        plan, prepared.features, np.arange(len(table)) < len(values.table), notes=values.table.notes
    )


def _prepare_table(
    plan: ColumnPlan,
    table: Table,
    values: ColumnValues,
    names: dict[str, str],
    weights: np.ndarray | None = None,
    advice: Sequence[str] = (),
) -> Prepared:
    """`names` maps the plan's columns that are to be read to the table's names for them."""
    from centroidal.tables.columns.features import build_features

    features, mask, filled, notes = build_features(plan, values, [names[column.name] for column in plan.used])
    if empty := int((~mask).sum()):
        first = table.row_label(int(mask.argmin()))
        notes.append(f"Rows with nothing to go on get no cluster: {empty:,}, starting at {first}.")
    read = [column for column in plan.columns if column.name in names]
    numbers = {c.name: values.numbers(names[c.name]) for c in read if c.role == "number"}
    categories = {c.name: values.categories(names[c.name]) for c in read if c.role == "category"}
    if empty:
        numbers = {name: cells.filter(mask) for name, cells in numbers.items()}
        categories = {name: cells.filter(mask) for name, cells in categories.items()}
    return Prepared(
        plan,
        features,
        np.pad(mask, (0, len(table) - len(mask))),  # a row of totals was cut off
        None if weights is None else weights[mask],
        filled,
        (*values.table.notes, *values.reader.notes, *notes, *advice),
        numbers,
        categories,
    )
