"""`KMedians`."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from centroidal.core.methods import METHODS, NamedInit
from centroidal.core.parameters import RandomStateLike
from centroidal.estimators.base import Clusterer, InitFunction
from centroidal.estimators.inputs import MatrixLike, ensure_unchanged


class KMedians(Clusterer):
    """Clustering around geometric medians, for dense input, by Weiszfeld's iteration.

    It minimises `mean_distance_`, the mean of the plain Euclidean distances, so a far row pulls on a centre
    no harder than a near one.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, at most the number of rows.
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        As for `KMeans`.
    n_init : "auto" or int, default="auto"
        Starts to run; the lowest `mean_distance_` is kept. "auto" is 3 for k-means++, 10 for "random" or a
        callable, and 1 for given centres.
    max_iter : int, default=300
        The most iterations, for each start.
    tol : float, default=1e-6
        As for `KMeans`.
    verbose : int, default=0
        Print a line for each iteration.
    random_state : int, RandomState, Generator or None, default=None
        One seed gives one result, on any number of threads.
    n_jobs : int or None, default=None
        Threads. None is the cores that this process may use.
    track_costs : bool, default=False
        Add each iteration's "inertia" and "mean_distance" to `history_`.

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
    n_iter_ : int
    history_ : dict of ndarray of shape (n_iter_,)
        As for `KMeans`.

    Examples
    --------
    >>> from centroidal import KMedians
    >>> X = [[0, 0], [0, 2], [0, 3], [0, 4], [0, 900]]
    >>> model = KMedians(n_clusters=1, random_state=0).fit(X)
    >>> model.cluster_centers_.round(1).tolist()
    [[0.0, 3.0]]
    """

    _method = "medians"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: NamedInit | ArrayLike | InitFunction = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = METHODS[_method].max_iter,
        tol: float = METHODS[_method].tol,
        verbose: int = 0,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        track_costs: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.track_costs = track_costs

    def _method_settings(self) -> dict[str, Any]:
        return {"track_costs": self.track_costs}

    def score(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the weighted sum of plain distances from the rows to their nearest centres."""
        with ensure_unchanged(X):
            rows, centres = self._validate_new_rows(X)
            return -centres.costs(rows, sample_weight)[1]
