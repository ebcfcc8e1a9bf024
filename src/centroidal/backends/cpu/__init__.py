"""The CPU back end: Numba kernels, and the shard that drives them."""
