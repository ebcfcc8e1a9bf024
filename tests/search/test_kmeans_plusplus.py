import numpy as np
import pytest
from oracle import awkward_rows, blobs, cost, squared_distances
from scipy import sparse

from centroidal import kmeans_plusplus
from centroidal.backends.memory import open_rows
from centroidal.search.hierarchy import divide_into_groups
from centroidal.search.kmeans_plusplus import choose_seeds


def naive_plus_plus(rows, clusters, trials, rng):
    distances, chosen = squared_distances(rows, rows), [rng.integers(len(rows))]
    while len(chosen) < clusters:
        nearest = distances[chosen].min(axis=0)
        candidates = rng.choice(len(rows), trials, p=nearest / nearest.sum())
        chosen.append(candidates[np.minimum(distances[candidates], nearest).sum(axis=1).argmin()])
    return chosen


@pytest.mark.parametrize("trials", [1, 4])
def test_costs_are_distributed_as_the_naive_ones(trials):
    rng = np.random.default_rng(0)
    rows = awkward_rows("blobs", 200, 2, rng)
    ours = [cost(rows, rows[choose_seeds(open_rows(rows).shard, 25, rng, trials)]) for _ in range(150)]
    naive = [cost(rows, rows[naive_plus_plus(rows, 25, trials, rng)]) for _ in range(150)]
    np.testing.assert_allclose(np.mean(ours), np.mean(naive), rtol=0.04)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("columns", [2, 64])
def test_every_distinct_row_is_found(form, columns):
    distinct = np.random.default_rng(0).random((40, columns))
    rows = np.repeat(distinct, [2000] + [2] * 39, axis=0)
    centres, indices = kmeans_plusplus(form(rows), 40, random_state=0)
    assert cost(rows, centres) == 0
    np.testing.assert_array_equal(rows[indices], centres)


def test_fine_structure_far_from_the_origin():
    rows, labels = blobs([[-1e8, 0], [-1e8 + 1, 0], [1e8, 0], [1e8 + 1, 0]], 200, 0.01)
    assert len(set(labels[kmeans_plusplus(rows, 4, random_state=0)[1]])) == 4


def test_groups_share_out_all_rows_and_centres_by_need():
    rng = np.random.default_rng(0)
    rows = np.vstack([blobs([[0, 0]], 1000, 10)[0], blobs([[500, 0]], 1000, 1)[0], [[0, 1e4]]])
    parts = sorted(divide_into_groups(open_rows(rows).shard, 3, 300, rng), key=lambda part: -part[1])
    assert [part.subset.tolist() for part, _ in parts] == [list(range(1000)), list(range(1000, 2000)), [2000]]
    assert sum(share for _, share in parts) == 300
    assert parts[0][1] > 10 * parts[1][1]
