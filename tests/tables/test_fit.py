import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import centroidal
from centroidal import cluster_table
from centroidal.core.errors import InputError
from centroidal.core.methods import METHODS
from centroidal.tables.model import TableModel
from centroidal.tables.options import FitOptions

CLASSES = {name: pkgutil.resolve_name(method.estimator) for name, method in METHODS.items()}
PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def test_paths_and_frames_give_one_result():
    by_path = cluster_table(PENGUINS, 3)
    assert len(by_path.labels) == 344
    assert np.flatnonzero(by_path.labels < 0).tolist() == np.flatnonzero(np.isnan(by_path.distances)).tolist()
    assert [profile.size for profile in by_path.profiles] == by_path.sizes.tolist()
    assert by_path.plot().axes
    for frame in (pd.read_csv(PENGUINS), pl.read_csv(PENGUINS, null_values="NA")):
        result = cluster_table(frame, 3)
        np.testing.assert_array_equal(result.labels, by_path.labels)
        np.testing.assert_array_equal(result.predict(frame), by_path.labels)


def test_a_loaded_table_model_takes_tables(tmp_path):
    result = cluster_table(PENGUINS, ignore="bill_depth_mm", log=["body_mass_g"])
    assert result.k == result.choice.k
    result.save(tmp_path / "m.npz")
    model = centroidal.load(tmp_path / "m.npz")
    np.testing.assert_array_equal(model.predict(pd.read_csv(PENGUINS)), result.labels)
    np.testing.assert_array_equal(model.cluster_centers_, result.model.cluster_centers_)


@pytest.mark.parametrize("method", CLASSES)
def test_a_matrix_is_fitted_as_by_the_estimator_and_loads_as_one(tmp_path, method):
    rows = np.random.default_rng(0).random((300, 3))
    cluster_table(rows, 4, method=method, seed=7).save(tmp_path / "m.npz")
    loaded, direct = centroidal.load(tmp_path / "m.npz"), CLASSES[method](4, random_state=7).fit(rows)
    assert type(loaded) is type(direct)
    assert (loaded.max_iter, loaded.tol) == (direct.max_iter, direct.tol)
    np.testing.assert_array_equal(loaded.cluster_centers_, direct.cluster_centers_)
    np.testing.assert_array_equal(loaded.predict(rows), direct.labels_)


def test_an_estimators_columns_are_matched_by_name(tmp_path):
    frame = pd.read_csv(PENGUINS)[["body_mass_g", "bill_depth_mm"]].dropna()
    estimator = centroidal.KMeans(3, random_state=0).fit(frame)
    estimator.save(tmp_path / "m.npz")
    labels = TableModel.load(tmp_path / "m.npz").predict(PENGUINS)
    np.testing.assert_array_equal(labels[frame.index], estimator.labels_)


def test_a_skewed_column_in_another_unit_is_noticed():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"income": rng.lognormal(10, 1, 500), "age": rng.normal(40, 9, 500)})
    result = cluster_table(frame, 3)
    assert result.model.assign(frame.head(20)).warnings == []
    with pytest.warns(UserWarning, match="'income' is typically"):
        result.predict(frame.with_columns(pl.col("income") / 1000))


@pytest.mark.parametrize("method", ["save", "write", "report"])
def test_the_input_is_never_overwritten(tmp_path, method):
    data = shutil.copy(PENGUINS, tmp_path)
    with pytest.raises(InputError, match="overwrite the input"):
        getattr(cluster_table(data, 2), method)(data)


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 2.5}, {"method": "ward"}, {"seed": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        cluster_table(PENGUINS, **options)


@pytest.mark.parametrize("method", CLASSES)
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_the_defaults_are_the_estimators(method, init):
    ours = FitOptions(3, method=method, init=None if method == "bisecting" else init).settings(3)
    theirs = CLASSES[method](3, init=init)._settings(None)
    assert (ours.restarts, ours.max_iter, ours.tol) == (theirs.restarts, theirs.max_iter, theirs.tol)


def test_a_number_too_large_for_the_model_is_named():
    result = cluster_table(pl.DataFrame({"x": [0.1, 0.2, 0.7, 0.9]}), 2)
    with pytest.raises(InputError, match="column 'x', row 2: the number is too large"):
        result.predict(pl.DataFrame({"x": [0.5, 1e308]}))


@pytest.mark.parametrize("kind", [pl.Decimal(9, 2), pl.Int128])
def test_lists_of_types_that_numpy_lacks_are_embeddings(kind):
    frame = pl.DataFrame({"vector": [[0, 1], [0, 3], [9, 9]]}).cast(pl.List(kind))
    assert sorted(cluster_table(frame, 2).model.cluster_centers_.tolist()) == [[0, 2], [9, 9]]
