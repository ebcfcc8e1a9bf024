"""Naive float64 answers, and awkward seeded inputs to ask them about."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from scipy import sparse

#: Seeded and with no deadline, as a first call may compile.
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
KINDS = ["blobs", "noise", "grid", "duplicates", "offset", "two offsets", "outliers", "tails", "tiny", "huge"]


def dense(rows):
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)


def unit(rows):
    rows = dense(rows)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def squared_distances(rows, centres):
    rows = dense(rows)
    return np.stack([((rows - centre) ** 2).sum(axis=1) for centre in dense(centres)], axis=1)


def cost(rows, centres, weights=1):
    return float((squared_distances(rows, centres).min(axis=1) * weights).sum())


def assert_nearest(rows, centres, labels):
    """The first promise. Among equal centres, the label is that of the first."""
    distances = squared_distances(rows, centres)
    assert (distances[np.arange(len(distances)), labels] <= distances.min(axis=1) * (1 + 1e-12)).all()
    assert np.isin(labels, np.unique(dense(centres) + 0.0, axis=0, return_index=True)[1]).all()


def assert_few_nearest(rows, centres, count, distances, indices):
    """The `count` least distances, in order, to distinct centres. Equal centres come lowest first."""
    truth = np.sqrt(squared_distances(rows, centres))
    assert (distances.dtype, indices.dtype) == (np.float64, np.int32)
    assert distances.shape == indices.shape == (len(truth), count)
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :count], rtol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, indices, axis=1), rtol=1e-12)
    assert (np.diff(distances, axis=1) >= 0).all()
    ranks = np.full(truth.shape, count)
    np.put_along_axis(ranks, indices, np.arange(count), axis=1)
    assert ((ranks < count).sum(axis=1) == count).all()
    values = np.unique(dense(centres) + 0.0, axis=0, return_inverse=True)[1]
    for repeated in np.flatnonzero(np.bincount(values) > 1):
        assert (np.diff(ranks[:, values == repeated], axis=1) >= 0).all()


def assert_totals(rows, weights, labels, totals):
    rows = dense(rows).astype(np.longdouble)
    weights = np.ones(len(rows)) if weights is None else weights
    np.testing.assert_array_equal(totals.counts, np.bincount(labels, minlength=len(totals.counts)))
    for cluster in np.unique(labels):
        own, own_weights = rows[labels == cluster], weights[labels == cluster]
        mean = own[0] + np.average(own - own[0], axis=0, weights=own_weights)
        allowance = 1e-9 * np.abs(own - mean).max() + 1e-14 * np.abs(mean)
        assert (np.abs(totals.means[cluster] - mean) <= allowance).all()
        np.testing.assert_allclose(totals.weights[cluster], own_weights.sum(), rtol=1e-8)


def lloyd(rows, centres, rounds, weights=None):
    """The lecture's method, for starts that empty no cluster."""
    rows, centres = dense(rows), dense(centres)
    weights = np.ones(len(rows)) if weights is None else weights
    for _ in range(rounds):
        labels = squared_distances(rows, centres).argmin(axis=1)
        centres = np.array(
            [np.average(rows[labels == j], 0, weights[labels == j]) for j in range(len(centres))]
        )
    return centres, squared_distances(rows, centres).argmin(axis=1)


def blobs(centres, each, spread=0.3, seed=0):
    rng, centres = np.random.default_rng(seed), np.asarray(centres, float)
    labels = rng.permutation(np.repeat(np.arange(len(centres)), each))
    return centres[labels] + spread * rng.standard_normal((len(labels), centres.shape[1])), labels


def planted(sizes, columns, apart, seed=0):
    """Groups of these sizes with unit spread, and each row's group."""
    return blobs(
        apart * np.random.default_rng([seed, 1]).standard_normal((len(sizes), columns)), sizes, 1, seed
    )


def partition_cost(rows, labels, weights=None, spherical=False):
    """The cost of some labels, around their means or their means' directions."""
    rows, weights = dense(rows), np.ones(len(labels)) if weights is None else weights
    labels = np.unique(labels, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(labels, weights * column) for column in rows.T])
    centres = unit(sums) if spherical else sums / np.bincount(labels, weights)[:, None]
    return float(weights @ ((rows - centres[labels]) ** 2).sum(axis=1))


def awkward_rows(kind, count, columns, rng):
    rows = rng.standard_normal((count, columns))
    match kind:
        case "blobs":
            rows += 4 * rng.standard_normal((7, columns))[rng.integers(7, size=count)]
        case "grid":
            rows = rng.integers(3, size=(count, columns)).astype(float)
        case "duplicates":
            rows = rows[rng.integers(min(count, 9), size=count)]
        case "offset":
            rows += 1e6
        case "two offsets":
            rows += rng.choice([-1e5, 1e5], size=(count, 1))
        case "outliers":
            rows[rng.integers(count, size=3)] *= np.array([[1e6], [1e18], [1e30]])
        case "tails":
            rows = np.exp(6 * rows)
        case "tiny":
            rows *= 1e-30
        case "huge":
            rows *= 1e30
    return rows


@st.composite
def problems(draw, most_rows=700):
    """Rows, weights or None, and a start that may repeat a centre."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, columns = draw(st.integers(1, most_rows)), draw(st.sampled_from([1, 2, 3, 5, 16, 33, 70]))
    rows = awkward_rows(draw(st.sampled_from(KINDS)), count, columns, rng)
    rows = rows.astype(draw(st.sampled_from([np.float32, np.float64])))
    weights = draw(st.sampled_from([None, rng.random(count) + 0.1, 10.0 ** rng.integers(-9, 1, count)]))
    return rows, weights, rows[rng.integers(count, size=draw(st.integers(1, min(count, 60))))]
