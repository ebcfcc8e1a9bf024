"""The values that each parameter takes, for the estimators, the functions and the command alike."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from types import UnionType
from typing import Any, NamedTuple, get_args

import numpy as np

from centroidal.core.errors import InputError
from centroidal.core.methods import METHODS, Effort, Metric, NamedInit

RandomStateLike = int | np.random.RandomState | np.random.Generator | None


class ParameterError(InputError, TypeError):
    """Like scikit-learn's error for a parameter, it is both a ValueError and a TypeError."""


class Constraint(NamedTuple):
    accepts: Callable[[Any], bool]
    description: str

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise ParameterError(f"{name} must be {self.description}, not {value!r}.")

    def __or__(self, other: "Constraint") -> "Constraint":
        description = f"{self.description}, or {other.description}"
        return Constraint(lambda value: self.accepts(value) or other.accepts(value), description)


def whole_number(least: int) -> Constraint:
    description = f"a whole number of {least} or more"
    return Constraint(lambda value: isinstance(value, Integral) and int(value) >= least, description)


def number(least: float) -> Constraint:
    description = f"a number of {least} or more"
    return Constraint(lambda value: isinstance(value, Real) and least <= float(value) < math.inf, description)


def one_of(*words: str) -> Constraint:
    return Constraint(lambda value: isinstance(value, str) and value in words, " or ".join(map(repr, words)))


def instance_of(kinds: type | UnionType, description: str) -> Constraint:
    return Constraint(lambda value: isinstance(value, kinds), description)


def is_array_like(value: object) -> bool:
    return not np.isscalar(value) and any(hasattr(value, name) for name in ("__len__", "shape", "__array__"))


NONE = instance_of(type(None), "None")
BOOLEAN = instance_of(bool | np.bool_, "True or False")
#: Of the parameters that methods share. An estimator adds its own in `_constraints`.
CONSTRAINTS = {
    "n_clusters": whole_number(1),
    "method": one_of(*METHODS),
    "effort": one_of(*get_args(Effort)),
    "metric": one_of(*get_args(Metric)),
    "init": one_of(*get_args(NamedInit))
    | Constraint(is_array_like, "an array of centres")
    | Constraint(callable, "a function"),
    "n_init": whole_number(1) | one_of("auto"),
    "max_iter": whole_number(1),
    "tol": number(0),
    "size_min": whole_number(0) | NONE,
    "size_max": whole_number(1) | NONE,
    "random_state": whole_number(0)
    | instance_of(np.random.RandomState | np.random.Generator, "a NumPy generator")
    | NONE,
    "n_jobs": Constraint(lambda value: isinstance(value, Integral) and value != 0, "a whole number but 0")
    | NONE,
    "memory": number(1) | instance_of(str, "a size such as '2GB'") | NONE,
    "device": instance_of(str, "a name such as 'cuda'") | NONE,
    "verbose": whole_number(0) | BOOLEAN,
    "copy_x": BOOLEAN,
    "track_costs": BOOLEAN,
    "algorithm": one_of("lloyd", "elkan"),
    "n_local_trials": whole_number(1) | NONE,
}


def check_parameter(name: str, value: object, given_as: str | None = None) -> None:
    """`given_as` is what the caller calls the parameter, if that is not its name in scikit-learn."""
    CONSTRAINTS[name].check(given_as or name, value)


def draw_seed(random_state: RandomStateLike) -> int:
    """A seed is itself. None draws from NumPy's global generator, as in scikit-learn."""
    check_parameter("random_state", random_state)
    if random_state is None:
        return int(np.random.randint(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(random_state)
