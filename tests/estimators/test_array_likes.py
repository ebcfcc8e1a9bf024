"""Containers that resemble Dask's collections or frames, and are neither."""

import dask.array as da
import numpy as np
import pyarrow as pa
import pytest
import xarray
from distributed import Client
from oracle import blobs

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans, choose_k, cluster_table

ROWS = blobs([[0, 0], [9, 0], [0, 9]], 100)[0]
WEIGHTS = np.arange(300) % 3 + 1.0


class Wrapper:
    """Has Dask's methods whatever it holds, as the arrays of xarray and Pint do."""

    def __init__(self, data):
        self.data = data

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.data, dtype)

    def __dask_graph__(self):
        return self.data.__dask_graph__() if isinstance(self.data, da.Array) else None


@pytest.fixture(params=["wrapper", "xarray"])
def wrap(request):
    if request.param == "wrapper":
        return Wrapper
    return lambda values: xarray.DataArray(values, dims=["rows", "columns"][: values.ndim])


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans, KMedians])
@pytest.mark.parametrize("hold", [np.asarray, da.from_array])
def test_a_wrapped_array_gives_what_its_values_do(wrap, hold, kind):
    rows, weights = wrap(hold(ROWS)), wrap(hold(WEIGHTS))
    expected = kind(3, random_state=0).fit(ROWS, sample_weight=WEIGHTS)
    model = kind(3, random_state=0).fit(rows, sample_weight=weights)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(model.predict(rows), expected.labels_)
    np.testing.assert_array_equal(model.transform(rows), expected.transform(ROWS))
    assert model.score(rows, sample_weight=weights) == expected.score(ROWS, sample_weight=WEIGHTS)


def test_a_wrapped_dask_array_stays_on_its_cluster(wrap):
    expected = KMeans(3, random_state=0).fit(ROWS, sample_weight=WEIGHTS)
    rows, weights = wrap(da.from_array(ROWS, (100, 1))), wrap(da.from_array(WEIGHTS, 70))
    with Client(processes=False, n_workers=1, protocol="inproc", dashboard_address=None):
        model = KMeans(3, random_state=0).fit(rows, sample_weight=weights)
        assert isinstance(model.labels_, da.Array)
        np.testing.assert_array_equal(model.predict(rows).compute(), expected.labels_)
        assert model.score(rows, sample_weight=weights) == pytest.approx(-expected.inertia_)


def test_tables_and_the_choice_of_k_take_them_too(wrap):
    assert choose_k(wrap(ROWS), range(2, 5), 0).k == 3
    np.testing.assert_array_equal(cluster_table(wrap(ROWS), 3).labels, cluster_table(ROWS, 3).labels)


def test_an_arrow_table_is_a_table():
    result = cluster_table(pa.table({"x": ROWS[:, 0], "y": ROWS[:, 1]}), 3)
    assert result.model.feature_names == ["x", "y"] and result.sizes.tolist() == [100] * 3
