"""No sample, summary or hierarchy loses what k-means++ and Lloyd's algorithm on all rows would find."""

import numpy as np
import pytest
import sklearn.cluster
from oracle import assert_nearest, cost, partition_cost, planted, unit
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.preprocessing import OneHotEncoder

from centroidal import KMeans, MiniBatchKMeans, kmeans_plusplus, steps

EFFORTS = ["plain", "fast", "balanced", "best"]
#: Sizes of the groups, columns, and how far apart the groups are.
FAMILIES = {
    "lone far rows": ([5000] * 20 + [1] * 20, 4, 1e5),
    "small far groups": ([8000] * 12 + [3] * 30, 9, 2e3),
    "unequal groups": (np.ceil(60_000 * np.arange(1, 81) ** -2.5).astype(int), 6, 300),
}


@pytest.fixture(autouse=True)
def short_best_effort(monkeypatch):
    monkeypatch.setattr("centroidal.search.annealing.MOST_BEST_CYCLES", 2e8)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_planted_group_is_found(family, effort):
    rows, truth = planted(*FAMILIES[family])
    starts = 4 if effort == "plain" else 1  # k-means++ alone misses a group in about one start of five
    model = KMeans(truth.max() + 1, effort=effort, n_init=starts, random_state=0).fit(rows)
    assert model.inertia_ < {"plain": 1.2, "fast": 1.01}.get(effort, 1.0001) * partition_cost(rows, truth)
    assert_nearest(rows[::50], model.cluster_centers_, model.labels_[::50])


@pytest.mark.parametrize("effort", EFFORTS)
def test_lone_directions_are_found(effort):
    rows, truth = planted([5000] * 20 + [1] * 20, 8, 1e4)
    model = KMeans(40, effort=effort, metric="cosine", random_state=0).fit(rows)
    assert model.inertia_ < 1.01 * partition_cost(unit(rows), truth, spherical=True)


@pytest.mark.parametrize("effort", ["plain", "fast", "balanced"])
def test_far_rows_at_several_scales_are_found(effort):
    rows, truth = planted([5000] * 20, 3, 1e7)
    lone = np.random.default_rng(0).standard_normal((21, 3)) * np.repeat([1e3, 1e7, 1e12], 7)[:, None]
    lone += rows[:21]
    model = KMeans(41, effort=effort, random_state=0).fit(np.vstack([rows, lone]))
    assert model.inertia_ < 1.01 * partition_cost(rows, truth)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["fit", "partial_fit", "later batch"])
def test_mini_batches_keep_lone_far_rows(form, method):
    rows, truth = planted(*FAMILIES["lone far rows"])
    model = MiniBatchKMeans(40, random_state=0)
    if method == "later batch":
        model.partial_fit(form(rows[truth < 20][:5000]))
    (model.fit if method == "fit" else model.partial_fit)(form(rows))
    assert model.inertia_ < 1.02 * partition_cost(rows, truth)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_k_means_plus_plus_seeds_every_lone_far_row(form):
    rows, truth = planted(*FAMILIES["lone far rows"])
    assert len(set(truth[kmeans_plusplus(form(rows), 40, random_state=0)[1]])) == 40


@pytest.mark.parametrize("options", [{"max_iter": 1}, {"size_max": 6000, "max_iter": 2}, {"n_init": 2}])
def test_lone_far_rows_are_kept_under_other_settings(options):
    rows, truth = planted(*FAMILIES["lone far rows"])
    model = KMeans(40, random_state=0, **options).fit(rows)
    assert model.inertia_ < 1.01 * partition_cost(rows, truth)
    assert model.n_iter_ == len(model.history_["moved"]) <= model.max_iter


def test_steps_start_with_the_lone_far_rows():
    rows, truth = planted(*FAMILIES["lone far rows"])
    assert next(steps(rows, 40, "k-means++", effort="fast")).inertia < 1.01 * partition_cost(rows, truth)


@pytest.mark.parametrize(
    ("effort", "clusters"), [("fast", 255), ("fast", 256), ("auto", 4095), ("auto", 4096)]
)
def test_thousands_of_small_groups_are_found(effort, clusters):
    rows, truth = planted(np.random.default_rng(0).integers(2, 8, clusters), 8, 10)
    assert KMeans(clusters, effort=effort, random_state=0).fit(rows).inertia_ < 1.01 * partition_cost(
        rows, truth
    )


def heavy_tails(rng):
    return rng.lognormal(0, 2, (70_000, 3)), 30


def repeated_rows(rng):
    return rng.integers(0, 5, (800, 8))[rng.zipf(1.3, 30_000) % 800].astype(np.float32), 25


def one_hot(rng):
    return np.hstack([np.eye(size)[rng.zipf(1.5, 10_000) % size] for size in (4, 9, 17)]), 12


@pytest.mark.parametrize("family", [heavy_tails, repeated_rows, one_hot])
def test_the_default_costs_no_more_than_scikit_learns(family):
    rows, clusters = family(np.random.default_rng(0))
    ours, theirs = (
        np.mean([kind(clusters, random_state=seed).fit(rows).inertia_ for seed in range(3)])
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert ours <= theirs


#: The least sums of squares of Fisher's irises, as proved by Aloise, Hansen and Liberti (2012).
IRIS_OPTIMA = {
    2: 152.347951760358,
    3: 78.851441426146,
    4: 57.2284732142857,
    5: 46.4461820512821,
    6: 39.0399872460872,
    7: 34.2982296650718,
    8: 29.9889439507861,
    9: 27.7860924173081,
    10: 25.83405481997251,
}


@pytest.mark.parametrize(("clusters", "optimum"), IRIS_OPTIMA.items())
def test_the_proven_optima_of_the_irises_are_reached(clusters, optimum):
    rows = load_iris().data
    assert KMeans(clusters, effort="best", random_state=0).fit(rows).inertia_ == pytest.approx(optimum, 1e-5)
    costs = [cost(rows, KMeans(clusters, random_state=seed).fit(rows).cluster_centers_) for seed in range(10)]
    assert np.median(costs) < 1.002 * optimum  # about one seed in forty ends 1% higher


@pytest.mark.parametrize("values", [(5, 12, 20), (2000, 500, 10, 7, 4)], ids=["narrow", "wide"])
def test_sparse_one_hot_rows_cost_less_than_with_scikit_learn(values):
    rng = np.random.default_rng(0)
    rows = OneHotEncoder().fit_transform(rng.zipf(1.5, (10_000, len(values))) % values)
    ours, theirs = (
        np.mean([kind(12, random_state=seed).fit(rows).inertia_ for seed in range(3)])
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert ours < 0.99 * theirs


def test_one_more_centre_never_makes_a_step_in_cost():
    rows = np.random.default_rng(0).random((8000, 2))
    counts = np.array([160, 161, 162, 184, 185, 255, 256, 257])
    costs = np.array([KMeans(k, effort="fast", random_state=0).fit(rows).inertia_ for k in counts])
    scaled = costs * counts  # on a square, the cost falls as 1/k
    assert (scaled[1:] / scaled[:-1])[np.diff(counts) == 1].max() < 1.01
