"""What is done to each piece of a table that is too large to hold, here or on a Dask worker."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.errors import InputError
from centroidal.core.merging import merge_totals
from centroidal.core.shard import Totals
from centroidal.io.reading.chunks import joined
from centroidal.io.table import Table
from centroidal.tables.columns.names import find_listed
from centroidal.tables.columns.plan import Column, ColumnOptions, ColumnPlan
from centroidal.tables.columns.prepare import apply_plan, plan_columns


class Glance(NamedTuple):
    """A random share of a piece's rows, and the columns that the whole piece shows to be identifiers."""

    rows: Table
    identifiers: dict[str, Column]
    length: int


class Tally(NamedTuple):
    rows: int
    kept: int
    filled: dict[str, int]
    notes: tuple[str, ...]
    moments: Totals  # of the filled cells, with each feature in the place of a cluster


class Block(NamedTuple):
    features: np.ndarray  # not yet scaled, and NaN where a number is missing
    weights: np.ndarray | None
    tally: Tally


def glance(share: float, handling: ColumnOptions, table: Table) -> Glance:
    rng = np.random.default_rng([len(table), zlib.crc32(table.row_label(0).encode())])
    chosen = np.union1d(
        np.flatnonzero(rng.random(len(table)) < share), [0, *finest_rows(table, handling.log)]
    )
    numbers = table.numbers_of(chosen)
    if table.matrix is not None:
        return Glance(
            replace(table, matrix=np.asarray(table.matrix[chosen]), row_numbers=numbers), {}, len(table)
        )
    from centroidal.tables.columns.roles import PATTERN_ROWS, detect_role
    from centroidal.tables.columns.values import ColumnValues

    top = ColumnValues(replace(table, frame=table.cells.head(50 * PATTERN_ROWS), stored_numbers={}))
    passed = find_listed(table, handling.ignore, "--ignore")
    # Named columns are used whatever their role, and the faults of the others stop nothing.
    names = [] if handling.columns else [name for name in table.cells.columns if name not in passed]
    identifiers = {
        column.name: column for column in map(partial(detect_role, top), names) if column.role == "id"
    }
    return Glance(
        replace(table, frame=table.cells[chosen], row_numbers=numbers, stored_numbers={}),
        identifiers,
        len(table),
    )


def finest_rows(table: Table, logged: Sequence[str]) -> list[int]:
    """Where each of these columns has its smallest number but zero, which sets the unit of its logarithm."""
    if table.matrix is not None:
        return []
    from centroidal.io.reading.numbers import NumberReader

    columns = (NumberReader(table).read(name).abs() for name in find_listed(table, logged, "--log"))
    return [sizes.replace(0, None).arg_min() or 0 for sizes in columns]


def plan_from(glances: Sequence[Glance], name: str, handling: ColumnOptions) -> tuple[Table, ColumnPlan]:
    """The sample and its plan. A running number shows only in neighbouring rows, so a whole piece tells."""
    sample, longest = joined([one.rows for one in glances], name), max(glances, key=lambda one: one.length)
    plan = plan_columns(sample, handling).plan
    missed = [column.name for column in plan.used if column.name in longest.identifiers]
    columns = tuple(
        longest.identifiers[column.name] if column.name in missed else column for column in plan.columns
    )
    if not ColumnPlan(columns).used:
        raise InputError(
            f"{name} has only identifiers to cluster on. Name the columns to use with --columns."
        )
    return sample, ColumnPlan(columns)


def with_numbers(plan: ColumnPlan, fills: np.ndarray, means: np.ndarray, scales: np.ndarray) -> ColumnPlan:
    """The plan with new values, by feature, for its number columns. `fills` are after any logarithm."""
    changed = {}
    for column, span in plan.spans():
        if column.role == "number":
            fill = replace(column, mean=0.0, scale=1.0).to_original(fills[span.start])
            changed[column.name] = replace(
                column, fill=float(fill), mean=float(means[span.start]), scale=float(scales[span.start])
            )
    return ColumnPlan(tuple(changed.get(column.name, column) for column in plan.columns))


def number_features(plan: ColumnPlan) -> np.ndarray:
    return np.concatenate([np.full(column.width, column.role == "number") for column in plan.used])


def raw_block(plan: ColumnPlan, table: Table) -> Block:
    numbers = number_features(plan)
    zeros, weight = np.zeros(len(numbers)), next((c.name for c in plan.columns if c.role == "weight"), None)
    prepared = apply_plan(with_numbers(plan, zeros + np.nan, zeros, zeros + 1), table)
    features, weights = prepared.features, None
    if weight:
        from centroidal.tables.columns.values import ColumnValues

        every_weight = ColumnValues(table).weights(weight)
        weights = every_weight[prepared.mask[: len(every_weight)]]
    values = features[:, numbers]
    masses = ~np.isnan(values) * (1.0 if weights is None else weights[:, None])
    values, mass = np.nan_to_num(values), masses.sum(axis=0)
    means = np.divide((masses * values).sum(axis=0), mass, out=np.zeros(len(mass)), where=mass > 0)
    moments = Totals(means[:, None], mass, mass, (masses * np.square(values - means)).sum(axis=0), 0)
    return Block(
        features, weights, Tally(len(table), len(features), prepared.filled, prepared.notes, moments)
    )


def measured_plan(plan: ColumnPlan, tallies: Sequence[Tally], scale: bool) -> ColumnPlan:
    """The plan with the means and spreads of all rows, in place of the sample's."""
    moments, numbers = merge_totals([tally.moments for tally in tallies]), number_features(plan)
    means, scales = np.zeros(len(numbers)), np.ones(len(numbers))
    means[numbers] = moments.means[:, 0]
    if scale:
        # The sample's scale stands for a constant column, and for one whose squares underflow.
        sampled = [column.scale for column in plan.used if column.role == "number"]
        deviations = np.sqrt(moments.spreads / moments.weights)
        scales[numbers] = np.where(deviations > 1 / LARGEST_VALUE, deviations, sampled)
    return with_numbers(plan, means, means * scale, scales)


def finish(plan: ColumnPlan, features: np.ndarray) -> np.ndarray:
    """A raw block's features, filled and scaled as the measured plan says."""
    if not number_features(plan).any():
        return features
    fills, means = np.zeros((2, features.shape[1]))
    scales = np.ones(features.shape[1])
    for column, span in plan.spans():
        if column.role == "number":
            fills[span] = column.to_feature(np.array(column.fill))
            means[span], scales[span] = column.mean, column.scale
    return np.where(np.isnan(features), fills, (features - means) / scales)
