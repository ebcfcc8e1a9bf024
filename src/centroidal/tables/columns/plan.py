"""What is done with each column of a table: the record that a model keeps, to treat new rows alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from centroidal.tables.columns.base import Column
from centroidal.tables.columns.types import COLUMN_TYPES
from centroidal.tables.columns.vector import MatrixColumn


@dataclass(frozen=True)
class ColumnPlan:
    """Every column of a table, in order."""

    columns: tuple[Column, ...]

    @classmethod
    def for_matrix(cls, width: int) -> "ColumnPlan":
        """The plan that leaves a matrix as it is."""
        return cls((MatrixColumn("column", "a matrix, left as it is", used=True, width=width),))

    @property
    def is_matrix(self) -> bool:
        return isinstance(self.used[0], MatrixColumn)

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.used]

    @property
    def feature_names(self) -> list[str]:
        return [name for column in self.used for name in column.feature_names]

    def spans(self) -> list[tuple[Column, slice]]:
        """Each used column, with the features that it gives."""
        spans, start = [], 0
        for column in self.used:
            spans.append((column, slice(start, start + column.width)))
            start += column.width
        return spans

    def to_original(self, centres: np.ndarray) -> np.ndarray:
        """Centres (k, features) in original units. A category's features are its shares of the cluster."""
        centres = np.asarray(centres, dtype=np.float64)
        return np.hstack([column.to_original(centres[:, span]) for column, span in self.spans()])

    def to_records(self) -> list[dict[str, Any]]:
        """The `columns` of a model file."""
        return [column.to_record() for column in self.columns]

    @classmethod
    def from_records(cls, records: Any) -> "ColumnPlan":
        """Raises a ValueError unless the records are those of a finished plan."""
        by_role = {kind.role: kind for kind in reversed(COLUMN_TYPES)}
        try:
            plan = cls(tuple(by_role[record["role"]].from_record(record) for record in records))
            distinct = len({column.name for column in plan.columns}) == len(plan.columns)
            if plan.used and distinct:
                return plan
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            pass
        raise ValueError("its record of the columns is not valid")
