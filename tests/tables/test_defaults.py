"""What `cluster_table` makes of a table when it is given no options, and how each choice is overridden."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import centroidal
from centroidal import KMeans, cluster_table
from centroidal.core.errors import InputError
from centroidal.tables import sample

ROWS = 300
GROUP = np.arange(ROWS) % 3
LIKERT = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blobs(rng):
    return pd.DataFrame(rng.normal(size=(ROWS, 3)) + 12 * GROUP[:, None] + 50, columns=list("abc"))


def agreement(result):
    return adjusted_rand_score(GROUP, result.labels)


def columns(result):
    return {column.name: column for column in result.prepared.plan.columns}


def noisy_words(rng, share=0.8):
    return np.array(list("xyz"))[np.where(rng.random(ROWS) < share, GROUP, rng.integers(3, size=ROWS))]


def test_categories_shape_the_clusters_and_junk_does_not(rng):
    frame = pd.DataFrame({name: noisy_words(rng) for name in "pqrstu"})
    result = cluster_table(frame.assign(sex=rng.choice(["f", "m"], ROWS), size=rng.normal(size=ROWS)))
    assert (result.k, result.choice.has_structure) == (3, True)
    assert agreement(result) > 0.9
    influence = {name: column.influence for name, column in columns(result).items()}
    assert influence["p"] > 0.9
    assert max(influence["sex"], influence["size"]) < 0.1


def test_a_column_with_peaks_counts_though_it_shares_nothing(rng):
    height = rng.normal(170, 9, ROWS)
    frame = pd.DataFrame(
        {"x": 9 * GROUP + rng.normal(size=ROWS), "h": height, "w": height + rng.normal(0, 9, ROWS)}
    )
    assert columns(cluster_table(frame, 3))["x"].influence == 1


def test_a_code_and_its_label_count_as_one(blobs, rng):
    words = noisy_words(rng)
    found = columns(cluster_table(blobs.assign(plan=words, plan_name=np.char.add("plan ", words)), 3))
    assert found["plan"].influence == found["plan_name"].influence == pytest.approx(0.5, abs=0.07)


def test_nested_categories_do_not_vouch_for_each_other(blobs, rng):
    city = rng.integers(12, size=ROWS)
    nested = {
        name: np.char.add(name, (city // size).astype(str))
        for name, size in (("city", 1), ("state", 3), ("region", 6))
    }
    assert agreement(cluster_table(blobs.assign(**nested))) == 1


def test_a_described_column_leaves_out_its_codes(blobs):
    result = cluster_table(
        blobs.assign(liking=np.where(np.arange(ROWS) < 30, 99, GROUP + 1)), 3, describe="liking"
    )
    assert result.statistics["liking"].mean == 2
    assert "no answer: 99" in columns(result)["liking"].reason


def test_named_columns_count_in_full(blobs, rng):
    result = cluster_table(blobs.assign(noise=rng.normal(size=ROWS)), 3, columns=["a", "b", "noise"])
    assert columns(result)["noise"].influence == 1


def test_independent_categories_are_no_structure(rng):
    frame = pd.DataFrame({name: rng.choice(list("xyz"), ROWS) for name in "pqr"})
    assert not cluster_table(frame).choice.has_structure


def test_a_described_column_shapes_nothing_and_gives_traits(blobs):
    frame = blobs.assign(churn=np.where(GROUP == 0, "Yes", "No"))
    result = cluster_table(frame, 3, describe="churn")
    np.testing.assert_array_equal(result.distances, cluster_table(blobs, 3).distances)
    assert "all with churn Yes, against 33% overall" in result.profiles[result.labels[0]].traits


def test_an_earlier_clustering_shapes_nothing(blobs, tmp_path):
    cluster_table(blobs, 2).write(tmp_path / "out.csv")
    assert cluster_table(tmp_path / "out.csv", 3).model.feature_names == list("abc")


def test_words_on_a_scale_are_their_ranks(rng):
    answers = np.clip(2 * GROUP[:, None] + rng.normal(0, 0.6, (ROWS, 4)).round(), 0, 4).astype(int)
    words = pd.DataFrame(LIKERT[answers], columns=list("pqrs"))
    by_word, by_number = (
        cluster_table(words, 3),
        cluster_table(pd.DataFrame(answers + 1, columns=list("pqrs")), 3),
    )
    np.testing.assert_array_equal(by_word.model.cluster_centers_, by_number.model.cluster_centers_)
    assert "around Strongly agree (4." in by_word.profiles[by_word.labels[2]].traits[0]
    words.loc[4, "p"] = "Don't know"
    assert (
        "1 no-answer code, read as missing: Don't know at row 5" in cluster_table(words, 3).prepared.notes[0]
    )
    assert "p=Agree" in cluster_table(words, 3, as_is="p").model.feature_names


def test_an_ordered_type_is_a_scale():
    order = ["seed", "sprout", "tree"]
    frame = pl.DataFrame({"stage": pl.Series(np.array(order)[GROUP], dtype=pl.Enum(order))})
    assert sorted(cluster_table(frame, 3).model.cluster_centers_.ravel()) == [1, 2, 3]


@pytest.mark.parametrize("error", [6234.0, -800.0, 1e200])
def test_a_wild_value_is_a_gap_that_is_named_and_kept(blobs, tmp_path, error):
    blobs.loc[17, "b"] = error
    blobs.to_csv(tmp_path / "t.csv", index=False)
    result = cluster_table(tmp_path / "t.csv", 3)
    assert agreement(result) == 1
    assert "'b' has 1 wild value" in result.prepared.notes[0]
    assert "at line 19" in result.prepared.notes[0]
    means = blobs.mask(blobs == error).groupby(result.labels).mean()
    np.testing.assert_allclose(result.model.cluster_centers_, means)
    result.write(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["b"][17] == error


def test_as_is_keeps_a_wild_value(blobs):
    blobs.loc[17, "b"] = 6234
    assert cluster_table(blobs, 4, as_is="b").sizes.min() == 1


def test_words_for_no_answer_among_numbers_are_gaps(blobs):
    frame = blobs.astype({"a": object})
    frame.loc[[3, 8], "a"] = "Refused"
    result = cluster_table(frame, 3)
    assert agreement(result) == 1
    assert "Refused at row 4 and 1 more" in result.prepared.notes[0]


def test_declared_codes_are_gaps_in_new_rows_too(blobs, tmp_path):
    frame = blobs.assign(plan=np.array(list("xyz"))[GROUP]).astype({"c": object})
    gaps = frame.copy()
    for column, rows, code in (("a", [0, 1], 62), ("c", [4], "see note"), ("plan", [5, 6], "TBD")):
        frame.loc[rows, column], gaps.loc[rows, column] = code, np.nan
    result = cluster_table(frame, 3, missing=["a=62", "see note,tbd"])
    np.testing.assert_array_equal(result.distances, cluster_table(gaps, 3).distances)
    result.save(tmp_path / "m.npz")
    np.testing.assert_array_equal(
        centroidal.load(tmp_path / "m.npz").assign(frame).distances, result.distances
    )


def test_heavy_skew_takes_no_cluster_and_centres_are_plain_means(rng):
    frame = pd.DataFrame(
        np.exp(rng.normal(size=(ROWS, 1)) + rng.normal(0, 0.7, (ROWS, 2))) * 900, columns=["x", "y"]
    )
    result = cluster_table(frame, 3)
    assert result.sizes.min() > 20 > cluster_table(frame, 3, as_is="all").sizes.min()
    np.testing.assert_allclose(result.model.cluster_centers_, frame.groupby(result.labels).mean())


@pytest.mark.parametrize("share", [0.3, 0.55])
def test_gaps_pull_no_row_to_the_middle(blobs, rng, share):
    frame = blobs.mask(rng.random(blobs.shape) < share).dropna(how="all")
    result = cluster_table(frame.reset_index(drop=True), 3)
    assert adjusted_rand_score(GROUP[frame.index], result.labels) == 1
    np.testing.assert_allclose(result.model.cluster_centers_, frame.groupby(result.labels).mean())


def test_a_matrix_may_have_gaps(blobs, rng, tmp_path):
    matrix = blobs.mask(rng.random(blobs.shape) < 0.3).to_numpy(np.float32)
    given, has_values = matrix.copy(), ~np.isnan(matrix).all(axis=1)
    result = cluster_table(matrix, 3)
    np.testing.assert_array_equal(matrix, given)
    assert adjusted_rand_score(np.where(has_values, GROUP, -1), result.labels) == 1
    result.save(tmp_path / "m.npz")
    np.testing.assert_array_equal(centroidal.load(tmp_path / "m.npz").predict(matrix), result.labels)
    complete = cluster_table(blobs.to_numpy(), 3)
    np.testing.assert_array_equal(
        complete.model.assign(matrix).labels, np.where(has_values, complete.labels, -1)
    )


@pytest.mark.parametrize("with_age", [False, True])
def test_the_blanks_of_a_pivot_table_are_zero(rng, with_age):
    frame = pd.DataFrame(
        {name: np.where(i == GROUP, rng.normal(300, 40, ROWS), np.nan) for i, name in enumerate("pqr")}
    )
    result = cluster_table(frame.assign(age=rng.integers(20, 70, ROWS)) if with_age else frame, 3)
    assert agreement(result) == 1
    assert (result.model.cluster_centers_[:, :3] == 0).sum() == 6
    assert result.predict(frame.assign(age=40)[GROUP == 0]).tolist() == [result.labels[0]] * 100


def test_an_unfinished_form_is_no_pivot_table(blobs, rng):
    blobs.loc[rng.random(ROWS) < 0.6, ["b", "c"]] = np.nan
    assert cluster_table(blobs.assign(d=blobs["b"] + 1), 3).model.cluster_centers_.min() > 45


def test_a_box_that_is_ticked_or_blank_is_yes_or_no():
    frame = pd.DataFrame({name: np.where(i == GROUP, "x", None) for i, name in enumerate("pqr")})
    assert agreement(cluster_table(frame, 3)) == 1


def test_places_are_on_the_globe_in_kilometres(rng):
    longitude = (np.array([180, 170, -170])[GROUP] + rng.normal(0, 0.5, ROWS) + 180) % 360 - 180
    frame = pd.DataFrame({"Store Lat": rng.normal(60, 0.01, ROWS), "Store Lng": longitude})
    frame.loc[7] = 0
    result = cluster_table(frame, 3)
    assert adjusted_rand_score(np.where(np.arange(ROWS) == 7, -1, GROUP), result.labels) == 1
    assert result.mean_distance == pytest.approx(0.4 * 55.6, rel=0.15)  # a degree is 55.6 km there
    np.testing.assert_allclose(
        np.sort(np.abs(result.model.cluster_centers_[:, 1])), [170, 170, 180], atol=0.2
    )


@pytest.mark.parametrize(
    "spell",
    [
        *(
            f"{{:{form}}}".format
            for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d %b %Y", "%B %d, %Y")
        ),
        "{:%Y-%m-%dT02:00:00+02:00}".format,
        lambda day: int(f"{day:%Y%m%d}"),
        lambda day: day,
    ],
)
def test_a_named_date_is_time_elapsed(rng, spell):
    days = 19_700 + 200 * GROUP + rng.integers(30, size=ROWS)
    cells = [spell(datetime.datetime(1970, 1, 1) + datetime.timedelta(int(day))) for day in days]
    result = cluster_table(pd.DataFrame({"joined": cells}), 3, columns="joined")
    np.testing.assert_allclose(np.sort(result.model.cluster_centers_.ravel()), np.bincount(GROUP, days) / 100)
    assert result.profiles[result.labels[0]].traits[0].startswith("joined 2023-12-2")


def test_without_scaling_it_is_plain_k_means_on_the_numbers(blobs, rng):
    blobs.loc[17, "b"] = 6234
    result = cluster_table(blobs.assign(plan=noisy_words(rng), lat=1.5 * GROUP, lon=0.5), 5, scale=False)
    plain = KMeans(5, random_state=0).fit(blobs.assign(lat=1.5 * GROUP).to_numpy())
    np.testing.assert_array_equal(result.labels, plain.labels_)


@pytest.mark.parametrize("rows", [200, 12_000])
def test_neither_row_order_nor_the_seed_changes_a_choice(rng, rows, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 1000)
    values = rng.lognormal(rng.normal(size=(rows, 1)), 1, (rows, 3)).round()
    frame = pd.DataFrame(values, columns=list("abc")).mask(rng.random(values.shape) < 0.1)
    shuffled = frame.sample(frac=1, random_state=1).reset_index(drop=True)
    first, second = cluster_table(frame, range(2, 7)), cluster_table(shuffled, range(2, 7), seed=1)
    assert (first.model.plan, first.choice.scores) == (second.model.plan, second.choice.scores)


def test_predict_refuses_an_empty_column_but_fills_one_row(blobs):
    result = cluster_table(blobs, 3)
    with pytest.raises(InputError, match="no values in 'b'"):
        result.predict(blobs.assign(b=np.nan))
    assert result.predict(blobs.head(1).assign(b=np.nan)) == result.labels[0]


def test_predict_says_when_a_column_is_wild_throughout(blobs):
    with pytest.warns(UserWarning, match="'b' is far outside"):
        cluster_table(blobs, 3).predict(blobs.assign(b=blobs["b"] * 1000))
