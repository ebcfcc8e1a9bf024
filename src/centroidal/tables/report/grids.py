"""The report's two grids: centres against columns, and example rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from centroidal.plotting.projection import sample_indices
from centroidal.tables.columns.set_aside import IdColumn
from centroidal.tables.prepare import Prepared
from centroidal.tables.remarks import name_row
from centroidal.tables.report.profiles import Profile
from centroidal.tables.source import Chunk, split_by_chunk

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


def centre_table(
    prepared: Prepared, labels: np.ndarray, originals: np.ndarray, profiles: list[Profile]
) -> list[CentreRow]:
    """Compare the centres, which are in original units, with their mean."""
    plan, features = prepared.plan, prepared.sample.features
    overall = np.average(originals, axis=0, weights=np.bincount(labels, prepared.weights, len(originals)))
    spreads = np.std(plan.to_original(features[sample_indices(len(features))]), axis=0)
    originals = originals[[profile.cluster for profile in profiles]]
    shades = np.clip((originals - overall) / (FULL_SHADE * np.where(spreads > 0, spreads, np.inf)), -1, 1)
    texts, names = plan.format(np.vstack([overall, originals])), plan.feature_names
    shown = np.sort(np.argsort(-shades.std(axis=0), kind="stable")[:SHOWN_FEATURES])
    return [
        CentreRow(names[row], texts[row][0], list(zip(texts[row][1:], shades[:, row].tolist(), strict=True)))
        for row in shown
    ]


class Examples(NamedTuple):
    columns: list[str]
    rows: dict[int, tuple[str, list[str]]]  # by position in the table: its label, and its cells


def example_table(prepared: Prepared, profiles: list[Profile]) -> Examples:
    """Quote the typical and unusual rows, with what names a row first, then what placed it, then the rest."""
    plan, source = prepared.plan, prepared.source
    shown = [column for column in plan.columns if column.is_shown]
    shown.sort(key=lambda column: (not isinstance(column, IdColumn), not column.used))
    names = (plan.feature_names if plan.is_matrix else [name for column in shown for name in column.sources])[
        :SHOWN_COLUMNS
    ]
    positions = np.sort(
        [example.row for profile in profiles for example in profile.typical + profile.unusual]
    )
    within = split_by_chunk(positions, prepared.chunk_rows)
    quoted = source.map(partial(_quote_rows, names, len(source.files) > 1), within)
    return Examples(
        names, dict(zip(positions.tolist(), [row for rows in quoted for row in rows], strict=True))
    )


def _quote_rows(
    names: list[str], name_file: bool, chunk: Chunk, rows: np.ndarray
) -> list[tuple[str, list[str]]]:
    table, positions = chunk.table, rows.tolist()
    if table.matrix is not None:
        cells = table.matrix[rows, :SHOWN_COLUMNS].tolist()
    else:
        cells = table.cells[rows].select(names).rows() if names else [()] * len(rows)
    labels = [name_row(table, row, name_file) for row in positions]
    return [(label, list(map(_cell, row))) for label, row in zip(labels, cells, strict=True)]


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    return text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - 1] + "…"
