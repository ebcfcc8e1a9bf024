"""`BisectingKMeans`."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils._param_validation import StrOptions

from centroidal.estimators.base import AT_LEAST_ONE, Clusterer
from centroidal.fitting.bisecting import fit_by_bisecting


class BisectingKMeans(Clusterer):
    """k-means by repeated splits, with the interface of scikit-learn's `BisectingKMeans`.

    A row's label comes from the tree of splits, in `fit` and in `predict`, and is not always that of the
    nearest centre. `init`, `n_init`, `max_iter` and `tol` apply to each split. Rows as sparse as
    text are parted by their most telling column, whatever the seed; `n_init` above 1 adds random tries.

    Parameters that `KMeans` lacks
    ------------------------------
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Which cluster is split next.

    Its attributes are those of `KMeans`, less `n_iter_` and `history_`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Clusterer._parameter_constraints,
        "init": [StrOptions({"k-means++", "random"}), callable],
        "n_init": [AT_LEAST_ONE],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "bisecting_strategy": [StrOptions({"biggest_inertia", "largest_cluster"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Split the rows of X until there are `n_clusters` clusters."""
        self._validate_params()
        rows, by_size = self._rows(X, reset=True), self.bisecting_strategy == "largest_cluster"
        found, self._tree = fit_by_bisecting(rows, self._settings(rows), by_size, sample_weight, self._say)
        self._keep(found)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The leaf that each row reaches, by taking the nearer of the two centres at each split."""
        rows = self._new_rows(X)[0]
        return self._tree.labels(rows, self.n_jobs)
