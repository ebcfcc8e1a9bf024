"""Settings that cannot be met, or that do not combine. Each is refused by name, before any work."""

from typing import Any

from centroidal.backends.devices import wants_gpu
from centroidal.backends.memory import is_distributed, is_sparse
from centroidal.core.errors import InputError
from centroidal.fitting.settings import Settings

#: Size limits keep three tables with an entry for each pair of clusters.
MOST_LIMITED_CLUSTERS = 4096
#: Labels and the search's lists are 32-bit.
MOST_CLUSTERS = 2**24
MOST_ROWS = MOST_COLUMNS = 2**31 - 2**16


def check_shape(matrix: Any, clusters: int) -> None:
    rows, columns = matrix.shape
    if rows < clusters:
        raise InputError(f"n_samples={rows} should be >= n_clusters={clusters}. Ask for fewer clusters.")
    for name, count, most in (
        ("rows", rows, MOST_ROWS),
        ("columns", columns, MOST_COLUMNS),
        ("clusters", clusters, MOST_CLUSTERS),
    ):
        if count > most and not (name == "rows" and is_distributed(matrix)):
            raise InputError(f"A fit in memory takes at most {most:,} {name}, not {count:,}.")


def check_combination(matrix: Any, settings: Settings, weighted: bool) -> None:
    sparse, limits = is_sparse(matrix), "size_min and size_max"
    gpu = wants_gpu(matrix, settings.device)
    clashes = [
        (gpu and sparse, "a GPU", "sparse input"),
        (gpu and is_distributed(matrix), "a GPU", "Dask input"),
        (gpu and settings.limited, "a GPU", limits),
        (gpu and settings.medians, "a GPU", "k-medians"),
        (settings.limited and sparse, limits, "sparse input"),
        (settings.limited and is_distributed(matrix), limits, "Dask input"),
        (settings.medians and is_distributed(matrix), "k-medians", "Dask input"),
        (callable(settings.init) and is_distributed(matrix), "a callable init", "Dask input"),
        (settings.limited and weighted, limits, "sample_weight"),
        (settings.limited and settings.medians, limits, "k-medians"),
        (
            settings.limited and settings.clusters > MOST_LIMITED_CLUSTERS,
            limits,
            f"over {MOST_LIMITED_CLUSTERS:,} clusters",
        ),
        (settings.medians and sparse, "k-medians", "sparse input"),
        (settings.medians and settings.metric != "euclidean", "k-medians", f"metric={settings.metric!r}"),
        (settings.medians and settings.chosen_effort != "plain", "k-medians", f"effort={settings.effort!r}"),
    ]
    for clash, first, second in clashes:
        if clash:
            raise InputError(f"Cannot combine {first} with {second}. Leave out one of them.")


def refuse_elsewhere(matrix: Any, method: str, device: str | None = None) -> None:
    """For a method that needs its rows in the host's memory."""
    if place := "Dask input" if is_distributed(matrix) else "a GPU" if wants_gpu(matrix, device) else None:
        raise InputError(
            f"Cannot combine {method} with {place}. Use KMeans, whose effort='fast' also works from a sample."
        )


def size_limits(settings: Settings, rows: int) -> tuple[int, int]:
    clusters, smallest = settings.clusters, settings.size_min or 0
    largest = rows if settings.size_max is None else settings.size_max
    if clusters * smallest > rows:
        raise InputError(
            f"size_min is too large: {clusters:,} clusters × {smallest:,} = {clusters * smallest:,} rows, "
            f"but there are {rows:,}. It can be at most {rows // clusters:,}."
        )
    if clusters * largest < rows:
        raise InputError(
            f"size_max is too small: {clusters:,} clusters × {largest:,} = {clusters * largest:,} rows, "
            f"but there are {rows:,}. It must be at least {-(-rows // clusters):,}."
        )
    return smallest, min(largest, rows)
