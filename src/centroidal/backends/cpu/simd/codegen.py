"""How to give Numba a new primitive: types for vectors and views, and shorthand for writing LLVM IR."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import lower_builtin, models, register_model

I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()

#: A primitive's result type, and the function that emits its code from a `Builder` and the argument values.
Definition = tuple[Any, Callable[..., Any]]


class VectorType(types.Type):
    """`count` values of one type, held in as many registers as they need."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"VectorType({dtype}, {count})")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


class ArrayView(types.Type):
    """A C-ordered array as a pointer and a shape; see views.py."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"ArrayView({dtype}, {ndim})")

    @staticmethod
    def of(array: Any) -> "ArrayView":
        if isinstance(array, types.Array) and array.layout != "C":
            raise TypeError(f"kernels need C-ordered arrays, not {array}")
        return ArrayView(array.dtype, array.ndim)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Array) and ArrayView.of(other) == self else None


@register_model(ArrayView)
class ViewModel(models.PrimitiveModel):
    def __init__(self, manager: Any, view: ArrayView) -> None:
        pointer = manager.lookup(view.dtype).get_data_type().as_pointer()
        super().__init__(manager, view, ir.LiteralStructType([pointer, *[I64] * view.ndim]))


class ArrayParts(NamedTuple):
    data: Any
    shape: list[Any]


def suffix(kind: Any) -> str:
    """A type as it is spelled in the names of LLVM's intrinsics."""
    return f"v{kind.count}{suffix(kind.element)}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name


class Builder:
    """An IR builder, with the operations that the primitives share."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def __getattr__(self, instruction: str) -> Any:
        return getattr(self.builder, instruction)

    def cast(self, value: Any, source: Any, target: Any) -> Any:
        return self.context.cast(self.builder, value, source, target)

    def invoke(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)

    def lanewise(self, name: str, *vectors: Any) -> Any:
        return self.invoke(f"llvm.{name}.{suffix(vectors[0].type)}", vectors[0].type, *vectors)

    def shuffle(self, first: Any, second: Any, order: Iterable[int]) -> Any:
        lanes = list(order)
        return self.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(lanes))

    def splat(self, value: Any, count: int) -> Any:
        single = self.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, I32(0))
        return self.shuffle(single, single, [0] * count)

    def join(self, vectors: Sequence[Any]) -> Any:
        """Concatenate a power of two of vectors."""
        if len(vectors) == 1:
            return vectors[0]
        first, second = self.join(vectors[: len(vectors) // 2]), self.join(vectors[len(vectors) // 2 :])
        return self.shuffle(first, second, range(2 * first.type.count))

    def split(self, vector: Any, count: int) -> list[Any]:
        starts = range(0, vector.type.count, count)
        return [self.shuffle(vector, vector, range(at, at + count)) for at in starts]

    def widen(self, value: Any, kind: Any, vector: VectorType) -> Any:
        """A vector as it is, or a scalar cast and copied to every lane."""
        if isinstance(kind, VectorType):
            return value
        return self.splat(self.cast(value, kind, vector.dtype), vector.count)

    def array(self, kind: Any, value: Any) -> ArrayParts:
        """Take apart a view or a C-ordered array."""
        if isinstance(kind, ArrayView):
            data, *shape = self.unpack(value)
            return ArrayParts(data, shape)
        position = self.context.data_model_manager[kind].get_field_position
        data, shape = (self.extract_value(value, position(field)) for field in ("data", "shape"))
        return ArrayParts(data, self.unpack(shape))

    def view(self, data: Any, shape: Sequence[Any]) -> Any:
        return cgutils.make_anonymous_struct(self.builder, [data, *shape])

    def check(self, start: Any, count: Any, size: Any) -> None:
        """Under NUMBA_BOUNDSCHECK, raise unless `count` entries from `start` lie within `size`."""
        if self.context.enable_boundscheck:
            starts_past = self.icmp_unsigned(">", start, size)
            ends_past = self.icmp_unsigned(">", count, self.sub(size, start))
            with self.if_then(self.or_(starts_past, ends_past), likely=False):
                self.context.call_conv.return_user_exc(self.builder, IndexError, ("out of bounds",))

    def element(self, kind: Any, array: Any, index_kind: Any, index: Any, count: Any = 1) -> Any:
        """The address of `array[index]`. Under NUMBA_BOUNDSCHECK, `count` entries from it are checked."""
        ArrayView.of(kind)
        several = isinstance(index_kind, types.BaseTuple)
        pairs = zip(self.unpack(index), index_kind, strict=True) if several else [(index, index_kind)]
        indices = [self.cast(value, source, types.intp) for value, source in pairs]
        data, shape = self.array(kind, array)
        counts = [I64(1)] * (len(indices) - 1) + [I64(count) if isinstance(count, int) else count]
        for start, length, size in zip(indices, counts, shape, strict=False):
            self.check(start, length, size)
        offset = indices[0]
        for axis in range(1, len(shape)):
            offset = self.mul(offset, shape[axis])
            offset = self.add(offset, indices[axis]) if axis < len(indices) else offset
        return self.gep(data, [offset], inbounds=True)

    def unpack(self, values: Any) -> list[Any]:
        return cgutils.unpack_tuple(self.builder, values)

    def read(self, pointer: Any, kind: Any) -> Any:
        return self.load(self.bitcast(pointer, kind.as_pointer()), align=1)

    def write(self, pointer: Any, value: Any) -> None:
        self.store(value, self.bitcast(pointer, value.type.as_pointer()), align=1)

    def read_first(self, pointer: Any, kind: Any, valid: Any) -> Any:
        """The first `valid` lanes from memory and zeros after them. Memory past them is not touched."""
        lanes = ir.VectorType(I32, kind.count)(list(range(kind.count)))
        mask = self.icmp_signed("<", lanes, self.splat(self.trunc(valid, I32), kind.count))
        pointer = self.bitcast(pointer, kind.as_pointer())
        return self.invoke(f"llvm.masked.load.{suffix(kind)}.p0", kind, pointer, I32(1), mask, kind(None))

    def prefetch(self, address: Any) -> None:
        pointer = self.inttoptr(address, I8.as_pointer())
        self.invoke("llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))

    def variable(self, initial: Any) -> Any:
        slot = cgutils.alloca_once(self.builder, initial.type)
        self.store(initial, slot)
        return slot

    def either(self, condition: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        """The value of one of two branches."""
        outcomes = []
        with self.if_else(condition) as branches:
            for branch, emit in zip(branches, (yes, no), strict=True):
                with branch:
                    outcomes.append((emit(), self.block))
        merged = self.phi(outcomes[0][0].type)
        for value, block in outcomes:
            merged.add_incoming(value, block)
        return merged


def register(name: Any, define: Callable[..., Definition | None], *patterns: tuple[Any, ...]) -> None:
    """Teach Numba that calling `name` on arguments that match a pattern means what `define` says."""

    class Template(templates.AbstractTemplate):
        key = name
        prefer_literal = True

        def generic(self, args: Any, kws: Any) -> Any:
            definition = define(*args)
            return definition and templates.signature(definition[0], *args)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        definition: Any = define(*signature.args)
        result = definition[1](Builder(context, builder), *values)
        return context.get_dummy_value() if result is None else result

    templates.infer_global(name, types.Function(Template))
    for pattern in patterns:
        lower_builtin(name, *pattern)(lower)


def primitive(define: Callable[..., Definition]) -> Any:
    """Make a function callable in kernels. It is given the arguments' types and says what code to emit."""
    register(define, define, (types.VarArg(types.Any),))
    return define
