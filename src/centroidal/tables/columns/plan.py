"""What is done with each column of a table: the record that a model keeps, to treat new rows alike."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from centroidal.model_file import Model, require
from centroidal.tables.columns.base import Column
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.types import COLUMN_TYPES
from centroidal.tables.columns.vector import MatrixColumn
from centroidal.tables.imputer import Imputer


@dataclass(frozen=True)
class ColumnPlan:
    """Every column of a table, in order."""

    columns: tuple[Column, ...]
    imputer: Imputer | None = field(default=None, compare=False)  # without one, a gap gets its column's mean
    dtype: np.dtype = field(default=np.dtype(np.float64))  # of the features that it makes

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
    def noise(self) -> float:
        return sum(column.noise for column in self.used)

    @property
    def width(self) -> int:
        return sum(column.width for column in self.used)

    @property
    def feature_names(self) -> list[str]:
        """The names of the coordinates in original units."""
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

    def fill_gaps(self, features: np.ndarray) -> None:
        """Replace each NaN, in place."""
        if self.imputer:
            self.imputer.fill(features)
        else:
            means = np.concatenate([column.mean_features for column in self.used])
            np.copyto(features, means, where=np.isnan(features))

    def format(self, originals: np.ndarray) -> list[list[str]]:
        """Write points in original units for a reader, with a list for each coordinate."""
        columns = [column for column in self.used for _ in column.feature_names]
        return [column.format(values) for column, values in zip(columns, originals.T, strict=True)]

    def store(self, model: Model) -> Model:
        """Add the plan to a model. One that leaves a matrix as it is needs no record."""
        if self.imputer is None:
            return model if self.is_matrix else replace(model, columns=self.to_records())
        means, shares, variance = self.imputer
        arrays = model.arrays | {"imputer_means": means, "imputer_shares": shares}
        results = model.results | {"imputer_variance": variance}
        return replace(model, columns=self.to_records(), arrays=arrays, results=results)

    @classmethod
    def of_model(cls, model: Model) -> "ColumnPlan":
        """Load the plan of any model, or raise a ValueError."""
        width, arrays = model.centres.shape[1], model.arrays
        if model.columns is None:
            return cls._by_names(model) if model.feature_names else cls.for_matrix(width)
        plan = cls.from_records(model.columns)
        require(plan.width == width, "its columns do not match its centres")
        originals = plan.to_original(model.centres)
        require(np.isfinite(originals).all(), "the scales of its columns are out of range")
        require(arrays.get("means", originals).shape == originals.shape, "means has the wrong shape")
        if "imputer_means" not in arrays:
            return plan
        variance = float(model.results.get("imputer_variance", 0))
        imputer = Imputer(arrays["imputer_means"], arrays["imputer_shares"], variance)
        return replace(plan, imputer=imputer, dtype=model.centres.dtype)

    @classmethod
    def _by_names(cls, model: Model) -> "ColumnPlan":
        """An estimator that was fitted on a frame took its columns unscaled. Its centres give their means."""
        sizes = model.arrays.get("sizes", np.zeros(0))
        means = np.average(model.centres, axis=0, weights=sizes.astype(float) if sizes.any() else None)
        return cls(
            tuple(
                NumberColumn(name, "numbers, not scaled", used=True, fill=float(mean))
                for name, mean in zip(model.feature_names or (), means, strict=True)
            )
        )

    def to_records(self) -> list[dict[str, Any]]:
        """The `columns` of a model file."""
        return [column.to_record() for column in self.columns]

    @classmethod
    def from_records(cls, records: Any) -> "ColumnPlan":
        """Raises a ValueError unless the records are those of a finished plan."""
        by_role = {kind.role: kind for kind in reversed(COLUMN_TYPES)}
        try:
            plan = cls(tuple(by_role[record["role"]].from_record(record) for record in records))
            names = [name for column in plan.columns for name in column.sources]
            if plan.used and len(set(names)) == len(names):
                return plan
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            pass
        raise ValueError("its record of the columns is not valid")
