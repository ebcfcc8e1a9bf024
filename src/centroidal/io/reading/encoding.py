"""Bytes to text."""

import codecs
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.table import Table

#: A table has too few words to tell code pages apart: any other one here would claim some Western files.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
ASCII_SAMPLE_BYTES = 2**16
#: A message shows this much of the text, from the first word that goes beyond ASCII.
EXAMPLE = re.compile(rb"[A-Za-z]{0,12}[\x80-\xff][A-Za-z\x80-\xff]{0,12}")
#: No Western word has four accented letters in a row, or a sign such as ³ or ¿ among its letters, but for m³.
NOT_WESTERN = re.compile(
    rb"([\x80-\xff])(?!\1{3})[\x80-\xff]{3}|[A-Za-ln-z][\xa3\xa5\xaf\xb3\xb9\xbe\xbf][a-z]"
)


class Encoding(NamedTuple):
    """How a file's text was stored."""

    name: str
    has_mark: bool
    example: str  # a word that depends on the code page; empty for Unicode and ASCII

    @property
    def is_wide(self) -> bool:
        return self.name.startswith(("utf-16", "utf-32"))

    def record_in(self, table: Table, given: str | None) -> Table:
        """Put the encoding in the table's dialect and, if it is a code page that was not given, its notes."""
        if table.dialect is not None:
            # Output is UTF-8, which Excel recognises only by its mark.
            marked = self.has_mark or bool(self.example) or self.is_wide
            table = replace(table, dialect=replace(table.dialect, byte_order_mark=marked))
        if given or not self.example:
            return table
        note = (
            f"The text was read as Windows-1252, as in {self.example!r}. "
            f"If that is garbled, give {option('encoding')}, such as cp1250, cp1251 or gb18030."
        )
        return replace(table, notes=(*table.notes, note))


def to_utf8(data: bytes, source: str, given: str | None) -> tuple[bytes, Encoding]:
    """Recode text as UTF-8 with no byte-order mark."""
    import chardet

    is_ascii = data.isascii()
    sample = data[:ASCII_SAMPLE_BYTES] if is_ascii else data  # more ASCII would tell nothing new
    name = (
        given
        or chardet.detect(
            sample, max_bytes=len(data) + 1, include_encodings=ENCODINGS, no_match_encoding=None
        )["encoding"]
    )
    if name is None or (not given and codecs.lookup(name).name == "cp1252" and NOT_WESTERN.search(data)):
        raise InputError(
            f"{source} is not text in Unicode or Windows-1252. Give its {option('encoding')}, "
            "such as cp1250, cp1251, cp932 or gb18030, or save it as CSV UTF-8, xlsx or Parquet."
        )
    if name == "ascii" and is_ascii:  # it is UTF-8 already, which spares two copies
        return data, Encoding(name, False, "")
    try:
        text, name = data.decode(name).removeprefix("\ufeff").encode(), codecs.lookup(name).name
    except LookupError:
        raise InputError(f"{option('encoding', name)} is unknown. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        raise InputError(f"{source} is not {name} text ({error}). Give its {option('encoding')}.") from None
    example = "" if name.startswith("utf") or is_ascii else _find_example(data, name)
    return text, Encoding(name, data.startswith(codecs.BOM_UTF8), example)


def _find_example(data: bytes, name: str) -> str:
    first = int((np.frombuffer(data, np.uint8) > 127).argmax())
    word = EXAMPLE.search(data, max(first - 12, 0))
    return word[0].decode(name, "replace") if word else ""
