import numpy as np
import pytest

from centroidal.backends.cpu.kernels.measure import map_labels, part_in_two


@pytest.mark.parametrize("count", [0, 1, 3, 4, 5, 8, 63, 5000])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_rows_are_parted_by_side_and_keep_their_order(count, share):
    rng = np.random.default_rng(0)
    rows, sides = rng.permutation(count), (rng.random(count) < share).astype(np.int32)
    padded = np.full(9 * count, -1)  # a wrong count of the sides must fail the test, not corrupt the heap
    parted = padded[4 * count : 5 * count]
    assert part_in_two(rows, sides, parted) == (sides == 0).sum()
    np.testing.assert_array_equal(parted, rows[np.argsort(sides, kind="stable")])
    assert (padded >= 0).sum() == count


def test_labels_are_translated_in_place():
    rng = np.random.default_rng(0)
    labels, table = rng.integers(9, size=1001, dtype=np.int32), rng.permutation(9).astype(np.int32)
    expected = table[labels]
    map_labels(labels, table)
    np.testing.assert_array_equal(labels, expected)
