"""The user's say in what is done with each column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from centroidal.core.errors import InputError
from centroidal.core.options import option
from centroidal.io.table import Table
from centroidal.tables.columns.base import Treatment
from centroidal.tables.columns.names import find_columns, find_listed

#: In `as_is`, this stands for every column that is used, unless one has it for its name.
ALL = "all"


@dataclass(frozen=True)
class ColumnOptions:
    """The column options of `cluster_table` and of the command."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    describe: Sequence[str] = ()
    as_is: Sequence[str] = ()
    log: Sequence[str] = ()
    missing: Sequence[str] = ()
    weight: str | None = None
    scale: bool = True
    all_as_is: bool = False
    numbers_only: bool = False  # whether categories are left to describe, as they are without `scale`

    def refuse_for_matrix(self, source: str) -> None:
        for name in ("columns", "ignore", "describe", "log", "missing", "weight"):
            if getattr(self, name) not in (None, (), []):
                raise InputError(
                    f"{source} is a matrix, which is used as it is. {option(name)} is for tables."
                )

    def resolve(self, table: Table) -> ColumnOptions:
        """Replace the names as they were typed with the table's own."""
        all_as_is = self.all_as_is or (list(self.as_is) == [ALL] and ALL not in table.cells.columns)
        columns, ignore, describe, log = (
            find_listed(table, getattr(self, name), name) for name in ("columns", "ignore", "describe", "log")
        )
        as_is = [] if all_as_is else find_listed(table, self.as_is, "as_is")
        weight = find_columns(table, [] if self.weight is None else [self.weight], option("weight"))
        given = Counter([*{*columns, *as_is}, *set(ignore), *set(describe), *weight])
        if twice := sorted(name for name, options_naming in given.items() if options_naming > 1):
            raise InputError(
                f"{twice[0]!r} can be in only one of {option('columns')} (or {option('as_is')}), "
                f"{option('ignore')}, {option('describe')} and {option('weight')}."
            )
        resolved = replace(self, columns=columns, ignore=ignore, describe=describe, as_is=as_is, log=log)
        return replace(resolved, weight=weight[0] if weight else None, all_as_is=all_as_is)

    def missing_codes(self, table: Table) -> dict[str, tuple[str, ...]]:
        """List each column's codes. "age=0" is for one column, and "99" for all but the weights."""
        codes: dict[str, tuple[str, ...]] = {}
        for entry in self.missing:
            for part in entry.split(","):
                column, _, code = (word.strip() for word in part.rpartition("="))
                if not code:
                    raise InputError(f"{option('missing')} takes codes such as 99 or age=0, not {entry!r}.")
                everywhere = [name for name in table.cells.columns if name != self.weight]
                for name in find_columns(table, [column], option("missing")) if column else everywhere:
                    codes[name] = (*codes.get(name, ()), code)
        return codes

    @property
    def takes_categories(self) -> bool:
        return self.scale and not self.numbers_only

    def asks_for(self, name: str) -> bool:
        """Tell whether the user has named a column as one to use."""
        return name in self.columns or name in self.as_is

    def treatment(self, name: str) -> Treatment:
        automatic = self.scale and not self.all_as_is and name not in self.as_is
        return Treatment(self.scale, automatic, name in self.log)
