"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import datetime
import gzip
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from centroidal.core.errors import InputError
from centroidal.io.reading.numbers import NumberReader
from centroidal.io.reading.read import read_table
from centroidal.io.table import as_table

CLEAN = "city,size,price\nMünchen,1.5,1200\nKöln,2.25,-30\nMünchen,4,560\n"
SIZES, PRICES = [1.5, 2.25, 4], [1200, -30, 560]


def numbers(table, name):
    return NumberReader(table).read(name).to_list()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return buffer.getvalue()


SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "german": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "french": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1\u202f200 €"),
    "accounts": CLEAN.replace("1200", '"$1,200"').replace("-30", "($30)"),
    "typographic": CLEAN.replace("-", "−").replace("560", "５６０"),
    "spaces": CLEAN.replace("1200", '"1,200"').replace(",1.5,", ", 1.5, ").replace(",size,", " , size ,"),
    "title": "Sales, by city\n\n" + CLEAN,
    "details": "Exported by,Ann\nRows,3\n\n" + CLEAN,
    "group names": ",measures,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\nKöln", "\n\n  \nKöln") + ",,\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(read, form):
    table = read(SAVED[form])
    assert table.frame.columns == ["city", "size", "price"]
    assert table.frame["city"].to_list() == ["München", "Köln", "München"]
    assert (numbers(table, "size"), numbers(table, "price")) == (SIZES, PRICES)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert numbers(read_table("-"), "size") == SIZES


@pytest.mark.parametrize(
    ("text", "options", "names", "rows"),
    [
        ("a,1.5,2\nb,3,4\n", {}, ["column_1", "column_2", "column_3"], 2),
        ("5,6\n3,4\n", {"header": True}, ["5", "6"], 1),
        ("land,2019,2020\nA,1,2\nB,3,4\n", {}, ["land", "2019", "2020"], 2),
        ("0,1\n1.5,2\n3,4\n", {}, ["0", "1"], 2),
        ("0,1\n1,2\n3,4\n", {"header": False}, ["column_1", "column_2"], 3),
        (",x,x\n0,1,2\n1,3,4\n", {}, ["column_1", "x", "x_2"], 2),
        ("x\n1.5\n2.5\n", {}, ["x"], 2),
        ("x,y\nNA,NA\n1,2\n3,4\n", {}, ["x", "y"], 3),
        ("a,b\nx,y\n1,2\n3,4\n", {"header_row": 2}, ["x", "y"], 2),
        ("1.5   2\n 3  4\n", {"separator": " "}, ["column_1", "column_2"], 2),
        ('item,x\n5" nail,1\n6" nail,2\nscrew,3\n', {}, ["item", "x"], 3),
        ("item,x\nnail\0,1\nscrew,3\n", {}, ["item", "x"], 2),
    ],
)
def test_layouts(read, text, options, names, rows):
    table = read(text, **options)
    assert (table.frame.columns, len(table)) == (names, rows)


def test_missing_spellings_and_percent(read):
    table = read("x,y\n1,50%\nNA,5 %\n n/a ,\n#DIV/0!,0\nNaN,-\n2,100%\n")
    assert numbers(table, "x") == [1, None, None, None, None, 2]
    assert numbers(table, "y") == [0.5, 0.05, None, 0, None, 1]


def test_decimal_settles_what_is_ambiguous(read):
    text = "x;y\n1.234;1\n553;2\n"
    with pytest.raises(InputError, match=r"line 2: '1\.234'.*--decimal"):
        numbers(read(text), "x")
    assert numbers(read(text, decimal=","), "x") == [1234, 553]
    assert numbers(read(text, decimal="."), "x") == [1.234, 553]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n" + "1,2\n" * 5000 + "3,lots\n", "column 'y', line 5002: 'lots'"),
        ("x,y\n1,lots\n2,3\n4,5\n6,7\n", "column 'y', line 2: 'lots'"),
        ('T\n\nx,y\n"a\nb",1\n\nc,oops\nd,2\ne,3\nf,4\n', "line 7: 'oops'"),
        ("x,y\n1,2\n3,inf\n4,5\n", "line 3: 'inf' is infinite"),
        ("x,y\n1,$2\n3,€4\n", "line 3: '€4' is not in \\$"),
        ("x,y\n1,2%\n3,0.04\n", "percent sign"),
        ("x;y\n1;2,5\n3;4.5\n5;6,5\n", "line 3: '4.5'"),
        ("x,y\n1,2\n3,1,234\n4,5\n", "line 3 has more cells"),
        ("x,y\n" + "1,2\n" * 5000 + "3,1,234\n", "line 5002 has more cells"),
        ('x,y\n1,2\n"3,4\n5,6\n', "line 3: a quoted cell"),
        ("y\n1,5\n2,25\n", "--separator ';' if the commas are decimal"),
        ("0,1\n1,2\n3,4\n", "--header or --no-header"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        numbers(read(text), "y")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl", "a.npy", "a.npy.gz", "a.csv.gz"])
def test_damaged_files_are_named(read, name):
    with pytest.raises(InputError, match=name):
        read(gzip.compress(b"x,y\n1,2\n")[:-9] if name.endswith("gz") else b"not what it claims", name)


def test_missing_file_and_wrong_encoding(read, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


def test_workbook_keeps_types_and_precision(read):
    day = datetime.date(2024, 3, 1)
    rows = [["Title"], [], ["x", "code", "day", "ok", "mixed"], [1e-12, "007", day, True, 1.234]]
    table = read(workbook(notes=[["Hello"]], data=[*rows, [1 / 4, "008", day, False, "1.234,5"]]), "a.xlsx")
    assert table.frame.row(0) == (1e-12, "007", day, True, "1.234")
    assert numbers(table, "mixed") == [1.234, 1234.5]
    assert table.where("x", 1).endswith("sheet 'data', column 'x', row 5")


def test_two_sheets_of_data_need_a_choice(read):
    book = workbook(May=[["x"], [1], [2]], June=[["x"], [3], [4]])
    with pytest.raises(InputError, match="--sheet with one of: 'May', 'June'"):
        read(book, "a.xlsx")
    assert numbers(read(book, "a.xlsx", sheet="june"), "x") == [3, 4]


def test_json_lines_keep_late_values(read):
    table = read('{"x": 1}\n' * 500 + '\n{"x": 1.5, "y": 2}\n', "a.jsonl")
    assert (table.frame.row(-1), table.row_label(500)) == ((1.5, 2), "line 502")
    assert numbers(read('{"x": 1}\n{"x": NaN}\n', "a.jsonl"), "x") == [1, None]
    with pytest.raises(InputError, match="line 2"):
        read('{"x": 1}\n{"x": \n', "a.jsonl")


def test_matrices_are_mapped_and_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((3, 2), dtype=np.float32))
    assert isinstance(read_table(tmp_path / "a.npy").matrix, np.memmap)
    np.save(tmp_path / "b.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match=r"b\.npy"):
        read_table(tmp_path / "b.npy")


def test_pandas_and_polars_frames_agree():
    data = {"x": [1.5, 2.5], "text": ["a", None], "vector": [[1.0, 2.0], [3.0, 4.0]]}
    assert as_table(pd.DataFrame(data)).frame.equals(as_table(pl.DataFrame(data)).frame)
    assert numbers(as_table(pd.DataFrame({0: [1, "2", None]})), "0") == [1, 2, None]
    days = pd.DataFrame({"day": np.array(["2024-03-01"], dtype="datetime64[s]")})
    assert as_table(days).frame.item() == datetime.datetime(2024, 3, 1)


def test_euro_signs_in_a_windows_file(read):
    text = "name;price\n" + "".join(f"a;{price},50 €\n" for price in range(30))
    assert numbers(read(text.encode("cp1252")), "price") == [price + 0.5 for price in range(30)]


FRAME = pl.DataFrame({"size": SIZES, "price": PRICES})


def parquet(frame, **options):
    buffer = io.BytesIO()
    frame.write_parquet(buffer, **options)
    return buffer.getvalue()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


OTHER_FORMS = {
    "windows.jsonl": FRAME.write_ndjson().replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.jsonl": FRAME.write_ndjson().encode("utf-16"),
    "quoted.jsonl": FRAME.cast(pl.String).write_ndjson(),
    "partly quoted.jsonl": FRAME.write_ndjson().replace("2.25", '"2.25"'),
    "packed.jsonl.gz": gzip.compress(FRAME.write_ndjson().encode()),
    "decimals.parquet": parquet(FRAME.cast(pl.Decimal(9, 2))),
    "narrow.parquet": parquet(FRAME.cast({"size": pl.Float16, "price": pl.Int16}), row_group_size=1),
    "coded.parquet": parquet(FRAME.cast(pl.String).cast(pl.Categorical), compression="gzip"),
    "indented.xlsx": workbook(data=[[], [], *([None, *row] for row in [FRAME.columns, *FRAME.rows()])]),
    "text.xlsx": workbook(data=[FRAME.columns, *FRAME.cast(pl.String).rows()]),
    "big-endian.npy": npy(np.asfortranarray(FRAME.to_numpy().astype(">f4"))),
    "long.npy": npy(FRAME.to_numpy().astype(np.longdouble)),
}


@pytest.mark.parametrize("name", OTHER_FORMS)
def test_other_formats_read_alike(read, name):
    table = read(OTHER_FORMS[name], name)
    assert [numbers(table, column) for column in table.cells.columns] == [SIZES, PRICES]


def with_a_cell_in_the_corner(value):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["size", *SIZES])
        sheet.write("XFD1048576", value, book.add_format({"bold": True}))
    return buffer.getvalue()


SPRAWLING = {
    "corner.xlsx": lambda: with_a_cell_in_the_corner("stray"),
    "top.csv": lambda: "x,y\n1,2" + "," * 5000 + "\n" + "3,4\n" * 5000,
    "bottom.csv": lambda: "x,y\n" + "3,4\n" * 5000 + "1,2" + "," * 5000,
    "keys.jsonl": lambda: "".join(f'{{"x": {{"key {row}": 1}}}}\n' for row in range(4200)),
}


@pytest.mark.parametrize("name", SPRAWLING)
def test_a_small_file_cannot_claim_a_vast_table(read, name):
    with pytest.raises(InputError, match=f"{name} spans .* nearly all empty"):
        read(SPRAWLING[name](), name)


def test_a_far_cell_that_is_only_formatted_does_not_count(read):
    assert numbers(read(with_a_cell_in_the_corner(None), "a.xlsx"), "size") == SIZES


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"x":' + "[" * 100_000, "line 1 is not JSON"),
        ("a.csv", "x,y\n1," + "a" * 200_000, "line 2: a cell runs on"),
    ],
    ids=["deep", "long"],
)
def test_endless_cells_are_named(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)
