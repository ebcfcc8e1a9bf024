"""Tells a file's format from its first bytes. Downloads and exports often have the wrong name."""

import gzip
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.errors import parsing
from centroidal.io.table import ReadOptions

GZIP_MAGIC = b"\x1f\x8b"
#: Enough to get past the comments at the top of an ARFF file.
HEAD_BYTES = 2**17
BINARY_FORMATS = {
    "parquet": re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]"),
    "npy": re.compile(rb"\x93NUMPY"),
    "workbook": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
}
TEXT_FORMATS = {
    "json": re.compile(rb'[\s\[]*+\{\s*["}]'),
    "arff": re.compile(rb"(?:\s*+%[^\r\n]*+)*+\s*@relation\s", re.IGNORECASE),
}
UNREAD_FORMATS = {
    "a web page or XML": re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*+<(?:\?xml|!doctype|html|head>|meta |table)"),
    "a PDF document": re.compile(rb"%PDF-"),
    "an Arrow file": re.compile(rb"ARROW1\0"),
    "an SQLite database": re.compile(rb"SQLite format 3\0"),
    "an SPSS or Stata file": re.compile(rb"\$FL[23]@|<stata_dta>"),
    "an HDF5 file": re.compile(rb"\x89HDF"),
    "compressed, but not by gzip": re.compile(rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a"),
}
LAYOUT = ("separator", "header", "header_row")
OPTIONS_WITHOUT_USE = {
    "text": ("sheet",),
    "workbook": ("separator", "encoding"),
    "json": ("sheet", *LAYOUT),
    "arff": ("sheet", *LAYOUT, "decimal"),
    "parquet": ("sheet", *LAYOUT, "encoding"),
    "npy": ("sheet", *LAYOUT, "encoding", "decimal"),
}
FORMAT_NAMES = {
    "workbook": "a workbook",
    "json": "JSON",
    "arff": "ARFF",
    "parquet": "Parquet",
    "npy": "a matrix",
}


def sniff(data: bytes, name: str) -> str:
    """Find the format of unpacked bytes: a key of `OPTIONS_WITHOUT_USE`."""
    head = data[:HEAD_BYTES]
    for kind, signature in BINARY_FORMATS.items():
        if signature.match(head):
            return kind
    for description, signature in UNREAD_FORMATS.items():
        if signature.match(head):
            raise InputError(f"{name} is {description}. Save its table as CSV, xlsx or Parquet.")
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")  # the ASCII in any form of Unicode
    return next((kind for kind, start in TEXT_FORMATS.items() if start.match(text)), "text")


def sniff_file(path: Path) -> tuple[str, bool]:
    """Find a file's format, and whether it is gzipped."""
    with reading(path), path.open("rb") as file:
        gzipped = file.peek().startswith(GZIP_MAGIC)
        with unpacking(path):
            head = (gzip.GzipFile(fileobj=file) if gzipped else file).read(HEAD_BYTES)
    return sniff(head, str(path)), gzipped


def check_options(name: str, kind: str, options: ReadOptions) -> None:
    """Refuse an option that has no meaning for the format."""
    for unused in OPTIONS_WITHOUT_USE[kind]:
        if (value := getattr(options, unused)) is not None:
            raise InputError(
                f"{option(unused, False if value is False else None)} has no meaning for {name}, "
                f"which is {FORMAT_NAMES.get(kind, kind)}. Leave it out."
            )


@contextmanager
def reading(name: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None


def unpacking(name: str | Path) -> AbstractContextManager[None]:
    return parsing(f"{name} is damaged or cut short", "Copy or export it again.")
