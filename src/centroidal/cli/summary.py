"""What `fit` and `predict` print for people. However large the result, it takes a screen or two."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from rich.cells import cell_len, set_cell_size

from centroidal.cli.terminal import printable, say, warn
from centroidal.tables.columns.base import Column
from centroidal.tables.columns.set_aside import WeightColumn
from centroidal.tables.fit import TableClustering
from centroidal.tables.model import Assignment
from centroidal.tables.prepare import Prepared
from centroidal.tables.wording import format_count, format_share

COLUMNS_SHOWN, FEATURES_SHOWN, CLUSTERS_SHOWN = 30, 16, 10
CELL_WIDTH = 40
CENTRES_TITLES = {
    "euclidean": "Centres, in original units",
    "cosine": "Centres, one step along each cluster's direction, in original units",
}


def show(lines: Iterable[str], warnings: Iterable[str]) -> None:
    for line in lines:
        say(line)
    for warning in warnings:
        warn(warning)


def of_fit(result: TableClustering, written: Sequence[Path | None]) -> list[str]:
    return [
        _headline(result),
        *_section("Columns", _columns(result.prepared)),
        *_section("Notes", _notes(result.prepared)),
        *_section(f"Why k = {result.k}", result.choice.explanation if result.choice else ()),
        *_section("Clusters", _clusters(result)),
        *_section(CENTRES_TITLES[result.settings.metric], _centres(result)),
        *_section("Cost, in the units that were clustered", _costs(result)),
        *_section("Written", [str(path) for path in written if path]),
    ]


def of_prediction(result: Assignment, out: Path | None) -> list[str]:
    filled = [
        f"{format_count(cells, 'missing cell')} filled in {name!r}."
        for name, cells in result.prepared.filled.items()
    ]
    sizes = [_size(cluster, result.sizes) for cluster in range(min(result.k, CLUSTERS_SHOWN))]
    return [
        _headline(result),
        *_section("Notes", [*_notes(result.prepared), *filled[:COLUMNS_SHOWN]]),
        *_section("Clusters", sizes + _other_clusters(result.sizes)),
        *(_section("Written", [str(out)]) if out else ["", "Give --out FILE to write each row's cluster."]),
    ]


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", title, *(f"  {line}" for line in lines)] if lines else []


def _headline(result: Assignment) -> str:
    kept, rows = len(result.kept_labels), len(result.prepared.mask)
    part = f"{kept:,} of " if kept < rows else ""
    name = result.prepared.source.name
    return f"{name}: {part}{format_count(rows, 'row')} in {format_count(result.k, 'cluster')}"


def _columns(prepared: Prepared) -> list[str]:
    columns = prepared.plan.columns
    if prepared.plan.is_matrix:
        gaps = "".join(
            f", with {format_count(cells, 'missing cell')} filled" for cells in prepared.filled.values()
        )
        return [f"A matrix of {format_count(columns[0].width, 'column')}, used as it is{gaps}."]
    # Of many columns, those that count least are the ones to know about.
    shown = (
        columns
        if len(columns) <= COLUMNS_SHOWN
        else sorted(columns, key=lambda column: (column.used, column.influence))
    )
    rows = [["column", "use", "influence", "why"]]
    rows += [
        [
            column.name,
            _use(column),
            format_share(column.influence) if column.used else "",
            _reason(column, prepared),
        ]
        for column in shown[:COLUMNS_SHOWN]
    ]
    rest = Counter(_use(column) for column in shown[COLUMNS_SHOWN:])
    more = ", ".join(f"{count:,} {use}" for use, count in rest.items())
    lines = _aligned(rows)
    if rest:
        lines.append(f"and {rest.total():,} more ({more}); --json lists them all")
    return [*lines, "To choose otherwise, give --columns, --describe, --ignore, --missing or --as-is."]


def _notes(prepared: Prepared) -> list[str]:
    shown, rest = list(prepared.notes[:COLUMNS_SHOWN]), len(prepared.notes) - COLUMNS_SHOWN
    return [*shown, f"and {rest:,} more; --json lists them all"] if rest > 0 else shown


def _use(column: Column) -> str:
    if column.used:
        return "used"
    if isinstance(column, WeightColumn):
        return "weight"
    return "describes" if column.describes else "set aside"


def _reason(column: Column, prepared: Prepared) -> str:
    filled = prepared.filled.get(column.name)
    return f"{column.reason}; {format_count(filled, 'missing cell')} filled" if filled else column.reason


def _clusters(result: TableClustering) -> list[str]:
    lines = []
    for profile in result.profiles[:CLUSTERS_SHOWN]:
        lines += [_size(profile.cluster, result.sizes), *(f"  {trait}" for trait in profile.traits)]
    return lines + _other_clusters(result.sizes)


def _size(cluster: int, sizes: np.ndarray) -> str:
    return f"Cluster {cluster}: {format_count(sizes[cluster], 'row')} ({sizes[cluster] / sizes.sum():.1%})"


def _other_clusters(sizes: np.ndarray) -> list[str]:
    rest = sizes[CLUSTERS_SHOWN:]
    if not len(rest):
        return []
    return [f"and {len(rest):,} more, of {rest.min():,} to {rest.max():,} rows; --json lists them all"]


def _centres(result: TableClustering) -> list[str]:
    names, centres = result.model.feature_names, result.model.cluster_centers_[:CLUSTERS_SHOWN]
    rows = [["cluster", *map(str, range(len(centres)))]]
    texts = result.model.plan.format(centres)
    # Columns with many categories go last, so that they crowd out no other.
    widths = [column.width for column in result.model.plan.used for _ in column.feature_names]
    shown = np.sort(np.argsort(widths, kind="stable")[:FEATURES_SHOWN])
    rows += [[names[feature], *texts[feature]] for feature in shown]
    lines = _aligned(rows, numeric=True)
    if len(names) > FEATURES_SHOWN:
        lines.append(f"and {format_count(len(names) - FEATURES_SHOWN, 'more column')}")
    return lines


def _costs(result: TableClustering) -> list[str]:
    return _aligned(
        [
            ["inertia", f"{result.inertia:,.7g}", "the sum of squared distances to the centres"],
            ["mean distance", f"{result.mean_distance:,.7g}", "the mean of those distances, not squared"],
        ]
    )


def _aligned(rows: list[list[str]], numeric: bool = False) -> list[str]:
    """Rows as lines with their cells in columns. Numbers, after the first cell, go to the right."""
    rows = [[_shortened(printable(row[0])), *map(printable, row[1:])] for row in rows]
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if numeric and place else set_cell_size(cell, width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _shortened(name: str) -> str:
    """Cut out the middle: questions begin alike, and a category's name ends with its value."""
    if cell_len(name) <= CELL_WIDTH:
        return name
    end = set_cell_size(name[::-1], CELL_WIDTH // 3)[::-1]
    return f"{set_cell_size(name, CELL_WIDTH - 3 - cell_len(end))}...{end}"
