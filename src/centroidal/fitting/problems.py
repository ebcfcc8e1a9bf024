"""The three ways in which many problems lie in memory: stacked, listed, or as groups of one matrix's rows.

A layout reads any data that has an entry for each row: the rows themselves, their weights, or their labels.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from centroidal.core.arrays import Matrix
from centroidal.core.errors import InputError

#: An entry for each row of each problem: an array or, for `Listed`, a list of arrays.
RowData: TypeAlias = Any


class Layout(ABC):
    def __init__(self, lengths: np.ndarray) -> None:
        self.lengths = lengths  # the rows of each problem

    def take(self, data: RowData, problem: int) -> Matrix:
        """One problem's entries, with no copy where the layout allows."""
        return data[problem]

    def put(self, data: RowData, problem: int, values: np.ndarray) -> None:
        data[problem][:] = values

    @abstractmethod
    def concatenate(self, data: RowData, problems: np.ndarray) -> np.ndarray:
        """A copy of some problems' entries, one after another."""

    @abstractmethod
    def scatter(self, data: RowData, problems: np.ndarray, values: np.ndarray) -> None:
        """The inverse of `concatenate`."""

    @abstractmethod
    def make_labels(self) -> RowData: ...

    def describe(self, problem: int) -> str:
        return f"problem {problem}"


class Stacked(Layout):
    """An array whose first axis counts the problems."""

    def concatenate(self, data: RowData, problems: np.ndarray) -> np.ndarray:
        return data[problems].reshape(-1, *data.shape[2:])

    def scatter(self, data: RowData, problems: np.ndarray, values: np.ndarray) -> None:
        data[problems] = values.reshape(len(problems), -1)

    def make_labels(self) -> np.ndarray:
        return np.empty((len(self.lengths), self.lengths[0]), np.int32)


class Listed(Layout):
    """A list with an array for each problem."""

    def concatenate(self, data: RowData, problems: np.ndarray) -> np.ndarray:
        return np.concatenate([data[problem] for problem in problems.tolist()])

    def scatter(self, data: RowData, problems: np.ndarray, values: np.ndarray) -> None:
        start = 0
        for problem in problems.tolist():
            data[problem][:] = values[start : start + len(data[problem])]
            start += len(data[problem])

    def make_labels(self) -> list[np.ndarray]:
        return [np.empty(length, np.int32) for length in self.lengths.tolist()]


class Grouped(Layout):
    """One array, in which the rows of the problems are mixed."""

    def __init__(self, keys: np.ndarray, row_problems: np.ndarray) -> None:
        super().__init__(np.bincount(row_problems, minlength=len(keys)))
        self.keys, self.starts = keys, self.lengths.cumsum() - self.lengths
        narrow = row_problems.astype(np.min_scalar_type(len(keys)))  # up to 16 bits get a radix sort
        self.order = np.argsort(narrow, kind="stable")

    def find_rows(self, problem: int) -> np.ndarray | slice:
        rows = self.order[self.starts[problem] : self.starts[problem] + self.lengths[problem]]
        return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows

    def find_all_rows(self, problems: np.ndarray) -> np.ndarray:
        lengths = self.lengths[problems]
        shifts = self.starts[problems] - (lengths.cumsum() - lengths)
        return self.order[np.arange(lengths.sum()) + np.repeat(shifts, lengths)]

    def take(self, data: RowData, problem: int) -> Matrix:
        return data[self.find_rows(problem)]

    def put(self, data: RowData, problem: int, values: np.ndarray) -> None:
        data[self.find_rows(problem)] = values

    def concatenate(self, data: RowData, problems: np.ndarray) -> np.ndarray:
        return data[self.find_all_rows(problems)]

    def scatter(self, data: RowData, problems: np.ndarray, values: np.ndarray) -> None:
        data[self.find_all_rows(problems)] = values

    def make_labels(self) -> np.ndarray:
        return np.empty(len(self.order), np.int32)

    def describe(self, problem: int) -> str:
        return f"group {self.keys[problem : problem + 1].tolist()[0]!r}"


class Problems(NamedTuple):
    layout: Layout
    rows: RowData
    weights: RowData | None
    columns: int
    dtype: np.dtype  # of the centres
    in_memory: bool  # whether all the rows are NumPy arrays


@contextlib.contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Say which problem an error in the input is about."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"In {name}: {error}") from error
