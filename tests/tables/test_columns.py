"""Column roles, features, and the same treatment for new rows."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from centroidal.core.errors import InputError
from centroidal.tables.columns.options import ColumnOptions
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.planning import plan_columns
from centroidal.tables.prepare import apply_plan
from centroidal.tables.source import Source

ROWS = 60
RANDOM = np.random.default_rng(0)
SIZE = RANDOM.normal(10, 2, ROWS).round(2)


def prepare(data, **options):
    return plan_columns(Source(pl.DataFrame(data)), ColumnOptions(**options))


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("CustomerID", RANDOM.integers(0, 10**6, ROWS), "id"),
        ("Sample Number", np.arange(ROWS) % 25, "id"),
        ("n", RANDOM.permutation(ROWS), "id"),
        ("office", [f"{i * 7 % 40:04}" for i in range(ROWS)], "id"),
        ("name", [f"person {i}" for i in range(ROWS)], "id"),
        ("amount paid", RANDOM.permutation(1000)[:ROWS], "number"),
        ("number of children", np.arange(ROWS) % 4, "number"),
        ("body mass index", SIZE, "number"),
        ("sales to date", RANDOM.integers(20_000, 90_000, ROWS), "number"),
        ("price", [f"${size}" for size in SIZE], "number"),
        ("Region", np.arange(ROWS) % 3, "category"),
        ("member", np.arange(ROWS) % 2, "category"),
        ("paid", np.arange(ROWS) % 2 == 0, "category"),
        ("colour", ["red", "blue"] * 30, "category"),
        ("year", 2000 + np.arange(ROWS) % 3, "date"),
        ("joined", ["01/02/2024", "13/02/2024"] * 30, "date"),
        ("Date joined", 45_000 + np.arange(ROWS) * 3, "date"),
        ("Store", np.arange(ROWS) % 9 + 1, "id"),
        ("store_nbr", np.arange(ROWS) % 9 + 1, "id"),
        ("distance to store", np.arange(ROWS) % 9 + 1, "number"),
        ("day", np.arange(ROWS) % 28 + 1, "date"),
        ("order day", np.arange(ROWS) % 31 + 1, "date"),
        ("cigarettes per day", np.arange(ROWS) % 31 + 1, "number"),
        ("days", np.arange(ROWS) % 28 + 1, "number"),
        ("created_at", 1_700_000_000 + np.arange(ROWS) * 3600, "date"),
        ("signup", 45_000 + np.arange(ROWS) * 3, "date"),
        ("salary", 45_000 + np.arange(ROWS) * 3, "number"),
        ("when", 20240101 + np.arange(ROWS) % 28 + np.arange(ROWS) % 12 * 100, "date"),
        ("laid", ["2007-11-11", "2007-11-16", "2008-11-02"] * 20, "date"),
        ("start_salary", 25_000 + np.arange(ROWS) * 300, "number"),
        ("purchases last month", np.arange(ROWS) % 12 + 1, "number"),
        ("minutes on phone", np.arange(ROWS) * 7, "number"),
        ("paid", np.arange(ROWS) * 7, "number"),
        ("custid", RANDOM.permutation(1000)[:ROWS], "id"),
        ("fiscal_year", 2000 + np.arange(ROWS) % 3, "date"),
        ("bedrooms", ["Studio", "1", "2", "3"] * 15, "category"),
        ("rating", ["Poor", "Good", "Excellent"] * 20, "scale"),
        ("doors", ["2", "3", "4", "5more"] * 15, "scale"),
        ("comment", [f"this is what customer {i} told us" for i in range(ROWS)], "text"),
        ("version", [1.1] * ROWS, "constant"),
        ("spare", ["NA"] * ROWS, "empty"),
    ],
)
def test_roles(name, cells, role):
    column = prepare({name: cells, "size": SIZE}).plan.columns[0]
    assert (column.role, column.used) == (role, role in ("number", "category", "scale"))


def test_a_survey_of_yes_and_no_is_used():
    assert prepare({f"q{i}": RANDOM.integers(0, 2, ROWS) for i in range(4)}).features.shape == (ROWS, 8)


def test_missing_cells_are_filled_and_empty_rows_left_out():
    prepared = prepare({"x": [1.0, None, 3.0, None], "y": [2.0, 4.0, 9.0, None]})
    assert (prepared.mask.tolist(), prepared.filled) == ([True, True, True, False], {"x": 1})
    assert 1 <= prepared.plan.to_original(prepared.features)[1, 0] <= 3
    assert prepared.features.flags.c_contiguous


@pytest.mark.parametrize("options", [{}, {"scale": False}, {"log": ["x"]}, {"as_is": ["all"]}])
def test_features_turn_back_into_original_units(options):
    data = np.column_stack([SIZE - 9, SIZE**2])
    prepared = prepare({"x": data[:, 0], "y": data[:, 1]}, **options)
    np.testing.assert_allclose(prepared.plan.to_original(prepared.features), data, atol=1e-12)
    assert np.allclose(prepared.features.std(axis=0), 1) == ("as_is" in options)


def test_weights_act_like_repeated_rows():
    counts = np.arange(ROWS) % 3 + 1
    weighted = prepare({"x": SIZE, "w": counts}, weight="w")
    np.testing.assert_allclose(
        weighted.features.repeat(counts, axis=0), prepare({"x": SIZE.repeat(counts)}).features
    )
    assert weighted.weights.tolist() == counts.tolist()


def test_named_categories_shape_the_clusters():
    data = {
        "x": [1.5, 2, 3, 4, 5],
        "colour": ["red", "RED ", "red", "blue", None],
        "y": ["1", "2", "?x", "4", "5"],
    }
    prepared = prepare(data, columns=["X", "colour"])
    assert prepared.plan.feature_names == ["x", "colour=blue", "colour=red"]
    assert prepared.plan.to_original(prepared.features)[2:4, 1:].round(6).tolist() == [[0, 1], [1, 0]]
    new = apply_plan(prepared.plan, Source(pl.DataFrame({"colour": ["Blue", "pink"], "x": [1, 2]})))
    np.testing.assert_allclose(prepared.plan.to_original(new.features)[:, 1:], [[1, 0], [0, 1]], atol=0.01)
    assert "'pink'" in new.notes[0]


def test_embeddings_and_matrices_are_left_as_they_are():
    matrix = RANDOM.normal(size=(5, 3)).astype(np.float32)
    assert plan_columns(Source(matrix)).features is matrix
    prepared = prepare(
        {"vector": pl.Series([*matrix.tolist(), None], dtype=pl.List(pl.Float32)), "x": SIZE[:6]}
    )
    np.testing.assert_array_equal(prepared.features, matrix, strict=True)
    assert prepared.mask.tolist() == [True] * 5 + [False]
    matrix[3, 1] = np.inf
    with pytest.raises(InputError, match="row 4, column 2"):
        plan_columns(Source(matrix))


def test_totals_get_no_cluster(tmp_path):
    (tmp_path / "a.csv").write_text("shop,x\nA,1\nB,3\nTotal,4\n")
    prepared = plan_columns(Source(tmp_path / "a.csv"))
    assert (prepared.features.tolist(), prepared.mask.tolist()) == ([[-1], [1]], [True, True, False])


def test_a_stored_plan_treats_new_rows_alike():
    prepared = prepare({"id": np.arange(ROWS), "Body size": SIZE, "y": SIZE**3}, log=["y"])
    plan = ColumnPlan.from_records(json.loads(json.dumps(prepared.plan.to_records())))
    assert plan == prepared.plan
    new = pl.DataFrame({"y": SIZE[:1] ** 3, "extra": ["a"], "body_size": SIZE[:1]})
    np.testing.assert_array_equal(apply_plan(plan, Source(new)).features, prepared.features[:1])
    with pytest.raises(InputError, match="no column 'Body size', 'y'"):
        apply_plan(plan, Source(new.select("extra")))


@pytest.mark.parametrize("damage", [{"scale": 0}, {"mean": "1"}, {"role": "id"}, {"used": False}, {"new": 1}])
def test_a_damaged_plan_is_refused(damage):
    stored = prepare({"x": SIZE}).plan.to_records()
    stored[0].update(damage)
    with pytest.raises(ValueError, match="not valid"):
        ColumnPlan.from_records(stored)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"x": SIZE}, {"ignore": ["z"]}, "no column 'z', which `ignore`"),
        ({"x": SIZE}, {"ignore": ["x"], "columns": ["x"]}, "only one of"),
        ({"x": SIZE, "t": ["a"] * ROWS}, {"log": ["t"]}, "`log` is for number columns"),
        ({"x": [1.5, 2.5], "w": [1, -1]}, {"weight": "w"}, "column 'w', row 2"),
        ({"x": ["1", "2", "two"], "y": [1, 5, 3]}, {}, "column 'x', row 3: 'two'"),
        ({"t": ["a", "b"]}, {}, "no column of measurements"),
        ({"day": ["01/02/2024", "03/02/2024"]}, {"columns": ["day"]}, "day or the month"),
        ({"v": [[1, 2], [3]]}, {}, "row 2: the list must have 2"),
    ],
)
def test_errors_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        prepare(data, **options)


def test_a_matrix_needs_no_table_library():
    code = (
        "import sys; import centroidal.io.writing.write; "
        "from centroidal.tables import planning, source;"
        "planning.plan_columns(source.Source([[1.0]])); print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_numbers_with_units_are_not_set_aside_in_silence():
    prepared = prepare({"mass": [f"{size} kg" for size in SIZE], "size": SIZE})
    assert "'mass' was set aside" in prepared.notes[0]
