"""A model of every type of column survives its file, and a damaged one is refused."""

import json
import warnings

import numpy as np
import polars as pl
import pytest

import centroidal
from centroidal.core.errors import InputError

ROWS = 90
RANDOM, GROUP = np.random.default_rng(0), np.arange(ROWS) % 3
TABLE = pl.DataFrame(
    {
        "spend": pl.Series(RANDOM.lognormal(GROUP * 2.0)).scatter([3, 9], None),
        "liking": np.array(["Low", "Medium", "High"])[GROUP],
        "plan": np.array(["a", "b", "c"])[GROUP],
        "joined": [f"2024-0{1 + 3 * group}-1{row % 9}" for row, group in enumerate(GROUP)],
        "lat": RANDOM.normal(10 * GROUP + 20),
        "lon": RANDOM.normal(30, 1, ROWS),
    }
)


@pytest.fixture
def saved(tmp_path):
    result = centroidal.cluster_table(TABLE, 3, columns=TABLE.columns, missing="-5")
    result.save(tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as archive:
        return result, dict(archive), tmp_path / "m.npz"


def test_every_type_comes_back(saved):
    result, members, path = saved
    model, header = centroidal.load(path), json.loads(members["header"].tobytes())
    assert header["version"] == 2
    assert [column["role"] for column in header["columns"]] == [
        "number",
        "scale",
        "category",
        "time",
        "place",
    ]
    np.testing.assert_array_equal(model.assign(TABLE).distances, result.distances)
    np.testing.assert_array_equal(model.cluster_centers_, result.model.cluster_centers_)


@pytest.mark.parametrize("junk", [None, "x", -1, 1e308, [], ["x"], [1e308, 0.0, -1e308], {"a": 1}])
def test_a_damaged_field_is_refused_or_still_gives_labels(saved, junk):
    _, members, path = saved
    text, refused = members["header"].tobytes(), 0
    for place, column in enumerate(json.loads(text)["columns"]):
        for key in column:
            header = json.loads(text)
            header["columns"][place][key] = junk
            np.savez(path, **members | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
            try:
                with warnings.catch_warnings(action="ignore"):
                    assert centroidal.load(path).predict(TABLE).max() < 3
            except InputError:
                refused += 1
    assert refused > 20


@pytest.mark.parametrize("name", ["means", "imputer_means", "imputer_shares"])
def test_an_array_of_the_wrong_shape_is_refused(saved, name):
    _, members, path = saved
    np.savez(path, **members | {name: members[name][..., 1:]})
    with pytest.raises(InputError, match="wrong shape"):
        centroidal.load(path)
