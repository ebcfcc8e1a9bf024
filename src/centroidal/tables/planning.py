"""Decides what to do with each column of a table, from summaries of all rows and from a sample."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from centroidal.core.errors import InputError
from centroidal.tables.columns.base import Column, merge_by_name
from centroidal.tables.columns.category import CategoryColumn
from centroidal.tables.columns.distribution import find_codes
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.options import ColumnOptions
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.columns.selection import choose_columns
from centroidal.tables.imputer import FITTED_ROWS, Imputer
from centroidal.tables.measuring import measure_columns
from centroidal.tables.prepare import Prepared, apply_plan, matrix_has_gaps
from centroidal.tables.sample import (
    SAMPLE_ROWS,
    draw_sample,
    sample_size,
)
from centroidal.tables.source import Chunk, Source

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary


def plan_columns(source: Source, options: ColumnOptions | None = None) -> Prepared:
    """Decide what to do with each column, and do it."""
    options, first = options or ColumnOptions(), source.first
    if first.matrix is not None:
        options.refuse_for_matrix(source.name)
        return apply_plan(_plan_matrix(source), source)
    options = options.resolve(first)
    source.missing.update(options.missing_codes(first))
    summaries = merge_by_name(source.map(partial(_summarise, options)))
    columns = choose_columns(first.cells.columns, summaries, options, source.name)
    measured = measure_columns(source, [column for column in columns if column.used], summaries, options)
    by_name = {column.name: _with_codes(column, source) for column in measured.columns}
    if options.scale:
        by_name |= _find_described_codes(columns, summaries)
    plan = ColumnPlan(tuple(by_name.get(column.name, column) for column in columns), measured.imputer)
    if plan.imputer and options.scale and any(isinstance(column, CategoryColumn) for column in plan.used):
        plan = replace(plan, dtype=np.dtype(np.float32))  # the features are many, and all near 1 in size
    prepared = apply_plan(plan, source, options.weight)
    advice = filter(None, (column.advise() for column in columns))
    return replace(prepared, notes=(*prepared.notes, *advice), is_independent=measured.is_independent)


def _plan_matrix(source: Source) -> ColumnPlan:
    plan = ColumnPlan.for_matrix(source.first.width)
    if not matrix_has_gaps(source):
        return plan
    rows = draw_sample(source, _matrix_of, min(FITTED_ROWS, sample_size(plan.width)))
    if (is_empty := np.isnan(rows).all(axis=0)).any():
        raise InputError(
            f"{source.name} has too few values in column {is_empty.argmax() + 1} (counting from 1)."
        )
    return replace(plan, imputer=Imputer.fit(rows))


def _matrix_of(chunk: Chunk, rows: slice | np.ndarray) -> np.ndarray:
    assert chunk.table.matrix is not None
    return chunk.table.matrix[rows]


def _summarise(options: ColumnOptions, chunk: Chunk) -> dict[str, ColumnSummary]:
    from centroidal.tables.columns.summary import summarise  # a matrix needs no Polars

    passed_over = {*options.ignore, options.weight}
    return {
        name: summarise(chunk.values, name) for name in chunk.table.cells.columns if name not in passed_over
    }


def _with_codes(column: Column, source: Source) -> Column:
    codes = (code for name in column.sources for code in source.missing.get(name, ()))
    return replace(column, missing=tuple(dict.fromkeys(codes)))


def _find_described_codes(columns: list[Column], summaries: dict[str, ColumnSummary]) -> dict[str, Column]:
    """Keep codes for no answer out of the profiles of the ratings and counts that only describe."""
    found: dict[str, Column] = {}
    for column in columns:
        if type(column) is NumberColumn and not column.used and (numbers := summaries[column.name].numbers):
            codes = find_codes(numbers.thinned(SAMPLE_ROWS))
            reason = f"{column.reason}; no answer: {', '.join(f'{code:g}' for code in codes)}"
            found[column.name] = replace(column, codes=codes, reason=reason) if codes else column
    return found
