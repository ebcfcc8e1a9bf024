"""The NVIDIA back end: Triton kernels, and the shard that drives them. It needs the `gpu` extra."""
