"""From a table to explained clusters. `centroidal fit` is a thin layer over this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from centroidal.core.errors import InputError
from centroidal.fitting.apply import Centres
from centroidal.fitting.settings import Clustering, Settings
from centroidal.io.table import ReadOptions, Table
from centroidal.model_file import Model, results_of
from centroidal.tables.checkpoint import Checkpoint
from centroidal.tables.columns.plan import ColumnOptions
from centroidal.tables.columns.prepare import Prepared, plan_columns
from centroidal.tables.drift import far_distance, usual_ranges
from centroidal.tables.engine import Fitted, Progress, run_engine, stored_columns
from centroidal.tables.model import Assignment, TableModel, open_table
from centroidal.tables.options import FitOptions
from centroidal.tables.start import start_from_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from centroidal.choosing_k.choice import Choice
    from centroidal.tables.report.profiles import Profile

#: A cluster is tiny below this share of the rows that an even split would give it.
TINY_SHARE = 0.05
CLUSTERS_NAMED = 10


@dataclass(frozen=True, eq=False, repr=False)
class TableClustering(Assignment):
    """What `cluster_table` returns."""

    clustering: Clustering
    settings: Settings
    choice: Choice | None  # how k was chosen, if it was not given

    @property
    def inertia(self) -> float:
        return float(self.clustering.inertia)

    @property
    def mean_distance(self) -> float:
        return float(self.clustering.mean_distance)

    @cached_property
    def profiles(self) -> list[Profile]:
        """Each cluster's size, centre and traits, and its typical and unusual rows."""
        from centroidal.tables.report.profiles import describe_clusters

        return describe_clusters(
            self.table, self.prepared, self.kept_labels, self.kept_distances, self.clustering.centres
        )

    def plot(self) -> Figure:
        """A map of the rows and centres in two dimensions."""
        from centroidal.plotting.figures import plot_map

        points = self.prepared.features, self.kept_labels, self.clustering.centres
        return plot_map(*points, plan=self.prepared.plan, metric=self.settings.metric)

    def report(self, path: str | Path) -> None:
        """Write one HTML file that explains the clusters."""
        from centroidal.tables.report.page import write_report

        self._protect_inputs(path)
        found = self.clustering, self.kept_distances, self.profiles, self.choice
        write_report(path, self.table, self.prepared, *found, self.settings)

    def save(self, path: str | Path) -> None:
        """Write the centres and the column handling, for `centroidal.load` and `centroidal predict`."""
        self._protect_inputs(path)
        self.model.save(path)

    def predict(self, data: Any, *, reading: ReadOptions | None = None) -> np.ndarray:
        """The cluster of each row of another table, or -1."""
        device = self.settings.device or "cpu"
        return self.model.predict(data, reading=reading, n_jobs=self.settings.n_jobs, device=device)


def cluster_table(
    data: Any,
    k: int | None = None,
    *,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    weight: str | None = None,
    log: Sequence[str] = (),
    scale: bool = True,
    reading: ReadOptions | None = None,
    **options: Any,
) -> TableClustering:
    """Cluster a pandas or Polars frame, a matrix or a file. Without `k`, it is chosen from the data.

    The arguments mean what the flags of `centroidal fit` do. The further options are `seed`, `method`,
    `effort`, `metric`, `size_min`, `size_max`, `init`, `n_init`, `max_iter`, `tol`, `n_jobs`, `device`
    and `memory`, the budget on that device.
    """
    fitting = FitOptions(k, **options)
    handling = ColumnOptions(_names(columns), _names(ignore), weight, _names(log), scale)
    return fit_table(open_table(data, reading), handling, fitting)


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def fit_table(
    table: Table,
    handling: ColumnOptions,
    options: FitOptions,
    progress: Progress = lambda _: None,
    checkpoint: Checkpoint | None = None,
) -> TableClustering:
    options.check_weight(handling.weight)
    progress("Preparing the columns")
    prepared = plan_columns(table, handling)
    settings, choice = resolve_settings(table.name, prepared, len(prepared.features), options, progress)
    progress(f"Finding {settings.clusters:,} clusters")
    if choice and options.tunes_nothing:  # choosing k ended with this very fit
        fitted = Fitted(choice.clustering, {"n_iter": choice.clustering.rounds}, {})
    else:
        fitted = run_engine(
            prepared.features, prepared.weights, options.method, settings, progress, checkpoint, prepared.plan
        )
    found = fitted.clustering
    progress("Measuring distances")
    centres = Centres(found.centres, settings.metric, settings.n_jobs)
    distances = centres.distances_to(prepared.features, found.labels)
    model = TableModel(as_model(prepared, options.method, settings, fitted, distances), prepared.plan)
    cautions = cautions_about(fitted, settings)
    return TableClustering(model, table, prepared, found.labels, distances, cautions, found, settings, choice)


def resolve_settings(
    name: str, prepared: Prepared, rows: int, options: FitOptions, progress: Progress
) -> tuple[Settings, Choice | None]:
    """The engine's settings, with k as given, from the starting model, or chosen."""
    start, choice, k = None, None, options.k
    if options.start_file:
        start = start_from_model(options.start_file, prepared.plan, k)
        k = len(start)
    elif k is None:
        from centroidal.choosing_k.choice import choose_k

        choice = choose_k(
            prepared.features,
            random_state=options.seed,
            sample_weight=prepared.weights,
            metric=options.metric,
            n_jobs=options.n_jobs,
            progress=lambda done, planned: progress(f"Choosing k: {done} of {planned} fits"),
        )
        k = choice.k
    if k > rows:
        raise InputError(f"{name} has {rows:,} rows to cluster, too few for {k:,} clusters. Lower -k.")
    return options.settings(k, start), choice


def as_model(
    prepared: Prepared, method: str, settings: Settings, fitted: Fitted, distances: np.ndarray
) -> Model:
    found, arrays = fitted.clustering, {"sizes": fitted.clustering.sizes, **fitted.arrays}
    if any(column.role == "number" for column in prepared.plan.used):
        arrays["ranges"] = usual_ranges(prepared.features)
    parameters = {
        name: getattr(settings, name) for name in ("max_iter", "tol", "effort", "size_min", "size_max")
    }
    parameters.update(n_init=settings.restarts, random_state=settings.seed)
    if isinstance(settings.init, str):
        parameters["init"] = settings.init
    else:
        arrays["init"] = np.asarray(settings.init)
    results = results_of(found) | {"far_distance": far_distance(distances)} | fitted.counts
    return Model(
        found.centres,
        method,
        settings.metric,
        parameters,
        results,
        None,
        stored_columns(prepared.plan),
        arrays,
    )


def cautions_about(fitted: Fitted, settings: Settings) -> list[str]:
    return _size_warnings(fitted.clustering.sizes) + _stop_warnings(fitted, settings)


def _size_warnings(sizes: np.ndarray) -> list[str]:
    warnings = []
    if (used := np.count_nonzero(sizes)) < len(sizes):
        warnings.append(
            f"Only {used:,} of the {len(sizes):,} clusters have rows: too few rows differ. Lower -k."
        )
    tiny = np.flatnonzero((sizes > 0) & (sizes < TINY_SHARE * sizes.mean()))
    if len(tiny):
        named = [
            f"{cluster} ({sizes[cluster]:,} row{'s' * int(sizes[cluster] > 1)})"
            for cluster in tiny[:CLUSTERS_NAMED]
        ]
        more = f" and {len(tiny) - len(named):,} more" if len(tiny) > len(named) else ""
        warnings.append(
            f"Tiny clusters: {', '.join(named)}{more}. Their rows may be outliers or typing errors."
        )
    return warnings


def _stop_warnings(fitted: Fitted, settings: Settings) -> list[str]:
    rounds = fitted.counts.get("n_iter", settings.max_iter)  # bisecting has no count: each split has its own
    if fitted.clustering.converged or settings.chosen_effort == "fast" or 1 <= rounds < settings.max_iter:
        return []
    return [f"The centres were still moving at --max-iter {settings.max_iter}. Raise it to let them settle."]
