"""The files that a name stands for, and whether they stay as they were."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from centroidal.core.errors import InputError
from centroidal.io.formats import format_of

#: File systems allow a name this many characters.
LONGEST_NAME = 255
#: What Hive, Spark and Arrow call the folder of rows in which a partition column is missing.
MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def natural_key(path: Path) -> list[tuple[str, str]]:
    """Sort folder by folder, with runs of digits compared as numbers: part_2 comes before part_10."""
    return [
        (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(LONGEST_NAME), part), part) for part in path.parts
    ]


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """List the files in natural order. In a folder, names that begin with "." or "_" are not data."""
    path = Path(source)
    if path.is_dir():
        visible = (
            file
            for file in path.rglob("*")
            if not any(part[0] in "._" for part in file.relative_to(path).parts)
        )
        files = [file for file in visible if file.is_file() and format_of(file)[0]]
    elif not path.exists() and glob.has_magic(str(source)):
        files = [Path(name) for name in glob.glob(str(source), recursive=True) if Path(name).is_file()]  # noqa: PTH207
    else:
        return [path]
    for folder in sorted({parent for file in files for parent in file.absolute().parents}):
        if os.path.isdir(folder / "_delta_log"):  # noqa: PTH112 (it does not raise for a protected folder)
            raise InputError(
                f"{folder} is a Delta table, whose files also hold rows that were deleted or replaced. "
                "Export it to Parquet, or read it with polars.read_delta and use cluster_table."
            )
    if not files:
        raise InputError(f"{source} has no data files.")
    if len(kinds := {format_of(file)[0] for file in files}) > 1:
        raise InputError(
            f"{source} mixes formats: {', '.join(sorted(map(str, kinds)))}. "
            "Choose one with a pattern such as '*.parquet'."
        )
    return sorted(files, key=natural_key)


def partitions_of(file: Path, source: str | os.PathLike[str]) -> dict[str, str | None]:
    """Read the columns from folder names such as shop=north, below the folder that `source` names."""
    shared = len(list(takewhile(lambda part: not glob.has_magic(part), Path(source).parts)))
    if Path(source).exists():  # its name is no pattern
        shared = len(Path(source).parts)
    pairs = [folder.partition("=") for folder in file.parts[shared:-1]]
    return {
        unquote(name): None if value == MISSING_PARTITION else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


class Snapshot:
    """The size, modification time and identity of some files, by which a change to one is noticed."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._states = {path: state_of(path) for path in files if os.path.isfile(path)}  # noqa: PTH113

    def check(self) -> None:
        for path, state in self._states.items():
            if state_of(path) != state:
                raise InputError(
                    f"{path} changed while it was in use. Run again once nothing writes to it, or use a copy."
                )

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check before and after the block. A change also explains any error in it, so it goes first."""
        self.check()
        try:
            yield
        except Exception:
            self.check()
            raise
        self.check()


def state_of(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_dev, status.st_ino
