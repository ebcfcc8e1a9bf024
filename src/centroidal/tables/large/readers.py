"""Where the pieces of a large table are read: in this process, or on the workers of a Dask cluster."""

import contextlib
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.reading.chunks import Piece, chunks_of, read_ahead
from centroidal.io.reading.matrices import read_matrix
from centroidal.io.reading.spool import spool
from centroidal.io.table import ReadOptions, Table
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.large.pieces import Block, Tally, finish, measured_plan, number_features, raw_block

#: Spooled features are scaled this many values at a time.
BLOCK_VALUES = 2**20
CONNECT_SECONDS = 20


class Features(NamedTuple):
    plan: ColumnPlan
    matrix: Any
    weights: Any
    tallies: list[Tally]


class LocalReader:
    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source, self.options = source, options

    def each(self, function: Callable[[Table], Any]) -> Iterator[Any]:
        return read_ahead(chunks_of(self.source, self.options), function)

    def features(self, plan: ColumnPlan, scale: bool) -> Features:
        if plan.used[0].role == "matrix":
            matrix = read_matrix(self.source)
            return Features(plan, matrix, None, [Tally(len(matrix), len(matrix), {}, (), None)])  # type: ignore[arg-type]
        tallies, weights = [], []

        def noted(block: Block) -> np.ndarray:
            tallies.append(block.tally)
            weights.extend([] if block.weights is None else [block.weights])
            return block.features

        matrix = spool(map(noted, self.each(partial(raw_block, plan))), self.source)
        plan, step = measured_plan(plan, tallies, scale), BLOCK_VALUES // matrix.shape[1] + 1
        for start in range(0, len(matrix) if number_features(plan).any() else 0, step):
            matrix[start : start + step] = finish(plan, matrix[start : start + step])
        return Features(plan, matrix, np.concatenate(weights) if weights else None, tallies)


def read_with(function: Callable[[Table], Any], piece: Piece) -> Any:
    return function(piece())


def finish_block(plan: ColumnPlan, block: Block) -> np.ndarray:
    return np.array(finish(plan, block.features))


class ClusterReader:
    """The workers must find the files under the same path."""

    def __init__(self, source: str, options: ReadOptions, client: Any) -> None:
        self.client, self.pieces = client, list(chunks_of(source, options))

    def submit(self, function: Callable[[Table], Any]) -> list[Any]:
        return self.client.map(partial(read_with, function), self.pieces, pure=False)

    def each(self, function: Callable[[Table], Any]) -> Iterator[Any]:
        return iter(self.client.gather(self.submit(function)))

    def features(self, plan: ColumnPlan, scale: bool) -> Features:
        import dask.array as da

        def stacked(function: Callable[[Block], Any], shape: tuple[int, ...], dtype: Any) -> Any:
            parts = zip(self.client.map(function, blocks, pure=False), tallies, strict=True)
            return da.concatenate(
                [da.from_delayed(part, (tally.kept, *shape), dtype) for part, tally in parts]
            )

        blocks = self.submit(partial(raw_block, plan))
        tallies = self.client.gather(self.client.map(operator.attrgetter("tally"), blocks, pure=False))
        plan = measured_plan(plan, tallies, scale)
        dtype = self.client.submit(operator.attrgetter("features.dtype"), blocks[0]).result()
        weighted = any(column.role == "weight" for column in plan.columns)
        weights = stacked(operator.attrgetter("weights"), (), float) if weighted else None
        return Features(
            plan, stacked(partial(finish_block, plan), (len(plan.feature_names),), dtype), weights, tallies
        )


@contextlib.contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    """A client of the scheduler at an address or, for "local", of a new cluster on loopback."""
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
