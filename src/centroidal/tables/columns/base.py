"""What every type of column does: recognise, gather statistics, encode, describe and store."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from centroidal.core.errors import InputError

if TYPE_CHECKING:  # a matrix needs no Polars, so no type of column imports what does
    from centroidal.io.table import Table
    from centroidal.tables.columns.contrasts import Clusters, Contrast, Membership
    from centroidal.tables.columns.statistics import Statistics
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

#: In a model file every column has these keys. They have these values where its type has no use for them.
RECORD_DEFAULTS = {
    "used": False,
    "fill": 0.0,
    "mean": 0.0,
    "scale": 1.0,
    "log_unit": None,
    "categories": (),
    "shares": (),
    "width": 1,
}


class Encoded(NamedTuple):
    """One column of one chunk, before `to_feature`."""

    values: np.ndarray  # (rows, width); without the empty rows, if the type cannot fill them
    filled: np.ndarray  # for each row, whether it had a value
    unseen: frozenset[str] = frozenset()  # values that the model does not know


@dataclass(frozen=True, eq=False)
class Column:
    """One column's type, the reason for it, and if it is `used`, how it becomes features.

    A type that is set aside needs only a `role` and `recognise`. One that can be used also has
    `gather`, `measure` and `encode`, and one that `describes` has `gather_by_cluster` and `contrasts`.
    """

    role: ClassVar[str]  # the type's name, in `--json` and in a model file
    usable: ClassVar[bool] = False
    describes: ClassVar[bool] = False  # whether its cells give the clusters traits, used or not
    is_vector: ClassVar[bool] = False  # whether a matrix can stand for it; such a column has no fill
    is_shown: ClassVar[bool] = True  # in the report's example rows

    name: str
    reason: str
    used: bool = False
    width: int = 1  # how many features it gives

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        """Claim a column that is of this type, and that no earlier type has claimed."""
        return None

    def advise(self, summary: ColumnSummary, first: Table) -> str | None:
        """Say what the user may want to change. `first` is the table's first chunk."""
        return None

    def gather(self, values: ColumnValues, weights: np.ndarray | None, summary: ColumnSummary) -> Statistics:
        """Gather from one chunk the statistics that `measure` needs."""
        raise NotImplementedError

    def measure(self, statistics: Any, summary: ColumnSummary, scale: bool) -> Self:
        """Fix the encoding, from the merged results of `gather`."""
        raise NotImplementedError

    def encode(self, values: ColumnValues, name: str) -> Encoded:
        """Encode one chunk, in which the column is called `name`."""
        raise NotImplementedError

    def to_feature(self, values: np.ndarray) -> np.ndarray:
        return values

    def to_original(self, features: np.ndarray) -> np.ndarray:
        return features

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}_{position}" for position in range(1, self.width + 1)]

    def gather_by_cluster(self, values: ColumnValues, members: Membership) -> Statistics:
        """Gather from one chunk the statistics that `contrasts` needs."""
        raise NotImplementedError

    def contrasts(self, statistics: Any, clusters: Clusters) -> Iterator[Contrast]:
        """Say how the clusters differ, from the merged results of `gather_by_cluster`, or None."""
        return iter(())

    def to_record(self) -> dict[str, Any]:
        """Store the column as an entry of a model file."""
        stored = {key: getattr(self, key, default) for key, default in RECORD_DEFAULTS.items()}
        return {"name": self.name, "role": self.role, "reason": self.reason, **stored}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Load an entry of a model file, or raise a ValueError."""
        record = RECORD_DEFAULTS | record
        record |= {key: tuple(record[key]) for key in ("categories", "shares")}
        # JSON's whole numbers can be too large for NumPy.
        record |= {
            key: float(value) for key, value in record.items() if type(value) is int and key != "width"
        }
        column = cls(**{field.name: record[field.name] for field in fields(cls) if field.name in record})
        if column.to_record() != record or not column.is_valid():
            raise ValueError(f"{record} is not a column")
        return column

    def is_valid(self) -> bool:
        """Tell whether the fields agree, as those read from a file may not."""
        has_width = type(self.width) is int and self.width > 0
        return is_text(self.name) and is_text(self.reason) and has_width and (self.usable or not self.used)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and self.to_record() == other.to_record()


def is_text(value: object) -> bool:
    """Tell whether a value is text that a table could hold. JSON can spell half a surrogate pair."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


def no_values_error(name: str, has_cells: bool) -> InputError:
    where = " in rows with a weight above zero" if has_cells else ""
    return InputError(f"Column {name!r} has no values{where}. Leave it out.")
