"""The `centroidal` command. Each subcommand is one file, which imports what it needs only when it runs."""

import gc
import os
import sys
from typing import Annotated, NoReturn

import typer

from centroidal.cli import fit, lesson, predict, quantize, warmup
from centroidal.cli.terminal import warn
from centroidal.core.errors import InputError

# The shell's codes for a process ended by SIGINT and by SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141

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
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find, explain and apply k-means clusters."""


def fail(message: str) -> NoReturn:
    warn(message, "error")
    sys.exit(1)


def main() -> None:
    """Run the command. A fault of the input or the machine ends it with one line, not a traceback."""
    try:
        try:
            app(prog_name="centroidal")
        finally:
            print(end="", flush=True)
            if "triton" not in sys.modules:  # it reports what is not collected as leaks
                gc.freeze()  # spares the exit a last search of Numba's many objects for cycles
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again on exit
        sys.exit(PIPE_CLOSED)
    except (InputError, OSError) as error:
        fail(str(error))
    except MemoryError:
        fail("Out of memory. Use fewer rows, columns or clusters, or save the numbers as .npy.")
