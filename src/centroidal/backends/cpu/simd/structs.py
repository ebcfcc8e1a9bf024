"""Named tuples that kernels pass by reference.

Numba passes a tuple of arrays as seven arguments for each array. Copying those took a seventh of an
iteration, and much of the compile time. A `struct` is unpacked once, when Python calls the kernel.
"""

import zlib
from typing import Any, TypeVar

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, typeof_impl, unbox

from centroidal.backends.cpu.simd.codegen import ArrayView, Builder

T = TypeVar("T")
#: The types of each kind of struct's fields, once one has been seen.
LAYOUTS: dict[type, Any] = {}


class Reference(types.Type):
    """A pointer to the fields of a named tuple, which do not change while the kernel runs."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.given = list(fields.values())
        self.fields = {
            name: ArrayView.of(kind) if isinstance(kind, types.Array) else kind
            for name, kind in fields.items()
        }
        super().__init__(f"{name}({', '.join(map(str, fields.values()))})")
        self.short_name = f"{name}{zlib.crc32(self.name.encode())}"

    @property
    def mangling_args(self) -> Any:
        return self.short_name, ()

    def layout(self, context: Any) -> Any:
        return ir.LiteralStructType([context.get_value_type(kind) for kind in self.fields.values()])

    def load(self, code: Builder, pointer: Any, name: str) -> Any:
        struct = code.bitcast(pointer, self.layout(code.context).as_pointer())
        place, kind = list(self.fields).index(name), self.fields[name]

        def constant(*path: int) -> Any:
            value = code.load(cgutils.gep_inbounds(code.builder, struct, 0, place, *path))
            value.set_metadata("invariant.load", code.module.add_metadata([]))
            return value

        if isinstance(kind, ArrayView):
            return code.view(constant(0), [constant(1 + axis) for axis in range(kind.ndim)])
        return constant()


register_model(Reference)(models.OpaqueModel)


@templates.infer_getattr
class ReferenceFields(templates.AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        return reference.fields.get(name)


@lower_getattr_generic(Reference)
def get_field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    return reference.load(Builder(context, builder), pointer, name)


@unbox(Reference)
def unpack_struct(reference: Reference, instance: Any, c: Any) -> NativeValue:
    native = c.unbox(types.Tuple(reference.given), instance)
    struct = cgutils.alloca_once(c.builder, reference.layout(c.context))
    for place, kinds in enumerate(zip(reference.given, reference.fields.values(), strict=True)):
        value = c.context.cast(c.builder, c.builder.extract_value(native.value, place), *kinds)
        c.builder.store(value, cgutils.gep_inbounds(c.builder, struct, 0, place))
    # An empty instruction hides where the pointer came from, so that no read is moved before these writes.
    pointer = c.builder.bitcast(struct, cgutils.voidptr_t)
    identity = ir.FunctionType(pointer.type, [pointer.type])
    hidden = c.builder.asm(identity, "", "=r,0,~{memory}", [pointer], True)
    return NativeValue(hidden, is_error=native.is_error, cleanup=native.cleanup)


def struct(cls: type[T]) -> type[T]:
    """Have kernels take this kind of named tuple by reference. They cannot build one themselves.

    Its fields must always have the same types. With bounds checks on, each call makes sure of that.
    """
    LAYOUTS[cls] = None

    @typeof_impl.register(cls)
    def describe(instance: Any, _: Any) -> Reference:
        reference = Reference(cls.__name__, dict(zip(instance._fields, map(typeof, instance), strict=True)))
        LAYOUTS[cls] = layout = LAYOUTS[cls] or reference.fields
        if layout != reference.fields:
            raise TypeError(f"{reference} does not have the fields {layout}")
        return reference

    return cls


def is_struct(cls: Any) -> bool:
    return cls in LAYOUTS
