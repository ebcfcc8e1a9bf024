"""Matplotlib figures of a clustering. None goes through pyplot or changes a global setting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from centroidal.plotting.palette import COLOURS, INK, MUTED, RULE, colour_of, marker_of
from centroidal.plotting.projection import SAMPLE_ROWS, Projection, fit_projection, sample_indices

if TYPE_CHECKING:
    from centroidal.choosing_k.choice import Choice
    from centroidal.tables.columns.plan import ColumnPlan

#: Inches. Small, so that the text is still legible when a phone scales a figure down.
MAP_SIZE, PANEL_SIZE = (5.6, 4.2), (3.3, 2.4)
#: More numbered centres than this would hide the rows.
NUMBERED_CENTRES = 50
#: The smallest clusters get about this many points in the scatter plot, however rare their rows.
LEAST_POINTS = 20
#: Characters of a column's name that fit along an axis.
AXIS_CHARACTERS = 50
#: The field of `Score` for each panel, and its title.
SCORE_TITLES = {"inertia": "Cost", "silhouette": "Silhouette", "variance_ratio": "Variance ratio"}


def plot_map(
    features: ArrayLike,
    labels: np.ndarray,
    centres: np.ndarray,
    *,
    plan: ColumnPlan | None = None,
    metric: str = "euclidean",
    seed: int | None = 0,
) -> Figure:
    """A sample of the rows and the numbered centres, on the first two principal axes.

    One or two columns are drawn as they are: with a `plan`, under their names and in original units.
    """
    features, labels, centres = np.asarray(features), np.asarray(labels), np.asarray(centres, np.float64)
    shown = _sample_rows(labels, seed)
    rows, labels = features[shown].astype(np.float64), labels[shown]
    if metric == "cosine":
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        rows /= np.where(lengths > 0, lengths, 1)
    elif plan is not None and rows.shape[1] <= 2:
        rows, centres = plan.to_original(rows), plan.to_original(centres)
    projection = fit_projection(rows, seed)
    points, centre_points = projection.apply(rows), projection.apply(centres)
    figure = Figure(MAP_SIZE, layout="constrained")
    axes = _style_axes(figure.add_subplot())
    if rows.shape[1] == 1:  # a line would hide how many rows lie where
        points[:, 1] = np.random.default_rng(seed).uniform(-1, 1, len(points))
        axes.set_yticks([])
    _draw_rows(axes, points, labels)
    _draw_centres(axes, centre_points)
    names = _axis_names(projection, plan.feature_names if plan else None)
    for axis, name in zip((axes.xaxis, axes.yaxis), names, strict=False):
        axis.set_label_text(name[:AXIS_CHARACTERS], color=MUTED, parse_math=False, usetex=False)
    return figure


def _sample_rows(labels: np.ndarray, seed: int | None) -> np.ndarray:
    """A uniform sample, and more of the clusters that it nearly misses."""
    shown, sizes = sample_indices(len(labels), seed=seed), np.bincount(labels)
    rare = np.flatnonzero((sizes * len(shown) < LEAST_POINTS * len(labels))[labels])
    rng = np.random.default_rng(seed)
    rare = rare[rng.random(len(rare)) * sizes[labels[rare]] < LEAST_POINTS]
    return np.union1d(shown, rare[sample_indices(len(rare), SAMPLE_ROWS, seed)])


def _draw_rows(axes: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    area = float(np.clip(9000 / len(points), 5, 26))
    styles: dict[tuple[str, str], list[int]] = {}
    for cluster in np.unique(labels):
        styles.setdefault((colour_of(cluster), marker_of(cluster)), []).append(cluster)
    for (colour, marker), clusters in styles.items():
        x, y = points[np.isin(labels, clusters)].T
        axes.scatter(x, y, area, color=colour, marker=marker, alpha=0.7, linewidths=0)


def _draw_centres(axes: Axes, centre_points: np.ndarray) -> None:
    x, y = centre_points.T
    if len(centre_points) > NUMBERED_CENTRES:
        axes.scatter(x, y, 6, color=INK, linewidths=0)
        return
    area, font = (260, 9) if len(centre_points) <= 12 else (130, 6.5)
    edge_colours = [colour_of(cluster) for cluster in range(len(centre_points))]
    axes.scatter(x, y, area, color="white", edgecolors=edge_colours, linewidths=1.8, alpha=0.92)
    for cluster, (x, y) in enumerate(centre_points):
        axes.text(x, y, str(cluster), ha="center", va="center_baseline", size=font, weight="bold", color=INK)


def _axis_names(projection: Projection, names: Sequence[str] | None) -> Sequence[str]:
    columns = len(projection.origin)
    if columns <= 2:
        return names or [f"column {place + 1}" for place in range(columns)]
    shares = enumerate(projection.shares, 1)
    return [f"Principal axis {number} ({share:.0%} of the variance)" for number, share in shares]


def plot_choice(choice: Choice, scores: Sequence[str] = tuple(SCORE_TITLES)) -> Figure:
    """A panel for each named score against k, with the chosen k filled and the runner-up ringed."""
    figure = Figure((PANEL_SIZE[0] * len(scores), PANEL_SIZE[1]), layout="constrained")
    for place, name in enumerate(scores, 1):
        axes = _style_axes(figure.add_subplot(1, len(scores), place))
        values = {k: getattr(score, name) for k, score in choice.scores.items()}
        axes.plot(list(values), list(values.values()), ".-", color=MUTED, linewidth=1.2, markersize=5)
        for k, fill, label in ((choice.k, COLOURS[0], "chosen"), (choice.runner_up, "white", "runner-up")):
            if k in values:
                axes.plot(k, values[k], "o", color=COLOURS[0], mfc=fill, markersize=8, label=label)
        axes.set_title(SCORE_TITLES[name], loc="left", size=10, weight="bold", color=INK)
        axes.set_xlabel("k", color=MUTED)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if name == "inertia":
            axes.set_ylim(bottom=0)
            axes.legend(frameon=False, fontsize=9, labelcolor=MUTED)
    return figure


def _style_axes(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=MUTED, labelsize=9)
    return axes
