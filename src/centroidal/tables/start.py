"""Starts a fit from the centres of a saved model."""

from pathlib import Path

import numpy as np

from centroidal.core.errors import InputError
from centroidal.tables.columns.names import quote_names
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.model import TableModel


def start_from_model(path: Path, plan: ColumnPlan, k: int | None) -> np.ndarray:
    """The model's centres as features of `plan`, whose means and scales may be other than the model's."""
    model = TableModel.load(path)
    centres = model.cluster_centers_
    if k is not None and k != len(centres):
        raise InputError(f"{path} has {len(centres):,} clusters, but -k is {k:,}. Leave out -k.")
    old, new = model.feature_names, plan.feature_names
    by_position = model.plan.is_matrix or plan.is_matrix
    if len(old) != len(new) or not (by_position or set(old) == set(new)):
        raise InputError(
            f"{path} was fitted on {quote_names(old)}, but this fit uses {quote_names(new)}. "
            "Use the same columns, or leave out --init."
        )
    if not by_position:
        places = {name: place for place, name in enumerate(old)}
        centres = centres[:, [places[name] for name in new]]
    return np.hstack([column.to_feature(centres[:, span]) for column, span in plan.spans()])
