"""`centroidal fit`."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Context, Option

from centroidal.cli import options as shared
from centroidal.cli.terminal import progress, warn
from centroidal.core import methods

if TYPE_CHECKING:
    from centroidal.io.table import ReadOptions
    from centroidal.tables.checkpoint import Checkpoint
    from centroidal.tables.source import Source

Clusters = Annotated[
    str | None,
    Option("-k", "--clusters", metavar="N", help="How many, or a range such as 3-6. Default: from 2 to 20."),
]
ModelOut = Annotated[Path | None, Option(metavar="FILE", help="Save the model, for `centroidal predict`.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report of the clusters.")]
Method = Annotated[methods.MethodName, Option(help="The kind of k-means.")]
Effort = Annotated[methods.Effort, Option(help="How hard to look for a low cost.")]
Metric = Annotated[methods.Metric, Option(help="Cosine clusters the rows' directions.")]
SizeMin = Annotated[int | None, Option(min=0, metavar="N", help="The fewest rows in a cluster.")]
SizeMax = Annotated[int | None, Option(min=1, metavar="N", help="The most rows in a cluster.")]
Init = Annotated[
    str | None,
    Option(metavar="START", help="k-means++ (the default), random, or a model file to start from."),
]
Starts = Annotated[int | None, Option(min=1, metavar="N", help="Starts to run. The best is kept.")]
MaxIter = Annotated[int | None, Option(min=1, metavar="N", help="The most iterations of a start.")]
Tol = Annotated[float | None, Option(min=0, metavar="X", help="Stop once the centres move this little.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Fit on this Dask cluster, or on a new one here: local.")
]


def parse_clusters(text: str | None) -> int | range | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,18})(?:(?:-|–|\.\.)(\d{1,18}))?", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise BadParameter(
            f"{text!r} is neither a number from 1 up nor a range such as 3-6.", param_hint="'-k'"
        )
    low, high = int(match[1]), int(match[2] or match[1])
    return low if low == high else range(low, high + 1)


def resume_command(context: Context, checkpoint: Path) -> str:
    """The command that was given, with the checkpoint as its one start."""
    words = ["centroidal", "fit"]
    for parameter in context.command.params:
        value = context.params.get(str(parameter.name))
        if value is None or value == parameter.default or parameter.name in ("init", "n_init"):
            continue
        if parameter.name == "data":
            words.append(value)
        elif isinstance(value, bool):
            words.append(parameter.opts[0] if value else parameter.secondary_opts[0])
        else:
            for one in value if isinstance(value, list | tuple) else [value]:
                words += [parameter.opts[0], str(one)]
    words += ["--init", str(checkpoint)]
    if os.name != "nt":
        return shlex.join(words)
    from subprocess import list2cmdline

    return list2cmdline(words)


@contextmanager
def resumable(context: Context, checkpoint: "Checkpoint | None") -> Iterator[None]:
    """Whatever ends the block early, save the checkpoint and say how to go on from it."""
    try:
        yield
    except BaseException:
        if checkpoint and (path := checkpoint.save()):
            command = resume_command(context, path)
            warn(f"The best centres so far are in {path}. To go on from them, run: {command}", "note")
        raise


@contextmanager
def open_source(
    data: str, reading: "ReadOptions", memory: str | None, jobs: int | None, scheduler: str | None
) -> Iterator["Source"]:
    from centroidal.tables.dask_source import DaskSource, connect
    from centroidal.tables.source import Source

    if scheduler:
        with connect(scheduler) as client:
            yield DaskSource(data, reading, memory, client)
    else:
        yield Source(data, reading, memory, jobs)


def fit(
    context: Context,
    data: shared.Data,
    k: Clusters = None,
    out: shared.Out = None,
    model: ModelOut = None,
    report: Report = None,
    as_json: shared.AsJson = False,
    seed: shared.Seed = shared.DEFAULT_SEED,
    columns: shared.Columns = None,
    ignore: shared.Ignore = None,
    describe: shared.Describe = None,
    as_is: shared.AsIs = None,
    missing: shared.Missing = None,
    weight: shared.Weight = None,
    log: shared.Log = None,
    no_scale: shared.NoScale = False,
    method: Method = "kmeans",
    effort: Effort = "auto",
    metric: Metric = "euclidean",
    size_min: SizeMin = None,
    size_max: SizeMax = None,
    init: Init = None,
    n_init: Starts = None,
    max_iter: MaxIter = None,
    tol: Tol = None,
    jobs: shared.Jobs = None,
    memory: shared.Memory = None,
    device: shared.Device = "cpu",
    scheduler: Scheduler = None,
    sheet: shared.Sheet = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    header_row: shared.HeaderRow = None,
) -> None:
    """Cluster the rows of a table, and explain the clusters."""
    from centroidal.cli import summary, summary_json
    from centroidal.io.atomic import check_outputs
    from centroidal.io.reading.files import files_of
    from centroidal.io.table import ReadOptions
    from centroidal.io.writing.write import check_format, check_writable
    from centroidal.tables.checkpoint import Checkpoint
    from centroidal.tables.columns.options import ColumnOptions
    from centroidal.tables.fit import fit_table
    from centroidal.tables.options import FitOptions
    from centroidal.tables.planning import plan_columns

    options = FitOptions(
        parse_clusters(k),
        seed,
        method,
        effort,
        metric,
        size_min,
        size_max,
        init,
        n_init,
        max_iter,
        tol,
        jobs,
        memory,
        device,
    )
    options.check_weight(weight)
    if scheduler and options.gpu:
        raise methods.conflict_error(f"--device {device}", "--scheduler")
    inputs = files_of(data)
    check_outputs([out, model, report], inputs)
    check_outputs([out, report], [options.start_file])  # a fit may go on in the model that it starts from
    if out:
        check_format(out)
    reading = ReadOptions(sheet, separator, decimal, encoding, header, header_row)

    handling = ColumnOptions(
        columns or (),
        ignore or (),
        describe or (),
        as_is or (),
        log or (),
        missing or (),
        weight,
        not no_scale,
    )
    checkpoint = Checkpoint(model, [*inputs, options.start_file, out, report]) if model else None
    with resumable(context, checkpoint), progress() as step, ExitStack() as stack:
        step(f"Reading {data}")
        source = stack.enter_context(open_source(data, reading, memory, jobs, scheduler))
        prepared = plan_columns(source, handling)
        if out:
            check_writable(out, len(prepared.mask), source.first.width)
        result = fit_table(prepared, options, step, checkpoint)
        if checkpoint:
            step(f"Writing {checkpoint.model}")
            result.save(checkpoint.model)
            checkpoint.remove()
        for path, write in ((out, result.write), (report, result.report)):
            if path:
                step(f"Writing {path}")
                write(path)
        step("Describing the clusters")
        lines = [summary_json.of_fit(result)] if as_json else summary.of_fit(result, [out, model, report])
    summary.show(lines, result.warnings)
