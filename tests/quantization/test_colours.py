import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from centroidal.core.errors import InputError
from centroidal.quantization.colours import quantize
from centroidal.quantization.spaces import SPACES

NOISE = np.random.default_rng(0).integers(256, size=(40, 50, 4), dtype=np.uint8)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("channels", [3, 4])
def test_each_pixel_takes_the_nearest_rounded_colour(space, channels):
    pixels = np.minimum(NOISE[..., :channels], 254)
    result = quantize(pixels, 40, space)
    rows, palette = (
        SPACES[space].points(colours, channels == 4)
        for colours in (pixels.reshape(-1, channels), result.palette)
    )
    distances = np.linalg.norm(rows[:, None] - palette, axis=2)
    np.testing.assert_allclose(distances[np.arange(len(rows)), result.indices.ravel()], distances.min(axis=1))
    np.testing.assert_allclose(result.shares, np.bincount(result.indices.ravel()) / len(rows))
    assert len(result.palette) == 40
    assert (np.diff(result.shares) <= 0).all()


@pytest.mark.parametrize("k", [16, 256])
def test_the_error_is_below_pillows(k):
    photo = load_sample_image("flower.jpg")[::3, ::3]
    result = quantize(photo, k)
    error = np.square(result.palette[result.indices, :3] - photo.astype(float)).mean()
    for method in (Image.Quantize.MEDIANCUT, Image.Quantize.MAXCOVERAGE, Image.Quantize.FASTOCTREE):
        theirs = Image.fromarray(photo).quantize(k, method, dither=Image.Dither.NONE).convert("RGB")
        assert error < np.square(np.asarray(theirs, float) - photo).mean()


def test_common_colours_count_for_more():
    pixels = np.array([[[0, 0, 0]] * 9 + [[10, 0, 0], [0, 0, 255]]], np.uint8)
    assert quantize(pixels, 2).hex_codes == ["#010000", "#0000ff"]


def test_an_image_with_few_colours_is_unchanged():
    result = quantize(NOISE[:2, :3], 16)
    np.testing.assert_array_equal(result.palette[result.indices], NOISE[:2, :3])


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("k", [2, 3, 16])
def test_clear_stays_clear_and_opaque_stays_opaque(space, k):
    pixels = NOISE.copy()
    pixels[:10, :, 3], pixels[10:20, :, 3] = 0, 255
    result = quantize(pixels, k, space)
    alphas = result.palette[result.indices, 3]
    assert (alphas[:10] == 0).all()
    assert (alphas[10:20] == 255).all()
    assert result.hex_codes.count("#00000000") == 1
    assert k < 16 or np.abs(alphas - pixels[..., 3].astype(int))[20:].mean() < 32


@pytest.mark.parametrize("space", SPACES)
def test_grey_stays_grey(space):
    palette = quantize(NOISE[..., [0, 0, 0]], 8, space).palette
    assert len(palette) == 8
    assert (palette[:, :3] == palette[:, :1]).all()


def test_oklab_matches_published_values_and_goes_back():
    oklab = SPACES["oklab"]
    white_and_red = oklab.from_srgb(np.array([[255, 255, 255], [255, 0, 0]], np.uint8))
    np.testing.assert_allclose(white_and_red, [[1, 0, 0], [0.628, 0.225, 0.126]], atol=1e-3)
    colours = np.maximum(NOISE.reshape(-1, 4), 1)
    np.testing.assert_array_equal(oklab.colours(oklab.points(colours, True)), colours)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((NOISE, 1), "2 to 256"),
        ((NOISE, 257), "2 to 256"),
        ((NOISE, 2, "hsv"), "oklab"),
        ((NOISE / 2, 2), "uint8"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        quantize(*arguments)
