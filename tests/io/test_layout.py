"""The table is found below comments, prose and headers of several rows, and no row of data is lost."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from centroidal.core.errors import InputError
from centroidal.io.reading import chunks, text_chunks
from centroidal.io.reading.read import read_table

ROWS = [[f"p{row}", f"{row * 1.5 + 0.25}", f"{row % 7 + 10}", f"{-row}.5"] for row in range(12)]
NAMES = ["name", "a", "b", "c"]
PROSE = (
    "Measurements of twelve plants, taken in May 2020, by Ann, Bob and Cy.\n"
    "Sizes are in cm; see the notes | below\n"
    "Source: the garden, plot 3\n"
)


def lines(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def as_workbook(text):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(csv.reader(io.StringIO(text))):
            sheet.write_row(index, 0, row)
    return buffer.getvalue()


def cells_of(table):
    return [list(row) for row in table.cells.cast(pl.String).rows()]


ABOVE = {
    "nothing": "",
    "comments": '# made by "Ann, 2020\n#\n# a, b, c, d\n',
    "many comments": "".join(f"# setting {row}: on, off\n" for row in range(500)),
    "matlab": "% plants\n%\n",
    "slashes": "// plants\n\n",
    "prose": PROSE,
    "prose and a gap": PROSE + "\n",
    "long prose": PROSE * 12,
    "details": "Rows: 12\nYear 2020\n",
}


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   ", " \t"])
@pytest.mark.parametrize("above", ABOVE)
def test_what_is_above_the_table_is_skipped(read, above, separator):
    table = read(ABOVE[above] + lines([NAMES, *ROWS], separator))
    assert table.cells.columns == NAMES
    assert [[cell.strip() for cell in row] for row in cells_of(table)] == ROWS
    assert table.row_label(0) == f"line {ABOVE[above].count(chr(10)) + 2}"


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("above", ["# by Ann\n", "Plants, as measured in May, by Ann, Bob, Cy and Di.\n\n"])
def test_prose_is_not_taken_for_column_names(read, above, separator):
    table = read(above + lines(ROWS, separator))
    assert (table.header, cells_of(table)) == ((), ROWS)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("# by Ann\n# name a b c\n", NAMES),
        ("#name,a,b,c\n", ["#name", "a", "b", "c"]),
        ("# name,a,b,c\n", NAMES),
        ("#,a,b,c\n", ["#", "a", "b", "c"]),
        ("# of pot,a,b,c\n", ["# of pot", "a", "b", "c"]),
        ("% shade,a,b,c\n", ["% shade", "a", "b", "c"]),
    ],
)
def test_column_names_may_start_like_a_comment(read, header, names):
    table = read(header + lines(ROWS, "," if "," in header else " "))
    assert (table.cells.columns, cells_of(table)) == (names, ROWS)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
@pytest.mark.parametrize("columns", [["a"], ["a", "b c", "d"]])
@pytest.mark.parametrize(
    "index", [[f"gene {row}{', left' * (row < 3)}" for row in range(12)], list(map(str, range(1, 13)))]
)
def test_row_names_with_no_heading(read, separator, quoting, columns, index):
    frame = pd.DataFrame(np.arange(12 * len(columns)).reshape(12, -1) + 0.5, index, columns)
    for label in (False, None):
        table = read(frame.to_csv(sep=separator, index_label=label, quoting=quoting))
        assert table.without_index().cells.cast(pl.Float64).equals(pl.from_pandas(frame))
        assert table.cells[table.index_columns[0]].to_list() == index


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1\t2\t3\n4\t\t5\t6\n7\t8\t9\n1\t\t3\n", [[1, 2, 3], [4, 5, 6], [7, 8, 9], [1, None, 3]]),
        ("x\ty\n1\t2\n\t3\t4\n5\t6\t\n7\t8\n9\t1\n", [[1, 2], [3, 4], [5, 6], [7, 8], [9, 1]]),
        ("x\t\ty\n1\t2\n3\t4\n5\t6\n", [[1, 2], [3, 4], [5, 6]]),
        ("x\t\ty\n1\t\t2\n3\t4\n5\t\t6\n7\t\t8\n", [[1, 2], [3, 4], [5, 6], [7, 8]]),
        ("   1   20\n 300    4\n   5    6\n", [[1, 20], [300, 4], [5, 6]]),
        ("1  2\t3\n4  5\t6\n", [[1, 2, 3], [4, 5, 6]]),
        (
            "x y z\n1  3\n4 5 6\n 8 9\n1 2 3\n4 5 6\n",
            [[1, None, 3], [4, 5, 6], [None, 8, 9], [1, 2, 3], [4, 5, 6]],
        ),
        ("x y\r\n100 200\r\n300 400\r\n", [[100, 200], [300, 400]]),
    ],
)
def test_white_space_and_stray_tabs(read, text, rows):
    assert [list(row) for row in read(text).cells.cast(pl.Int64).rows()] == rows


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("price\n1 200\n3 400\n5 600\n", ["1 200"]),
        ("price\n12 €\n34 €\n56 €\n", ["12 €"]),
        ("shop\tx\nShop 1 2\t1\nShop 3 4\t2\n", ["Shop 1 2", "1"]),
        ("Shop 1,5\nShop 2,6\nShop 3,7\n", ["Shop 1", "5"]),
        ("x y\n1,5 2,5\n3,5 4,5\n", ["1,5", "2,5"]),
        ('"x" "y"\n"a \\"b\\"" 1\n"c" 2\n', ['a "b"', "1"]),
    ],
)
def test_spaces_inside_cells(read, text, first):
    assert cells_of(read(text))[0] == first


def test_spaces_at_the_ends_of_lines_are_no_cells(read):
    for text in ("x y \na 1 2\nb 3 4\nc 5 6\n", "x y \na 1 2 \nb 3 4 \nc 5 6 \n"):
        assert read(text).cells["x"].to_list() == ["1", "3", "5"]


@pytest.mark.parametrize(("row", "message"), [("1 2", "fewer"), ("New York 1 2", "more")])
def test_a_row_that_spaces_shift_is_named(read, row, message):
    with pytest.raises(InputError, match=f"line 4 has {message} cells"):
        read(f"n x y\na 1 2\nb 3 4\n{row}\nc 5 6\nd 7 8\ne 9 1\n")


IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(4))
HEADERS = {
    "qualtrics": (f"name,a,b,c\nYour name,How old?,How many?,1\n{IMPORT_IDS}\n", NAMES),
    "questions": ("name,a,b,c\nYour name,How old?,How many?,How far?\n", NAMES),
    "responses": ("name,a,b,c\nOpen-Ended Response,Response,Response,Response\n", NAMES),
    "grid": ("name,Rate,,\n,Speed,Price,Staff\n", ["name", "Rate Speed", "Rate Price", "Rate Staff"]),
    "mixed years": ("name,change,2019,mean\n", ["name", "change", "2019", "mean"]),
    "units": ("name,a,b,c\n,kg,kg,kg\n", NAMES),
    "groups": (",size,,mass\nname,a,b,c\n", NAMES),
    "titled groups": ("Plants\n\n,size,,mass\nname,a,b,c\n,m,m,kg\n", NAMES),
    "merged": (",May,,June\nname,min,max,min\n", ["name", "May min", "May max", "June min"]),
    "years": ("name,sales,,cost\n,2019,2020,2019\n", ["name", "sales 2019", "sales 2020", "cost 2019"]),
    "details": ("Exported by,Ann\nRows,12,4\nname,a,b,c\n", NAMES),
}


@pytest.mark.parametrize("save", [str, as_workbook])
@pytest.mark.parametrize("kind", HEADERS)
def test_headers_of_several_rows(read, kind, save):
    header, names = HEADERS[kind]
    table = read(save(header + lines(ROWS)))
    assert (table.cells.columns, cells_of(table)) == (names, ROWS)


@pytest.mark.parametrize("save", [str, as_workbook])
def test_a_survey_of_words(read, save):
    header = "ID,Do you cook?,Which?,,,Age\n,Response,Fish,Rice,Other (please specify),Response\n"
    body = "101,,,,,\n" + "".join(f"{102 + row},Yes,Fish,{'Rice' * (row % 2)},,old\n" for row in range(9))
    table = read(save(header + body))
    assert table.cells.columns[:4] == ["ID", "Do you cook?", "Which? Fish", "Which? Rice"]
    assert len(table) == 10


@pytest.mark.parametrize("save", [str, as_workbook])
@pytest.mark.parametrize("index_name", [None, "shop"])
@pytest.mark.parametrize("level_names", [None, ["measure", "statistic"]])
@pytest.mark.parametrize("index", [list("abcdefgh"), list(range(8))])
def test_a_pandas_multi_index(read, save, index_name, level_names, index):
    columns = pd.MultiIndex.from_product([["size", "mass"], ["min", "max"]], names=level_names)
    frame = pd.DataFrame(np.arange(32).reshape(8, 4) + 0.5, pd.Index(index, name=index_name), columns)
    table = read(save(frame.to_csv()))
    assert table.cells.columns[1:] == ["size min", "size max", "mass min", "mass max"]
    assert len(table) == 8
    assert index_name in (None, table.cells.columns[0])


@pytest.mark.parametrize("save", [str, as_workbook])
@pytest.mark.parametrize(
    "header", ["", "name,a,b,c\n", "Plants\n\nname,a,b,c\n", ",a,b,c\n", "name,a,a,\n", HEADERS["units"][0]]
)
@pytest.mark.parametrize(
    "first", ["q,NA,NA,50.2", "q,,,", "q,NA,NA,NA", ",,,7", "q,,,\nr,,1,", "#1 q,1,2,3", "q,lots,3,"]
)
def test_first_rows_with_gaps_are_data(read, save, header, first):
    assert len(read(save(f"{header}{first}\n{lines(ROWS)}"))) == len(ROWS) + len(first.splitlines())


@pytest.mark.parametrize("header", ["name,a,b,c\n", ",a,b,c\n"])
@pytest.mark.parametrize(
    "first",
    [
        "q,unknown,unknown,unknown",
        "q,<5,<1,3",
        "q,lots,,",
        "q,unknown,n.d.,",
        "q,<5,<1,<2",
        "q,1999,2000,2001",
    ],
)
def test_a_first_row_with_stray_words_is_data(read, header, first):
    assert len(read(f"{header}{first}\n{lines(ROWS)}")) == len(ROWS) + 1


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Id,Q1,Q2,Q3\nResponse,Do you cook?,Do you bake?,Pet\n", ["Id", "Q1", "Q2", "Q3"]),
        ("Id,Q1,Q2,PetKind\nID,Cook,Bake,Pet Kind\n", ["Id", "Q1", "Q2", "PetKind"]),
        ("Id,Do you,,Pet\n,Yes,Bake,\n", ["Id", "Do you Yes", "Do you Bake", "Pet"]),
        ("Id,Do you,Do you,Pet\nno.,cook,bake,kind\n", ["no.", "cook", "bake", "kind"]),
    ],
)
def test_two_rows_of_names_above_words(read, header, names):
    table = read(header + "".join(f"R{row},Yes,No,cat\n" for row in range(9)))
    assert (table.cells.columns, len(table)) == (names, 9)


@pytest.mark.parametrize("text", ["a,1900\nb,1500\nc,2500\n", "1850,2100\n1500,2500\n1200,3100\n"])
def test_a_first_row_that_could_be_years_is_data(read, text):
    assert len(read(text)) == 3


@pytest.mark.parametrize("above", ["", "Survey\n", "Exported by,Ann\n\n"])
@pytest.mark.parametrize("header", ["pet,home,car\n", ",home,car\n"])
def test_a_table_of_words_alone(read, above, header):
    table = read(above + header + "emu,tent,bike\n" + "cat,flat,no\ndog,house,yes\n" * 6)
    assert (table.cells.columns[1:], len(table)) == (["home", "car"], 13)


@pytest.mark.parametrize(
    "text",
    [
        ABOVE["many comments"] + lines([NAMES, *ROWS * 100], " "),
        PROSE + HEADERS["qualtrics"][0] + lines(ROWS * 100),
        lines([NAMES[1:], *([f"r{index}", *row[1:]] for index, row in enumerate(ROWS * 100))], "\t"),
        lines([NAMES, *ROWS * 90], "\t") + lines(ROWS[:2], "\t\t") + lines(ROWS * 9, "\t"),
        "x,v\n" + "".join(f'{row},"[{row}.5 1.\n 2.\n 3.]"\n' for row in range(900)),
    ],
    ids=["spaces", "survey", "row names", "stray tabs", "vectors"],
)
def test_chunks_hold_the_rows_of_the_whole(text, tmp_path, monkeypatch):
    monkeypatch.setattr(text_chunks, "SNIFF_BYTES", 2000)
    (path := tmp_path / "long.txt").write_text(text, "utf-8")
    parts, whole = [read() for read in chunks.FileChunks(path, size=2000)], read_table(path)
    assert len(parts) > 2
    assert pl.concat(part.cells for part in parts).equals(whole.cells)
    assert np.array_equal(np.concatenate([part.row_numbers for part in parts]), whole.row_numbers)
