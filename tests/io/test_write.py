"""Labelled tables keep what was typed, and a failed write harms nothing."""

import contextlib
import datetime
import errno
import os
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write, check_outputs
from centroidal.io.reading.read import read_table
from centroidal.io.table import as_table
from centroidal.io.writing.write import write_labelled


def write(table, path, clusters, distances):
    write_labelled(lambda: iter([table]), path, clusters, distances)


windows_only = pytest.mark.skipif(os.name != "nt", reason="only Windows refuses these")


@pytest.fixture
def label(tmp_path):
    def label(text, name="out.csv"):
        (tmp_path / "in.csv").write_bytes(text.encode())
        table = read_table(tmp_path / "in.csv")
        mask = np.arange(len(table)) != 1
        write(table, tmp_path / name, np.where(mask, mask.cumsum() - 1, -1), np.where(mask, 0.5, np.nan))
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
    write(as_table(frame), tmp_path / name, np.array([0, 1]), np.ones(2))
    vector, day, *_ = read_table(tmp_path / name).frame.row(0)
    assert (str(vector), str(day)) == ("[1.5, 2.0]", "2024-03-01")


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "room for 1,048,575"), ("a.doc", "what format"), ("no/a.npy", "no folder")],
)
def test_impossible_outputs_are_refused(tmp_path, name, message):
    zeros = np.zeros(1_048_576)
    with pytest.raises(InputError, match=message):
        write(as_table(zeros), tmp_path / name, zeros, zeros)


def test_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(InputError, match=r"out\.csv: No space"), atomic_write(path) as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
def test_outputs_are_not_inputs_under_any_name(tmp_path, link):
    source, other = tmp_path / "in.csv", tmp_path / "link.csv"
    source.write_text("x")
    with contextlib.suppress(OSError):
        link(other, source)
    if os.name == "nt" and not other.exists():
        pytest.skip("Windows lets only some users make symbolic links, and Wine makes none")
    for output in (source, other):
        with pytest.raises(InputError, match="overwrite the input"):
            check_outputs([output], [source])


def test_two_outputs_are_not_one_file(tmp_path):
    with pytest.raises(InputError, match="Two outputs"):
        check_outputs([tmp_path / "a", None, tmp_path / "a"], ["-"])


def test_the_null_device_is_written_to_and_not_replaced():
    with atomic_write(os.devnull) as file:
        file.write(b"new")
    assert not Path(os.devnull).is_file()


@windows_only
def test_a_file_in_use_is_refused_until_it_is_closed(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with path.open(), pytest.raises(InputError, match=r"out\.xlsx: it is open in another program"):
        check_outputs([path])
    check_outputs([path])
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@windows_only
def test_a_file_that_is_held_for_a_moment_is_replaced(tmp_path, monkeypatch):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with contextlib.ExitStack() as scanner, atomic_write(path) as file:
        file.write(b"new")
        scanner.enter_context(path.open())
        monkeypatch.setattr("time.sleep", lambda _: scanner.close())
    assert path.read_text() == "new"


@windows_only
def test_what_windows_will_not_write_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Cannot write .*what\?\.csv"):
        check_outputs([tmp_path / "what?.csv"])
    (tmp_path / "kept.csv").touch()
    (tmp_path / "kept.csv").chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        check_outputs([tmp_path / "kept.csv"])
