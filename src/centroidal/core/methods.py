"""The table of methods, which the estimators, the command and the model file all read.

The command's help reads it too, so it imports nothing heavy, and names its classes and functions as text.
"""

import itertools
from collections.abc import Mapping
from typing import Literal, NamedTuple

from centroidal.core.errors import InputError

MethodName = Literal["kmeans", "minibatch", "bisecting", "medians"]
Effort = Literal["auto", "plain", "fast", "balanced", "best"]
Metric = Literal["euclidean", "cosine"]
NamedInit = Literal["k-means++", "random"]
#: What a fit can be asked for. "search" is any effort above "plain", and "init" is a chosen start.
Feature = Literal[
    "method",
    "plain",
    "search",
    "cosine",
    "size_limits",
    "init",
    "callable_init",
    "weights",
    "sparse",
    "dask",
    "gpu",
]

#: The arrays in a model file that hold a bisecting tree, and a mini-batch stream.
TREE = ("tree_pivots", "tree_children", "tree_clusters")
STREAM = ("stream_weights", "stream_spreads")
#: What every method takes.
COMMON: frozenset[Feature] = frozenset({"method", "weights", "callable_init"})


class Method(NamedTuple):
    title: str  # in messages
    estimator: str  # its class
    fit: str  # a function of (matrix, settings, sample_weight, callbacks) that returns a `Clustering`
    features: frozenset[Feature]  # that it combines with
    max_iter: int = 300
    tol: float = 1e-4
    plusplus_starts: int = 1  # what n_init="auto" means with k-means++
    random_starts: int = 10  # and with a random or a callable start
    arrays: tuple[str, ...] = ()  # that a model file holds beside the centres
    predict: str = "centroidal.fitting.predict:label_nearest"  # a function of (matrix, centres, arrays)

    def count_starts(self, init: object) -> int:
        """The number of starts, unless the user sets it. Given centres are one."""
        if isinstance(init, str):
            return self.plusplus_starts if init == "k-means++" else self.random_starts
        return self.random_starts if callable(init) else 1


METHODS: dict[str, Method] = {
    "kmeans": Method(
        "k-means",
        "centroidal.estimators.kmeans:KMeans",
        "centroidal.fitting.fit:fit_by_lloyd",
        COMMON | {"plain", "search", "cosine", "size_limits", "init", "sparse", "dask", "gpu"},
    ),
    "minibatch": Method(
        "mini-batches",
        "centroidal.estimators.minibatch:MiniBatchKMeans",
        "centroidal.fitting.minibatch:fit_in_batches",
        COMMON | {"init", "sparse"},
        max_iter=100,
        tol=0.0,
        random_starts=3,
        arrays=STREAM,
    ),
    "bisecting": Method(
        "bisecting",
        "centroidal.estimators.bisecting:BisectingKMeans",
        "centroidal.fitting.bisecting:fit_by_bisecting",
        COMMON | {"sparse"},
        random_starts=1,
        arrays=TREE,
        predict="centroidal.fitting.bisecting:label_by_tree",
    ),
    "medians": Method(
        "k-medians",
        "centroidal.estimators.kmedians:KMedians",
        "centroidal.fitting.fit:fit_by_lloyd",
        COMMON | {"plain", "init"},
        tol=1e-6,
        plusplus_starts=3,
    ),
}

#: The features that no method combines.
CONFLICTS = [
    {"gpu", "sparse"},
    {"gpu", "dask"},
    {"gpu", "size_limits"},
    {"size_limits", "sparse"},
    {"size_limits", "dask"},
    {"size_limits", "weights"},
    {"callable_init", "dask"},
]


def check_features(method: str, asked: Mapping[Feature, str | None]) -> None:
    """Refuse features that do not combine with the method, or with each other.

    `asked` has each feature in the caller's own words, as a flag or a parameter, or None if it is not in use.
    """
    words = {feature: name for feature, name in asked.items() if name}
    for first, second in itertools.combinations(words, 2):
        pair = {first, second}
        if pair in CONFLICTS or ("method" in pair and not pair <= METHODS[method].features):
            raise conflict_error(words[first], words[second])


def conflict_error(first: str, second: str) -> InputError:
    return InputError(f"Cannot combine {first} with {second}. Leave out one of them.")
