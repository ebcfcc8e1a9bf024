"""`KMeans`."""

import warnings
from typing import Any, Literal

from numpy.typing import ArrayLike

from centroidal.core.methods import METHODS, Effort, Metric, NamedInit
from centroidal.core.parameters import RandomStateLike
from centroidal.estimators.base import Clusterer, InitFunction


class KMeans(Clusterer):
    """k-means clustering, with the interface of scikit-learn's `KMeans`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, at most the number of rows.
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        Greedy k-means++, distinct rows at random, given centres, or `init(X, n_clusters, random_state)`.
    n_init : "auto" or int, default="auto"
        Starts to run; the lowest inertia is kept. "auto" is 10 for "random" or a callable, else 1.
    max_iter : int, default=300
        The most iterations over all rows, for each start.
    tol : float, default=1e-4
        Stop when the centres' squared shifts sum to at most `tol` times the mean variance of the
        columns, and each is at most `tol` times its cluster's mean squared radius.
    verbose : int, default=0
        Print a line for each iteration.
    random_state : int, RandomState, Generator or None, default=None
        One seed gives one result, on any number of threads. None draws from NumPy's global generator.
    copy_x : bool, default=True
        Without effect, as X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Without effect, as the bounds that prune distances are chosen from the shape of X.
    effort : {"auto", "plain", "fast", "balanced", "best"}, default="auto"
        How hard to look for a low cost. "plain" is seeding and Lloyd's iterations; "fast" fits a sample and
        labels all rows once; "balanced" searches by swapping centres; "best" searches for long. "auto"
        is "balanced" with k-means++, and "plain" with any other `init`.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" clusters the rows' directions. Centres have unit length, and distances are between unit
        vectors. A row of zeros shapes nothing, costs nothing and gets label 0.
    size_min, size_max : int or None, default=None
        Limits on the number of fitted rows in each cluster. `predict` gives the nearest centre regardless.
    n_jobs : int or None, default=None
        Threads. None is the cores that this process may use, up to OMP_NUM_THREADS; -1 is all of them.
    memory : int, str or None, default=None
        The budget, in bytes or as "2GB", above which a file or a memory map is streamed. None is a
        quarter of the available memory. On a GPU it is the budget there, by default 60% of what is free.
        It changes the speed, and never the result.
    device : "cpu", "cuda", "cuda:N" or None, default=None
        Where `fit` runs. None is where X lies. The fitted model works on new rows wherever those lie.
    track_costs : bool, default=False
        Add each iteration's "inertia" and "mean_distance" to `history_`, at the price of reading every row.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        float32 for float32 input, else float64.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    mean_distance_ : float
        The weighted mean of those distances, not squared.
    cluster_sizes_ : ndarray of shape (n_clusters,)
        The number of rows in each cluster, leaving out those of weight zero.
    n_iter_ : int
        The iterations over all rows.
    converged_ : bool
        False if `max_iter` ended the fit.
    history_ : dict of ndarray of shape (n_iter_,)
        For each iteration, the rows "moved" and the centres' summed squared "shift".
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only after a fit on a frame or a file whose columns have names.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import KMeans
    >>> X = np.array([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]])
    >>> model = KMeans(n_clusters=2, random_state=0).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> model.cluster_centers_.tolist()
    [[0.0, 2.0], [10.0, 1.0]]
    >>> model.predict([[9, 9]]).tolist()
    [1]
    """

    _method = "kmeans"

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
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
        effort: Effort = "auto",
        metric: Metric = "euclidean",
        size_min: int | None = None,
        size_max: int | None = None,
        n_jobs: int | None = None,
        memory: int | str | None = None,
        device: str | None = None,
        track_costs: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.effort = effort
        self.metric = metric
        self.size_min = size_min
        self.size_max = size_max
        self.n_jobs = n_jobs
        self.memory = memory
        self.device = device
        self.track_costs = track_costs

    def _method_settings(self) -> dict[str, Any]:
        if self.algorithm == "elkan" and self.n_clusters == 1:
            message = "algorithm='elkan' doesn't make sense for a single cluster."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        own = ("effort", "size_min", "size_max", "memory", "device", "track_costs")
        return {name: getattr(self, name) for name in own}
