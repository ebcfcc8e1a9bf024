import numpy as np
import pytest
from hypothesis import given
from oracle import blobs, cost, partition_cost, planted, problems, quick, squared_distances
from scipy import sparse

from centroidal.backends.memory import open_rows
from centroidal.search import neighbours
from centroidal.search.cuts import find_cuts
from centroidal.search.split_merge import SplitMergeSweep, split_and_merge

either_form = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def partition(rows, weights, start):
    """A shard of the rows and the totals of its labels, less the centres that win no row."""
    shard = open_rows(rows, weights).shard
    used = shard.assign_once(start.astype(float)).counts > 0
    return shard, shard.assign_once(start[used].astype(float))


@quick
@given(problem=problems())
def test_a_cut_gains_at_least_what_it_claims(problem):
    shard, totals = partition(*problem)
    labels, weights = shard.labels(), shard.weights_of(np.arange(shard.rows))
    cuts = find_cuts(shard, labels, totals.means)
    for cluster in np.flatnonzero(cuts.gains):
        own = labels == cluster
        rows, sides = problem[0][own].astype(float), cuts.sides[own]
        gain = totals.wcss[cluster] - partition_cost(rows - rows[0], sides, weights[own])
        assert cuts.gains[cluster] <= gain + 1e-6 * totals.wcss[cluster]
        assert cuts.far_shares[cluster] == pytest.approx(np.average(sides, weights=weights[own]))


@either_form
@pytest.mark.parametrize("sizes", [[500, 500], [990, 10], [999, 1]])
@pytest.mark.parametrize(("columns", "apart"), [(2, 100), (64, 3)])
def test_a_cut_parts_two_groups_of_any_sizes(form, sizes, columns, apart):
    rows, truth = planted(sizes, columns, apart)
    sides = find_cuts(
        open_rows(form(rows)).shard, np.zeros(1000, np.int32), rows.mean(0, keepdims=True)
    ).sides
    assert len(set(zip(truth, sides, strict=True))) == 2 == len(set(sides))


@quick
@given(problem=problems())
def test_a_sweep_saves_at_least_what_it_claims(problem):
    shard, totals = partition(*problem)
    if len(totals.means) == 1:
        return
    sweep, rows, before = SplitMergeSweep(shard, totals), problem[0].astype(float), totals.wcss.sum()
    saved, weights = sweep.run(), shard.weights_of(np.arange(shard.rows))
    assert set(sweep.labels) == set(range(len(totals.means)))
    after = weights @ np.square(rows - sweep.means[sweep.labels]).sum(axis=1)
    assert after <= before - saved + 1e-6 * before


@either_form
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_group_is_found_from_centres_that_all_start_in_one(form, metric):
    rows, truth = planted([300] * 10 + [1] * 25, 24, 1000)
    shard = open_rows(form(rows), metric=metric).shard
    centres, _ = split_and_merge(shard, shard.gather(np.flatnonzero(truth == 0)[:35]).rows, 1, 0, 1e-3)
    shard.label(centres)
    assert len(set(zip(truth, shard.labels(), strict=True))) == 35 == len(set(shard.labels()))


def test_the_cluster_that_is_cut_can_be_one_of_the_merged_pair():
    rows = np.vstack([blobs([[0, 0]], 2000, 1)[0], [[0, 60]]])
    centres, _ = split_and_merge(open_rows(rows).shard, np.array([[-1.0, 0], [1, 0]]), 20, 0, 1e-3)
    assert cost(rows[-1:], centres) == 0


@pytest.mark.parametrize("direct_work", [0, 5000, np.inf])
@quick
@given(problem=problems(40))
def test_nearest_other_points(direct_work, problem):
    points = problem[0].astype(float)
    expected = squared_distances(points, points) + np.diag(np.full(len(points), np.inf))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "DIRECT_WORK", direct_work)
        nearest, squares = neighbours.find_nearest_other(points, 1)
    np.testing.assert_allclose(squares, expected.min(axis=1), rtol=1e-12)
    np.testing.assert_allclose(squares, expected[np.arange(len(points)), nearest], rtol=1e-12)


def test_very_wide_points_find_their_twins_at_the_true_distance():
    points = np.repeat(np.eye(150, 5000), 2, axis=0) + 1e-3 * np.random.default_rng(0).random((300, 5000))
    nearest, squares = neighbours.find_near_other(points, 1)
    np.testing.assert_array_equal(nearest, np.arange(300) ^ 1)
    np.testing.assert_allclose(squares, np.square(points - points[nearest]).sum(axis=1))


def test_matching_undoes_a_shuffle_and_is_always_an_order():
    rng = np.random.default_rng(0)
    given_centres, shuffle = rng.random((50, 3)), rng.permutation(50)
    found = given_centres[shuffle] + 1e-3
    np.testing.assert_array_equal(shuffle[neighbours.match_centres(given_centres, found, 1)], np.arange(50))
    assert sorted(neighbours.match_centres(np.zeros((50, 3)), found, 1)) == list(range(50))
