"""`BisectingKMeans`."""

from typing import Any, Literal

import numpy as np

from centroidal.core.methods import METHODS, TREE, NamedInit
from centroidal.core.parameters import CONSTRAINTS, RandomStateLike, one_of
from centroidal.estimators.base import Clusterer, InitFunction
from centroidal.estimators.inputs import MatrixLike, ensure_unchanged
from centroidal.fitting.bisecting import Bisection, Tree


class BisectingKMeans(Clusterer):
    """k-means by repeated splits, with the interface of scikit-learn's `BisectingKMeans`.

    A row's label comes from the tree of splits, in `fit` and in `predict`, and is not always that of the
    nearest centre.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, at most the number of rows.
    init : {"k-means++", "random"} or callable, default="random"
        Both names mean a short search for each split, and a callable gives its two starting centres. Rows
        as sparse as text are first split on the column that separates them best, whatever the seed.
    n_init : int, default=1
        Starts for each split; the lowest inertia is kept.
    max_iter : int, default=300
        The most iterations for each split.
    verbose : int, default=0
        Print a line for each split.
    tol : float, default=1e-4
        A split ends when each centre's squared shift is at most `tol` times its half's mean squared radius.
    copy_x : bool, default=True
        Without effect, as X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Without effect.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Which cluster is split next.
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

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import BisectingKMeans
    >>> X = np.array([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]])
    >>> BisectingKMeans(n_clusters=2, random_state=0).fit(X).labels_.tolist()
    [0, 0, 0, 1, 1]
    """

    _method = "bisecting"
    _constraints = CONSTRAINTS | {"bisecting_strategy": one_of("biggest_inertia", "largest_cluster")}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: NamedInit | InitFunction = "random",
        n_init: int = 1,
        random_state: RandomStateLike = None,
        max_iter: int = METHODS[_method].max_iter,
        verbose: int = 0,
        tol: float = METHODS[_method].tol,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
        bisecting_strategy: Literal["biggest_inertia", "largest_cluster"] = "biggest_inertia",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.n_jobs = n_jobs

    def _method_settings(self) -> dict[str, Any]:
        return {"options": Bisection(split_largest=self.bisecting_strategy == "largest_cluster")}

    def predict(self, X: MatrixLike) -> np.ndarray:
        """The leaf that each row reaches, by taking the nearer of the two centres at each split."""
        with ensure_unchanged(X):
            rows = self._validate_new_rows(X)[0]
            return self._tree.labels(rows, self.n_jobs)

    def _save_state(self) -> dict[str, np.ndarray]:
        return dict(zip(TREE, self._tree, strict=True))

    def _load_state(self, arrays: dict[str, np.ndarray]) -> None:
        self._tree = Tree(*(arrays[name] for name in TREE))
