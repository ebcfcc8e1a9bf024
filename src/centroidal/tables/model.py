"""A fitted model together with its column handling, which labels the rows of new tables."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from centroidal.core.checks import LARGEST_VALUE
from centroidal.core.errors import InputError
from centroidal.fitting.apply import Centres
from centroidal.io.atomic import check_outputs
from centroidal.io.reading.chunks import read_whole
from centroidal.io.table import ReadOptions, Table, as_table
from centroidal.io.writing.write import write_labelled
from centroidal.model_file import TREE, Model, blaming, load_model, require, save_model
from centroidal.tables.columns.plan import Column, ColumnPlan
from centroidal.tables.columns.prepare import Prepared, apply_plan
from centroidal.tables.drift import drift_warnings
from centroidal.tables.options import check_present, gpu_named, refuse_clashes


def open_table(data: Any, reading: ReadOptions | None = None) -> Table:
    """A path is read; a frame or a matrix is wrapped."""
    if isinstance(data, str | Path):
        return read_whole(data, reading)
    if reading is not None:
        raise InputError("`reading` is for files, and this data is already in memory. Leave it out.")
    return as_table(data, with_index=True)


class Counts(NamedTuple):
    rows: int
    kept: int  # those that have a cluster
    sizes: np.ndarray
    inertia: float
    mean_distance: float


@dataclass(frozen=True, eq=False, repr=False)
class Assignment:
    """A table with the cluster of each row. The `kept_` arrays leave out the rows that have none."""

    model: "TableModel"
    table: Table
    prepared: Prepared
    kept_labels: np.ndarray
    kept_distances: np.ndarray
    warnings: list[str]

    @property
    def k(self) -> int:
        return len(self.model.stored.centres)

    @property
    def sizes(self) -> np.ndarray:
        return self.counts.sizes

    @property
    def counts(self) -> Counts:
        return self._own_counts

    @cached_property
    def _own_counts(self) -> Counts:
        distances, sizes = self.kept_distances, np.bincount(self.kept_labels, minlength=self.k)
        return Counts(
            len(self.table), len(distances), sizes, float(np.square(distances).sum()), float(distances.mean())
        )

    @cached_property
    def labels(self) -> np.ndarray:
        """The cluster of each row of the table, or -1 for a row with nothing to go on."""
        return self._for_every_row(self.kept_labels, -1)

    @cached_property
    def distances(self) -> np.ndarray:
        """Each row's distance to its centre, in the units that were clustered, or NaN."""
        return self._for_every_row(self.kept_distances, np.nan)

    def _for_every_row(self, kept: np.ndarray, absent: float) -> np.ndarray:
        values = np.full(len(self.table), absent, kept.dtype)
        values[self.prepared.mask] = kept
        return values

    def write(self, path: str | Path) -> None:
        """Write the table with two more columns, `cluster` and `distance`."""
        self._protect_inputs(path)
        write_labelled(self.table, path, self.kept_labels, self.kept_distances, self.prepared.mask)

    def _protect_inputs(self, output: str | Path) -> None:
        check_outputs([output], [self.table.path, self.model.path])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.table):,} rows in {self.k:,} clusters>"


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    stored: Model
    plan: ColumnPlan
    path: Path | None = None  # the file that it was loaded from

    @classmethod
    def load(cls, path: str | Path) -> "TableModel":
        """Read any model file, whether a table's, an estimator's or bare centres."""
        stored = load_model(path)
        with blaming(path):
            return cls(stored, _plan_of(stored), Path(path).absolute())

    @property
    def feature_names(self) -> list[str]:
        return self.plan.feature_names

    @property
    def cluster_centers_(self) -> np.ndarray:
        """The centres in the table's own units, with a column for each of `feature_names`."""
        return self.plan.to_original(self.stored.centres)

    def save(self, path: str | Path) -> None:
        save_model(path, self.stored)

    def assign(
        self, data: Any, *, reading: ReadOptions | None = None, n_jobs: int | None = None, device: str = "cpu"
    ) -> Assignment:
        """Give a cluster and a distance to each row of a frame, a matrix or a file."""
        self.check_device(device)
        table = open_table(data, reading)
        prepared = apply_plan(self.plan, table)
        labels = self.labels(prepared.features, n_jobs, gpu_named(device))
        distances = self.centres(n_jobs).distances_to(prepared.features, labels)
        drift = drift_warnings(self.stored, self.plan, prepared.features, distances)
        return Assignment(self, table, prepared, labels, distances, drift)

    def predict(
        self, data: Any, *, reading: ReadOptions | None = None, n_jobs: int | None = None, device: str = "cpu"
    ) -> np.ndarray:
        """The cluster of each row, or -1. Warns if the rows are unlike the training data."""
        assignment = self.assign(data, reading=reading, n_jobs=n_jobs, device=device)
        for warning in assignment.warnings:
            warnings.warn(warning, stacklevel=2)
        return assignment.labels

    def check_device(self, device: str) -> None:
        on_tree = gpu_named(device) and self.stored.method == "bisecting"
        refuse_clashes((on_tree, f"--device {device}", "a model of --method bisecting"))
        check_present(device)

    def centres(self, n_jobs: int | None, gpu: str | None = None) -> Centres:
        return Centres(self.stored.centres, self.stored.metric, n_jobs, gpu)

    def labels(self, features: np.ndarray, n_jobs: int | None, gpu: str | None = None) -> np.ndarray:
        if self.stored.method != "bisecting":
            return self.centres(n_jobs, gpu).nearest(features)
        from centroidal.fitting.bisecting import Tree

        return Tree(*(self.stored.arrays[name] for name in TREE)).labels(features, n_jobs)

    def __repr__(self) -> str:
        return f"<TableModel: {len(self.stored.centres):,} clusters of {len(self.plan.used):,} columns>"


def _plan_of(stored: Model) -> ColumnPlan:
    width = stored.centres.shape[1]
    if stored.columns is None:
        return _plan_by_names(stored) if stored.feature_names else ColumnPlan.for_matrix(width)
    plan = ColumnPlan.from_records(stored.columns)
    require(sum(column.width for column in plan.used) == width, "its columns do not match its centres")
    fills = np.array([column.to_feature(np.array(column.fill)) for column in plan.used])
    require(
        np.isfinite(plan.to_original(stored.centres)).all() and np.abs(fills).max() < LARGEST_VALUE,
        "the scales of its columns are out of range",
    )
    return plan


def _plan_by_names(stored: Model) -> ColumnPlan:
    """An estimator that was fitted on a frame took its columns unscaled. Its centres give their means."""
    sizes = stored.arrays.get("sizes", np.zeros(0))
    means = np.average(stored.centres, axis=0, weights=sizes.astype(float) if sizes.any() else None)
    return ColumnPlan(
        tuple(
            Column(name, "number", "numbers, not scaled", used=True, fill=float(mean))
            for name, mean in zip(stored.feature_names or (), means, strict=True)
        )
    )


def load(path: str | Path) -> Any:
    """Read a model file: a `TableModel` if it has a table's column handling, or else a fitted estimator."""
    model = TableModel.load(path)
    if model.stored.columns is not None:
        return model
    from centroidal.estimators.saving import to_estimator

    with blaming(path):
        return to_estimator(model.stored)
