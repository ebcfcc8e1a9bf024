"""The one place where a table's features are handed to the engine."""

from collections.abc import Callable
from typing import Any

import numpy as np

from centroidal.core.lloyd import Iteration
from centroidal.core.stopping import squared_shifts
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Callbacks, Clustering, Settings
from centroidal.model_file import Model
from centroidal.tables.checkpoint import Checkpoint
from centroidal.tables.columns.plan import ColumnPlan

#: Called with a few words on what is being done.
Progress = Callable[[str], None]


def stored_columns(plan: ColumnPlan) -> list[dict[str, Any]] | None:
    return None if plan == ColumnPlan.for_matrix(plan.used[0].width) else plan.to_records()


def run_engine(
    features: np.ndarray,
    weights: np.ndarray | None,
    method: str,
    settings: Settings,
    progress: Progress,
    checkpoint: Checkpoint | None,
    plan: ColumnPlan,
) -> Clustering:
    def cost(latest: Iteration) -> float:
        if settings.medians:  # their totals do not give the sum of distances, so it takes a pass
            return Centres(latest.updated, n_jobs=settings.n_jobs).costs(features, weights)[1]
        return latest.totals.cost(squared_shifts(latest.updated, latest.totals.means))

    def watch(number: int, latest: Iteration, weight_unit: float) -> None:
        progress(f"Iteration {number + 1}: {latest.totals.moved:,} rows moved")
        if checkpoint:
            checkpoint.offer(number, latest)

    if checkpoint:
        checkpoint.begin(
            cost, lambda centres: Model(centres, method, settings.metric, columns=stored_columns(plan))
        )
    return fit(features, settings, weights, Callbacks(progress, watch))
