"""`centroidal lesson`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from centroidal.cli import options
from centroidal.cli.terminal import progress, say, warn
from centroidal.core.errors import InputError


def lesson(
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="A table. Without one, the built-in examples are shown.")
    ] = None,
    k: Annotated[int, Option("-k", "--clusters", metavar="N", help="Clusters, from 2 to 9.")] = 3,
    out: Annotated[Path, Option(metavar="FILE", help="A page (.html) or an animation (.gif).")] = Path(
        "lesson.html"
    ),
    lang: Annotated[Literal["en", "pt"], Option(help="English or Brazilian Portuguese.")] = "en",
    example: Annotated[
        str | None, Option(metavar="NAME", help="Only this example: groups, scales, rings or outliers.")
    ] = None,
    seed: options.Seed = options.DEFAULT_SEED,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    missing: options.Missing = None,
    log: options.Log = None,
    no_scale: options.NoScale = False,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    header_row: options.HeaderRow = None,
) -> None:
    """Replay k-means step by step, as a page or an animation."""
    from centroidal.io.table import ReadOptions
    from centroidal.lesson.document import check_request, write_lesson
    from centroidal.lesson.subjects import built_in, from_table
    from centroidal.lesson.texts import Texts
    from centroidal.tables.columns.options import ColumnOptions
    from centroidal.tables.planning import plan_columns
    from centroidal.tables.source import Source

    texts = Texts(lang)
    check_request(out, data, k)
    if data is None:
        subjects = built_in(example, k, seed, texts)
    elif example is not None:
        raise InputError("A lesson shows either a table or an --example. Leave out one of them.")
    else:
        source = Source(data, ReadOptions(sheet, separator, decimal, encoding, header, header_row))
        handling = ColumnOptions(
            columns or (),
            ignore or (),
            log=log or (),
            missing=missing or (),
            scale=not no_scale,
            all_as_is=True,
            numbers_only=True,
        )
        prepared = plan_columns(source, handling)
        for note in prepared.notes:
            warn(note, "note")
        subjects = [from_table(Path(source.name).name, prepared, k, seed, texts)]
    with progress() as step:
        step("Recording the lesson")
        write_lesson(out, subjects, k, seed, texts)
    say(f"Wrote {out}")
