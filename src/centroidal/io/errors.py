"""What can go wrong with a file of any format: bytes that do not parse, and a table that is mostly air."""

from collections.abc import Iterator
from contextlib import contextmanager

from centroidal.core.errors import InputError

REASON_CHARACTERS = 200
#: Readers store every cell, filled or not. A table may have this many, or this many for each byte of its
#: text, which keeps memory in proportion to the file.
FREE_CELLS, CELLS_PER_BYTE = 2**24, 4


@contextmanager
def parsing(problem: str, advice: str) -> Iterator[None]:
    """Turn whatever a library raises about a file's content into an `InputError`.

    Parsers promise no list of exceptions for bad bytes, and those written in Rust may panic, which is not
    an `Exception`. Errors of the machine pass through.
    """
    try:
        yield
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        if isinstance(error, OSError) and error.errno:
            raise
        reason = str(error).partition("\n")[0][:REASON_CHARACTERS] or type(error).__name__
        raise InputError(f"{problem} ({reason}). {advice}") from None


def refuse_sprawl(source: str, rows: int, columns: int, text_bytes: int, advice: str) -> None:
    if rows * columns > max(FREE_CELLS, CELLS_PER_BYTE * text_bytes):
        raise InputError(f"{source} spans {rows:,} rows and {columns:,} columns, nearly all empty. {advice}")
