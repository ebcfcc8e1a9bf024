"""The one place where a table's features are handed to the engine."""

from collections.abc import Callable

from centroidal.core.lloyd import Iteration
from centroidal.core.stopping import squared_shifts
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Callbacks, Clustering, Settings
from centroidal.model_file import Model
from centroidal.tables.checkpoint import Checkpoint
from centroidal.tables.prepare import Prepared

#: Called with a few words on what is being done.
Progress = Callable[[str], None]


def run_engine(
    prepared: Prepared, settings: Settings, progress: Progress, checkpoint: Checkpoint | None
) -> Clustering:
    features, weights = prepared.features, prepared.weights

    def cost(latest: Iteration) -> float:
        if settings.medians:  # their totals do not give the sum of distances, so it takes a pass
            return Centres(latest.updated, n_jobs=settings.n_jobs).costs(features, weights)[1]
        return latest.totals.cost(squared_shifts(latest.updated, latest.totals.means))

    def watch(number: int, latest: Iteration, weight_scale: float) -> None:
        progress(f"Iteration {number + 1}: {latest.totals.moved:,} rows moved")
        if checkpoint:
            checkpoint.offer(number, latest)

    if checkpoint:
        checkpoint.begin(
            cost, lambda centres: prepared.plan.store(Model(centres, settings.method, settings.metric))
        )
    return fit(features, settings, weights, Callbacks(progress, watch))
