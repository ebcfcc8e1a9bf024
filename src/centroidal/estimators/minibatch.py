"""`MiniBatchKMeans`."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import Interval

from centroidal.backends.memory import open_rows
from centroidal.core.checks import check_scale
from centroidal.core.errors import InputError
from centroidal.estimators.base import AT_LEAST_ONE, Clusterer
from centroidal.fitting.apply import Centres
from centroidal.fitting.fit import open_for_fit
from centroidal.fitting.minibatch import Batching, Stream, fit_in_batches
from centroidal.fitting.validation import refuse_elsewhere


class MiniBatchKMeans(Clusterer):
    """k-means from small batches, with the interface of scikit-learn's `MiniBatchKMeans`.

    Use it for `partial_fit`. For rows that are all at hand, `KMeans(effort="fast")` is simpler.

    Parameters that `KMeans` lacks
    ------------------------------
    batch_size : int, default=1024
    max_iter : int, default=100
        The most batches, counted in passes over the rows.
    compute_labels : bool, default=True
        Whether to keep `labels_` and, in `partial_fit`, to set the costs for the last batch.
    max_no_improvement : int or None, default=10
        Stop after this many batches without a new low of their smoothed cost.
    init_size : int or None, default=None
        About how many rows the start is found on. They are drawn so that rare far rows are among them.
    reassignment_ratio : float, default=0.01
        Above 0, centres are merged and moved whenever a batch shows that this lowers the cost, as on a
        sorted stream. At 0 they are only ever averaged.

    Its attributes are those of `KMeans`, with `n_steps_`, the number of batches, in place of `history_`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Clusterer._parameter_constraints,
        "batch_size": [AT_LEAST_ONE],
        "compute_labels": ["boolean"],
        "max_no_improvement": [Interval(Integral, 0, None, closed="left"), None],
        "init_size": [AT_LEAST_ONE, None],
        "reassignment_ratio": [Interval(Real, 0, None, closed="left")],
    }
    _random_restarts = 3

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_jobs = n_jobs

    def _batching(self) -> Batching:
        init_size = self.init_size
        if init_size is not None and init_size < self.n_clusters:
            message = (
                f"init_size={init_size} should be larger than n_clusters={self.n_clusters}. "
                "Using 3 × n_clusters."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            init_size = 3 * self.n_clusters
        return Batching(int(self.batch_size), init_size, self.max_no_improvement, self.reassignment_ratio > 0)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X from random batches, then label them all."""
        self._validate_params()
        rows = self._rows(X, reset=True)
        found, self._stream, self.n_iter_ = fit_in_batches(
            rows, self._settings(rows), self._batching(), sample_weight, self._say
        )
        self.n_steps_ = self._stream.steps
        self._keep(found)
        if not self.compute_labels:
            del self.labels_
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return each row's label."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def _followed_stream(self) -> Stream:
        """The stream, moved to any centres that the caller has put in `cluster_centers_`."""
        stream, given = self._stream, np.asarray(self.cluster_centers_)
        if given.shape != stream.means.shape:
            raise InputError(f"cluster_centers_ must keep the shape {stream.means.shape}, not {given.shape}.")
        if given.dtype.kind != "f" or not np.array_equal(given, stream.means.astype(given.dtype, copy=False)):
            Centres(given).check()
            stream.means = given.astype(np.float64)
        return stream

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in the rows of X as one batch. The first must have at least `n_clusters` rows."""
        started = hasattr(self, "_stream")
        rows = self._new_rows(X)[0] if started else self._rows(X, reset=True)
        refuse_elsewhere(rows, "mini-batches")
        if started:
            batch, weight_unit = open_rows(rows, sample_weight, self.n_jobs)
            # float32 centres could not hold the means of every float64 batch.
            stream, dtype = (
                self._followed_stream(),
                np.result_type(np.asarray(self.cluster_centers_), batch.dtype),
            )
        else:
            self._validate_params()
            settings = self._settings(rows)
            batch, weight_unit = open_for_fit(rows, settings, sample_weight)
            stream, dtype = Stream(batch, settings, self._batching()), batch.dtype
        stream.step(batch, weight_unit)
        centres = stream.means.astype(dtype, order="C")
        if not started:
            check_scale(centres)
        self._stream, self.cluster_centers_, self.n_steps_ = stream, centres, stream.steps
        if self.compute_labels:
            batch.label(centres)
            squares, distances, self.cluster_sizes_, _ = batch.measure(centres)
            self.inertia_, self.mean_distance_ = squares * weight_unit, distances / batch.weight
            self.labels_ = batch.input_labels(centres)
        return self
