import numpy as np
import pytest
from sklearn.decomposition import PCA

from centroidal.plotting.palette import colour_of, marker_of
from centroidal.plotting.projection import fit_projection


@pytest.mark.parametrize("columns", [5, 250])
def test_projection_matches_pca(columns):
    rows = np.random.default_rng(0).normal(size=(300, columns)) / np.arange(1, columns + 1) + 1e6
    projection, pca = fit_projection(rows), PCA(2, svd_solver="full").fit(rows)
    np.testing.assert_allclose(projection.apply(rows), pca.transform(rows), atol=1e-6)
    np.testing.assert_allclose(projection.shares, pca.explained_variance_ratio_)


def test_few_columns_are_shown_as_they_are():
    rows = np.array([[1.0, 5.0], [3.0, 4.0]])
    np.testing.assert_array_equal(fit_projection(rows).apply(rows), rows)
    np.testing.assert_array_equal(fit_projection(rows[:, :1]).apply(rows[:, :1]), [[1, 0], [3, 0]])


def test_equal_rows_have_no_variance_to_show():
    assert not fit_projection(np.ones((4, 3))).shares.any()


def test_many_clusters_each_have_their_own_look():
    assert len({(colour_of(cluster), marker_of(cluster)) for cluster in range(63)}) == 63
