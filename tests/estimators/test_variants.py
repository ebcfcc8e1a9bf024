"""What is particular to mini-batches, bisecting and medians."""

import numpy as np
import pytest
from hypothesis import given
from oracle import assert_nearest, blobs, cost, problems, quick
from scipy import sparse
from scipy.optimize import minimize

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
either_form = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


@either_form
@pytest.mark.parametrize("spread", [0.3, 5])
def test_a_sorted_stream(form, spread):
    rows, _ = blobs([[10 * at, 0] for at in range(6)], 1500, spread)
    rows, model = rows[np.argsort(rows[:, 0])], MiniBatchKMeans(6, random_state=0)
    for batch in np.split(rows, 45):
        model.partial_fit(form(batch))
    limit = 1.2 if form is np.asarray else 1.4  # over 40 seeds, the worst were 1.15 and 1.28
    assert cost(rows, model.cluster_centers_) < limit * KMeans(6, random_state=0).fit(rows).inertia_


def test_without_reassignment_centres_are_running_means():
    rows, truth = blobs([[0, 0], [10, 0]], 200)
    weights, model = (
        np.random.default_rng(0).random(400) * 9,
        MiniBatchKMeans(2, init=[[1, 1], [9, 1]], reassignment_ratio=0),
    )
    for batch in np.split(np.arange(400), [7, 8, 300]):
        model.partial_fit(rows[batch], sample_weight=weights[batch])
    np.testing.assert_allclose(
        model.cluster_centers_, [np.average(rows[truth == j], 0, weights[truth == j]) for j in (0, 1)]
    )


@pytest.mark.parametrize("init", ["k-means++", "random", [[1, 1], [9, 1]]])
@pytest.mark.parametrize("refused_at", [0, 1])
def test_a_refused_batch_leaves_no_trace(init, refused_at):
    batches = np.split(blobs([[0, 0], [10, 0]], 200)[0], 4)
    model, undisturbed = (MiniBatchKMeans(2, init=init, random_state=0) for _ in range(2))
    for step, batch in enumerate(batches):
        if step == refused_at:
            with pytest.raises(ValueError, match="NaN, first at row 100"):
                model.partial_fit(np.vstack([batch, [np.nan, 0]]))
        model.partial_fit(batch)
        undisturbed.partial_fit(batch)
    np.testing.assert_array_equal(model.cluster_centers_, undisturbed.cluster_centers_)
    assert model.n_steps_ == 4


def test_a_batch_beyond_float32_widens_the_centres():
    model = MiniBatchKMeans(2).partial_fit(np.eye(2, dtype=np.float32))
    assert model.cluster_centers_.dtype == np.float32
    assert model.partial_fit([[1e60, 0]]).cluster_centers_.max() == 1e60


def test_a_refused_fit_does_not_let_in_batches_of_its_width():
    model, wider = MiniBatchKMeans(2).fit(np.eye(3)), np.eye(40)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(wider * np.nan)
    with pytest.raises(ValueError, match="X has 40 features"):
        model.partial_fit(wider)


@either_form
def test_batches_keep_a_rare_cluster(form):
    rows = np.vstack([np.random.default_rng(0).standard_normal((100_000, 2)), [[1e4, 0]]])
    assert cost(rows[-1:], MiniBatchKMeans(3, random_state=0).fit(form(rows)).cluster_centers_) == 0


@pytest.mark.parametrize("kind", [MiniBatchKMeans, KMedians])
@quick
@given(problem=problems(300))
def test_labels_are_nearest_and_no_cluster_is_lost(kind, problem):
    rows, weights, start = problem
    model = kind(len(start), n_init=1, max_iter=10, random_state=0).fit(rows, sample_weight=weights)
    assert_nearest(rows, model.cluster_centers_, model.labels_)
    assert len(set(model.labels_)) == min(len(start), len(np.unique(rows, axis=0)))


@either_form
@quick
@given(problem=problems(300))
def test_the_tree_gives_the_fitted_labels_and_the_cost_is_theirs(form, problem):
    rows, weights, start = problem
    model = BisectingKMeans(min(len(start), 12), random_state=0).fit(form(rows), sample_weight=weights)
    np.testing.assert_array_equal(model.predict(form(rows)), model.labels_)
    squares = ((rows.astype(float) - model.cluster_centers_[model.labels_]) ** 2).sum(axis=1)
    np.testing.assert_allclose(
        model.inertia_, (squares * (1 if weights is None else weights)).sum(), rtol=1e-10
    )
    assert len(set(model.labels_)) == min(model.n_clusters, len(np.unique(rows, axis=0)))


def test_a_split_that_runs_out_of_rounds_still_has_two_sides():
    model = BisectingKMeans(4, init=lambda rows, count, random_state: np.zeros((count, 4)), max_iter=1)
    assert model.fit(np.eye(4)).cluster_sizes_.tolist() == [1] * 4


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_one_more_cluster_splits_the_one_that_the_strategy_names(strategy):
    rows = np.vstack([blobs([[0, 0]], 500, 0.1)[0], blobs([[100, 0]], 50, 5)[0]])
    labels = BisectingKMeans(3, bisecting_strategy=strategy, random_state=0).fit(rows).labels_
    assert (len(set(labels[:500])), len(set(labels[500:]))) == (
        (1, 2) if strategy == "biggest_inertia" else (2, 1)
    )


@quick
@given(problem=problems(200))
def test_the_mean_distance_never_rises(problem):
    rows, weights, start = problem
    model = KMedians(len(start), init=start, max_iter=15, track_costs=True).fit(
        rows.astype(float), sample_weight=weights
    )
    costs = np.append(model.history_["mean_distance"], model.mean_distance_)
    assert (costs[1:] <= costs[:-1] * (1 + 1e-9)).all()


def test_the_centre_is_the_geometric_median_from_a_start_on_a_row():
    rows = np.random.default_rng(0).exponential(size=(200, 3))
    best = minimize(lambda centre: np.linalg.norm(rows - centre, axis=1).mean(), rows.mean(axis=0))
    np.testing.assert_allclose(
        KMedians(1, init=rows[:1], tol=1e-14).fit(rows).cluster_centers_[0], best.x, atol=1e-4
    )


def test_a_heavy_row_holds_the_median():
    model = KMedians(1, init=[[0, 0]]).fit([[0, 0], [1, 0], [0, 1]], sample_weight=[2, 1, 1])
    assert model.cluster_centers_.tolist() == [[0, 0]]


def test_outliers_do_not_drag_medians():
    rows, _ = blobs([[0, 0], [10, 0]], 300)
    model = KMedians(2, random_state=0).fit(np.vstack([rows, [[0, 400]]]))
    assert cost([[0, 0], [10, 0]], model.cluster_centers_) < 0.02


def test_partial_fit_goes_on_from_centres_that_were_set():
    rows = blobs([[0, 0], [9, 9]], 50)[0]
    model = MiniBatchKMeans(2, init=[[0, 0], [9, 9]]).partial_fit(rows)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert model.partial_fit(rows).predict([[0, 0], [9, 9]]).tolist() == [1, 0]
    model.cluster_centers_ = model.cluster_centers_[:1]
    with pytest.raises(ValueError, match="must keep the shape"):
        model.partial_fit(rows)


def test_bisecting_parts_sparse_rows_by_their_telling_column():
    rng = np.random.default_rng(0)
    rows = sparse.random_array((300, 400), density=0.02, rng=rng).tolil()
    rows[:, 7] = 2.0 * (np.arange(300) % 3 == 0)[:, None]
    labels = BisectingKMeans(2, random_state=0).fit(rows).labels_
    np.testing.assert_array_equal(labels == labels[0], np.arange(300) % 3 == 0)
