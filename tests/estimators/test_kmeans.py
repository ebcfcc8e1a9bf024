import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.cluster
from oracle import assert_nearest, blobs, cost, squared_distances, unit
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans, k_means

CLASSES = [KMeans, MiniBatchKMeans, BisectingKMeans, KMedians]
ROWS, TRUTH = blobs([[0, 0], [10, 0], [0, 10]], 100)
WEIGHTED_DRAWS = "a random start differs between weighted and repeated rows, as it does in scikit-learn"


@parametrize_with_checks(
    [kind(n_clusters=3) for kind in CLASSES],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": WEIGHTED_DRAWS for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", CLASSES)
def test_pipelines_searches_and_frames_out(kind):
    pipeline = make_pipeline(StandardScaler(), kind(random_state=0)).set_output(transform="pandas")
    name = kind.__name__.lower()
    search = GridSearchCV(pipeline, {f"{name}__n_clusters": [2, 3]}, cv=2).fit(ROWS)
    assert list(search.transform(ROWS).columns) == [f"{name}{index}" for index in range(3)]


@pytest.mark.parametrize("kind", CLASSES)
def test_a_pickle_holds_no_rows(kind):
    rows = np.random.default_rng(0).random((5000, 40))
    model = kind(3, max_iter=3, random_state=0).fit(rows)
    stored = pickle.dumps(model)
    assert len(stored) < model.labels_.nbytes + 10_000
    np.testing.assert_array_equal(pickle.loads(stored).predict(rows), model.labels_)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_frames_and_lists(form):
    np.testing.assert_array_equal(KMeans(3).fit_predict(form(ROWS)), KMeans(3).fit_predict(ROWS))


@pytest.mark.parametrize("kind", CLASSES)
def test_weight_zero_means_absent(kind):
    rows, weights = np.vstack([ROWS + 500, ROWS]), np.repeat([0, 1], 300)
    with_them, without = (
        kind(5, random_state=0).fit(rows, sample_weight=weights),
        kind(5, random_state=0).fit(ROWS),
    )
    np.testing.assert_array_equal(with_them.cluster_centers_, without.cluster_centers_)
    np.testing.assert_array_equal(with_them.labels_, without.predict(rows))
    assert with_them.inertia_ == without.inertia_


@pytest.mark.parametrize("kind", [KMeans, KMedians])
def test_weight_two_means_two_copies(kind):
    weights = np.random.default_rng(0).integers(4, size=300)
    weighted = kind(6, init=ROWS[:6]).fit(ROWS, sample_weight=weights)
    repeated = kind(6, init=ROWS[:6]).fit(np.repeat(ROWS, weights, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    np.testing.assert_allclose(
        [weighted.inertia_, weighted.mean_distance_], [repeated.inertia_, repeated.mean_distance_]
    )


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_the_first_bad_row_is_named(kind, dtype, value, name):
    rows = np.tile(ROWS, (40, 1)).astype(dtype)
    model = kind(3, random_state=0).fit(rows)
    rows[[7777, 9001], 1] = value
    for call in (model.predict, model.transform, model.score, model.fit):
        with pytest.raises(ValueError, match=f"{name}, first at row 7777, column 1"):
            call(rows)
    with pytest.raises(ValueError, match=name):
        model.predict(rows[7777:7778])


@pytest.mark.parametrize(
    ("model", "rows", "weights", "message"),
    [
        (KMeans(2), ROWS * 1e200, None, "too large to square"),
        (KMeans(2), ROWS * 1e-200, None, "too close together"),
        (KMeans(2), ROWS, np.r_[1, 1, -1, np.ones(297)], "Negative values in sample_weight, first at row 2"),
        (KMeans(2), ROWS, np.r_[np.nan, np.ones(299)], "NaN in sample_weight, first at row 0"),
        (KMeans(2), np.vstack([ROWS, [np.nan, 0]]), np.r_[np.ones(300), 0], "NaN, first at row 300"),
        (KMeans(301), ROWS, None, "n_samples=300 should be >= n_clusters=301"),
        (KMeans(2, init=[[0, 0], [np.nan, 0]]), ROWS, None, "initial centers contain NaN.*row 1"),
        (KMeans(2), np.ma.masked_less(ROWS, 0), None, "masked"),
        (KMeans(2, size_min=1), sparse.csr_array(ROWS), None, "size_min and size_max with sparse input"),
        (KMeans(2, size_min=1), ROWS, np.ones(300), "size_min and size_max with sample_weight"),
        (KMedians(2), sparse.csr_array(ROWS), None, "k-medians with sparse input"),
        (KMeans(2, metric="cosine"), ROWS * 0, None, "all zeros"),
    ],
)
def test_refusals(model, rows, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, sample_weight=weights)


@pytest.mark.parametrize("count", [1, 2, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_saved_centres_far_from_the_origin(count, dtype):
    model, rows = KMeans(3), (ROWS[:count] + 1e6).astype(dtype)
    model.cluster_centers_ = ROWS[:3] + 1e6
    assert_nearest(rows, model.cluster_centers_, model.predict(rows))
    np.testing.assert_allclose(
        model.transform(rows), squared_distances(rows, model.cluster_centers_) ** 0.5, rtol=1e-6
    )
    np.testing.assert_allclose(
        model.score(rows, sample_weight=3), -3 * cost(rows, model.cluster_centers_), rtol=1e-12
    )


@pytest.mark.parametrize("effort", ["plain", "fast", "balanced", "best"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_sees_only_directions(effort, form):
    rows, truth = blobs(np.eye(3) * 10, 100)
    lengths = 10.0 ** np.random.default_rng(0).integers(-200, 100, (300, 1))
    scaled = form(np.vstack([rows * lengths, np.zeros(3)]))
    model = KMeans(3, metric="cosine", effort=effort, random_state=0).fit(scaled)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    assert len(set(zip(truth, model.labels_, strict=False))) == 3
    np.testing.assert_allclose(
        [model.inertia_, -model.score(scaled)], cost(unit(rows), model.cluster_centers_)
    )
    assert model.labels_[-1] == model.predict(scaled)[-1] == model.predict(scaled[-1:])[0] == 0
    assert model.transform(scaled)[-1].tolist() == [1, 1, 1]


def test_a_seed_leaves_the_global_generator_alone():
    before = np.random.get_state()[1].copy()
    centres, labels, inertia = k_means(ROWS, 3, random_state=0)
    np.testing.assert_array_equal(np.random.get_state()[1], before)
    assert_nearest(ROWS, centres, labels)
    np.testing.assert_allclose(inertia, cost(ROWS, centres))


def test_verbose_shows_each_round(capsys):
    model = KMeans(3, init=ROWS[:3], verbose=1).fit(ROWS)
    printed = capsys.readouterr().out
    assert printed.count("rows moved") == model.n_iter_
    assert f"Iteration 0, inertia {cost(ROWS, ROWS[:3]):.7g}," in printed


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_clusters": 0},
        {"n_init": "many"},
        {"tol": -1},
        {"init": "far"},
        {"n_jobs": 0},
        {"random_state": 0.5},
        {"effort": None},
        {"copy_x": "no"},
    ],
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be") as refusal:
        KMeans(**parameters).fit(ROWS)
    assert isinstance(refusal.value, TypeError)


def test_a_subclass_may_have_parameters_of_its_own():
    class Custom(KMeans):
        def __init__(self, n_clusters=3, method="mine"):
            super().__init__(n_clusters)
            self.method = method

    assert len(Custom().fit(ROWS).cluster_centers_) == 3


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_generators_in_the_same_state_give_the_same_fit(make):
    first, second = (KMeans(9, init="random", n_init=1, random_state=make(5)).fit(ROWS) for _ in range(2))
    np.testing.assert_array_equal(first.cluster_centers_, second.cluster_centers_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("max_iter", [1, 5, 300])
@pytest.mark.parametrize(("columns", "weighted"), [(2, False), (40, True)])
def test_a_shared_start_gives_scikit_learns_result(form, max_iter, columns, weighted):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(2000, columns)), rng.random(2000) if weighted else None
    ours, theirs = (
        kind(12, init=rows[:12], n_init=1, max_iter=max_iter, tol=0).fit(form(rows), sample_weight=weights)
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(theirs.inertia_), theirs.n_iter_)
