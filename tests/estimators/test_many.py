"""`fit_many`, against the naive answers and against `KMeans` on each problem."""

import pickle
import signal
import threading
import tracemalloc

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from centroidal import KMeans, fit_many
from centroidal.fitting import batches, many

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RESULTS = ("cluster_centers_", "inertia_", "mean_distance_", "cluster_sizes_", "n_iter_", "converged_")


def make_stack(count=6, rows=80, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    return np.stack([oracle.awkward_rows("blobs", rows, columns, rng) for _ in range(count)])


def assert_promises(fits, matrices, weights=None):
    for problem, rows in enumerate(matrices):
        centres, own = fits.cluster_centers_[problem], 1 if weights is None else weights[problem]
        oracle.assert_nearest(rows, centres, fits.labels_[problem])
        assert fits.inertia_[problem] == pytest.approx(oracle.cost(rows, centres, own), rel=1e-10, abs=0)


def assert_same(first, second):
    for name in RESULTS:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@st.composite
def lists_of_problems(draw):
    rng, columns = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([1, 2, 3, 9, 33]))
    dtype, kinds = draw(st.sampled_from(["f4", "f8"])), st.sampled_from(oracle.KINDS)
    matrices = [
        oracle.awkward_rows(kind, rng.integers(1, 200), columns, rng).astype(dtype)
        for kind in draw(st.lists(kinds, min_size=1, max_size=6))
    ]
    counts = [np.append(1, rng.integers(3, size=len(rows) - 1)) for rows in matrices]
    spread = [10.0 ** rng.integers(-9, 9, len(rows)) for rows in matrices]
    options = {"effort": draw(st.sampled_from(["auto", "fast"])), "n_init": draw(st.integers(1, 2))}
    return matrices, draw(st.sampled_from([None, counts, spread])), draw(st.integers(1, 14)), options


@oracle.quick
@given(lists_of_problems())
def test_each_problem_keeps_the_promises_whatever_its_neighbours(drawn):
    matrices, weights, clusters, options = drawn
    fits = fit_many(matrices, clusters, sample_weight=weights, random_state=1, **options)
    assert_promises(fits, matrices, weights)
    assert fits.cluster_centers_.dtype == matrices[0].dtype
    for problem, (rows, labels) in enumerate(zip(matrices, fits.predict(matrices), strict=True)):
        oracle.assert_nearest(rows, fits.cluster_centers_[problem], labels)
        own = None if weights is None else [weights[problem]]
        alone = fit_many([rows], clusters, sample_weight=own, random_state=1, **options)
        for name in RESULTS:
            np.testing.assert_array_equal(getattr(alone, name)[0], getattr(fits, name)[problem])


@oracle.quick
@given(lists_of_problems())
def test_groups_give_what_a_list_does_in_the_rows_own_order(drawn):
    matrices, weights, clusters, options = drawn
    keys = np.random.default_rng(0).permutation(np.repeat(np.arange(len(matrices)), list(map(len, matrices))))
    places = np.argsort(np.argsort(keys, kind="stable"))
    rows, mixed = np.concatenate(matrices)[places], weights and np.concatenate(weights)[places]
    listed = fit_many(matrices, clusters, sample_weight=weights, random_state=0, **options)
    grouped = fit_many(rows, clusters, groups=10 * keys, sample_weight=mixed, random_state=0, **options)
    assert_same(listed, grouped)
    assert grouped.groups_.tolist() == list(range(0, 10 * len(matrices), 10))
    np.testing.assert_array_equal(grouped.labels_, np.concatenate(listed.labels_)[places])
    np.testing.assert_array_equal(grouped.predict(rows, groups=10 * keys), listed.predict(rows, groups=keys))


@pytest.mark.parametrize(
    ("columns", "effort", "allowance"),
    [(1, "auto", 1e-9), (1, "fast", 0.03), (4, "auto", 0.01), (4, "fast", 0.03)],
)
def test_the_cost_is_close_to_that_of_kmeans(columns, effort, allowance):
    stack = make_stack(30, 200, columns)
    reference = sum(KMeans(6, random_state=0).fit(rows).inertia_ for rows in stack)
    assert fit_many(stack, 6, effort=effort, random_state=0).inertia_.sum() <= reference * (1 + allowance)


def test_clear_clusters_get_the_numbers_that_kmeans_gives():
    stack = np.stack([oracle.planted([10, 40, 20], 4, 50, seed)[0] for seed in range(5)])
    expected = [KMeans(3, random_state=0).fit_predict(rows) for rows in stack]
    np.testing.assert_array_equal(fit_many(stack, 3, random_state=0).labels_, expected)


def test_more_starts_never_cost_more():
    stack = np.random.default_rng(0).random((40, 100, 5))
    one, three = (fit_many(stack, 9, effort="fast", n_init=starts, random_state=0) for starts in (1, 3))
    assert (three.inertia_ <= one.inertia_).all()
    assert three.inertia_.sum() < one.inertia_.sum()
    assert_promises(three, stack)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (80, {"effort": "plain"}),
        (80, {"init": "random", "n_init": 2}),
        (80, {"init": np.eye(3)}),
        (80, {"init": lambda X, k, random_state: X[random_state.permutation(len(X))[:k]]}),
        (80, {"metric": "cosine"}),
        (80, {"size_max": 30}),
        (40_000, {"n_jobs": 2}),
    ],
)
def test_special_options_and_large_problems_give_the_result_of_kmeans(rows, options):
    stack = make_stack(4, rows)
    fits = fit_many(stack, 3, random_state=5, **options)
    for problem, predicted in enumerate(fits.predict(stack)):
        model = KMeans(3, random_state=5, **options).fit(stack[problem])
        for name in (*RESULTS, "labels_"):
            np.testing.assert_array_equal(getattr(fits, name)[problem], getattr(model, name))
        np.testing.assert_array_equal(predicted, model.predict(stack[problem]))


def test_each_problem_can_have_its_own_start():
    stack = make_stack()
    fits = fit_many(stack, 2, init=stack[:, :2], max_iter=1)
    np.testing.assert_allclose(fits.cluster_centers_, [oracle.lloyd(rows, rows[:2], 1)[0] for rows in stack])


def test_sparse_rows_in_a_list_or_with_groups():
    stack = make_stack(2)
    listed = fit_many(list(map(sparse.csr_array, stack)), 3, random_state=0)
    assert_promises(listed, stack)
    rows, keys = sparse.csr_array(stack.transpose(1, 0, 2).reshape(-1, 3)), np.tile([0, 1], 80)
    grouped = fit_many(rows, 3, groups=keys, random_state=0)
    assert_same(listed, grouped)
    np.testing.assert_array_equal(grouped.predict(rows, groups=keys), grouped.labels_)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i8", "u1", "?"])
@pytest.mark.parametrize("columns", [1, 3])
def test_any_type_and_strides(dtype, columns):
    base = np.random.default_rng(0).integers(50, size=(columns, 120, 5)).astype(dtype)
    stack = base.T[::-1, ::2]
    stack.flags.writeable = False
    weights = np.arange(60)
    fits = fit_many(stack, 4, sample_weight=weights, random_state=0)
    assert_promises(fits, stack, [weights] * 5)
    assert_same(fits, fit_many(list(stack.copy()), 4, sample_weight=[weights] * 5, random_state=0))


@pytest.mark.parametrize(
    ("shape", "clusters"), [((700, 100, 4), 5), ((300, 1000, 1), 8), ((6, 8200, 2), 128)]
)
def test_the_same_bits_on_any_number_of_threads(shape, clusters):
    stack = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    one, three = (fit_many(stack, clusters, effort="fast", random_state=0, n_jobs=n) for n in (1, 3))
    assert_same(one, three)
    np.testing.assert_array_equal(one.labels_, three.labels_)


@pytest.mark.parametrize("kind", ["noise", "blobs", "duplicates", "outliers", "tails", "offset", "tiny"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_codebook_keeps_the_promises_at_about_the_cost_of_kmeans(kind, weighted):
    rng = np.random.default_rng(0)
    rows, weights = (
        oracle.awkward_rows(kind, 10_000, 4, rng),
        rng.integers(3, size=10_000) if weighted else None,
    )
    fits = fit_many(rows[None], 128, sample_weight=weights, effort="fast", random_state=0)
    assert_promises(fits, [rows], [weights] if weighted else None)
    model = KMeans(128, effort="fast", random_state=0).fit(rows, sample_weight=weights)
    assert fits.inertia_[0] <= 1.08 * model.inertia_


def test_a_codebook_finds_small_far_groups():
    rows, groups = oracle.planted([500] * 88 + [3] * 40, 8, 100)
    fits = fit_many(rows[None], 128, effort="fast", random_state=0)
    assert fits.inertia_[0] <= 1.01 * oracle.partition_cost(rows, groups)


@pytest.mark.parametrize("options", [{}, {"effort": "plain"}])
@pytest.mark.parametrize("columns", [1, 2])
def test_too_few_distinct_rows_leave_empty_clusters_and_one_warning(options, columns):
    rows = np.repeat([[1.0], [2], [3], [5], [5], [5], [7], [9]], columns, axis=1)
    with pytest.warns(ConvergenceWarning, match="2 of 3 problems .* first group 'b'") as caught:
        fits = fit_many(rows, 3, groups=list("aaabbbbc"), random_state=0, **options)
    assert len(caught) == 1
    assert np.count_nonzero(fits.cluster_sizes_, axis=1).tolist() == [3, 2, 1]
    assert not fits.inertia_.any()
    assert (fits.cluster_centers_[2] == 9).all()


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_with_a_column_of_keys(library):
    frame = library.DataFrame({"x": [0, 50, 1, 60, 9, 90], "shop": list("nsnsns"), "y": [0.0] * 6})
    fits = pickle.loads(pickle.dumps(fit_many(frame, 2, groups="shop", random_state=0)))
    assert (fits.groups_.tolist(), fits.feature_names_in_) == (["n", "s"], ["x", "y"])
    assert fits.labels_.tolist() == fits.predict(frame, groups="shop").tolist() == [0, 0, 0, 0, 1, 1]
    assert fits.predict([[99, 0]], groups=["s"]).tolist() == [1]
    with pytest.raises(ValueError, match="has the columns"):
        fits.predict(frame[["y", "x", "shop"]], groups="shop")


def test_keys_that_are_dates_match_in_any_unit():
    days = np.array(["2020-01-01", "2020-01-02"] * 2, "M8[D]")
    fits = fit_many([[0], [9], [1], [5]], 2, groups=days)
    np.testing.assert_array_equal(
        fits.predict([[0], [9], [1], [5]], groups=days.astype("M8[ns]")), fits.labels_
    )
    with pytest.raises(ValueError, match="was not fitted"):
        fits.predict([[0]], groups=days[:1] + np.timedelta64(5, "h"))


def test_a_dominant_group_is_read_in_place(monkeypatch):
    rows, keys = make_stack(1, 600)[0], np.arange(600) % 5 > 0
    copied = fit_many(rows, 3, groups=keys, effort="plain", random_state=0)
    monkeypatch.setattr(many, "SMALL_BUDGET", 0)
    monkeypatch.setattr(batches, "MOST_VALUES", 0)
    in_place = fit_many(rows, 3, groups=keys, effort="plain", random_state=0)
    assert_same(copied, in_place)
    np.testing.assert_array_equal(in_place.labels_, copied.labels_)
    np.testing.assert_array_equal(in_place.predict(rows, groups=keys), copied.labels_)


def test_the_input_is_not_copied_whole():
    stack = np.random.default_rng(0).random((200, 16, 1000)).transpose(2, 0, 1)
    fit_many(stack[:1], 2)
    tracemalloc.start()
    fit_many(stack, 2, effort="fast", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 4


def test_an_interrupt_ends_the_work(monkeypatch):
    started, released, copy_batch = [], threading.Event(), batches.copy_batch

    def interrupt(*arguments):
        started.append(threading.current_thread())
        signal.raise_signal(signal.SIGINT)
        released.wait(60)
        return copy_batch(*arguments)

    monkeypatch.setattr(batches, "copy_batch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_many(np.broadcast_to(make_stack(1), (5000, 80, 3)), 4, n_init=10**9, n_jobs=1)
    released.set()
    started[0].join(60)
    assert (len(started), started[0].is_alive()) == (1, False)


@pytest.mark.parametrize("rows", [80, 40_000])
def test_an_error_names_the_first_bad_problem(rows):
    stack = make_stack(6, rows)
    fits, weights = fit_many(stack, 3, effort="fast"), np.ones((6, rows))
    weights[3, 1] = -1
    with pytest.raises(ValueError, match=r"In problem 3: Negative values in sample_weight, first at row 1"):
        fit_many(stack, 3, sample_weight=weights, n_jobs=2)
    stack[2, 7, 1] = stack[4, 0, 0] = np.nan
    for call in (lambda X: fit_many(X, 3, n_jobs=2), fits.predict):
        with pytest.raises(ValueError, match=r"In problem 2: Input X contains NaN, first at row 7, column 1"):
            call(stack)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((4, 3)), {}, r"X\[\.\.\., None\]"),
        (np.ones((0, 4, 3)), {}, "has the shape"),
        (np.ones((2, 4, 3), complex), {}, "real numbers"),
        (np.ma.masked_equal(np.ones((2, 4, 3)), 1), {}, "masked"),
        ([], {}, "empty list"),
        ([np.ones((4, 3)), np.ones((4, 2))], {}, "In problem 1: X has 2 columns"),
        ([np.ones((4, 3)), np.ones((0, 3))], {}, "In problem 1: .*0 sample"),
        ([np.ones((4, 3))], {"sample_weight": [[1, 2]]}, "In problem 0: sample_weight.shape"),
        ([np.ones((4, 3))], {"sample_weight": np.ones(4)}, "each of the 1 problems"),
        (np.ones((2, 4, 3)), {"sample_weight": [1, 2]}, "sample_weight.shape"),
        (np.ones((2, 4, 3)), {"sample_weight": [[1] * 4, [0] * 4]}, "In problem 1: .*non-zero"),
        (np.ones((2, 4, 3)), {"init": np.ones((3, 2, 3))}, "centres for 3 problems"),
        (np.ones((2, 4, 3)), {"effort": "quick"}, "effort must be"),
        (np.ones((2, 4, 3)), {"groups": [0, 1]}, "one matrix"),
        (np.ones((2, 3)), {"groups": [0]}, "groups.shape"),
        (np.ones((2, 3)), {"groups": "shop"}, "no column named 'shop'"),
        (np.ones((2, 3)), {"groups": [0, np.nan]}, "missing keys"),
        (np.ones((2, 3)), {"groups": ["a", None]}, "missing keys"),
        ([[1.0], [np.inf]], {"groups": ["a", "b"]}, "In group 'b': .*infinity"),
        (2**60 + np.arange(8).reshape(2, 4, 1), {}, r"In problem 0: .*past 2\*\*53"),
    ],
)
def test_bad_input_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        fit_many(X, 2, **options)


def test_predict_refuses_other_problems():
    stack = make_stack()
    fits = fit_many(stack, 2)
    for X, groups, message in (
        (stack[:2], None, "2 problems"),
        (stack[..., :2], None, "2 features"),
        (stack[0, :1], [6], "group 6"),
    ):
        with pytest.raises(ValueError, match=message):
            fits.predict(X, groups=groups)


def test_verbose_prints_each_problem(capsys):
    fit_many([[0], [2]], 1, groups=["a", "a"], verbose=1)
    assert capsys.readouterr().out.startswith("Fitted group 'a': inertia 2,")
