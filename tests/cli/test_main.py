"""What shows only in a process of its own."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import get_args

import pytest
from typer.testing import CliRunner

from centroidal.cli import fit, main
from centroidal.core.methods import METHODS
from centroidal.io.atomic import atomic_write

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
COMMAND = [sys.executable, "-m", "centroidal"]


def imports_of(*arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    assert not imports_of("fit", "--help") & {"numpy", "numba", "polars", "rich"}


def test_fit_imports_only_what_it_needs():
    modules = imports_of("fit", PENGUINS, "-k", "3")
    assert "polars" in modules
    assert not modules & {"sklearn", "pandas", "matplotlib", "jinja2"}


def test_version():
    assert subprocess.check_output([*COMMAND, "--version"], text=True).split() == [
        "centroidal",
        version("centroidal"),
    ]


def test_the_help_offers_every_method():
    assert get_args(get_args(fit.Method)[0]) == tuple(METHODS)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("option", ["--version", "--help"])
def test_a_closed_pipe_is_quiet(option, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run([*COMMAND, option], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert ran.returncode != 0
    assert ran.stderr == b""


@pytest.mark.skipif(os.name != "posix", reason="Windows has no FIFOs, and cannot signal one process")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_ends_the_command_quietly(tmp_path, name, code):
    os.mkfifo(tmp_path / "slow.csv")
    process = subprocess.Popen(
        [*COMMAND, "fit", tmp_path / "slow.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            getattr(signal, name), signal.SIG_DFL
        ),  # `nohup` and `&` ignore some
    )
    with (tmp_path / "slow.csv").open("w"):  # opens once the command is reading
        process.send_signal(getattr(signal, name))
    assert (process.communicate()[1].strip(), process.returncode) == (b"", code)


def test_a_file_on_standard_input_is_not_overwritten(tmp_path):
    data = Path(shutil.copy(PENGUINS, tmp_path))
    with data.open() as file:
        ran = subprocess.run(
            [*COMMAND, "fit", "-", "--out", data], stdin=file, capture_output=True, text=True
        )
    assert "would overwrite the input" in ran.stderr


@pytest.mark.parametrize(
    ("error", "words"), [(MemoryError(), "Out of memory"), (OSError(errno.EINVAL, "disk"), "disk")]
)
def test_a_fault_of_the_machine_is_one_line(monkeypatch, capfd, error, words):
    def app(**_):
        raise error

    monkeypatch.setattr(main, "app", app)
    with pytest.raises(SystemExit, match="1"):
        main.main()
    (line,) = capfd.readouterr().err.splitlines()
    assert words in line


@pytest.fixture
def run_as_command(monkeypatch):
    """Runs a function in place of a subcommand, with default signal handlers. Returns the exit code."""

    def run(function):
        monkeypatch.setattr(main, "app", lambda **_: function())
        with pytest.raises(SystemExit) as ending:
            main.main()
        return ending.value.code

    before = {number: signal.signal(number, signal.SIG_DFL) for number in main.ENDING_SIGNALS}
    yield run
    for number, handler in before.items():
        signal.signal(number, handler)


def send(number):
    assert callable(signal.getsignal(number)), "the signal would end the tests"
    signal.raise_signal(number)


@pytest.mark.parametrize("number", main.ENDING_SIGNALS, ids=lambda number: number.name)
def test_a_signal_leaves_the_old_file_and_no_draft(run_as_command, tmp_path, number):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def write():
        with atomic_write(path) as file:
            file.write(b"new")
            send(number)

    assert run_as_command(write) == 128 + number
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    assert signal.getsignal(number) == signal.SIG_DFL


def test_a_second_signal_does_not_cut_the_clean_up_short(run_as_command, tmp_path):
    def fit_and_save():
        try:
            send(signal.SIGTERM)
        finally:
            with atomic_write(tmp_path / "checkpoint") as file:
                send(signal.SIGTERM)
                file.write(b"saved")

    assert run_as_command(fit_and_save) == 143
    assert (tmp_path / "checkpoint").read_text() == "saved"


def test_a_signal_during_a_finaliser_is_not_lost(run_as_command):
    class Garbage:
        def __del__(self):
            send(signal.SIGTERM)

    def work():
        Garbage()
        for _ in range(6000):
            time.sleep(0.01)

    assert run_as_command(work) == 143


def test_an_ignored_signal_stays_ignored(run_as_command):
    def finish():
        signal.raise_signal(signal.SIGTERM)
        sys.exit(0)

    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    assert run_as_command(finish) == 0


@pytest.mark.parametrize("command", ["fit", "predict", "lesson", "quantize", "warmup"])
def test_help_can_be_shown_in_any_encoding(command):
    assert CliRunner().invoke(main.app, [command, "--help"]).output.isascii()
