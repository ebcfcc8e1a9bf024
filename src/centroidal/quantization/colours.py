"""Reduces an image to a palette, by clustering its distinct colours with their counts as weights."""

from typing import Literal, NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.settings import Settings
from centroidal.io.images import OPAQUE
from centroidal.quantization.spaces import SPACES, Space

#: An indexed image has one byte for each pixel.
FEWEST_COLOURS, MOST_COLOURS = 2, 256
#: A pixel as one number, with alpha in its top byte: sorted, the clear colour is first and the opaque last.
CODE, FIRST_VISIBLE, FIRST_OPAQUE = np.dtype("<u4"), 1 << 24, OPAQUE << 24
#: The fit sees opaque colours this much further along the alpha axis, so that few clusters mix both kinds.
OPAQUE_LEAD = 0.25


class Quantized(NamedTuple):
    indices: np.ndarray  # (height, width) uint8
    palette: np.ndarray  # (colours, 4) uint8 RGBA, the most used first
    shares: np.ndarray  # of the pixels, for each colour
    distinct: int  # colours in the original

    @property
    def hex_codes(self) -> list[str]:
        """#rrggbb, or #rrggbbaa for a colour that is not opaque."""
        return ["#" + colour[: 3 if colour[3] == OPAQUE else 4].tobytes().hex() for colour in self.palette]


def quantize(
    pixels: np.ndarray, k: int, space: Literal["srgb", "oklab"] = "srgb", seed: int = 0
) -> Quantized:
    """Reduce an image to at most k colours. Each pixel takes the nearest.

    Parameters
    ----------
    pixels : uint8 ndarray of shape (height, width, 3 or 4)
        sRGB, with or without alpha.
    k : int
        From 2 to 256.
    space : {"srgb", "oklab"}, default="srgb"
        Where distance is measured. Oklab is closer to the eye.
    seed : int, default=0

    Returns
    -------
    Quantized
        With `indices`, `palette`, `shares`, `hex_codes` and `distinct`.

    Examples
    --------
    >>> import numpy as np
    >>> from centroidal import quantize
    >>> pixels = np.array([[[250, 0, 0], [252, 0, 0], [254, 0, 0], [0, 0, 255]]], np.uint8)
    >>> quantize(pixels, 2).hex_codes
    ['#fc0000', '#0000ff']
    """
    _check(pixels, k, space)
    codes = _codes(pixels)
    distinct, counts = np.unique(codes, return_counts=True)
    colours = distinct.view(np.uint8).reshape(-1, 4)
    if len(colours) <= k:
        palette, labels = colours, np.arange(len(colours))
    else:
        clear = int(distinct[0] < FIRST_VISIBLE)  # keeps an entry of its own
        settings = Settings(k - clear, seed=seed)
        fitted = _fit_palette(colours[clear:], counts[clear:], SPACES[space], settings)
        palette = np.vstack([colours[:clear], fitted])
        labels = _nearest(colours, palette, SPACES[space])
    uses = np.bincount(labels, counts, len(palette))
    order = np.argsort(-uses, kind="stable")
    indices = _look_up(codes, distinct, np.argsort(order).astype(np.uint8)[labels])
    used = order[: np.count_nonzero(uses)]
    return Quantized(indices, palette[used], uses[used] / codes.size, len(distinct))


def _check(pixels: np.ndarray, k: int, space: str) -> None:
    if not FEWEST_COLOURS <= k <= MOST_COLOURS:
        raise InputError(f"k must be from {FEWEST_COLOURS} to {MOST_COLOURS} colours, not {k}.")
    if space not in SPACES:
        raise InputError(f"There is no colour space {space!r}. Choose {' or '.join(SPACES)}.")
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)) or not pixels.size:
        raise InputError(
            f"The pixels must be uint8 of shape (height, width, 3 or 4), not {pixels.dtype} {pixels.shape}."
        )


def _codes(pixels: np.ndarray) -> np.ndarray:
    """A number for each pixel. Clear pixels all get 0, as the colour under them never shows."""
    rgba = np.full((*pixels.shape[:2], 4), OPAQUE, np.uint8)
    rgba[..., : pixels.shape[2]] = pixels
    codes = rgba.view(CODE)[..., 0]
    codes[codes < FIRST_VISIBLE] = 0
    return codes


def _fit_palette(colours: np.ndarray, counts: np.ndarray, space: Space, settings: Settings) -> np.ndarray:
    opaque = colours[:, 3] == OPAQUE
    points = rows = space.points(colours, with_alpha=not opaque.all())
    if not opaque.all():
        rows = points.copy()
        rows[opaque, 3] *= 1 + OPAQUE_LEAD
    elif (colours[:, :3] == colours[:, :1]).all():
        rows = points[:, :1]  # greys lie on a line, where the engine finds the true optimum
    labels = np.unique(fit(rows, settings, counts).labels, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(labels, counts * column) for column in points.T])
    palette = space.colours(sums / np.bincount(labels, counts)[:, None])
    palette[np.bincount(labels, opaque) > 0, 3] = OPAQUE
    return palette


def _nearest(colours: np.ndarray, palette: np.ndarray, space: Space) -> np.ndarray:
    """Each colour's nearest entry of the rounded palette. Opaque colours choose among the opaque entries."""
    labels, opaque = np.zeros(len(colours), np.intp), colours[:, 3] == OPAQUE
    opaque_entries, all_entries = np.flatnonzero(palette[:, 3] == OPAQUE), np.arange(len(palette))
    for chosen, entries, with_alpha in ((opaque, opaque_entries, False), (~opaque, all_entries, True)):
        if chosen.any():
            centres = Centres(space.points(palette[entries], with_alpha))
            labels[chosen] = entries[centres.label(space.points(colours[chosen], with_alpha))]
    return labels


def _look_up(codes: np.ndarray, distinct: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each pixel's label: from a table of all opaque colours, and by the slower bisection for the rest."""
    table, opaque = np.zeros(FIRST_VISIBLE, np.uint8), distinct >= FIRST_OPAQUE
    table[distinct[opaque] - FIRST_OPAQUE] = labels[opaque]
    indices = table[codes & (FIRST_VISIBLE - 1)]
    if not opaque.all():
        rest = codes < FIRST_OPAQUE
        indices[rest] = labels[distinct[~opaque].searchsorted(codes[rest])]
    return indices
