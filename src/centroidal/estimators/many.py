"""`fit_many`, and its result."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from centroidal.backends.devices import to_numpy
from centroidal.core.arrays import Matrix
from centroidal.core.errors import InputError
from centroidal.estimators.kmeans import KMeans
from centroidal.estimators.many_inputs import ProblemsLike, as_problems
from centroidal.fitting.many import InitSource, fit_problems, predict_problems
from centroidal.fitting.problems import Grouped, Layout
from centroidal.search.starts import Init


@dataclass(eq=False, repr=False)
class ManyFits:
    """What `fit_many` returns. The attributes are those of `KMeans`, with an entry for each problem.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_problems, n_clusters, n_features)
    labels_ : ndarray or list of ndarray
        Laid out as X was: (n_problems, n_samples), a list, or with `groups` (n_samples,) in the rows' order.
    inertia_, mean_distance_, n_iter_, converged_ : ndarray of shape (n_problems,)
    cluster_sizes_ : ndarray of shape (n_problems, n_clusters)
    groups_ : ndarray of shape (n_problems,) or None
        With `groups`, each problem's key. They are sorted.
    feature_names_in_ : list or None
        The names of the columns, if X had any.
    """

    cluster_centers_: np.ndarray
    labels_: np.ndarray | list[np.ndarray]
    inertia_: np.ndarray
    mean_distance_: np.ndarray
    cluster_sizes_: np.ndarray
    n_iter_: np.ndarray
    converged_: np.ndarray
    groups_: np.ndarray | None
    feature_names_in_: list[Any] | None
    metric: str
    n_jobs: int | None

    def __repr__(self) -> str:
        count, clusters, columns = self.cluster_centers_.shape
        return f"ManyFits(n_problems={count}, n_clusters={clusters}, n_features={columns})"

    def predict(
        self, X: ProblemsLike, *, groups: ArrayLike | str | None = None
    ) -> np.ndarray | list[np.ndarray]:
        """Label each row with the nearest centre of its own problem.

        Parameters
        ----------
        X : array of shape (n_problems, n_samples, n_features), list of matrices, or one matrix
        groups : array-like of shape (n_samples,) or str, default=None
            With one matrix: any of the fitted keys or, if the fit had no groups, the problems' numbers.

        Returns
        -------
        labels : ndarray or list of ndarray
            Laid out as X is.
        """
        centres = np.asarray(self.cluster_centers_)
        count, _, columns = centres.shape
        keys = np.arange(count) if self.groups_ is None else self.groups_
        problems, names = as_problems(X, groups, fitted_keys=keys)
        if len(problems.layout.lengths) != count:
            raise InputError(f"X has {len(problems.layout.lengths)} problems, but {count} were fitted.")
        if problems.columns != columns:
            raise InputError(f"X has {problems.columns} features, but {columns} were fitted.")
        if names and self.feature_names_in_ and names != self.feature_names_in_:
            raise InputError(f"X has the columns {names}, but {self.feature_names_in_} were fitted.")
        return predict_problems(problems, centres, self.metric, self.n_jobs)


def make_init_source(model: KMeans, count: int) -> InitSource:
    if isinstance(model.init, str) or callable(model.init) or np.ndim(to_numpy(model.init)) != 3:
        return lambda _, rows: model._resolve_init(rows)
    starts = np.asarray(to_numpy(model.init))
    if len(starts) != count:
        raise InputError(f"init has centres for {len(starts)} problems, but X has {count}.")

    def take_own(problem: int, _: Matrix) -> Init:
        return starts[problem]

    return take_own


def warn_of_empty_clusters(sizes: np.ndarray, layout: Layout) -> None:
    short = np.flatnonzero(~sizes.all(axis=1))
    if len(short):
        message = (
            f"{len(short)} of {len(sizes)} problems have fewer distinct rows than n_clusters "
            f"({sizes.shape[1]}), first {layout.describe(short[0])}. Their spare clusters are empty."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def fit_many(
    X: ProblemsLike,
    n_clusters: int,
    *,
    groups: ArrayLike | str | None = None,
    sample_weight: ArrayLike | Sequence[ArrayLike] | None = None,
    **parameters: Any,
) -> ManyFits:
    """Cluster many separate problems at once, far faster than a loop of `KMeans` where they are small.

    A problem's result depends on its own rows and the seed, and not on the other problems or the threads.
    One with fewer distinct rows than clusters gets a centre on each row, empty clusters, and a warning.

    Parameters
    ----------
    X : array of shape (n_problems, n_samples, n_features), list of matrices, or one matrix
        The array may have any strides. The matrices of a list may differ in their number of rows. One matrix
        or frame needs `groups`.
    n_clusters : int
        The number of clusters in each problem.
    groups : array-like of shape (n_samples,) or str, default=None
        Each row's key, or the name of the frame's column that has them. Rows with one key are one problem.
    sample_weight : array-like or list of array-like, default=None
        A weight for each row, laid out as X is. For an array of problems, (n_samples,) serves them all.
    **parameters
        Those of `KMeans`. `init` may also have the shape (n_problems, n_clusters, n_features).

    Returns
    -------
    fits : ManyFits
        It has `cluster_centers_`, `labels_`, `inertia_`, `mean_distance_`, `cluster_sizes_`, `n_iter_` and
        `converged_` for each problem, their keys in `groups_`, and `predict`.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import fit_many
    >>> X = np.array([[0], [100], [2], [110], [9], [300]])
    >>> fits = fit_many(X, 2, groups=["a", "b", "a", "b", "a", "b"], random_state=0)
    >>> fits.groups_.tolist()
    ['a', 'b']
    >>> fits.cluster_centers_.tolist()
    [[[1.0], [9.0]], [[105.0], [300.0]]]
    >>> fits.labels_.tolist(), fits.inertia_.tolist()
    ([0, 0, 0, 0, 1, 1], [2.0, 50.0])
    >>> fits.predict([[90], [90]], groups=["a", "b"]).tolist()
    [1, 0]
    """
    model = KMeans(n_clusters, **parameters)
    model._check_parameters()
    problems, names = as_problems(X, groups, sample_weight)
    layout, settings = problems.layout, model._settings(None)
    fits = fit_problems(problems, settings, make_init_source(model, len(layout.lengths)))
    if model.verbose:
        for problem, (inertia, iterations) in enumerate(zip(fits.inertia, fits.iterations, strict=True)):
            print(f"Fitted {layout.describe(problem)}: inertia {inertia:.7g}, {iterations} iterations.")
    warn_of_empty_clusters(fits.sizes, layout)
    return ManyFits(
        cluster_centers_=fits.centres,
        labels_=fits.labels,
        inertia_=fits.inertia,
        mean_distance_=fits.mean_distance,
        cluster_sizes_=fits.sizes,
        n_iter_=fits.iterations,
        converged_=fits.converged,
        groups_=layout.keys if isinstance(layout, Grouped) else None,
        feature_names_in_=names,
        metric=settings.metric,
        n_jobs=settings.n_jobs,
    )
