"""Compile every kernel ahead of time, by running each kind of fit on a few made-up rows."""

from collections.abc import Iterator

import numpy as np

from centroidal.backends.cpu.threads import ThreadPool
from centroidal.fitting.fit import fit
from centroidal.fitting.many import fit_problems
from centroidal.fitting.predict import Centres
from centroidal.fitting.problems import Problems, Stacked
from centroidal.fitting.settings import Settings


def warm_up() -> Iterator[str]:
    """Yields the name of each part just before compiling it."""
    from scipy import sparse

    rows, settings = np.random.default_rng(0).random((8192, 2)), Settings(4, seed=0, max_iter=2)
    yield "fitting and predicting"
    ThreadPool()
    centres = Centres(fit(rows, settings._replace(effort="fast")).centres)
    fit(rows, settings._replace(clusters=32))
    centres.label(rows[:1])
    yield "distances"
    for dtype in (np.float32, np.float64):
        centres.distances(rows.astype(dtype))
    centres.find_nearest(rows, 2)
    yield "one column"
    fit(rows[:, :1], settings)
    yield "bisecting and size limits"
    fit(rows, settings._replace(method="bisecting"))
    fit(rows[:64], settings._replace(size_max=16))
    yield "many fits"
    for columns in (1, 2):
        problems = Problems(
            Stacked(np.array([64])), rows[None, :64, :columns], None, columns, rows.dtype, True
        )
        fit_problems(problems, settings, lambda *_: settings.init)
    yield "sparse rows"
    fit(sparse.csr_array(rows), settings)
    for dtype in (np.float32, np.float64):
        centres.distances(sparse.csr_array(rows.astype(dtype)))
    centres.find_nearest(sparse.csr_array(rows), 2)
