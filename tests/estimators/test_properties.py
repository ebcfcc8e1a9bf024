"""The promises, for every estimator, on seeded draws of shape, type, layout, scale and weights.

The rows lie in guarded pages, and `test_compiling.py` runs this again with bounds checks. For a longer
run, set CENTROIDAL_CASES to the number of cases for each variant.
"""

import math
import os

import numpy as np
import pytest
from guards import guarded
from oracle import KINDS, assert_nearest, awkward_rows, dense, squared_distances
from scipy import sparse
from sklearn.base import clone

from centroidal import BisectingKMeans, KMeans, KMedians, MiniBatchKMeans

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
each_seed = pytest.mark.parametrize("seed", range(int(os.environ.get("CENTROIDAL_CASES", 16))))
EFFORTS = ["plain", "fast", "balanced", "best"]
VARIANTS = [*EFFORTS, "cosine", "limits", "medians", "mini-batch", "bisecting"]
COLUMNS = [1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 65, 127, 256, 1023, 4096]
TYPES = ["f4", "f8"] * 5 + ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", ">f4", ">f8", ">i2"]
LAYOUTS = [
    np.ascontiguousarray,
    np.ascontiguousarray,
    np.asfortranarray,
    lambda rows: np.repeat(rows, 2, axis=0)[::2],
    lambda rows: np.repeat(rows, 3, axis=1)[:, ::3],
    lambda rows: rows[::-1],
    lambda rows: rows[:, ::-1],
    lambda rows: np.broadcast_to(rows[:, :1], rows.shape),
    lambda rows: np.rec.fromarrays([np.zeros(len(rows), "u1"), rows], packed_record(rows))["row"],
]
#: The most rows × columns × clusters, which the oracle's time goes by.
MOST_WORK = 2e7
#: The longest effort takes seconds on more.
MOST_BEST_CLUSTERS = 6
#: How far the rounding of two unit rows can move the distance between them.
UNIT_ROUNDING = 1e-14


def packed_record(rows):
    """Rows at odd addresses."""
    return [("flag", "u1"), ("row", rows.dtype, rows.shape[1:])]


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw_shape(rng, most_work):
    columns = pick(rng, COLUMNS)
    count = int(np.exp(rng.uniform(0, np.log(min(60_000, most_work / 4 / (columns + 16))))))
    most = int(min(count, most_work / count / (columns + 16)))
    some = int(np.exp(rng.uniform(0, np.log(most + 1))))
    return count, columns, pick(rng, [1, min(2, most), some, some, some, max(1, most - 1), most])


def draw_rows(rng, count, columns, dtype, may_be_sparse):
    kind = pick(rng, KINDS)
    rows = awkward_rows(kind, count, columns, rng)
    if rng.random() < 0.15:
        rows = rows[rng.integers(pick(rng, [1, 1 + count // 2]), size=count)]
    if rng.random() < 0.15:
        rows = rows[np.argsort(rows[:, 0])]
    if rng.random() < 0.15:
        rows[:, rng.random(columns) < 0.5] = rows[0, 0]
    if dtype.kind == "f":
        largest = min(float(np.finfo(dtype).max), 1e135)
        smallest = max(float(np.finfo(dtype).smallest_subnormal) * 100, 1e-120)
        between = 10 ** rng.uniform(np.log10(smallest), np.log10(largest))
        if rng.random() < 0.4 and rows.any():
            rows = (
                rows / np.median(np.abs(rows[rows != 0])) * pick(rng, [smallest, between, between, largest])
            )
        rows = rows.clip(-largest, largest)
    elif dtype.kind == "b":
        rows = rows > 0
    else:
        limits = np.iinfo(dtype)
        rows = (rows * pick(rng, [1, 30, limits.max / 4])).clip(limits.min, limits.max * (1 - 2.0**-52))
    rows = rows.astype(dtype)
    if may_be_sparse and dtype.isnative and dtype != np.float16 and rng.random() < 0.3:
        return draw_sparse(rng, rows)
    return guarded(pick(rng, LAYOUTS)(rows), at_end=rng.random() < 0.75)


def draw_sparse(rng, values):
    """The entries may be out of order, and include zeros."""
    stored = rng.random(values.shape) < pick(rng, [0.02, 0.3, 1])
    rows = sparse.csr_array((values[stored], stored.nonzero()), values.shape)
    if rng.random() < 0.3:
        rows = rows[:, ::-1]
    return pick(rng, [sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.coo_array])(rows)


def draw_weights(rng, count):
    weights = pick(
        rng,
        [
            rng.random(count) + 0.1,
            rng.integers(3, size=count).astype(float),
            (rng.random(count) < 0.1).astype(float),
            10 ** rng.uniform(-pick(rng, [9, 30, 100]), 0, count),
            np.full(count, 1e-12),
        ],
    )
    weights[rng.integers(count)] = 1
    return guarded(weights * pick(rng, [1, 1, 1e-20, 1e20])) if rng.random() < 0.5 else None


def draw_model(rng, variant, rows, clusters):
    count, start = rows.shape[0], dense(rows)[rng.integers(rows.shape[0], size=clusters)]
    options = {
        "init": pick(rng, ["k-means++", "k-means++", "random", start]),
        "n_init": 1,
        "max_iter": pick(rng, [1, 3, 20]),
        "tol": pick(rng, [0, 1e-4]),
        "random_state": int(rng.integers(2**31)),
        "n_jobs": 1,
    }
    if variant in ("cosine", "limits", "bisecting") and options["init"] is start:
        options |= {"init": "random", "n_init": 2}
    effort = pick(rng, EFFORTS if clusters <= MOST_BEST_CLUSTERS else EFFORTS[:-1])
    match variant:
        case "cosine":
            return KMeans(clusters, effort=effort, metric="cosine", **options)
        case "limits":
            even, over = count // clusters, -(-count // clusters)
            limits = {"size_min": pick(rng, [0, even // 2, even]), "size_max": pick(rng, [over, 2 * over])}
            return KMeans(clusters, effort=effort, **limits, **options)
        case "medians":
            return KMedians(clusters, **options)
        case "mini-batch":
            size = max(pick(rng, [1, 7, 1024]), count // 20)
            return MiniBatchKMeans(clusters, batch_size=size, reassignment_ratio=pick(rng, [0, 1]), **options)
        case "bisecting":
            strategy = pick(rng, ["biggest_inertia", "largest_cluster"])
            return BisectingKMeans(clusters, bisecting_strategy=strategy, **options)
    return KMeans(clusters, effort=variant, **options)


class Truth:
    """What a model's centres imply for some rows."""

    def __init__(self, model, rows, weights):
        self.values, self.centres = dense(rows), model.cluster_centers_
        self.weights = np.ones(len(self.values)) if weights is None else weights
        self.cosine = getattr(model, "metric", None) == "cosine"
        self.slack = UNIT_ROUNDING * self.cosine
        if self.cosine:
            self.weights = self.weights * self.values.any(axis=1)
            for norm in (np.inf, 2):
                lengths = np.linalg.norm(self.values, norm, axis=1, keepdims=True)
                self.values = self.values / np.where(lengths > 0, lengths, 1)
        self.distances = np.sqrt(squared_distances(self.values, self.centres))
        if self.cosine:
            self.distances[~self.values.any(axis=1)] = 1

    def own(self, labels):
        return self.distances[np.arange(len(labels)), labels]

    def assert_nearest(self, labels):
        if self.cosine:
            assert (self.own(labels) <= self.distances.min(axis=1) + self.slack).all()
        else:
            assert_nearest(self.values, self.centres, labels)

    def assert_cost(self, reported, distances, power):
        low, high = (
            (self.weights * np.maximum(distances + sign * self.slack, 0) ** power).sum() for sign in (-1, 1)
        )
        assert low * (1 - 1e-11) <= reported <= high * (1 + 1e-11)


def check_attributes(model, rows, weights, nearest=True):
    truth, labels = Truth(model, rows, weights), model.labels_
    assert model.cluster_centers_.shape == (model.n_clusters, rows.shape[1])
    assert np.isfinite(model.cluster_centers_).all()
    if nearest:
        truth.assert_nearest(labels)
    truth.assert_cost(model.inertia_, truth.own(labels), 2)
    truth.assert_cost(model.mean_distance_ * truth.weights.sum(), truth.own(labels), 1)
    sizes = np.bincount(labels[truth.weights > 0], minlength=model.n_clusters)
    np.testing.assert_array_equal(model.cluster_sizes_, sizes)
    return truth


def check_nearest(model, rows, truth):
    count = math.isqrt(model.n_clusters)
    distances, indices = model.nearest(rows, count)
    for expected in (np.sort(truth.distances)[:, :count], np.take_along_axis(truth.distances, indices, 1)):
        np.testing.assert_allclose(distances, expected, rtol=1e-11, atol=truth.slack)
    assert np.diff(np.sort(indices)).all()
    if not isinstance(model, BisectingKMeans):
        np.testing.assert_array_equal(indices[:, 0], model.predict(rows))


def check_methods(model, rows, weights):
    truth, distances = Truth(model, rows, weights), model.transform(rows)
    if not isinstance(model, BisectingKMeans):
        truth.assert_nearest(model.predict(rows))
    check_nearest(model, rows, truth)
    limits = np.finfo(distances.dtype)
    np.testing.assert_allclose(
        distances.astype(float).clip(0, limits.max),
        truth.distances.clip(0, limits.max),
        rtol=max(1e-11, limits.eps),
        atol=truth.slack + float(limits.smallest_subnormal),
    )
    power = 1 if isinstance(model, KMedians) else 2
    truth.assert_cost(-model.score(rows, sample_weight=weights), truth.distances.min(axis=1), power)


def outcome(model):
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_


@each_seed
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_fit_keeps_the_promises(variant, seed):
    rng = np.random.default_rng([VARIANTS.index(variant), seed])
    count, columns, clusters = draw_shape(rng, MOST_WORK / {"best": 100, "limits": 10}.get(variant, 1))
    rows = draw_rows(rng, count, columns, np.dtype(pick(rng, TYPES)), variant not in ("limits", "medians"))
    weights = None if variant == "limits" else draw_weights(rng, count)
    model = draw_model(rng, variant, rows, clusters)
    present = np.ones(count, bool) if weights is None else weights > 0
    if variant == "cosine" and not dense(rows)[present].any():
        with pytest.raises(ValueError, match="all zeros"):
            model.fit(rows, sample_weight=weights)
        return
    model.fit(rows, sample_weight=weights)
    truth = check_attributes(model, rows, weights, nearest=variant not in ("limits", "bisecting"))
    if variant == "limits":
        assert model.size_min <= model.cluster_sizes_.min() <= model.cluster_sizes_.max() <= model.size_max
    else:
        np.testing.assert_array_equal(model.predict(rows), model.labels_)
    if variant == "cosine":
        np.testing.assert_allclose(np.linalg.norm(dense(model.cluster_centers_), axis=1), 1, rtol=1e-6)
    elif variant != "limits":
        distinct = len({row.tobytes() for row in truth.values[present] + 0.0})
        assert np.count_nonzero(model.cluster_sizes_) == min(clusters, distinct)
    assert outcome(clone(model).set_params(n_jobs=3).fit(rows, sample_weight=weights)) == outcome(model)
    check_methods(model, rows, weights)
    others = pick(rng, [1, min(count, 300)])
    strangers = draw_rows(rng, others, columns, np.dtype(pick(rng, TYPES)), variant != "medians")
    check_methods(model, strangers, None)


@each_seed
def test_each_batch_of_a_stream_keeps_the_promises(seed):
    """The batches differ in everything but their width."""
    rng = np.random.default_rng(seed)
    count, columns, clusters = draw_shape(rng, MOST_WORK / 4)
    dtype = np.dtype(pick(rng, TYPES))
    rows = draw_rows(rng, count, columns, dtype, may_be_sparse=True)
    model = draw_model(rng, "mini-batch", rows, clusters)
    if rng.random() < 0.3:
        model.fit(rows)
    for _ in range(5):
        weights = draw_weights(rng, rows.shape[0])
        check_attributes(model.partial_fit(rows, sample_weight=weights), rows, weights)
        dtype = dtype if rng.random() < 0.7 else np.dtype(pick(rng, TYPES))
        rows = draw_rows(rng, pick(rng, [1, 1 + count // 3, count]), columns, dtype, may_be_sparse=True)
    check_methods(model, rows, None)
