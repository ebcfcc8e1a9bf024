"""Colours as points, so that the distance between two is how different they look."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from centroidal.io.images import OPAQUE

#: Björn Ottosson's Oklab: linear sRGB to cone responses, and their cube roots to L, a and b.
TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
TO_LAB = np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)
LEVELS = np.arange(256) / 255
LINEAR_LIGHT = np.where(LEVELS <= 0.04045, LEVELS / 12.92, ((LEVELS + 0.055) / 1.055) ** 2.4)


def srgb_to_oklab(colours: np.ndarray) -> np.ndarray:
    return np.cbrt(LINEAR_LIGHT[colours] @ TO_CONES.T) @ TO_LAB.T


def oklab_to_srgb(points: np.ndarray) -> np.ndarray:
    light = (points @ np.linalg.inv(TO_LAB).T) ** 3 @ np.linalg.inv(TO_CONES).T
    return np.interp(light, LINEAR_LIGHT, np.arange(256))


class Space(NamedTuple):
    """A colour space with black at its origin, and a fourth axis for alpha where an image needs one.

    Over black, a colour c with alpha a shows as a·c; over white, as a·c + (1 − a)·white. The mean of the
    squared differences on the two is |Δ(a·(c − grey))|² + |grey|²·Δa², where grey is white / 2. So the
    point (a·(c − grey), a·|grey|) makes plain distance measure the error on both backgrounds.
    """

    from_srgb: Callable[[np.ndarray], np.ndarray]
    to_srgb: Callable[[np.ndarray], np.ndarray]

    @property
    def grey(self) -> np.ndarray:
        return self.from_srgb(np.full(3, 255, np.uint8)) / 2

    def points(self, colours: np.ndarray, with_alpha: bool) -> np.ndarray:
        """From RGBA rows of uint8."""
        solid = self.from_srgb(colours[:, :3])
        if not with_alpha:
            return solid
        alphas = colours[:, 3:] / OPAQUE
        return np.hstack([alphas * (solid - self.grey), alphas * np.linalg.norm(self.grey)])

    def colours(self, points: np.ndarray) -> np.ndarray:
        """The RGBA rows of uint8 that these points round to."""
        alphas = np.ones((len(points), 1))
        if points.shape[1] == 4:
            alphas = points[:, 3:] / np.linalg.norm(self.grey)
            points = points[:, :3] / alphas + self.grey
        return np.hstack([self.to_srgb(points), alphas * OPAQUE]).round().clip(0, 255).astype(np.uint8)


SPACES = {
    "srgb": Space(lambda colours: colours.astype(np.float64), np.asarray),
    "oklab": Space(srgb_to_oklab, oklab_to_srgb),
}
