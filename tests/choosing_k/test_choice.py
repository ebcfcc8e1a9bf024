import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from centroidal import choose_k
from centroidal.core.errors import InputError

FEW = range(2, 9)


def blobs(k, rows=600, columns=8, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(-10, 10, (k, columns))[np.arange(rows) % k] + rng.normal(size=(rows, columns))


@pytest.mark.parametrize(("k", "rows", "columns"), [(2, 100, 64), (12, 900, 64), (5, 600, 4), (3, 24, 8)])
def test_finds_separate_blobs(k, rows, columns):
    choice = choose_k(blobs(k, rows, columns), random_state=0)
    assert (choice.k, choice.has_structure) == (k, True)
    assert choice.runner_up not in (None, k)
    assert f"runner-up is k = {choice.runner_up}" in " ".join(choice.explanation)


def test_finds_touching_blobs_on_a_grid():
    grid = 3.6 * np.stack(np.divmod(np.arange(2700) % 9, 3), axis=1)
    choice = choose_k(grid + np.random.default_rng(0).normal(size=grid.shape), range(2, 15), 0)
    assert (choice.k, choice.has_structure) == (9, True)


def test_finds_clusters_in_one_column():
    values = np.random.default_rng(0).normal(size=300) + np.repeat([0, 9, 21], 100)
    choice = choose_k(values, FEW, 0)
    assert (choice.k, choice.has_structure) == (3, True)


@pytest.mark.parametrize("shape", [(40, 2), (100, 64), (2000, 3)])
@pytest.mark.parametrize("kind", ["uniform", "normal", "lognormal", "poisson"])
def test_noise_has_no_structure(kind, shape):
    rng = np.random.default_rng(0)
    choice = choose_k(rng.poisson(4, shape) if kind == "poisson" else getattr(rng, kind)(size=shape), FEW, 0)
    assert not choice.has_structure
    assert "no clear clusters" in choice.explanation[0]


def test_copies_of_noise_are_still_noise():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    assert not choose_k(np.repeat(rows, 20, axis=0), FEW, 0).has_structure


def test_one_cluster_is_the_answer_for_noise_if_it_is_a_candidate():
    assert choose_k(np.random.default_rng(0).normal(size=(200, 3)), range(1, 6), 0).model.n_clusters == 1
    assert choose_k(blobs(3), range(1, 6), 0).k == 3


def test_an_outlier_neither_hides_clusters_nor_makes_them():
    outlier = np.full((1, 8), 1000.0)
    choice = choose_k(np.vstack([blobs(3), outlier]), FEW, 0)
    assert choice.clustering.sizes.tolist() == [200, 200, 200, 1]
    assert not choose_k(np.vstack([blobs(1), outlier]), FEW, 0).has_structure


def test_a_rare_far_cluster_survives_sampling():
    choice = choose_k(np.vstack([blobs(3, 60_000), blobs(1, 12, seed=1) + 300]), FEW, 0)
    assert choice.clustering.sizes.tolist() == [20_000, 20_000, 20_000, 12]


def test_repeated_points_each_get_a_cluster():
    choice = choose_k(np.repeat([[0, 0], [1, 0], [5, 5]], 30, axis=0), random_state=0)
    assert (choice.k, choice.has_structure, choice.clustering.inertia) == (3, True, 0)


@pytest.mark.parametrize("rows", [2, 3, 5, 8])
def test_tiny_tables_get_a_small_k_and_a_caution(rows):
    choice = choose_k(blobs(1, rows), random_state=0)
    assert 2 <= choice.k <= max(2, rows // 2)
    assert "so few" in choice.explanation[0]


@pytest.mark.parametrize(("candidates", "edge"), [(range(2, 6), "upper edge"), (range(9, 13), "lower edge")])
def test_says_when_the_best_is_at_an_edge(candidates, edge):
    assert edge in choose_k(blobs(9, columns=64), candidates, 0).explanation[-1]


def test_candidates_can_have_gaps_and_any_order():
    choice = choose_k(blobs(6), [12, 3, 6], 0)
    assert (choice.k, list(choice.scores)) == (6, [3, 6, 12])


def test_scores_are_the_standard_ones():
    rows = blobs(4)
    choice = choose_k(rows, FEW, 0)
    score, labels = choice.scores[4], choice.clustering.labels
    assert score.inertia == pytest.approx(choice.clustering.inertia)
    assert score.silhouette == pytest.approx(silhouette_score(rows, labels))
    assert score.variance_ratio == pytest.approx(calinski_harabasz_score(rows, labels))


def test_rows_of_weight_zero_are_absent():
    assert choose_k(blobs(5), FEW, 0, sample_weight=np.arange(600) % 5 < 3).k == 3


def test_cosine_ignores_lengths():
    rows = blobs(4) * np.random.default_rng(0).lognormal(size=(600, 1))
    choice = choose_k(rows, FEW, 0, metric="cosine")
    assert choice.k == 4
    np.testing.assert_array_equal(choice.model.predict(rows * 7), choice.clustering.labels)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_model_is_fitted_and_knows_a_frames_columns(frame):
    data = frame(dict(zip("abcdefgh", blobs(3).T, strict=True)))
    choice = choose_k(data, FEW, np.random.RandomState(0))
    assert choice.model.feature_names_in_.tolist() == list("abcdefgh")
    np.testing.assert_array_equal(choice.model.predict(data), choice.model.labels_)


def test_a_frame_can_mix_kinds_of_numbers():
    prices = pl.Series([1, 2, 3, 50, 51, 52]).cast(pl.Decimal(9, 2))
    choice = choose_k(pl.DataFrame({"price": prices, "paid": [True] * 6}), [2], 0)
    assert choice.clustering.centres.tolist() == [[2, 1], [51, 1]]


def test_one_seed_gives_one_answer_on_any_threads():
    rows = np.random.default_rng(0).random((10_000, 3))
    first, second = (choose_k(rows, FEW, 5, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert (first.scores, first.explanation) == (second.scores, second.explanation)
    np.testing.assert_array_equal(first.clustering.centres, second.clustering.centres)


def test_progress_counts_up_to_its_total():
    calls = []
    choose_k(blobs(3), FEW, 0, progress=lambda *call: calls.append(call))
    assert calls == [(done + 1, len(calls)) for done in range(9)]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (sparse.eye_array(9), {}, "sparse"),
        (pl.DataFrame({"x": [1, 2], "name": ["a", "b"]}), {}, "'name'"),
        (pl.DataFrame({"x": [1, None, 2, 3]}), {}, "NaN"),
        (np.ones((9, 2)), {}, "two different rows"),
        (np.zeros((9, 2)), {"metric": "cosine"}, "two different rows"),
        (np.eye(9), {"candidates": [7, 8]}, "up to 4"),
        (np.eye(9), {"candidates": 5}, "whole numbers"),
        (np.eye(9), {"candidates": [2.5]}, "whole numbers"),
        (np.eye(9), {"metric": "manhattan"}, "manhattan"),
    ],
)
def test_refusals_name_the_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        choose_k(data, **options)


def test_choosing_and_describing_import_neither_scikit_learn_nor_matplotlib():
    script = (
        "import sys, numpy, centroidal, centroidal.tables.report.profiles;"
        "centroidal.choose_k(numpy.eye(9), random_state=0);"
        "print({'sklearn', 'matplotlib', 'polars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
