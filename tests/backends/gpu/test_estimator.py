"""What users of a GPU see."""

import pickle
import sys

import numpy as np
import oracle
import pytest
from needs import import_or_skip
from oracle import assert_nearest, blobs, cost
from scipy import sparse
from stand_in_gpu import REAL, cuda, use_tall_tiles

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans
from centroidal.core.arrays import tensor_to_numpy

torch = import_or_skip("torch")

ROWS, PLANTED = blobs([[10, 10, 10], [40, 10, 10], [10, 40, 10]], 30, spread=2)
START = np.array([[10.0, 10, 10], [40, 10, 10], [10, 40, 10]])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.uint8])
def test_a_tensor_selects_the_gpu_and_gets_tensors_back(gpu, dtype):
    tensor = cuda(ROWS.T, dtype).T
    rows, model = tensor_to_numpy(tensor).astype(float), KMeans(3, init=tensor[:3], max_iter=1).fit(tensor)
    assert type(model.labels_) is type(model.cluster_centers_) is np.ndarray
    assert model.cluster_centers_.dtype == (np.float32 if dtype == torch.float32 else np.float64)
    assert_nearest(rows, model.cluster_centers_, model.labels_)
    labels, distances = model.predict(tensor), model.transform(tensor)
    assert labels.device == distances.device == tensor.device
    np.testing.assert_array_equal(tensor_to_numpy(labels), model.labels_)
    np.testing.assert_allclose(
        tensor_to_numpy(distances) ** 2, oracle.squared_distances(rows, model.cluster_centers_), 1e-6
    )
    np.testing.assert_allclose([model.inertia_, -model.score(tensor)], cost(rows, model.cluster_centers_))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS.astype(">f4"),
        ROWS[::-1, ::-1],
        np.broadcast_to(ROWS, ROWS.shape),
        ROWS > 25,
        np.flip(ROWS[:, :1].copy(), 1),
    ],
)
def test_host_arrays_of_any_layout(gpu, rows):
    here, there = (KMeans(3, init=rows[:3], device=device).fit(rows) for device in ("cpu", "cuda"))
    np.testing.assert_array_equal(there.labels_, here.labels_)
    np.testing.assert_allclose(there.cluster_centers_, here.cluster_centers_, 1e-6)


def test_rows_that_do_not_count_still_get_labels(gpu, capsys):
    rows, weights = np.vstack([ROWS, np.zeros(3)]), np.arange(91) % 3
    here = KMeans(3, init=START, metric="cosine").fit(rows, sample_weight=weights)
    there = KMeans(3, init=START, metric="cosine", verbose=1, track_costs=True)
    there.fit(cuda(rows).requires_grad_(), sample_weight=cuda(weights))
    assert "Converged" in capsys.readouterr().out
    np.testing.assert_array_equal(there.labels_, here.labels_)
    np.testing.assert_array_equal(tensor_to_numpy(there.predict(cuda(rows))), here.labels_)
    np.testing.assert_allclose(tensor_to_numpy(there.transform(cuda(rows))), here.transform(rows), 1e-9)
    assert tensor_to_numpy(there.predict(cuda(np.zeros((2, 3))))).tolist() == [0, 0]


@pytest.mark.parametrize(
    "options", [{"effort": "best"}, {"init": "random", "n_init": 3}, {"effort": "balanced"}]
)
def test_efforts_and_starts(gpu, options):
    model = KMeans(3, random_state=0, **options).fit(cuda(ROWS))
    assert len({*zip(model.labels_, PLANTED, strict=True)}) == 3


def test_one_column_is_solved_exactly(gpu):
    here, there = (KMeans(4).fit(rows[:, :1]) for rows in (ROWS, cuda(ROWS)))
    np.testing.assert_allclose(there.inertia_, here.inertia_)


def test_a_hierarchical_start(gpu, monkeypatch):
    monkeypatch.setattr("centroidal.search.budgets.EffortPlan.groups", lambda *_: 2)
    model = KMeans(4, effort="fast", max_iter=1, random_state=0).fit(cuda(ROWS))
    assert model.inertia_ < cost(ROWS, START)


@pytest.mark.skipif(REAL, reason="it reads the stand-in's log")
def test_a_large_tensor_is_not_copied_to_the_host(gpu, monkeypatch):
    use_tall_tiles(monkeypatch)
    rows = blobs(9 * np.eye(3, 24), 9000)[0]
    assert KMeans(3, effort="fast", random_state=0).fit(cuda(rows)).cluster_sizes_.tolist() == [9000] * 3
    assert gpu.largest_download < rows.size / 5


def test_streaming_changes_no_bit(gpu, monkeypatch):
    monkeypatch.setattr("centroidal.backends.gpu.shard.BLOCK_ROWS", 50)
    kept, streamed = (
        KMeans(4, init=ROWS[:4], max_iter=3, device="cuda", memory=memory).fit(ROWS) for memory in (None, 1)
    )
    np.testing.assert_array_equal(streamed.cluster_centers_, kept.cluster_centers_)
    assert streamed.inertia_ == kept.inertia_


def test_another_library_s_array_is_taken_through_dlpack(gpu, monkeypatch):
    class Foreign:
        def __init__(self, tensor):
            self.tensor, self.shape, self.ndim = tensor, tuple(tensor.shape), 2

        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, **options):
            return self.tensor.__dlpack__(**options)

    if not REAL:
        monkeypatch.setattr(torch, "from_dlpack", lambda foreign: foreign.tensor)
    rows = Foreign(cuda(ROWS))
    labels = KMeans(3, init=Foreign(cuda(START))).fit(rows).predict(rows)
    assert labels.device.type == "cuda"
    np.testing.assert_array_equal(tensor_to_numpy(labels), PLANTED)


def test_a_model_from_a_gpu_works_without_one(gpu, monkeypatch):
    model = pickle.dumps(KMeans(3, init=START, device="cuda").fit(ROWS))
    monkeypatch.setitem(sys.modules, "triton", None)
    np.testing.assert_array_equal(pickle.loads(model).predict(ROWS), PLANTED)


def test_tensors_on_the_cpu(gpu):
    tensor = torch.tensor(ROWS, dtype=torch.bfloat16, requires_grad=True)
    assert KMeans(3, init=START).fit(tensor).predict(tensor).tolist() == PLANTED.tolist()
    np.testing.assert_array_equal(KMeans(3, init=START, device="cpu").fit(cuda(ROWS)).labels_, PLANTED)
    assert not gpu or not gpu.launches


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e200])
def test_a_bad_value_is_named(gpu, value):
    rows, model = np.tile(ROWS, (4, 1)), KMeans(3, init=START).fit(ROWS)
    rows[77, 2] = value
    for method in (model.predict, model.transform, model.score, model.fit):
        with pytest.raises(ValueError, match="row 77, column 2"):
            method(cuda(rows))


def test_assigned_centres_may_be_a_tensor_but_not_too_large(gpu):
    model = KMeans(3)
    model.cluster_centers_ = cuda(START)
    np.testing.assert_array_equal(tensor_to_numpy(model.predict(cuda(ROWS))), PLANTED)
    model.cluster_centers_ = START * 1e150
    with pytest.raises(ValueError, match="cluster_centers_ contains"):
        model.predict(cuda(ROWS))


def test_what_a_gpu_cannot_do_is_refused(gpu):
    for method in (
        MiniBatchKMeans(2).fit,
        MiniBatchKMeans(2).partial_fit,
        BisectingKMeans(2).fit,
        BisectingKMeans(2).fit(ROWS).predict,
        KMedians(2).fit,
        KMeans(2, size_min=1).fit,
    ):
        with pytest.raises(ValueError, match=r"Cannot combine.*a GPU"):
            method(cuda(ROWS))
    with pytest.raises(ValueError, match="a GPU with sparse input"):
        KMeans(2, device="cuda").fit(sparse.csr_array(ROWS))
    with pytest.raises(ValueError, match="2D array"):
        KMeans(2).fit(cuda(ROWS[0]))
    with pytest.raises(ValueError, match="real numbers"):
        KMeans(2).fit(cuda(ROWS + 1j))
    with pytest.raises(ValueError, match="the last GPU here is"):
        KMeans(2, device="cuda:99").fit(ROWS)


def test_a_missing_gpu_is_an_error(monkeypatch):
    import centroidal.backends.gpu.shard  # noqa: F401 (for the interpreter, before it is turned off)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    with pytest.raises(ValueError, match="finds no NVIDIA GPU"):
        KMeans(2, device="cuda").fit(ROWS)
    with pytest.raises(ValueError, match="'gpu' is not known"):
        KMeans(2, device="gpu").fit(ROWS)
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(ValueError, match=r"\[gpu\]"):
        KMeans(2, device="cuda").fit(ROWS)
