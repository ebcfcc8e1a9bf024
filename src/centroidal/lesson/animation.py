"""The lesson as a GIF: the three runs of one scene, one after another."""

import textwrap
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from centroidal.io.images import indexed_image
from centroidal.lesson.canvas import HEIGHT, HIGHLIGHT, WIDTH
from centroidal.lesson.recording import LessonFrame, RecordedRun, Scene
from centroidal.lesson.texts import Texts
from centroidal.plotting.palette import INK, MUTED, RULE, colour_of, marker_of
from centroidal.quantization.colours import quantize

#: 880 by 460 pixels: the width of a README.
INCHES, DOTS_PER_INCH = (8.8, 4.6), 100
#: A longer run skips from here to its last frame, which bounds the file and the wait.
MOST_FRAMES = 20
FRAME_MILLISECONDS, LAST_FRAME_MILLISECONDS = 1000, 2800
#: Enough for smooth edges. All frames share them, so that each stores only what changed.
GIF_COLOURS = 96
#: Where the column of text starts, as a share of the width, and how many characters fit it.
SIDE, CAPTION_CHARACTERS, ABOUT_CHARACTERS = 0.61, 46, 96


def write_animation(file: BinaryIO, scene: Scene, texts: Texts) -> None:
    pictures, durations = zip(*_pictures(scene, texts), strict=True)
    reduced = quantize(np.concatenate(pictures), GIF_COLOURS)
    first, *rest = (indexed_image(part, reduced.palette) for part in np.split(reduced.indices, len(pictures)))
    first.save(file, "GIF", save_all=True, append_images=rest, duration=list(durations), loop=0)


def _pictures(scene: Scene, texts: Texts) -> Iterator[tuple[np.ndarray, int]]:
    for run in scene.runs:
        last = len(run.frames) - 1
        for index in range(min(last, MOST_FRAMES - 1)):
            yield _picture(scene, run, index, texts), FRAME_MILLISECONDS
        yield _picture(scene, run, last, texts), LAST_FRAME_MILLISECONDS


def _picture(scene: Scene, run: RecordedRun, index: int, texts: Texts) -> np.ndarray:
    figure = Figure(INCHES, DOTS_PER_INCH, facecolor="white")
    canvas, plot = FigureCanvasAgg(figure), _box(figure, 0.015, 0.13, 0.575, 0.825)
    _draw_rows(plot, scene.points, run.frames[index])
    _write(figure, 0.583, 0.17, scene.subject.axes[0], 8, color=MUTED, ha="right")
    _write(figure, 0.022, 0.945, scene.subject.axes[1], 8, color=MUTED)
    _draw_centres(plot, run.frames[: index + 1])
    _write(figure, 0.015, 0.115, textwrap.fill(scene.subject.about, ABOUT_CHARACTERS), 7.5, color=MUTED)
    _write_story(figure, run, index, texts)
    for left, name, cost in ((SIDE, "squares", "inertia"), (SIDE + 0.195, "mean", "mean_distance")):
        values = [getattr(frame.step, cost) for frame in run.frames[1:]]
        _draw_curve(_box(figure, left, 0.04, 0.18, 0.2), values, index)
        _write(figure, left, 0.345, texts.say(f"page.{name}"), 9, color=MUTED)
        _write(figure, left, 0.3, texts.number(values[index - 1]) if index else "–", 11, weight="bold")
    canvas.draw()
    return np.array(canvas.buffer_rgba())


def _box(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    axes = figure.add_axes((left, bottom, width, height), xticks=[], yticks=[])
    axes.spines[:].set_color(RULE)
    return axes


def _write(figure: Figure, x: float, top: float, text: str, size: float, **style: object) -> None:
    figure.text(x, top, text, {"color": INK, "size": size, "va": "top", **style}, parse_math=False)


def _write_story(figure: Figure, run: RecordedRun, index: int, texts: Texts) -> None:
    frame = run.frames[index]
    comparison = f": {run.comparison}" if index == len(run.frames) - 1 else ""
    _write(figure, SIDE, 0.955, run.name + comparison, 9.5, color=MUTED)
    _write(figure, SIDE, 0.9, frame.title, 14, weight="bold")
    _write(figure, SIDE, 0.825, textwrap.fill(frame.caption, CAPTION_CHARACTERS), 9.5)
    for number, line in enumerate(texts.words["code"]):
        box = {"facecolor": HIGHLIGHT, "edgecolor": INK, "linewidth": 0.6} if number == frame.line else None
        _write(figure, SIDE + 0.005, 0.655 - 0.068 * number, line, 8.3, family="monospace", bbox=box)


def _draw_rows(plot: Axes, points: np.ndarray, frame: LessonFrame) -> None:
    plot.set(xlim=(0, WIDTH), ylim=(HEIGHT, 0), aspect="equal")
    if frame.step is None:
        plot.scatter(points[:, 0], points[:, 1], s=18, color=MUTED, alpha=0.7, linewidths=0)
        return
    for cluster, region in enumerate(frame.regions):
        colour, (x, y) = colour_of(cluster), points[frame.step.labels == cluster].T
        plot.fill(*region.T, color=colour, alpha=0.13, linewidth=1)
        plot.scatter(x, y, s=20, color=colour, marker=marker_of(cluster), linewidths=0, zorder=2)
    x, y = points[frame.switched].T
    plot.scatter(x, y, s=70, facecolors="none", edgecolors=INK, zorder=2)


def _draw_centres(plot: Axes, past: list[LessonFrame]) -> None:
    for cluster, trail in enumerate(np.stack([frame.centres for frame in past], axis=1)):
        colour, (x, y) = colour_of(cluster), trail[-1]
        plot.plot(*trail.T, "o--", color=INK, linewidth=1, markersize=3.5, markerfacecolor=colour)
        plot.scatter(x, y, s=230, color="white", edgecolors=colour, linewidths=2.5, zorder=4)
        plot.text(x, y + 1, str(cluster + 1), size=9, weight="bold", ha="center", va="center", zorder=5)


def _draw_curve(axes: Axes, values: list[float], reached: int) -> None:
    axes.margins(0.08, 0.15)
    axes.plot(values, color=RULE)
    axes.plot(values[:reached], ".-", color=INK)
