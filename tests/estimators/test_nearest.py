"""`nearest` on every kind of input. `test_properties.py` draws types, layouts and estimators for it."""

import doctest
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from needs import import_or_skip
from oracle import assert_few_nearest, unit
from scipy import sparse
from sklearn.exceptions import NotFittedError

from centroidal import KMeans
from centroidal.core.errors import InputError

ROWS = np.random.default_rng(0).standard_normal((300, 3))
NAMES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def model():
    return KMeans(9, random_state=0).fit(ROWS)


def test_the_example_in_the_docstring_runs():
    example = doctest.DocTestParser().get_doctest(KMeans.nearest.__doc__, {}, "nearest", None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist, sparse.coo_matrix, np.float32])
@pytest.mark.parametrize("count", [1, 3, 300])
def test_the_default_is_one_centre(model, convert, count):
    rows = convert(ROWS[:count])
    distances, indices = model.nearest(rows)
    assert_few_nearest(rows, model.cluster_centers_, 1, distances, indices)
    np.testing.assert_array_equal(indices[:, 0], model.predict(rows))


def test_frames_files_and_memory_maps(model, tmp_path):
    expected, frame = model.nearest(ROWS, 4), pd.DataFrame(ROWS, columns=NAMES)
    np.save(tmp_path / "rows.npy", ROWS)
    for rows in (tmp_path / "rows.npy", np.load(tmp_path / "rows.npy", mmap_mode="r")):
        np.testing.assert_array_equal(model.nearest(rows, 4), expected)
    named = KMeans(9, random_state=0).fit(frame)
    pl.DataFrame(ROWS, NAMES).write_parquet(tmp_path / "rows.parquet")
    for rows in (frame, pl.DataFrame(ROWS, NAMES), tmp_path / "rows.parquet"):
        assert_few_nearest(ROWS, named.cluster_centers_, 4, *named.nearest(rows, 4))
    with pytest.raises(ValueError, match="feature names"):
        named.nearest(frame[NAMES[::-1]])


def test_dask_gets_lazy_arrays(model):
    da = import_or_skip("dask.array")
    array = da.from_array(ROWS, chunks=((100, 0, 199, 1), (2, 1)))
    of_unknown_length = array[array[:, 0] < np.inf]
    for rows in (array, of_unknown_length):
        distances, indices = model.nearest(rows, 4)
        assert isinstance(distances, da.Array) and isinstance(indices, da.Array)
        assert_few_nearest(ROWS, model.cluster_centers_, 4, *da.compute(distances, indices, scheduler="sync"))


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_cosine_puts_a_row_of_zeros_at_one_from_the_first_centres(convert):
    model = KMeans(9, metric="cosine", random_state=0).fit(ROWS)
    distances, indices = model.nearest(convert(np.vstack([np.zeros(3), ROWS])), 3)
    assert_few_nearest(unit(ROWS), model.cluster_centers_, 3, distances[1:], indices[1:])
    assert (distances[0].tolist(), indices[0].tolist()) == ([1, 1, 1], [0, 1, 2])
    distances, indices = model.nearest(convert(np.zeros((1, 3))), 2)
    assert (distances.tolist(), indices.tolist()) == ([[1, 1]], [[0, 1]])


def test_no_matrix_of_all_distances_is_made():
    rows = np.random.default_rng(0).standard_normal((20_000, 2))
    model = KMeans(1000, init=rows[:1000], max_iter=1, n_jobs=1).fit(rows[:1000])
    model.nearest(rows[:99], 2)  # compiling takes memory too
    tracemalloc.start()
    try:
        model.nearest(rows, 2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(rows) * 1000 / 4


@pytest.mark.parametrize("n", [0, -1, 10, 2.0, True, None, "2"])
def test_n_must_count_some_of_the_centres(model, n):
    with pytest.raises(InputError, match="n must be an integer from 1 to the number of centres, 9"):
        model.nearest(ROWS, n)


def test_bad_input_is_refused_as_in_predict(model):
    with pytest.raises(NotFittedError):
        KMeans(2).nearest(ROWS)
    with pytest.raises(ValueError, match="features"):
        model.nearest(ROWS[:, :2])
    with pytest.raises(InputError, match="NaN, first at row 0, column 1"):
        model.nearest(np.array([[0, np.nan, 0]]))
