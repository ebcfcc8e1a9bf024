import functools

import numpy as np
import pytest

from centroidal.tables.columns.distribution import find_codes, find_fences, find_log_unit
from centroidal.tables.columns.influence import _test_pairs, measure_peaks

RANDOM = np.random.default_rng(0)
RATINGS, AGES = RANDOM.integers(1, 6, 400), RANDOM.integers(18, 81, 400)


def joined(*parts):
    return np.sort(np.concatenate(parts).astype(float))


@pytest.mark.parametrize(
    ("numbers", "codes"),
    [
        (joined(RATINGS, [99] * 8), (99,)),
        (joined(RATINGS, [8, 9] * 8), (8, 9)),
        (joined(RATINGS, [-1, 98, 99] * 4), (-1, 98, 99)),
        (joined(RANDOM.integers(0, 10, 400), [99] * 80), (99,)),
        (joined(AGES, [99] * 20), (99,)),
        (joined(RANDOM.normal(10, 8, 400).round(1), [-999] * 90), (-999,)),
        (joined(RANDOM.normal(70, 8, 400).round(1), [999.9] * 9), (999.9,)),
        (joined(RANDOM.integers(1, 10, 400)), ()),
        (joined(RANDOM.integers(0, 100, 4000)), ()),
        (joined(RANDOM.integers(-1, 4, 400)), ()),
        (joined([-1, 1] * 50), ()),
        (joined([19, 49, 99] * 50), ()),
        (joined(AGES, [99]), ()),
        (joined(RATINGS, [99] * 20, [55]), (99,)),
        (joined(RATINGS / 2, [99] * 20), (99,)),
        (joined(RATINGS, [-1, -2, -9] * 9), (-9, -2, -1)),
        (joined(RATINGS * 25, [999] * 9), (999,)),
        (joined(-AGES, [-999] * 9), (-999,)),
        (joined(RATINGS % 2 + 1, [7, 9] * 9), (7, 9)),
        (joined([2, 4, 8] * 50), ()),
        (joined(RATINGS + 1, [8] * 40), ()),
        (joined([-2, -1, 1, 1, 1, 2, 2, 2] * 50), ()),
        (joined(RANDOM.integers(93, 100, 400)), ()),
        (joined(RANDOM.integers(5, 50, 400), [99] * 400), ()),
    ],
)
def test_codes_are_told_from_values(numbers, codes):
    assert find_codes(numbers) == codes


@pytest.mark.parametrize("rows", [20, 100, 20_000])
def test_fences_shut_out_typing_errors_alone(rows):
    numbers = np.random.default_rng(rows).normal(50, 5, rows)
    errors = 100 * numbers[: max(2, rows // 300)]
    low, high = find_fences(joined(numbers, errors))
    assert low < numbers.min() < numbers.max() < high < errors.min()


def test_a_small_far_group_is_not_wild():
    assert find_fences(joined(RANDOM.normal(size=1000), RANDOM.normal(500, 1, 10)))[1] > 505


def test_a_far_group_may_have_a_spread_of_its_own():
    assert find_fences(joined(RANDOM.normal(50, 10, 1950), RANDOM.normal(5000, 900, 50)))[1] > 7000


def test_typing_errors_are_no_skew():
    assert find_log_unit(joined(AGES[:150], [250, 260])) is None


def test_peaks_are_seen_in_two_groups_and_not_by_chance():
    rng = np.random.default_rng(0)
    assert min(measure_peaks(rng.normal(size=600) + np.arange(600) % 2 * 4) for _ in range(20)) == 1
    for rows in (50, 600, 10_000):
        for draw in (rng.normal, rng.uniform, rng.exponential, functools.partial(rng.integers, 18, 80)):
            assert np.mean([measure_peaks(draw(size=rows)) for _ in range(20)]) < 0.1


def test_a_column_that_is_mostly_zero_keeps_its_other_values():
    amounts = RANDOM.uniform(10, 90, 40)
    assert 90 < find_fences(joined(np.zeros(2000), amounts, [9000]))[1] < 9000


def test_a_logarithm_is_for_a_long_tail_and_not_for_a_far_group():
    assert find_log_unit(joined(RANDOM.lognormal(5, 1.2, 1000))) == pytest.approx(np.exp(5), rel=0.2)
    assert find_log_unit(joined(RANDOM.normal(50, 5, 900), RANDOM.normal(200, 5, 100))) is None


@pytest.mark.parametrize("seed", range(5))
def test_dependence_is_scipys_on_the_rows_that_have_both_values(seed):
    from scipy.stats import chi2_contingency

    rng = np.random.default_rng(seed)
    first = rng.integers(4, size=300)
    second = np.where(rng.random(300) < 0.3, first % 3, rng.integers(3, size=300))
    first[rng.random(300) < 0.2], second[rng.random(300) < 0.2] = -1, -1
    both, table = (first >= 0) & (second >= 0), np.zeros((4, 3))
    np.add.at(table, (first[both], second[both]), 1)
    test = min((chi2_contingency(table, lambda_=power) for power in (0, 1)), key=lambda test: test.statistic)
    dependence, chances, _ = _test_pairs([first, second])
    assert dependence[0, 1] == pytest.approx(max(test.statistic - test.dof, 0) / both.sum())
    assert chances[0, 1] == pytest.approx(test.pvalue, abs=0.003)
