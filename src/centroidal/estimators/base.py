"""What all the estimators share: reading input, and using fitted centres."""

import functools
import inspect
import os
import warnings
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from centroidal.backends.devices import is_device_matrix, match_input_type, to_numpy
from centroidal.core.arrays import Matrix
from centroidal.core.errors import InputError
from centroidal.core.lloyd import Iteration
from centroidal.core.local_shard import LocalShard
from centroidal.core.methods import METHODS, MethodName
from centroidal.core.parameters import CONSTRAINTS, RandomStateLike, draw_seed
from centroidal.core.stopping import squared_shifts
from centroidal.estimators.inputs import MatrixLike, as_matrix, ensure_unchanged
from centroidal.estimators.saving import save_estimator
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Callbacks, Clustering, Settings
from centroidal.search.starts import Init

#: `init(X, n_clusters, random_state)` returns the starting centres.
InitFunction = Callable[..., ArrayLike]


@functools.cache
def list_checked_parameters(kind: type) -> list[str]:
    """List the parameters that our own class takes too. A user's subclass may add or drop some."""
    ours = next(base for base in kind.__mro__ if "_method" in vars(base))
    return [name for name in inspect.signature(kind).parameters if name in inspect.signature(ours).parameters]


def print_iteration(means: bool, number: int, latest: Iteration, weight_scale: float) -> None:
    totals = latest.totals
    if number == 0:
        print("Initialization complete")
    inertia = totals.cost(squared_shifts(latest.centres, totals.means))
    cost = f" inertia {inertia * weight_scale:.7g}," if means else ""  # it follows only from true means
    print(f"Iteration {number},{cost} {totals.moved} rows moved.")
    if latest.converged:
        reason = f"center shift {latest.shift:.3g} within tolerance" if latest.shift else "strict convergence"
        print(f"Converged at iteration {number}: {reason}.")


class Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A clustering by centres. Subclasses add `__init__`, and name their entry in the table of methods."""

    _method: ClassVar[MethodName]
    _constraints = CONSTRAINTS

    n_clusters: int
    init: Any
    n_init: int | Literal["auto"]
    max_iter: int
    tol: float
    verbose: int
    random_state: RandomStateLike
    n_jobs: int | None

    def _check_parameters(self) -> None:
        kind: type = type(self)
        for name in list_checked_parameters(kind):
            self._constraints[name].check(name, getattr(self, name))

    def _validate_rows(self, X: MatrixLike, centres: np.ndarray | None = None) -> Matrix:
        """Convert X. A fit keeps its width and its columns' names; given `centres`, they are checked."""
        rows, names = as_matrix(X, centres, self)
        if centres is None and names is None:
            self.n_features_in_ = rows.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return rows
        fitted_names = list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        if centres is None or names != fitted_names or rows.shape[1:] != centres.shape[1:]:
            self._check_columns(X, rows, names, reset=centres is None)
        return rows

    def _check_columns(self, X: Any, rows: Matrix, names: list[Any] | None, reset: bool) -> None:
        """Leave names and widths to scikit-learn, with its warnings and its errors."""
        is_file = isinstance(X, str | os.PathLike)
        if names is None:
            X = np.empty((1, rows.shape[1]))
        elif is_file:
            import polars as pl

            source, X = X, pl.DataFrame(schema=names)
        try:
            validate_data(self, getattr(X, "_meta", X), reset=reset, skip_check_array=True)
        except ValueError as error:
            if is_file and names:
                raise InputError(f"{source} does not have the columns that were fitted. {error}") from None
            raise

    def _validate_new_rows(self, X: MatrixLike) -> tuple[Matrix, Centres]:
        """Convert X for a fitted model, and return it with the centres."""
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        centres = self.cluster_centers_
        centres = centres if type(centres) is np.ndarray else np.asarray(to_numpy(centres))
        rows = self._validate_rows(X, centres)
        if centres.ndim != 2 or centres.shape[1] != rows.shape[1] or not len(centres):
            shape = centres.shape
            raise InputError(f"X has {rows.shape[1]} features, but cluster_centers_ has the shape {shape}.")
        return rows, Centres(centres, self._metric(), self.n_jobs)

    def _metric(self) -> str:
        return getattr(self, "metric", "euclidean")

    def _count_restarts(self) -> int:
        if self.n_init == "auto":
            return METHODS[self._method].count_starts(self.init)
        given = not isinstance(self.init, str) and not callable(self.init)
        if given and self.n_init != 1:
            message = (
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return 1 if given else int(self.n_init)

    def _resolve_init(self, rows: Matrix) -> Init:
        if not callable(self.init):
            return self.init
        state = self.random_state
        state = check_random_state(draw_seed(state) if isinstance(state, np.random.Generator) else state)

        def call(shard: LocalShard, count: int) -> np.ndarray:
            whole = rows.values if is_device_matrix(rows) else rows
            given = whole if shard.subset is None else shard.matrix[shard.subset]
            return self.init(given, count, random_state=state)

        return call

    def _settings(self, rows: Matrix) -> Settings:
        return Settings(
            int(self.n_clusters),
            self._resolve_init(rows),
            self._count_restarts(),
            int(self.max_iter),
            float(self.tol),
            draw_seed(self.random_state),
            self.n_jobs,
            metric=self._metric(),
            method=self._method,
            **self._method_settings(),
        )

    def _method_settings(self) -> dict[str, Any]:
        """The fields of `Settings` that come from parameters which only some estimators have."""
        return {}

    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X: an array, a frame, a sparse matrix, a tensor, a Dask collection, or a path.

        A row of weight zero counts as absent, and one of weight two as two copies.
        """
        self._check_parameters()
        with ensure_unchanged(X):
            rows = self._validate_rows(X)
            settings = self._settings(rows)
            printing = Callbacks(print, functools.partial(print_iteration, not settings.medians))
            found = fit(rows, settings, sample_weight, printing if self.verbose else None)
        self._set_fitted_attributes(found)
        return self

    def _set_fitted_attributes(self, found: Clustering) -> None:
        self.cluster_centers_, self.labels_, self.cluster_sizes_ = found.centres, found.labels, found.sizes
        self.inertia_, self.mean_distance_ = found.inertia, found.mean_distance
        self.converged_ = found.converged
        self.__dict__.update({f"{name}_": count for name, count in found.counts.items()})
        if found.history:
            self.history_ = found.history
        self._load_state(found.arrays)
        if (used := np.count_nonzero(found.sizes)) < self.n_clusters:
            message = (
                f"Number of distinct clusters ({used}) found smaller than n_clusters ({self.n_clusters}). "
                "Possibly due to duplicate points in X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def fit_predict(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """The index of each row's nearest centre; the lowest, among equally near ones."""
        with ensure_unchanged(X):
            rows, centres = self._validate_new_rows(X)
            return match_input_type(centres.label(rows), X)

    def nearest(self, X: MatrixLike, n: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Find each row's `n` nearest centres, exactly, without storing its distance to every centre.

        Parameters
        ----------
        X : array-like, sparse matrix or path, of shape (n_samples, n_features)
            Anything that `predict` takes. A tensor gets tensors on its device, and a Dask collection gets
            lazy arrays.
        n : int, default=1
            How many centres to find for each row, from 1 to `n_clusters`.

        Returns
        -------
        distances : ndarray of shape (n_samples, n), float64
            The Euclidean distances, not squared, in rising order. Under the cosine metric, they are from the
            row scaled to unit length, as in `transform`.
        indices : ndarray of shape (n_samples, n), int32
            The centres' rows in `cluster_centers_`. Of equally near ones, the lowest index comes first. The
            first column equals `predict(X)`, except for `BisectingKMeans`, whose `predict` follows its tree.

        Examples
        --------
        >>> from centroidal import KMeans
        >>> centres = [[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]]
        >>> model = KMeans(3, init=centres).fit(centres)
        >>> distances, indices = model.nearest([[3.0, 4.0], [9.0, 12.0]], n=2)
        >>> indices.tolist()
        [[1, 0], [2, 1]]
        >>> distances.tolist()
        [[0.0, 5.0], [5.0, 10.0]]
        """
        with ensure_unchanged(X):
            rows, centres = self._validate_new_rows(X)
            clusters = len(centres.values)
            if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= clusters:
                raise InputError(
                    f"n must be an integer from 1 to the number of centres, {clusters}, not {n!r}."
                )
            distances, indices = centres.find_nearest(rows, int(n))
            return match_input_type(distances, X), match_input_type(indices, X)

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Each row's Euclidean distance to each centre, with the shape (n_samples, n_clusters)."""
        with ensure_unchanged(X):
            rows, centres = self._validate_new_rows(X)
            return match_input_type(centres.distances(rows), X)

    def score(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the weighted sum of squared distances from the rows to their nearest centres."""
        with ensure_unchanged(X):
            rows, centres = self._validate_new_rows(X)
            return -centres.costs(rows, sample_weight)[0]

    def save(self, path: str | Path) -> None:
        """Write the fitted model, without `labels_` or `history_`, to a file that `centroidal.load` reads."""
        save_estimator(self, path)

    def _save_state(self) -> dict[str, np.ndarray]:
        """The arrays that the table of methods says a model file holds beside the centres."""
        return {}

    def _load_state(self, arrays: dict[str, np.ndarray]) -> None:
        """The inverse of `_save_state`, once the parameters and the fitted attributes are set."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = "sparse" in METHODS[self._method].features
        return tags
