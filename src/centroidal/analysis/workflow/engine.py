"""The one place where a table's features are handed to the engine."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from centroidal.analysis.columns.plan import ColumnPlan
from centroidal.core.lloyd import Round
from centroidal.fitting.fit import fit
from centroidal.fitting.settings import Clustering, Settings
from centroidal.io.model import STREAM, TREE, Model
from centroidal.io.model_file import save_model

#: Checkpoints are at least this far apart, and take at most this share of the time.
CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 2.0, 0.02
#: Called with a few words on what is being done.
Progress = Callable[[str], None]


class Fitted(NamedTuple):
    clustering: Clustering
    counts: dict[str, int]  # for the model file: its "n_iter" and "n_steps"
    arrays: dict[str, np.ndarray]  # for the model file: what the method needs beside its centres


def results_of(found: Clustering) -> dict[str, Any]:
    """What a model file records of any fit."""
    costs = {"inertia": float(found.inertia), "mean_distance": float(found.mean_distance)}
    return costs | {"converged": bool(found.converged)}


def stored_columns(plan: ColumnPlan) -> list[dict[str, Any]] | None:
    return None if plan == ColumnPlan.for_matrix(plan.used[0].width) else plan.to_records()


class Checkpoints:
    """Saves the latest centres now and then, so that a fit which is stopped can go on from them."""

    def __init__(self, path: Path | None, as_model: Callable[[np.ndarray], Model]) -> None:
        self.path, self.as_model, self.due = path, as_model, time.monotonic() + CHECKPOINT_SECONDS
        self.centres: np.ndarray | None = None

    def offer(self, centres: np.ndarray) -> None:
        self.centres = centres
        if (began := time.monotonic()) >= self.due:
            self.save()
            self.due = time.monotonic() + max(
                CHECKPOINT_SECONDS, (time.monotonic() - began) / CHECKPOINT_SHARE
            )

    def save(self) -> None:
        if self.path and self.centres is not None:
            save_model(self.path, self.as_model(self.centres))


def run_engine(
    features: np.ndarray,
    weights: np.ndarray | None,
    method: str,
    settings: Settings,
    progress: Progress,
    checkpoint: Path | None,
    plan: ColumnPlan,
) -> Fitted:
    if method == "minibatch":
        from centroidal.fitting.minibatch import Batching, fit_in_batches

        found, stream, passes = fit_in_batches(features, settings, Batching(), weights, progress)
        arrays = dict(zip(STREAM, (stream.weights, stream.spreads), strict=True))
        return Fitted(found, {"n_iter": passes, "n_steps": stream.steps}, arrays)
    if method == "bisecting":
        from centroidal.fitting.bisecting import fit_by_bisecting

        found, tree = fit_by_bisecting(features, settings, False, weights, progress)
        return Fitted(found, {}, dict(zip(TREE, tree, strict=True)))

    saver = Checkpoints(
        checkpoint, lambda centres: Model(centres, method, settings.metric, columns=stored_columns(plan))
    )

    def watch(number: int, latest: Round, weight_unit: float) -> None:
        progress(f"Round {number + 1}: {latest.totals.moved:,} rows moved")
        saver.offer(latest.updated)

    try:
        found = fit(features, settings, weights, watch)
    except KeyboardInterrupt:
        saver.save()
        raise
    return Fitted(found, {"n_iter": found.rounds}, {})
