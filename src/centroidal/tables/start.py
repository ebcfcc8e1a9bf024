"""Starts a fit from the centres of a saved model."""

from pathlib import Path

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.tables.columns.names import quote_names
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.model import TableModel


def start_from_model(path: Path, plan: ColumnPlan, k: int | range | None) -> np.ndarray:
    """The model's centres as features of `plan`, whose means and scales may be other than the model's."""
    model = TableModel.load(path)
    centres = model.plan.to_original(model.stored.centres)
    if k is not None and k != len(centres):
        raise InputError(f"{path} has {len(centres):,} clusters, unlike {option('k')}. Leave it out.")
    old, new = model.feature_names, plan.feature_names
    by_position = model.plan.is_matrix or plan.is_matrix
    old_columns, new_columns = (
        {name for column in own.used for name in column.sources} for own in (model.plan, plan)
    )
    if len(old) != len(new) if by_position else not old_columns <= new_columns:
        raise InputError(
            f"{path} was fitted on {quote_names(old)}, but this fit uses {quote_names(new)}. "
            f"Use the same columns, or leave out {option('init')}."
        )
    known = dict(zip(new if by_position else old, centres.T, strict=True))
    parts = []
    for column in plan.used:
        # A column or a category that the model lacks starts at its mean.
        originals = column.to_original(np.tile(column.mean_features, (len(centres), 1)))
        for place, name in enumerate(column.feature_names):
            originals[:, place] = known.get(name, originals[:, place])
        parts.append(column.to_feature(originals))
    return np.hstack(parts)
