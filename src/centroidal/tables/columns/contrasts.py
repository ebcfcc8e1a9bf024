"""How the clusters differ in one column: the terms in which each type of column describes them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

#: A mean is a trait from this many standard deviations off the overall mean: a small to medium effect.
NOTABLE_DEVIATIONS = 0.35
#: A column that did not shape the clusters must also differ by this many standard errors, to rule out chance.
STANDARD_ERRORS = 2.5
#: A cluster has up to this many traits of each kind, in this order: what fits on a few lines.
MOST_TRAITS = {"place": 1, "mean": 3, "share": 2}


class Membership(NamedTuple):
    """The rows of one chunk that have a cluster."""

    labels: np.ndarray
    weights: np.ndarray | None
    k: int


class Clusters(NamedTuple):
    sizes: np.ndarray
    weights: np.ndarray  # the total of each
    centres: np.ndarray
    features: np.ndarray  # of all rows, or of a sample


class Contrast(NamedTuple):
    kind: str  # a key of `MOST_TRAITS`
    strengths: np.ndarray  # for each cluster; 0 where it is not worth saying
    words: Callable[[int], str]


def contrast_means(
    trait: Callable[[float, float], str],
    means: np.ndarray,
    weights: np.ndarray,
    spread: float,
    least: float | np.ndarray,
) -> Contrast:
    """Make a trait of each mean that is `least` standard deviations or more from the overall mean."""
    overall = float((means * weights).sum() / (weights.sum() or 1))
    deviations = np.abs(means - overall) / (spread or np.inf) * (weights > 0)
    strengths = deviations * (deviations >= least)
    return Contrast("mean", strengths, lambda cluster: trait(means[cluster], overall))
