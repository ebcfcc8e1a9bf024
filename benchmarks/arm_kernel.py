"""The share of peak that llvm-mca models for the inner loops of the ARM micro-kernel.

    python3 tools/emulate.py arm64 benchmarks/arm_kernel.py [--mca llvm-mca-22] [--show]

It runs on ARM64, real or emulated, and reads the loops from the machine code of the kernel that labels rows.
Loads are modelled as hits in the first-level cache. The peak is that of the loop's multiplications alone.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator

import numba
import numpy as np

from centroidal.backends.cpu.dense import DenseShard
from centroidal.backends.cpu.kernels.assign import TaskPlan, assign_rows
from centroidal.backends.cpu.kernels.bounds import NO_BOUNDS
from centroidal.backends.cpu.labeller import NO_SUMS
from centroidal.backends.cpu.simd.host import ARM, PANEL
from centroidal.backends.cpu.simd.jit import POLICY, KernelCompiler

CORES = ["neoverse-v2", "neoverse-v1", "neoverse-n2", "neoverse-n1"]
MULTIPLICATIONS = ["fmla", "sdot"]
ITERATIONS = 1000


def compile_to_assembly() -> str:
    """Compile the kernel afresh, as cached code cannot be listed."""
    rows = np.eye(2)
    labeller = DenseShard(rows).make_labeller(rows, NO_BOUNDS)
    plan = TaskPlan(1, labeller.codes, False, 0.0, 0.0)
    arguments = (np.zeros(3, np.int64), labeller.make_problem(rows), plan, NO_SUMS, labeller.scratch_for(0))
    dispatcher = numba.njit(**POLICY, pipeline_class=KernelCompiler)(assign_rows.__wrapped__)
    signature = tuple(map(numba.typeof, arguments))
    dispatcher.compile(signature)
    return dispatcher.inspect_asm(signature)


def find_inner_loops(assembly: str) -> Iterator[list[str]]:
    """Find the blocks that branch back to their own labels."""
    for label, block in re.findall(r"^(\.?LBB\w+):.*\n((?:\t.*\n)+)", assembly, re.MULTILINE):
        lines = [line.strip() for line in block.splitlines() if not line.startswith("\t.")]
        for at, line in enumerate(lines):
            if line.endswith(label):
                yield lines[: at + 1]


def model_cycles(mca: str, core: str, lines: list[str]) -> float:
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="\n".join(lines), text=True)
    return int(report.partition("Total Cycles:")[2].split()[0]) / ITERATIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mca", default="llvm-mca", help="the program; LLVM 14 has no Neoverse V2")
    parser.add_argument("--show", action="store_true", help="print the loops too")
    options = parser.parse_args()
    if not ARM:
        sys.exit("Run this on ARM64, or through tools/emulate.py.")
    loops = list(find_inner_loops(compile_to_assembly()))
    print(
        f"| loop | multiplications | instructions | {' | '.join(CORES)} |\n|---|{'--:|' * (2 + len(CORES))}"
    )
    for name in MULTIPLICATIONS:
        loop = max(loops, key=lambda lines: sum(line.startswith(name) for line in lines))
        products = [line for line in loop if line.startswith(name)]
        if len(products) < 2 * PANEL:  # this processor does not have the instruction
            continue
        cycles = [[model_cycles(options.mca, core, lines) for lines in (products, loop)] for core in CORES]
        shares = " | ".join(f"{peak / whole:.0%}" for peak, whole in cycles)
        print(f"| `{name}` | {len(products)} | {len(loop)} | {shares} |")
        if options.show:
            print(*loop, sep="\n")


if __name__ == "__main__":
    main()
