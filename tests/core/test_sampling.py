import numpy as np
import pytest
from oracle import awkward_rows, cost

from centroidal.backends.memory import open_rows
from centroidal.core.sampling import draw_distinct_rows
from centroidal.search.starts import draw_weighted_sample


@pytest.mark.parametrize("kind", ["noise", "blobs", "outliers", "tails", "tiny", "huge"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_estimates_weight_and_cost(kind, weighted):
    rng = np.random.default_rng(0)
    rows, weights = awkward_rows(kind, 100_000, 3, rng), rng.random(100_000) if weighted else np.ones(100_000)
    shard, unit = open_rows(rows, weights)
    sample = draw_weighted_sample(shard, 4000, rng)
    some = sample.gather(np.arange(sample.rows))
    assert 2500 < sample.rows < 5000
    np.testing.assert_allclose(sample.weight * unit, weights.sum(), rtol=0.06)
    np.testing.assert_allclose(
        cost(some.rows, rows[:5], some.weights * unit), cost(rows, rows[:5], weights), rtol=0.06
    )


def test_random_rows_differ_and_follow_the_weights():
    rng, shard = np.random.default_rng(0), open_rows(np.array([[0.0], [0], [1], [2]]), [1, 1, 6, 2]).shard
    draws = np.array([draw_distinct_rows(shard, 3, rng)[:, 0] for _ in range(1000)])
    assert (np.sort(draws) == [0, 1, 2]).all()
    np.testing.assert_allclose(np.bincount(draws[:, 0].astype(int)) / 1000, [0.2, 0.6, 0.2], atol=0.05)
