"""A Dask array as one shard. Rows and bounds stay on their workers, and only centres and sums travel."""

import functools
import itertools
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future, default_client, futures_of
from numpy.typing import DTypeLike

from centroidal.backends.cpu.dense import DerivedShard
from centroidal.backends.dask.block import BlockState, CentresMessage
from centroidal.backends.memory import label_all, open_rows
from centroidal.core.checks import check_weight_shape
from centroidal.core.errors import InputError
from centroidal.core.local_shard import LocalShard
from centroidal.core.merging import merge_costs, merge_histograms, merge_outliers, merge_totals
from centroidal.core.results import (
    CentreUpdate,
    CostHistogram,
    Costs,
    Outliers,
    SamplingRates,
    Totals,
    WeightedRows,
    centre_type,
)
from centroidal.core.shard import Shard

T = TypeVar("T")
#: Results are merged this many at a time, on the workers, until the client can take the rest at once.
FAN_IN = 8
#: An array is fitted by the client if it has at most this many bytes, and an iteration this many products.
COLLECTED_BYTES, COLLECTED_WORK = 2**26, 2e9


def current_client() -> Client:
    try:
        return default_client()
    except ValueError:
        raise InputError(
            "Fitting a Dask collection needs a cluster. Start one first, with distributed.Client()."
        ) from None


def as_array(data: Any) -> da.Array:
    return data.to_dask_array() if hasattr(data, "to_dask_array") else data


def as_blocks(data: Any) -> da.Array:
    """A Dask array or frame as an array whose blocks are whole rows. Their lengths may be unknown."""
    array = as_array(data)
    if array.ndim != 2 or np.isnan(array.shape[1]) or array.dtype.kind not in "biuf":
        raise InputError(
            "Expected a 2D array of numbers with a known width, "
            f"not the shape {array.shape} of {array.dtype}."
        )
    if hasattr(array._meta, "tocsr"):
        raise InputError("Cannot combine Dask input with sparse blocks. Pass one SciPy matrix instead.")
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})


def persist(data: Any) -> da.Array:
    """The blocks, computed once and kept on the workers, with their lengths known."""
    array = current_client().persist(as_array(data) if data.ndim == 1 else as_blocks(data))
    return array.compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def block_futures(array: da.Array) -> list[Future]:
    by_key = {future.key: future for future in futures_of(array)}
    return [by_key[key] for key in dask.core.flatten(array.__dask_keys__())]


def map_blocks(
    array: da.Array, function: Callable[[np.ndarray], np.ndarray], dtype: DTypeLike, width: int | None = None
) -> da.Array:
    """Lazily, a value or `width` values for each row."""
    shape = () if width is None else (width,)

    def apply(block: np.ndarray) -> np.ndarray:
        return function(block) if len(block) else np.empty((0, *shape), dtype)

    layout = {"drop_axis": 1} if width is None else {"chunks": (array.chunks[0], shape)}
    meta = np.empty((0,) * (1 + len(shape)), dtype)
    return array.map_blocks(apply, meta=meta, name=f"centroidal-{uuid.uuid4().hex}", **layout)


def lazy_labels(array: da.Array, centres: np.ndarray, metric: str) -> da.Array:
    def label(block: np.ndarray) -> np.ndarray:
        return label_all(open_rows(block, None, 1, metric).shard, centres)

    return map_blocks(array, label, np.int32)


def open_blocks(
    array: da.Array, sample_weight: Any, clusters: int, metric: str, n_jobs: int | None
) -> tuple[Shard, float]:
    """Open the rows; on the client if an iteration there takes less than a trip through the scheduler."""
    if array.nbytes > COLLECTED_BYTES or array.shape[0] * clusters * (array.shape[1] + 16) > COLLECTED_WORK:
        return DaskShard(array, sample_weight, metric, n_jobs), 1.0
    rows, weights = dask.compute(array, sample_weight, traverse=False)
    shard, weight_scale = open_rows(rows, weights, n_jobs, metric)
    return CollectedShard(shard, array, metric), weight_scale


class CollectedShard(DerivedShard):
    """A small array on the client. Its labels are lazy, as those of any other Dask array are."""

    def __init__(self, rows: LocalShard, array: da.Array, metric: str) -> None:
        super().__init__(rows)
        self.array, self.metric = array, metric

    def input_labels(self, centres: np.ndarray) -> da.Array:
        return lazy_labels(self.array, centres, self.metric)


def make_block_state(block: np.ndarray, start: int, metric: str, n_jobs: int) -> BlockState:
    """It takes the block, so that Dask makes the state on the block's worker."""
    return BlockState(len(block), start, metric, n_jobs)


class DaskShard:
    """Implements `core.shard.Shard` over the blocks of a Dask array."""

    is_sparse = on_cpu = False

    def __init__(self, array: da.Array, sample_weight: Any, metric: str, n_jobs: int | None) -> None:
        self.client, self.array, self.metric, self.n_jobs = current_client(), array, metric, n_jobs
        self.columns, self.dtype = array.shape[1], centre_type(array)
        self.values_per_row = float(self.columns)
        self.centre_update: CentreUpdate = "direction" if metric == "cosine" else "mean"
        blocks, lengths = block_futures(array), array.chunks[0]
        weights = [None] * len(blocks) if sample_weight is None else self.scatter_weights(sample_weight)
        # A worker runs one task on each of its threads, so a task takes more only when blocks are few.
        slots = list(self.client.nthreads().values()) or [1]
        threads = max(1, min(min(slots), sum(slots) // len(blocks)))
        starts = [0, *itertools.accumulate(lengths[:-1])]
        states = self.client.map(make_block_state, blocks, starts, metric=metric, n_jobs=threads, pure=False)
        #: For each block with rows that count: the futures of its state, of itself and of its weights.
        self.states = list(zip(states, blocks, weights, strict=True))
        sizes = self.client.gather(self.call_all("size"))
        self.states = [state for state, size in zip(self.states, sizes, strict=True) if size]
        if not self.states:
            raise InputError(
                "No row counts: all have weight zero or, under the cosine metric, are all zeros."
            )
        rows, masses = zip(*filter(None, sizes), strict=True)
        self.starts, self.cumulative_weights = np.cumsum([0, *rows[:-1]]), np.cumsum(masses)
        self.rows, self.weight = sum(rows), float(self.cumulative_weights[-1])
        self.message_numbers = itertools.count()
        self.reset()

    def scatter_weights(self, sample_weight: Any) -> list[Future]:
        if np.isscalar(sample_weight):
            sample_weight = da.full(self.array.shape[0], sample_weight, dtype=np.float64)
        if dask.is_dask_collection(sample_weight):
            weights = persist(sample_weight)
        else:
            weights = da.from_array(np.asarray(sample_weight, np.float64))
        check_weight_shape(weights.shape, self.array.shape[0])
        return block_futures(self.client.persist(weights.rechunk(self.array.chunks[:1])))

    def call_each(self, request: str, arguments: dict[int, tuple[object, ...]]) -> list[Future]:
        """Ask some blocks, by number, each with its own arguments, in one message to the scheduler."""
        calls = [(*self.states[number], request, *own) for number, own in arguments.items()]
        return self.client.map(BlockState.answer, *zip(*calls, strict=True), pure=False) if calls else []

    def call_all(self, request: str, *arguments: object) -> list[Future]:
        return self.call_each(request, dict.fromkeys(range(len(self.states)), arguments))

    def reduce(self, merge: Callable[[Sequence[T]], T], results: list[Future]) -> T:
        while len(results) > FAN_IN:
            batches = [results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN)]
            results = self.client.map(merge, batches, pure=False)
        return merge(self.client.gather(results))

    def reset(self) -> None:
        self.centres: np.ndarray | None = None
        self.message: Future | None = None

    def broadcast(self, centres: np.ndarray, repeated: bool) -> None:
        """The centres go out as a task, not as data, so that they can be had again when a worker dies."""
        message = CentresMessage(next(self.message_numbers), centres, self.centres, repeated)
        rebuild = functools.partial(CentresMessage, *message)
        self.message, self.centres = self.client.submit(rebuild, key=f"centres-{uuid.uuid4().hex}"), centres

    def assign(self, centres: np.ndarray) -> Totals:
        self.broadcast(centres, repeated=True)
        return self.reduce(merge_totals, self.call_all("assign", self.message))

    def label(self, centres: np.ndarray) -> None:
        self.reset()
        self.broadcast(centres, repeated=False)

    def renumber(self, centres: np.ndarray, order: np.ndarray) -> bool:
        self.label(centres[order])
        return False

    def input_labels(self, centres: np.ndarray) -> da.Array:
        """Lazy, and worked out from the centres when asked for, so that no block's state need be kept."""
        return lazy_labels(self.array, centres, self.metric)

    def measure(self, centres: np.ndarray) -> Costs:
        are_sent = self.centres is not None and np.array_equal(centres, self.centres)
        return self.reduce(merge_costs, self.call_all("measure", self.message, None if are_sent else centres))

    def find_outliers(
        self, centres: np.ndarray, threshold: float, count: int, clusters: np.ndarray | None = None
    ) -> tuple[Costs, Outliers]:
        arguments = [(start, self.message, threshold, count, clusters) for start in self.starts.tolist()]
        found = self.call_each("find_outliers", dict(enumerate(arguments)))
        return self.reduce(functools.partial(merge_outliers, count), found)

    def make_sampler(self, centres: np.ndarray, exact: bool) -> "DaskSampler":
        self.reset()
        return DaskSampler(self, centres)

    def collect(self) -> LocalShard:
        rows, weights = self.gather(np.arange(self.rows))
        return self.in_memory([WeightedRows(rows.astype(self.dtype), weights)])

    def in_memory(self, samples: list[WeightedRows]) -> LocalShard:
        rows, weights = map(np.concatenate, zip(*samples, strict=True))
        return open_rows(rows, weights, self.n_jobs, self.metric).shard

    def call_owners(self, request: str, owners: np.ndarray, values: np.ndarray) -> Iterator[tuple[Any, Any]]:
        """Ask each block about the values that it owns. Yields a mask of those, and its answer."""
        asked = np.unique(owners).tolist()
        futures = self.call_each(request, {owner: (values[owners == owner],) for owner in asked})
        return zip((owners == owner for owner in asked), self.client.gather(futures), strict=True)

    def locate(self, fractions: np.ndarray) -> np.ndarray:
        ends, masses = self.cumulative_weights, fractions * self.weight
        owners, starts = ends[:-1].searchsorted(masses, side="right"), np.append(0, ends[:-1])
        within = np.minimum((masses - starts[owners]) / (ends - starts)[owners], 1 - 2.0**-53)
        indices = self.starts[owners]
        for owned, found in self.call_owners("locate", owners, within):
            indices[owned] += found
        return indices

    def gather(self, indices: np.ndarray) -> WeightedRows:
        sample = WeightedRows(np.empty((len(indices), self.columns)), np.empty(len(indices)))
        owners = self.starts[1:].searchsorted(indices, side="right")
        for owned, found in self.call_owners("gather", owners, indices - self.starts[owners]):
            sample.rows[owned], sample.weights[owned] = found
        return sample


class DaskSampler:
    """Implements `core.local_shard.Sampler`. Each block keeps its own rows' distances."""

    def __init__(self, shard: DaskShard, centres: np.ndarray) -> None:
        self.shard, self.centres = shard, centres
        self.histogram: CostHistogram = shard.reduce(merge_histograms, shard.call_all("histogram", centres))

    def draw(self, rates: SamplingRates, seed: int) -> LocalShard:
        samples = self.shard.call_all("draw", self.centres, rates, seed)
        return self.shard.in_memory(self.shard.client.gather(samples))
