"""What is done with each column of a table: the record that a model keeps, to treat new rows alike."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from centroidal.core.errors import InputError

USABLE_ROLES = ("number", "category", "embedding", "matrix")
ROLES = (*USABLE_ROLES, "weight", "id", "constant", "empty", "date", "text", "ignored", "other")


@dataclass(frozen=True)
class ColumnOptions:
    """The user's say: --columns, --ignore, --weight, --log and --no-scale."""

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

    def is_valid(self) -> bool:
        """Whether the fields of a finished column agree, as those read from a file may not."""
        numbers = (self.fill, self.mean, self.scale, *self.shares)
        return (
            all(isinstance(text, str) for text in (self.name, self.reason, *self.categories))
            and self.role in (USABLE_ROLES if self.used else ROLES)
            and all(map(math.isfinite, numbers))
            and self.scale > 0
            and (self.log_unit is None or 0 < self.log_unit < math.inf)
            and isinstance(self.width, int)
            and self.width > 0
            and (self.role != "number" or self.width == 1)
            and len(self.shares) == len(self.categories)
            and (not self.used or self.role != "category" or self.width == len(self.categories))
        )

    @property
    def feature_names(self) -> list[str]:
        if self.role == "number":
            return [self.name]
        if self.role == "category":
            return [f"{self.name}={category}" for category in self.categories]
        return [f"{self.name}_{position}" for position in range(1, self.width + 1)]

    def to_feature(self, values: np.ndarray) -> np.ndarray:
        if self.log_unit is not None:
            values = np.sign(values) * np.log1p(np.abs(values) / self.log_unit)
        return (values - self.mean) / self.scale

    def to_original(self, features: np.ndarray) -> np.ndarray:
        values = features * self.scale + self.mean
        return values if self.log_unit is None else np.sign(values) * np.expm1(np.abs(values)) * self.log_unit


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

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [asdict(column) for column in self.columns]}

    @classmethod
    def from_dict(cls, stored: Any) -> "ColumnPlan":
        try:
            plan = cls(
                tuple(
                    Column(
                        **{
                            **entry,
                            "categories": tuple(entry["categories"]),
                            "shares": tuple(entry["shares"]),
                        }
                    )
                    for entry in stored["columns"]
                )
            )
            if not plan.used or not all(column.is_valid() for column in plan.columns):
                raise ValueError("a setting is out of range")
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"The model's record of its columns is damaged ({error}). Fit it again."
            ) from None
        return plan
