import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import centroidal
from centroidal.core.errors import InputError
from centroidal.model_file import load_model

# Written by `centroidal fit examples/penguins.csv -k 3 --method bisecting`. Never regenerate it.
VERSION_1 = Path(__file__).parent / "fixtures" / "model-v1.npz"


def altered(path, changes, save=np.savez):
    """The fixture with some members or header fields replaced. None removes a member."""
    with np.load(VERSION_1) as archive:
        members = dict(archive)
    header = json.loads(members["header"].tobytes())
    header.update({name: value for name, value in changes.items() if name in header})
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    members.update({name: value for name, value in changes.items() if name not in header})
    save(path, **{name: value for name, value in members.items() if value is not None})
    return path


def test_a_version_1_file_still_predicts():
    model = centroidal.load(VERSION_1)
    labels = model.predict(Path(__file__).parents[1] / "examples" / "penguins.csv")
    assert np.bincount(labels[labels >= 0]).tolist() == model.stored.arrays["sizes"].tolist()
    gentoo = {"bill_length_mm": 47.5, "bill_depth_mm": 15.0, "flipper_length_mm": 217, "body_mass_g": 5076}
    (label,) = model.predict(pl.DataFrame([gentoo]))
    np.testing.assert_allclose(model.cluster_centers_[label], list(gentoo.values()), rtol=0.01)


def save_centres(path, centres, metric="euclidean", **attributes):
    model = centroidal.KMeans(len(centres), metric=metric)
    vars(model).update(cluster_centers_=centres, **attributes)
    model.save(path)


def test_bare_centres_keep_their_name_type_and_numbers(tmp_path):
    centres = np.asfortranarray(np.eye(3, 4, dtype=np.float32))
    save_centres(tmp_path / "checkpoint", centres, "cosine", n_iter_=np.int64(7))
    model = centroidal.load(tmp_path / "checkpoint")
    np.testing.assert_array_equal(model.cluster_centers_, centres, strict=True)
    assert (model.metric, model.n_iter_, model.predict(centres).tolist()) == ("cosine", 7, [0, 1, 2])


def test_a_failed_save_leaves_the_old_file(tmp_path):
    save_centres(tmp_path / "m.npz", np.eye(2))
    with pytest.raises(InputError, match="out of range"):
        save_centres(tmp_path / "m.npz", np.full((2, 2), np.nan))
    np.testing.assert_array_equal(load_model(tmp_path / "m.npz").centres, np.eye(2))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 3}, "Upgrade"),
        ({"version": "1"}, "no version"),
        ({"header": None}, "no header"),
        ({"header": np.frombuffer(b"[" * 100_000, np.uint8)}, "damaged"),
        ({"method": "ward"}, "method"),
        ({"metric": "cosine"}, "metric"),
        ({"results": {"inertia": "low"}}, "results"),
        ({"results": {"far_distance": 10**400}}, "results"),
        ({"parameters": []}, "parameters"),
        ({"feature_names": ["a"]}, "feature names"),
        ({"columns": [{"name": "a"}]}, "columns"),
        ({"columns": None, "parameters": {"max_iter": -1}}, "max_iter"),
        ({"centres": np.full((3, 4), np.inf)}, "out of range"),
        ({"centres": np.zeros((3, 4), object)}, "does not hold numbers"),
        ({"centres": np.zeros((3, 5))}, "wrong shape"),
        ({"sizes": np.array([1.0, 2.0, 3.0])}, "wrong type"),
        ({"tree_pivots": None}, "missing"),
        ({"tree_children": np.array([3, 0, 0, 1, 0])}, "do not form a tree"),
        ({"tree_clusters": np.full(5, 3)}, "no centre"),
    ],
)
def test_each_fault_is_named_with_the_file(tmp_path, changes, words):
    with pytest.raises(InputError, match=f"bad.npz.*{words}"):
        centroidal.load(altered(tmp_path / "bad.npz", changes))


def test_a_cut_or_changed_file_is_refused_or_unharmed(tmp_path):
    whole, centres, path = VERSION_1.read_bytes(), load_model(VERSION_1).centres, tmp_path / "bad.npz"
    for place in range(0, len(whole), 7):
        for data in (whole[:place], whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]):
            path.write_bytes(data)
            try:
                np.testing.assert_array_equal(load_model(path).centres, centres)
            except InputError as error:
                assert "bad.npz" in str(error)


def test_a_small_file_cannot_claim_much_memory(tmp_path):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        claim, {"descr": "<f8", "fortran_order": False, "shape": (2**15, 2**15)}
    )
    with zipfile.ZipFile(altered(tmp_path / "claim.npz", {"centres": None}), "a") as archive:
        archive.writestr("centres.npy", claim.getvalue())
    altered(tmp_path / "packed.npz", {"centres": np.zeros((1000, 1000))}, np.savez_compressed)
    tracemalloc.start()
    try:
        for name in ("claim.npz", "packed.npz"):
            with pytest.raises(InputError, match=name):
                load_model(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
