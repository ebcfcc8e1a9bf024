"""Each row's few nearest centres, on a GPU."""

import numpy as np
import pytest
from needs import import_or_skip
from oracle import KINDS, assert_few_nearest, awkward_rows, squared_distances, unit
from stand_in_gpu import cuda

from centroidal import KMeans
from centroidal.core.arrays import tensor_to_numpy
from centroidal.core.errors import InputError

torch = import_or_skip("torch")


def find(tensor, centres, count, metric="euclidean"):
    model = KMeans(len(centres), metric=metric)
    model.cluster_centers_ = centres
    distances, indices = model.nearest(tensor, count)
    assert distances.device == indices.device == tensor.device
    np.testing.assert_array_equal(tensor_to_numpy(indices)[:, 0], tensor_to_numpy(model.predict(tensor)))
    return tensor_to_numpy(distances), tensor_to_numpy(indices)


@pytest.mark.parametrize("kind", KINDS)
def test_the_nearest_are_the_oracles(gpu, kind):
    points = awkward_rows(kind, 100, 5, np.random.default_rng(0))
    assert_few_nearest(points[:70], points[60:], 3, *find(cuda(points[:70]), points[60:], 3))


def test_ties_over_several_blocks_batches_and_tiles(gpu, monkeypatch):
    monkeypatch.setattr("centroidal.backends.gpu.shard.BLOCK_ROWS", 20)
    monkeypatch.setattr("centroidal.backends.gpu.nearest.BATCH_PAIRS", 140 * 12)
    points = np.random.default_rng(0).integers(2, size=(170, 130)).astype(float)
    rows, centres = points[:30], points[30:]
    indices = find(cuda(rows.T, torch.float16).T, centres, 6)[1]
    np.testing.assert_array_equal(indices, squared_distances(rows, centres).argsort(1, kind="stable")[:, :6])


def test_cosine_with_rows_of_zeros(gpu):
    rows = np.random.default_rng(0).standard_normal((30, 3))
    centres = unit(rows[:7] + 1)
    distances, indices = find(cuda(np.vstack([np.zeros(3), rows])), centres, 2, "cosine")
    assert_few_nearest(unit(rows), centres, 2, distances[1:], indices[1:])
    assert (distances[0].tolist(), indices[0].tolist()) == ([1, 1], [0, 1])
    assert find(cuda(np.zeros((1, 3))), centres, 2, "cosine")[1].tolist() == [[0, 1]]


def test_a_tensor_on_the_host_gets_tensors_there():
    rows = np.random.default_rng(0).standard_normal((30, 3))
    assert_few_nearest(rows, rows[:7], 2, *find(torch.tensor(rows), rows[:7], 2))


def test_a_bad_value_is_named(gpu):
    with pytest.raises(InputError, match="NaN, first at row 1, column 0"):
        find(cuda([[0.0, 1.0], [np.nan, 2.0]]), np.eye(2), 2)
