"""What sets each cluster apart, in the table's own units and in plain words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from centroidal.tables.columns.base import Column
from centroidal.tables.columns.contrasts import MOST_TRAITS, Clusters, Contrast, Membership
from centroidal.tables.columns.statistics import Statistics, merge_by_name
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


def describe_clusters(
    prepared: Prepared, labels: np.ndarray, distances: np.ndarray, centres: np.ndarray
) -> list[Profile]:
    """Describe the clusters from all rows. `labels` and `distances` match the rows of the features."""
    k, plan = len(centres), prepared.plan
    sizes = np.bincount(labels, minlength=k)
    weights = sizes if prepared.weights is None else np.bincount(labels, prepared.weights, k)
    clusters = Clusters(sizes, weights, centres, prepared.sample.features)
    statistics = {}
    if describing := [column for column in plan.columns if column.describes]:
        gather = partial(_gather_by_cluster, describing)
        statistics = merge_by_name(prepared.source.map(gather, _memberships(prepared, labels, k)))
    contrasts = [
        contrast
        for column in plan.columns
        for contrast in column.contrasts(statistics.get(column.name), clusters)
    ]
    traits = _choose_traits(contrasts, k)
    describe_spread = _describe_spreads(labels, distances, sizes)
    names, originals = plan.feature_names, plan.to_original(centres)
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


def _memberships(prepared: Prepared, labels: np.ndarray, k: int) -> Iterator[Membership]:
    start = 0
    for mask in np.split(prepared.mask, np.cumsum(prepared.chunk_rows)[:-1]):
        kept = slice(start, start + int(np.count_nonzero(mask)))
        weights = None if prepared.weights is None else prepared.weights[kept]
        rows = slice(None) if mask.all() else np.flatnonzero(mask)
        yield Membership(rows, labels[kept].astype(np.intp), weights, k)
        start = kept.stop


def _gather_by_cluster(columns: list[Column], chunk: Chunk, members: Membership) -> dict[str, Statistics]:
    if chunk.table.totals is not None:  # the values have no rows of totals
        members = members._replace(rows=(np.cumsum(chunk.values.is_data) - 1)[members.rows])
    return {column.name: column.gather_by_cluster(chunk.values, members) for column in columns}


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
