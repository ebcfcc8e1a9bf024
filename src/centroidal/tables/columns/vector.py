"""Columns that are vectors already: an embedding in a table, and a whole matrix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from centroidal.core.errors import InputError
from centroidal.io.table import Table
from centroidal.plotting.projection import sample_indices
from centroidal.tables.columns.base import Cells, Column
from centroidal.tables.columns.contrasts import NOTABLE_DEVIATIONS, Clusters, Contrast, contrast_means
from centroidal.tables.wording import number_trait

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

#: In a wider matrix, as in an embedding, no single column means anything to a reader.
READABLE_WIDTH = 32
#: A column's spread only ranks the traits, so a sample of rows is enough.
SPREAD_ROWS = 50_000


class EmbeddingColumn(Column):
    role = "embedding"
    usable = True
    is_vector = True
    is_shown = False

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        if length := summary.vector_length:
            return cls(summary.name, f"lists of {length} numbers, left as they are", width=length)
        return None

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        (name,) = names
        vectors, filled = values.vectors(name)
        if filled.any() and vectors.shape[1] != self.width:
            raise InputError(
                f"{values.table.name}, column {name!r} has lists of {vectors.shape[1]} numbers, "
                f"but the model takes {self.width}."
            )
        return Cells(vectors.reshape(-1, self.width), filled)


class MatrixColumn(Column):
    """All the columns of a matrix. They have no names, so a table's are taken by position."""

    role = "matrix"
    usable = True
    is_vector = True

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        matrix = np.column_stack(
            [values.numbers(name) for name in values.table.without_index().cells.columns]
        )
        check_width(matrix, self.width, values.table)
        filled = ~np.isnan(matrix).all(axis=1)
        return Cells(matrix[filled], filled)

    def contrasts(self, statistics: None, clusters: Clusters) -> Iterator[Contrast]:
        if self.width > READABLE_WIDTH:
            return
        rows = clusters.features[sample_indices(len(clusters.features), SPREAD_ROWS)]
        spreads = np.std(rows, axis=0, dtype=np.float64)
        # Centres are not means under the cosine metric, but like is compared with like.
        for name, means, spread in zip(self.feature_names, clusters.centres.T, spreads, strict=True):
            trait = partial(number_trait, name)
            yield contrast_means(
                trait, means.astype(np.float64), clusters.weights, spread, NOTABLE_DEVIATIONS
            )


def check_width(matrix: np.ndarray, width: int, table: Table) -> None:
    if matrix.shape[1] != width:
        raise InputError(f"{table.name} has {matrix.shape[1]} columns, but the model was fitted on {width}.")
