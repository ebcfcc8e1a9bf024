"""A table whose chunks are read on the workers of a Dask cluster."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.options import naming_flags
from centroidal.io.reading.chunks import check_alike
from centroidal.io.table import ChunkReader, ReadOptions, Table
from centroidal.tables.source import Chunk, Source

T = TypeVar("T")
CONNECT_SECONDS = 20
#: About how much of the features is fetched, to choose k and to draw the report.
SAMPLE_BYTES = 2**26


class DaskSource(Source):
    """The workers must find the files under the same path. The features stay with them."""

    def __init__(self, data: str, reading: ReadOptions, memory: str | None, client: Any) -> None:
        if data == "-":
            raise InputError("Standard input can be read only once. Save it to a file to use --scheduler.")
        super().__init__(Path(data).absolute(), reading, memory)
        self.client = client

    def _submit(self, function: Callable[..., object], *arguments: Iterable[object]) -> list[Any]:
        task = partial(_read_and_call, function, self.first.without_rows(), self.missing)
        return self.client.map(task, list(self.readers), *map(list, arguments), pure=False)

    def map(self, function: Callable[..., T], *arguments: Iterable[object]) -> Iterator[T]:
        with self.snapshot.unchanged():
            return iter(self.client.gather(self._submit(function, *arguments)))

    def stack(
        self, function: Callable[[Chunk], tuple[Iterable[np.ndarray], T]], as_is: bool = False
    ) -> tuple[Any, list[T]]:
        import dask.array as da

        client, results = self.client, self._submit(partial(_join_blocks, function))
        with self.snapshot.unchanged():
            shapes, dtypes, rest = zip(*client.gather(client.map(_outline, results)), strict=True)
        blocks = client.map(operator.itemgetter(0), results)
        return da.concatenate(list(map(da.from_delayed, blocks, shapes, dtypes))), list(rest)

    def map_rows(
        self, function: Callable[[np.ndarray, np.ndarray], np.ndarray], stacked: Any, labels: np.ndarray
    ) -> np.ndarray:
        import dask.array as da

        aligned = da.from_array(labels, chunks=stacked.chunks[:1])
        values = da.blockwise(function, "i", stacked, "ij", aligned, "i", concatenate=True, meta=np.empty(0))
        return values.compute()

    def sample(self, stacked: Any) -> tuple[slice, np.ndarray]:
        rows = slice(None, None, stacked.nbytes // SAMPLE_BYTES + 1)
        return rows, np.asarray(stacked[rows])


def _read_and_call(
    function: Callable[..., T],
    first: Table,
    missing: dict[str, Sequence[str]],
    reader: ChunkReader,
    *arguments: object,
) -> T:
    with naming_flags():  # only the command uses a cluster
        table = reader()
        check_alike(table, first)
        return function(Chunk(table, missing), *arguments)


def _join_blocks(
    function: Callable[[Chunk], tuple[Iterable[np.ndarray], T]], chunk: Chunk
) -> tuple[np.ndarray, T]:
    blocks, rest = function(chunk)
    return np.concatenate(list(blocks)), rest  # a copy, and never a view of a file


def _outline(result: tuple[np.ndarray, T]) -> tuple[tuple[int, ...], np.dtype, T]:
    block, rest = result
    return block.shape, block.dtype, rest


@contextlib.contextmanager
def connect(scheduler: str) -> Iterator[Any]:
    """Open a client of the scheduler at an address or, for "local", of a new cluster on loopback."""
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("--scheduler needs Dask. Install centroidal with its extra 'dask'.") from None
    with contextlib.ExitStack() as stack:
        if scheduler == "local":
            scheduler = stack.enter_context(LocalCluster(host="127.0.0.1", dashboard_address=None))
        try:
            client = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the scheduler {scheduler}: {error}") from None
        yield client
