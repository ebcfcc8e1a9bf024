"""The lesson as one HTML file, which needs nothing else."""

from importlib.resources import files

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from centroidal.lesson.canvas import HEIGHT, HIGHLIGHT, WIDTH
from centroidal.lesson.recording import LessonFrame, Scene
from centroidal.lesson.texts import Texts
from centroidal.plotting import palette

#: The width of a row's marker, on the canvas.
MARKER_SIZE = 10


def render_page(scenes: list[Scene], texts: Texts) -> str:
    def asset(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(asset("page.html"))
    return template.render(
        words=texts.words,
        scenes=scenes,
        palette=palette,
        highlight=HIGHLIGHT,
        width=WIDTH,
        height=HEIGHT,
        recording={
            "colours": palette.COLOURS,
            "markers": [_outline(palette.marker_of(cluster)) for cluster in range(len(palette.COLOURS))],
            "scenes": [_scene(scene, texts) for scene in scenes],
        },
        style=asset("page.css"),
        script=asset("page.js"),
    )


def _outline(marker: str) -> str:
    style = MarkerStyle(marker)
    shape = style.get_transform() + Affine2D().scale(MARKER_SIZE, -MARKER_SIZE)
    return _corners(np.asarray(style.get_path().to_polygons(shape)[0]))


def _corners(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _scene(scene: Scene, texts: Texts) -> dict[str, object]:
    return {
        "about": scene.subject.about,
        "axes": scene.subject.axes,
        "points": scene.points.round(1).tolist(),
        "runs": [
            {"comparison": run.comparison, "frames": [_frame(frame, texts) for frame in run.frames]}
            for run in scene.runs
        ],
    }


def _frame(frame: LessonFrame, texts: Texts) -> dict[str, object]:
    step = frame.step
    costs = {"squares": step.inertia, "mean": step.mean_distance} if step else {}
    return {
        "line": frame.line,
        "title": frame.title,
        "caption": frame.caption,
        "centres": frame.centres.round(1).tolist(),
        "regions": [_corners(region) for region in frame.regions],
        "labels": "".join(map(str, step.labels)) if step else "",  # one digit a row
        "switched": frame.switched.tolist(),
        "costs": costs,
        "written": {name: texts.number(float(cost)) for name, cost in costs.items()},
        "rose": frame.rose,
    }
