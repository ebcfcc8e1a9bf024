"""Notices new rows that are unlike those a model was fitted on, as when grams become kilograms."""

import numpy as np

from centroidal.model_file import Model
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.columns.plan import ColumnPlan
from centroidal.tables.prepare import Prepared

#: The usual rows and values are those within these quantiles, so that a few outliers do not widen them.
USUAL = (0.01, 0.99)
#: A row is far at this many times the usual rows' largest distance, or, failing that, their mean distance.
FAR_BEYOND_USUAL, FAR_BEYOND_MEAN = 1.5, 4.0
#: Any table has some outliers. It takes this share of far rows to suggest an error.
FAR_SHARE = 0.1
#: Fewer rows than this say little about their column, and more than this say no more.
FEWEST_ROWS, SAMPLE_ROWS = 5, 20_000


def far_distance(distances: np.ndarray) -> float:
    return FAR_BEYOND_USUAL * float(np.quantile(distances, USUAL[1]))


def usual_ranges(features: np.ndarray) -> np.ndarray:
    """The ends of each feature's usual range, with the shape (2, features)."""
    sample = _thinned(features)
    return np.stack(
        [np.quantile(sample, USUAL[0], 0, method="lower"), np.quantile(sample, USUAL[1], 0, method="higher")]
    )


def _thinned(features: np.ndarray) -> np.ndarray:
    return features[:: len(features) // SAMPLE_ROWS + 1]


def drift_warnings(model: Model, prepared: Prepared, distances: np.ndarray) -> list[str]:
    """Any test can fire alone: a skewed column in a larger unit moves its rows toward the centres."""
    rows = len(prepared.mask)
    wild = [
        f"Column {name!r} is far outside its training range in {count:,} of {rows:,} rows, "
        "which were placed without it. Check its units, or fit again."
        for name, count in prepared.wild.items()
        if count >= FAR_SHARE * rows
    ]
    return wild + _far_rows(model, distances) + _moved_columns(model, prepared.plan, prepared.features)


def _far_rows(model: Model, distances: np.ndarray) -> list[str]:
    limit = model.results.get("far_distance") or FAR_BEYOND_MEAN * model.results.get("mean_distance", 0)
    far = int((distances > limit).sum())
    if not limit or far < FAR_SHARE * len(distances):
        return []
    return [
        f"{far:,} of {len(distances):,} rows lie far from the training data, over {limit:.3g} from their "
        "centres. Check their units, or fit again."
    ]


def _moved_columns(model: Model, plan: ColumnPlan, features: np.ndarray) -> list[str]:
    if "ranges" not in model.arrays or len(features) < FEWEST_ROWS:
        return []
    sample, warnings = _thinned(features), []
    for column, span in plan.spans():
        if not isinstance(column, NumberColumn):
            continue
        (low, high), median = model.arrays["ranges"][:, span.start], np.median(sample[:, span.start])
        if not low <= median <= high:
            low, high = column.format(column.to_original(np.array([low, high])))
            (median,) = column.format(column.to_original(np.array([median])))
            warnings.append(
                f"Column {column.name!r} is typically {median} here, but ran from {low} to "
                f"{high} in the training data. Check its units."
            )
    return warnings
