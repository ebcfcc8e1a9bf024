import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans, load

ROWS = np.random.default_rng(0).normal(size=(400, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(np.int64(5), random_state=1),
        KMeans(5, metric="cosine", effort="plain"),
        KMeans(5, init=ROWS[:5]),
        MiniBatchKMeans(5, batch_size=64),
        BisectingKMeans(7),
        KMedians(5),
    ],
)
def test_a_loaded_estimator_is_the_saved_one(tmp_path, estimator, dtype):
    frame = pd.DataFrame(ROWS.astype(dtype), columns=["a", "b", "c"])
    estimator.fit(frame).save(tmp_path / "m.npz")
    loaded = load(tmp_path / "m.npz")
    assert type(loaded) is type(estimator)
    np.testing.assert_equal(loaded.get_params(), estimator.get_params())
    for name in vars(estimator).keys() - {"labels_", "history_", "_tree", "_stream"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(estimator, name))
    assert loaded.cluster_centers_.dtype == dtype
    np.testing.assert_array_equal(loaded.predict(frame * 2), estimator.predict(frame * 2))


def test_a_loaded_stream_goes_on(tmp_path):
    estimator = MiniBatchKMeans(4, random_state=0, reassignment_ratio=0).partial_fit(ROWS[:200])
    estimator.save(tmp_path / "m.npz")
    loaded = load(tmp_path / "m.npz")
    assert vars(loaded._stream).keys() == vars(estimator._stream).keys()
    for model in (estimator, loaded):
        model.partial_fit(ROWS[200:])
    assert loaded.n_steps_ == 2
    np.testing.assert_array_equal(loaded.cluster_centers_, estimator.cluster_centers_)


def test_parameters_that_are_objects_return_to_their_defaults(tmp_path):
    state = np.random.RandomState(0)
    KMeans(2, init=lambda X, k, random_state: X[:k], random_state=state).fit(ROWS).save(tmp_path / "m.npz")
    assert load(tmp_path / "m.npz").get_params() == KMeans(2).get_params()


def test_an_unfitted_estimator_is_refused(tmp_path):
    with pytest.raises(NotFittedError):
        KMeans().save(tmp_path / "m.npz")


def test_the_device_is_not_saved(tmp_path):
    KMeans(2).fit(ROWS).set_params(device="cuda:1").save(tmp_path / "m.npz")
    assert load(tmp_path / "m.npz").device is None


@pytest.mark.parametrize("memory", [None, "1kB"])
def test_a_model_lets_go_of_the_file_that_it_was_fitted_on(tmp_path, memory):
    """Windows can neither change nor delete a file while it is mapped."""
    path = tmp_path / "rows.npy"
    np.save(path, ROWS)
    model = KMeans(2, memory=memory, random_state=0).fit(path)
    labels = model.predict(path)
    np.save(path, np.zeros((3, 1)))
    path.unlink()
    np.testing.assert_array_equal(model.predict(ROWS), labels)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_estimators_pickled_by_the_first_release_go_on_working():
    rows = np.array([[0, 0], [0, 2], [0, 4], [10, 0], [10, 2.0]])  # each was fitted to these
    models = pickle.loads((Path(__file__).parents[1] / "fixtures" / "estimators-0.1.0.pickle").read_bytes())
    for model in models:
        np.testing.assert_array_equal(model.predict(rows), model.labels_)
    batched = models[-1]
    before = batched.cluster_centers_[batched.labels_[-1], 1]
    assert before < batched.partial_fit([[10, 2.0]]).cluster_centers_[batched.labels_[-1], 1] < 2
