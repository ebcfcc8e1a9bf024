"""From a table to explained clusters. `centroidal fit` is a thin layer over this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.methods import Effort, MethodName, Metric, NamedInit
from centroidal.core.options import option
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Clustering, Settings
from centroidal.io.table import ReadOptions
from centroidal.model_file import Model, results_of
from centroidal.tables.checkpoint import Checkpoint
from centroidal.tables.columns.base import Statistics
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.options import ColumnOptions
from centroidal.tables.drift import far_distance, usual_ranges
from centroidal.tables.engine import Progress, run_engine
from centroidal.tables.model import Assignment, TableModel
from centroidal.tables.options import FitOptions
from centroidal.tables.planning import plan_columns
from centroidal.tables.prepare import Prepared
from centroidal.tables.report.profiles import Profile, describe_clusters, gather_by_cluster, observed_means
from centroidal.tables.source import Source
from centroidal.tables.start import start_from_model
from centroidal.tables.wording import format_count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from centroidal.choosing_k.choice import Choice
    from centroidal.choosing_k.quality import Quality

#: A cluster is tiny below this share of the rows that an even split would give it.
TINY_SHARE = 0.05
CLUSTERS_NAMED = 10
#: Categories give many local optima, so a table gets more starts while rows × features × k is within this.
SPARE_WORK, MOST_STARTS = 20_000_000, 8
INDEPENDENT = (
    "There are no clear clusters: the columns share nothing, so categories divide the rows only by chance."
)


@dataclass(frozen=True, eq=False, repr=False)
class TableClustering(Assignment):
    """What `cluster_table` returns: an `Assignment` that can also explain its clusters.

    Attributes
    ----------
    labels, distances, k, sizes, warnings, model
        As for `Assignment`.
    inertia, mean_distance : float
        As for `Assignment`, but weighted if the rows are.
    profiles : list of Profile
        What sets each cluster apart.
    quality : Quality
        The `silhouette` and `stability`, and each cluster's in `silhouettes` and `stabilities`.
    choice : Choice or None
        How k was chosen, if it was not given.

    Examples
    --------
    >>> from centroidal import cluster_table
    >>> result = cluster_table([[1.0], [2.0], [3.0], [10.0], [11.0]], 2)
    >>> result.inertia
    2.5
    >>> round(result.quality.silhouette, 1)
    0.9
    """

    clustering: Clustering
    settings: Settings
    choice: Choice | None
    statistics: dict[str, Statistics]  # of each column that describes the clusters

    @property
    def inertia(self) -> float:
        return float(self.clustering.inertia)

    @property
    def mean_distance(self) -> float:
        return float(self.clustering.mean_distance)

    @cached_property
    def profiles(self) -> list[Profile]:
        return describe_clusters(
            self.prepared, self.statistics, self.kept_labels, self.kept_distances, self.model.cluster_centers_
        )

    @cached_property
    def quality(self) -> Quality:
        from centroidal.choosing_k.quality import measure_quality

        rows, features, weights = self.prepared.sample
        sampled = self.clustering._replace(labels=self.kept_labels[rows])
        quality, choice = measure_quality(features, sampled, self.settings, weights), self.choice
        if (
            choice
            and choice.clustering is self.clustering
            and choice.k in choice.scores
            and not self.prepared.plan.noise
        ):
            # Two samples would give one clustering two slightly different silhouettes.
            return quality._replace(silhouette=choice.scores[choice.k].silhouette)
        return quality

    def plot(self) -> Figure:
        """Draw a map of the rows and centres in two dimensions."""
        from centroidal.plotting.figures import plot_map

        rows, features, _ = self.prepared.sample
        labels, centres = self.kept_labels[rows], self.clustering.centres
        return plot_map(features, labels, centres, plan=self.prepared.plan, metric=self.settings.metric)

    def report(self, path: str | Path) -> None:
        """Write one HTML file that explains the clusters."""
        from centroidal.tables.report.page import write_report

        self._protect_inputs(path)
        write_report(path, self)

    def save(self, path: str | Path) -> None:
        """Write the centres and the column handling, for `centroidal.load` and `centroidal predict`."""
        self._protect_inputs(path)
        self.model.save(path)

    def predict(self, data: object, *, reading: ReadOptions | None = None) -> np.ndarray:
        """Find the cluster of each row of another table, or -1."""
        n_jobs, device = self.settings.n_jobs, self.settings.device or "cpu"
        memory = self.prepared.source.memory
        return self.model.predict(data, reading=reading, n_jobs=n_jobs, device=device, memory=memory)


class FitKeywords(TypedDict, total=False):
    """The further options of `cluster_table`."""

    seed: int
    method: MethodName
    effort: Effort
    metric: Metric
    size_min: int | None
    size_max: int | None
    init: NamedInit | str | Path | None
    n_init: int | None
    max_iter: int | None
    tol: float | None
    n_jobs: int | None
    device: str
    memory: str | None


def cluster_table(
    data: object,
    k: int | range | None = None,
    *,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    describe: Sequence[str] = (),
    as_is: Sequence[str] = (),
    missing: Sequence[str | float] = (),
    weight: str | None = None,
    log: Sequence[str] = (),
    scale: bool = True,
    reading: ReadOptions | None = None,
    **options: Unpack[FitKeywords],
) -> TableClustering:
    """Cluster the rows of a table, as `centroidal fit` does.

    Parameters
    ----------
    data : path, pandas or Polars frame, Arrow table, or array of shape (n_rows, n_features)
        A path names a file, a folder or a glob.
    k : int or range, default=None
        The number of clusters, or a range to choose it from. If None, it is chosen from 2 to 20.
    columns : sequence of str, default=()
        The columns to use. If empty, those that hold measurements, scales, places or categories.
    ignore : sequence of str, default=()
        Columns to leave out.
    describe : sequence of str, default=()
        Columns, such as outcomes, that appear in the profiles and shape no cluster.
    as_is : sequence of str or "all", default=()
        Columns to use with no automatic choice: numbers are only standardised, and categories are 0 or 1.
    missing : sequence of str or float, default=()
        Codes for a missing value, such as 99, "refused", or "age=0" for one column.
    weight : str, default=None
        The column that says how much each row counts.
    log : sequence of str, default=()
        Columns to put on a log scale.
    scale : bool, default=True
        If False, this is plain k-means on the numbers as they are.
    reading : ReadOptions, default=None
        How to read `data`, if it is a path.

    Other Parameters
    ----------------
    seed : int, default=0
    method : {"kmeans", "minibatch", "bisecting", "medians"}, default="kmeans"
    effort : {"auto", "plain", "fast", "balanced", "best"}, default="auto"
    metric : {"euclidean", "cosine"}, default="euclidean"
    size_min, size_max : int, default=None
        The fewest and the most rows in a cluster.
    init : {"k-means++", "random"} or path of a model file, default=None
    n_init, max_iter, tol, n_jobs : default=None
        As for the method's estimator, whose defaults they take.
    device : str, default="cpu"
        Or a GPU, such as "cuda".
    memory : str, default=None
        A budget such as "2GB", above which the table is streamed. It changes no result.
        If None, a quarter of the available memory.

    Returns
    -------
    TableClustering

    Examples
    --------
    >>> import polars as pl
    >>> from centroidal import cluster_table
    >>> shops = pl.DataFrame({"shop": list("abcde"), "sales": [1.5, 2.0, 2.5, 9.0, 11.0]})
    >>> result = cluster_table(shops, 2)
    >>> result.labels
    array([0, 0, 0, 1, 1], dtype=int32)
    >>> result.profiles[1].traits
    ['sales 10.0 against 5.20 overall']
    """
    fitting = FitOptions(k, **options)
    fitting.check_weight(weight)
    handling = ColumnOptions(
        _as_list(columns),
        _as_list(ignore),
        _as_list(describe),
        _as_list(as_is),
        _as_list(log),
        _as_list(missing),
        weight,
        scale,
    )
    return fit_table(plan_columns(Source(data, reading, fitting.memory, fitting.n_jobs), handling), fitting)


def _as_list(entries: Sequence[str | float] | float) -> list[str]:
    return [str(entry) for entry in ([entries] if isinstance(entries, str | int | float) else entries)]


def fit_table(
    prepared: Prepared,
    options: FitOptions,
    progress: Progress = lambda _: None,
    checkpoint: Checkpoint | None = None,
) -> TableClustering:
    """Fit a prepared table, unless its files change meanwhile."""
    source, features = prepared.source, prepared.features

    def step(words: str) -> None:
        if source.matrix is not None:  # the fit reads it from its file, so it must stop at once
            source.snapshot.check()
        progress(words)

    with source.snapshot.unchanged():
        settings, choice = resolve_settings(prepared, options, step)
        step(f"Finding {settings.clusters:,} clusters")
        is_repeat = options.tunes_nothing and settings.restarts == 1
        if choice and is_repeat and len(choice.clustering.labels) == len(features):
            found = choice.clustering  # choosing k ended with this very fit
        else:
            found = run_engine(prepared, settings, step, checkpoint)
        step("Measuring distances")
        labels, centres = np.asarray(found.labels), Centres(found.centres, settings.metric, settings.n_jobs)
        distances = source.map_rows(centres.distances_to, features, labels)
        statistics = gather_by_cluster(prepared, labels, len(found.centres))
        model = TableModel(as_model(prepared, settings, found, distances, statistics), prepared.plan)
    warnings = _size_warnings(found.sizes) + _stop_warnings(found, settings)
    return TableClustering(model, prepared, labels, distances, warnings, found, settings, choice, statistics)


def resolve_settings(
    prepared: Prepared, options: FitOptions, progress: Progress
) -> tuple[Settings, Choice | None]:
    """Make the engine's settings, with k as given, from the starting model, or chosen."""
    start, choice, k = None, None, options.k
    if options.start_file:
        start = start_from_model(options.start_file, prepared.plan, k)
        k = len(start)
    elif k is None or isinstance(k, range):
        from centroidal.choosing_k.choice import CANDIDATES, choose_k

        choice = choose_k(
            prepared.sample.features,
            CANDIDATES if k is None else k,
            random_state=options.seed,
            sample_weight=prepared.sample.weights,
            noise=prepared.plan.noise if options.metric == "euclidean" else 0.0,
            metric=options.metric,
            n_jobs=options.n_jobs,
            progress=lambda done, planned: progress(f"Choosing k: {done} of {planned} fits"),
        )
        if prepared.is_independent and prepared.plan.noise and choice.has_structure:
            choice = replace(choice, has_structure=False, explanation=[INDEPENDENT, choice.explanation[0]])
        k = choice.k
    if k > (rows := len(prepared.features)):
        raise InputError(
            f"{prepared.source.name} has {rows:,} rows to cluster, too few for {k:,} clusters. "
            f"Lower {option('k')}."
        )
    settings = options.settings(k, start)
    is_scaled = any(column.scale != 1 for column in prepared.plan.used)
    is_left_open = options.n_init is None and options.effort == "auto"
    if is_scaled and is_left_open and settings.chosen_effort == "balanced":
        starts = min(SPARE_WORK // (rows * prepared.plan.width * k), MOST_STARTS)
        settings = settings._replace(restarts=max(starts, 1))
    return settings, choice


def as_model(
    prepared: Prepared,
    settings: Settings,
    found: Clustering,
    distances: np.ndarray,
    statistics: dict[str, Statistics],
) -> Model:
    arrays = {"sizes": found.sizes, **found.arrays}
    if any(isinstance(column, NumberColumn) for column in prepared.plan.used):
        arrays["ranges"] = usual_ranges(prepared.sample.features)
    # A median or a direction is no mean, so it is reported as it is.
    if (
        any(column.describes for column in prepared.plan.used)
        and not settings.medians
        and settings.metric != "cosine"
    ):
        arrays["means"] = observed_means(prepared.plan, statistics, found.centres)
    parameters = {
        name: getattr(settings, name) for name in ("max_iter", "tol", "effort", "size_min", "size_max")
    }
    parameters.update(n_init=settings.restarts, random_state=settings.seed)
    if isinstance(settings.init, str):
        parameters["init"] = settings.init
    else:
        arrays["init"] = np.asarray(settings.init)
    results = results_of(found) | {"far_distance": far_distance(distances)}
    return prepared.plan.store(
        Model(found.centres, settings.method, settings.metric, parameters, results, arrays=arrays)
    )


def _size_warnings(sizes: np.ndarray) -> list[str]:
    warnings = []
    if (used := np.count_nonzero(sizes)) < len(sizes):
        warnings.append(
            f"Only {used:,} of the {len(sizes):,} clusters have rows: too few rows differ. "
            f"Lower {option('k')}."
        )
    tiny = np.flatnonzero((sizes > 0) & (sizes < TINY_SHARE * sizes.mean()))
    if len(tiny):
        named = [f"{cluster} ({format_count(sizes[cluster], 'row')})" for cluster in tiny[:CLUSTERS_NAMED]]
        more = f" and {len(tiny) - len(named):,} more" if len(tiny) > len(named) else ""
        warnings.append(
            f"Tiny clusters: {', '.join(named)}{more}. Their rows may be outliers or typing errors."
        )
    return warnings


def _stop_warnings(found: Clustering, settings: Settings) -> list[str]:
    n_iter = found.counts.get("n_iter", settings.max_iter)  # bisecting has no count: each split has its own
    if found.converged or settings.chosen_effort == "fast" or 1 <= n_iter < settings.max_iter:
        return []
    return [f"The centres were still moving at {option('max_iter', settings.max_iter)}. Raise it."]
