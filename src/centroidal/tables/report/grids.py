"""The report's two grids: centres against columns, and example rows."""

from typing import Any, NamedTuple

import numpy as np

from centroidal.fitting.settings import Clustering
from centroidal.io.table import Table
from centroidal.plotting.projection import sample_indices
from centroidal.tables.columns.prepare import Prepared
from centroidal.tables.report.profiles import Profile
from centroidal.tables.wording import digits_to_tell, format_number, format_share

#: Of more features than this, those in which the centres differ most are shown.
SHOWN_FEATURES = 30
#: Columns of an example row, and characters of one of its cells.
SHOWN_COLUMNS, CELL_CHARACTERS = 16, 80
#: A centre this many standard deviations from the overall mean gets the strongest shade.
FULL_SHADE = 2.0


class CentreRow(NamedTuple):
    name: str
    overall: str
    cells: list[tuple[str, float]]  # the text, and a shade from -1 (low) to 1 (high)


def centre_table(prepared: Prepared, clustering: Clustering, profiles: list[Profile]) -> list[CentreRow]:
    plan, centres = prepared.plan, clustering.centres.astype(np.float64)
    overall = np.average(
        centres, axis=0, weights=np.bincount(clustering.labels, prepared.weights, len(centres))
    )
    spreads = np.std(prepared.features[sample_indices(len(clustering.labels))], axis=0, dtype=np.float64)
    centres = centres[[profile.cluster for profile in profiles]]
    shades = np.clip((centres - overall) / (FULL_SHADE * np.where(spreads > 0, spreads, np.inf)), -1, 1)
    originals, names = plan.to_original(np.vstack([overall, centres])), plan.feature_names
    is_share = [column.role == "category" for column in plan.used for _ in range(column.width)]

    def row(feature: int) -> CentreRow:
        values = originals[:, feature]
        first, *rest = map(format_share, values.round(9)) if is_share[feature] else _told_apart(values)
        return CentreRow(names[feature], first, list(zip(rest, shades[:, feature].tolist(), strict=True)))

    return [
        row(feature) for feature in np.sort(np.argsort(-shades.std(axis=0), kind="stable")[:SHOWN_FEATURES])
    ]


def _told_apart(values: np.ndarray) -> list[str]:
    """Undoing the scaling leaves a residue where a centre is 0, which is dropped."""
    values = np.where(np.abs(values) < 1e-9 * np.abs(values).max(), 0, values)
    digits = digits_to_tell(values.min(), values.max())
    return [format_number(value, digits) for value in values]


class Examples(NamedTuple):
    columns: list[str]
    rows: dict[int, tuple[str, list[str]]]  # by position in the table: its label, and its cells


def example_table(table: Table, prepared: Prepared, profiles: list[Profile]) -> Examples:
    positions = [example.row for profile in profiles for example in profile.typical + profile.unusual]
    if table.matrix is not None:
        columns = prepared.plan.feature_names[:SHOWN_COLUMNS]
        cells: Any = table.matrix[positions, :SHOWN_COLUMNS].tolist()
    else:
        columns = _telling_columns(prepared)
        cells = table.cells[positions].select(columns).rows() if columns else [()] * len(positions)
    rows = zip(positions, table.row_labels(positions), cells, strict=True)
    return Examples(columns, {position: (label, list(map(_cell, row))) for position, label, row in rows})


def _telling_columns(prepared: Prepared) -> list[str]:
    """First what names a row, then what placed it, then the rest."""
    columns = [c for c in prepared.plan.columns if c.role not in ("embedding", "constant", "empty", "other")]
    columns.sort(key=lambda column: (column.role != "id", not column.used))
    return [column.name for column in columns[:SHOWN_COLUMNS]]


def _cell(value: Any) -> str:
    text = "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - 1] + "…"
