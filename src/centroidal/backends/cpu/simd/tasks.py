"""The counters by which threads share out numbered tasks. A kernel loops `for task in claimed(counters)`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, register_model

from centroidal.backends.cpu.simd.codegen import (
    I32,
    I64,
    ArrayView,
    Builder,
    Definition,
    ViewModel,
    primitive,
)
from centroidal.backends.cpu.simd.host import ARM, TARGET
from centroidal.backends.cpu.simd.jit import inline

#: The counters: the next task, the number of tasks, the jobs begun, and the threads done with this one.
NEXT, COUNT, STARTED, FINISHED = range(4)
COUNTERS = ArrayView(types.int64, 1)
#: The operand of ARM's `isb sy`.
FULL_BARRIER = 15


@primitive
def fetch_and_add(counters: Any, index: Any) -> Definition:
    """Add one to a counter that threads share, and return what it was."""

    def emit(code: Builder, values: Any, at: Any) -> Any:
        return code.atomic_rmw("add", code.element(counters, values, index, at), I64(1), "acq_rel")

    return types.int64, emit


@primitive
def poll(counters: Any, index: Any) -> Definition:
    """Read a counter afresh, after telling the processor that this thread is only waiting."""

    def emit(code: Builder, values: Any, at: Any) -> Any:
        if TARGET[0].startswith("x86_64"):
            code.invoke("llvm.x86.sse2.pause", ir.VoidType())
        elif ARM:  # `yield` does nothing on most cores, while an instruction barrier stalls as a pause does
            code.invoke("llvm.aarch64.isb", ir.VoidType(), I32(FULL_BARRIER))
        return code.load_atomic(code.element(counters, values, index, at), "acquire", 8)

    return types.int64, emit


@primitive
def peek(counters: Any, index: Any) -> Definition:
    """Read a counter afresh. All that was written before it was published can then be read too."""

    def emit(code: Builder, values: Any, at: Any) -> Any:
        return code.load_atomic(code.element(counters, values, index, at), "acquire", 8)

    return types.int64, emit


@primitive
def publish(counters: Any, index: Any, value: Any) -> Definition:
    """Set a counter that other threads read, after all that this thread has written so far."""

    def emit(code: Builder, values: Any, at: Any, new: Any) -> Any:
        address = code.element(counters, values, index, at)
        code.store_atomic(code.cast(new, value, types.int64), address, "release", 8)

    return types.none, emit


@inline
def cancelled(counters: np.ndarray) -> bool:
    return counters[COUNT] == 0


@inline
def claim(counters: np.ndarray) -> int:
    """The next task, or -1."""
    task = fetch_and_add(counters, NEXT)
    if task == 0:
        fetch_and_add(counters, STARTED)
    return task if task < counters[COUNT] else -1


class Claims(types.SimpleIteratorType):
    """The task counters, as an iterator. Numba mistranslates the plainer `while (task := ...)`."""


register_model(Claims)(lambda manager, _: ViewModel(manager, COUNTERS))


@primitive
def claimed(counters: Any) -> Definition:
    """The tasks that this thread wins, until none is left or the job is cancelled."""
    return Claims("Claims", types.int64), lambda code, values: code.view(*code.array(counters, values))


@lower_builtin("iternext", Claims)
@iternext_impl(RefType.UNTRACKED)
def next_claim(context: Any, builder: Any, _: Any, counters: Any, result: Any) -> None:
    task = context.get_function(claim, types.int64(COUNTERS))(builder, counters)
    result.set_valid(builder.icmp_signed(">=", task, I64(0)))
    result.yield_(task)
