"""Options that several commands share. Annotate a parameter with one: `sheet: Sheet = None`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

#: The same file gives the same result unless `--seed` is given.
DEFAULT_SEED = 0

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="CSV or TSV (- for standard input), a workbook, Parquet, JSON Lines, .npy, a folder or a glob.",
    ),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Threads. Default: every core available.")]
Device = Annotated[
    str, Option(metavar="NAME", help="Where to compute: cpu, or a GPU such as cuda or cuda:1.")
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE", help="Stream data that needs more, such as 2GB. Default: a quarter of what is free."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object, and nothing else.")]
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the table with each row's cluster and distance."),
]

# Reading, in the order of the fields of `ReadOptions`.
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
Separator = Annotated[
    str | None, Option(metavar="CHAR", help="What separates the cells, such as ';' or tab.")
]
Decimal = Annotated[Literal[".", ","] | None, Option(metavar="MARK", help="The decimal mark: '.' or ','.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as cp1252.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether a row names the columns.")]
HeaderRow = Annotated[
    int | None, Option(min=1, metavar="N", help="The row that names the columns, counting from 1.")
]

# Columns. A list is repeated, or separated by commas.
Columns = Annotated[list[str] | None, Option(metavar="A,B", help="Use exactly these columns.")]
Ignore = Annotated[list[str] | None, Option(metavar="A,B", help="Leave these columns out.")]
Describe = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Show these columns, such as outcomes, but do not cluster by them."),
]
AsIs = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Only standardise these columns (or all), with no automatic choice."),
]
Missing = Annotated[
    list[str] | None,
    Option(metavar="CODES", help="Read these as missing: 99,refused or, for one column, age=0."),
]
Weight = Annotated[str | None, Option(metavar="NAME", help="The column that says how much each row counts.")]
Log = Annotated[list[str] | None, Option(metavar="A,B", help="Put these columns on a log scale.")]
NoScale = Annotated[bool, Option("--no-scale", help="Plain k-means on the numbers as they are.")]
