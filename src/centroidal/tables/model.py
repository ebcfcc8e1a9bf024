"""A fitted model together with its column handling, which labels the rows of new tables."""

import pkgutil
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.methods import METHODS
from centroidal.fitting.predict import Centres
from centroidal.io.atomic import check_outputs
from centroidal.io.table import ReadOptions
from centroidal.io.writing.write import write_labelled
from centroidal.model_file import Model, blaming, load_model, save_model
from centroidal.tables.columns.names import quote_names
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.drift import drift_warnings
from centroidal.tables.imputer import Imputer
from centroidal.tables.options import check_present, gpu_named
from centroidal.tables.prepare import Prepared, apply_plan, matrix_has_gaps
from centroidal.tables.source import Source

if TYPE_CHECKING:
    from centroidal.estimators.base import Clusterer


@dataclass(frozen=True, eq=False, repr=False)
class Assignment:
    """A table with the cluster of each row, as `TableModel.assign` returns it.

    Attributes
    ----------
    labels : ndarray of shape (n_rows,)
        The cluster of each row, or -1 for a row with nothing to go on.
    distances : ndarray of shape (n_rows,)
        Each row's distance to its centre, in the units that were clustered, or NaN.
    k : int
    sizes : ndarray of shape (k,)
    inertia, mean_distance : float
        The sum of the squared distances, and the mean distance.
    warnings : list of str
    model : TableModel

    Examples
    --------
    >>> from centroidal import cluster_table
    >>> model = cluster_table([[1.0], [2.0], [3.0], [10.0]], 2).model
    >>> model.assign([[9.0], [2.5]]).distances
    array([1. , 0.5])
    """

    model: "TableModel"
    prepared: Prepared
    kept_labels: np.ndarray  # these two leave out the rows that have no cluster
    kept_distances: np.ndarray
    warnings: list[str]

    @property
    def k(self) -> int:
        return len(self.model.stored.centres)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.kept_labels, minlength=self.k)

    @property
    def inertia(self) -> float:
        return float(np.square(self.kept_distances).sum())

    @property
    def mean_distance(self) -> float:
        return float(self.kept_distances.mean())

    @cached_property
    def labels(self) -> np.ndarray:
        return self._for_every_row(self.kept_labels, -1)

    @cached_property
    def distances(self) -> np.ndarray:
        return self._for_every_row(self.kept_distances, np.nan)

    def _for_every_row(self, kept: np.ndarray, absent: float) -> np.ndarray:
        values = np.full(len(self.prepared.mask), absent, kept.dtype)
        values[self.prepared.mask] = kept
        return values

    def write(self, path: str | Path) -> None:
        """Write the table with two more columns, `cluster` and `distance`."""
        self._protect_inputs(path)
        distances = self.distances.astype(np.float64, copy=False)
        with self.prepared.source.guard():
            write_labelled(self.prepared.source.tables, path, self.labels, distances)

    def _protect_inputs(self, output: str | Path) -> None:
        check_outputs([output], [*self.prepared.source.paths, self.model.path])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.prepared.mask):,} rows in {self.k:,} clusters>"


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """Fitted centres, with the handling of the columns that they were fitted on.

    Attributes
    ----------
    feature_names : list of str
    cluster_centers_ : ndarray of shape (k, n_features)
        The centres in the table's own units: each cluster's mean of the values that were observed,
        and its share of each category.

    Examples
    --------
    >>> import polars as pl
    >>> from centroidal import cluster_table
    >>> model = cluster_table(pl.DataFrame({"spend": [1.5, 2.5, 3.5, 90.0]}), 2).model
    >>> model.predict(pl.DataFrame({"Spend": [90.0, None, 2.0]}))
    array([ 1, -1,  0], dtype=int32)
    """

    stored: Model
    plan: ColumnPlan
    path: Path | None = None  # the file that it was loaded from

    @classmethod
    def load(cls, path: str | Path) -> "TableModel":
        """Read any model file, whether a table's, an estimator's or bare centres."""
        stored = load_model(path)
        with blaming(path):
            return cls(stored, ColumnPlan.of_model(stored), Path(path).absolute())

    @property
    def feature_names(self) -> list[str]:
        return self.plan.feature_names

    @property
    def cluster_centers_(self) -> np.ndarray:
        """The centres in the table's own units, with a column for each of `feature_names`."""
        if "means" in self.stored.arrays:
            return self.stored.arrays["means"].copy()
        return self.plan.to_original(self.stored.centres)

    def save(self, path: str | Path) -> None:
        save_model(path, self.stored)

    def assign(
        self,
        data: object,
        *,
        reading: ReadOptions | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        memory: str | None = None,
    ) -> Assignment:
        """Give a cluster and a distance to each row.

        Parameters
        ----------
        data : path, pandas or Polars frame, or array of shape (n_rows, n_features)
        reading, n_jobs, device, memory
            As for `cluster_table`.

        Returns
        -------
        Assignment
        """
        check_present(device)
        source, stored = Source(data, reading, memory, n_jobs), self.stored
        centres = Centres(stored.centres, stored.metric, n_jobs)
        label = pkgutil.resolve_name(METHODS[stored.method].predict)
        with source.snapshot.unchanged():
            prepared = apply_plan(self._plan_for(source), source)
            if prepared.empty and len(prepared.mask) > 1:
                raise InputError(
                    f"{source.name} has no values in {quote_names(prepared.empty)}, which the model uses. "
                    "Fill them in, or fit a model without them."
                )
            labels = label(prepared.features, centres._replace(device=gpu_named(device)), stored.arrays)
            distances = centres.distances_to(prepared.features, labels)
            drift = drift_warnings(stored, prepared, distances)
        return Assignment(self, prepared, labels, distances, drift)

    def _plan_for(self, source: Source) -> ColumnPlan:
        """Leave a matrix without gaps uncopied. A model of one has only its centres to fill gaps from."""
        plan, centres = self.plan, self.stored.centres
        if source.first.matrix is not None and not matrix_has_gaps(source):
            return replace(plan, imputer=None)
        if plan.imputer is None and len(plan.used) == 1 and plan.used[0].is_vector:
            return replace(plan, imputer=Imputer(centres.astype(np.float64), np.ones(len(centres)), 0.0))
        return plan

    def predict(
        self,
        data: object,
        *,
        reading: ReadOptions | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        memory: str | None = None,
    ) -> np.ndarray:
        """Return the `labels` of `assign`, and warn if the rows are unlike the training data."""
        assignment = self.assign(data, reading=reading, n_jobs=n_jobs, device=device, memory=memory)
        for warning in assignment.warnings:
            warnings.warn(warning, stacklevel=2)
        return assignment.labels

    def __repr__(self) -> str:
        return f"<TableModel: {len(self.stored.centres):,} clusters of {len(self.plan.used):,} columns>"


def load(path: str | Path) -> "TableModel | Clusterer":
    """Read a model file.

    Parameters
    ----------
    path : str or Path
        A file written by a `save` method, or by `centroidal fit --model`.

    Returns
    -------
    TableModel or fitted estimator
        A `TableModel` if the file holds the handling of a table's columns.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import polars as pl
    >>> from centroidal import cluster_table, load
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.npz")
    ...     cluster_table(pl.DataFrame({"spend": [1.5, 2.5, 3.5, 90.0]}), 2).save(path)
    ...     load(path).feature_names
    ['spend']
    """
    model = TableModel.load(path)
    if model.stored.columns is not None:
        return model
    from centroidal.estimators.saving import to_estimator

    with blaming(path):
        return to_estimator(model.stored)
