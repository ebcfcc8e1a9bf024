import itertools

import numpy as np
import pytest
from hypothesis import given
from oracle import assert_nearest, blobs, cost, problems, quick, squared_distances

from centroidal import KMeans
from centroidal.fitting.numbering import canonical_order

SEARCHES = ["fast", "balanced", "best"]
GRID = np.array(list(itertools.product(range(7), repeat=2)), float)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("effort", ["plain", "fast", "balanced"])
@quick
@given(problem=problems(5000))
def test_labels_are_nearest_and_costs_are_true(effort, problem):
    rows, weights, start = problem
    model = KMeans(len(start), effort=effort, random_state=0).fit(rows, sample_weight=weights)
    weights = np.ones(len(rows)) if weights is None else weights
    squares = squared_distances(rows, model.cluster_centers_).min(axis=1)
    assert_nearest(rows, model.cluster_centers_, model.labels_)
    np.testing.assert_allclose(model.inertia_, weights @ squares, rtol=1e-11)
    np.testing.assert_allclose(
        model.mean_distance_, np.average(np.sqrt(squares), weights=weights), rtol=1e-11
    )
    np.testing.assert_array_equal(model.cluster_sizes_, np.bincount(model.labels_, minlength=len(start)))
    assert np.count_nonzero(model.cluster_sizes_) == min(len(start), len(np.unique(rows, axis=0)))


@pytest.mark.parametrize("each", [30, 1500])
def test_the_default_finds_every_blob_and_numbers_them_alike(each):
    rows, truth = blobs(GRID, each, 0.05)
    found = [KMeans(49, random_state=seed).fit(rows) for seed in range(5)]
    assert len(set(zip(truth, found[0].labels_, strict=True))) == 49
    for model in found:
        np.testing.assert_array_equal(model.labels_, found[0].labels_)


@pytest.mark.parametrize("effort", SEARCHES)
def test_clusters_are_numbered_by_falling_weight_then_by_centre(effort):
    rows = np.repeat([[5.0, 1], [0, 0], [5, 0], [9, 9]], 3, axis=0)
    model = KMeans(4, effort=effort, random_state=0).fit(rows, sample_weight=np.repeat([2, 1, 2, 3], 3))
    assert model.cluster_centers_.tolist() == [[9, 9], [5, 0], [5, 1], [0, 0]]


@pytest.mark.parametrize("effort", ["plain", *SEARCHES])
def test_rare_far_rows_get_their_own_clusters(effort):
    rng = np.random.default_rng(0)
    far = np.array([[1e4, 0], [0, 1e7], [-1e10, 0]])
    model = KMeans(5, effort=effort, random_state=0).fit(np.vstack([rng.standard_normal((150_000, 2)), far]))
    assert cost(far, model.cluster_centers_) == 0


def test_fast_with_many_clusters():
    rows = np.random.default_rng(0).random((70_000, 3), dtype=np.float32)
    fast, plain = (KMeans(400, effort=effort, random_state=0).fit(rows) for effort in ("fast", "plain"))
    assert_nearest(rows[:3000], fast.cluster_centers_, fast.labels_[:3000])
    assert fast.n_iter_ == 1
    assert fast.inertia_ < 1.08 * plain.inertia_


def test_auto_leaves_a_given_start_alone_and_other_efforts_search_from_it():
    rows, _ = blobs([[0, 0], [10, 0], [20, 0]], 50)
    poor = [[0, -0.3], [0, 0.3], [15, 0]]
    assert (
        KMeans(3, init=poor).fit(rows).inertia_
        > 20 * KMeans(3, init=poor, effort="balanced").fit(rows).inertia_
    )


@pytest.mark.parametrize("effort", ["plain", "fast"])
def test_more_starts_never_cost_more(effort):
    rows = np.random.default_rng(0).random((500, 5))
    costs = [
        KMeans(30, effort=effort, n_init=starts, random_state=1).fit(rows).inertia_ for starts in (1, 3, 12)
    ]
    assert costs[0] >= costs[1] >= costs[2] != costs[0]


def test_equal_weights_are_ordered_by_every_coordinate():
    rng = np.random.default_rng(0)
    centres, weights = rng.integers(2, size=(200, 9)).astype(float), rng.integers(1, 3, 200)
    expected = sorted(range(200), key=lambda at: (-weights[at], centres[at].tolist()))
    assert canonical_order(centres, weights).tolist() == expected


@pytest.mark.parametrize("effort", ["plain", *SEARCHES])
@pytest.mark.parametrize("columns", [1, 2])
def test_a_given_start_keeps_its_cluster_numbers(effort, columns):
    start = np.array([[30.0, 0], [0, 5], [20, 0], [10, 5]])[:, :columns]
    rows, truth = blobs(start, [10, 40, 20, 30])
    np.testing.assert_array_equal(
        KMeans(4, init=start, effort=effort, random_state=0).fit(rows).labels_, truth
    )


def test_a_centre_that_the_search_moves_leaves_the_others_their_numbers():
    rows, truth = blobs([[0, 0], [10, 0], [20, 0], [30, 0]], [10, 40, 20, 30])
    poor = [[0, 0], [0.5, 0], [17, 0], [30, 0]]
    np.testing.assert_array_equal(
        KMeans(4, init=poor, effort="balanced", random_state=0).fit(rows).labels_, truth
    )


@pytest.mark.parametrize("effort", ["plain", *SEARCHES])
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(("shape", "fill"), [((2, 0), 0), ((3, 1), 0), ((3, 0), np.nan)])
def test_a_given_start_is_checked(effort, columns, shape, fill):
    start = np.full((shape[0], columns + shape[1]), fill)
    for init in (start, lambda *_, **__: start):
        with pytest.raises(ValueError, match="initial centers"):
            KMeans(3, init=init, effort=effort).fit(GRID[:, :columns])
