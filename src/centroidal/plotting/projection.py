"""Principal component analysis (PCA) to two dimensions, for plots."""

from typing import NamedTuple

import numpy as np

from centroidal.core.arrays import Matrix

#: Enough rows to fix two principal axes, and as many points as a scatter plot can show.
SAMPLE_ROWS = 4000
#: Up to this many rows or columns, a full decomposition is quicker than an iterative one.
FULL_DECOMPOSITION = 200


class Projection(NamedTuple):
    origin: np.ndarray  # (columns,)
    axes: np.ndarray  # (2, columns); with one column, the second axis is zero
    shares: np.ndarray  # (2,): the explained variance ratio of each axis

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """(rows, columns) to (rows, 2)."""
        return (np.asarray(rows, np.float64) - self.origin) @ self.axes.T


def sample_indices(rows: int, size: int = SAMPLE_ROWS, seed: int | None = 0) -> np.ndarray:
    """Up to `size` different row numbers, in rising order."""
    if rows <= size:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))


def fit_projection(features: Matrix, seed: int | None = 0) -> Projection:
    """The first two principal axes of a sample of the rows. One or two columns are shown as they are."""
    rows = np.asarray(features[sample_indices(features.shape[0], seed=seed)], np.float64)
    columns = rows.shape[1]
    centred = rows - rows.mean(axis=0)
    if columns <= 2 or not centred.any():
        origin, axes = np.zeros(columns), np.eye(2, columns)
    else:
        origin, axes = rows.mean(axis=0), _principal_axes(centred)
    return Projection(origin, axes, np.square(centred @ axes.T).sum(axis=0) / (np.square(centred).sum() or 1))


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    if min(centred.shape) <= FULL_DECOMPOSITION:
        axes = np.linalg.svd(centred, full_matrices=False).Vh[:2]
    else:
        from scipy.sparse.linalg import svds

        _, singular_values, axes = svds(centred, k=2, v0=np.random.default_rng(0).random(min(centred.shape)))
        axes = axes[np.argsort(-singular_values)]
    # An axis has no sign of its own; fixing one keeps the picture from flipping between runs.
    return axes * np.sign(axes[[0, 1], np.abs(axes).argmax(axis=1)])[:, None]
