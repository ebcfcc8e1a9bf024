import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from centroidal.cli.main import app


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = [[[200, 0, 0], [202, 0, 0]], [[201, 0, 0], [0, 0, 255]]]
    Image.fromarray(np.array(pixels, np.uint8)).save("photo.png")


def quantize(*arguments, **environment):
    return CliRunner().invoke(app, ["quantize", "photo.png", "-k", "2", *arguments], env=environment)


def test_it_prints_the_palette_and_writes_the_image():
    lines = quantize("--out", "small.png", FORCE_COLOR=None).output.splitlines()
    assert [line.split() for line in lines[1:3]] == [["#c90000", "75.00%"], ["#0000ff", "25.00%"]]
    with Image.open("small.png") as image:
        assert (image.mode, image.getpalette()) == ("P", [201, 0, 0, 0, 0, 255])


def test_a_terminal_gets_swatches(monkeypatch):
    # On Windows, Rich asks the console what it can show, and a test has no console.
    monkeypatch.setattr("rich.console.WINDOWS", False)
    shown = quantize(FORCE_COLOR="1", COLORTERM="truecolor", TERM="xterm", NO_COLOR=None).output
    assert "\x1b[48;2;201;0;0m" in shown


def test_json_is_all_that_is_printed():
    printed = json.loads(quantize("--json", "--space", "oklab").output)
    assert printed["palette"] == [{"hex": "#c90000", "share": 0.75}, {"hex": "#0000ff", "share": 0.25}]


@pytest.mark.parametrize(
    ("out", "message"), [("photo.png", "overwrite the input"), ("a.jpg", ".png or .gif")]
)
def test_refusals_write_nothing(out, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in str(quantize("--out", out).exception)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
