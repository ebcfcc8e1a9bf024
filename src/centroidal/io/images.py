"""Reads an image as upright 8-bit sRGB with alpha, and writes indexed ones."""

import io
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write

#: Room for a 61-megapixel camera's photos. Past that, a small file could ask for many gigabytes.
MOST_PIXELS = 64_000_000
#: Plain raster formats only: Pillow hands some others, such as EPS, to outside programs.
READ_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "BMP", "WEBP", "AVIF", "JPEG2000", "PPM")
INDEXED_FORMATS = {".png": "PNG", ".gif": "GIF"}
OPAQUE = 255
#: The value of white in the modes with more than 8 bits of grey.
DEEP_WHITES = {"I": 65535, "F": 1}
#: The value of white in a grey PNG, by Pillow's name for how its pixels are stored.
PNG_WHITES = {"1": 1, "L;2": 3, "L;4": 15, "L": 255}


class Picture(NamedTuple):
    pixels: np.ndarray  # (height, width, 4) uint8: sRGB and straight alpha
    notes: list[str]  # what could not be kept


def read_image(path: str | Path) -> Picture:
    """Read an image file. Its size is checked from the header, before any pixel is decoded."""
    Image.init()
    formats = [name for name in READ_FORMATS if name in Image.OPEN]
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Path(path).open("rb") as file,  # given a name, Pillow maps a rotated TIFF with the wrong width
            Image.open(file, formats=formats) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "PNG" and "transparency" in image.info and image.tile:
                _correct_clear_colour(image, file)
            return _decode(image, path)
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over {MOST_PIXELS:,} pixels. Scale it down first.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not an image. Give one of: {', '.join(formats)}.") from None
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {reason}.") from None
        raise InputError(f"{path} is damaged or cut short ({error}). Copy or export it again.") from None


def _correct_clear_colour(image: ImageFile.ImageFile, file: BinaryIO) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves its clear colour (tRNS) at the file's depth."""
    stored_as, clear = image.tile[0].args, image.info["transparency"]
    if stored_as in PNG_WHITES:
        white = PNG_WHITES[str(stored_as)]
        image.info["transparency"] = (clear & white) * (255 // white)
    elif stored_as == "RGB;16B":
        # Only the high bytes are kept, and many colours share them. The other byte order gives the low ones.
        is_clear = (np.asarray(image) == np.right_shift(clear, 8)).all(axis=2)
        with Image.open(file, formats=["PNG"]) as low:
            low.tile = [tile._replace(args="RGB;16L") for tile in low.tile]
            is_clear &= (np.asarray(low) == np.bitwise_and(clear, 255)).all(axis=2)
        del image.info["transparency"]
        image.putalpha(Image.fromarray(~is_clear))


def _decode(image: Image.Image, path: str | Path) -> Picture:
    notes = []
    if getattr(image, "is_animated", False) and image.format != "MPO":  # a camera's previews are no loss
        notes.append(f"{path} has several frames. Only the first is used.")
    profile = image.info.get("icc_profile")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in DEEP_WHITES:
        image = _eight_bit_grey(image, path)
    plain = image.convert("RGBA")
    if profile and image.mode != "LAB":
        if (managed := _to_srgb(image, plain, profile)) is not None:
            return Picture(np.asarray(managed), notes)
        notes.append(f"The colour profile in {path} cannot be used, so the colours are taken as sRGB.")
    return Picture(np.asarray(plain), notes)


def _eight_bit_grey(image: Image.Image, path: str | Path) -> Image.Image:
    """Pillow's own conversion clips at 255 where it should scale."""
    values, white = np.asarray(image), DEEP_WHITES[image.mode[0]]
    if not (values.min() >= 0 and values.max() <= white):
        raise InputError(f"{path} has values outside 0 to {white}. Export it with 8 or 16 bits a channel.")
    grey = Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _to_srgb(image: Image.Image, plain: Image.Image, profile: bytes) -> Image.Image | None:
    """Convert from an ICC profile. Returns None if that is damaged, or is for another kind of image."""
    from PIL import ImageCms

    mode = Image.getmodebase(image.mode).replace("P", "RGB")
    source = image if image.mode == "CMYK" else plain.convert(mode)
    try:
        embedded, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        managed = ImageCms.profileToProfile(source, embedded, srgb, outputMode="RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    if managed is not None:
        managed.putalpha(plain.getchannel("A"))
    return managed


def indexed_format(path: str | Path) -> str:
    if (kind := INDEXED_FORMATS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"Cannot write {path} as an indexed image. End its name in .png or .gif.")
    return kind


def indexed_image(indices: np.ndarray, palette: np.ndarray) -> Image.Image:
    image = Image.fromarray(indices)
    image.putpalette(palette[:, :3].tobytes())
    return image


def write_indexed(path: str | Path, indices: np.ndarray, palette: np.ndarray) -> None:
    """`indices` is (height, width) and `palette` is (colours, 4), both uint8."""
    kind, alphas = indexed_format(path), palette[:, 3]
    options: dict[str, bytes | int] = {}
    if (alphas < OPAQUE).any():
        if kind == "GIF" and (alphas % OPAQUE).any():
            raise InputError(f"Cannot write {path}: a GIF has no partly transparent pixels. Write a .png.")
        options["transparency"] = alphas.tobytes() if kind == "PNG" else int(alphas.argmin())
    with atomic_write(path) as file:
        indexed_image(indices, palette).save(file, kind, **options)
