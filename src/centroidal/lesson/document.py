"""Records a lesson, and writes it in the form that the file's name asks for."""

from pathlib import Path

from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write, check_outputs
from centroidal.lesson.subjects import Subject
from centroidal.lesson.texts import Texts
from centroidal.plotting.palette import COLOURS

#: Each cluster needs a colour of its own, and the page stores a label as one digit.
FEWEST_CLUSTERS, MOST_CLUSTERS = 2, min(len(COLOURS), 10)
SUFFIXES = (".html", ".htm", ".gif")


def check_request(out: Path, data: str | None, k: int) -> None:
    """Refuse what cannot be done, before the table is read."""
    check_outputs([out], [data])
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write a lesson to {out}. End the name in .html or .gif.")
    if not FEWEST_CLUSTERS <= k <= MOST_CLUSTERS:
        raise InputError(f"A lesson shows {FEWEST_CLUSTERS} to {MOST_CLUSTERS} clusters, not {k}. Change -k.")


def write_lesson(out: Path, subjects: list[Subject], k: int, seed: int, texts: Texts) -> None:
    """A page holds every subject; an animation, only the first."""
    from centroidal.lesson.recording import record

    with atomic_write(out) as file:
        if out.suffix.lower() == ".gif":
            from centroidal.lesson.animation import write_animation

            write_animation(file, record(subjects[0], k, seed, texts), texts)
        else:
            from centroidal.lesson.page import render_page

            page = render_page([record(subject, k, seed, texts) for subject in subjects], texts)
            file.write(page.encode("utf-8", "replace"))  # a file's name need not be valid Unicode
