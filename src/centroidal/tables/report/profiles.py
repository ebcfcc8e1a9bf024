"""What sets each cluster apart, in the table's own units and in plain words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from centroidal.io.table import Table
from centroidal.plotting.projection import sample_indices
from centroidal.tables.columns.prepare import Prepared
from centroidal.tables.wording import category_trait, number_trait

if TYPE_CHECKING:
    import polars as pl

#: Traits of each kind for a cluster, and its typical and unusual rows: what fits on a few lines.
NUMBER_TRAITS, CATEGORY_TRAITS, EXAMPLES = 3, 2, 3
#: A mean is a trait from this many standard deviations off the overall mean: a small to medium effect.
NOTABLE_DEVIATIONS = 0.35
#: A category is a trait if its share in the cluster is this much above its overall share.
NOTABLE_SHARE = 0.15
#: A column that did not shape the clusters must also differ by this many standard errors, to rule out chance.
STANDARD_ERRORS = 2.5
#: In a wider matrix, as in an embedding, no single column means anything to a reader.
READABLE_WIDTH = 32
#: A column's spread only ranks the traits, so a sample of rows is enough.
SPREAD_ROWS = 50_000


class Example(NamedTuple):
    row: int  # position in the table, from 0
    distance: float


@dataclass(frozen=True, eq=False)
class Profile:
    cluster: int
    size: int  # rows
    share: float  # of the rows that have a cluster
    centre: dict[str, float]  # by feature name, in original units
    traits: list[str]
    typical: list[Example]  # the nearest to the centre, first the nearest
    unusual: list[Example]  # the farthest, first the farthest


class Contrast(NamedTuple):
    """How the clusters differ in one column."""

    strengths: np.ndarray  # for each cluster; 0 where it is not worth saying
    words: Callable[[int], str]


class Groups(NamedTuple):
    labels: np.ndarray
    weights: np.ndarray | None
    sizes: np.ndarray
    totals: np.ndarray  # of the weights


def describe_clusters(
    table: Table, prepared: Prepared, labels: np.ndarray, distances: np.ndarray, centres: np.ndarray
) -> list[Profile]:
    """`labels` and `distances` have an entry for each row of `prepared.features`."""
    k, labels = len(centres), np.asarray(labels, np.intp)
    sizes = np.bincount(labels, minlength=k)
    totals = sizes if prepared.weights is None else np.bincount(labels, prepared.weights, k)
    groups = Groups(labels, prepared.weights, sizes, totals)
    numbers = _strongest(list(_number_contrasts(prepared, groups, centres)), k, NUMBER_TRAITS)
    by_category = [_category_contrast(name, cells, groups) for name, cells in prepared.categories.items()]
    categories = _strongest(by_category, k, CATEGORY_TRAITS)
    spreads = _spread_traits(distances, groups)
    names, originals = prepared.plan.feature_names, prepared.plan.to_original(centres)
    examples = _examples(
        groups, distances, None if len(labels) == len(table) else np.flatnonzero(prepared.mask)
    )
    return [
        Profile(
            cluster,
            int(sizes[cluster]),
            float(sizes[cluster] / len(labels)),
            dict(zip(names, originals[cluster].tolist(), strict=True)),
            numbers[cluster] + categories[cluster] or [spreads(cluster)],
            *next(examples),
        )
        for cluster in range(k)
    ]


def _strongest(contrasts: list[Contrast], k: int, count: int) -> list[list[str]]:
    strengths = np.array([contrast.strengths for contrast in contrasts]).reshape(-1, k).T
    orders = np.argsort(-strengths, axis=1, kind="stable")[:, :count]
    return [
        [contrasts[column].words(cluster) for column in order if strengths[cluster, column] > 0]
        for cluster, order in enumerate(orders)
    ]


def _number_contrasts(prepared: Prepared, groups: Groups, centres: np.ndarray) -> Iterator[Contrast]:
    used = {column.name for column in prepared.plan.used}
    for name, cells in prepared.numbers.items():
        if cells.count():
            yield _number_contrast(name, cells, groups, name in used)
    for column, span in prepared.plan.spans():
        if column.role == "matrix" and column.width <= READABLE_WIDTH:
            rows = prepared.features[sample_indices(len(groups.labels), SPREAD_ROWS)]
            spreads = np.std(rows, axis=0, dtype=np.float64)
            # Centres are not means under the cosine metric, but like is compared with like.
            for name, own, spread in zip(column.feature_names, centres[:, span].T, spreads, strict=True):
                yield _contrast_of_means(
                    name, own.astype(np.float64), groups.totals, spread, NOTABLE_DEVIATIONS
                )


def _number_contrast(name: str, cells: pl.Series, groups: Groups, used: bool) -> Contrast:
    """From the filled cells as they are: a centre also reflects the filling of gaps, and logarithms."""
    values, k, totals = cells.fill_null(0).to_numpy(), len(groups.sizes), groups.totals
    if cells.null_count():
        gaps = cells.is_null().to_numpy()
        filled = ~gaps if groups.weights is None else groups.weights * ~gaps
        totals = np.bincount(groups.labels, filled, k)
    sums = np.bincount(groups.labels, values if groups.weights is None else values * groups.weights, k)
    least = np.maximum(
        NOTABLE_DEVIATIONS, 0 if used else STANDARD_ERRORS / np.sqrt(np.maximum(groups.sizes, 1))
    )
    return _contrast_of_means(name, sums / np.where(totals > 0, totals, 1), totals, cells.std(ddof=0), least)


def _contrast_of_means(name: str, means: np.ndarray, totals: np.ndarray, spread: Any, least: Any) -> Contrast:
    overall = float((means * totals).sum() / (totals.sum() or 1))
    deviations = np.abs(means - overall) / (spread or np.inf) * (totals > 0)
    return Contrast(
        deviations * (deviations >= least), lambda cluster: number_trait(name, means[cluster], overall)
    )


def _category_contrast(name: str, cells: pl.Series, groups: Groups) -> Contrast:
    """Shares are of all of a cluster's rows, so that "all" is never said of one with empty cells."""
    import polars as pl

    values, k = cells.drop_nulls().unique().sort(), len(groups.sizes)
    if not len(values):
        return Contrast(np.zeros(k), str)
    width = len(values) + 1
    codes = cells.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(len(values)).to_numpy()
    counts = np.bincount(groups.labels * width + codes, groups.weights, k * width).reshape(k, width)
    totals = counts.sum(axis=1, keepdims=True)
    shares, overall = (
        counts[:, :-1] / np.where(totals > 0, totals, 1),
        counts[:, :-1].sum(axis=0) / totals.sum(),
    )
    best = (shares - overall).argmax(axis=1)
    own, usual = shares[np.arange(k), best], overall[best]
    error = np.sqrt(usual * (1 - usual) / np.maximum(groups.sizes, 1))
    return Contrast(
        (own - usual) * (own - usual >= np.maximum(NOTABLE_SHARE, STANDARD_ERRORS * error)),
        lambda cluster: category_trait(name, values[int(best[cluster])], own[cluster], usual[cluster]),
    )


def _spread_traits(distances: np.ndarray, groups: Groups) -> Callable[[int], str]:
    """What can be said of any cluster, for those that no column marks out."""
    sums = np.bincount(groups.labels, distances, len(groups.sizes))
    overall = sums.sum() / len(distances)

    def words(cluster: int) -> str:
        if not groups.sizes[cluster]:
            return "no rows"
        own = sums[cluster] / groups.sizes[cluster]
        return number_trait("no single column stands out; mean distance to the centre", own, overall)

    return words


def _examples(
    groups: Groups, distances: np.ndarray, table_rows: np.ndarray | None
) -> Iterator[tuple[list[Example], list[Example]]]:
    """Each cluster's typical and unusual rows. No row is both."""
    # NumPy sorts narrow integers by radix, in linear time.
    order = np.argsort(groups.labels.astype(np.min_scalar_type(len(groups.sizes))), kind="stable")

    def lowest(members: np.ndarray, keys: np.ndarray, count: int) -> list[Example]:
        places = np.argpartition(keys, count - 1)[:count] if count else np.empty(0, np.intp)
        chosen = members[places[np.lexsort((places, keys[places]))]]
        return [Example(int(i if table_rows is None else table_rows[i]), float(distances[i])) for i in chosen]

    for members in np.split(order, np.cumsum(groups.sizes)[:-1]):
        own = distances[members]
        typical = lowest(members, own, min(EXAMPLES, (len(members) + 1) // 2))
        unusual = lowest(members, -own, min(EXAMPLES, len(members) // 2))
        yield typical, [example for example in unusual if example.distance > typical[-1].distance]
