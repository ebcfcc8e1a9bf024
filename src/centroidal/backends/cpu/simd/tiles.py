"""The register-tiled arithmetic that every distance computation shares.

A tile holds ROWS rows side by side: `tile[t]` is one 32-bit word of each row, either one float32 or
four byte codes. Words of centres are broadcast against it, so each lane works for one row, and the
best and second-best centre are found with no step across lanes.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from centroidal.backends.cpu.simd.codegen import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Builder,
    Definition,
    VectorType,
    primitive,
)
from centroidal.backends.cpu.simd.host import (
    BYTE_PRODUCTS,
    LANES,
    PANEL,
    ROWS,
    SDOT,
    TAIL,
    VNNI,
    WORDS_PER_LOAD,
)

FLOATS, INTEGERS = ir.VectorType(F32, ROWS), ir.VectorType(I32, ROWS)
#: Words that `transposed` reads from each row at once: 128 bits, within which shuffles are cheapest.
QUAD = 4
#: The next tile's rows are prefetched a few at a time during the work on this one, as processors drop
#: requests that come in a burst. A prefetch schedule is a position in a list of addresses and the pace by
#: which each step advances it, both with PACE_BITS binary places. A step prefetches two cache lines.
PACE_BITS, FETCH = 24, 128
Step = Callable[[Builder, Any, Any, Any], Any]


def add_product(code: Builder, sums: Any, rows: Any, centre: Any) -> Any:
    return code.lanewise("fmuladd", rows, centre, sums)


def add_squared_difference(code: Builder, sums: Any, rows: Any, centre: Any) -> Any:
    difference = code.fsub(rows, centre)
    return add_product(code, sums, difference, difference)


def add_byte_products(code: Builder, sums: Any, rows: Any, centre: Any) -> Any:
    """Add to each lane the four products of a row's bytes, unsigned on x86, with the centre's signed ones."""
    words, pairs, codes = (ir.VectorType(kind, LANES * 32 // kind.width) for kind in (I32, I16, I8))
    if SDOT:
        operands = code.bitcast(rows, codes), code.bitcast(centre, codes)
        return code.invoke("llvm.aarch64.neon.sdot.v4i32.v16i8", words, sums, *operands)
    if VNNI:
        return code.invoke(f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", words, sums, rows, centre)
    if LANES == 16:
        multiply, widen = "llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"
    else:
        multiply, widen = "llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"
    halves = code.invoke(multiply, pairs, code.bitcast(rows, codes), code.bitcast(centre, codes))
    return code.add(sums, code.invoke(widen, words, halves, pairs([1] * pairs.count)))


def emit_prefetch(code: Builder, prefetches: Any, lines: Any, position: Any) -> None:
    address = code.load(code.element(prefetches, lines, types.int64, code.lshr(position, I64(PACE_BITS))))
    code.prefetch(address)
    code.prefetch(code.add(address, I64(FETCH // 2)))


@primitive
def prefetch_next(prefetches: Any, position: Any) -> Definition:
    """Prefetch the FETCH bytes at `prefetches[position >> PACE_BITS]`."""
    return types.none, lambda code, lines, at: emit_prefetch(code, prefetches, lines, at)


def multiply_panel(
    code: Builder,
    step: Step,
    tile: Any,
    centres: Any,
    first: Any,
    steps: Any,
    sums: Sequence[Any],
    words_per_load: int = 1,
    each_load: Callable[[], None] = lambda: None,
) -> list[Any]:
    """The micro-kernel. For each word t below `steps`, and each c:

        sums[c] = step(sums[c], tile[t], centres[first + c, t])

    `tile` and `centres` are matrices, taken apart. The sums stay in registers. Each centre's words are loaded
    `words_per_load` at a time, and those left over singly. `each_load` is emitted once for each such pass.
    To load several, the tile must be exactly as wide as the sums.
    """
    kind = sums[0].type
    lanes, stride = tile.shape[1], centres.shape[1]
    if words_per_load > 1:  # the rows' words then lie at constant offsets
        code.check(I64(0), lanes, I64(kind.count))
        lanes = I64(kind.count)
    code.check(I64(0), steps, tile.shape[0])
    code.check(I64(0), I64(kind.count), lanes)
    code.check(first, I64(len(sums)), centres.shape[0])
    code.check(I64(0), steps, stride)
    starts = [code.gep(centres.data, [code.mul(code.add(first, I64(c)), stride)]) for c in range(len(sums))]
    half = kind.count // 2
    accumulators = [[code.variable(register) for register in code.split(initial, half)] for initial in sums]

    def multiply_word(t: Any, words: Iterable[Any]) -> None:
        rows = code.split(code.read(code.gep(tile.data, [code.mul(t, lanes)]), kind), half)
        for word, pair in zip(words, accumulators, strict=True):
            for register, accumulator in zip(rows, pair, strict=True):
                code.store(step(code, code.load(accumulator), register, word), accumulator)

    bulk = I64(0)
    if words_per_load > 1:
        bulk, several = code.and_(steps, I64(-words_per_load)), ir.VectorType(kind.element, words_per_load)
        with cgutils.for_range_slice(code.builder, I64(0), bulk, I64(words_per_load)) as (t, _):
            each_load()
            loaded = [code.read(code.gep(start, [t]), several) for start in starts]
            for lane in range(words_per_load):
                multiply_word(code.add(t, I64(lane)), [code.shuffle(v, v, [lane] * half) for v in loaded])
    with cgutils.for_range(code.builder, steps, start=bulk) as loop:
        each_load()
        singles = (code.read(code.gep(start, [loop.index]), kind.element) for start in starts)
        multiply_word(loop.index, (code.splat(word, half) for word in singles))
    return [code.join([code.load(accumulator) for accumulator in pair]) for pair in accumulators]


@primitive
def squared_differences(tile: Any, centres: Any, first: Any, steps: Any) -> Definition:
    """Squared distances by direct differences, from a tile's lanes to each of TAIL centres."""
    vector = VectorType(tile.dtype, ROWS * 32 // tile.dtype.bitwidth)
    result = types.UniTuple(vector, TAIL)

    def emit(code: Builder, tile_value: Any, centres_value: Any, start: Any, words: Any) -> Any:
        zeros = [code.context.get_constant_null(vector)] * TAIL
        matrices = code.array(tile, tile_value), code.array(centres, centres_value)
        sums = multiply_panel(code, add_squared_difference, *matrices, start, words, zeros)
        return code.context.make_tuple(code.builder, result, sums)

    return result, emit


class Ranking:
    """The two lowest scores in each lane so far, and the slot of the lowest.

    Scores are compared by their bits, as integers, which is quicker. That misorders only negative
    scores among themselves, and a row with two of those is rechecked anyway.
    """

    def __init__(self, code: Builder, start: Any) -> None:
        self.code = code
        infinity = code.bitcast(FLOATS([float("inf")] * ROWS), INTEGERS)
        self.best, self.second = code.variable(infinity), code.variable(infinity)
        self.slot = code.variable(code.splat(code.trunc(start, I32), ROWS))

    def admit(self, score: Any, slot: Any) -> None:
        code = self.code
        key, best = code.bitcast(score, INTEGERS), code.load(self.best)
        here = code.splat(code.trunc(slot, I32), ROWS)
        code.store(code.select(code.icmp_signed("<", key, best), here, code.load(self.slot)), self.slot)
        loser = code.lanewise("smax", best, key)
        code.store(code.lanewise("smin", code.load(self.second), loser), self.second)
        code.store(code.lanewise("smin", best, key), self.best)

    def result(self) -> list[Any]:
        best, slot, second = (self.code.load(part) for part in (self.best, self.slot, self.second))
        return [self.code.bitcast(best, FLOATS), slot, self.code.bitcast(second, FLOATS)]


@primitive
def scan(
    tile: Any, terms: Any, screen: Any, slot_range: Any, scores: Any, prefetches: Any, schedule: Any
) -> Definition:
    """Score a tile against the centres in a `slot_range`: a start and a stop, a multiple of TAIL apart.

    Each score is a lower bound on a squared distance; `screen.py` derives it from the rows' `terms`
    and the centres' `screen`. All are written to `scores[slot]`. Returns, for each lane, the lowest
    score, its slot and the second lowest. Each load of words advances the prefetch `schedule` by a step.
    """
    floats = VectorType(types.float32, ROWS)
    result = types.Tuple((floats, VectorType(types.int32, ROWS), floats))

    def emit(code: Builder, *values: Any) -> Any:
        tile_value, terms_value, screen_value, range_value, out, lines, pacing = values
        (low, high), (position, pace) = code.unpack(range_value), code.unpack(pacing)
        norm, _, unit, error = code.unpack(terms_value)
        kind, field = screen.fields, {name: screen.load(code, screen_value, name) for name in screen.fields}
        matrices = code.array(tile, tile_value), code.array(kind["words"], field["words"])
        ranking, cursor = Ranking(code, low), code.variable(position)

        def prefetch_next() -> None:
            emit_prefetch(code, prefetches, lines, code.load(cursor))
            code.store(code.add(code.load(cursor), pace), cursor)

        def each_lane(name: str, slot: Any) -> Any:
            return code.splat(code.load(code.element(kind[name], field[name], types.intp, slot)), ROWS)

        def norms(slot: Any) -> Any:
            return code.fadd(norm, each_lane("norms", slot))

        def multiply(step: Step, slots: list[Any], sums: list[Any]) -> list[Any]:
            first, steps = slots[0], field["steps"]
            return multiply_panel(code, step, *matrices, first, steps, sums, WORDS_PER_LOAD, prefetch_next)

        def float_scores(slots: list[Any]) -> list[Any]:
            return multiply(add_product, slots, [norms(slot) for slot in slots])

        def byte_score(slot: Any, product: Any) -> Any:
            base = add_product(code, norms(slot), code.fneg(error), each_lane("sizes", slot))
            scaled = code.fmul(code.sitofp(product, FLOATS), each_lane("units", slot))
            return add_product(code, base, scaled, unit)

        def byte_scores(slots: list[Any]) -> list[Any]:
            products = multiply(add_byte_products, slots, [each_lane("offsets", slot) for slot in slots])
            return list(map(byte_score, slots, products))

        def scan_panels(score_panel: Callable[[list[Any]], list[Any]]) -> Any:
            middle = code.sub(high, code.urem(code.sub(high, low), I64(PANEL)))
            for begin, end, width in ((low, middle, PANEL), (middle, high, TAIL)):
                with cgutils.for_range_slice(code.builder, begin, end, I64(width)) as (first, _):
                    slots = [code.add(first, I64(c)) for c in range(width)]
                    for slot, score in zip(slots, score_panel(slots), strict=True):
                        index = cgutils.pack_array(code.builder, [slot, I64(0)])
                        place = code.element(scores, out, types.UniTuple(types.intp, 2), index, ROWS)
                        code.write(place, score)
                        ranking.admit(score, slot)
            return code.context.make_tuple(code.builder, result, ranking.result())

        in_bytes, in_floats = partial(scan_panels, byte_scores), partial(scan_panels, float_scores)
        return code.either(field["quantised"], in_bytes, in_floats) if BYTE_PRODUCTS else in_floats()

    return result, emit


@primitive
def transposed(addresses: Any, first: Any, column: Any, valid: Any, dtype: Any) -> Definition:
    """QUAD columns of the LANES rows at `addresses[first:]`, as vectors; zeros after the first `valid`."""
    vector = VectorType(dtype.instance_type, LANES)
    result = types.UniTuple(vector, QUAD)

    def emit(code: Builder, starts: Any, at: Any, offset: Any, count: Any, _: Any) -> Any:
        element = code.context.get_value_type(vector.dtype)
        quad, table = ir.VectorType(element, QUAD), code.element(addresses, starts, first, at, LANES)

        def interleave(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
            picks = (p // QUAD * LANES + base + p % QUAD for base in range(0, LANES, QUAD) for p in pattern)
            return code.shuffle(a, b, picks)

        def transpose(read: Callable[[Any], Any]) -> Any:
            rows = [code.load(code.gep(table, [I64(lane)])) for lane in range(LANES)]
            pieces = [read(code.gep(code.inttoptr(row, element.as_pointer()), [offset])) for row in rows]
            a, b, c, d = (code.join(pieces[r::QUAD]) for r in range(QUAD))
            pairs = [(interleave(a, b, p), interleave(c, d, p)) for p in ((0, 4, 1, 5), (2, 6, 3, 7))]
            columns = [interleave(*pair, p) for pair in pairs for p in ((0, 1, 4, 5), (2, 3, 6, 7))]
            return code.context.make_tuple(code.builder, result, columns)

        return code.either(
            code.icmp_signed(">=", count, I64(QUAD)),
            lambda: transpose(lambda pointer: code.read(pointer, quad)),
            lambda: transpose(lambda pointer: code.read_first(pointer, quad, count)),
        )

    return result, emit
