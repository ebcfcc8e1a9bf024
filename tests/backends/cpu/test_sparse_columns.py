import numpy as np
import pytest
from oracle import dense, unit
from scipy import sparse

from centroidal.backends.memory import open_rows

RNG = np.random.default_rng(0)
ROWS = sparse.csr_array(RNG.random((300, 30)) * (RNG.random((300, 30)) < 0.3) * RNG.lognormal(0, 2, 30))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_main_columns_are_those_of_the_greatest_weighted_variance(metric):
    weights, seen = RNG.random(300), unit(ROWS) if metric == "cosine" else dense(ROWS)
    shard = open_rows(ROWS, weights, metric=metric).shard
    narrow, columns = shard.keep_main_columns(6)
    variances = np.diag(np.cov(seen.T, aweights=weights))
    np.testing.assert_array_equal(columns, np.sort(np.argsort(-variances)[:6]))
    np.testing.assert_allclose(narrow.gather(np.arange(300)).rows, seen[:, columns])


def test_evenly_varied_columns_have_no_main_ones():
    assert open_rows(sparse.eye_array(50, format="csr")).shard.keep_main_columns(6) is None
