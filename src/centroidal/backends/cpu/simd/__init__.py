"""The compile policy and explicit SIMD: what extends Numba, or writes LLVM IR."""
