"""Keeps the best centres of an unfinished fit in a file beside its model, so that it can go on from them."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.lloyd import Iteration
from centroidal.io.atomic import check_outputs
from centroidal.model_file import Model, load_model, save_model

#: Saves are at least this far apart, and take at most this share of the time.
CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 2.0, 0.02
#: A checkpoint takes the first of this many names that is free.
NAMES_TRIED = 9


def checkpoint_names(model: Path) -> list[Path]:
    """For model.npz: model.checkpoint.npz, model.checkpoint-2.npz, and so on."""
    tags = ["checkpoint", *(f"checkpoint-{number}" for number in range(2, NAMES_TRIED + 1))]
    return [model.with_name(f"{model.stem}.{tag}{model.suffix}") for tag in tags]


def is_checkpoint(path: Path) -> bool:
    """Whether a file says that it is one. No other is ever replaced or removed."""
    try:
        return path.is_file() and bool(load_model(path).results.get("checkpoint"))
    except (InputError, OSError):
        return False


def free_name(model: Path, protected: Sequence[Path | None]) -> Path | None:
    """None if the model goes to a pipe or a device, or nothing can be written beside it."""
    if model.exists() and not model.is_file():
        return None
    for path in checkpoint_names(model):
        with contextlib.suppress(InputError):
            check_outputs([path], [model, *protected])
            if not path.exists() or is_checkpoint(path):
                return path
    return None


class Checkpoint:
    """Follows the iterations of all of a fit's starts, and saves the centres of the best now and then."""

    def __init__(self, model: Path, protected: Sequence[Path | None]) -> None:
        """`protected` are the fit's inputs and its other outputs."""
        self.model, self.path, self.saved = model, free_name(model, protected), False
        self.latest: Iteration | None = None
        self.best: np.ndarray | None = None
        self.best_cost = math.inf

    def begin(self, cost: Callable[[Iteration], float], as_model: Callable[[np.ndarray], Model]) -> None:
        """`cost` is that of an iteration's updated centres, by the measure that chooses among the starts."""
        self.cost, self.as_model, self.due = cost, as_model, time.monotonic() + CHECKPOINT_SECONDS

    def offer(self, number: int, latest: Iteration) -> None:
        """Take in an iteration. Costs fall until a start ends or converges, so only those are compared."""
        if self.latest is not None and (number == 0 or self.latest.converged):
            self.keep_if_best(self.latest)
        self.latest = latest
        if (began := time.monotonic()) >= self.due:
            self.save()
            ended = time.monotonic()
            self.due = ended + max(CHECKPOINT_SECONDS, (ended - began) / CHECKPOINT_SHARE)

    def keep_if_best(self, candidate: Iteration) -> None:
        if (cost := self.cost(candidate)) < self.best_cost:
            self.best, self.best_cost = candidate.updated.copy(), cost

    def save(self) -> Path | None:
        """Returns the file, if this fit has one. A failure to write it does not end the fit."""
        if self.path is None or self.latest is None:
            return None
        with contextlib.suppress(InputError):
            if self.best is not None:
                self.keep_if_best(self.latest)
            model = self.as_model(self.latest.updated if self.best is None else self.best)
            save_model(self.path, replace(model, results=model.results | {"checkpoint": True}))
            self.saved = True
        return self.path if self.saved else None

    def remove(self) -> None:
        """Once the model is saved, this fit's checkpoint goes, and so do those of earlier tries at it."""
        self.latest = None
        for path in filter(is_checkpoint, checkpoint_names(self.model)):
            with contextlib.suppress(OSError):
                path.unlink()
