"""Size limits on rows with ties: the assignment is optimal, and takes no more work than on other rows."""

import numpy as np
import pytest
from oracle import squared_distances
from scipy.optimize import linprog
from scipy.sparse import eye, kron, vstack

from centroidal import KMeans
from centroidal.backends.cpu import limited
from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.kernels import min_cost_flow

TIES = ["one repeated", "several repeated", "few values", "grid", "all equal", "nearly equal", "none"]


def tied_rows(kind, count, rng):
    rows, half = rng.standard_normal((count, 3)), count // 2
    match kind:
        case "one repeated":
            rows[:half] = 0
        case "several repeated":
            rows[:half] = rows[-1 - rng.integers(5, size=half)]
        case "few values":
            rows = rows[rng.integers(4, size=count)]
        case "grid":
            rows = rng.integers(4, size=rows.shape)
        case "all equal":
            rows[:] = 0.1
        case "nearly equal":
            rows[:half] *= 1e-9
    return rng.permutation(rows)


def least_cost(distances, smallest, largest):
    """The transportation problem as a linear programme."""
    rows, clusters = distances.shape
    shares, sizes = kron(eye(rows), np.ones((1, clusters))), kron(np.ones((1, rows)), eye(clusters))
    limits = np.repeat([largest, -smallest], clusters)
    return linprog(distances.ravel(), vstack([sizes, -sizes]), limits, shares, np.ones(rows)).fun


@pytest.mark.parametrize("edges", [0, 60, 2**16])
@pytest.mark.parametrize("limits", [(40, 40), (0, 47), (33, 240), (30, 50)])
@pytest.mark.parametrize("kind", TIES)
def test_the_assignment_is_optimal(kind, limits, edges):
    rng = np.random.default_rng(edges)
    rows = tied_rows(kind, 240, rng)
    shard = limited.LimitedShard(DenseShard(rows), *limits)
    shard.edges = edges
    for chosen in (rng.integers(240, size=6), [0, 0, 0, 0, 1, 1]):
        totals, distances = shard.assign(rows[chosen]), squared_distances(rows, rows[chosen])
        assert limits[0] <= totals.counts.min() <= totals.counts.max() <= limits[1]
        np.testing.assert_array_equal(totals.counts, np.bincount(shard.labels(), minlength=6))
        found = distances[np.arange(240), shard.labels()].sum()
        np.testing.assert_allclose(found, least_cost(distances, *limits), rtol=1e-8, atol=1e-8)
        if kind != "nearly equal":  # there, a second try may gain in the last digits
            assert shard.assign(rows[chosen]).moved == 0


@pytest.mark.parametrize("kind", TIES)
def test_equal_rows_are_grouped(kind):
    rows = tied_rows(kind, 500, np.random.default_rng(0))
    equal_rows = limited.group_equal_rows(DenseShard(rows))
    np.testing.assert_array_equal(equal_rows.examples, np.sort(np.unique(rows, axis=0, return_index=True)[1]))
    np.testing.assert_array_equal(
        rows[equal_rows.members], np.repeat(rows[equal_rows.examples], equal_rows.counts, axis=0)
    )


@pytest.mark.parametrize("kind", TIES)
def test_a_fit_comes_to_rest_after_little_work(kind, monkeypatch):
    relisted, label_rows = [], limited.LimitedShard.label_rows

    def count_work(shard, flow):
        relisted.append(flow.counters[min_cost_flow.RELISTED])
        label_rows(shard, flow)

    monkeypatch.setattr(limited.LimitedShard, "label_rows", count_work)
    rows = tied_rows(kind, 4000, np.random.default_rng(0))
    model = KMeans(20, size_min=200, size_max=200, random_state=0).fit(rows)
    assert model.converged_ and set(model.cluster_sizes_) == {200}
    assert np.mean(relisted) < 4000 * 20  # which is the number of distances in one iteration
