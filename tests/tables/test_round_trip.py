"""The output holds all that the input did."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from centroidal import cluster_table
from centroidal.core.errors import InputError
from centroidal.io.reading.matrices import read_matrix
from centroidal.io.reading.read import read_table

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)).round(3), columns=["x", "y"])


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("index", "headings"),
    [
        (pd.RangeIndex(40), []),
        (pd.Index([f"shop {number}" for number in range(40)], name="shop"), ["shop"]),
        (pd.Index(np.arange(40)[::-1] * 1.5), [""]),
        (pd.Index(np.arange(40) ** 2, name="x"), ["x_index"]),
        (pd.period_range("2020-01", periods=40, freq="M", name="month"), ["month"]),
        (pd.MultiIndex.from_product([[0, 1], range(20)], names=["wave", None]), ["wave", ""]),
    ],
)
def test_a_pandas_index_is_written_and_is_no_feature(index, headings):
    result = cluster_table(FRAME.set_axis(index), 2)
    result.write("out.csv")
    written = read_table("out.csv")
    assert written.header == (*headings, "x", "y", "cluster", "distance")
    for level in range(len(headings)):
        assert written.cells[:, level].to_list() == [str(value) for value in index.get_level_values(level)]
    assert result.model.feature_names == ["x", "y"]
    by_position = cluster_table(FRAME.to_numpy(), 2)
    np.testing.assert_array_equal(by_position.predict(FRAME.set_axis(index)), by_position.labels)


@pytest.mark.parametrize("out", ["out.xlsx", "out.parquet"])
def test_a_sheets_durations_and_times_come_back_whole(out):
    days = [1.5, 0.25, 70.5, 2]
    with xlsxwriter.Workbook("in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 1, "Shifts")
        sheet.write_row(2, 1, ["size", "lasted", "began"])
        sheet.write_column(3, 1, [1.5, 2.5, 8.5, 9.5])
        sheet.write_column(3, 2, days, book.add_format({"num_format": "[h]:mm"}))
        sheet.write_column(3, 3, [0.25] * 4, book.add_format({"num_format": "h:mm"}))
    cluster_table("in.xlsx", 2).write(out)
    written = read_table(out).cells
    assert written["lasted"].to_list() == [datetime.timedelta(days=count) for count in days]
    assert written["began"].to_list() == [datetime.time(6)] * 4


@pytest.mark.parametrize("source", ["data", "data/*/*/*.parquet", "./data/**"])
def test_partition_columns_are_written_and_are_no_features(source):
    frame = FRAME.assign(shop=["a b"] * 20 + ["c/d"] * 20, week=[1] * 10 + [20] * 30)
    frame.to_parquet("data", partition_cols=["shop", "week"], index=False)
    result = cluster_table(source, 2)
    result.write("out.csv")
    assert pd.read_csv("out.csv")[frame.columns].equals(frame)
    assert result.model.feature_names == ["x", "y"]
    np.testing.assert_array_equal(read_matrix(source), FRAME)


@pytest.mark.parametrize("source", ["data", "data/*.parquet"])
def test_a_delta_table_is_refused_by_name(tmp_path, source):
    (tmp_path / "data" / "_delta_log").mkdir(parents=True)
    FRAME.to_parquet("data/part-0.parquet")
    with pytest.raises(InputError, match="data is a Delta table"):
        cluster_table(source, 2)
