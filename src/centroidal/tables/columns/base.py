"""What every type of column does: recognise, read, measure, encode, describe and store."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from centroidal.tables.wording import format_numbers

if TYPE_CHECKING:  # a matrix needs no Polars, so no type of column imports what does
    from centroidal.tables.columns.contrasts import Clusters, Contrast, Membership
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

#: In model format 1 every column has these keys, with these values where its type has no use for them.
FORMAT_1_DEFAULTS: dict[str, object] = {
    "fill": 0,
    "mean": 0,
    "scale": 1,
    "log_unit": None,
    "categories": [],
    "shares": [],
}
#: A column's usual values span this much as features, and two categories lie half as far apart.
SPAN = 4.0


class Statistics(Protocol):
    def merge(self, later: Self) -> Self:
        """Combine with the statistics of the rows that follow."""


S = TypeVar("S", bound=Statistics)


def merge_by_name(chunks: Iterable[Mapping[str, S]]) -> dict[str, S]:
    """Merge each column's statistics, in the order of the chunks."""
    merged: dict[str, S] = {}
    for chunk in chunks:
        for name, statistics in chunk.items():
            merged[name] = merged[name].merge(statistics) if name in merged else statistics
    return merged


class Cells(NamedTuple):
    """One column of one chunk, as numbers."""

    values: np.ndarray  # (rows,) or (rows, n), NaN where missing; without those rows for a vector
    filled: np.ndarray  # for each row, whether it has a value
    unseen: frozenset[str] = frozenset()  # values that the model does not know


class Treatment(NamedTuple):
    """What the user has asked for one column."""

    scale: bool = True
    automatic: bool = True  # whether to look for wild values and skew, and to scale by the range
    log: bool = False


@dataclass(frozen=True)
class Column:
    """One column's type, the reason for it, and if it is `used`, how it becomes features.

    A type that is set aside needs only a `role` and `recognise`. One that can be used also has `read`,
    `measure`, `bins` and `encode`, and one that `describes` has `gather_by_cluster`, `means` and `contrasts`.
    """

    role: ClassVar[str]  # the type's name, in `--json` and in a model file
    usable: ClassVar[bool] = False
    describes: ClassVar[bool] = False  # whether its cells give the clusters traits, used or not
    is_vector: ClassVar[bool] = False  # whether a matrix can stand for it
    is_shown: ClassVar[bool] = True  # in the report's example rows

    name: str
    reason: str
    used: bool = False
    width: int = 1  # how many features it gives
    scale: float = 1.0  # what they are divided by
    influence: float = 1.0  # the factor on its squared differences, which `scale` includes
    missing: tuple[str, ...] = ()  # the codes for a missing value that the user has declared

    @classmethod
    def recognise(cls, summary: ColumnSummary) -> Self | None:
        """Claim a column that is of this type, and that no earlier type has claimed."""
        return None

    def advise(self) -> str | None:
        """Say what the user may want to change."""
        return None

    @property
    def sources(self) -> tuple[str, ...]:
        """The table's columns that it is read from."""
        return (self.name,)

    @property
    def has_meaningful_blanks(self) -> bool:
        """Whether an empty cell means "none", and is no gap."""
        return False

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        """Read one chunk, in which the `sources` have these names."""
        raise NotImplementedError

    def measure(self, sample: np.ndarray, summary: ColumnSummary, treatment: Treatment) -> Self:
        """Fix the encoding, from the values that `read` gave for a sample of the rows."""
        raise NotImplementedError

    def find_outliers(self, sample: np.ndarray) -> Self:
        """Learn from a sample which values are wild, or codes for no answer."""
        return self

    def outliers(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Mark the rows whose values must shape nothing, by the noun for each kind of them."""
        return {}

    def observed(self, values: np.ndarray) -> np.ndarray:
        """Replace the outliers with NaN."""
        for rows in self.outliers(values).values():
            if rows.any():
                values = values.copy()
                values[rows] = np.nan
        return values

    def encode(self, observed: np.ndarray) -> np.ndarray:
        """Make features of the shape (rows, width), with NaN for gaps."""
        return self.to_feature(observed if observed.ndim == 2 else observed[:, None])

    @property
    def mean_features(self) -> np.ndarray:
        """What fills a gap in a model that has no imputer."""
        return np.zeros(self.width)

    def bins(self, observed: np.ndarray) -> np.ndarray:
        """Sort a sample's values into a few bins, to measure what the column shares with others."""
        raise NotImplementedError

    def peaks(self, observed: np.ndarray) -> float:
        """Say how clearly, from 0 to 1, a sample's values fall into groups of themselves."""
        return 0.0

    @property
    def noise(self) -> float:
        """The variance that its features hide, which the choice of k takes into account."""
        return 0.0

    def with_influence(self, influence: float) -> Self:
        return replace(self, influence=influence, scale=self.scale / math.sqrt(influence))

    @property
    def feature_names(self) -> list[str]:
        """The names of its coordinates in original units."""
        return [f"{self.name}_{position}" for position in range(1, self.width + 1)]

    def to_feature(self, originals: np.ndarray) -> np.ndarray:
        return originals

    def to_original(self, features: np.ndarray) -> np.ndarray:
        return features

    def format(self, originals: np.ndarray) -> list[str]:
        """Write several values of one coordinate for a reader to compare."""
        return format_numbers(originals)

    def gather_by_cluster(self, observed: np.ndarray, members: Membership) -> Statistics:
        """Gather from the rows of one chunk the statistics that `means` and `contrasts` need."""
        raise NotImplementedError

    def means(self, statistics: Any) -> np.ndarray:
        """Average each cluster's observed values, in original units. NaN if it has none."""
        raise NotImplementedError

    def contrasts(self, statistics: Any, clusters: Clusters) -> Iterator[Contrast]:
        """Say how the clusters differ, from the merged results of `gather_by_cluster`, or None."""
        return iter(())

    def to_record(self) -> dict[str, Any]:
        """Store the column as an entry of a model file."""
        return {"role": self.role, **asdict(self)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Load an entry of a model file of any format, or raise a ValueError or a TypeError."""
        given = {
            key: _from_json(key, value)
            for key, value in record.items()
            if key != "role" and (key not in FORMAT_1_DEFAULTS or value != FORMAT_1_DEFAULTS[key])
        }
        column = cls(**given)
        if not column.is_valid():
            raise ValueError(f"{record} is not a column")
        return column

    def is_valid(self) -> bool:
        """Tell whether the fields agree, as those read from a file may not."""
        return (
            are_texts((self.name, self.reason))
            and are_texts(self.missing)
            and type(self.width) is int
            and type(self.used) is bool
            and are_finite((self.scale, self.influence))
            and min(self.width, self.scale, self.influence) > 0
            and (self.usable or not self.used)
        )


def _from_json(key: str, value: object) -> Any:
    """Make lists tuples, and whole numbers floats, as JSON's can be too large for NumPy."""
    if isinstance(value, list | tuple):
        return tuple(_from_json(key, item) for item in value)
    return float(value) if type(value) is int and key != "width" else value


def are_texts(values: object) -> bool:
    """Tell whether this is a tuple of text that a table could hold. JSON can spell half a surrogate pair."""
    return isinstance(values, tuple) and all(
        isinstance(value, str) and not re.search("[\ud800-\udfff]", value) for value in values
    )


def are_finite(values: object) -> bool:
    return isinstance(values, tuple) and all(
        type(value) is float and math.isfinite(value) for value in values
    )
