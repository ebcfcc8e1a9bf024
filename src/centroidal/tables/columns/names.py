"""Matches the column names that a user or a model gives to those of a table."""

import re
import unicodedata
from collections.abc import Sequence

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.table import NAME_CHARACTERS, Table

NAMES_SHOWN = 30


def name_words(name: str) -> list[str]:
    """The lower-case words of "CustomerID", "customer_id" or "Customer ID"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+|#", spaced.casefold())


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def find_columns(table: Table, wanted: Sequence[str], asker: str) -> list[str]:
    """The table's name for each one wanted. Case, spaces and underscores count only to tell two apart."""
    names = table.cells.columns
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(_key(name), []).append(name)
    exact = set(names).intersection(wanted)
    matches = [
        [name] if name in exact else [other for other in alike.get(_key(name), []) if other not in exact]
        for name in wanted
    ]
    missing = [name for name, found in zip(wanted, matches, strict=True) if len(found) != 1]
    if missing:
        raise InputError(
            f"{table.name} has no column {quote_names(missing)}, which {asker} names. "
            f"Its columns are {quote_names(names)}."
        )
    return [found[0] for found in matches]


def find_listed(table: Table, entries: Sequence[str], parameter: str) -> list[str]:
    """The columns in a list option. An entry is split at its commas, unless it is a column's whole name."""
    flag = option(parameter)
    known, wanted = set(table.cells.columns), []
    for entry in entries:
        parts = [entry] if entry in known else [part.strip() for part in entry.split(",") if part.strip()]
        if not parts:
            raise InputError(f"{flag} names no column. Give a name, or leave the option out.")
        wanted += parts
    return find_columns(table, wanted, flag)


def quote_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(repr(name[:NAME_CHARACTERS]) for name in names[:NAMES_SHOWN]) + more
