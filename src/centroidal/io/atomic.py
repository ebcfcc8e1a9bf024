"""Writes that leave either the whole new file or the old one, and never replace an input."""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from centroidal.core.errors import InputError

WINDOWS = os.name == "nt"
#: Seconds between attempts to rename on Windows, where a virus scanner holds each new file for a moment.
RENAME_PAUSES = (0.01, 0.05, 0.2, 0.7)


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any work, an output that is an input or another output, or that cannot be written."""
    read = [Path(path) for path in inputs if path is not None]
    written: list[Path] = []
    for output in (Path(path) for path in outputs if path is not None):
        try:
            _check_output(output, read, written)
        except OSError as error:
            raise _write_error(output, error) from None
        written.append(output)


def _check_output(output: Path, read: list[Path], written: list[Path]) -> None:
    for source in read:
        if str(source) == "-":
            if _is_standard_input(output):
                raise InputError(f"Writing {output} would overwrite the input. Choose another name.")
        elif _same_file(output, source):
            raise InputError(f"Writing {output} would overwrite the input {source}. Choose another name.")
    if any(_same_file(output, other) for other in written):
        raise InputError(f"Two outputs would both be written to {output}. Give each its own name.")
    if output.is_dir():
        raise InputError(f"Cannot write {output}: it is a folder. Give a file name.")
    if not _is_stream(output) and not output.resolve().parent.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {output.parent}. Create it first.")
    if not os.access(output if _is_stream(output) else output.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {output}: permission denied. Choose another folder.")
    if WINDOWS and not _is_stream(output):
        _check_on_windows(output)


def _check_on_windows(output: Path) -> None:
    """Try what the write will need. `os.access` does not see a folder's access list, or a file in use."""
    target = output.resolve()
    draft = _name_draft(target)
    try:
        draft.touch()
    finally:
        draft.unlink(missing_ok=True)
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {output}: it is read-only. Choose another name.")
    try:
        with suppress(FileNotFoundError):
            _rename(target, target)  # changes nothing, but fails on an open file as replacing it would
    except PermissionError:
        raise InputError(
            f"Cannot write {output}: it is open in another program, or protected. "
            "Close it, or choose another name."
        ) from None


def _is_standard_input(path: Path) -> bool:
    return path.exists() and os.path.samestat(path.stat(), os.fstat(0))


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to and must not be replaced."""
    return path.exists() and not path.is_file()


def _same_file(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )


def _write_error(path: str | Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror or error}.")


@contextmanager
def atomic_write(path: str | Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only if the block ends without an error.

    It keeps the permissions of the file that it replaces. A new file gets `mode`, less the umask.
    """
    check_outputs([path])
    try:
        if _is_stream(Path(path)):
            with Path(path).open("wb") as file:
                yield file
        else:
            yield from _write_beside(Path(path).resolve(), mode)
    except OSError as error:
        raise _write_error(path, error) from None


def _name_draft(target: Path) -> Path:
    return target.with_name(f".centroidal-{secrets.token_hex(6)}.tmp")


def _rename(source: Path, target: Path) -> None:
    for pause in RENAME_PAUSES if WINDOWS else ():
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    source.replace(target)


def _write_beside(target: Path, mode: int) -> Iterator[BinaryIO]:
    draft = _name_draft(target)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        _rename(draft, target)
    finally:
        draft.unlink(missing_ok=True)
