"""What is done with each column of a table: the record that a model keeps, to treat new rows alike."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

USABLE_ROLES = ("number", "category", "embedding", "matrix")
ROLES = (*USABLE_ROLES, "weight", "id", "constant", "empty", "date", "text", "ignored", "other")


@dataclass(frozen=True)
class ColumnOptions:
    """The user's say: --columns, --ignore, --weight, --log and --no-scale. Lists are as they were typed."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    weight: str | None = None
    log: Sequence[str] = ()
    scale: bool = True


@dataclass(frozen=True)
class Column:
    """One column's role, the reason for it, and if it is `used`, how it becomes features."""

    name: str
    role: str
    reason: str
    used: bool = False
    fill: float = 0.0  # for missing numbers, in original units
    mean: float = 0.0  # `mean` and `scale` apply after the logarithm
    scale: float = 1.0
    log_unit: float | None = None  # if set, x becomes sign(x) log(1 + |x| / log_unit)
    categories: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()  # of each category, which is what a missing one is filled with
    width: int = 1  # how many features it gives

    @classmethod
    def from_record(cls, record: Any) -> "Column":
        """Whole numbers become floats, as JSON's can be too large for NumPy."""
        numbers = [name for name in ("fill", "mean", "scale", "log_unit") if type(record.get(name)) is int]
        lists = {name: tuple(record[name]) for name in ("categories", "shares")}
        return cls(**record | lists | {name: float(record[name]) for name in numbers})

    def is_valid(self) -> bool:
        """Whether the fields of a finished column agree, as those read from a file may not."""
        units = (self.scale, 1.0 if self.log_unit is None else self.log_unit)
        return (
            all(map(_is_text, (self.name, self.reason, *self.categories)))
            and self.role in (USABLE_ROLES if self.used else ROLES)
            and all(type(number) in (int, float) for number in (self.fill, self.mean, *units, *self.shares))
            and all(map(math.isfinite, (self.fill, self.mean, *units)))
            and min(units) > 0
            and all(0 <= share <= 1 for share in self.shares)
            and type(self.width) is int
            and self.width > 0
            and (self.role != "number" or self.width == 1)
            and (self.role == "number" or (self.mean, self.scale, self.log_unit) == (0, 1, None))
            and len(self.shares) == len(self.categories) == len(set(self.categories))
            and (not self.used or self.role != "category" or self.width == len(self.categories))
        )

    @property
    def feature_names(self) -> list[str]:
        if self.role == "number":
            return [self.name]
        if self.role == "category":
            return [f"{self.name}={category}" for category in self.categories]
        return [f"{self.name}_{position}" for position in range(1, self.width + 1)]

    @np.errstate(over="ignore")
    def to_feature(self, values: np.ndarray) -> np.ndarray:
        """What overflows is infinite, here and in `to_original`, for the caller to refuse."""
        if self.log_unit is not None:
            values = np.sign(values) * np.log1p(np.abs(values) / self.log_unit)
        return (values - self.mean) / self.scale

    @np.errstate(over="ignore")
    def to_original(self, features: np.ndarray) -> np.ndarray:
        values = features * self.scale + self.mean
        return values if self.log_unit is None else np.sign(values) * np.expm1(np.abs(values)) * self.log_unit


def _is_text(value: object) -> bool:
    """JSON can spell half a surrogate pair, which no table holds."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


@dataclass(frozen=True)
class ColumnPlan:
    """Every column of a table, in order."""

    columns: tuple[Column, ...]

    @classmethod
    def for_matrix(cls, width: int) -> "ColumnPlan":
        """The plan that leaves a matrix as it is."""
        return cls((Column("column", "matrix", "a matrix, left as it is", used=True, width=width),))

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
        return [asdict(column) for column in self.columns]

    @classmethod
    def from_records(cls, records: Any) -> "ColumnPlan":
        """Raises a ValueError unless the records are those of a finished plan."""
        try:
            plan = cls(tuple(map(Column.from_record, records)))
            distinct = len({column.name for column in plan.columns}) == len(plan.columns)
            if plan.used and distinct and all(column.is_valid() for column in plan.columns):
                return plan
        except (AttributeError, KeyError, TypeError, OverflowError):
            pass
        raise ValueError("its record of the columns is not valid")
