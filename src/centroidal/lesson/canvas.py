"""Where things are drawn. Both axes have one scale, so that what looks nearest is nearest."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Voronoi

WIDTH, HEIGHT, MARGIN = 800, 600, 44
#: The colour behind the present line of pseudo-code.
HIGHLIGHT = "#fff0b8"
#: Sites that close every region, too far away to claim any part of the canvas.
FAR_CORNERS = 10.0 * WIDTH * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Canvas(NamedTuple):
    middle: np.ndarray
    scale: float

    @classmethod
    def around(cls, points: np.ndarray) -> "Canvas":
        low, high = points.min(axis=0), points.max(axis=0)
        return cls((low + high) / 2, 1 / ((high - low) / (WIDTH - 2 * MARGIN, HEIGHT - 2 * MARGIN)).max())

    def place(self, points: np.ndarray) -> np.ndarray:
        """From the top left corner, as on a screen."""
        return (points - self.middle) * (self.scale, -self.scale) + (WIDTH / 2, HEIGHT / 2)


def regions(centres: np.ndarray) -> list[np.ndarray]:
    """For each placed centre, the corners of the area that is nearest to it, in order."""
    diagram = Voronoi(np.vstack([centres, FAR_CORNERS]))
    outlines = []
    for centre, region in zip(centres, diagram.point_region, strict=False):
        corners = diagram.vertices[diagram.regions[region]]
        outlines.append(corners[np.argsort(np.arctan2(*(corners - centre).T))])
    return outlines
