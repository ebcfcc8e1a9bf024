"""Integers past 2**53, and rows too small to square, get the right answer or a refusal with its cause."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import blobs
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from centroidal import (
    BisectingKMeans,
    KMeans,
    KMedians,
    MiniBatchKMeans,
    choose_k,
    cluster_table,
    kmeans_plusplus,
    steps,
)
from centroidal.cli.main import app

KINDS = [KMeans, MiniBatchKMeans, BisectingKMeans, KMedians]
ROWS, TRUTH = blobs([[1, 1], [9, 1], [1, 9]], 100)
SMALL = (10 * ROWS).round().astype(np.int64).clip(0)


def frame(rows):
    return pd.DataFrame(rows, columns=["a", "b"])


def written(write, name):
    write(name)
    return name


CONTAINERS = {
    "dense": np.asarray,
    "lists": np.ndarray.tolist,
    "lists with floats": lambda rows: [[a, float(b)] for a, b in rows.tolist()],
    "objects": lambda rows: rows.astype(object),
    "sparse": sparse.csr_array,
    "pandas": frame,
    "pandas with floats": lambda rows: frame(rows).astype({"b": float}),
    "nullable pandas": lambda rows: frame(rows).convert_dtypes(),
    "polars with floats": lambda rows: pl.DataFrame(rows, ["a", "b"]).cast({"b": pl.Float64}),
    "npy": lambda rows: written(lambda name: np.save(name, rows), "rows.npy"),
    "csv": lambda rows: written(pl.DataFrame(rows, ["a", "b"]).write_csv, "rows.csv"),
    "parquet": lambda rows: written(pl.DataFrame(rows, ["a", "b"]).write_parquet, "rows.parquet"),
    "parquet lists": lambda rows: written(pl.DataFrame({"v": rows}).write_parquet, "rows.parquet"),
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("offset", [np.int64(2**53), np.int64(-(2**62)), np.uint64(2**64 - 1000)])
def test_integers_that_float64_would_blur_are_refused(container, offset):
    rows = SMALL.astype(offset.dtype) + offset
    given = CONTAINERS[container](rows)
    for kind in (KMeans, MiniBatchKMeans, BisectingKMeans):
        with pytest.raises(ValueError, match=r"column .* integers past 2\*\*53"):
            kind(3, random_state=0).fit(given)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("method", ["predict", "transform", "score"])
def test_centres_too_close_for_such_integers_are_refused(container, count, method):
    rows = 40 * SMALL + 2**60 + 1
    model = KMeans(3, random_state=0).fit(rows.astype(float))
    with pytest.raises(ValueError, match=r"integers past 2\*\*53"):
        getattr(model, method)(CONTAINERS[container](rows[:count]))


@pytest.mark.parametrize("container", CONTAINERS)
def test_nanosecond_timestamps_are_clustered_and_labelled(container):
    rows = (ROWS * 1e15).astype(np.int64) + 1_700_000_000 * 10**9
    model = KMeans(3, random_state=0).fit(CONTAINERS[container](rows))
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    burst = CONTAINERS[container](rows[0] + np.arange(10_000)[:, None])
    assert set(model.predict(burst)) == {model.labels_[0]}


def test_such_integers_are_refused_beside_floats_in_any_frame():
    import dask.dataframe

    table = frame(40 * SMALL + 2**60).astype({"b": float})
    with pytest.raises(ValueError, match=r"'a' has integers past 2\*\*53"):
        choose_k(table)
    labels = KMeans(3, random_state=0).fit(table.astype(float)).predict(dask.dataframe.from_pandas(table, 2))
    with pytest.raises(ValueError, match=r"'a' has integers past 2\*\*53"):
        labels.compute()


def test_a_table_sets_such_integers_aside_unless_they_are_named():
    table = frame(ROWS).assign(serial=SMALL[:, 0] + 2**60)
    column = cluster_table(table, 3).prepared.plan.columns[-1]
    assert not column.used and "2**53" in column.reason
    with pytest.raises(ValueError, match=r"'serial' has integers past 2\*\*53"):
        cluster_table(table, 3, columns=["serial"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1e-150, 1e-200, 1e-320])
@pytest.mark.parametrize("constant", [0, 1])
def test_rows_too_close_to_square_are_refused(kind, size, constant):
    rows = np.c_[ROWS * size, np.full(300, constant)]
    model = kind(3, random_state=0)
    for method in {"fit", "partial_fit"}.intersection(dir(model)):
        with pytest.raises(ValueError, match="too close together"):
            getattr(kind(3, random_state=0), method)(rows)


@pytest.mark.parametrize("count", [1, 300])
def test_centres_too_close_to_square_are_refused(count):
    model = KMeans(3, random_state=0).fit(ROWS)
    model.cluster_centers_ *= 1e-200
    with pytest.raises(ValueError, match="too close together"):
        model.predict(ROWS[:count] * 1e-200)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rows",
    [ROWS * 1e-130, (ROWS * 1e-42).astype(np.float32), np.c_[ROWS, ROWS * 1e-320]],
    ids=["small", "float32 denormals", "denormal columns beside others"],
)
def test_small_values_that_can_be_told_apart_are_clustered(kind, rows):
    model = kind(3, random_state=0).fit(rows)
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(rows), model.labels_)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_cosine_takes_a_tiny_row_or_refuses_it(container):
    model = KMeans(3, metric="cosine", random_state=0).fit(ROWS)
    np.testing.assert_array_equal(model.predict(container(ROWS * 1e-299)), model.labels_)
    for method in (model.predict, model.fit):
        with pytest.raises(ValueError, match=r"too small to scale to unit length .* row 300"):
            method(container(np.r_[ROWS, [[5e-324, 0]]]))


@pytest.mark.parametrize("size", [1e-200, 1e-315])
def test_a_tiny_column_of_a_table_is_standardised(size):
    result = cluster_table(frame(ROWS * [1, size]), 3)
    assert adjusted_rand_score(TRUTH, result.labels) == 1
    frame(ROWS * [1, size]).to_csv("rows.csv", index=False)
    streamed = CliRunner().invoke(app, ["fit", "rows.csv", "-k", "3", "--memory", "1kB", "--json"])
    assert json.loads(streamed.stdout)["inertia"] == pytest.approx(result.inertia, rel=1e-4)


@pytest.mark.parametrize("start", [kmeans_plusplus, steps, lambda rows, k: BisectingKMeans(k).fit(rows)])
def test_tiny_rows_that_cancel_out_are_refused_by_every_start(start):
    with pytest.raises(ValueError, match="too close together"):
        start(np.array([[1.0, 0], [-1, 0], [0, 2], [0, -2]]) * 1e-310, 3)
