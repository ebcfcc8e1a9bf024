"""The memory budget changes no result, and a table in many chunks is read as one."""

import gzip
import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from centroidal import cluster_table
from centroidal.cli.main import app
from centroidal.core.errors import InputError
from centroidal.io.reading import chunks, text_chunks
from centroidal.io.reading.read import read_table
from centroidal.tables import fit
from centroidal.tables.planning import plan_columns
from centroidal.tables.source import Source

ROWS = 1200
XY = pl.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 2)).round(3), schema=["x", "y"])
STREAMED, WHOLE = "1kB", "2GB"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(text_chunks, "SNIFF_BYTES", 2000)
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()


def run(line):
    return CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False).stdout


def random_table(rng):
    """Sorted by group, so that no chunk is like the whole, with gaps and with columns of every role."""
    group = np.sort(rng.integers(3, size=ROWS))

    def with_gaps(values):
        return pl.Series(values).scatter(np.flatnonzero(rng.random(ROWS) < rng.choice([0, 0.1])), None)

    optional = {
        "n": np.arange(ROWS),
        "step": np.arange(ROWS) % 600,
        "rare": (np.arange(ROWS) == ROWS - 1) * 2.5,
        "member": with_gaps(rng.integers(2, size=ROWS)),
        "price": with_gaps([f"${value:.2f}" for value in rng.random(ROWS) + group]),
        "code": [f"{number % 40:03}" for number in range(ROWS)],
        "note": with_gaps([f'line one\nand "line" {number} of it' for number in range(ROWS)]),
        "day": [f"2024-01-{number % 28 + 1:02}" for number in range(ROWS)],
    }
    return pl.DataFrame(
        {
            "x": with_gaps((rng.normal(size=ROWS) + 6 * group).round(3)),
            "y": with_gaps(rng.lognormal(group).round(3)),
            "site": with_gaps(np.array(["north", "South", "south."])[group]),
            "w": rng.integers(9, size=ROWS) / 10,
        }
        | {str(name): optional[name] for name in rng.choice(list(optional), 4, replace=False)}
    )


def save(table, kind):
    if kind == "folder":
        for number, part in enumerate(table.iter_slices(500)):
            part.write_parquet(f"parts/{number}.parquet")
        return "parts"
    if kind == "parquet":
        table.write_parquet("t.parquet")
    else:
        text = table.write_csv().encode()
        Path(f"t.{kind}").write_bytes(gzip.compress(text) if kind == "csv.gz" else text)
    return f"t.{kind}"


FLAGS = ["-k 3", "", "-k 4 --weight w --log y", "-k 2 --columns x,site --weight w", "-k 3 --method bisecting"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("CENTROIDAL_CASES", 5))))
def test_the_budget_changes_no_output(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", int(rng.integers(10_000, 20_000)))
    data = save(random_table(rng), ["csv", "parquet", "csv.gz", "folder"][seed % 4])
    assert len(list(chunks.FileChunks(data))) > 1
    flags, out = FLAGS[seed % len(FLAGS)], f"out.{rng.choice(['csv', 'parquet', 'jsonl', 'npy'])}"

    def outputs(memory):
        fitted = run(f"fit {data} {flags} --out {out} --model m.npz --memory {memory}")
        predicted = run(f"predict m.npz {data} --out new-{out} --memory {memory}")
        with np.load("m.npz") as model:
            stored = {name: model[name].tobytes() for name in model}
        return fitted, predicted, stored, Path(out).read_bytes(), Path(f"new-{out}").read_bytes()

    whole = outputs(WHOLE)
    assert json.loads(whole[0])["rows"] == ROWS
    assert outputs(f"{rng.choice([1, 200, 400])}kB") == whole


def test_the_budget_changes_no_report():
    data = save(random_table(np.random.default_rng(0)), "csv")
    for memory in (WHOLE, STREAMED):
        cluster_table(data, 3, memory=memory).report(f"{memory}.html")
    assert Path(f"{WHOLE}.html").read_bytes() == Path(f"{STREAMED}.html").read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_the_chunks_change_no_role_scale_or_trait(seed, monkeypatch):
    data = save(random_table(np.random.default_rng(seed)), "csv")
    several = cluster_table(data, 3, weight="w", log="y")
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 10**8)
    one = cluster_table(data, 3, weight="w", log="y")
    assert len(several.prepared.chunk_rows) > len(one.prepared.chunk_rows) == 1
    assert (several.model.plan, several.prepared.notes) == (one.model.plan, one.prepared.notes)
    np.testing.assert_array_equal(several.distances, one.distances)
    assert [profile.traits for profile in several.profiles] == [profile.traits for profile in one.profiles]


def test_roles_come_from_all_rows():
    rows = np.arange(ROWS)
    table = XY.with_columns(n=rows, step=rows % 600, rare=(rows == ROWS - 1) * 2.5)
    assert cluster_table(table, 2, memory=STREAMED).model.feature_names == ["x", "y", "step", "rare"]


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv"])
def test_gzip_is_held_to_the_budget_whatever_its_name_and_ratio(name):
    Path(name).write_bytes(gzip.compress(b"x,y\n" + b"1.5,2\n3,4.5\n" * 2000))
    assert Path(name).stat().st_size < 200
    prepared = plan_columns(Source(name, memory="100kB"))
    assert isinstance(prepared.features, np.memmap)
    assert (len(prepared.features), len(prepared.source._kept)) == (4000, 1)


@pytest.mark.parametrize("memory", [WHOLE, STREAMED])
def test_files_with_columns_in_another_order_are_refused(memory):
    XY.write_csv("parts/a.csv")
    XY.select("y", "x").write_csv("parts/b.csv")
    with pytest.raises(InputError, match=r"b\.csv has the columns \['y', 'x'\]"):
        cluster_table(XY, 2).model.assign("parts", memory=memory)


@pytest.mark.parametrize("memory", [WHOLE, STREAMED])
def test_later_floats_are_not_cast_to_the_first_files_integers(memory):
    pl.DataFrame({"v": [[1, 2], [3, 4]]}).write_parquet("parts/a.parquet")
    pl.DataFrame({"v": [[0.5, 1.5]]}).write_parquet("parts/b.parquet")
    result = cluster_table("parts", 2, memory=memory)
    assert result.prepared.features.tolist() == [[1, 2], [3, 4], [0.5, 1.5]]
    result.write("out.parquet")
    assert pl.read_parquet("out.parquet")["v"].to_list() == [[1, 2], [3, 4], [0.5, 1.5]]


@pytest.mark.parametrize("out", ["out.parquet", "out.jsonl"])
def test_a_column_has_one_type_throughout_the_output(out):
    codes = ["1.50"] * (ROWS - 1) + ["007"]
    XY.with_columns(code=pl.Series(codes)).write_csv("t.csv")
    cluster_table("t.csv", 2, ignore="code").write(out)
    assert read_table(out).cells["code"].to_list() == codes


def test_a_streamed_table_is_written_to_one_sheet():
    XY.write_csv("t.csv")
    cluster_table("t.csv", 2, memory=STREAMED).write("out.xlsx")
    assert read_table("out.xlsx").cells.select("x", "y").equals(XY)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [("${}.5", "€{}.5", r"\$ in .*a\.csv and € in"), ("{}%", "{}.5", "% in .* and no sign")],
)
def test_files_in_unlike_units_are_refused(first, second, message):
    for name, pattern in (("a", first), ("b", second)):
        XY.head(9).with_columns(z=pl.Series(map(pattern.format, range(9)))).write_csv(f"parts/{name}.csv")
    with pytest.raises(InputError, match=message):
        cluster_table("parts", 2)


def test_a_file_of_words_in_a_column_of_numbers_is_named():
    XY.write_csv("parts/a.csv")
    XY.head(9).with_columns(y=pl.lit("many")).write_csv("parts/b.csv")
    with pytest.raises(InputError, match=r"b\.csv, column 'y', line 2: 'many'"):
        cluster_table("parts", 2)


def test_a_late_accent_sets_the_encoding_of_the_whole_file():
    cities = ["Bonn"] * (ROWS - 200) + ["München Köln Düsseldorf"] * 200
    Path("t.csv").write_bytes(XY.with_columns(city=pl.Series(cities)).write_csv().encode("cp1252"))
    result = cluster_table("t.csv", 2)
    result.write("out.csv")
    assert pl.read_csv("out.csv")["city"].to_list() == cities
    assert "`encoding`" in result.prepared.notes[0]


@pytest.mark.parametrize("odd", ['a 5" nail', 'a 5 " nail', '""', '"a,""\n,"', ' "a\nb"'])
def test_no_kind_of_quote_moves_a_cut_into_a_cell(odd):
    lines = [
        f"{odd},1.5,{row}\n" if row % 97 == 0 else f'"two\n{"lines " * 9}",2.5,{row}\n' for row in range(600)
    ]
    Path("t.csv").write_bytes("".join(["note,x,y\n", *lines]).encode())
    parts, whole = list(Source("t.csv").tables()), read_table("t.csv")
    assert pl.concat(part.cells for part in parts).equals(whole.cells)
    assert parts[-1].row_label(len(parts[-1]) - 1) == whole.row_label(599)


def test_a_late_row_that_is_too_long_is_named_by_its_line():
    lines = XY.write_csv().splitlines()
    lines[1000] += ",7"
    Path("t.csv").write_text("\n".join(lines), "utf-8")
    with pytest.raises(InputError, match="line 1001 has more cells"):
        cluster_table("t.csv", 2)


def touch(path):
    os.utime(path, ns=(0, Path(path).stat().st_mtime_ns + 10**10))


def append(path):
    status = Path(path).stat()
    with Path(path).open("ab") as file:
        file.write(b"1,2\n")
    os.utime(path, ns=(0, status.st_mtime_ns))


def swap(path):
    Path("copy").write_bytes(Path(path).read_bytes())
    os.utime("copy", ns=(0, Path(path).stat().st_mtime_ns))
    Path("copy").replace(path)


@pytest.mark.parametrize("memory", [WHOLE, STREAMED])
@pytest.mark.parametrize(
    ("name", "change"), [("t.csv", touch), ("t.csv", append), ("t.csv", swap), ("t.npy", touch)]
)
def test_an_input_that_changes_during_the_fit_is_refused(monkeypatch, name, change, memory):
    XY.write_csv("t.csv")
    np.save("t.npy", XY.to_numpy())
    run_engine = fit.run_engine

    def change_and_run(*arguments):
        change(name)
        return run_engine(*arguments)

    monkeypatch.setattr(fit, "run_engine", change_and_run)
    with pytest.raises(InputError, match=f"{name} changed while"):
        cluster_table(name, 2, memory=memory)


def test_a_streamed_input_that_changes_after_the_fit_is_not_written():
    XY.write_csv("t.csv")
    result = cluster_table("t.csv", 2, memory=STREAMED)
    XY.reverse().head(-1).write_csv("t.csv")
    with pytest.raises(InputError, match="changed while"):
        result.write("out.csv")
    assert not Path("out.csv").exists()
