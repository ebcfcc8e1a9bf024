import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import KINDS, awkward_rows, cost, quick

from centroidal import KMeans
from centroidal.search.exact_1d import optimal_centres


def least_cost(values, weights, clusters):
    order = np.argsort(values)
    values, weights, count = values[order], weights[order], len(values)
    runs = np.full((count + 1, count + 1), np.inf)
    for begin in range(count):
        for end in range(begin + 1, count + 1):
            offsets, own = values[begin:end] - values[begin], weights[begin:end]
            runs[begin, end] = own @ (offsets - np.average(offsets, weights=own)) ** 2
    best = runs[0]
    for _ in range(clusters - 1):
        best = np.minimum(best, (best[:, None] + runs).min(axis=0))
    return best[-1]


@quick
@given(st.sampled_from(KINDS), st.integers(1, 50), st.integers(1, 9), st.booleans(), st.integers(0, 2**32))
def test_the_cost_is_the_naive_programme_s(kind, count, clusters, weighted, seed):
    rng = np.random.default_rng(seed)
    rows, weights = awkward_rows(kind, count, 1, rng), rng.random(count) + 0.1 if weighted else np.ones(count)
    centres = optimal_centres(rows[:, 0], weights if weighted else None, clusters)
    assert len(centres) <= clusters
    np.testing.assert_allclose(
        cost(rows, centres[:, None], weights), least_cost(rows[:, 0], weights, clusters), rtol=1e-8
    )


@pytest.mark.parametrize("effort", ["balanced", "best"])
def test_kmeans_uses_it(effort):
    rows = np.random.default_rng(0).random((120, 1))
    np.testing.assert_allclose(
        KMeans(30, effort=effort).fit(rows).inertia_, least_cost(rows[:, 0], np.ones(120), 30)
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("power", [1, 3])
def test_a_coarse_solution_prunes_no_optimum(kind, power, monkeypatch):
    rng = np.random.default_rng(0)
    values, weights = awkward_rows(kind, 5000, 1, rng)[:, 0], rng.exponential(size=5000) ** 3
    values *= np.abs(rng.standard_cauchy(5000)) ** (power - 1)
    pruned = [optimal_centres(values, weights, clusters) for clusters in (1, 2, 5, 16)]
    monkeypatch.setattr("centroidal.search.exact_1d.COARSE", 5000)
    for centres in pruned:
        np.testing.assert_array_equal(centres, optimal_centres(values, weights, len(centres)))
