"""A file gives what a frame of it would: no index among the features, named columns, and rows in order."""

import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import blobs

import centroidal
from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans, cluster_table
from centroidal.io.reading import chunks, text_chunks
from centroidal.io.reading.matrices import read_matrix

ROWS = blobs([[0, 0, 9], [9, 0, 0], [0, 9, 0]], 200)[0].round(3)
FRAME = pd.DataFrame(ROWS, columns=["a", "b  b", "c"])
STRAY = np.random.default_rng(0).integers(10**6, size=600)
INDEXES = {
    "unnamed": pd.Index(STRAY),
    "unnamed floats": pd.Index(STRAY / 8),
    "unnamed text": pd.Index([f"gene{number}" for number in STRAY]),
    "unnamed levels": pd.MultiIndex.from_arrays([STRAY % 7, STRAY]),
    "named": pd.Index(STRAY, name="time  taken"),
    "named levels": pd.MultiIndex.from_arrays([STRAY % 2, STRAY], names=["shop", None]),
    "named like a column": pd.Index(STRAY, name="a"),
    "range": pd.RangeIndex(600, name="c"),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch, tmp_path):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 6000)
    monkeypatch.setattr(text_chunks, "SNIFF_BYTES", 4000)
    monkeypatch.chdir(tmp_path)


def assert_index_is_left_out(path):
    np.testing.assert_array_equal(read_matrix(path), ROWS)
    assert KMeans(3, random_state=0).fit(path).feature_names_in_.tolist() == list(FRAME)
    assert cluster_table(path, 3).model.feature_names == ["a", "b b", "c"]
    by_position = cluster_table(ROWS, 3)
    np.testing.assert_array_equal(by_position.predict(path), by_position.labels)


@pytest.mark.parametrize("index", INDEXES)
def test_a_parquet_index_is_no_feature(index):
    FRAME.set_axis(INDEXES[index]).to_parquet("rows[1].parquet")
    assert_index_is_left_out("rows[1].parquet")


@pytest.mark.parametrize("index", [name for name in INDEXES if name.startswith("unnamed")])
def test_a_csv_index_with_no_heading_is_no_feature(index):
    FRAME.set_axis(INDEXES[index]).to_csv("rows.csv")
    assert_index_is_left_out("rows.csv")


def test_dasks_index_is_no_feature():
    import dask.dataframe

    dask.dataframe.from_pandas(FRAME, npartitions=12).to_parquet("parts")
    assert_index_is_left_out("parts")


def test_an_index_is_known_by_its_name_without_the_metadata():
    pl.DataFrame({**FRAME.to_dict("list"), "__index_level_0__": STRAY}).write_parquet("rows.parquet")
    assert_index_is_left_out("rows.parquet")


def test_an_index_can_be_asked_for():
    FRAME.set_axis(INDEXES["named"].rename("t")).to_parquet("rows.parquet")
    assert cluster_table("rows.parquet", 3, columns=["a", "t"]).model.feature_names == ["a", "t"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans, KMedians])
@pytest.mark.parametrize("fitted_on", ["rows.csv", FRAME], ids=["file", "frame"])
def test_names_are_matched_or_refused(kind, fitted_on):
    FRAME.to_csv("rows.csv", index=False)
    FRAME.to_parquet("rows.parquet")
    FRAME.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    FRAME.rename(columns={"c": "d"}).to_parquet("renamed.parquet")
    fitted = kind(3, random_state=0).fit(fitted_on)
    fitted.save("model.npz")
    model = centroidal.load("model.npz")
    for same in ("rows.csv", "rows.parquet", FRAME):
        np.testing.assert_array_equal(model.predict(same), fitted.labels_)
    for method in {"predict", "transform", "score", "partial_fit"}.intersection(dir(model)):
        with pytest.raises(ValueError, match=r"(?s)reversed\.csv.*same order"):
            getattr(model, method)("reversed.csv")
        with pytest.raises(ValueError, match=r"(?s)renamed\.parquet.*unseen at fit time:\n- d"):
            getattr(model, method)("renamed.parquet")
        with pytest.raises(ValueError, match="same order"):
            getattr(model, method)(FRAME.iloc[:, ::-1])


def test_a_file_without_names_is_a_bare_matrix():
    FRAME.to_csv("rows.csv", index=False)
    FRAME.to_csv("bare.csv", index=False, header=False)
    model = KMeans(3, random_state=0).fit("rows.csv")
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        np.testing.assert_array_equal(model.predict("bare.csv"), model.labels_)
    assert not hasattr(model.fit("bare.csv"), "feature_names_in_")


@pytest.mark.parametrize("source", ["data", "data/*/*.npy", "data/**"])
def test_numbered_files_are_read_in_natural_order(tmp_path, source):
    names = [f"day={day}/part_{part}.npy" for day in (2, 10, 100) for part in (1, "02", 10, "10_1")]
    for name, rows in zip(names, np.split(ROWS, 12), strict=True):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "data" / name, rows)
    np.testing.assert_array_equal(read_matrix(source), ROWS)


@pytest.mark.parametrize("kind", [KMeans, KMedians, MiniBatchKMeans, BisectingKMeans])
def test_a_file_that_changes_during_a_fit_is_refused(tmp_path, kind):
    path = tmp_path / "rows.npy"
    np.save(path, np.random.default_rng(0).random((50, 2)))

    def start(rows, count, random_state):
        os.utime(path, ns=(0, 0))
        return rows[:count]

    model = kind(2, init=start, n_init=1)
    with pytest.raises(ValueError, match=r"rows\.npy changed while it was in use"):
        model.fit(path)
    assert not hasattr(model, "cluster_centers_")
