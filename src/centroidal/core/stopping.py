"""When the centres have moved little enough to stop."""

from typing import Any

import numpy as np

from centroidal.core.arrays import squared_lengths, tensor_to_numpy, to_same_device
from centroidal.core.results import Totals


def squared_shifts(old: Any, new: Any) -> np.ndarray:
    if not isinstance(new, np.ndarray):
        return tensor_to_numpy(squared_lengths(new.double() - to_same_device(old, new)))
    return squared_lengths(np.subtract(new, old, dtype=np.float64))


def is_small_for_each(shifts: np.ndarray, totals: Totals, tol: float) -> bool:
    """Whether each centre's squared shift is at most `tol` times its cluster's mean squared radius."""
    return bool((shifts * totals.weights <= tol * totals.wcss).all())


def is_within_tolerance(shifts: np.ndarray, totals: Totals, tol: float) -> bool:
    """Whether the centres' squared shifts are small, both against the whole and against each cluster.

    scikit-learn asks only that their sum is at most `tol` times the mean variance of the columns. One
    far row inflates that variance, so each must also be at most `tol` times its own cluster's mean
    squared radius, which rows elsewhere cannot change.
    """
    if tol == 0 or not is_small_for_each(shifts, totals, tol):
        return False
    shares, means = totals.weights / totals.weights.sum(), tensor_to_numpy(totals.means)
    middle = np.broadcast_to(np.einsum("i,ij->j", shares, means), means.shape)
    variance = totals.wcss.sum() / totals.weights.sum() + (shares * squared_shifts(middle, means)).sum()
    return bool(shifts.sum() <= tol * variance / middle.shape[1])
