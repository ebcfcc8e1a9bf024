"""Columns that are vectors already: an embedding in a table, and a whole matrix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.table import Table
from centroidal.plotting.projection import sample_indices
from centroidal.tables.columns.base import Column, Encoded, no_values_error
from centroidal.tables.columns.contrasts import NOTABLE_DEVIATIONS, Clusters, Contrast, contrast_means

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

#: In a wider matrix, as in an embedding, no single column means anything to a reader.
READABLE_WIDTH = 32
#: A column's spread only ranks the traits, so a sample of rows is enough.
SPREAD_ROWS = 50_000


class FirstLength(NamedTuple):
    length: int  # of the first list; 0 if there is none

    def merge(self, later: FirstLength) -> FirstLength:
        return self if self.length else later


class EmbeddingColumn(Column):
    role = "embedding"
    usable = True
    is_vector = True
    is_shown = False

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        return cls(summary.name, "lists of numbers") if summary.storage == "vector" else None

    def gather(self, values: ColumnValues, weights: np.ndarray | None, summary: ColumnSummary) -> FirstLength:
        vectors, filled = values.vectors(self.name)
        return FirstLength(vectors.shape[1] if filled.any() else 0)

    def measure(self, statistics: FirstLength, summary: ColumnSummary, scale: bool) -> Self:
        if not statistics.length:
            raise no_values_error(self.name, has_cells=False)
        return replace(
            self, width=statistics.length, reason=f"lists of {statistics.length} numbers, left as they are"
        )

    def encode(self, values: ColumnValues, name: str) -> Encoded:
        vectors, filled = values.vectors(name)
        if filled.any() and vectors.shape[1] != self.width:
            raise InputError(
                f"{values.table.name}, column {name!r} has lists of {vectors.shape[1]} numbers, "
                f"but the model takes {self.width}."
            )
        return Encoded(vectors.reshape(-1, self.width), filled)


class MatrixColumn(Column):
    """All the columns of a matrix. They have no names, so a table's are taken by position."""

    role = "matrix"
    usable = True
    is_vector = True

    def encode(self, values: ColumnValues, name: str) -> Encoded:
        names = values.table.without_index().cells.columns
        matrix = np.column_stack([values.numbers(name) for name in names])
        check_matrix(matrix, self.width, values.table)
        return Encoded(matrix, np.ones(len(matrix), bool))

    def contrasts(self, statistics: None, clusters: Clusters) -> Iterator[Contrast]:
        if self.width > READABLE_WIDTH:
            return
        rows = clusters.features[sample_indices(len(clusters.features), SPREAD_ROWS)]
        spreads = np.std(rows, axis=0, dtype=np.float64)
        # Centres are not means under the cosine metric, but like is compared with like.
        for name, means, spread in zip(self.feature_names, clusters.centres.T, spreads, strict=True):
            yield contrast_means(name, means.astype(np.float64), clusters.weights, spread, NOTABLE_DEVIATIONS)


def check_matrix(matrix: np.ndarray, width: int, table: Table) -> None:
    """Refuse the rows of a chunk if they have the wrong width, or a value that is not finite."""
    if matrix.shape[1] != width:
        raise InputError(f"{table.name} has {matrix.shape[1]} columns, but the model was fitted on {width}.")
    if matrix.dtype.kind == "f" and not (finite := np.isfinite(matrix)).all():
        row, column = np.argwhere(~finite)[0]
        raise InputError(
            f"{table.name}, {table.row_label(row)}, column {column + 1} (counting from 1) "
            "is missing or infinite. Fill it or remove the row."
        )
