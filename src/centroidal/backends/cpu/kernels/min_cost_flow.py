"""The cheapest assignment within size limits: shortest paths between clusters, with a price on each.

Each row sits where its squared distance plus the cluster's price is least. A cluster has a quota within
the limits: the largest if its price is above that of an extra node, the sink, and the smallest if below.
Dijkstra's search then moves rows from a node with too many to one with too few, and raises prices so that
all this stays true. When no node has too many, the assignment is optimal. This is the successive shortest
path method for a min-cost flow, with the prices as its node potentials.

Equal rows move together, as a parcel. A path carries as many rows as its narrowest edge allows, and a
parcel is split if only some of it goes.

An edge from cluster a to b is the cheapest parcel to move. Only parcels near a boundary are kept, in a heap
for each pair. Of the others, each pair remembers the cheapest: once that has gone, its cost is still a
bound, and a path that needs it has that one pair listed again, by rank. So neither ties nor clusters of very
unlike size can keep a pair's cheapest edges off its heap.
"""

from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.kernels.source import RowSource, read_row, squared_distance
from centroidal.backends.cpu.simd.jit import helper, inline, kernel
from centroidal.backends.cpu.simd.structs import struct
from centroidal.backends.cpu.simd.vectors import maximum, minimum

NONE = -1
#: The counters: edges in use, parcels, and the parcels that were measured to list a pair again.
EDGES, PARCELS, RELISTED = range(3)
#: A pair that is listed again gets this many edges, and one more for every so many of its cluster's rows.
FEWEST_EDGES, ROWS_PER_EDGE = 16, 8
#: `augment` returns after about this many operations, so that Ctrl-C is seen.
WORK_PER_CALL = 2**24


@struct
class FlowState(NamedTuple):
    smallest: int
    largest: int
    window: float  # parcels that are within this of preferring another cluster go on the heaps
    labels: np.ndarray  # by parcel: its cluster
    counts: np.ndarray  # by parcel: how many rows it holds
    examples: np.ndarray  # by parcel: a row that they all equal
    prices: np.ndarray  # of the clusters, then the sink
    quotas: np.ndarray
    excess: np.ndarray  # rows above the quota; for the sink, the quotas' total above the rows
    roots: np.ndarray  # (clusters, clusters): skew heaps of edges
    reserve_costs: np.ndarray  # (clusters, clusters): the cheapest edge that is on no heap
    reserve_parcels: np.ndarray
    costs: np.ndarray  # by edge: the change in squared distance
    links: np.ndarray  # by edge: its two children, and its parcel
    counters: np.ndarray


@inline
def meld(flow: FlowState, first: int, second: int) -> int:
    """Merge two skew heaps, and return the root."""
    root = last = NONE
    while first != NONE or second != NONE:
        if first == NONE or (second != NONE and flow.costs[second] < flow.costs[first]):
            first, second = second, first
        if last == NONE:
            root = first
        else:
            flow.links[last, 0] = first
        if second == NONE:
            break
        last, first = first, int(flow.links[first, 1])
        flow.links[last, 1] = flow.links[last, 0]
    return root


@inline
def push(flow: FlowState, root: int, edge: int, cost: float, parcel: int) -> int:
    """Fill in an edge and add it to a heap. Returns the new root."""
    flow.costs[edge] = cost
    flow.links[edge, 0], flow.links[edge, 1], flow.links[edge, 2] = NONE, NONE, parcel
    return meld(flow, root, edge)


@inline
def reserve(flow: FlowState, old: int, new: int, cost: float, parcel: int) -> None:
    """Account for an edge that is on no heap."""
    if cost < flow.reserve_costs[old, new]:
        flow.reserve_costs[old, new], flow.reserve_parcels[old, new] = cost, parcel


@helper
def list_edges_of(flow: FlowState, parcel: int, distances: np.ndarray, moved: bool) -> None:
    """List a parcel's edges, given its squared distance to each centre.

    One that has `moved` also joins the heaps that are in use, as in reserve it would hide their edges.
    """
    home = flow.labels[parcel]
    for other in range(len(distances)):
        cost = distances[other] - distances[home]
        if cost < flow.reserve_costs[home, other] and other != home:
            edge = flow.counters[EDGES]
            near = cost + flow.prices[other] - flow.prices[home] <= flow.window
            if (near or (moved and flow.roots[home, other] != NONE)) and edge < len(flow.costs):
                flow.roots[home, other] = push(flow, flow.roots[home, other], edge, cost, parcel)
                flow.counters[EDGES] += 1
            else:
                reserve(flow, home, other, cost, parcel)


@kernel
def list_parcels(flow: FlowState, start: int, distances: np.ndarray) -> None:
    """Put each of a block of parcels where it pays least, and list it, given their squared distances."""
    for r in range(len(distances)):
        best, least = 0, np.inf
        for cluster in range(distances.shape[1]):
            if distances[r, cluster] + flow.prices[cluster] < least:
                best, least = cluster, distances[r, cluster] + flow.prices[cluster]
        flow.labels[start + r] = best
        list_edges_of(flow, start + r, distances[r], False)


@inline
def cheapest_edge(flow: FlowState, old: int, new: int) -> tuple[float, int]:
    """The cost of the edge between two nodes, and the parcel that it moves: NONE if the cost is a bound."""
    sink = len(flow.quotas)
    if old == sink or new == sink:
        has_room = flow.quotas[new] > flow.smallest if old == sink else flow.quotas[old] < flow.largest
        return 0.0 if has_room else np.inf, NONE
    top = int(flow.roots[old, new])
    while top != NONE and flow.labels[flow.links[top, 2]] != old:
        flow.roots[old, new] = top = meld(flow, flow.links[top, 0], flow.links[top, 1])
    if top != NONE and flow.costs[top] <= flow.reserve_costs[old, new]:
        return flow.costs[top], int(flow.links[top, 2])
    parcel = int(flow.reserve_parcels[old, new])
    at_home = parcel != NONE and flow.labels[parcel] == old
    return flow.reserve_costs[old, new], parcel if at_home else NONE


@helper
def empty_heaps(flow: FlowState) -> None:
    """Free every edge. Each pair keeps its cheapest in reserve."""
    for old in range(len(flow.quotas)):
        for new in range(len(flow.quotas)):
            if flow.roots[old, new] != NONE:
                cost, parcel = cheapest_edge(flow, old, new)
                flow.reserve_costs[old, new], flow.reserve_parcels[old, new] = cost, parcel
                flow.roots[old, new] = NONE
    flow.counters[EDGES] = 0


@helper
def list_pair(
    flow: FlowState, source: RowSource, centres: np.ndarray, old: int, new: int, buffer: np.ndarray
) -> None:
    """Make a pair's heap afresh, from the parcels of cluster `old` that are cheapest to move to `new`."""
    wanted = FEWEST_EDGES + (flow.quotas[old] + flow.excess[old]) // ROWS_PER_EDGE
    if flow.counters[EDGES] + wanted > len(flow.costs):
        empty_heaps(flow)
    first = flow.counters[EDGES]
    end, limit = first, minimum(first + wanted, len(flow.costs))
    flow.reserve_costs[old, new], flow.reserve_parcels[old, new] = np.inf, NONE
    costliest = NONE  # the root of a heap of those chosen so far, by their negated costs
    for parcel in range(flow.counters[PARCELS]):
        if flow.labels[parcel] != old:
            continue
        flow.counters[RELISTED] += 1
        row = read_row(source, flow.examples[parcel], buffer, 0)
        cost = squared_distance(row, centres, new, source.columns)
        cost -= squared_distance(row, centres, old, source.columns)
        if end < limit:
            costliest = push(flow, costliest, end, -cost, parcel)
            end += 1
        elif costliest != NONE and cost < -flow.costs[costliest]:
            reserve(flow, old, new, -flow.costs[costliest], flow.links[costliest, 2])
            others = meld(flow, flow.links[costliest, 0], flow.links[costliest, 1])
            costliest = push(flow, others, costliest, -cost, parcel)
        else:
            reserve(flow, old, new, cost, parcel)
    root = NONE
    for edge in range(first, end):
        root = push(flow, root, edge, -flow.costs[edge], flow.links[edge, 2])
    flow.roots[old, new], flow.counters[EDGES] = root, end


@inline
def shortest_path(flow: FlowState, lengths: np.ndarray, path: np.ndarray) -> int:
    """Find the nearest node with too few and raise the prices. Returns it, or NONE if all is balanced.

    `path`'s rows get each node's predecessor, the parcel that comes from there, and whether it was reached.
    """
    nodes = len(flow.prices)
    for node in range(nodes):
        lengths[node], path[0, node], path[2, node] = 0 if flow.excess[node] > 0 else np.inf, NONE, False
    while True:
        here, least = NONE, np.inf
        for node in range(nodes):
            if not path[2, node] and lengths[node] < least:
                here, least = node, lengths[node]
        if here == NONE or flow.excess[here] < 0:
            break
        path[2, here] = True
        for node in range(nodes):
            if not path[2, node] and lengths[node] > least:
                cost, parcel = cheapest_edge(flow, here, node)
                length = least + maximum(cost + flow.prices[node] - flow.prices[here], 0)
                if length < lengths[node]:
                    lengths[node], path[0, node], path[1, node] = length, here, parcel
    for node in range(nodes):
        if path[2, node] and here != NONE:
            flow.prices[node] += least - lengths[node]
    return here


@inline
def capacity(flow: FlowState, old: int, new: int, parcel: int) -> int:
    """How many rows an edge can carry: 0 if its cost was only a bound."""
    sink = len(flow.quotas)
    if new == sink:
        return flow.largest - flow.quotas[old]
    if old == sink:
        return flow.quotas[new] - flow.smallest
    return 0 if parcel == NONE else int(flow.counts[parcel])


@inline
def split_parcel(flow: FlowState, parcel: int, count: int) -> int:
    """A parcel of this many of another's rows: itself, or a part that is split off."""
    if count == flow.counts[parcel]:
        return parcel
    part = flow.counters[PARCELS]
    flow.counters[PARCELS] += 1
    flow.counts[parcel] -= count
    flow.counts[part], flow.examples[part] = count, flow.examples[parcel]
    return part


@kernel
def augment(
    flow: FlowState,
    source: RowSource,
    centres: np.ndarray,
    lengths: np.ndarray,
    path: np.ndarray,
    distances: np.ndarray,
    buffer: np.ndarray,
) -> bool:
    """Move rows along shortest paths for a while. Returns whether all is balanced."""
    sink, work = len(centres), 0
    while work < WORK_PER_CALL:
        end = shortest_path(flow, lengths, path)
        if end == NONE:
            return True
        work += sink * (sink + source.columns)
        node, count = end, -flow.excess[end]
        while path[0, node] != NONE:
            previous = int(path[0, node])
            room = capacity(flow, previous, node, path[1, node])
            if room == 0:
                list_pair(flow, source, centres, previous, node, buffer)
                size = flow.quotas[previous] + flow.excess[previous]
                work += flow.counters[PARCELS] + size * source.columns
            node, count = previous, minimum(count, room)
        count = minimum(count, flow.excess[node])
        if count == 0:
            continue
        flow.excess[node] -= count
        flow.excess[end] += count
        node = end
        while path[0, node] != NONE:
            previous = int(path[0, node])
            if node == sink:
                flow.quotas[previous] += count
            elif previous == sink:
                flow.quotas[node] -= count
            else:
                parcel = split_parcel(flow, path[1, node], count)
                flow.labels[parcel], row = node, read_row(source, flow.examples[parcel], buffer, 0)
                for cluster in range(sink):
                    distances[cluster] = squared_distance(row, centres, cluster, source.columns)
                list_edges_of(flow, parcel, distances, True)
            node = previous
    return False
