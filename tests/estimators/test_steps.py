import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import centroidal

ROWS = np.random.default_rng(0).normal(size=(150, 3))


@pytest.mark.parametrize("init", ["random", "k-means++", ROWS[:4]])
def test_each_half_step_follows_the_lecture(init):
    found = list(centroidal.steps(ROWS, 4, init))
    assert [(step.round, step.kind) for step in found[:3]] == [(1, "assign"), (1, "update"), (2, "assign")]
    for before, step in zip([None, *found], found, strict=False):
        distances = np.linalg.norm(ROWS[:, None] - step.centers, axis=2)
        if step.kind == "assign":
            np.testing.assert_array_equal(step.labels, distances.argmin(axis=1))
        else:
            np.testing.assert_allclose(step.centers, [ROWS[step.labels == j].mean(axis=0) for j in range(4)])
        own = distances[np.arange(len(ROWS)), step.labels]
        assert (step.inertia, step.mean_distance) == pytest.approx((np.square(own).sum(), own.mean()))
        assert step.moved == ((step.labels != before.labels).sum() if before else len(ROWS))
        assert before is None or step.inertia <= before.inertia
        assert step.converged == (step is found[-1])


@pytest.mark.parametrize(("init", "effort"), [("random", "plain"), ("k-means++", "auto")])
def test_it_ends_where_the_estimator_does(init, effort):
    *_, last = centroidal.steps(ROWS, 5, init, 7, effort=effort)
    model = centroidal.KMeans(5, init=init, n_init=1, tol=0, random_state=7, effort=effort).fit(ROWS)
    assert last.inertia == pytest.approx(model.inertia_, rel=1e-12)


def test_changing_a_step_does_not_change_the_run():
    costs = []
    for step in centroidal.steps(ROWS, 3):
        costs.append(step.inertia)
        step.centers[:], step.labels[:] = 0, 0
    assert costs == [step.inertia for step in centroidal.steps(ROWS, 3)]


@pytest.mark.parametrize("convert", [np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_other_containers_give_the_same_labels(convert):
    *_, last = centroidal.steps(convert(ROWS), 3, max_iter=2)
    assert (last.round, last.converged) == (2, False)
    np.testing.assert_array_equal(last.labels, list(centroidal.steps(ROWS, 3))[3].labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ROWS, 0), "k must be"),
        ((ROWS, 151), "fewer clusters"),
        ((ROWS, 2, "best"), "init must be"),
        ((ROWS, 2, ROWS[:3]), "does not match"),
        ((ROWS, 2, "random", -1), "random_state"),
        ((ROWS[:, 0], 2), "reshape"),
        (([[1, 2], [3]], 1), "inhomogeneous"),
        (([["a"], ["b"]], 1), "numeric values"),
        (([[0.0], [np.nan], [1.0]], 2), "NaN, first at row 1"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        next(centroidal.steps(*arguments))
