"""The swap search's kernels: Hartigan's moves and swap trials, on dense and on sparse rows."""
