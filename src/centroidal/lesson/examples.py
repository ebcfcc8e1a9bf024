"""Made-up points in k true groups, which show where k-means works and where it fails."""

from collections.abc import Callable

import numpy as np

#: Enough to show the shapes of the groups, and few enough to follow one row on a projector.
ROWS, FEWEST_PER_GROUP = 240, 40


def separated(k: int, each: int, rng: np.random.Generator) -> np.ndarray:
    """Round groups in pairs, far from the other pairs, which is where a random start gets stuck."""
    group, pairs = np.arange(k), (k + 1) // 2
    outward = np.exp(2j * np.pi * (group // 2 / pairs + 0.03))
    places = outward * ((3.5 + 1.5 * pairs) + 3.3j * (-1.0) ** group)
    return _around(np.column_stack([places.real, places.imag]), each, 1.0, rng)


def unequal_scales(k: int, each: int, rng: np.random.Generator) -> np.ndarray:
    """Bands that differ only in the column with the small numbers."""
    along = rng.uniform(0, 3.5 * k, k * each)
    return np.column_stack([along, rng.normal(np.repeat(np.arange(k), each), 0.09)])


def rings(k: int, each: int, rng: np.random.Generator) -> np.ndarray:
    """Rings around one point, all about equally dense."""
    middles = np.arange(k) + 0.5
    radii = rng.normal(np.repeat(middles, (3 * each * middles / k).astype(int)), 0.06)
    angles = rng.uniform(0, 2 * np.pi, len(radii))
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def outliers(k: int, each: int, rng: np.random.Generator) -> np.ndarray:
    """Groups on a circle, and a few rows so far off that they earn a centre."""
    angles = 2 * np.pi * np.arange(k) / k
    groups = _around((1 + 0.8 * k) * np.column_stack([np.cos(angles), np.sin(angles)]), each, 0.8, rng)
    return np.vstack([groups, _around(np.array([[25.0 + 2 * k, 12.0]]), 4, 1.5, rng)])


def _around(places: np.ndarray, each: int, deviation: float, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(np.repeat(places, each, axis=0), deviation)


EXAMPLES: dict[str, Callable[[int, int, np.random.Generator], np.ndarray]] = {
    "groups": separated,
    "scales": unequal_scales,
    "rings": rings,
    "outliers": outliers,
}


def example_points(name: str, k: int, seed: int) -> np.ndarray:
    return EXAMPLES[name](k, max(ROWS // k, FEWEST_PER_GROUP), np.random.default_rng(seed))
