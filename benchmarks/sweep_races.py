"""The sweep's races: the same work, written once for centroidal and once for each peer.

Every fit ends with a label for each row. faiss's time includes its conversion of the rows to float32.
"""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
import pandas as pd
import sklearn.cluster
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.preprocessing import normalize, scale

import centroidal

OURS, SKLEARN = "centroidal", "scikit-learn"
LIBRARIES = {OURS: centroidal, SKLEARN: sklearn.cluster}
Job = Callable[[], Any]
#: Centres, and labels unless each row is to be charged to its nearest centre.
Fit = tuple[np.ndarray, np.ndarray | None]


class Task(NamedTuple):
    rows: Any
    k: int
    seed: int
    cleanup: ExitStack  # closed when the race is over


class Race(NamedTuple):
    jobs: dict[str, Job]
    cost: Callable[[Any], float] | None = None  # of what a job returns


def true_cost(rows: Any, fit: Fit, weights: Any = None) -> float:
    rows = rows.astype(float) if sparse.issparse(rows) else np.asarray(rows, float)
    centres = np.asarray(fit[0], float)
    labels = pairwise_distances_argmin(rows, centres) if fit[1] is None else fit[1]
    if sparse.issparse(rows):
        products = (rows @ centres.T)[np.arange(len(labels)), labels]
        squares = rows.power(2).sum(axis=1) - 2 * products + np.square(centres).sum(axis=1)[labels]
    else:
        squares = np.square(rows - centres[labels]).sum(axis=1)
    return float(squares.sum() if weights is None else squares @ weights)


def fits(task: Task, jobs: dict[str, Job], weights: Any = None) -> Race:
    return Race(jobs, functools.partial(true_cost, task.rows, weights=weights))


def each_library(job: Callable[[Any], Any]) -> dict[str, Job]:
    return {name: functools.partial(job, library) for name, library in LIBRARIES.items()}


def float32(rows: Any) -> np.ndarray:
    return np.ascontiguousarray(rows, np.float32)


def distinct_rows(task: Task) -> np.ndarray:
    rng, count = np.random.default_rng(task.seed), task.rows.shape[0]
    chosen = rng.permutation(count)[: 20 * task.k]
    rows = task.rows[chosen].toarray() if sparse.issparse(task.rows) else np.asarray(task.rows)[chosen]
    start = list({row.tobytes(): row for row in rows}.values())[: task.k]
    return np.array(start, np.float32 if rows.dtype == np.float32 else float)


def fit(library: Any, task: Task, rows: Any, kind: str = "KMeans", weights: Any = None, **more: Any) -> Fit:
    model = getattr(library, kind)(task.k, random_state=task.seed, **more).fit(rows, sample_weight=weights)
    return model.cluster_centers_, np.asarray(model.labels_)


def faiss_fit(task: Task, rows: Any, start: Any = None, weights: Any = None, **more: Any) -> Fit:
    rows = float32(rows)
    model = faiss.Kmeans(rows.shape[1], task.k, seed=task.seed, min_points_per_centroid=1, **more)
    model.train(rows, weights if weights is None else float32(weights), start)
    return model.centroids, model.assign(rows)[1]


def defaults(task: Task, kind: str = "KMeans") -> Race:
    return fits(task, each_library(lambda library: fit(library, task, task.rows, kind)))


def defaults_cut_short(task: Task) -> Race:
    """One round, for a k at which scikit-learn can only afford to start from random rows."""
    jobs = {
        OURS: lambda: fit(centroidal, task, task.rows, max_iter=1),
        SKLEARN: lambda: fit(sklearn.cluster, task, task.rows, init="random", n_init=1, max_iter=1),
    }
    return fits(task, jobs)


def rounds(task: Task, count: int = 10, weighted: bool = False) -> Race:
    """The same start and the same number of rounds, over all rows."""
    start, size = distinct_rows(task), task.rows.shape[0]
    weights = np.random.default_rng(task.seed).exponential(size=size) if weighted else None
    given = {"weights": weights, "init": start, "n_init": 1, "max_iter": count, "tol": 0}
    jobs = each_library(lambda library: fit(library, task, task.rows, **given))
    if not sparse.issparse(task.rows):
        every_row = {"niter": count, "max_points_per_centroid": size}
        jobs["faiss"] = lambda: faiss_fit(task, task.rows, float32(start), weights, **every_row)
    return fits(task, jobs, weights)


def weighted_defaults(task: Task) -> Race:
    weights = np.random.default_rng(task.seed).exponential(size=len(task.rows))
    return fits(task, each_library(lambda library: fit(library, task, task.rows, weights=weights)), weights)


def fast(task: Task, count: int | None = None) -> Race:
    """Against faiss's defaults. `count` limits the rounds of both."""
    ours, theirs = ({"max_iter": count}, {"niter": count}) if count else ({}, {})
    jobs = {
        OURS: lambda: fit(centroidal, task, task.rows, effort="fast", **ours),
        "faiss": lambda: faiss_fit(task, task.rows, **theirs),
    }
    return fits(task, jobs)


def cosine(task: Task, effort: str = "auto") -> Race:
    """Against normalising first: then scikit-learn, or for the fast effort, faiss's spherical k-means."""
    jobs = {OURS: lambda: fit(centroidal, task, task.rows, metric="cosine", effort=effort)}
    if effort == "fast":
        jobs["faiss"] = lambda: faiss_fit(task, normalize(task.rows), spherical=True)
    else:
        jobs[SKLEARN] = lambda: fit(sklearn.cluster, task, normalize(task.rows))
    return Race(jobs, lambda found: true_cost(normalize(task.rows), (normalize(found[0]), found[1])))


def apply(task: Task, method: str = "predict", count: int | None = None) -> Race:
    """A method of models that have the same centres, on the first `count` rows."""
    centres, rows, jobs = distinct_rows(task), task.rows if count is None else task.rows[:count], {}
    for name, library in LIBRARIES.items():
        model = library.KMeans(1).fit(task.rows[:2])  # a real fit would take long at a large k
        model.n_clusters, model.cluster_centers_ = task.k, centres
        jobs[name] = functools.partial(getattr(model, method), rows)
    if method == "predict" and not sparse.issparse(rows):
        index = faiss.IndexFlatL2(centres.shape[1])
        index.add(float32(centres))
        jobs["faiss"] = lambda: index.search(float32(rows), 1)
    return Race(jobs)


def bisecting_predict(task: Task, count: int | None = None) -> Race:
    models = each_library(lambda library: library.BisectingKMeans(task.k, random_state=task.seed))
    fitted = {name: model().fit(task.rows[:10_000]) for name, model in models.items()}
    return Race({name: functools.partial(model.predict, task.rows[:count]) for name, model in fitted.items()})


def partial_fit(task: Task, size: int) -> Race:
    """Up to 100 batches of `size` rows, after a first that is large enough to start from."""
    first = max(size, 3 * task.k)
    batches = np.split(task.rows, range(first, len(task.rows), size))[:101]

    def job(library: Any) -> Fit:
        model = library.MiniBatchKMeans(task.k, random_state=task.seed)
        for batch in batches:
            model.partial_fit(batch)
        return model.cluster_centers_, None

    return fits(task, each_library(job))


def k_means(task: Task) -> Race:
    return fits(
        task, each_library(lambda library: library.k_means(task.rows, task.k, random_state=task.seed))
    )


def kmeans_plusplus(task: Task) -> Race:
    def job(library: Any) -> Fit:
        return library.kmeans_plusplus(task.rows, task.k, random_state=task.seed)[0], None

    return fits(task, each_library(job))


def choose_k(task: Task) -> Race:
    """From 2 to k, against a loop that fits each and takes its silhouette on up to 5,000 rows."""
    candidates = range(2, task.k + 1)

    def silhouette(k: int) -> float:
        labels = fit(sklearn.cluster, task._replace(k=k), task.rows)[1]
        return silhouette_score(task.rows, labels, sample_size=5000, random_state=task.seed)

    def ours() -> Any:
        return centroidal.choose_k(task.rows, candidates, task.seed).model

    return Race({OURS: ours, SKLEARN: lambda: max(candidates, key=silhouette)})


def folder(task: Task) -> Path:
    return Path(task.cleanup.enter_context(tempfile.TemporaryDirectory()))


def as_frame(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rows).add_prefix("x")


def from_file(task: Task, suffix: str, method: str = "fit") -> Race:
    """Given a path, against reading the file and then scikit-learn."""
    path = folder(task) / f"rows{suffix}"
    if suffix == ".npy":
        np.save(path, task.rows)
    else:
        as_frame(task.rows).to_parquet(path)
    read = np.load if suffix == ".npy" else lambda path: pd.read_parquet(path).to_numpy()
    return from_source(task, path, lambda: read(path), method)


def from_dask(task: Task, method: str = "fit") -> Race:
    """Given rows that two worker processes hold, against collecting them and then scikit-learn."""
    import dask.array
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(n_workers=2, local_directory=folder(task), **options)
    task.cleanup.enter_context(Client(task.cleanup.enter_context(cluster)))
    blocks = dask.array.from_array(task.rows, chunks=(-(-len(task.rows) // 4), -1)).persist()
    centroidal.KMeans(task.k, max_iter=1).fit(blocks)  # new workers have yet to load the kernels
    return from_source(task, blocks, blocks.compute, method)


def from_source(task: Task, source: Any, read: Job, method: str) -> Race:
    if method == "fit":
        jobs = {
            OURS: lambda: fit(centroidal, task, source),
            SKLEARN: lambda: fit(sklearn.cluster, task, read()),
        }
        return fits(task, jobs)
    ours, theirs = (library.KMeans(task.k).fit(distinct_rows(task)) for library in LIBRARIES.values())
    return Race({OURS: lambda: np.asarray(ours.predict(source)), SKLEARN: lambda: theirs.predict(read())})


#: What a user would write in place of the two commands. It takes: fit or predict, k and a seed.
SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

table, (verb, k, seed) = pd.read_csv("rows.csv"), sys.argv[1:]
if verb == "fit":
    model = make_pipeline(StandardScaler(), KMeans(int(k), random_state=int(seed))).fit(table)
    pickle.dump(model, open("model.pickle", "wb"))
else:
    model = pickle.load(open("model.pickle", "rb"))
distances = model.transform(table)
table["cluster"], table["distance"] = distances.argmin(axis=1), distances.min(axis=1)
table.to_csv("theirs.csv", index=False)
"""


def command(task: Task, verb: str) -> Race:
    """Whole processes, from a CSV file to a labelled one."""
    here, k, seed = folder(task), str(task.k), str(task.seed)
    as_frame(task.rows.round(4)).to_csv(here / "rows.csv", index=False)
    flags = {
        "fit": ["rows.csv", "-k", k, "--seed", seed, "--model", "model.npz"],
        "predict": ["model.npz", "rows.csv"],
    }

    def launch(output: str, *arguments: str) -> Path:
        subprocess.run([sys.executable, *arguments], cwd=here, check=True, stdout=subprocess.DEVNULL)
        return here / output

    def jobs(verb: str) -> dict[str, Job]:
        return {
            OURS: lambda: launch("ours.csv", "-m", "centroidal", verb, *flags[verb], "--out", "ours.csv"),
            "script": lambda: launch("theirs.csv", "-c", SCRIPT, verb, k, seed),
        }

    def cost(output: Path) -> float:
        rows, labels = pd.DataFrame(scale(task.rows)), pd.read_csv(output)["cluster"]
        return float(np.square(rows - rows.groupby(labels).transform("mean")).to_numpy().sum())

    if verb == "fit":
        return Race(jobs("fit"), cost)
    for job in jobs("fit").values():
        job()
    return Race(jobs("predict"))
