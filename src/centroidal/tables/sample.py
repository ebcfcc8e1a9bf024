"""A sample of a table's rows, chosen by their content, so that neither their order nor the chunks matter."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from centroidal.core.hashing import hash_rows, sample_by_hash, sample_systematically
from centroidal.tables.columns.base import Column
from centroidal.tables.source import Chunk, Source, split_by_chunk

#: The sample has up to this many rows, and fewer in a table so wide that they would have more cells.
SAMPLE_ROWS, SAMPLE_CELLS, LEAST_SAMPLE_ROWS = 50_000, 2_000_000, 1000

#: A sample's values, by column.
Sample = dict[str, np.ndarray]


def sample_size(width: int) -> int:
    return min(max(SAMPLE_CELLS // width, LEAST_SAMPLE_ROWS), SAMPLE_ROWS)


def draw_sample(
    source: Source, read: Callable[[Chunk, slice | np.ndarray], np.ndarray], size: int
) -> np.ndarray:
    """Hash what `read` gives for all rows, and fetch those that the hashes choose."""
    hashes = list(source.map(partial(_hash_chunk, read)))
    chosen = sample_by_hash(np.concatenate(hashes), size)
    positions, lengths = np.sort(chosen), [len(part) for part in hashes]
    rows = np.concatenate(list(source.map(read, split_by_chunk(positions, lengths))))
    return rows[np.searchsorted(positions, chosen)]


def _hash_chunk(read: Callable[[Chunk, slice], np.ndarray], chunk: Chunk) -> np.ndarray:
    return hash_rows(read(chunk, slice(None)))


def read_columns(
    columns: list[Column], weight: str | None, chunk: Chunk, rows: slice | np.ndarray
) -> np.ndarray:
    """Put the columns side by side, with the weights last. Rows with no weight are left out."""
    parts = [column.read(chunk.values, column.sources).values for column in columns]
    if (weights := chunk.values.weights(weight)) is not None:
        parts = [part[weights > 0] for part in (*parts, weights)]
    return np.vstack([part[rows].T for part in parts], dtype=np.float64).T


def thin(sample: Sample, count: int) -> Sample:
    rows = len(next(iter(sample.values())))
    kept = np.arange(min(count, rows)) * rows // min(count, rows)
    return {name: values[kept] for name, values in sample.items()}


def repeat_by_weight(weights: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """Draw rows in proportion to their weight, and say how many observations they are worth.

    Whole weights are counts, and repeat each row exactly if they add up to at most `most`.
    """
    if (weights % 1).any() or weights.max() > most:
        return sample_systematically(weights / weights.max(), most), len(weights)
    count = int(min(weights.sum(), most))
    return sample_systematically(weights, count), count
