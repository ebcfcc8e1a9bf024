"""Decides what to do with each column of a table.

Types are recognised from summaries of all rows. Outliers, scales, influence and the imputer are measured on
a sample that is chosen by the rows' content, so neither their order nor the chunks change a choice.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.hashing import hash_rows, sample_by_hash, sample_systematically
from centroidal.tables.columns.base import Column, merge_by_name
from centroidal.tables.columns.blanks import find_pivot_columns, holds_amounts
from centroidal.tables.columns.category import CategoryColumn
from centroidal.tables.columns.distribution import find_codes
from centroidal.tables.columns.influence import measure_influence
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.options import ColumnOptions
from centroidal.tables.columns.place import PlaceColumn
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.columns.selection import choose_columns
from centroidal.tables.imputer import FITTED_ROWS, Imputer
from centroidal.tables.prepare import Prepared, apply_plan, matrix_has_gaps
from centroidal.tables.source import Chunk, Source, split_by_chunk
from centroidal.tables.wording import format_share

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary

#: The sample has up to this many rows, and fewer in a table so wide that they would have more cells.
SAMPLE_ROWS, SAMPLE_CELLS, LEAST_SAMPLE_ROWS = 50_000, 2_000_000, 1000
#: Dependence between columns is measured on this many of them.
COMPARED_ROWS = 10_000
#: A column that is filled in a smaller share of the rows would be mostly guesses, and shapes no cluster.
LEAST_FILLED = 0.25

#: A sample's values, by column.
Sample = dict[str, np.ndarray]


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
    measured = _measure(source, [column for column in columns if column.used], summaries, options)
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
    rows = _draw_sample(source, _matrix_of, min(FITTED_ROWS, _sample_size(plan.width)))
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


def _sample_size(width: int) -> int:
    return min(max(SAMPLE_CELLS // width, LEAST_SAMPLE_ROWS), SAMPLE_ROWS)


def _draw_sample(
    source: Source, read: Callable[[Chunk, slice | np.ndarray], np.ndarray], size: int
) -> np.ndarray:
    """Hash what `read` gives for all rows, and fetch those that the hashes choose."""
    hashes = list(source.map(partial(_hash_chunk, read)))
    chosen = sample_by_hash(np.concatenate(hashes), size)
    positions, lengths = np.sort(chosen), [len(part) for part in hashes]
    rows = np.concatenate(list(source.map(read, split_by_chunk(positions, lengths))))
    return rows[np.searchsorted(positions, chosen)]


def _hash_chunk(read: Callable[[Chunk, slice], np.ndarray], chunk: Chunk) -> np.ndarray:
    return hash_rows(read(chunk, slice(None)))


def _read_columns(
    columns: list[Column], weight: str | None, chunk: Chunk, rows: slice | np.ndarray
) -> np.ndarray:
    """Put the columns side by side, with the weights last. Rows with no weight are left out."""
    parts = [column.read(chunk.values, column.sources).values for column in columns]
    if (weights := chunk.values.weights(weight)) is not None:
        parts = [part[weights > 0] for part in (*parts, weights)]
    return np.vstack([part[rows].T for part in parts], dtype=np.float64).T


class Measured(NamedTuple):
    columns: list[Column]
    imputer: Imputer | None = None
    is_independent: bool = False  # whether the columns share nothing, and none has peaks


def _measure(
    source: Source, used: list[Column], summaries: dict[str, ColumnSummary], options: ColumnOptions
) -> Measured:
    columns, vectors = (
        [column for column in used if not column.is_vector],
        [column for column in used if column.is_vector],
    )
    if not columns:
        return Measured(vectors)
    rows = _draw_sample(source, partial(_read_columns, columns, options.weight), _sample_size(len(columns)))
    parts = np.split(rows, np.cumsum([len(column.sources) for column in columns]), axis=1)
    sample = {
        column.name: np.ascontiguousarray(part[:, 0] if part.shape[1] == 1 else part)
        for column, part in zip(columns, parts, strict=False)
    }
    columns, too_empty = _drop_empty(_read_blanks(columns, sample, options), sample, options)
    evidence, for_outliers = len(rows), sample
    if options.weight is not None:
        drawn, evidence = _repeat_by_weight(rows[:, -1], _sample_size(len(columns)))
        sample = {name: values[drawn] for name, values in sample.items()}
        # Neither a heavy row nor a light one is wild for its weight.
        heavy = _thin(sample, len(rows))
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
    columns, is_independent = _weigh(columns, _thin(observed, min(evidence, COMPARED_ROWS)), options)
    if vectors:
        return Measured([*columns, *vectors, *too_empty])
    observed = _thin(observed, FITTED_ROWS)
    imputer = Imputer.fit(np.hstack([column.encode(observed[column.name]) for column in columns]))
    return Measured([*columns, *too_empty], imputer, is_independent)


def _too_few_values(name: str, options: ColumnOptions) -> InputError:
    where = " in rows that have weight" if options.weight else ""
    return InputError(f"Column {name!r} has too few values{where}. Leave it out.")


def _thin(sample: Sample, count: int) -> Sample:
    rows = len(next(iter(sample.values())))
    kept = np.arange(min(count, rows)) * rows // min(count, rows)
    return {name: values[kept] for name, values in sample.items()}


def _repeat_by_weight(weights: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """Draw rows in proportion to their weight, and say how many observations they are worth.

    Whole weights are counts, and repeat each row exactly if they add up to at most `most`.
    """
    if (weights % 1).any() or weights.max() > most:
        return sample_systematically(weights / weights.max(), most), len(weights)
    count = int(min(weights.sum(), most))
    return sample_systematically(weights, count), count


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
