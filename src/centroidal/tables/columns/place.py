"""A latitude and a longitude, which together are one place on the globe."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from centroidal.tables.columns.base import SPAN, Cells, Column, Treatment, are_finite, are_texts
from centroidal.tables.columns.contrasts import Clusters, Contrast, Membership
from centroidal.tables.columns.distribution import find_fences, usual_range
from centroidal.tables.columns.influence import MOST_BINS, bin_categories, bin_numbers
from centroidal.tables.columns.number import WILD, ClusterSums

if TYPE_CHECKING:
    from centroidal.tables.columns.summary import ColumnSummary
    from centroidal.tables.columns.values import ColumnValues

#: The Earth's mean radius, in kilometres.
RADIUS = 6371.0
LATITUDE_WORDS, LONGITUDE_WORDS = (
    {"lat", "latitude", "latitud"},
    {"lon", "long", "lng", "longitude", "longitud"},
)
#: Beside these, "lat" and "long" mean lateral and longitudinal.
MOTION_WORDS = {
    "acc",
    "accel",
    "acceleration",
    "g",
    "force",
    "speed",
    "vel",
    "velocity",
    "slip",
    "error",
    "offset",
}


class PlaceSums(NamedTuple):
    axes: tuple[ClusterSums, ...]  # of the three coordinates in space

    def merge(self, later: PlaceSums) -> PlaceSums:
        return PlaceSums(tuple(map(ClusterSums.merge, self.axes, later.axes)))


def to_space(degrees: np.ndarray) -> np.ndarray:
    """Turn rows of latitude and longitude into points in space, in kilometres."""
    latitude, longitude = np.radians(degrees).T
    across = RADIUS * np.cos(latitude)
    return np.column_stack(
        [across * np.cos(longitude), across * np.sin(longitude), RADIUS * np.sin(latitude)]
    )


def to_degrees(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T
    return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))


@dataclass(frozen=True)
class PlaceColumn(Column):
    """Its three features are a point in space, so a distance is a chord, and the date line is no edge."""

    role = "place"
    usable = True
    describes = True

    coordinates: tuple[str, ...] = ()  # the names of the latitude and the longitude
    middle: tuple[float, ...] = (0.0, 0.0, 0.0)  # the median point, which is subtracted
    reach: float = 3 * RADIUS  # a place that is farther from it is wild
    zero_is_wild: bool = False  # whether 0, 0 is where a failed lookup has put a row

    @classmethod
    def find_pairs(cls, summaries: Sequence[ColumnSummary]) -> Iterator[Self]:
        """Pair the columns of degrees whose names differ only in a word for latitude or longitude."""

        def by_other_words(words: set[str], limit: float) -> dict[tuple[str, ...], str]:
            return {
                tuple(word for word in summary.words if word not in words): summary.name
                for summary in summaries
                if words.intersection(summary.words)
                and not MOTION_WORDS.intersection(summary.words)
                and summary.numbers
                and summary.numbers.low <= limit
                and summary.numbers.high >= -limit
            }

        longitudes = by_other_words(LONGITUDE_WORDS, 360)
        for other_words, latitude in by_other_words(LATITUDE_WORDS, 90).items():
            if (longitude := longitudes.get(other_words, latitude)) != latitude:
                name, reason = f"{latitude}, {longitude}", "a place on the globe"
                yield cls(name, reason, used=True, width=3, coordinates=(latitude, longitude))

    @property
    def sources(self) -> tuple[str, ...]:
        return self.coordinates

    def read(self, values: ColumnValues, names: Sequence[str]) -> Cells:
        degrees = np.column_stack([values.numbers(name) for name in names])
        filled = ~np.isnan(degrees).any(axis=1)
        degrees[~filled] = np.nan
        return Cells(degrees, filled)

    def find_outliers(self, sample: np.ndarray) -> Self:
        observed = self.observed(sample)
        others = observed[np.abs(observed).sum(axis=1) > 0]
        nearest = np.linalg.norm(others, axis=1).min(initial=np.inf)
        column = replace(self, zero_is_wild=bool(len(others) and nearest > 1))
        points = to_space(column.observed(sample))
        if not len(points := points[~np.isnan(points[:, 0])]):
            return column
        middle = np.median(points, axis=0)
        reach = find_fences(np.sort(np.linalg.norm(points - middle, axis=1)))[1]
        return replace(column, middle=tuple(middle.tolist()), reach=min(reach, self.reach))

    def outliers(self, values: np.ndarray) -> dict[str, np.ndarray]:
        is_wild = (np.abs(values) > (90, 360)).any(axis=1)
        is_wild |= np.linalg.norm(to_space(values) - self.middle, axis=1) > self.reach
        return {WILD: is_wild | (values == 0).all(axis=1) if self.zero_is_wild else is_wild}

    def measure(self, sample: np.ndarray, summary: ColumnSummary, treatment: Treatment) -> Self:
        """Scale all three axes alike, by twice the reach of the places around their middle."""
        reaches = np.linalg.norm(to_space(self.observed(sample)) - self.middle, axis=1)
        return replace(self, scale=2 * usual_range(np.append(0, reaches[~np.isnan(reaches)])) / SPAN or 1.0)

    def bins(self, observed: np.ndarray) -> np.ndarray:
        rows, columns = map(bin_numbers, observed.T)
        return bin_categories(np.where(rows < 0, np.nan, rows * MOST_BINS + columns))

    def peaks(self, observed: np.ndarray) -> float:
        """A place always counts in full."""
        return 1.0

    @property
    def feature_names(self) -> list[str]:
        return list(self.coordinates)

    def to_feature(self, originals: np.ndarray) -> np.ndarray:
        return (to_space(originals) - self.middle) / self.scale

    def to_original(self, features: np.ndarray) -> np.ndarray:
        return to_degrees(features * self.scale + self.middle)

    def gather_by_cluster(self, observed: np.ndarray, members: Membership) -> PlaceSums:
        return PlaceSums(tuple(ClusterSums.of(axis, members) for axis in to_space(observed).T))

    @np.errstate(invalid="ignore")
    def means(self, statistics: PlaceSums) -> np.ndarray:
        return to_degrees(np.column_stack([axis.sums / axis.weights for axis in statistics.axes]))

    def contrasts(self, statistics: PlaceSums, clusters: Clusters) -> Iterator[Contrast]:
        means = self.means(statistics)

        def words(cluster: int) -> str:
            latitude, longitude = means[cluster]
            north, east = "N" if latitude >= 0 else "S", "E" if longitude >= 0 else "W"
            return f"around {abs(latitude):.2f}°{north} {abs(longitude):.2f}°{east}"

        yield Contrast("place", np.isfinite(means[:, 0]).astype(float), words)

    def is_valid(self) -> bool:
        return (
            super().is_valid()
            and are_texts(self.coordinates)
            and are_finite(self.middle)
            and are_finite((self.reach,))
            and (len(set(self.coordinates)), len(self.middle), self.width) == (2, 3, 3)
            and type(self.zero_is_wild) is bool
        )
