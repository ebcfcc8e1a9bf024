"""A PNG's tRNS chunk is obeyed at every bit depth and colour type that may have one."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from centroidal.io.images import read_image

GREY, RGB, INDEXED = 0, 2, 3


def write_png(path, samples, depth, colour_type, **chunks):
    """`samples` is (height, width, channels). Pillow cannot write most of these kinds."""
    bits = (samples[..., None] >> np.arange(depth)[::-1]) & 1
    lines = np.packbits(bits.reshape(len(samples), -1), axis=1)
    header = struct.pack(">IIBBBBB", samples.shape[1], len(samples), depth, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + line.tobytes() for line in lines))
    parts = [b"\x89PNG\r\n\x1a\n"]
    for kind, body in {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}.items():
        parts.append(struct.pack(">I", len(body)) + kind.encode() + body)
        parts.append(struct.pack(">I", zlib.crc32(kind.encode() + body)))
    path.write_bytes(b"".join(parts))


@pytest.mark.parametrize(
    ("colour_type", "depth"), [*((GREY, depth) for depth in (1, 2, 4, 8, 16)), (RGB, 8), (RGB, 16)]
)
@pytest.mark.parametrize("turned", [False, True])
def test_only_the_clear_colour_is_clear(tmp_path, colour_type, depth, turned):
    white, exif = 2**depth - 1, Image.Exif()
    exif[0x0112] = 3 if turned else 1
    levels = np.unique(np.array([0, 1, 256, 257, white - 1, white]) & white)
    samples = np.random.default_rng(0).choice(levels, (30, 41, 3 if colour_type == RGB else 1))
    for clear in samples[0, :12]:
        chunks = {"tRNS": clear.astype(">u2").tobytes(), "eXIf": exif.tobytes()[6:]}
        write_png(tmp_path / "in.png", samples, depth, colour_type, **chunks)
        pixels = read_image(tmp_path / "in.png").pixels
        pixels = pixels[::-1, ::-1] if turned else pixels
        np.testing.assert_array_equal(pixels[..., 3], 255 * (samples != clear).any(axis=2))
        assert np.abs(pixels[..., :3] - samples * 255 / white).max() <= 1


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
@pytest.mark.parametrize("alphas", [[0], [255, 0], [128, 7]])
def test_a_palette_keeps_its_alphas(tmp_path, depth, alphas):
    samples = np.random.default_rng(0).integers(2**depth, size=(30, 41, 1))
    write_png(tmp_path / "in.png", samples, depth, INDEXED, PLTE=bytes(3 * 2**depth), tRNS=bytes(alphas))
    expected = np.array(alphas + [255] * 256)[samples[..., 0]]
    np.testing.assert_array_equal(read_image(tmp_path / "in.png").pixels[..., 3], expected)
