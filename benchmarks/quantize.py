"""Compares the error of colour quantisers, and times ours on a photo: python benchmarks/quantize.py [PHOTO]

Needs scikit-image for three of the pictures, and pngquant on the PATH.
"""

import argparse
import io
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, features

from centroidal.io.images import read_image
from centroidal.quantization.colours import quantize

COLOUR_COUNTS = (16, 256)
TIMED_RUNS = 3
Quantiser = Callable[[np.ndarray, int], np.ndarray]


def pictures() -> dict[str, np.ndarray]:
    from skimage import data
    from sklearn.datasets import load_sample_image

    return {name: getattr(data, name)() for name in ("coffee", "chelsea", "rocket")} | {
        name: load_sample_image(f"{name}.jpg") for name in ("china", "flower")
    }


def with_centroidal(pixels: np.ndarray, k: int) -> np.ndarray:
    result = quantize(pixels, k)
    return result.palette[result.indices, :3]


def with_pillow(method: Image.Quantize, pixels: np.ndarray, k: int) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).quantize(k, method, dither=Image.Dither.NONE).convert("RGB"))


def with_pngquant(pixels: np.ndarray, k: int) -> np.ndarray:
    original = io.BytesIO()
    Image.fromarray(pixels).save(original, "PNG")
    command = ["pngquant", "--nofs", "--speed", "1", str(k), "-"]
    written = subprocess.run(command, input=original.getvalue(), capture_output=True, check=True).stdout
    return np.asarray(Image.open(io.BytesIO(written)).convert("RGB"))


def quantisers() -> dict[str, Quantiser]:
    found: dict[str, Quantiser] = {"centroidal": with_centroidal}
    if shutil.which("pngquant"):
        found["pngquant"] = with_pngquant
    else:
        print("pngquant is not on the PATH, and is left out.\n")
    for method in Image.Quantize:
        if method != Image.Quantize.LIBIMAGEQUANT or features.check("libimagequant"):
            found[f"Pillow {method.name}"] = partial(with_pillow, method)
    return found


def print_errors() -> None:
    entrants = quantisers()
    print("| picture | colours |", " | ".join(entrants), "|")
    print("|---" + "|--:" * (len(entrants) + 1) + "|")
    for name, pixels in pictures().items():
        for k in COLOUR_COUNTS:
            errors = [np.mean((run(pixels, k) - pixels.astype(float)) ** 2) for run in entrants.values()]
            print(f"| {name} | {k} |", " | ".join(f"{error:.2f}" for error in errors), "|")


def print_times(photo: str) -> None:
    pixels = read_image(photo).pixels
    print(f"\n{photo}: {pixels[..., 0].size / 1e6:.1f} megapixels, without start-up, decoding and encoding")
    for k in COLOUR_COUNTS:
        seconds = []
        for _ in range(TIMED_RUNS):
            start = time.perf_counter()
            quantize(pixels, k)
            seconds.append(time.perf_counter() - start)
        print(f"{k} colours: {np.median(seconds):.2f} s, the median of {TIMED_RUNS} runs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="a photo to time")
    photo = parser.parse_args().photo
    print_errors()
    if photo:
        print_times(photo)
