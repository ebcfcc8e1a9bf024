"""Runs the engine from three starts, and turns each half-step into a frame with its caption."""

from typing import NamedTuple

import numpy as np

from centroidal.core.methods import Effort, NamedInit
from centroidal.estimators.steps import Step, steps
from centroidal.lesson.canvas import Canvas, regions
from centroidal.lesson.subjects import Subject
from centroidal.lesson.texts import Texts

#: Random starts tried, to find a poor one.
TRIES = 20
#: Bounds the size of the page. Runs on a thousand points rarely take half as many.
MOST_ITERATIONS = 100
#: Costs that differ by a smaller share than this differ only by rounding.
ROUNDING = 1e-9
#: The lines of the pseudo-code.
START, REPEAT, ASSIGN, UPDATE = range(4)


class LessonFrame(NamedTuple):
    line: int  # of the pseudo-code
    title: str
    caption: str
    centres: np.ndarray  # on the canvas
    regions: list[np.ndarray]  # those that gave the labels: an update leaves them until the next assignment
    switched: np.ndarray  # the numbers of the rows
    step: Step | None = None  # None before the first assignment
    rose: bool = False  # whether the mean distance went up while the sum of squares fell


class RecordedRun(NamedTuple):
    name: str
    about: str
    comparison: str  # its last sum of squares, against the other runs'
    frames: list[LessonFrame]


class Scene(NamedTuple):
    subject: Subject
    points: np.ndarray  # on the canvas
    runs: list[RecordedRun]


def three_runs(points: np.ndarray, k: int, seed: int) -> dict[str, list[Step]]:
    def run(init: NamedInit, seed: int, effort: Effort = "plain") -> list[Step]:
        return list(steps(points, k, init, seed, effort=effort, max_iter=MOST_ITERATIONS))

    tries = (run("random", seed + attempt) for attempt in range(TRIES))
    return {
        "random": max(tries, key=lambda tried: (tried[-1].inertia, len(tried))),
        "plus": run("k-means++", seed),
        "search": run("k-means++", seed, "auto"),
    }


def record(subject: Subject, k: int, seed: int, texts: Texts) -> Scene:
    canvas, found = Canvas.around(subject.points), three_runs(subject.points, k, seed)
    lowest = min(run[-1].inertia for run in found.values())
    runs = []
    for start, run in found.items():
        name, about = texts.say(f"names.{start}"), texts.say(f"about.{start}", tries=TRIES)
        comparison = _compare_cost(run[-1].inertia, lowest, texts)
        runs.append(RecordedRun(name, about, comparison, _frames(start, run, canvas, texts)))
    return Scene(subject, canvas.place(subject.points), runs)


def _compare_cost(inertia: float, lowest: float, texts: Texts) -> str:
    if inertia <= lowest * (1 + ROUNDING):
        return texts.say("steps.lowest")
    percent = 100 * (inertia / lowest - 1) if lowest else np.inf
    return texts.say("steps.above", percent=float(f"{percent:.3g}"))


def _frames(start: str, run: list[Step], canvas: Canvas, texts: Texts) -> list[LessonFrame]:
    centres = canvas.place(run[0].centers)
    caption = texts.say(f"steps.{start}", k=len(centres))
    frames = [LessonFrame(START, texts.say("steps.start_title"), caption, centres, [], np.arange(0))]
    for before, step in zip([run[0], *run], run, strict=False):
        centres = canvas.place(step.centers)
        rose = step.mean_distance > before.mean_distance * (1 + ROUNDING) and step.inertia < before.inertia
        sentences = [_event(step), "rose"] if rose else [_event(step)]
        if step is run[-1] and not step.converged:
            sentences.append("cut")
        line = REPEAT if step.converged else ASSIGN if step.kind == "assign" else UPDATE
        title = texts.say(f"steps.{'done' if step.converged else step.kind}_title", iteration=step.round)
        caption = " ".join(texts.say(f"steps.{key}", moved=step.moved) for key in sentences)
        outlines = regions(centres) if step.kind == "assign" else frames[-1].regions
        switched = np.flatnonzero(step.labels != before.labels)
        frames.append(LessonFrame(line, title, caption, centres, outlines, switched, step, rose))
    return frames


def _event(step: Step) -> str:
    """The key of the sentence that says what the step did."""
    if step.kind == "assign":
        return "first" if step.round == 1 else {0: "none", 1: "one"}.get(step.moved, "many")
    if step.converged:
        return "done"
    return "update" if len(np.unique(step.labels)) == len(step.centers) else "refill"
