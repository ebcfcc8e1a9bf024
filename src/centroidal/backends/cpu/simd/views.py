"""Arrays inside kernels: a pointer and a shape, indexed by integers that are never negative.

They need less code than Numba's arrays at every use, which shortens both the compile and the loops.
"""

import operator
from typing import Any

from numba import types
from numba.core.typing import templates
from numba.extending import lower_cast, lower_getattr

from centroidal.backends.cpu.simd.codegen import ArrayView, Builder, Definition, primitive, register


@lower_cast(types.Array, ArrayView)
def from_array(context: Any, builder: Any, source: Any, target: ArrayView, value: Any) -> Any:
    code = Builder(context, builder)
    return code.view(*code.array(source, value))


def get_item(view: Any, index: Any) -> Definition | None:
    """An element or, for fewer indices than dimensions, the view that they lead to."""
    if not isinstance(view, ArrayView):
        return None
    given = len(index) if isinstance(index, types.BaseTuple) else 1

    def emit(code: Builder, values: Any, at: Any) -> Any:
        place = code.element(view, values, index, at)
        if given < view.ndim:
            return code.view(place, code.array(view, values).shape[given:])
        return code.load(place)

    return ArrayView(view.dtype, view.ndim - given) if given < view.ndim else view.dtype, emit


def set_item(view: Any, index: Any, value: Any) -> Definition | None:
    def emit(code: Builder, values: Any, at: Any, new: Any) -> None:
        code.store(code.cast(new, value, view.dtype), code.element(view, values, index, at))

    return (types.none, emit) if isinstance(view, ArrayView) else None


def length(view: Any) -> Definition | None:
    if not isinstance(view, ArrayView):
        return None
    return types.int64, lambda code, values: code.array(view, values).shape[0]


register(operator.getitem, get_item, (ArrayView, types.Any))
register(operator.setitem, set_item, (ArrayView, types.Any, types.Any))
register(len, length, (ArrayView,))


@templates.infer_getattr
class ViewAttributes(templates.AttributeTemplate):
    key = ArrayView

    def resolve_shape(self, view: ArrayView) -> Any:
        return types.UniTuple(types.int64, view.ndim)


@lower_getattr(ArrayView, "shape")
def get_shape(context: Any, builder: Any, view: ArrayView, values: Any) -> Any:
    shape = Builder(context, builder).array(view, values).shape
    return context.make_tuple(builder, types.UniTuple(types.int64, view.ndim), shape)


@primitive
def section(array: Any, start: Any, count: Any) -> Definition:
    """`array[start : start + count]`, as a view."""

    def emit(code: Builder, values: Any, at: Any, size: Any) -> Any:
        data = code.element(array, values, start, at, size)
        return code.view(data, [size, *code.array(array, values).shape[1:]])

    return ArrayView.of(array), emit
