import numpy as np
import polars as pl
import pytest

from centroidal.tables.columns.options import ColumnOptions
from centroidal.tables.planning import plan_columns
from centroidal.tables.report.profiles import describe_clusters, gather_by_cluster, observed_means
from centroidal.tables.source import Source
from centroidal.tables.wording import format_number, format_share, number_trait

HALVES = np.repeat([0, 1], 20)
JITTER = np.tile(np.linspace(-1, 1, 20), 2)


def described(data, labels=HALVES, k=2, **options):
    prepared = plan_columns(Source(data), ColumnOptions(**options))
    features = prepared.features
    centres = np.array([features[labels == c].mean(axis=0) if c in labels else features[0] for c in range(k)])
    statistics, distances = (
        gather_by_cluster(prepared, labels, k),
        np.linalg.norm(features - centres[labels], axis=1),
    )
    return describe_clusters(
        prepared, statistics, labels, distances, observed_means(prepared.plan, statistics, centres)
    )


def birds(**more):
    columns = {"flipper_length": 183 + 34 * HALVES + JITTER, "bill": 40 + JITTER}
    return pl.DataFrame(columns | {"island": ["Dream", "Biscoe"] * 10 + ["Biscoe"] * 20} | more)


def test_a_profile_is_in_original_units_and_plain_words():
    profile = described(birds())[1]
    assert (profile.cluster, profile.size, profile.share) == (1, 20, 0.5)
    assert profile.centre == pytest.approx(
        {"flipper_length": 217, "bill": 40, "island=Biscoe": 1, "island=Dream": 0}
    )
    assert profile.traits == [
        "flipper length 217 against 200 overall",
        "all with island Biscoe, against 75% overall",
    ]


def test_a_category_is_a_trait_only_beyond_chance():
    islands = ["Dream"] * 14 + ["Biscoe"] * 20 + ["Dream"] * 6
    assert described(birds(island=islands))[1].traits == ["flipper length 217 against 200 overall"]


def test_all_is_not_said_of_a_cluster_with_empty_cells():
    islands = ["Dream"] * 20 + ["Biscoe"] * 19 + [None]
    assert described(birds(island=islands))[1].traits[1].startswith("95% with island Biscoe")


def test_filled_cells_do_not_dilute_a_trait():
    mass = [10.5] * 20 + [None, 40.5] * 10
    assert "mass 40.5 against 20.5 overall" in described(birds(mass=mass))[1].traits


def test_weights_count_in_the_means():
    profile = described(birds(visits=1.0 + 3 * HALVES), weight="visits")[0]
    assert profile.traits[0] == "flipper length 183 against 210 overall"


def test_examples_point_at_table_rows_past_those_without_a_cluster():
    frame = pl.DataFrame({"x": [None, 0.5, 4.5, 5.5, 6.5, 20.5, 100.5]})
    first, second = described(frame, np.array([0, 0, 0, 0, 0, 1]))
    assert [example.row for example in first.typical] == [4, 3, 2]
    assert [example.row for example in first.unusual] == [5, 1]
    assert (second.typical, second.unusual) == ([(6, 0.0)], [])


def test_a_narrow_matrix_names_its_columns_and_a_wide_one_does_not():
    assert described(np.column_stack([JITTER, 8 * HALVES]))[1].traits == [
        "column 2: 8.00 against 4.00 overall"
    ]
    (trait,) = described(np.random.default_rng(0).normal(size=(40, 64)))[1].traits
    assert trait.startswith("no single column")


def test_an_empty_cluster_has_nothing_to_show():
    profile = described(birds(), k=3)[2]
    assert (profile.size, profile.traits, profile.typical, profile.unusual) == (0, ["no rows"], [], [])


def test_numbers_and_shares_read_well():
    assert list(map(format_number, (4201.75, 0.031249, -0.0, 1.2e15))) == ["4,202", "0.0312", "0", "1.2e+15"]
    assert list(map(format_share, (0, 0.001, 0.5, 0.999, 1))) == ["0%", "<1%", "50%", ">99%", "100%"]
    assert number_trait("latitude", 51.512, 51.503) == "latitude 51.51 against 51.50 overall"


def test_large_numbers_are_told_apart():
    assert number_trait("x", 1e12 + 3, 1e12) == "x 1,000,000,000,003 against 1,000,000,000,000 overall"
    assert number_trait("x", 1.7e18 + 1e8, 1.7e18) == "x 1.7000000001e+18 against 1.7e+18 overall"
