"""The `centroidal` command. Each subcommand is one file, which imports what it needs only when it runs."""

import errno
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Annotated, NoReturn

import typer

from centroidal.cli import fit, lesson, predict, quantize, warmup
from centroidal.cli.terminal import warn
from centroidal.core.errors import InputError
from centroidal.core.options import naming_flags

# The shell's codes for a process ended by SIGINT and by SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141
#: The signals that ask a process to end: `kill`, a closed terminal and, on Windows, Ctrl-Break.
ENDING_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
#: Seconds until a signal is repeated, if its exception was lost: long enough to leave a finaliser.
REPEAT_AFTER = 0.05

# Plain help: importing Rich to format it would double the time that `--help` takes.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(fit.fit)
app.command()(predict.predict)
app.command()(lesson.lesson)
app.command()(quantize.quantize)
app.command()(warmup.warmup)


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"centroidal {version('centroidal')}")
        raise typer.Exit


@app.callback()
def centroidal(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find, explain and apply k-means clusters."""
    context.with_resource(naming_flags())


def fail(message: str) -> NoReturn:
    warn(message, "error")
    sys.exit(1)


class Terminated(SystemExit):
    """A signal asked the process to end. The exit code is the shell's for that signal: 143 for SIGTERM."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


def terminate(number: int, _: FrameType | None) -> None:
    """Raise `Terminated`, unless its clean-up is running: `timeout` and shells send their signal twice."""
    error = sys.exception()
    while error is not None:
        if isinstance(error, Terminated):
            return
        error = error.__context__
    raise Terminated(number)


@contextmanager
def signals_as_exceptions() -> Iterator[None]:
    """End on a signal by an exception, so that drafts are removed and checkpoints are saved.

    A signal that is ignored, as under `nohup`, stays so.
    """
    report_unraisable = sys.unraisablehook

    def repeat_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
        # Python drops what is raised in a finaliser or a ctypes callback, and compiling runs many of both.
        if isinstance(lost.exc_value, Terminated):
            timer = threading.Timer(REPEAT_AFTER, signal.raise_signal, [lost.exc_value.number])
            timer.daemon = True
            timer.start()
        else:
            report_unraisable(lost)

    handled = [number for number in ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        handled = []
    try:
        sys.unraisablehook = repeat_lost_signal
        for number in handled:
            signal.signal(number, terminate)
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        sys.unraisablehook = report_unraisable


def read_arguments() -> list[str]:
    """The arguments, with `~/` expanded on Windows, whose shells leave that to the program.

    Left to read them itself, Typer would expand globs there too, and a quoted glob is one argument.
    """
    if sys.platform != "win32":
        return sys.argv[1:]
    return [str(Path.home()) + word[1:] if word.startswith(("~/", "~\\")) else word for word in sys.argv[1:]]


def is_closed_pipe(error: Exception) -> bool:
    """Whether the output's reader has gone. Windows says only EINVAL, so one more write has to tell."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        try:
            os.write(sys.stdout.fileno(), b"\n")
        except OSError:
            return True
    return isinstance(error, BrokenPipeError)


def main() -> None:
    """Run the command. A fault of the input or the machine ends it with one line, not a traceback."""
    try:
        try:
            with signals_as_exceptions():
                app(args=read_arguments(), prog_name="centroidal")
        finally:
            print(end="", flush=True)
            if "triton" not in sys.modules:  # it reports what is not collected as leaks
                gc.freeze()  # spares the exit a last search of Numba's many objects for cycles
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (InputError, OSError) as error:
        if is_closed_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again on exit
            sys.exit(PIPE_CLOSED)
        fail(str(error))
    except MemoryError:
        fail("Out of memory. Use fewer rows, columns or clusters, or save the numbers as .npy.")
