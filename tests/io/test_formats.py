"""A file is read by its content: its format, its encoding, and the types of its columns."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from centroidal import KMeans
from centroidal.core.errors import InputError
from centroidal.io.reading import chunks, parquet
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.read import read_table
from centroidal.io.table import ReadOptions, as_table

FRAME = pl.DataFrame({"x": [1.5, 2.5, 4.0], "y": [7.5, 8.0, 9.5]})


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.csv", FRAME.write_csv())


CONTENTS = {
    "text": FRAME.write_csv(separator="\t").encode(),
    "workbook": saved(FRAME.write_excel),
    "parquet": saved(FRAME.write_parquet),
    "packed parquet": gzip.compress(saved(FRAME.write_parquet)),
    "json": FRAME.write_ndjson().encode("utf-16"),
    "npy": saved(lambda file: np.save(file, FRAME.to_numpy())),
    "arff": b"@relation r\n@attribute x real\n@attribute y real\n@data\n1.5,7.5\n2.5,8\n4,9.5\n",
}


@pytest.mark.parametrize("name", ["a.csv", "a.xls", "a.parquet", "a.json", "a.npy", "a.gz", "download"])
@pytest.mark.parametrize("kind", CONTENTS)
def test_the_format_follows_the_content(read, tmp_path, kind, name):
    whole = read(CONTENTS[kind], name)
    for table in (whole, *(read() for read in chunks.FileChunks(tmp_path / name))):
        assert table.cells.cast(pl.Float64).rows() == FRAME.rows()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html><table><tr><td>1</td></tr></table>", "is a web page"),
        (saved(FRAME.write_ipc), "is an Arrow file"),
        (saved(zipped), "is a zip archive"),
        (b"\xfd7zXZ\0\0", "not by gzip"),
    ],
    ids=["html", "arrow", "zip", "xz"],
)
def test_formats_that_are_not_read_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "a.xls")


def test_an_option_is_named_as_its_caller_knows_it(read):
    with pytest.raises(InputError, match="--no-header has no meaning"):
        read(CONTENTS["parquet"], header=False)


def test_a_python_caller_sees_parameters():
    with pytest.raises(InputError, match="`header_row` and `header=False`"):
        ReadOptions(header=False, header_row=2)


@pytest.mark.parametrize(
    "word", ["größe", "año", "população", "price £", "é", "µg/m³", "Août", "12 €", "it’s"]
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_western_text(read, word, encoding):
    table = read((f"n,x,y\n{word}a,1,2\n" + "b,3,4\n" * 50).encode(encoding))
    assert table.cells["n"][0] == f"{word}a"
    assert bool(table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(("word", "encoding"), [("цена", "cp1251"), ("価格", "cp932"), ("ilość", "cp1250")])
def test_other_code_pages_are_pointed_out_and_can_be_named(read, word, encoding):
    content = f"{word},x\n1,2\n3,4\n".encode(encoding)
    try:
        said = read(content).notes[0]
    except InputError as error:
        said = str(error)
    assert "--encoding" in said
    assert read(content, encoding=encoding).cells.columns[0] == word


ARFF = """% Plants, by "Ann
@RELATION 'the plants'

@ATTRIBUTE 'leaf size'\tREAL
@attribute kind{rosé,'wild, red',1}
@attribute note string
@attribute day date "yyyy-MM-dd"
@DATA
1.250,rosé,'it\\'s "5%"',2024-01-02
% a comment
?, 'wild, red', '?', ? % another

3\t1\t"a b"\t2024-01-03
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_arff(read, line_end):
    table = read(ARFF.replace("\n", line_end))
    assert table.cells.columns == ["leaf size", "kind", "note", "day"]
    assert NumberReader(table).read("leaf size").to_list() == [1.25, None, 3]
    assert table.cells["kind"].dtype == pl.Categorical
    assert table.cells["kind", "note"].rows() == [("rosé", 'it\'s "5%"'), ("wild, red", "?"), ("1", "a b")]
    assert table.row_label(2) == "line 13"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,2,3,4,5\n", "line 14 has 5 values for 4"),
        (ARFF.partition("1.250")[0] + "{0 1, 2 a}\n", "sparse"),
        (ARFF.partition("1.250")[0], "no rows"),
        (ARFF.partition("@DATA")[0], "@data line"),
    ],
    ids=["long", "sparse", "empty", "cut"],
)
def test_faults_in_arff_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


VECTORS = np.random.default_rng(0).normal(size=(20, 24)).round(4) * 10.0 ** np.arange(-8, 16) // 1 + 0.5
PRINTERS = {
    "list": lambda vector: str(vector.tolist()),
    "numpy": lambda vector: np.array2string(vector, precision=17),
    "repr": lambda vector: f"array({vector.tolist()}, dtype=float64)",
    "scalars": lambda vector: str(list(vector)),
    "nested": lambda vector: str([vector.tolist()]),
    "postgres": lambda vector: "{" + ",".join(map(str, vector)) + "}",
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_vectors_saved_as_text(read, printer):
    frame = pl.DataFrame({"n": np.arange(21) % 5, "v": [*map(PRINTERS[printer], VECTORS), None]})
    contents = [
        frame.write_csv(),
        frame.write_csv(separator="\t"),
        frame["v",].write_csv(),
        frame.write_ndjson(),
    ]
    tables = [*map(read, [*contents, saved(frame.write_excel), saved(frame.write_parquet)])]
    for table in [*tables, chunks.cut_table(as_table(frame))[0]()]:
        assert table.cells["v"].dtype == pl.List(pl.Float64)
        assert table.cells["v"].drop_nulls().to_list() == VECTORS.tolist()


@pytest.mark.parametrize(
    "cells",
    [["[0, 10]", "[10, 20]"], ["[28, 12]", "[3, 4, 5]", "[1]"], ["[1] Smith, 2020"], ["[1 2 ... 8 9]"]],
)
def test_other_text_in_brackets_stays_text(read, cells):
    table = read(pl.DataFrame({"v": cells * 6, "x": 1.5}).write_csv())
    assert table.cells["v"].to_list() == cells * 6
    assert any("cut short" in note for note in table.notes) == ("..." in cells[0])


def test_a_broken_vector_is_named_by_its_line(read):
    text = "v,x\n" + "".join(f'"[{row} 2\n 3]",1\n' for row in range(20)) + '"[1 2",1\n'
    with pytest.raises(InputError, match="column 'v', line 42"):
        read(text)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("10€50", 10.5), ("-3 € 05", -3.05), ("€10", 10), ("-€10", -10), ("(10 €)", -10), ("€-10", -10)],
        *[(cell, None) for cell in ("10€5", "1$200", "10%5", "5 kr 50", "10²", "1USD2")],
    ],
)
def test_no_sign_between_digits_is_dropped(read, cell, value):
    reader = NumberReader(read(f"x;y\n1;2,5\n2;3,5\n3;{cell}\n4;4,5\n5;6,5\n"))
    if value is None:
        with pytest.raises(InputError, match=r"line 4.*is not a number"):
            reader.read("y")
    else:
        assert reader.read("y")[2] == value


SIZES = ["small", "medium", "large"]
ORDERED = pd.DataFrame(
    {
        "size": pd.Categorical(["large", None, "small"], SIZES, ordered=True),
        "kind": pd.Categorical(["b", "a", "b"]),
    }
)


def test_ordered_categories_keep_their_order(tmp_path):
    ORDERED.to_parquet(path := tmp_path / "a.parquet", row_group_size=2)
    for table in (as_table(ORDERED), read_table(path), *(read() for read in chunks.FileChunks(path))):
        assert table.cells.dtypes == [pl.Enum(SIZES), pl.Categorical]
        assert table.cells.rows() == [("large", "b"), (None, "a"), ("small", "b")]
    bins = as_table(pd.DataFrame({"age": pd.cut([50, 5], [0, 9, 20, 100])}))
    assert bins.cells.dtypes == [pl.Enum(["(0, 9]", "(9, 20]", "(20, 100]"])]


def test_an_order_that_cannot_be_read_is_pointed_out(tmp_path, monkeypatch):
    ORDERED.to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(parquet, "find_spec", lambda name: None)
    assert "install pyarrow" in read_table(tmp_path / "a.parquet").notes[0]


def test_small_parquet_files_share_a_chunk(tmp_path):
    for number in range(30):
        (folder := tmp_path / f"shop={number // 10}").mkdir(exist_ok=True)
        (FRAME + number).write_parquet(folder / f"{number}.parquet")
    (reader,) = chunks.FileChunks(tmp_path)
    table = pickle.loads(pickle.dumps(reader))()
    assert table.cells["x"].to_list() == [x + number for number in range(30) for x in FRAME["x"]]
    assert table.cells["shop"].to_list() == [str(row // 30) for row in range(90)]
    assert table.where("x", 34).endswith("11.parquet, column 'x', row 2")
    assert len(list(chunks.FileChunks(tmp_path, size=5000))) > 1
    assert len(KMeans(2).fit(tmp_path).labels_) == 90


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("город", "cp1251"), ("πόλη", "cp1253"), ("城市", "gb18030"), ("Wrocław", "cp1250")],
)
def test_another_script_is_refused_and_not_garbled(tmp_path, word, encoding):
    (tmp_path / "t.csv").write_bytes(f"{word},x\na,1\nb,2\n".encode(encoding))
    with pytest.raises(InputError, match="encoding"):
        read_table(tmp_path / "t.csv")
