"""Treats a table's rows as a plan says, to give the matrix that is clustered."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.errors import InputError
from centroidal.io.table import Table
from centroidal.tables.columns.names import find_columns, quote_names
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.columns.vector import check_width
from centroidal.tables.remarks import ChunkRecord, ColumnRecord, list_notes, name_row, quote_outliers
from centroidal.tables.source import Chunk, Source

if TYPE_CHECKING:
    from centroidal.tables.columns.base import Column

#: Features are made this many at a time, which stay in the processor's cache.
ENCODED_CELLS = 1 << 17
#: Categories can make a chunk many times larger, so its features come in blocks of up to this many.
BLOCK_CELLS = 1 << 25


@dataclass(frozen=True, eq=False)
class Prepared:
    """A table ready to cluster. `mask` has an entry for each table row; the rest, for each True in it."""

    source: Source
    plan: ColumnPlan
    features: Any  # an array, which may be mapped from a file, or a Dask array
    mask: np.ndarray
    weights: np.ndarray | None
    chunk_rows: list[int]
    filled: dict[str, int]  # gaps and outliers, for the used columns with any
    wild: dict[str, int]  # the wild values among those
    empty: list[str]  # the used columns in which no cell is filled
    notes: tuple[str, ...]
    is_independent: bool = False  # whether the columns were found to share nothing, and to have no peaks

    @cached_property
    def sample(self) -> FeatureSample:
        """The features as an array: all of them, unless they lie on a Dask cluster."""
        rows, features = self.source.sample(self.features)
        return FeatureSample(rows, features, None if self.weights is None else self.weights[rows])


class FeatureSample(NamedTuple):
    rows: slice
    features: np.ndarray
    weights: np.ndarray | None


def apply_plan(plan: ColumnPlan, source: Source, weight: str | None = None) -> Prepared:
    """Treat rows as the plan says. Only the used columns are needed, in any order."""
    used, names = plan.used, _match_names(plan, source)
    encode = partial(_encode, plan, names, weight, len(source.files) > 1)
    features, records = source.stack(encode, as_is=plan.imputer is None)
    mask = np.concatenate([record.mask for record in records])
    columns = [
        ColumnRecord.merge(parts) for parts in zip(*(record.columns for record in records), strict=True)
    ]
    by_name = dict(zip((column.name for column in used), columns, strict=False))
    notes = list_notes(records, by_name)
    if not mask.any():
        raise InputError(
            " ".join([f"{source.name} has no usable values in {quote_names(list(by_name))}.", *notes[:1]])
        )
    return Prepared(
        source,
        plan,
        features,
        mask,
        None if weight is None else np.concatenate([record.weights for record in records]),
        [len(record.mask) for record in records],
        {name: record.gaps for name, record in by_name.items() if record.gaps},
        {name: record.wild for name, record in by_name.items() if record.wild},
        [name for name, record in by_name.items() if record.is_empty],
        tuple(notes),
    )


def _match_names(plan: ColumnPlan, source: Source) -> list[Sequence[str]]:
    """Find the table's names for the sources of each used column, and declare their codes."""
    used = plan.used
    wanted = [name for column in used for name in column.sources]
    if source.first.matrix is not None and (len(used) > 1 or not used[0].is_vector):
        raise InputError(f"{source.name} is a matrix, but the model needs a table with the columns {wanted}.")
    if source.first.matrix is not None or plan.is_matrix:
        return [wanted]
    found = dict(zip(wanted, find_columns(source.first, wanted, "the model"), strict=True))
    for column in used:
        if column.missing:
            source.missing.update({found[name]: column.missing for name in column.sources})
    return [[found[name] for name in column.sources] for column in used]


def _encode(
    plan: ColumnPlan, names: list[Sequence[str]], weight: str | None, name_file: bool, chunk: Chunk
) -> tuple[Iterable[np.ndarray], ChunkRecord]:
    """Make the features of a chunk's rows that have something to go on."""
    table, used = chunk.table, plan.used
    if table.matrix is not None:
        return _encode_matrix(plan, table.matrix, table, name_file)
    values = chunk.values
    cells = [column.read(values, own) for column, own in zip(used, names, strict=True)]
    outliers = [column.outliers(part.values) for column, part in zip(used, cells, strict=True)]
    usable = [
        part.filled & ~np.logical_or.reduce(list(found.values())) if found else part.filled
        for part, found in zip(cells, outliers, strict=True)
    ]
    mask = np.logical_or.reduce(usable)
    for column, part in zip(used, cells, strict=True):
        if column.is_vector:
            mask &= part.filled

    def records() -> Iterator[ColumnRecord]:
        for column, own, part, has_value, found in zip(used, names, cells, usable, outliers, strict=True):
            is_gap = part.filled & ~has_value if column.has_meaningful_blanks else ~has_value
            gaps = np.isnan(part.values).sum() if plan.is_matrix else np.count_nonzero(mask & is_gap)
            is_empty = not (part.filled.any() or part.unseen or column.has_meaningful_blanks)
            signs = {values.sign(own[0]): table.name}
            quoted = {
                kind: quote_outliers(values.table, own, marks, name_file)
                for kind, marks in found.items()
                if marks.any()
            }
            yield ColumnRecord(int(gaps), is_empty, part.unseen, signs, quoted)

    weights, in_table = values.weights(weight), values.is_data.copy()
    in_table[values.is_data] = mask
    record = ChunkRecord(
        in_table,
        (*values.table.notes, *values.reader.notes),
        None if weights is None else weights[mask],
        int(np.count_nonzero(~mask)),
        "" if mask.all() else name_row(values.table, int(mask.argmin()), name_file),
        tuple(records()),
    )
    observed = [
        _select_rows(column.observed(part.values), part.filled, mask)
        for column, part in zip(used, cells, strict=True)
    ]
    if len(used) == 1 and used[0].is_vector and not record.columns[0].gaps:
        return observed, record
    largest = min(LARGEST_VALUE, float(np.finfo(plan.dtype).max))
    for column, own, numbers in zip(used, names, observed, strict=True):
        if _is_too_large(column, numbers, largest):
            is_huge = np.zeros(len(mask), bool)
            is_huge[mask] = (np.abs(column.encode(numbers)) > largest).any(axis=1)
            values.refuse(own[0], is_huge, "the number is too large to square")
    has_gaps, step = any(column.gaps for column in record.columns), BLOCK_CELLS // plan.width + 1
    blocks = (
        _make_features(plan, [part[start : start + step] for part in observed], has_gaps)
        for start in range(0, max(len(observed[0]), 1), step)
    )
    return itertools.chain([next(blocks)], blocks), record  # the first is made on this chunk's thread


def matrix_has_gaps(source: Source) -> bool:
    """Tell whether a matrix holds NaN. Infinity is refused."""
    return sum(source.map(_has_gaps)) > 0


def _has_gaps(chunk: Chunk) -> bool:
    table, matrix = chunk.table, chunk.table.matrix
    if matrix is None or matrix.dtype.kind != "f" or np.isfinite(matrix).all():
        return False
    if len(infinite := np.argwhere(np.isinf(matrix))):
        row, column = infinite[0]
        raise InputError(
            f"{table.name}, {table.row_label(row)}, column {column + 1} (counting from 1) "
            "is infinite. Correct it or remove the row."
        )
    return True


def _encode_matrix(
    plan: ColumnPlan, matrix: np.ndarray, table: Table, name_file: bool
) -> tuple[Iterable[np.ndarray], ChunkRecord]:
    check_width(matrix, plan.width, table)
    if plan.imputer is None:
        return [matrix], ChunkRecord(np.ones(len(table), bool), table.notes)
    mask = ~np.isnan(matrix).all(axis=1)
    features = matrix[mask].astype(np.result_type(matrix, np.float32), copy=False)
    column = ColumnRecord(int(np.isnan(features).sum()), False, frozenset(), {}, {})
    plan.fill_gaps(features)
    first_empty = "" if mask.all() else name_row(table, int(mask.argmin()), name_file)
    return [features], ChunkRecord(mask, table.notes, None, len(mask) - len(features), first_empty, (column,))


def _select_rows(values: np.ndarray, filled: np.ndarray, mask: np.ndarray) -> np.ndarray:
    wanted = mask if len(values) == len(mask) else mask[filled]
    return values if wanted.all() else values[wanted]


def _is_too_large(column: Column, observed: np.ndarray, largest: float) -> bool:
    if observed.ndim > 1 or not len(observed):
        return False
    ends = np.array([np.fmin.reduce(observed), np.fmax.reduce(observed)])
    return bool((np.abs(column.encode(ends)) > largest).any())


def _make_features(plan: ColumnPlan, observed: list[np.ndarray], has_gaps: bool) -> np.ndarray:
    spans, features = plan.spans(), np.empty((len(observed[0]), plan.width), plan.dtype)
    step = max(ENCODED_CELLS // plan.width, 1024)
    for start in range(0, len(features), step):
        block = features[start : start + step]
        for (column, span), values in zip(spans, observed, strict=True):
            block[:, span] = column.encode(values[start : start + step])
        if has_gaps:
            plan.fill_gaps(block)
    return features
