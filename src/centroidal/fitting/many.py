"""Many problems with the same settings: small ones in batches, and the others by the ordinary fit."""

from collections.abc import Callable

import numpy as np

from centroidal.backends.cpu.strategy import SMALL_BUDGET
from centroidal.backends.cpu.threads import count_threads
from centroidal.core.arrays import Matrix, tensor_to_numpy
from centroidal.fitting import batches
from centroidal.fitting.batches import Fits
from centroidal.fitting.codebooks import fit_codebook, is_codebook
from centroidal.fitting.fit import fit
from centroidal.fitting.predict import Centres
from centroidal.fitting.problems import Grouped, Problems, RowData, naming_errors
from centroidal.fitting.settings import Callbacks, Settings
from centroidal.fitting.tasks import run_tasks
from centroidal.search.starts import Init

#: A problem gets a thread to itself if a pass takes this many cycles. Shorter ones would only wait for the
#: GIL, and longer ones keep all threads busy on their own.
SIDE_BY_SIDE_CYCLES = (1e5, 2e8)
#: That also takes this many problems for each thread, so that few threads idle at the end, and the problems
#: that are copied at any time are at most half of all.
PROBLEMS_PER_THREAD = 2

#: From a problem's number and its rows to its start.
InitSource = Callable[[int, Matrix], Init]


def find_dominant_rows(problems: Problems, problem: int) -> np.ndarray | None:
    """The rows of a group that is scattered, and too much of the input to copy. None for any other."""
    layout, length = problems.layout, problems.layout.lengths[problem]
    if not (isinstance(layout, Grouped) and problems.in_memory and 2 * length > len(problems.rows)):
        return None
    rows = layout.find_rows(problem)
    is_large = length * problems.columns * problems.rows.itemsize > SMALL_BUDGET
    return rows if is_large and isinstance(rows, np.ndarray) else None


def read_problem(problems: Problems, problem: int, may_copy: bool) -> tuple[Matrix, np.ndarray | None]:
    """One problem's rows and weights. Rows that lie far apart are quicker to read from a copy."""
    rows = problems.layout.take(problems.rows, problem)
    weights = None if problems.weights is None else problems.layout.take(problems.weights, problem)
    if may_copy and rows.nbytes <= SMALL_BUDGET:
        rows = np.ascontiguousarray(rows)
    return rows, weights


def fit_problem(
    problems: Problems, problem: int, settings: Settings, inits: InitSource, callbacks: Callbacks, fits: Fits
) -> None:
    """Fit one problem into `fits`. With fewer rows than clusters, the spare centres repeat the first."""
    own_rows = None if settings.limited else find_dominant_rows(problems, problem)
    if own_rows is None:
        may_copy = problems.in_memory and len(fits.inertia) >= PROBLEMS_PER_THREAD
        rows, weights = read_problem(problems, problem, may_copy)
    else:  # a row of weight zero counts as absent
        rows, weights = problems.rows, np.zeros(len(problems.rows))
        weights[own_rows] = 1 if problems.weights is None else problems.weights[own_rows]
    clusters = min(settings.clusters, rows.shape[0])
    init = inits(problem, rows) if clusters == settings.clusters else "k-means++"
    is_dense, shape = isinstance(rows, np.ndarray), (int(problems.layout.lengths[problem]), problems.columns)
    fit_rows = fit_codebook if is_dense and is_codebook(shape, settings) else fit
    with naming_errors(problems.layout.describe(problem)):
        found = fit_rows(rows, settings._replace(clusters=clusters, init=init), weights, callbacks)
    labels = tensor_to_numpy(found.labels)
    problems.layout.put(fits.labels, problem, labels if own_rows is None else labels[own_rows])
    fits.centres[problem, :clusters], fits.centres[problem, clusters:] = found.centres, found.centres[0]
    fits.inertia[problem], fits.mean_distance[problem] = found.inertia, found.mean_distance
    fits.sizes[problem, :clusters] = found.sizes
    fits.iterations[problem], fits.converged[problem] = found.counts["n_iter"], found.converged


def fit_small_problems(problems: Problems, settings: Settings, fits: Fits) -> None:
    small = np.flatnonzero(batches.find_small(problems, settings.clusters, settings.chosen_effort))
    swap_cycles = batches.plan_swap_cycles(problems, settings)
    cycles = swap_cycles + batches.OTHER_PASSES * batches.estimate_pass_cycles(problems, settings.clusters)
    runs = batches.divide_into_batches(problems, settings.clusters, small, cycles)

    def task(number: int, check_cancelled: Callable[[], None]) -> None:
        for _ in batches.fit_batch(problems, runs[number], settings, swap_cycles, fits):
            check_cancelled()

    run_tasks(task, len(runs), settings.n_jobs)


def choose_side_by_side(problems: Problems, chosen: np.ndarray, settings: Settings) -> np.ndarray:
    """Of the chosen problems, those to fit on one thread each. That changes the speed, and no result."""
    cycles = batches.estimate_pass_cycles(problems, settings.clusters)[chosen]
    suited = chosen[(cycles > SIDE_BY_SIDE_CYCLES[0]) & (cycles <= SIDE_BY_SIDE_CYCLES[1])]
    threads, on_cpu = count_threads(settings.n_jobs), problems.in_memory and settings.device in (None, "cpu")
    # "best" has threads of its own, and a user's function may not be safe to call from several.
    is_possible = on_cpu and settings.effort != "best" and not callable(settings.init)
    if not (is_possible and threads > 1 and len(suited) >= PROBLEMS_PER_THREAD * threads):
        return chosen[:0]
    return suited[2 * problems.layout.lengths[suited] <= problems.layout.lengths.sum()]


def order_by_dominance(problems: Problems, chosen: np.ndarray) -> list[int]:
    """Put a dominant group last. It is read among the other groups' rows, whose errors must come first."""
    return sorted(chosen.tolist(), key=lambda problem: find_dominant_rows(problems, problem) is not None)


def fit_problems(problems: Problems, settings: Settings, inits: InitSource) -> Fits:
    """Fit each problem, all with the same seed."""
    count, clusters = len(problems.layout.lengths), settings.clusters
    fits = Fits(
        centres=np.empty((count, clusters, problems.columns), problems.dtype),
        labels=problems.layout.make_labels(),
        inertia=np.full(count, np.inf),
        mean_distance=np.empty(count),
        sizes=np.zeros((count, clusters), np.int64),
        iterations=np.empty(count, np.int64),
        converged=np.empty(count, bool),
    )
    if batches.can_batch(settings):
        fit_small_problems(problems, settings, fits)
    left = np.flatnonzero(fits.inertia == np.inf)
    parallel = choose_side_by_side(problems, left, settings)

    def task(number: int, check_cancelled: Callable[[], None]) -> None:
        watching = Callbacks(on_iteration=lambda *_: check_cancelled())
        fit_problem(problems, int(parallel[number]), settings._replace(n_jobs=1), inits, watching, fits)

    run_tasks(task, len(parallel), settings.n_jobs)
    for problem in order_by_dominance(problems, np.setdiff1d(left, parallel)):
        fit_problem(problems, problem, settings, inits, Callbacks(), fits)
    return fits


def predict_problems(problems: Problems, centres: np.ndarray, metric: str, n_jobs: int | None) -> RowData:
    """Label each problem's rows by its own centres. A problem may have no rows."""
    layout, labels, clusters = problems.layout, problems.layout.make_labels(), centres.shape[1]
    has_rows = layout.lengths > 0
    small = has_rows & batches.find_small(problems, clusters, None) & (metric == "euclidean")
    left, cycles = has_rows & ~small, batches.estimate_pass_cycles(problems, clusters)
    runs = batches.divide_into_batches(problems, clusters, np.flatnonzero(small), cycles)

    def task(number: int, _: Callable[[], None]) -> None:
        left[batches.predict_batch(problems, runs[number], centres[runs[number]], labels)] = True

    run_tasks(task, len(runs), n_jobs)
    for problem in order_by_dominance(problems, np.flatnonzero(left)):
        own_rows = find_dominant_rows(problems, problem)
        rows = layout.take(problems.rows, problem) if own_rows is None else problems.rows
        with naming_errors(layout.describe(problem)):
            found = np.asarray(tensor_to_numpy(Centres(centres[problem], metric, n_jobs).label(rows)))
        layout.put(labels, problem, found if own_rows is None else found[own_rows])
    return labels
