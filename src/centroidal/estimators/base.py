"""What all the estimators share: reading input, and using fitted centres."""

import contextlib
import functools
import inspect
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from centroidal.backends.devices import is_device_matrix, lies_on_gpu, match_input_type, to_device, to_numpy
from centroidal.backends.memory import is_distributed, unwrap_dask
from centroidal.core.arrays import is_tensor
from centroidal.core.errors import InputError
from centroidal.core.lloyd import Iteration
from centroidal.core.methods import METHODS, MethodName
from centroidal.core.parameters import check_parameter, draw_seed
from centroidal.estimators.integers import check_frame_integers, check_object_integers, with_integer_check
from centroidal.estimators.saving import save_estimator
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Clustering, Settings
from centroidal.search.starts import Init

FEW_ROWS = 1000
#: `init(X, n_clusters, random_state)` returns the starting centres.
InitFunction = Callable[..., ArrayLike]


@functools.cache
def list_checked_parameters(kind: type) -> list[str]:
    """Those that our own class takes too. A user's subclass may add others, or leave some out."""
    ours = next(base for base in kind.__mro__ if "_method" in vars(base))
    return [name for name in inspect.signature(kind).parameters if name in inspect.signature(ours).parameters]


def refuse_changes(X: Any) -> contextlib.AbstractContextManager[None]:
    """If X is a path, refuse the result of a block during which its files changed."""
    if not isinstance(X, str | os.PathLike):
        return contextlib.nullcontext()
    from centroidal.io.reading.files import Snapshot, files_of

    return Snapshot(files_of(X)).unchanged()


def print_iteration(means: bool, number: int, latest: Iteration, weight_unit: float) -> None:
    totals = latest.totals
    if number == 0:
        print("Initialization complete")
    inertia = totals.wcss.sum() + np.square(totals.means - latest.centres).sum(axis=1) @ totals.weights
    cost = f" inertia {inertia * weight_unit:.7g}," if means else ""  # it follows only from true means
    print(f"Iteration {number},{cost} {totals.moved} rows moved.")
    if latest.converged:
        reason = f"center shift {latest.shift:.3g} within tolerance" if latest.shift else "strict convergence"
        print(f"Converged at iteration {number}: {reason}.")


class Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """A clustering by centres. Subclasses add `__init__` and `fit`."""

    _method: ClassVar[MethodName]

    n_clusters: int
    init: Any
    n_init: Any
    max_iter: int
    tol: float
    verbose: int
    random_state: Any
    n_jobs: int | None

    def _check_parameters(self) -> None:
        kind: type = type(self)
        for name in list_checked_parameters(kind):
            check_parameter(name, getattr(self, name))

    def _rows(self, X: Any, reset: bool, centres: np.ndarray | None = None) -> Any:
        """X as a matrix, not copied. Its values are checked as they are read.

        `centres` are those that new rows will be measured against.
        """
        if isinstance(X, str | os.PathLike):
            from centroidal.io.reading.matrices import read_named_matrix

            source, (X, names) = X, read_named_matrix(X, centres)
            if names is not None:
                self._check_file_names(source, names, reset)
                return X
        if type(X) is not np.ndarray and is_distributed(X := unwrap_dask(X)):
            from centroidal.backends.dask.shard import as_blocks

            blocks = as_blocks(with_integer_check(X, centres) if hasattr(X, "columns") else X)
            validate_data(
                self,
                X._meta if hasattr(X, "columns") else np.empty((1, blocks.shape[1])),
                reset=reset,
                skip_check_array=True,
            )
            return blocks
        if type(X) is not np.ndarray and (is_tensor(X) or lies_on_gpu(X)):
            if X.ndim != 2 or 0 in X.shape:
                raise InputError(
                    f"Expected a 2D array with rows and columns, not the shape {tuple(X.shape)}."
                )
            if is_device_matrix(X := to_device(X)):
                validate_data(self, np.empty((1, X.shape[1])), reset=reset, skip_check_array=True)
                return X
        plain = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"
        if plain and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", X.shape[1]):
                return X
        if type(X).__name__ == "DataFrame":
            check_frame_integers(X, centres)
        if not reset and (few := self._few_named_rows(X)) is not None:
            return few
        if np.ma.is_masked(X):
            raise InputError("Input X has masked values. Fill them in, or drop their rows.")
        rows = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        if isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype == object):
            check_object_integers(X, rows, centres)
        return rows

    def _check_file_names(self, source: str | os.PathLike[str], names: list[str], reset: bool) -> None:
        """Keep or check a file's column names, as scikit-learn does a frame's."""
        import polars as pl

        try:
            validate_data(self, pl.DataFrame(schema=names), reset=reset, skip_check_array=True)
        except ValueError as error:
            raise InputError(f"{source} does not have the columns that were fitted. {error}") from None

    def _few_named_rows(self, X: Any) -> np.ndarray | None:
        """A short frame of numbers with the fitted columns, without scikit-learn's millisecond of checks."""
        if (
            type(X).__name__ != "DataFrame"
            or not 0 < len(X) <= FEW_ROWS
            or not hasattr(self, "feature_names_in_")
        ):
            return None
        rows = X.to_numpy()
        return rows if rows.dtype.kind in "biuf" and list(X.columns) == list(self.feature_names_in_) else None

    def _new_rows(self, X: Any) -> tuple[Any, Centres]:
        """X as a matrix, and the centres that it fits."""
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        centres = self.cluster_centers_
        centres = centres if type(centres) is np.ndarray else np.asarray(to_numpy(centres))
        rows = self._rows(X, reset=False, centres=centres)
        if centres.ndim != 2 or centres.shape[1] != rows.shape[1] or not len(centres):
            raise InputError(
                f"X has {rows.shape[1]} features, but cluster_centers_ has the shape {centres.shape}."
            )
        return rows, Centres(centres, self._metric(), self.n_jobs)

    def _metric(self) -> str:
        return getattr(self, "metric", "euclidean")

    def _restarts(self) -> int:
        given = not isinstance(self.init, str) and not callable(self.init)
        if self.n_init == "auto":
            return METHODS[self._method].count_starts(self.init)
        if given and self.n_init != 1:
            message = (
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return 1 if given else int(self.n_init)

    def _start(self, rows: Any) -> Init:
        if not callable(self.init):
            return self.init
        state = self.random_state
        state = check_random_state(draw_seed(state) if isinstance(state, np.random.Generator) else state)

        def call(shard: Any, count: int) -> Any:
            whole = rows.values if is_device_matrix(rows) else rows
            return self.init(
                whole if shard.subset is None else shard.matrix[shard.subset], count, random_state=state
            )

        return call

    def _settings(self, rows: Any, **more: Any) -> Settings:
        clusters, iterations, seed = int(self.n_clusters), int(self.max_iter), draw_seed(self.random_state)
        return Settings(
            clusters,
            self._start(rows),
            self._restarts(),
            iterations,
            float(self.tol),
            seed,
            self.n_jobs,
            metric=self._metric(),
            method=self._method,
            **more,
        )

    def _say(self, line: str) -> None:
        if self.verbose:
            print(line)

    def _fit_by_lloyd(self, X: Any, sample_weight: Any, **more: Any) -> Self:
        with refuse_changes(X):
            rows = self._rows(X, reset=True)
            settings = self._settings(rows, **more)
            watch = functools.partial(print_iteration, not settings.medians) if self.verbose else None
            found = fit(rows, settings, unwrap_dask(sample_weight), watch)
        self.n_iter_, self.history_ = found.iterations, found.history
        self._keep(found)
        return self

    def _keep(self, found: Clustering) -> None:
        self.cluster_centers_, self.labels_, self.cluster_sizes_ = found.centres, found.labels, found.sizes
        self.inertia_, self.mean_distance_ = found.inertia, found.mean_distance
        self.converged_ = found.converged
        if (used := np.count_nonzero(found.sizes)) < self.n_clusters:
            message = (
                f"Number of distinct clusters ({used}) found smaller than n_clusters ({self.n_clusters}). "
                "Possibly due to duplicate points in X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> np.ndarray:
        """The index of each row's nearest centre; the lowest, among equally near ones."""
        with refuse_changes(X):
            rows, centres = self._new_rows(X)
            return match_input_type(centres.nearest(rows), X)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's Euclidean distance to each centre, with the shape (n_samples, n_clusters)."""
        with refuse_changes(X):
            rows, centres = self._new_rows(X)
            return match_input_type(centres.distances(rows), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from the rows to their nearest centres."""
        with refuse_changes(X):
            rows, centres = self._new_rows(X)
            return -centres.costs(rows, unwrap_dask(sample_weight))[0]

    def save(self, path: str | Path) -> None:
        """Write the fitted model, without `labels_` or `history_`, to a file that `centroidal.load` reads."""
        save_estimator(self, path)

    def _save_state(self) -> dict[str, np.ndarray]:
        """The arrays that the table of methods says a model file holds beside the centres."""
        return {}

    def _load_state(self, arrays: dict[str, np.ndarray]) -> None:
        """The inverse of `_save_state`, once the parameters and the fitted attributes are set."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = "sparse" in METHODS[self._method].features
        return tags
