"""What sets each cluster apart, in the table's own units and in plain words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from centroidal.tables.columns.base import Column, Statistics, merge_by_name
from centroidal.tables.columns.contrasts import MOST_TRAITS, Clusters, Contrast, Membership
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.prepare import Prepared
from centroidal.tables.source import Chunk
from centroidal.tables.wording import number_trait

#: A cluster has up to this many typical rows, and as many unusual ones.
EXAMPLES = 3


class Example(NamedTuple):
    row: int  # position in the table, from 0
    distance: float


@dataclass(frozen=True, eq=False)
class Profile:
    """What sets one cluster apart.

    Attributes
    ----------
    cluster : int
    size : int
        Its rows.
    share : float
        Its share of the rows that have a cluster.
    centre : dict of str to float
        By feature name, in original units.
    traits : list of str
    typical, unusual : list of (row, distance)
        The rows nearest to the centre and the farthest, counted from 0. The most extreme comes first.

    Examples
    --------
    >>> from centroidal import cluster_table
    >>> cluster_table([[1.0], [2.0], [3.0], [10.0]], 2).profiles[0].centre
    {'column_1': 2.0}
    """

    cluster: int
    size: int
    share: float
    centre: dict[str, float]
    traits: list[str]
    typical: list[Example]
    unusual: list[Example]


def gather_by_cluster(prepared: Prepared, labels: np.ndarray, k: int) -> dict[str, Statistics]:
    """Sum up each column that describes the clusters, from all rows."""
    if not (describing := [column for column in prepared.plan.columns if column.describes]):
        return {}
    masks = np.split(prepared.mask, np.cumsum(prepared.chunk_rows)[:-1])
    ends = np.cumsum([np.count_nonzero(mask) for mask in masks])[:-1]
    weights = [None] * len(masks) if prepared.weights is None else np.split(prepared.weights, ends)
    members = (
        Membership(own.astype(np.intp), weight, k)
        for own, weight in zip(np.split(labels, ends), weights, strict=True)
    )
    return merge_by_name(prepared.source.map(partial(_gather_chunk, describing), masks, members))


def _gather_chunk(
    columns: list[Column], chunk: Chunk, mask: np.ndarray, members: Membership
) -> dict[str, Statistics]:
    rows = slice(None) if mask.all() else mask[chunk.values.is_data]
    return {
        column.name: column.gather_by_cluster(
            column.observed(column.read(chunk.values, column.sources).values[rows]), members
        )
        for column in columns
    }


def observed_means(plan: ColumnPlan, statistics: dict[str, Statistics], centres: np.ndarray) -> np.ndarray:
    """Average what each cluster's rows hold, in original units. Where they hold nothing, take the centre."""
    parts = []
    for column, span in plan.spans():
        originals = column.to_original(centres[:, span].astype(np.float64))
        means = column.means(statistics[column.name]) if column.describes else originals
        parts.append(np.where(np.isfinite(means), means, originals))
    return np.hstack(parts)


def describe_clusters(
    prepared: Prepared,
    statistics: dict[str, Statistics],
    labels: np.ndarray,
    distances: np.ndarray,
    originals: np.ndarray,
) -> list[Profile]:
    """Describe the clusters from all rows. `labels` and `distances` match the rows of the features.

    `originals` are the centres in original units.
    """
    k, plan = len(originals), prepared.plan
    sizes = np.bincount(labels, minlength=k)
    weights = sizes if prepared.weights is None else np.bincount(labels, prepared.weights, k)
    clusters = Clusters(sizes, weights, originals, prepared.sample.features)
    contrasts = [
        contrast
        for column in plan.columns
        for contrast in column.contrasts(statistics.get(column.name), clusters)
    ]
    traits = _choose_traits(contrasts, k)
    describe_spread = _describe_spreads(labels, distances, sizes)
    names = plan.feature_names
    examples = _examples(
        labels, sizes, distances, None if prepared.mask.all() else np.flatnonzero(prepared.mask)
    )
    return [
        Profile(
            cluster,
            int(sizes[cluster]),
            float(sizes[cluster] / len(labels)),
            dict(zip(names, originals[cluster].tolist(), strict=True)),
            traits[cluster] or [describe_spread(cluster)],
            *next(examples),
        )
        for cluster in range(k)
    ]


def _choose_traits(contrasts: list[Contrast], k: int) -> list[list[str]]:
    """Choose each cluster's strongest traits of each kind."""
    traits: list[list[str]] = [[] for _ in range(k)]
    for kind, count in MOST_TRAITS.items():
        alike = [contrast for contrast in contrasts if contrast.kind == kind]
        strengths = np.array([contrast.strengths for contrast in alike]).reshape(-1, k).T
        for cluster, order in enumerate(np.argsort(-strengths, axis=1, kind="stable")[:, :count]):
            traits[cluster] += [
                alike[place].words(cluster) for place in order if strengths[cluster, place] > 0
            ]
    return traits


def _describe_spreads(labels: np.ndarray, distances: np.ndarray, sizes: np.ndarray) -> Callable[[int], str]:
    """Find what can be said of any cluster, for those that no column marks out."""
    sums = np.bincount(labels, distances, len(sizes))
    overall = sums.sum() / len(distances)

    def words(cluster: int) -> str:
        if not sizes[cluster]:
            return "no rows"
        own = sums[cluster] / sizes[cluster]
        return number_trait("no single column stands out; mean distance to the centre", own, overall)

    return words


def _examples(
    labels: np.ndarray, sizes: np.ndarray, distances: np.ndarray, table_rows: np.ndarray | None
) -> Iterator[tuple[list[Example], list[Example]]]:
    """Yield each cluster's typical and unusual rows. No row is both."""
    # NumPy sorts narrow integers by radix, in linear time.
    order = np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable")

    def lowest(members: np.ndarray, keys: np.ndarray, count: int) -> list[Example]:
        places = np.argpartition(keys, count - 1)[:count] if count else np.empty(0, np.intp)
        chosen = members[places[np.lexsort((places, keys[places]))]]
        return [Example(int(i if table_rows is None else table_rows[i]), float(distances[i])) for i in chosen]

    for members in np.split(order, np.cumsum(sizes)[:-1]):
        own = distances[members]
        typical = lowest(members, own, min(EXAMPLES, (len(members) + 1) // 2))
        unusual = lowest(members, -own, min(EXAMPLES, len(members) // 2))
        yield typical, [example for example in unusual if example.distance > typical[-1].distance]
