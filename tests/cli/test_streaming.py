"""Streamed and distributed commands give what the ordinary one does, and a stopped fit can go on."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from oracle import blobs
from typer.testing import CliRunner

from centroidal.cli.main import app
from centroidal.io.reading import chunks, text_chunks
from centroidal.model_file import load_model

ROWS, TRUTH = blobs([[0, 0], [10, 0], [0, 1000]], 1500)
ORDER = np.argsort(TRUTH, kind="stable")
#: Sorted, so that no chunk is like the whole; with a running number, gaps, and a row with no values.
TABLE = pl.DataFrame(
    {
        "n": np.arange(4500),
        "x": pl.Series(ROWS[ORDER, 0].round(3)).scatter([5, 2000], None),
        "y": pl.Series(ROWS[ORDER, 1].round(3)).scatter([2000], None),
        "site": np.array(["north", "=south", "east"])[TRUTH[ORDER]],
        "w": np.random.default_rng(0).integers(5, size=4500),
    }
)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(text_chunks, "SNIFF_BYTES", 4000)
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("table.csv")
    TABLE.write_parquet("table.parquet")
    np.save("rows.npy", ROWS - 5)  # away from the origin, each blob has one direction


def run(line):
    return json.loads(CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False).stdout)


def written(name):
    return (
        pl.DataFrame({"cluster": np.load(name)})
        if "npy" in name
        else (pl.read_csv if "csv" in name else pl.read_parquet)(name)
    )


@pytest.mark.parametrize("how", ["--memory 10kB", "--scheduler local"])
@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("table.csv --weight w", "csv"),
        ("table.parquet --ignore w --log y --no-scale", "parquet"),
        ("rows.npy --metric cosine", "npy"),
    ],
)
def test_the_result_is_that_of_a_fit_in_memory(how, data, out):
    expected = run(f"fit {data} -k 3 --out whole.{out}")
    found = run(f"fit {data} -k 3 --out chunks.{out} --model model.npz --report report.html {how}")
    for key in ("rows", "rows_clustered", "columns", "columns_used", "filled", "notes", "traits"):
        assert found[key] == expected[key]
    np.testing.assert_allclose(found["inertia"], expected["inertia"], rtol=1e-3)
    whole, parts = written(f"whole.{out}"), written(f"chunks.{out}")
    assert parts.drop("cluster", "distance", strict=False).equals(
        whole.drop("cluster", "distance", strict=False)
    )
    assert len(set(zip(parts["cluster"], whole["cluster"], strict=True))) == whole["cluster"].n_unique()
    again = run(f"predict model.npz {data.split()[0]} --out again.{out} --memory 10kB")
    assert written(f"again.{out}").equals(parts)
    assert again["rows"] == 4500


def test_a_folder_is_one_table(tmp_path):
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(TABLE.iter_slices(2000)):
        part.write_csv(f"parts/{number}.csv")
    parts, whole = run("fit parts -k 3"), run("fit table.csv -k 3")
    assert (parts["sizes"], parts["inertia"]) == (whole["sizes"], whole["inertia"])
    np.testing.assert_allclose(parts["centres"], whole["centres"], rtol=1e-12, atol=1e-15)


def test_a_killed_fit_goes_on_from_its_checkpoint(tmp_path):
    np.save("noise.npy", np.random.default_rng(0).random((20_000, 2)))
    line = "fit noise.npy -k 30 --init random --n-init 1 --tol 0 --model model.npz"
    expected = run(line.replace("model.npz", "whole.npz"))
    slowed = """
import time
from centroidal.tables.checkpoint import Checkpoint
from centroidal.cli.main import main
offer = Checkpoint.offer
Checkpoint.offer = lambda *arguments: (offer(*arguments), time.sleep(0.5))
main()
"""
    with subprocess.Popen([sys.executable, "-c", slowed, *line.split()]) as command:
        while command.poll() is None and not (tmp_path / "model.checkpoint.npz").exists():
            time.sleep(0.05)
        command.kill()
    assert command.returncode == (1 if sys.platform == "win32" else -signal.SIGKILL)
    assert not np.allclose(load_model("model.checkpoint.npz").centres, expected["centres"])
    resumed = run("fit noise.npy --init model.checkpoint.npz --tol 0 --model model.npz")
    np.testing.assert_allclose(resumed["centres"], expected["centres"])
