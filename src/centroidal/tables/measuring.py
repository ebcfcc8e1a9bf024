"""Measures the used columns on a sample: blanks, outliers, scales, influence and the imputer."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.tables.columns.base import Column
from centroidal.tables.columns.blanks import find_pivot_columns, holds_amounts
from centroidal.tables.columns.category import CategoryColumn
from centroidal.tables.columns.influence import measure_influence
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.options import ColumnOptions
from centroidal.tables.columns.place import PlaceColumn
from centroidal.tables.imputer import FITTED_ROWS, Imputer
from centroidal.tables.sample import (
    Sample,
    draw_sample,
    read_columns,
    repeat_by_weight,
    sample_size,
    thin,
)
from centroidal.tables.source import Source
from centroidal.tables.wording import format_share

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary

#: Dependence between columns is measured on this many of the sample's rows.
COMPARED_ROWS = 10_000
#: A column with a smaller share of the values of the fullest would be mostly guesses, and shapes no cluster.
LEAST_FILLED = 0.25


class Measured(NamedTuple):
    columns: list[Column]
    imputer: Imputer | None = None
    is_independent: bool = False  # whether the columns share nothing, and none has peaks


def measure_columns(
    source: Source, used: list[Column], summaries: dict[str, ColumnSummary], options: ColumnOptions
) -> Measured:
    columns = [column for column in used if not column.is_vector]
    vectors = [column for column in used if column.is_vector]
    if not columns:
        return Measured(vectors)
    rows = draw_sample(source, partial(read_columns, columns, options.weight), sample_size(len(columns)))
    parts = np.split(rows, np.cumsum([len(column.sources) for column in columns]), axis=1)
    sample = {
        column.name: np.ascontiguousarray(part[:, 0] if part.shape[1] == 1 else part)
        for column, part in zip(columns, parts, strict=False)
    }
    columns, too_empty = _drop_empty(_read_blanks(columns, sample, options), sample, options)
    evidence, for_outliers = len(rows), sample
    if options.weight is not None:
        drawn, evidence = repeat_by_weight(rows[:, -1], sample_size(len(columns)))
        sample = {name: values[drawn] for name, values in sample.items()}
        # Neither a heavy row nor a light one is wild for its weight.
        heavy = thin(sample, len(rows))
        for_outliers = {name: np.concatenate([for_outliers[name], heavy[name]]) for name in sample}
    columns = [
        column.find_outliers(for_outliers[column.name])
        if options.treatment(column.name).automatic
        else column
        for column in columns
    ]
    observed = {column.name: column.observed(sample[column.name]) for column in columns}
    for name, values in observed.items():
        if np.isnan(values).all():
            raise _too_few_values(name, options)
    columns = [
        column.measure(sample[column.name], summaries[column.sources[0]], options.treatment(column.name))
        for column in columns
    ]
    if len(columns) == 1 and not vectors:
        (column,) = columns
        if isinstance(column, PlaceColumn):
            column = replace(column, scale=1.0, reason=f"{column.reason}, with distances in kilometres")
        return Measured([column, *too_empty])
    columns, is_independent = _weigh(columns, thin(observed, min(evidence, COMPARED_ROWS)), options)
    if vectors:
        return Measured([*columns, *vectors, *too_empty])
    observed = thin(observed, FITTED_ROWS)
    imputer = Imputer.fit(np.hstack([column.encode(observed[column.name]) for column in columns]))
    return Measured([*columns, *too_empty], imputer, is_independent)


def _too_few_values(name: str, options: ColumnOptions) -> InputError:
    where = " in rows that have weight" if options.weight else ""
    return InputError(f"Column {name!r} has too few values{where}. Leave it out.")


def _is_filled(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values if values.ndim == 1 else values[:, 0])


def _read_blanks(columns: list[Column], sample: Sample, options: ColumnOptions) -> list[Column]:
    """Mark the columns of a pivot table."""

    def is_amount(column: Column) -> bool:
        is_automatic = type(column) is NumberColumn and options.treatment(column.name).automatic
        return is_automatic and holds_amounts(sample[column.name])

    filled = np.column_stack([_is_filled(sample[column.name]) for column in columns])
    marks = find_pivot_columns(filled, np.array(list(map(is_amount, columns))))
    return [
        replace(column, blank_is_zero=True) if is_pivot and isinstance(column, NumberColumn) else column
        for column, is_pivot in zip(columns, marks, strict=True)
    ]


def _drop_empty(
    columns: list[Column], sample: Sample, options: ColumnOptions
) -> tuple[list[Column], list[Column]]:
    """Split off the columns with too few values, unless they are asked for, or all are like that."""
    shares = {name: float(_is_filled(values).sum() / max(len(values), 1)) for name, values in sample.items()}
    least = LEAST_FILLED * max(shares.values())
    kept, dropped = [], []
    for column in columns:
        share, is_asked = shares[column.name], any(map(options.asks_for, column.sources))
        if share and (share >= least or is_asked or column.has_meaningful_blanks):
            kept.append(column)
        elif is_asked or not least:
            raise _too_few_values(column.name, options)
        else:
            dropped.append(
                replace(column, used=False, reason=f"filled in only {format_share(share)} of the rows")
            )
    return kept, dropped


def _weigh(columns: list[Column], observed: Sample, options: ColumnOptions) -> tuple[list[Column], bool]:
    """Give influence to the columns that the user has not named. Also says if all are independent."""
    is_free = [
        options.treatment(column.name).automatic and not any(map(options.asks_for, column.sources))
        for column in columns
    ]
    if not any(is_free):
        return columns, False
    bins = [column.bins(observed[column.name]) for column in columns]
    peaks = np.array([column.peaks(observed[column.name]) for column in columns])
    is_category = np.array([isinstance(column, CategoryColumn) for column in columns])
    influence, is_independent = measure_influence(bins, peaks, is_category)
    weighed = [
        column.with_influence(float(factor)) if free else column
        for column, factor, free in zip(columns, influence, is_free, strict=True)
    ]
    return weighed, is_independent
