"""The user's rows as kernels see them: read in place, whatever their type and layout."""

import ctypes
from typing import NamedTuple

import numpy as np

from centroidal.backends.cpu.simd import vectors as vec
from centroidal.backends.cpu.simd.converters import call_converter, converter_for, fits_float32, read
from centroidal.backends.cpu.simd.host import DOUBLES
from centroidal.backends.cpu.simd.jit import inline
from centroidal.backends.cpu.simd.structs import struct

#: Four registers of float64: enough independent sums to hide the latency of adding.
WIDE = 4 * DOUBLES
CACHE_LINE = 64
NO_FLOATS, NO_INDICES = np.empty(0), np.empty(0, np.int64)


@struct
class RowSource(NamedTuple):
    """Where the rows are. Whoever holds one keeps its matrix alive. Empty arrays mean "none"."""

    address: int
    stride: int  # bytes between rows
    step: int  # bytes between columns
    rows: int
    columns: int
    single: bool  # whether rows are read as float32, not float64
    converter: int  # see converters.py
    subset: np.ndarray  # which rows of the matrix
    factors: np.ndarray  # what each row is multiplied by, to give it unit length
    weights: np.ndarray


class Row(NamedTuple):
    """Where one row's adjacent floats are, whether they are float32, and what to multiply them by."""

    address: int
    single: bool
    factor: float


def start_of(array: np.ndarray) -> int:
    """Where an array starts. Asking for its buffer, where that is allowed, takes a quarter of the time."""
    if array.flags.carray and array.size:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data


def make_source(
    matrix: np.ndarray,
    subset: np.ndarray | None = None,
    factors: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> RowSource:
    return RowSource(
        start_of(matrix),
        matrix.strides[0],
        matrix.strides[1],
        len(matrix if subset is None else subset),
        matrix.shape[1],
        fits_float32(matrix.dtype),
        converter_for(matrix),
        NO_INDICES if subset is None else subset,
        NO_FLOATS if factors is None else factors,
        NO_FLOATS if weights is None else weights,
    )


@inline
def row_of(matrix: np.ndarray, index: int, columns: int) -> Row:
    """The first columns of one row of a float64 matrix."""
    return Row(vec.address_of(matrix, (index, 0), columns), False, 1.0)


@inline
def row_address(source: RowSource, index: int) -> int:
    return source.address + source.stride * (source.subset[index] if len(source.subset) else index)


@inline
def read_row(source: RowSource, index: int, buffer: np.ndarray, slot: int) -> Row:
    """A row where it lies or, if it needs converting, in `buffer[slot]`."""
    address = row_address(source, index)
    if source.converter:
        copy = vec.address_of(buffer, (slot, 0), source.columns)
        call_converter(source.converter, address, source.step, source.columns, copy)
        address = copy
    return Row(address, source.single, source.factors[index] if len(source.factors) else 1.0)


@inline
def copy_row(row: Row, columns: int, matrix: np.ndarray, index: int) -> None:
    """Write a row to a float64 matrix whose rows are padded to whole vectors."""
    for t in range(0, columns, DOUBLES):
        vec.store(matrix, (index, t), read(row, t, DOUBLES, columns - t))


@inline
def weight_of(source: RowSource, index: int) -> float:
    return source.weights[index] if len(source.weights) else 1.0


@inline
def prefetch_row(source: RowSource, index: int) -> None:
    """Start fetching a row that is about to be read."""
    address = row_address(source, index)
    line = address & -CACHE_LINE
    while source.step <= 8 and line < address + source.columns * source.step:
        vec.prefetch(line)
        line += CACHE_LINE


@inline
def squared_distance(row: Row, centres: np.ndarray, centre: int, columns: int) -> float:
    """The distance that defines every label and cost: direct differences in float64."""
    bulk, result = columns & -WIDE, 0.0
    if bulk:
        wide = vec.splat(0.0, WIDE)
        for t in range(0, bulk, WIDE):
            many = read(row, t, WIDE) - vec.load(centres, (centre, t), WIDE)
            wide = vec.fma(many, many, wide)
        result = vec.total(wide)
    rest = vec.splat(0.0, DOUBLES)
    for t in range(bulk, columns, DOUBLES):
        few = read(row, t, DOUBLES, columns - t) - vec.load_first(centres, (centre, t), DOUBLES, columns - t)
        rest = vec.fma(few, few, rest)
    return result + vec.total(rest)
