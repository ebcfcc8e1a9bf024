"""`centroidal quantize`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from centroidal.cli import options
from centroidal.cli.terminal import progress, say, warn

if TYPE_CHECKING:
    from centroidal.quantization.colours import Quantized

SWATCH = " " * 6


def quantize(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A photo or drawing of up to 64 megapixels.")],
    k: Annotated[int, Option("-k", "--clusters", min=2, max=256, metavar="N", help="How many colours.")] = 16,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the image in those colours, as .png or .gif.")
    ] = None,
    space: Annotated[
        Literal["srgb", "oklab"], Option(help="Where distance is measured. Oklab is closer to the eye.")
    ] = "srgb",
    seed: options.Seed = options.DEFAULT_SEED,
    as_json: options.AsJson = False,
) -> None:
    """Reduce an image to a few colours, and print its palette."""
    from centroidal.io import images
    from centroidal.io.atomic import check_outputs

    check_outputs([out], [image])
    if out:
        images.indexed_format(out)
    picture = images.read_image(image)
    for note in picture.notes:
        warn(note)
    with progress() as step:
        step("Choosing the colours")
        # This loads the engine, which a refusal need not wait for.
        from centroidal.quantization import colours

        result = colours.quantize(picture.pixels, k, space, seed)
        if out:
            images.write_indexed(out, result.indices, result.palette)
    if as_json:
        print_json(result, out)
    else:
        print_palette(result, image, out)


def print_json(result: "Quantized", out: Path | None) -> None:
    height, width = result.indices.shape
    palette = [
        {"hex": code, "share": share} for code, share in zip(result.hex_codes, result.shares, strict=True)
    ]
    facts = {"width": width, "height": height, "distinct": result.distinct, "palette": palette}
    print(json.dumps(facts | {"out": out and str(out)}))


def print_palette(result: "Quantized", image: Path, out: Path | None) -> None:
    from rich.console import Console

    height, width = result.indices.shape
    say(f"{image}: {width} x {height} pixels, {result.distinct:,} colours, now {len(result.palette)}")
    console = Console(highlight=False)
    for code, share, alpha in zip(result.hex_codes, result.shares, result.palette[:, 3], strict=True):
        swatch = f"[on {code[:7]}]{SWATCH}[/]" if alpha else SWATCH
        console.print(f"{swatch if console.color_system else ''}  {code:<9} {share:7.2%}")
    if out:
        say(f"Wrote {out}")
