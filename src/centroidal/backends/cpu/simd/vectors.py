"""Explicit SIMD for kernels: vectors with the usual operators, in portable LLVM IR.

A scalar beside a vector is cast to the vector's type and copied to every lane. Comparisons give
masks, and are false for NaN. Lane counts are compile-time constants. `>>` shifts in zeros. `minimum`
and `maximum` take plain numbers too, and spare the half second that Numba needs to compile its own.
"""

import operator
from collections.abc import Callable
from itertools import repeat
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types

from centroidal.backends.cpu.simd.codegen import (
    I1,
    I32,
    I64,
    Builder,
    Definition,
    VectorType,
    primitive,
    register,
)

#: In a kernel's signature: a SIMD vector. It exists only in compiled code, so Python has no class for it.
Vector: TypeAlias = Any


def is_float(vector: VectorType) -> bool:
    return isinstance(vector.dtype, types.Float)


def elementwise(operands: tuple[Any, ...], emit: Callable[..., Any], mask: bool = False) -> Definition:
    """Define `emit(code, is_float, *vectors)` on any mix of scalars and vectors of one type."""
    vectors = {operand for operand in operands if isinstance(operand, VectorType)}
    if not vectors:
        floats = [operand for operand in operands if isinstance(operand, types.Float)]
        common = max(floats) if floats else types.int64

        def cast(code: Builder, *values: Any) -> Any:
            return emit(code, bool(floats), *map(code.cast, values, operands, repeat(common)))

        return common, cast
    (vector,) = vectors

    def widened(code: Builder, *values: Any) -> Any:
        return emit(code, is_float(vector), *map(code.widen, values, operands, repeat(vector)))

    return VectorType(types.boolean, vector.count) if mask else vector, widened


def define_operator(name: Any, emit: Callable[..., Any], mask: bool = False) -> None:
    def define(*operands: Any) -> Definition | None:
        ours = any(isinstance(operand, VectorType) for operand in operands)
        return elementwise(operands, emit, mask) if ours else None

    register(name, define, (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType))


def arithmetic(for_floats: str, for_integers: str) -> Callable[..., Any]:
    return lambda code, floats, a, b: getattr(code, for_floats if floats else for_integers)(a, b)


def comparison(sign: str) -> Callable[..., Any]:
    return lambda code, floats, a, b: (code.fcmp_ordered if floats else code.icmp_signed)(sign, a, b)


def selection(sign: str) -> Callable[..., Any]:
    return lambda code, floats, a, b: code.select(comparison(sign)(code, floats, a, b), a, b)


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", "sdiv"),
    "and": ("and_", "and_"),
    "or": ("or_", "or_"),
    "xor": ("xor", "xor"),
    "rshift": ("lshr", "lshr"),
}.items():
    define_operator(getattr(operator, f"__{_name}__"), arithmetic(*_instructions))
    define_operator(getattr(operator, f"__i{_name}__"), arithmetic(*_instructions))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    define_operator(getattr(operator, _name), comparison(_sign), mask=True)


def invert(mask: Any) -> Definition | None:
    if not isinstance(mask, VectorType):
        return None
    return mask, lambda code, lanes: code.xor(lanes, lanes.type([1] * mask.count))


register(operator.invert, invert, (VectorType,))


def machine_type(code: Builder, vector: VectorType) -> Any:
    return code.context.get_value_type(vector)


@primitive
def splat(value: Any, count: Any) -> Definition:
    vector = VectorType(types.unliteral(value), count.literal_value)
    return vector, lambda code, scalar, _: code.widen(scalar, value, vector)


@primitive
def lane_numbers(count: Any) -> Definition:
    lanes = list(range(count.literal_value))
    return VectorType(types.int32, len(lanes)), lambda code, _: ir.VectorType(I32, len(lanes))(lanes)


@primitive
def load(array: Any, index: Any, count: Any) -> Definition:
    vector = VectorType(array.dtype, count.literal_value)

    def emit(code: Builder, values: Any, at: Any, _: Any) -> Any:
        return code.read(code.element(array, values, index, at, vector.count), machine_type(code, vector))

    return vector, emit


@primitive
def load_first(array: Any, index: Any, count: Any, valid: Any) -> Definition:
    """Like `load`, with zeros after the first `valid` lanes."""
    vector = VectorType(array.dtype, count.literal_value)

    def emit(code: Builder, values: Any, at: Any, _: Any, lanes: Any) -> Any:
        touched = code.select(code.icmp_signed("<", lanes, I64(vector.count)), lanes, I64(vector.count))
        start = code.element(array, values, index, at, touched)
        return code.read_first(start, machine_type(code, vector), lanes)

    return vector, emit


@primitive
def store(array: Any, index: Any, vector: VectorType) -> Definition:
    """Write a vector's bytes, whatever the array's type."""
    count = vector.count * vector.dtype.bitwidth // array.dtype.bitwidth
    return types.none, lambda code, data, at, v: code.write(code.element(array, data, index, at, count), v)


@primitive
def gather(array: Any, indices: VectorType) -> Definition:
    vector = VectorType(array.dtype, indices.count)

    def emit(code: Builder, values: Any, at: Any) -> Any:
        result = machine_type(code, vector)(ir.Undefined)
        for lane in map(I32, range(vector.count)):
            address = code.element(array, values, types.uint32, code.extract_element(at, lane))
            result = code.insert_element(result, code.load(address), lane)
        return result

    return vector, emit


@primitive
def compress(vector: VectorType, mask: VectorType) -> Definition:
    """The chosen lanes, moved to the front. The rest are undefined."""

    def emit(code: Builder, values: Any, chosen: Any) -> Any:
        return code.lanewise("experimental.vector.compress", values, chosen, values.type(ir.Undefined))

    return vector, emit


@primitive
def convert(vector: VectorType, dtype: Any) -> Definition:
    """Cast each lane. Floats are cut toward zero, and integers may only get narrower."""
    result = VectorType(dtype.instance_type, vector.count)

    def emit(code: Builder, values: Any, _: Any) -> Any:
        kind = machine_type(code, result)
        if is_float(vector) and not is_float(result):
            return code.fptosi(values, kind)
        if not is_float(vector):
            return (code.sitofp if is_float(result) else code.trunc)(values, kind)
        return (code.fpext if result.dtype.bitwidth > vector.dtype.bitwidth else code.fptrunc)(values, kind)

    return result, emit


@primitive
def reinterpret(vector: VectorType, dtype: Any) -> Definition:
    result = VectorType(dtype.instance_type, vector.count)
    return result, lambda code, values, _: code.bitcast(values, machine_type(code, result))


@primitive
def fma(a: Any, b: Any, c: Any) -> Definition:
    """a·b + c, fused where the processor can."""
    return elementwise((a, b, c), lambda code, _, *vectors: code.lanewise("fmuladd", *vectors))


@primitive
def strict_fma(a: Any, b: Any, c: Any) -> Definition:
    """a·b + c with one rounding, however slowly the processor does that."""
    return elementwise((a, b, c), lambda code, _, *vectors: code.lanewise("fma", *vectors))


@primitive
def minimum(a: Any, b: Any) -> Definition:
    """The smaller in each lane; `b` where either is NaN."""
    return elementwise((a, b), selection("<"))


@primitive
def maximum(a: Any, b: Any) -> Definition:
    """The larger in each lane; `b` where either is NaN."""
    return elementwise((a, b), selection(">"))


@primitive
def where(mask: VectorType, a: Any, b: Any) -> Definition:
    vector, widened = elementwise((a, b), lambda code, _, x, y: (x, y))
    return vector, lambda code, chosen, x, y: code.select(chosen, *widened(code, x, y))


def unary(intrinsic: str) -> Any:
    return primitive(lambda vector: (vector, lambda code, values: code.lanewise(intrinsic, values)))


sqrt, absolute, rint = unary("sqrt"), unary("fabs"), unary("rint")


def reduction(vector: VectorType, combine: Callable[..., Any]) -> Definition:
    def emit(code: Builder, values: Any) -> Any:
        while values.type.count > 1:
            values = combine(code, is_float(vector), *code.split(values, values.type.count // 2))
        return code.extract_element(values, I32(0))

    return vector.dtype, emit


@primitive
def total(vector: VectorType) -> Definition:
    """The sum of the lanes."""
    return reduction(vector, arithmetic("fadd", "add"))


@primitive
def smallest(vector: VectorType) -> Definition:
    return reduction(vector, selection("<"))


@primitive
def largest(vector: VectorType) -> Definition:
    return reduction(vector, selection(">"))


@primitive
def bits(mask: VectorType) -> Definition:
    """A mask as an integer, with lane 0 in the lowest bit."""
    return types.int64, lambda code, lanes: code.zext(code.bitcast(lanes, ir.IntType(mask.count)), I64)


@primitive
def mask_of(number: Any, count: Any) -> Definition:
    """The inverse of `bits`."""
    mask = VectorType(types.boolean, count.literal_value)
    word = ir.IntType(mask.count)
    return mask, lambda code, value, _: code.bitcast(code.trunc(value, word), machine_type(code, mask))


@primitive
def lowest_bit(number: Any) -> Definition:
    return types.int64, lambda code, value: code.invoke("llvm.cttz.i64", I64, value, I1(1))


@primitive
def count_bits(number: Any) -> Definition:
    return types.int64, lambda code, value: code.invoke("llvm.ctpop.i64", I64, value)


@primitive
def prefetch(address: Any) -> Definition:
    return types.none, Builder.prefetch


@primitive
def address_of(array: Any, index: Any, count: Any) -> Definition:
    """Accesses by address escape the bounds checks, so the `count` entries are checked here."""
    return types.int64, lambda code, data, at, n: code.ptrtoint(code.element(array, data, index, at, n), I64)


@primitive
def extract(vector: VectorType, lane: Any) -> Definition:
    return vector.dtype, lambda code, values, at: code.extract_element(values, at)
