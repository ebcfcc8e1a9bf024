"""Rows that sum up other rows, and are no data themselves."""

from dataclasses import replace

import numpy as np
import polars as pl

from centroidal.io.table import Table

TOTAL_LABEL = r"(?i)^\s*((grand|sub)\s?)?(totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого)\s*:?\s*$"


def without_totals(table: Table) -> tuple[Table, np.ndarray]:
    """Cut off a file's last row, if that alone is labelled as totals. Also returns which rows are left."""
    is_data = np.ones(len(table), bool)
    if table.row_numbers is None or table.continues or len(table) < 3:
        return table, is_data
    texts = table.cells.select(pl.col(pl.String))
    labelled = texts.tail(1).select(pl.all().str.contains(TOTAL_LABEL))
    if not any(last[0] and texts[last.name].str.contains(TOTAL_LABEL).sum() == 1 for last in labelled):
        return table, is_data
    note = f"The totals in {table.row_label(len(table) - 1)} get no cluster."
    stored = {name: numbers.head(-1) for name, numbers in table.stored_numbers.items()}
    is_data[-1] = False
    return replace(
        table, frame=table.cells.head(-1), stored_numbers=stored, notes=(*table.notes, note)
    ), is_data
