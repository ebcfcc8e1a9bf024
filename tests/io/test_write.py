"""Labelled tables keep what was typed, and a failed write harms nothing."""

import datetime
import errno
import zipfile

import numpy as np
import polars as pl
import pytest

from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write, check_outputs
from centroidal.io.read import read_table
from centroidal.io.table import as_table
from centroidal.io.write import write_labelled


@pytest.fixture
def label(tmp_path):
    def label(text, name="out.csv"):
        (tmp_path / "in.csv").write_bytes(text.encode())
        table = read_table(tmp_path / "in.csv")
        mask = np.arange(len(table)) != 1
        write_labelled(table, tmp_path / name, np.arange(mask.sum()), np.full(mask.sum(), 0.5), mask)
        return tmp_path / name

    return label


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("id,x\n007,1.50\n008,NA\n", "id,x,cluster,distance\n007,1.50,0,0.5\n008,NA,,\n"),
        ("\ufeffa;x\r\nä;1,50\r\nb;\r\n", "\ufeffa;x;cluster;distance\r\nä;1,50;0;0,5\r\nb;;;\r\n"),
        ("1.5,2\n3,4\n", "1.5,2,0,0.5\n3,4,,\n"),
        ("Cluster,x,x\n1,2,3\n4,5,6\n", "Cluster,x,x,cluster_2,distance_2\n1,2,3,0,0.5\n4,5,6,,\n"),
        (
            "=a,x\n=1+1,-5\n@SUM(1),-5%\n-2+3,-\n",
            "'=a,x,cluster,distance\n'=1+1,-5,0,0.5\n'@SUM(1),-5%,,\n'-2+3,-,1,0.5\n",
        ),
    ],
)
def test_csv_is_written_as_typed(label, typed, written):
    assert label(typed).read_bytes().decode() == written


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.jsonl", "out.jsonl.gz"])
def test_typed_formats_get_numbers_but_keep_codes(label, name):
    frame = read_table(label("code,x,note\n007,1.5,=1+1\n12,-2,<script>\n", name)).frame
    assert frame["code"].to_list() == ["007", "12"]
    assert frame.drop("code").rows() == [(1.5, "=1+1", 0, 0.5), (-2, "<script>", None, None)]


def test_workbook_holds_no_formula_or_link(label):
    path = label("=a,x\n=1+1,1\n{=2},2\nhttps://example.com,3\n", "out.xlsx")
    with zipfile.ZipFile(path) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet
    assert "<f" not in sheet
    assert "hyperlink" not in sheet


def test_npy_and_gzipped_tsv(label):
    assert np.load(label("x,y\n1,2\n3,4\n", "out.npy")).tolist() == [0, -1]
    table = read_table(label("x,y\n1,2\n3,4\n", "out.tsv.gz"))
    assert (table.dialect.separator, table.frame.row(0)) == ("\t", ("1", "2", "0", "0.5"))


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out.jsonl"])
def test_frames_with_lists_and_dates(tmp_path, name):
    frame = pl.DataFrame({"v": [[1.5, 2.0]] * 2, "day": [datetime.date(2024, 3, 1)] * 2, "x": [1, 2]})
    write_labelled(as_table(frame), tmp_path / name, np.array([0, 1]), np.ones(2))
    vector, day, *_ = read_table(tmp_path / name).frame.row(0)
    assert (str(vector), str(day)) == ("[1.5, 2.0]", "2024-03-01")


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "room for 1,048,575"), ("a.doc", "what format"), ("no/a.npy", "no folder")],
)
def test_impossible_outputs_are_refused(tmp_path, name, message):
    zeros = np.zeros(1_048_576)
    with pytest.raises(InputError, match=message):
        write_labelled(as_table(zeros), tmp_path / name, zeros, zeros)


def test_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(InputError, match=r"out\.csv: No space"), atomic_write(path) as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_outputs_are_not_inputs_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("x")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="overwrite the input"):
            check_outputs([tmp_path / name], [source])
    with pytest.raises(InputError, match="Two outputs"):
        check_outputs([tmp_path / "a", None, tmp_path / "a"], ["-"])
