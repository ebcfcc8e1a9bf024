"""`centroidal fit`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from centroidal.cli import options as shared
from centroidal.cli.terminal import progress

Clusters = Annotated[
    int | None,
    Option("-k", "--clusters", min=1, metavar="N", help="How many. Default: chosen from the data."),
]
ModelOut = Annotated[Path | None, Option(metavar="FILE", help="Save the model, for `centroidal predict`.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report of the clusters.")]
Method = Annotated[
    Literal["kmeans", "minibatch", "bisecting", "medians"], Option(help="The kind of k-means.")
]
Effort = Annotated[
    Literal["auto", "plain", "fast", "balanced", "best"], Option(help="How hard to look for a low cost.")
]
Metric = Annotated[Literal["euclidean", "cosine"], Option(help="Cosine clusters the rows' directions.")]
SizeMin = Annotated[int | None, Option(min=0, metavar="N", help="The fewest rows in a cluster.")]
SizeMax = Annotated[int | None, Option(min=1, metavar="N", help="The most rows in a cluster.")]
Init = Annotated[
    str | None,
    Option(metavar="START", help="k-means++ (the default), random, or a model file to start from."),
]
Starts = Annotated[int | None, Option(min=1, metavar="N", help="Starts to run. The best is kept.")]
MaxIter = Annotated[int | None, Option(min=1, metavar="N", help="The most rounds for each start.")]
Tol = Annotated[float | None, Option(min=0, metavar="X", help="Stop once the centres move this little.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Fit on this Dask cluster, or on a new one here: local.")
]


def fit(
    data: shared.Data,
    k: Clusters = None,
    out: shared.Out = None,
    model: ModelOut = None,
    report: Report = None,
    as_json: shared.AsJson = False,
    seed: shared.Seed = shared.DEFAULT_SEED,
    columns: shared.Columns = None,
    ignore: shared.Ignore = None,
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
    from centroidal.analysis.columns.plan import ColumnOptions
    from centroidal.analysis.workflow.fit import TableClustering, fit_table
    from centroidal.analysis.workflow.options import FitOptions
    from centroidal.cli import summary, summary_json
    from centroidal.io.atomic import check_outputs
    from centroidal.io.pieces import files_of, read_whole
    from centroidal.io.table import ReadOptions
    from centroidal.io.write import check_format, check_streamable, check_writable

    options = FitOptions(
        k, seed, method, effort, metric, size_min, size_max, init, n_init, max_iter, tol, jobs, memory, device
    )
    check_outputs([out, model, report], files_of(data))
    check_outputs([out, report], [options.start_file])  # a fit may go on in the model that it starts from
    if out:
        check_format(out)
    reading = ReadOptions(sheet, separator, decimal, encoding, header, header_row)

    handling = ColumnOptions(columns or (), ignore or (), weight, log or (), not no_scale)
    with progress() as step:
        if scheduler or shared.is_large(data, memory):
            from centroidal.analysis.large.passes import fit_large

            if out:
                check_streamable(out)
            result: TableClustering = fit_large(data, reading, handling, options, scheduler, step, model)
        else:
            step(f"Reading {data}")
            table = read_whole(data, reading)
            if out:
                check_writable(table, out)
            result = fit_table(table, handling, options, step, model)
        for path, write in ((model, result.save), (out, result.write), (report, result.report)):
            if path:
                step(f"Writing {path}")
                write(path)
        step("Describing the clusters")
        lines = [summary_json.of_fit(result)] if as_json else summary.of_fit(result, [out, model, report])
    summary.show(lines, result.warnings)
