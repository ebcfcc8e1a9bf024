"""Which number each cluster gets, after a search has moved the centres about."""

import functools
from collections.abc import Callable

import numpy as np

from centroidal.core.results import Costs
from centroidal.core.shard import Shard
from centroidal.fitting.settings import Settings
from centroidal.search.neighbours import match_centres
from centroidal.search.starts import Init

#: From the centres and their clusters' weights to the order that they should be in.
Numbering = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: Reordering centres can hand a tied row to another cluster, and so change the order again, this often.
REORDERINGS = 3
SORTED_COLUMNS = 4


def canonical_order(centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By falling weight, then by the centres' coordinates. Their first few nearly always settle it."""
    keys = np.vstack([-weights, centres[:, :SORTED_COLUMNS].T])
    order = np.lexsort(keys[::-1])
    steps = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    if len(steps) < len(order) - 1:
        for tied in np.split(order, steps):
            tied[:] = sorted(tied, key=functools.cmp_to_key(functools.partial(compare, centres)))
    return order


def compare(centres: np.ndarray, first: int, second: int) -> int:
    column = (centres[first] != centres[second]).argmax()
    return int(np.sign(float(centres[first, column]) - float(centres[second, column])))


def choose_numbering(settings: Settings, start: Init) -> Numbering | None:
    """Clusters keep the numbers of given centres. Otherwise equal solutions of a search get equal labels."""
    if settings.chosen_effort == "plain":
        return None
    if isinstance(start, np.ndarray) and settings.keep_numbers and not callable(settings.init):
        return lambda centres, _: match_centres(start, centres, settings.n_jobs)
    return canonical_order


def renumber_clusters(
    shard: Shard, centres: np.ndarray, costs: Costs, numbering: Numbering
) -> tuple[np.ndarray, Costs]:
    for _ in range(REORDERINGS):
        order = numbering(centres, costs.weights)
        if (order == np.arange(len(order))).all():
            break
        unchanged, centres = shard.renumber(centres, order), centres[order]
        if unchanged:
            costs = costs._replace(sizes=costs.sizes[order], weights=costs.weights[order])
        else:
            costs = shard.measure(centres)
    return centres, costs
