"""Reading the user's rows: floats in place, and any other real type or layout through a converter.

A converter is a small native function that copies one row into floats. Kernels call it by address, so they
are compiled once for all input types. It takes a few milliseconds to build, too little to cache on disk.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from centroidal.backends.cpu.simd.codegen import (
    F32,
    F64,
    I32,
    I64,
    Builder,
    Definition,
    VectorType,
    primitive,
)
from centroidal.backends.cpu.simd.host import LANES

#: (address of the row, bytes between its values, columns, address to write to)
CONVERTER = ir.FunctionType(ir.VoidType(), [I64] * 4)
IN_PLACE = (np.dtype(np.float32), np.dtype(np.float64))


@functools.cache
def fits_float32(dtype: np.dtype) -> bool:
    return bool(np.can_cast(dtype, np.float32))


def half_to_float(code: Builder, raw: Any) -> Any:
    """Widen a float16 by its bits, as older processors have no instruction for it."""
    magnitude = code.shl(code.and_(code.zext(raw, I32), I32(0x7FFF)), I32(13))
    rebased = code.add(magnitude, I32(112 << 23))  # the exponent's bias goes from 15 to 127
    subnormal = code.fsub(code.bitcast(code.add(rebased, I32(1 << 23)), F32), F32(2.0**-14))
    is_subnormal = code.icmp_unsigned("<", magnitude, I32(1 << 23))
    value = code.select(is_subnormal, subnormal, code.bitcast(rebased, F32))
    value = code.select(code.icmp_unsigned(">=", magnitude, I32(31 << 23)), F32(float("nan")), value)
    return code.select(code.icmp_signed("<", raw, raw.type(0)), code.fneg(value), value)


def to_float(code: Builder, raw: Any, dtype: np.dtype, target: Any) -> Any:
    if not dtype.isnative:
        raw = code.bswap(raw)
    if dtype.kind == "f":
        return half_to_float(code, raw) if dtype.itemsize == 2 else code.bitcast(raw, target)
    if dtype.kind == "b":
        raw = code.icmp_unsigned("!=", raw, raw.type(0))
    return code.sitofp(raw, target) if dtype.kind == "i" else code.uitofp(raw, target)


@functools.cache
def build(dtype: np.dtype, adjacent: bool) -> tuple[int, Any]:
    """The converter's address, and the library that keeps it alive."""
    name = f"centroidal_convert_{dtype.name}_{dtype.isnative}_{adjacent}"
    with global_compiler_lock:
        library = cpu_target.target_context.codegen().create_library(name)
        module = library.create_ir_module(name)
        function = ir.Function(module, CONVERTER, name)
        code = Builder(None, ir.IRBuilder(function.append_basic_block()))
        row, step, columns, out = function.args
        word, target = ir.IntType(8 * dtype.itemsize), F32 if fits_float32(dtype) else F64
        row, out = code.inttoptr(row, ir.IntType(8).as_pointer()), code.inttoptr(out, target.as_pointer())
        with cgutils.for_range(code.builder, columns) as loop:
            offset = code.mul(loop.index, I64(dtype.itemsize) if adjacent else step)
            raw = code.read(code.gep(row, [offset]), word)
            code.store(to_float(code, raw, dtype, target), code.gep(out, [loop.index]))
        code.ret_void()
        library.add_ir_module(module)
        library.finalize()
        return library.get_pointer_to_function(name), library


def converter_for(matrix: np.ndarray) -> int:
    """The address of the converter for a matrix's rows, or 0 where kernels can read them in place."""
    adjacent = matrix.shape[1] == 1 or matrix.strides[1] == matrix.itemsize
    if adjacent and matrix.dtype in IN_PLACE:
        return 0
    return build(matrix.dtype, adjacent)[0]


@primitive
def call_converter(*arguments: Any) -> Definition:
    def emit(code: Builder, converter: Any, *values: Any) -> None:
        code.call(code.inttoptr(converter, CONVERTER.as_pointer()), values)

    return types.none, emit


@primitive
def read(row: Any, column: Any, count: Any, valid: Any = None) -> Definition:
    """`count` of a row's values in float64. With `valid`, zeros follow the first that many."""
    lanes = count.literal_value

    def emit(code: Builder, fields: Any, at: Any, _: Any, first: Any = None) -> Any:
        address, single, factor = code.unpack(fields)

        def values(element: Any) -> Any:
            kind = ir.VectorType(element, lanes)
            pointer = code.gep(code.inttoptr(address, element.as_pointer()), [at])
            return code.read(pointer, kind) if first is None else code.read_first(pointer, kind, first)

        wide = ir.VectorType(F64, lanes)
        doubles = code.either(single, lambda: code.fpext(values(F32), wide), lambda: values(F64))
        return code.fmul(doubles, code.splat(factor, lanes))

    return VectorType(types.float64, lanes), emit


@primitive
def read_lanes(address: Any, dtype: Any, column: Any, valid: Any) -> Definition:
    """LANES values of a row as they are stored; zeros follow the first `valid`."""
    vector = VectorType(dtype.instance_type, LANES)

    def emit(code: Builder, start: Any, _: Any, at: Any, valid: Any) -> Any:
        kind = code.context.get_value_type(vector)
        place = code.gep(code.inttoptr(start, kind.element.as_pointer()), [at])
        full = code.icmp_signed(">=", valid, valid.type(LANES))
        return code.either(full, lambda: code.read(place, kind), lambda: code.read_first(place, kind, valid))

    return vector, emit
