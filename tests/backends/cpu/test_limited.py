import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_nearest, assert_totals, awkward_rows, blobs, quick, squared_distances
from scipy.optimize import linear_sum_assignment

from centroidal import KMeans
from centroidal.backends.cpu import limited
from centroidal.backends.cpu.dense import DenseShard


def least_cost(distances, smallest, largest):
    """Each cluster has `largest` seats. Stand-ins take the spare ones, but none of the first `smallest`."""
    seats = np.repeat(distances, largest, axis=1)
    stand_in = np.tile(np.where(np.arange(largest) < smallest, np.inf, 0), distances.shape[1])
    table = np.vstack([seats, np.tile(stand_in, (seats.shape[1] - len(seats), 1))])
    return table[linear_sum_assignment(table)].sum()


@pytest.mark.parametrize("room", [0, 2**16])
@quick
@given(data=st.data())
def test_each_assignment_is_optimal(room, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    count, clusters = data.draw(st.integers(7, 60)), data.draw(st.integers(1, 7))
    smallest, largest = (
        data.draw(st.integers(0, count // clusters)),
        data.draw(st.integers(-(-count // clusters), count)),
    )
    rows = awkward_rows(data.draw(st.sampled_from(["blobs", "grid", "duplicates", "offset"])), count, 2, rng)
    shard = limited.LimitedShard(DenseShard(rows), smallest, largest)
    shard.edges = room
    for _ in range(3):
        centres = rows[rng.integers(count, size=clusters)]
        totals, distances = shard.assign(centres), squared_distances(rows, centres)
        assert smallest <= totals.counts.min() <= totals.counts.max() <= largest
        found = distances[np.arange(count), shard.labels()].sum()
        np.testing.assert_allclose(found, least_cost(distances, smallest, largest), rtol=1e-9, atol=1e-12)
        assert_totals(rows, None, shard.labels(), totals)


@pytest.mark.parametrize("effort", ["plain", "fast", "balanced"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_limits_bind_the_fitted_rows_only(effort, metric):
    rows, _ = blobs([[1, 1], [1, 1], [1, 1], [90, 0]], 2000)
    model = KMeans(2, size_min=3900, size_max=4100, effort=effort, metric=metric, random_state=0).fit(rows)
    assert model.cluster_sizes_.tolist() == np.bincount(model.labels_).tolist()
    assert sorted(model.cluster_sizes_) == [3900, 4100]
    if metric == "euclidean":
        assert_nearest(rows, model.cluster_centers_, model.predict(rows))
        np.testing.assert_allclose(
            model.inertia_, ((rows - model.cluster_centers_[model.labels_]) ** 2).sum()
        )


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"size_min": 4}, "`size_min` is too large: 10 rows in 3 clusters need at most 3"),
        ({"size_max": 3}, "`size_max` is too small: 10 rows in 3 clusters need at least 4"),
    ],
)
def test_impossible_limits_show_the_arithmetic(limits, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, **limits).fit(np.eye(10))
