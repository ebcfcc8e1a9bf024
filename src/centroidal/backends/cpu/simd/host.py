"""What the processor that Numba compiles for can do, and the tile sizes that follow from it."""

from numba.core.registry import cpu_target

TARGET: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
FEATURES = frozenset(name[1:] for name in TARGET[2].split(",") if name.startswith("+"))
ARM = TARGET[0].startswith(("aarch64", "arm64"))

#: float32 values in one vector register: AVX-512, AVX, or SSE and NEON.
LANES = 16 if "avx512bw" in FEATURES else 8 if "avx" in FEATURES else 4
#: float64 values in one vector register.
DOUBLES = LANES // 2
#: Rows in a tile. Two registers of rows halve the broadcasts of centres for each multiplication.
ROWS = 2 * LANES
#: Centres multiplied at once. Their 2 × PANEL accumulators take half of the vector registers.
PANEL = 8 if LANES == 16 or ARM else 4
#: The narrower panel that ends a scan. Ranges of centres are multiples of it.
TAIL = PANEL // 2
#: Words of each centre that a scan loads at once. ARM multiplies by one lane of a register, so a load serves
#: four words. x86 broadcasts each word from memory.
WORDS_PER_LOAD = 4 if ARM else 1

#: Whether one instruction of x86 adds four byte products to each lane.
VNNI = "avx512vnni" in FEATURES if LANES == 16 else "avxvnni" in FEATURES
#: The same on ARM. Where LLVM lists no features, the name decides: every core of Apple's M series has it.
SDOT = ARM and ("dotprod" in FEATURES if TARGET[2] else TARGET[1].startswith("apple-m"))
#: Whether the processor multiplies bytes faster than floats.
BYTE_PRODUCTS = "avx2" in FEATURES or SDOT
#: Largest code of a row's value.
ROW_CODE = 127
#: What is added to a row's codes, as x86's instructions want one side unsigned.
CODE_BIAS = 0 if SDOT else 128
#: Largest code of a centre's value. Without VNNI or SDOT, two products must fit 16 bits: 2 × 255 × 64 < 2^15.
CENTRE_CODE = 127 if VNNI or SDOT else 64
