"""The path for a few rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from oracle import assert_nearest, problems, quick
from scipy import sparse

from centroidal import KMeans
from centroidal.backends.cpu.kernels.direct import label_directly

ROWS = np.random.default_rng(0).integers(50, size=(40, 11))


@quick
@given(problems(most_rows=60))
def test_labels_agree_with_the_oracle(problem):
    rows, _, centres = problem
    assert_nearest(rows, centres, label_directly(rows, centres))


@pytest.mark.parametrize("dtype", ["u1", ">f8", "f2", "f4"])
def test_rows_and_centres_that_both_need_converting(dtype):
    rows = np.asfortranarray(ROWS.astype(dtype))
    assert_nearest(rows, rows[:9:2], label_directly(rows, rows[:9:2]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_bad_values_are_still_named(form, value):
    model, row = KMeans(3).fit(ROWS), ROWS[:1].astype(float)
    row[0, 4] = value
    with pytest.raises(ValueError, match="row 0, column 4"):
        model.predict(form(row))
    model.cluster_centers_[2, 0] = np.nan
    with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
        model.predict(form(ROWS[:1]))


def test_a_short_frame_must_have_the_fitted_columns():
    frame = pd.DataFrame(ROWS).add_prefix("x")
    model = KMeans(3).fit(frame)
    np.testing.assert_array_equal(model.predict(frame[:5]), model.labels_[:5])
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:5, ::-1])
