"""What a lesson is about: points in a plane, from a built-in example or from a user's table."""

from typing import NamedTuple

import numpy as np

from centroidal.core.errors import InputError
from centroidal.lesson.examples import EXAMPLES, example_points
from centroidal.lesson.texts import Texts
from centroidal.plotting.projection import fit_projection, sample_indices
from centroidal.tables.columns.number import NumberColumn
from centroidal.tables.prepare import Prepared

#: More rows than this hide one another, and slow the page down.
MOST_ROWS = 1000


class Subject(NamedTuple):
    name: str
    about: str
    points: np.ndarray  # (rows, 2)
    axes: tuple[str, str] = ("x →", "↑ y")


def built_in(only: str | None, k: int, seed: int, texts: Texts) -> list[Subject]:
    if only is not None and only not in EXAMPLES:
        raise InputError(f"There is no example {only!r}. Choose from {', '.join(EXAMPLES)}.")
    return [
        Subject(texts.say(f"names.{name}"), texts.say(f"about.{name}"), example_points(name, k, seed))
        for name in ([only] if only else EXAMPLES)
    ]


def from_table(name: str, prepared: Prepared, k: int, seed: int, texts: Texts) -> Subject:
    """The engine runs on the projected points, so that the regions drawn are the true ones."""
    total, columns = prepared.features.shape
    rows = prepared.features[sample_indices(total, MOST_ROWS, seed)]
    projection = fit_projection(rows, seed)
    points = projection.apply(rows)
    if (distinct := len(np.unique(points, axis=0))) < k:
        raise InputError(f"{name} gives {distinct} different points, too few for {k} clusters. Lower -k.")
    about = [texts.say("data.sampled" if total > len(rows) else "data.own", rows=len(rows), total=total)]
    if any(isinstance(column, NumberColumn) and column.scale != 1 for column in prepared.plan.used):
        about.append(texts.say("data.scaled"))
    if columns > 2:
        about.append(texts.say("data.projected", columns=columns, share=round(100 * projection.shares.sum())))
        axes = [texts.say("data.axis", number=number) for number in (1, 2)]
    else:
        axes = [*prepared.plan.feature_names, ""]
    return Subject(name, " ".join(about), points, (f"{axes[0]} →", axes[1] and f"↑ {axes[1]}"))
