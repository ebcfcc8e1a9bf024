"""Settings that cannot be met, or that do not combine. Each is refused by name, before any work."""

from centroidal.backends.open import list_features
from centroidal.core.arrays import Matrix
from centroidal.core.errors import InputError
from centroidal.core.methods import METHODS, Feature, check_features
from centroidal.core.options import option
from centroidal.fitting.settings import Settings

#: Size limits keep three tables with an entry for each pair of clusters.
MOST_LIMITED_CLUSTERS = 4096
#: Labels and the search's lists are 32-bit.
MOST_CLUSTERS, MOST_COLUMNS = 2**24, 2**31 - 2**16


def check_shape(matrix: Matrix, clusters: int) -> None:
    rows, columns = matrix.shape
    if rows < clusters:
        raise InputError(f"n_samples={rows} should be >= n_clusters={clusters}. Ask for fewer clusters.")
    for name, count, most in (("columns", columns, MOST_COLUMNS), ("clusters", clusters, MOST_CLUSTERS)):
        if count > most:
            raise InputError(f"A fit takes at most {most:,} {name}, not {count:,}.")


def check_combination(matrix: Matrix, settings: Settings, weighted: bool = False) -> None:
    effort, init = settings.effort, settings.init
    asked: dict[Feature, str | None] = {
        "method": METHODS[settings.method].title,
        "size_limits": "size_min and size_max" if settings.limited else None,
        "callable_init": "a callable init" if callable(init) else None,
        "init": None if callable(init) or isinstance(init, str) else "an array as init",
        **list_features(matrix, settings.device),
        "weights": "sample_weight" if weighted else None,
        "cosine": "metric='cosine'" if settings.metric == "cosine" else None,
        "plain": "effort='plain'" if effort == "plain" else None,
        "search": None if effort in ("auto", "plain") else f"effort={effort!r}",
    }
    check_features(settings.method, asked)
    if settings.limited and settings.clusters > MOST_LIMITED_CLUSTERS:
        raise InputError(f"Size limits take at most {MOST_LIMITED_CLUSTERS:,} clusters. Ask for fewer.")


def size_limits(settings: Settings, rows: int) -> tuple[int, int]:
    clusters, smallest = settings.clusters, settings.size_min or 0
    largest = rows if settings.size_max is None else settings.size_max
    need = f"{rows:,} rows in {clusters:,} clusters need"
    if clusters * smallest > rows:
        raise InputError(f"{option('size_min')} is too large: {need} at most {rows // clusters:,}.")
    if clusters * largest < rows:
        raise InputError(f"{option('size_max')} is too small: {need} at least {-(-rows // clusters):,}.")
    return smallest, min(largest, rows)
