"""`centroidal predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from centroidal.cli import options as shared
from centroidal.cli.terminal import progress

ModelIn = Annotated[Path, Argument(metavar="MODEL", help="A file written by `fit --model` or `save`.")]


def predict(
    model: ModelIn,
    data: shared.Data,
    out: shared.Out = None,
    as_json: shared.AsJson = False,
    jobs: shared.Jobs = None,
    memory: shared.Memory = None,
    device: shared.Device = "cpu",
    sheet: shared.Sheet = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    header: shared.Header = None,
    header_row: shared.HeaderRow = None,
) -> None:
    """Put the rows of a table into the clusters of a saved model."""
    from centroidal.cli import summary, summary_json
    from centroidal.io.atomic import check_outputs
    from centroidal.io.reading.files import files_of
    from centroidal.io.table import ReadOptions
    from centroidal.io.writing.write import check_format
    from centroidal.tables.model import TableModel

    check_outputs([out], [model, *files_of(data)])
    if out:
        check_format(out)
    fitted = TableModel.load(model)
    reading = ReadOptions(sheet, separator, decimal, encoding, header, header_row)
    with progress() as step:
        step(f"Reading {data}")
        result = fitted.assign(data, reading=reading, n_jobs=jobs, device=device, memory=memory)
        if out:
            step(f"Writing {out}")
            result.write(out)
    lines = [summary_json.of_prediction(result)] if as_json else summary.of_prediction(result, out)
    summary.show(lines, result.warnings)
