"""`MiniBatchKMeans`."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from centroidal.backends.memory import open_rows
from centroidal.core.checks import check_scale
from centroidal.core.errors import InputError
from centroidal.core.methods import METHODS, STREAM, NamedInit
from centroidal.core.parameters import BOOLEAN, CONSTRAINTS, NONE, RandomStateLike, number, whole_number
from centroidal.estimators.base import Clusterer, InitFunction
from centroidal.estimators.inputs import MatrixLike, ensure_unchanged
from centroidal.fitting.fit import open_for_fit
from centroidal.fitting.minibatch import Batching, Stream
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Settings
from centroidal.fitting.validation import check_combination
from centroidal.search.starts import is_plusplus


class MiniBatchKMeans(Clusterer):
    """k-means from small batches, with the interface of scikit-learn's `MiniBatchKMeans`.

    Use it for `partial_fit`. For rows that are all at hand, `KMeans(effort="fast")` is simpler.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, at most the number of rows.
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        As for `KMeans`.
    batch_size : int, default=1024
        Rows in each of `fit`'s random batches.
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
    n_init : "auto" or int, default="auto"
        Starts to compare on the sample. "auto" is 3 for "random" or a callable, and otherwise 1.
    tol : float, default=0.0
        As for `KMeans`, on the shifts that one batch makes.
    verbose : int, default=0
        Print a line for each batch.
    random_state : int, RandomState, Generator or None, default=None
        One seed gives one result, on any number of threads.
    n_jobs : int or None, default=None
        Threads. None is the cores that this process may use.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    cluster_sizes_ : ndarray of shape (n_clusters,)
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    mean_distance_ : float
        The weighted mean of those distances, not squared.
    converged_ : bool
        False if `max_iter` ended the fit.
    n_iter_, n_steps_ : int
        The passes over the rows, and the number of batches.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import MiniBatchKMeans
    >>> X = np.array([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]])
    >>> model = MiniBatchKMeans(n_clusters=2, init=[[0, 0], [10, 0]])
    >>> model.partial_fit(X[::2]).partial_fit(X[1::2]).cluster_centers_.round(6).tolist()
    [[0.0, 2.0], [10.0, 1.0]]
    """

    _method = "minibatch"
    _constraints = CONSTRAINTS | {
        "batch_size": whole_number(1),
        "compute_labels": BOOLEAN,
        "max_no_improvement": whole_number(0) | NONE,
        "init_size": whole_number(1) | NONE,
        "reassignment_ratio": number(0),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: NamedInit | ArrayLike | InitFunction = "k-means++",
        max_iter: int = METHODS[_method].max_iter,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: RandomStateLike = None,
        tol: float = METHODS[_method].tol,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | Literal["auto"] = "auto",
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

    def _method_settings(self) -> dict[str, Any]:
        init_size = self.init_size
        if init_size is not None and init_size < self.n_clusters:
            message = f"init_size={init_size} should be larger than n_clusters={self.n_clusters}."
            warnings.warn(f"{message} Using 3 × n_clusters.", RuntimeWarning, stacklevel=4)
            init_size = 3 * self.n_clusters
        reassign = self.reassignment_ratio > 0
        return {"options": Batching(int(self.batch_size), init_size, self.max_no_improvement, reassign)}

    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X from random batches, then label them all."""
        super().fit(X, y, sample_weight)
        if not self.compute_labels:
            del self.labels_
        return self

    def fit_predict(
        self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and return each row's label."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def _sync_stream(self) -> Stream:
        """The stream, moved to any centres that the caller has put in `cluster_centers_`."""
        stream, given = self._stream, np.asarray(self.cluster_centers_)
        if given.shape != stream.means.shape:
            raise InputError(f"cluster_centers_ must keep the shape {stream.means.shape}, not {given.shape}.")
        if given.dtype.kind != "f" or not np.array_equal(given, stream.means.astype(given.dtype, copy=False)):
            Centres(given).check()
            stream.means = given.astype(np.float64)
        return stream

    def partial_fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Take in the rows of X as one batch. The first must have at least `n_clusters` rows."""
        started = hasattr(self, "_stream")
        with ensure_unchanged(X):
            rows = self._validate_new_rows(X)[0] if started else self._validate_rows(X)
        if started:
            check_combination(rows, Settings(self.n_clusters, method=self._method))
            batch, weight_scale = open_rows(rows, sample_weight, self.n_jobs)
            stream = self._sync_stream()
            # float32 centres could not hold the means of every float64 batch.
            dtype = np.result_type(np.asarray(self.cluster_centers_), batch.dtype)
        else:
            self._check_parameters()
            settings = self._settings(rows)
            batch, weight_scale = open_for_fit(rows, settings, sample_weight)
            stream, dtype = Stream(batch, settings), batch.dtype
        stream.step(batch, weight_scale)
        centres = stream.means.astype(dtype, order="C")
        if not started:
            check_scale(centres)
        self._stream, self.cluster_centers_, self.n_steps_ = stream, centres, stream.steps
        if self.compute_labels:
            batch.label(centres)
            costs = batch.measure(centres)
            self.inertia_, self.mean_distance_ = costs.report(weight_scale, batch.weight)
            self.labels_, self.cluster_sizes_ = batch.input_labels(centres), costs.sizes
        return self

    def _save_state(self) -> dict[str, np.ndarray]:
        return dict(zip(STREAM, (self._stream.weights, self._stream.wcss), strict=True))

    def _load_state(self, arrays: dict[str, np.ndarray]) -> None:
        """Resume a stream from the saved centres, with the batches so far counted."""
        steps, centres = int(getattr(self, "n_steps_", 0)), self.cluster_centers_.astype(np.float64)
        options = Batching(reassign=self.reassignment_ratio > 0)
        settings = Settings(len(centres), centres, seed=steps, options=options)
        stream = Stream(open_rows(centres).shard, settings)
        stream.steps, stream.searched = steps, is_plusplus(self.init)
        stream.weights, stream.wcss = (arrays[name].astype(np.float64) for name in STREAM)
        self._stream = stream
