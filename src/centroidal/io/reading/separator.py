"""Finds what separates the cells of a text table. " " stands for any run of spaces and tabs."""

import re

import polars as pl

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.reading import spelling

SEPARATORS = ",;\t|"
#: The separator is judged from the top of the file: enough to get past any prose, little enough to be quick.
SNIFF_LINES, SNIFF_BYTES = 400, 2**18
#: CleverCSV is shown this many lines from each end of the top.
COMPARED_LINES = 20
#: CleverCSV takes time in the square of a word's length, and its start tells as much.
LONG_WORD = re.compile(r"(\w{40})\w+")
#: A cell in quotes or brackets, inside which nothing separates. The last may be cut off.
ENCLOSED = re.compile(r'(?<![^\s,;|])(?:"(?:[^"]|"")*+(?:"(?![^\s,;|])|\Z)|\[[-+\s,.0-9eE]*+\])')
NUMBER = r"[-+]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
LONE_NUMBER = re.compile(rf"(?<!\S){NUMBER}(?!\S)")
SPACED_NUMBERS = re.compile(rf"(?<!\S){NUMBER} +{NUMBER}(?!\S)")
DECIMAL_COMMA = re.compile(r"(?<!\S)[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?(?!\S)")


def find_separator(data: bytes, source: str) -> str:
    """Judge by the lower lines of the top, which are the table's even if there is prose above it."""
    top = data[:SNIFF_BYTES].replace(b"\0", b"").decode(errors="ignore")
    lines = [line for line in ENCLOSED.sub('"x"', top).split("\n") if line.strip()][:SNIFF_LINES]
    lower = lines[len(lines) // 2 :]
    common = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in lower) > len(lower)]
    if _is_spaced(lines, lower, common):
        return " "
    if "\t" in common and not re.search(r"[,;|]\t", lower[0]):  # no text has a tab on most lines
        return "\t"
    if len(common) == 1:
        return common[0]
    from clevercsv import Detector

    if common:
        lines = [line for line in lines if any(mark in line for mark in common)]
    del lines[COMPARED_LINES:-COMPARED_LINES]
    dialect = Detector().detect(LONG_WORD.sub(r"\1", "\n".join(lines)), delimiters=common or list(SEPARATORS))
    if dialect is None:
        raise InputError(f"{source}: it is unclear what separates the columns. Give {option('separator')}.")
    return dialect.delimiter or ","  # a single column has none


def _is_spaced(lines: list[str], lower: list[str], common: list[str]) -> bool:
    """Tell whether white space separates the cells. `common` are the separators that most lines have."""
    if "\t" in common and len({len(line.split()) for line in lines}) > 1:
        return False
    if "\t" in common:  # tabs in some places and spaces in others
        return common == ["\t"] and any(map(SPACED_NUMBERS.search, lines))
    if common == [","]:
        has_decimal_commas = (2 <= len(DECIMAL_COMMA.findall(line)) == line.count(",") for line in lower)
        return 2 * sum(has_decimal_commas) > len(lower)
    spaced = [line for line in lower if len(line.split()) > 1 and (LONE_NUMBER.search(line) or '"x"' in line)]
    if common or 2 * len(spaced) <= len(lower):
        return False
    # "1 200" and "12 €" are one column of amounts, if one name is above them.
    is_amount = spelling.looks_numeric(spelling.tidy(pl.Series(lines)))
    if not is_amount.tail(len(lower)).all():
        return True
    return len(lines[0].split()) > 1 and all(re.fullmatch(r"[0-9\s]+", line) for line in lower)
