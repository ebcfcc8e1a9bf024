"""Which format a file name stands for."""

from pathlib import Path

FORMATS = {
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".xlsm": "other workbook",
    ".xls": "other workbook",
    ".ods": "other workbook",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".npy": "npy",
    ".arff": "arff",
}


def format_of(path: str | Path) -> tuple[str | None, bool]:
    """The format, or None if it is unknown, and whether the name ends in .gz."""
    name = Path(path).name.lower()
    return FORMATS.get(Path(name.removesuffix(".gz")).suffix), name.endswith(".gz")
