"""Damaged tables and models end in a result that holds together, or in one line that says what is wrong.

`FUZZ_CASES=1000` runs many more cases.
"""

import gzip
import io
import json
import os
import random
import re
import warnings
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from typer.testing import CliRunner

import centroidal
from centroidal.cli.main import app
from centroidal.core.errors import InputError
from centroidal.io.reading import chunks, text_chunks
from centroidal.io.reading.read import read_table

CASES = int(os.environ.get("FUZZ_CASES", 12))
ROWS = np.random.default_rng(0).normal(size=(24, 2)).round(2) + np.arange(24)[:, None] % 3 * 5
TABLE = pl.DataFrame({"x": ROWS[:, 0], "y": ROWS[:, 1] ** 2, "kind": ["north", "süd", "east"] * 8})
ODD_TEXTS = [
    *("", " ", '"', '""', "'", ",", ";", "\t", "\n", "\r", "\0", "\ufeff", "\\", "*", "^x$", "x", "Total"),
    *(
        "NA",
        "inf",
        "1e308",
        "-1e308",
        "1e999",
        "1e-320",
        "1e200",
        "9" * 400,
        "1,5",
        "1.234,5",
        "(",
        "5%",
        "$",
    ),
    *("٣", "½", "=1+1", "2024-02-30", "true", "é" * 3000, "," * 3000, "\x1b[2J", "cluster", "column_1"),
    *("#", "# x", "%", "Subtotal", "Average", "Max", "Response", "[1, 2]", "[1 2 ... 3]", "{1,", "2019", "0"),
]
ODD_VALUES = [
    *(None, True, 0, -1, 1, 2, 2**31, 2**63, 10**30, 10**400, 0.5, 1e-320, 1e308, -1e308, np.nan, np.inf),
    *(
        "",
        "x",
        "*",
        "^x$",
        "\ud800",
        "\0",
        "1.5",
        "number",
        "category",
        "embedding",
        "matrix",
        "weight",
        "cosine",
    ),
    *([], [[]], [1], [1, 2], [1, "a"], [None], ["a", "a", "A"], [[1], 2], {}, {"a": 1}, {"a": {}}, [{}]),
]
ODD_NUMBERS = ["0", "-1", "2", "99", "65536", "1048576", "4294967295", "9" * 20, "1e999", "NaN", ""]
DTYPES = ["?", "i1", "u1", ">i4", "u8", "f2", "f4", ">f8", "g", "c8", "U4", "M8[s]", "O", "f4,f4"]


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def npy(array):
    return saved(lambda file: np.save(file, array))


def workbook(rows):
    def write(file):
        with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)

    return saved(write)


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)

    return saved(write)


def mutated(data, rng):
    """Cut short, or with a few bytes changed, dropped or repeated, or with another number in it."""
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 4, 40])
        start, end = rng.choice([found.span() for found in re.finditer(rb"\d+", data)] or [(0, 0)])
        data = rng.choice(
            [
                data[:at],
                data[:at] + data[at + length :],
                data[:at] + data[at : at + length] + data[at:],
                data[:at] + b"\xff" * length + data[at + length :],
                *[data[:at] + rng.randbytes(length) + data[at + length :]] * 2,
                *[data[:start] + rng.choice(ODD_NUMBERS).encode() + data[end:]] * 2,
            ]
        )
    return data


def with_odd_cells(rng, odd):
    """The header and some rows, with a few cells or a whole column replaced."""
    rows = [TABLE.columns, *map(list, TABLE.head(rng.choice([1, 2, 3, 24, 24, 24])).rows())]
    for _ in range(rng.choice([1, 2, 6])):
        column, value = rng.randrange(3), rng.choice(odd)
        for row in rng.choice([rows[:1], rows[1:], *[[rng.choice(rows)]] * 4]):
            row[column] = value
    return rows


def odd_text(rng):
    separator = rng.choice(",;\t| ")
    text = rng.choice(["\n", "\r\n", "\r"]).join(
        separator.join(map(str, row)) for row in with_odd_cells(rng, ODD_TEXTS)
    )
    return text.encode(rng.choice(["utf-8", "utf-8", "utf-16", "cp1252"]), "replace")


def odd_json(rng):
    names, *rows = with_odd_cells(rng, ODD_VALUES)
    return "\n".join(json.dumps(dict(zip(map(str, names), row, strict=True))) for row in rows).encode()


def odd_sheet_xml(rng):
    members = members_of(CLEAN["xlsx"])
    name = rng.choice([*members, *["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"] * 8])
    return zipped(members | {name: mutated(members[name], rng)})


def odd_parquet(rng):
    x = pl.col("x")
    whole = x.cast(pl.Int64)
    columns = [
        *(
            x.cast(kind, strict=False)
            for kind in (pl.Float16, pl.Float32, pl.Decimal(38, 9), pl.UInt8, pl.Int128)
        ),
        *(
            whole.cast(kind, strict=False)
            for kind in (pl.Date, pl.Time, pl.Duration, pl.Datetime("ns", "UTC"))
        ),
        *(x.cast(pl.String).cast(kind) for kind in (pl.Binary, pl.Categorical)),
        *(x > 3, x * 1e307, x * 1e-310, x / 0, x * np.nan, whole * 2**59, pl.lit(None), pl.struct(x)),
        *((whole * 10**8).cast(pl.Date), (whole * 10**17).cast(pl.Datetime("ms"))),
        *(pl.concat_list(x, x), pl.concat_arr(x, x), pl.concat_list(x, None), pl.concat_list(x).list.head(0)),
        *(
            pl.concat_list(x, x).cast(pl.List(kind), strict=False)
            for kind in (pl.Decimal(9, 2), pl.Int128, pl.String)
        ),
    ]
    frame = TABLE.head(rng.choice([0, 1, 24, 24, 24, 24])).with_columns(
        rng.choice(columns).alias(rng.choice(["x", "y", "kind", "z", "", "cluster"]))
    )
    return saved(frame.write_parquet)


def odd_array(array, rng):
    """Of another type or shape, or with one extreme value."""
    extreme = array.copy()
    with warnings.catch_warnings(action="ignore"):
        value = rng.choice([0, -1, 1, 2, 3, 2**31, 2**62, 1e-320, 1e139, 1e300, np.nan, np.inf])
        extreme.flat[rng.choice([rng.randrange(array.size), slice(None)])] = np.array(value).astype(
            array.dtype
        )
        shapes = [
            array[:0],
            array[:1],
            array[1:],
            array.T,
            array[None],
            array.ravel(),
            array.flat[0],
            array[::-1],
        ]
        return rng.choice([extreme, extreme, rng.choice(shapes), array.astype(rng.choice(DTYPES))])


CLEAN = {
    "csv": TABLE.write_csv().encode(),
    "tsv": TABLE.write_csv(separator="\t").encode("utf-16"),
    "csv.gz": gzip.compress(TABLE.write_csv().encode(), mtime=0),
    "r.txt": b"# plants\n" + TABLE.to_pandas().to_csv(sep=" ", index_label=False).encode(),
    "survey.csv": b"size,,kind\nx,y,Response\n"
    + TABLE.write_csv(include_header=False).encode()
    + b"Total,1,",
    "vectors.csv": TABLE.with_columns(x=pl.format("[{} {}]", "x", "y")).write_csv().encode(),
    "arff": b"@relation r\n@attribute x real\n@attribute y real\n@attribute kind {north,east}\n@data\n"
    + TABLE.write_csv(include_header=False).encode(),
    "jsonl": TABLE.write_ndjson().encode(),
    "xlsx": workbook([TABLE.columns, *TABLE.rows()]),
    "parquet": saved(TABLE.write_parquet),
    "plain.parquet": saved(lambda file: TABLE.write_parquet(file, compression="uncompressed")),
    "npy": npy(ROWS),
}
TABLES = {
    **{f"mutated.{end}": lambda rng, data=data: mutated(data, rng) for end, data in CLEAN.items()},
    "odd.csv": odd_text,
    "odd.jsonl": odd_json,
    "odd.xlsx": lambda rng: workbook(with_odd_cells(rng, [*ODD_TEXTS, None, True, 1e308, np.nan])),
    "inside.xlsx": odd_sheet_xml,
    "odd.parquet": odd_parquet,
    "odd.npy": lambda rng: npy(odd_array(ROWS, rng)),
}


def odd_header(members, rng):
    """One value, at any depth, is replaced or removed."""
    header = json.loads(np.load(io.BytesIO(members["header.npy"])).tobytes())

    def places(node):
        keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
        return [place for key in keys for place in [(node, key), *places(node[key])]]

    node, key = rng.choice(places(header))
    node[key] = rng.choice(ODD_VALUES)
    if rng.random() < 0.1:
        del node[key]
    return zipped(members | {"header.npy": npy(np.frombuffer(json.dumps(header).encode(), np.uint8))})


def odd_member(members, rng):
    name = rng.choice(list(members))
    data = members.pop(name)
    changes = [{}, {name: mutated(data, rng)}, *[{name: npy(odd_array(np.load(io.BytesIO(data)), rng))}] * 4]
    return zipped(members | rng.choice(changes))


MODELS = {
    "header": odd_header,
    "member": odd_member,
    "bytes": lambda members, rng: mutated(zipped(members), rng),
}


def save_models(folder):
    """A table's model and an estimator's for each method, by the data that they predict."""
    TABLE.write_csv(folder / "table.csv")
    np.save(folder / "rows.npy", ROWS)
    for method in ("kmeans", "minibatch", "bisecting", "medians"):
        result = centroidal.cluster_table(TABLE, 3, columns=TABLE.columns, log=["y"], method=method)
        result.save(folder / f"table-{method}.npz")
    for name in ("KMeans", "MiniBatchKMeans", "BisectingKMeans", "KMedians"):
        getattr(centroidal, name)(3, random_state=0).fit(ROWS).save(folder / f"rows-{name}.npz")
    centroidal.KMeans(3, metric="cosine", init=ROWS[:3]).fit(TABLE["x", "y"]).save(folder / "table-frame.npz")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    save_models(folder)
    return folder


def run(*arguments):
    """An `InputError` is what `main` prints as one line. Warnings would be printed with their source."""
    with warnings.catch_warnings(action="error"):
        try:
            ran = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        except InputError as error:
            assert "\n" not in str(error)
            return
    result = json.loads(ran.stdout, parse_constant=pytest.fail)
    assert sum(result["sizes"]) == result["rows_clustered"] <= result["rows"]
    assert len(result["sizes"]) == result["k"]


def check_table(kind, seed, folder):
    # A new name each time: a refusal's traceback may still map the last file, which locks it on Windows.
    rng, path = random.Random(f"{kind} {seed}"), folder / f"{seed}.{kind}"
    path.write_bytes(TABLES[kind](rng))
    ending = rng.choice(["csv", "parquet", "jsonl", "xlsx"])
    flags = ["--out", folder / f"out.{ending}", *rng.choice([[], [], ["--memory", "1"]])]
    run("fit", path, "-k", 2, *flags)
    run("predict", folder / ("rows-KMeans.npz" if "npy" in kind else "table-kmeans.npz"), path, *flags)


def check_model(kind, seed, folder):
    rng, path = random.Random(f"{kind} {seed}"), folder / "damaged.npz"
    source = rng.choice(sorted(folder.glob("*-*.npz")))
    path.write_bytes(MODELS[kind](members_of(source.read_bytes()), rng))
    data = folder / ("rows.npy" if source.name.startswith("rows") else "table.csv")
    run("predict", path, data)
    run(
        "fit",
        data,
        "--init",
        path,
        *(["--columns", "x,y,kind"] * ("table-" in source.name and "frame" not in source.name)),
    )
    try:
        model = centroidal.load(path)
    except InputError as error:
        assert path.name in str(error)
        return
    with warnings.catch_warnings(action="ignore"):
        try:
            labels = model.predict(data)
            if hasattr(model, "partial_fit"):
                assert np.isfinite(model.partial_fit(ROWS).cluster_centers_).all()
        except ValueError as error:
            assert isinstance(error, InputError) or "features" in str(error)
        else:
            assert 0 <= labels.min() <= labels.max() < len(model.cluster_centers_)


@pytest.mark.parametrize("kind", TABLES)
def test_a_damaged_table_is_clustered_or_refused(kind, folder):
    for seed in range(CASES):
        check_table(kind, seed, folder)


@pytest.mark.parametrize("kind", MODELS)
def test_a_damaged_model_predicts_or_is_refused(kind, folder):
    for seed in range(3 * CASES):
        check_model(kind, seed, folder)


@pytest.mark.parametrize("seed", range(CASES // 2))
def test_chunks_of_a_damaged_file_hold_the_cells_of_the_whole(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(text_chunks, "SNIFF_BYTES", 1000)
    rng, path = random.Random(seed), tmp_path / "long.csv"
    rows = TABLE.write_csv(include_header=False).encode()
    tail = rng.choice([mutated(rows, rng), rows.replace(b"east", rng.choice(ODD_TEXTS).encode(), 2)])
    path.write_bytes(CLEAN["csv"] + rows * 18 + tail + rows * rng.randrange(3))
    options = centroidal.ReadOptions(encoding="utf-8")
    try:
        parts = [read() for read in chunks.FileChunks(path, options, rng.choice([50, 700]))]
    except InputError as error:
        assert path.name in str(error)
        with pytest.raises(InputError):
            read_table(path, options)
    else:
        assert pl.concat(part.cells for part in parts).equals(read_table(path, options).cells)


def test_a_workbook_cannot_claim_more_text_than_it_holds(tmp_path):
    members, name = members_of(CLEAN["xlsx"]), "xl/sharedStrings.xml"
    members[name] = members[name].replace(b'uniqueCount="', b'uniqueCount="99999999999')
    (tmp_path / "a.xlsx").write_bytes(zipped(members))
    with pytest.raises(InputError, match=r"a\.xlsx.*claims more text"):
        centroidal.cluster_table(tmp_path / "a.xlsx", 2)
