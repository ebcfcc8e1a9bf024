"""Rows of any type and layout are read in place, and give what their float64 copy does."""

import tracemalloc

import numpy as np
import pytest
from oracle import assert_nearest, cost, squared_distances

from centroidal import KMeans

TYPES = [
    "?",
    "i1",
    "u1",
    "i2",
    "u2",
    "i4",
    "u4",
    "i8",
    "u8",
    "f2",
    "f4",
    "f8",
    ">f2",
    ">f4",
    ">f8",
    ">i4",
    "g",
]


def unaligned(rows):
    copy = np.empty(rows.nbytes + 1, np.uint8)[1:].view(rows.dtype).reshape(rows.shape)
    copy[:] = rows
    return copy


LAYOUTS = {
    "fortran": np.asfortranarray,
    "every other column": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "every other row": lambda rows: np.repeat(rows, 2, axis=0)[::2],
    "backward": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "plain": np.copy,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("columns", "clusters"), [(3, 4), (41, 45)])
def test_types_and_layouts(dtype, layout, columns, clusters):
    values = np.random.default_rng(0).normal(0, 40, (300, columns))
    rows = LAYOUTS[layout](
        (values > 0 if dtype == "?" else np.abs(values) if "u" in dtype else values).astype(dtype)
    )
    rows.flags.writeable, kept = False, rows.copy()
    model = KMeans(clusters, init="random", n_init=1, max_iter=3, random_state=0).fit(rows)
    assert model.cluster_centers_.dtype == (np.float32 if dtype.endswith("f4") else np.float64)
    assert_nearest(rows, model.cluster_centers_, model.labels_)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    np.testing.assert_allclose(model.inertia_, cost(rows, model.cluster_centers_), rtol=1e-12)
    np.testing.assert_allclose(
        model.transform(rows) ** 2, squared_distances(rows, model.cluster_centers_), rtol=1e-6
    )
    np.testing.assert_array_equal(rows, kept)


def test_every_finite_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)][:, None]
    model = KMeans(1)
    model.cluster_centers_ = np.array([[-70000.0]])
    np.testing.assert_array_equal(model.transform(values) - 70000, values)


def test_offsets_past_two_to_the_31(tmp_path):
    """A file with holes, so that it takes no room."""
    wide = np.memmap(tmp_path / "wide", np.uint8, "w+", shape=(40, 2**27))
    wide[20:, :2] = 9
    model = KMeans(2, random_state=0).fit(wide[:, :2])
    assert model.labels_.tolist() == [0] * 20 + [1] * 20


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("order", "CF")
def test_the_input_is_not_copied(dtype, order):
    rows = (
        np.random.default_rng(0).integers(256, size=(200_000, 64), dtype=np.uint8).astype(dtype, order=order)
    )
    model = KMeans(4, max_iter=2, n_jobs=2).fit(rows)
    tracemalloc.start()
    model.fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2
