"""The kernels that solve and label many small problems in one call."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from centroidal.backends.cpu.kernels.batch import Batch, find_usable, label_batch
from centroidal.search.batch_1d import solve_batch_1d
from centroidal.search.batch_swaps import search_batch
from centroidal.search.exact_1d import optimal_centres

FLOAT = np.dtype(np.float64)


def make_batch(matrices, weights=None):
    offsets = np.cumsum([0, *map(len, matrices)])
    return Batch(np.concatenate(matrices), np.concatenate(weights) if weights else np.empty(0), offsets)


def search(batch, clusters, cycles=1e5):
    usable = find_usable(batch)
    return search_batch(
        batch, usable, clusters, np.full(len(usable), cycles), np.random.default_rng(0), 300, 0.0
    )


@st.composite
def batches(draw, columns=(1, 2, 5, 17, 40)):
    """Matrices, their weights, and a batch that has those weights unless they are all 1."""
    rng, width = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from(columns))
    kinds = draw(
        st.lists(st.sampled_from(["blobs", "noise", "grid", "duplicates", "offset"]), min_size=1, max_size=4)
    )
    matrices = [oracle.awkward_rows(kind, rng.integers(1, 150), width, rng) for kind in kinds]
    if draw(st.booleans()):
        return matrices, [np.ones(len(rows)) for rows in matrices], make_batch(matrices)
    weights = [np.append(0.5, rng.integers(4, size=len(rows) - 1)) for rows in matrices]
    return matrices, weights, make_batch(matrices, weights)


@oracle.quick
@given(batches(), st.integers(1, 11))
def test_labels_and_costs_match_the_oracle(drawn, clusters):
    matrices, weights, batch = drawn
    centres = np.stack([np.resize(rows, (clusters, rows.shape[1])) for rows in matrices])
    found = label_batch(batch, centres)
    for problem, labels in enumerate(np.split(found.labels, batch.offsets[1:-1])):
        rows, own_weights = matrices[problem], weights[problem]
        oracle.assert_nearest(rows, centres[problem], labels)
        squares = oracle.squared_distances(rows, centres[problem]).min(axis=1)
        assert found.squares[problem] == pytest.approx(squares @ own_weights, rel=1e-12)
        assert found.distances[problem] == pytest.approx(np.average(squares**0.5, weights=own_weights))
        assert (found.sizes[problem] == np.bincount(labels[own_weights > 0], minlength=clusters)).all()


@oracle.quick
@given(batches(), st.integers(1, 20))
def test_the_search_ends_where_lloyd_would_stay(drawn, clusters):
    matrices, weights, batch = drawn
    found = search(batch, clusters)
    for problem, (rows, own_weights) in enumerate(zip(matrices, weights, strict=True)):
        rows, own_weights = rows[own_weights > 0], own_weights[own_weights > 0]
        centres = found.centres[problem, found.weights[problem] > 0]
        assert len(centres) == min(clusters, len(np.unique(rows, axis=0)))
        np.testing.assert_allclose(oracle.lloyd(rows, centres, 1, own_weights)[0], centres, 1e-12, 1e-12)


def test_swaps_find_every_planted_group():
    planted = [oracle.planted([60, 60, 60, 4, 4, 4, 4, 4], 3, 30, seed) for seed in range(20)]
    found = search(make_batch([rows for rows, _ in planted]), 8, cycles=5e5)
    for (rows, groups), centres in zip(planted, found.centres, strict=True):
        assert oracle.cost(rows, centres) <= oracle.partition_cost(rows, groups) * (1 + 1e-9)


@oracle.quick
@given(batches(columns=[1]), st.integers(1, 12))
def test_one_column_is_solved_exactly_and_nearly_so_from_bins(drawn, clusters):
    matrices, weights, batch = drawn
    for bins, allowance in ((None, 1 + 1e-9), (6 * clusters, 1.2)):
        found = solve_batch_1d(batch, find_usable(batch), FLOAT, clusters, bins)
        for problem, (rows, own) in enumerate(zip(matrices, weights, strict=True)):
            best = optimal_centres(rows[own > 0, 0], own[own > 0], clusters)[:, None]
            centres = found.centres[problem, found.weights[problem] > 0]
            assert len(centres) == len(best)
            assert oracle.cost(rows, centres, own) <= oracle.cost(rows, best, own) * allowance


def test_bins_keep_far_values_apart():
    rows = np.append(np.random.default_rng(0).normal(size=3000), [1e3, 1e6, -1e9, 1e12])[:, None]
    batch = make_batch([rows])
    centres = solve_batch_1d(batch, find_usable(batch), FLOAT, 8, 48).centres[0]
    assert oracle.cost(rows, centres) < 1.1 * oracle.cost(rows, optimal_centres(rows[:, 0], None, 8)[:, None])


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e20, 1e-100])
def test_a_value_or_weight_out_of_range_marks_only_its_own_problem(value):
    matrices, weights = [np.ones((9, 3)) for _ in range(4)], [np.ones(9) for _ in range(4)]
    matrices[1][-1, -1] = weights[3][0] = value
    assert find_usable(make_batch(matrices, weights)).tolist() == [True, False, True, False]
