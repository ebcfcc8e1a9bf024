"""The sweep's inputs, and which races are run on each. A case is named "race: input"."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import sweep_races as races
from numpy.random import Generator
from scipy import sparse


def groups(rng: Generator, rows: int, columns: int, dtype: Any = np.float32) -> np.ndarray:
    """Thirty groups of unequal size that overlap, in a space of up to 12 dimensions, plus noise."""
    inner = min(columns, 12)
    members = rng.choice(30, rows, p=rng.dirichlet(np.full(30, 3)))
    points = 1.5 * rng.standard_normal((30, inner))[members] + rng.standard_normal((rows, inner))
    if columns > inner:
        points = points @ rng.standard_normal((inner, columns)) + rng.standard_normal((rows, columns))
    return points.astype(dtype)


def documents(rng: Generator, rows: int, words: int) -> sparse.csr_array:
    """Thirty words to a row, with Zipf's frequencies: half are common to all, and half follow a topic."""
    topics = rng.integers(30, size=(rows, 1)) * (words // 30) * rng.integers(2, size=(rows, 30))
    places = np.repeat(np.arange(rows), 30), ((rng.zipf(1.3, (rows, 30)) + topics) % words).ravel()
    counts = sparse.csr_array((np.ones(30 * rows), np.array(places, np.int32)), (rows, words))
    return counts.sqrt()


def ordered(rows: np.ndarray) -> np.ndarray:
    return rows[np.argsort(rows[:, 0])]


#: The rows, and k.
INPUTS: dict[str, tuple[Callable[[Generator], Any], int]] = {
    "tiny": (lambda rng: groups(rng, 150, 4, float), 3),
    "small": (lambda rng: groups(rng, 2000, 20, float), 10),
    "large": (lambda rng: groups(rng, 300_000, 24), 50),
    "medium": (lambda rng: groups(rng, 50_000, 20, float), 20),
    "k=1": (lambda rng: groups(rng, 300_000, 20), 1),
    "k=2": (lambda rng: groups(rng, 300_000, 20), 2),
    "k=50,000": (lambda rng: groups(rng, 100_000, 4), 50_000),
    "k near n": (lambda rng: groups(rng, 1500, 10), 1400),
    "d=1": (lambda rng: groups(rng, 200_000, 1, float), 12),
    "d=7": (lambda rng: groups(rng, 100_000, 7, float), 25),
    "d=33": (lambda rng: groups(rng, 60_000, 33), 100),
    "d=4,096": (lambda rng: groups(rng, 4000, 4096), 12),
    "sorted": (lambda rng: ordered(groups(rng, 100_000, 5)), 40),
    "duplicates": (lambda rng: groups(rng, 2000, 9)[rng.zipf(1.3, 150_000) % 2000], 40),
    "heavy tails": (lambda rng: rng.standard_t(1.5, (100_000, 10)), 40),
    "uint8": (lambda rng: (128 + 6 * groups(rng, 50_000, 96)).clip(0, 255).astype(np.uint8), 20),
    "float16": (lambda rng: groups(rng, 50_000, 96, np.float16), 20),
    "Fortran": (lambda rng: np.asfortranarray(groups(rng, 80_000, 40)), 20),
    "frame": (lambda rng: races.as_frame(groups(rng, 80_000, 14, float)).astype({"x0": int}), 20),
    "sparse": (lambda rng: documents(rng, 20_000, 30_000), 30),
    "wide": (lambda rng: groups(rng, 2000, 1000), 20),
}
SHAPES = ["tiny", "small", "large", "k=1", "k=2", "k near n", "d=1", "d=7", "d=33", "d=4,096"]
AWKWARD = ["sorted", "duplicates", "heavy tails"]
TYPES = ["uint8", "float16", "Fortran", "frame"]

#: Each race, and its inputs. At k=50,000, a peer's k-means++ or its default rounds would take minutes.
PLAN: list[tuple[str, Callable[[races.Task], races.Race], list[str]]] = [
    ("defaults", races.defaults, [*SHAPES, *AWKWARD, *TYPES, "sparse"]),
    ("defaults, only 1 round", races.defaults_cut_short, ["k=50,000"]),
    ("rounds", races.rounds, [*SHAPES, *AWKWARD, *TYPES, "sparse"]),
    ("rounds, only 2", partial(races.rounds, count=2), ["k=50,000"]),
    ("fast", races.fast, [*SHAPES, *AWKWARD, "uint8"]),
    ("fast, only 2 rounds", partial(races.fast, count=2), ["k=50,000"]),
    ("weighted defaults", races.weighted_defaults, ["d=7"]),
    ("weighted rounds", partial(races.rounds, weighted=True), ["d=7"]),
    ("cosine", races.cosine, ["small", "d=33", "sparse"]),
    ("cosine fast", partial(races.cosine, effort="fast"), ["d=33"]),
    ("predict", races.apply, [*SHAPES, "heavy tails", *TYPES, "sparse"]),
    ("predict 10,000 rows", partial(races.apply, count=10_000), ["k=50,000"]),
    ("predict 32 rows", partial(races.apply, count=32), ["d=33", "d=4,096", "k=50,000"]),
    ("predict 1 row", partial(races.apply, count=1), ["tiny", "d=4,096", "k=50,000", "frame", "sparse"]),
    ("transform", partial(races.apply, method="transform"), ["tiny", "large", "d=4,096", "sparse"]),
    ("score", partial(races.apply, method="score"), ["tiny", "large", "d=4,096", "sparse"]),
    ("mini-batch", partial(races.defaults, kind="MiniBatchKMeans"), ["tiny", "large", "wide", "sparse"]),
    ("partial_fit 16 rows", partial(races.partial_fit, size=16), ["small"]),
    ("partial_fit 1,024 rows", partial(races.partial_fit, size=1024), ["d=33", "sorted"]),
    ("bisecting", partial(races.defaults, kind="BisectingKMeans"), ["tiny", "large", "wide", "sparse"]),
    ("bisecting predict", races.bisecting_predict, ["large"]),
    ("bisecting predict 1 row", partial(races.bisecting_predict, count=1), ["small"]),
    ("k_means", races.k_means, ["tiny", "d=7"]),
    ("kmeans_plusplus", races.kmeans_plusplus, ["tiny", "large", "wide", "sparse"]),
    ("choose_k", races.choose_k, ["tiny", "small", "medium", "wide"]),
    ("file .npy fit", partial(races.from_file, suffix=".npy"), ["tiny", "large"]),
    ("file Parquet fit", partial(races.from_file, suffix=".parquet"), ["tiny", "large"]),
    ("file Parquet predict", partial(races.from_file, suffix=".parquet", method="predict"), ["large"]),
    ("command fit", partial(races.command, verb="fit"), ["tiny", "medium"]),
    ("command predict", partial(races.command, verb="predict"), ["tiny", "medium"]),
    ("Dask fit", races.from_dask, ["small", "large"]),
    ("Dask predict", partial(races.from_dask, method="predict"), ["large"]),
]


def prepare(
    race: Callable[[races.Task], races.Race], source: str, seed: int, cleanup: ExitStack
) -> races.Race:
    make, k = INPUTS[source]
    return race(races.Task(make(np.random.default_rng(seed)), k, seed, cleanup))


CASES = {
    f"{name}: {source}": partial(prepare, race, source) for name, race, sources in PLAN for source in sources
}
