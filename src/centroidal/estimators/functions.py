"""scikit-learn's two k-means functions."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_scalar

from centroidal.core.checks import check_scale
from centroidal.core.errors import InputError
from centroidal.estimators.base import draw_seed
from centroidal.estimators.kmeans import KMeans
from centroidal.fitting.fit import open_for_fit
from centroidal.fitting.settings import Settings
from centroidal.fitting.starts import seed_rows


def k_means(
    X: Any, n_clusters: int, *, sample_weight: Any = None, return_n_iter: bool = False, **parameters: Any
) -> tuple[Any, ...]:
    """Fit `KMeans(n_clusters, **parameters)`. Returns centres, labels, inertia and, if asked, `n_iter_`."""
    model = KMeans(n_clusters, **parameters).fit(X, sample_weight=sample_weight)
    found = model.cluster_centers_, model.labels_, model.inertia_
    return (*found, model.n_iter_) if return_n_iter else found


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose starting centres by greedy k-means++. Returns them, and their row numbers in X.

    `n_local_trials` candidates compete for each centre, by default 2 + ln(n_clusters). `x_squared_norms`
    is checked for its length, and not needed.
    """
    matrix = check_array(X, accept_sparse="csr", ensure_all_finite=False)
    check_scalar(n_clusters, "n_clusters", Integral, min_val=1)
    if n_local_trials is not None:
        check_scalar(n_local_trials, "n_local_trials", Integral, min_val=1)
    if x_squared_norms is not None and len(x_squared_norms) != matrix.shape[0]:
        raise InputError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length of "
            f"n_samples {matrix.shape[0]}."
        )
    rng = np.random.default_rng(draw_seed(random_state))
    shard, _ = open_for_fit(matrix, Settings(n_clusters), sample_weight)
    sample, chosen = seed_rows(shard, n_clusters, rng, n_local_trials)
    centres = sample.gather(chosen).rows.astype(sample.dtype)
    check_scale(centres)
    return centres, sample.stored(chosen)
