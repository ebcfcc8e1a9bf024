"""Arrays inside kernels: a pointer and a shape, indexed by integers that are never negative.

They need less code than Numba's arrays at every use, which shortens both the compile and the loops.
"""

import operator
from typing import Any

from numba import types
from numba.core.typing import templates
from numba.extending import lower_cast, lower_getattr

from centroidal.backends.cpu.simd.codegen import Code, Definition, Span, primitive, register


@lower_cast(types.Array, Span)
def from_array(context: Any, builder: Any, source: Any, target: Span, value: Any) -> Any:
    code = Code(context, builder)
    return code.span(*code.array(source, value))


def get_item(span: Any, index: Any) -> Definition | None:
    """An element or, for fewer indices than dimensions, the span that they lead to."""
    if not isinstance(span, Span):
        return None
    given = len(index) if isinstance(index, types.BaseTuple) else 1
    if given < span.ndim:
        return Span(span.dtype, span.ndim - given), lambda code, values, at: code.span(
            code.element(span, values, index, at), code.array(span, values).shape[given:]
        )
    return span.dtype, lambda code, values, at: code.load(code.element(span, values, index, at))


def set_item(span: Any, index: Any, value: Any) -> Definition | None:
    def emit(code: Code, values: Any, at: Any, new: Any) -> None:
        code.store(
            code.context.cast(code.builder, new, value, span.dtype), code.element(span, values, index, at)
        )

    return (types.none, emit) if isinstance(span, Span) else None


def length(span: Any) -> Definition | None:
    return (
        (types.int64, lambda code, values: code.array(span, values).shape[0])
        if isinstance(span, Span)
        else None
    )


register(operator.getitem, get_item, (Span, types.Any))
register(operator.setitem, set_item, (Span, types.Any, types.Any))
register(len, length, (Span,))


@templates.infer_getattr
class SpanAttributes(templates.AttributeTemplate):
    key = Span

    def resolve_shape(self, span: Span) -> Any:
        return types.UniTuple(types.int64, span.ndim)


@lower_getattr(Span, "shape")
def get_shape(context: Any, builder: Any, span: Span, values: Any) -> Any:
    shape = Code(context, builder).array(span, values).shape
    return context.make_tuple(builder, types.UniTuple(types.int64, span.ndim), shape)


@primitive
def section(array: Any, start: Any, count: Any) -> Definition:
    """`array[start : start + count]`, as a span."""

    def emit(code: Code, values: Any, at: Any, size: Any) -> Any:
        return code.span(
            code.element(array, values, start, at, size), [size, *code.array(array, values).shape[1:]]
        )

    return Span.of(array), emit
