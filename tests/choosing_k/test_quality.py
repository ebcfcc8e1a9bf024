import numpy as np
import pytest
from sklearn.metrics import silhouette_samples, silhouette_score

from centroidal.choosing_k.quality import measure_quality
from centroidal.fitting.fit import fit
from centroidal.fitting.settings import Settings


def judged(rows, clusters, **options):
    settings = Settings(clusters, seed=0, **options)
    clustering = fit(rows, settings)
    return clustering.labels, measure_quality(rows, clustering, settings)


def test_the_silhouette_of_a_small_table_is_exact():
    rows = np.vstack([np.random.default_rng(0).random((200, 3)), [[50, 50, 50]]])
    labels, quality = judged(rows, 4)
    expected = silhouette_samples(rows, labels)
    assert quality.silhouette == pytest.approx(expected.mean())
    np.testing.assert_allclose(quality.silhouettes, np.bincount(labels, expected) / np.bincount(labels))


@pytest.mark.parametrize("clusters", [4, 220])
def test_the_silhouette_of_a_sample_is_close(clusters):
    rows = np.random.default_rng(0).random((6000, 2))
    labels, quality = judged(rows, clusters, effort="fast")
    assert quality.silhouette == pytest.approx(silhouette_score(rows, labels), abs=0.03)


@pytest.mark.parametrize("options", [{}, {"method": "medians"}, {"metric": "cosine"}])
def test_a_real_cluster_is_stable_and_halves_of_a_round_cloud_are_not(options):
    rows = np.random.default_rng(0).normal(size=(900, 12))
    rows[:, 0] += np.repeat([60, -60], [100, 800])
    labels, quality = judged(rows, 3, **options)
    assert quality.stabilities[labels[0]] > 0.9
    assert np.delete(quality.stabilities, labels[0]).max() < 0.75


def test_size_limits_have_no_stability():
    assert judged(np.random.default_rng(0).random((60, 2)), 3, size_max=20)[1].stability is None


def test_one_cluster_has_a_silhouette_of_zero():
    quality = judged(np.eye(5), 1)[1]
    assert (quality.silhouette, quality.stability) == (0, 1)
