"""scikit-learn's two k-means functions."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from centroidal.core.checks import check_scale
from centroidal.core.errors import InputError
from centroidal.core.parameters import RandomStateLike, check_parameter, draw_seed
from centroidal.estimators.inputs import MatrixLike, as_matrix
from centroidal.estimators.kmeans import KMeans
from centroidal.fitting.fit import open_for_fit
from centroidal.fitting.settings import Settings
from centroidal.search.starts import seed_rows


def k_means(
    X: MatrixLike,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    return_n_iter: bool = False,
    **parameters: Any,
) -> tuple[Any, ...]:
    """Fit `KMeans`, and return its results.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    n_clusters : int
    sample_weight : array-like of shape (n_samples,), default=None
    return_n_iter : bool, default=False
    **parameters
        Those of `KMeans`.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    labels : ndarray of shape (n_samples,)
    inertia : float
    n_iter : int
        Only with `return_n_iter`.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import k_means
    >>> X = np.array([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]])
    >>> centers, labels, inertia = k_means(X, 2, random_state=0)
    >>> labels.tolist(), inertia
    ([0, 0, 0, 1, 1], 10.0)
    """
    model = KMeans(n_clusters, **parameters).fit(X, sample_weight=sample_weight)
    found = model.cluster_centers_, model.labels_, model.inertia_
    return (*found, model.n_iter_) if return_n_iter else found


def kmeans_plusplus(
    X: MatrixLike,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    x_squared_norms: Sized | None = None,
    random_state: RandomStateLike = None,
    n_local_trials: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Choose starting centres by greedy k-means++. Large data is seeded from a weighted sample.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    n_clusters : int
    sample_weight : array-like of shape (n_samples,), default=None
    x_squared_norms : array-like of shape (n_samples,), default=None
        Checked for its length, and not needed.
    random_state : int, RandomState, Generator or None, default=None
    n_local_trials : int, default=None
        The candidates that compete for each centre. None is 2 + ln(n_clusters).

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : ndarray of shape (n_clusters,)
        Their row numbers in X.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import kmeans_plusplus
    >>> X = np.array([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2]])
    >>> centers, indices = kmeans_plusplus(X, 2, random_state=0)
    >>> sorted(centers[:, 0].tolist())
    [0.0, 10.0]
    """
    matrix = as_matrix(X).matrix
    check_parameter("n_clusters", n_clusters)
    check_parameter("n_local_trials", n_local_trials)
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
    return centres, sample.matrix_indices(chosen)
