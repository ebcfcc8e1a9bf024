"""What the processor that Numba compiles for can do, and the tile sizes that follow from it."""

from numba.core.registry import cpu_target

TARGET: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
FEATURES = frozenset(name[1:] for name in TARGET[2].split(",") if name.startswith("+"))

#: float32 values in one vector register: AVX-512, AVX, or SSE and NEON.
LANES = 16 if "avx512bw" in FEATURES else 8 if "avx" in FEATURES else 4
#: float64 values in one vector register.
DOUBLES = LANES // 2
#: Rows in a tile. Two registers of rows halve the broadcasts of centres for each multiplication.
ROWS = 2 * LANES
#: Centres multiplied at once. Their 2 × PANEL accumulators take half of the vector registers.
PANEL = 8 if LANES == 16 or TARGET[0].startswith(("aarch64", "arm64")) else 4
#: The narrower panel that ends a scan. Ranges of centres are multiples of it.
TAIL = PANEL // 2

#: Whether one instruction adds four byte products to each lane.
VNNI = "avx512vnni" in FEATURES if LANES == 16 else "avxvnni" in FEATURES
#: Whether the processor multiplies bytes faster than floats.
BYTE_PRODUCTS = "avx2" in FEATURES
#: Largest code of a row's value. Rows are stored with 128 added, as the instructions want one side unsigned.
ROW_CODE = 127
#: Largest code of a centre's value. Without VNNI, two products must fit 16 bits: 2 × 255 × 64 < 2^15.
CENTRE_CODE = 127 if VNNI else 64
