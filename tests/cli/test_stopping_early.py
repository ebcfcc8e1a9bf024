"""A fit that is interrupted leaves the model alone and can go on; one that runs out of rounds says so."""

import json
import os
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from oracle import squared_distances
from typer.testing import CliRunner

from centroidal.cli.main import app
from centroidal.model_file import Model, load_model, save_model
from centroidal.tables import checkpoint, fit

ROWS = np.random.default_rng(0).random((2000, 2))


class Stopped(BaseException):
    pass


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", ROWS)


def run(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.fixture
def interrupt(monkeypatch):
    """Runs a command up to the first round of its last start. Gives its result and each start's centres."""

    def interrupt(line, starts=1, error=KeyboardInterrupt):
        offer, ends = checkpoint.Checkpoint.offer, []

        def stopping(self, number, latest):
            offer(self, number, latest)
            if number == 0:
                ends.append(None)
            ends[-1] = latest.updated.copy()
            if len(ends) == starts:
                raise error

        with monkeypatch.context() as patch:
            patch.setattr(checkpoint.Checkpoint, "offer", stopping)
            return run(line), ends

    return interrupt


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("flags", ["", "--method medians", "--memory 1kB", "--metric cosine"])
def test_the_best_start_is_saved_beside_the_finished_model(interrupt, flags):
    run("fit x.npy -k 12 --model m.npz")
    finished = Path("m.npz").read_bytes()
    result, ends = interrupt(f"fit x.npy -k 12 --init random --n-init 99 --tol 0 --model m.npz {flags}", 6)
    assert result.exit_code == 130 and Path("m.npz").read_bytes() == finished
    rows = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True) if "cosine" in flags else ROWS
    power = 0.5 if "medians" in flags else 1
    best = min(ends, key=lambda centres: (squared_distances(rows, centres).min(axis=1) ** power).sum())
    np.testing.assert_array_equal(load_model("m.checkpoint.npz").centres, best)


def test_any_exception_saves_the_checkpoint(interrupt):
    with pytest.raises(Stopped):
        interrupt("fit x.npy -k 12 --model m.npz", error=Stopped)
    assert files() == ["m.checkpoint.npz", "x.npy"]


def test_a_fault_between_the_fit_and_its_model_saves_it_too(monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fit, "as_model", stop)
    assert run("fit x.npy -k 12 --model m.npz").exit_code == 130
    assert files() == ["m.checkpoint.npz", "x.npy"]


def test_the_printed_command_finishes_the_fit(interrupt):
    pl.DataFrame(ROWS * [1, 50], ["a", "b"]).with_columns(c=1.5).write_csv("my table.csv")
    line = "fit 'my table.csv' -k 12 --init random --n-init 1 --tol 0 --log b --ignore c --header --json"
    expected = json.loads(run(line).stdout)["centres"]
    said = interrupt(f"{line} --model m.npz")[0].stderr
    first = Path("m.checkpoint.npz").read_bytes()
    said = interrupt(said.partition("run: centroidal ")[2])[0].stderr
    assert Path("m.checkpoint.npz").read_bytes() == first, "it is an input of the second try"
    assert said.endswith("--init m.checkpoint-2.npz\n")
    resumed = run(said.partition("run: centroidal ")[2])
    np.testing.assert_allclose(json.loads(resumed.stdout)["centres"], expected)
    assert files() == ["m.npz", "my table.csv", "x.npy"]


def test_no_other_file_is_replaced_or_removed(interrupt):
    save_model("m.checkpoint.npz", Model(ROWS[:3]))
    before, line = Path("m.checkpoint.npz").read_bytes(), "fit x.npy -k 3 --model m.npz"
    assert "m.checkpoint-3.npz" in interrupt(f"{line} --report m.checkpoint-2.npz")[0].stderr
    assert run(line).exit_code == 0
    assert files() == ["m.checkpoint.npz", "m.npz", "x.npy"]
    assert Path("m.checkpoint.npz").read_bytes() == before


def test_checkpoints_along_the_way_go_when_the_model_is_saved(monkeypatch):
    saves, save = [], checkpoint.save_model
    monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "save_model", lambda *arguments: saves.append(save(*arguments)))
    assert run("fit x.npy -k 12 --model m.npz").stderr == ""
    assert saves and files() == ["m.npz", "x.npy"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes among its files")
def test_a_model_that_goes_to_a_pipe_has_no_checkpoint():
    os.mkfifo("pipe")
    assert checkpoint.Checkpoint(Path("pipe"), []).path is None


@pytest.mark.parametrize("memory", ["1kB", "1GB"])
@pytest.mark.parametrize("method", ["kmeans --effort plain", "minibatch", "bisecting", "medians"])
def test_running_out_of_rounds_is_a_warning(method, memory):
    np.save("x.npy", np.random.default_rng(0).random((30_000 if method == "bisecting" else 2000, 2)))
    flags = f"--method {method} --max-iter 2 --tol 0 --memory {memory} --model m.npz"
    result = json.loads(run(f"fit x.npy -k 5 {flags} --json").stdout)
    assert not result["converged"]
    assert "still moving at --max-iter 2" in result["warnings"][-1]
    assert load_model("m.npz").centres.shape == (5, 2)
