"""Measures the chosen columns of a table, and turns its rows into features."""

from dataclasses import replace

import numpy as np
import polars as pl

from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.errors import InputError
from centroidal.io.reading.vectors import refuse_cells
from centroidal.io.table import Table
from centroidal.tables.columns.names import find_listed, quote_names
from centroidal.tables.columns.plan import Column, ColumnOptions, ColumnPlan
from centroidal.tables.columns.roles import UNKNOWN_UNIT
from centroidal.tables.columns.selection import choose_columns
from centroidal.tables.columns.values import ColumnValues, category_key

# Each category of a used column is a feature of its own.
MAX_USED_CATEGORIES = 200
# An exponential distribution has skewness 2. Beyond that, a few rows tend to take clusters for themselves.
HEAVY_SKEW = 2.0
# Columns are interleaved into rows in blocks that stay in the processor's cache.
BLOCK_CELLS = 1 << 17


def measure_plan(values: ColumnValues, options: ColumnOptions) -> tuple[ColumnPlan, np.ndarray | None]:
    """The plan for a table, and the weight of each of its rows."""
    columns = choose_columns(values, options)
    logged = find_listed(values.table, options.log, "--log")
    if unfit := set(logged) - {column.name for column in columns if column.used and column.role == "number"}:
        raise InputError(f"--log is for number columns that are used, unlike {quote_names(sorted(unfit))}.")
    weights = next((values.weights(column.name) for column in columns if column.role == "weight"), None)

    def measure(column: Column) -> Column:
        if column.role == "embedding":
            width = values.vectors(column.name)[0].shape[1]
            return replace(column, width=width, reason=f"lists of {width} numbers, left as they are")
        if column.role == "category":
            return _measure_category(column, *_filled(values, values.categories(column.name), weights))
        values.reader.check_integers(values.numbers(column.name))
        numbers, own_weights = _filled(values, values.numbers(column.name), weights)
        return _measure_number(column, numbers.to_numpy(), own_weights, column.name in logged, options.scale)

    return ColumnPlan(tuple(measure(column) if column.used else column for column in columns)), weights


def _filled(
    values: ColumnValues, cells: pl.Series, weights: np.ndarray | None
) -> tuple[pl.Series, np.ndarray | None]:
    """The filled cells of a column, and their weights."""
    if weights is not None:
        weights = weights[cells.is_not_null().to_numpy()]
    if not cells.count() or (weights is not None and not weights.any()):
        where = "" if weights is None else " in rows with a weight above zero"
        raise InputError(f"{values.table.name}, column {cells.name!r} has no values{where}. Leave it out.")
    return cells.drop_nulls(), weights


def _measure_number(
    column: Column, numbers: np.ndarray, weights: np.ndarray | None, log: bool, scale: bool
) -> Column:
    if log:  # log(1 + x) for counts; a smaller unit for small values, which that would barely change
        column = replace(column, log_unit=float(np.abs(numbers[numbers != 0]).min(initial=1.0)))
        numbers = column.to_feature(numbers)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = float(np.average(numbers, weights=weights))
        spread = float(np.sqrt(np.average(np.square(numbers - mean), weights=weights)))
        if spread < 1 / LARGEST_VALUE and (unit := float(np.ptp(numbers))):  # the squares have underflowed
            spread = unit * float(np.sqrt(np.average(np.square((numbers - mean) / unit), weights=weights)))
    if not np.isfinite(spread):
        raise InputError(
            f"Column {column.name!r} has numbers too large to square. Give --log, or rescale it."
        )
    steps = [column.reason, *(["on a log scale"] if log else []), "standardised" if scale else "not scaled"]
    column = replace(column, fill=float(column.to_original(np.array(mean))), reason=", ".join(steps))
    if not scale:
        return column
    return replace(column, mean=mean, scale=spread if spread and np.ptp(numbers) else 1.0)


def _measure_category(column: Column, cells: pl.Series, weights: np.ndarray | None) -> Column:
    categories = cells.unique().sort()
    if len(categories) > MAX_USED_CATEGORIES:
        raise InputError(
            f"Column {column.name!r} has {len(categories):,} different values, and a category that shapes "
            f"the clusters can have {MAX_USED_CATEGORIES}. Group them, or leave it out of --columns."
        )
    totals = np.bincount(cells.cast(pl.Enum(categories)).to_physical().to_numpy(), weights)
    shares = tuple((totals / totals.sum()).tolist())
    reason = f"{column.reason}, one feature for each of its {len(categories)} values"
    return replace(column, categories=tuple(categories), shares=shares, width=len(categories), reason=reason)


def build_features(
    plan: ColumnPlan, values: ColumnValues, names: list[str]
) -> tuple[np.ndarray, np.ndarray, dict[str, int], list[str]]:
    """The features of the rows with something to go on, a mask of those rows, fill counts, and notes.

    `names` has the table's name for each used column of the plan.
    """
    notes: list[str] = []
    parts = [_encode(column, values, name, notes) for column, name in zip(plan.used, names, strict=True)]
    mask = np.logical_or.reduce([filled for _, filled in parts])
    if not mask.any():
        raise InputError(f"{values.table.name} has no values in {quote_names(names)}.")
    for column, name, (_, filled) in zip(plan.used, names, parts, strict=True):
        if column.role == "embedding":  # there is nothing sensible to fill a whole vector with
            mask &= filled
        elif not filled.any():
            notes.append(f"Column {name!r} is empty throughout.")
    gaps = {c.name: int((mask & ~filled).sum()) for c, (_, filled) in zip(plan.used, parts, strict=True)}
    if len(parts) == 1 and plan.used[0].role == "embedding":
        return parts[0][0], mask, {}, notes
    blocks = [_rows_of(part, filled, mask) for part, filled in parts]
    return _interleave(plan, blocks), mask, {name: count for name, count in gaps.items() if count}, notes


def _rows_of(part: np.ndarray, filled: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A part's rows under `mask`. Vectors come without their empty rows."""
    wanted = mask if len(part) == len(mask) else mask[filled]
    return part if wanted.all() else part[wanted]


def _encode(
    column: Column, values: ColumnValues, name: str, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """One column as (rows, width) values, not yet scaled, and a mask of its filled cells."""
    if column.role == "number":
        numbers = values.numbers(name)
        whole = numbers.fill_null(column.fill).to_numpy()
        _refuse_huge(column, whole, values.table, name)
        return whole[:, None], numbers.is_not_null().to_numpy()
    if column.role == "category":
        return _encode_category(column, values.categories(name), notes)
    vectors, filled = values.vectors(name)
    if filled.any() and vectors.shape[1] != column.width:
        raise InputError(
            f"{values.table.name}, column {name!r} has lists of {vectors.shape[1]} numbers, "
            f"but the model was fitted on {column.width}."
        )
    return vectors, filled


def _refuse_huge(column: Column, numbers: np.ndarray, table: Table, name: str) -> None:
    if (np.abs(column.to_feature(np.array([numbers.min(), numbers.max()]))) > LARGEST_VALUE).any():
        huge = np.abs(column.to_feature(numbers)) > LARGEST_VALUE
        refuse_cells(table, name, huge, "the number is too large to square")


def _encode_category(column: Column, cells: pl.Series, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    known = dict(zip(category_key(pl.Series(column.categories)), range(column.width), strict=True))
    codes = category_key(cells).replace_strict(known, default=-1).to_numpy()
    filled = cells.is_not_null().to_numpy()
    if unseen := cells.filter(filled & (codes < 0)).unique().sort().to_list():
        notes.append(
            f"Column {cells.name!r} has values new to the model, read as missing: {quote_names(unseen)}."
        )
    return np.where(codes[:, None] < 0, column.shares, codes[:, None] == np.arange(column.width)), codes >= 0


def _interleave(plan: ColumnPlan, parts: list[np.ndarray]) -> np.ndarray:
    used = plan.used
    features = np.empty((len(parts[0]), sum(column.width for column in used)))
    step = max(BLOCK_CELLS // features.shape[1], 1024)
    for start in range(0, len(features), step):
        rows = slice(start, start + step)
        block = [column.to_feature(part[rows]).T for column, part in zip(used, parts, strict=True)]
        features[rows] = np.concatenate(block).T
    return features


def advice(plan: ColumnPlan, values: ColumnValues) -> list[str]:
    """What the user may want to change."""
    return _unit_notes(plan, values.table) + _skew_notes(plan, values)


def _unit_notes(plan: ColumnPlan, table: Table) -> list[str]:
    """A currency sign in the wrong code page looks like a unit, so then it takes the user to tell."""
    names = [column.name for column in plan.columns if column.reason.startswith(UNKNOWN_UNIT)]
    guess = table.dialect and table.dialect.guessed_encoding
    for name in names if guess else ():
        for row in table.cells[name].str.contains(r"[^\x00-\x7f]").arg_true()[:1]:
            raise InputError(
                f"{table.where(name, row)}: {table.cells[name][row]!r} may hold a misread currency sign: "
                f"the text was taken for {guess}. Give --encoding, such as cp1252."
            )
    return [
        f"Column {name!r} was set aside: it holds {UNKNOWN_UNIT}. To use it, remove the unit."
        for name in names
    ]


def _skew_notes(plan: ColumnPlan, values: ColumnValues) -> list[str]:
    """Point out the used columns that a logarithm would help."""
    plain = [c.name for c in plan.used if c.role == "number" and c.log_unit is None]
    skewed = [name for name in plain if _is_skewed(values.numbers(name))]
    if not skewed:
        return []
    return [f"Heavy skew in {quote_names(skewed)}: a few large values may take over the clusters. Try --log."]


def _is_skewed(numbers: pl.Series) -> bool:
    return (numbers.skew() or 0) > HEAVY_SKEW and (numbers >= 0).all() and numbers.n_unique() > 10
