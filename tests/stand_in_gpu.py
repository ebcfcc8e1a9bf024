"""A GPU for the tests: the real one if there is one, and otherwise Triton's interpreter under a GPU's rules.

This module can be imported without PyTorch. The fixture `gpu` then skips its test.
"""

import contextlib
import os
from importlib.util import find_spec

import numpy as np
from needs import require

REAL = False
if find_spec("torch"):
    import torch

    REAL = torch.cuda.is_available()
if not REAL:
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported


@contextlib.contextmanager
def stand_in(patch):
    """Yields the record of waits and launches, or None on a real GPU."""
    require("torch", "triton")
    if REAL:
        yield None
        return
    from stand_in_tensors import StandIn, marked
    from torch.utils._pytree import tree_leaves
    from triton.runtime import KernelInterface

    answers = {"is_available": True, "current_device": 0, "device_count": 1, "get_device_capability": (8, 0)}
    answers |= {"mem_get_info": (2**34, 2**34), "memory_reserved": 0, "memory_allocated": 0}
    for name, answer in (answers | {"device": contextlib.nullcontext()}).items():
        patch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    patch.setattr(torch.cuda, "_lazy_init", lambda: None)
    mode, launcher = StandIn(), KernelInterface.__getitem__

    def checked(kernel, grid):
        def launch(*args, **options):
            assert all(marked(leaf) for leaf in tree_leaves(args) if isinstance(leaf, torch.Tensor))
            mode.launches.append((kernel.fn.__module__, kernel.fn.__name__, args, options))
            with torch._C.DisableTorchFunction(), np.errstate(all="ignore"):
                launcher(kernel, grid)(*args, **options)

        return launch

    patch.setattr(KernelInterface, "__getitem__", checked)
    with mode:
        yield mode


def use_tall_tiles(patch):
    """The interpreter's time goes by the tile, so tests of many rows give each tile more of them."""
    from centroidal.backends.gpu import labeller, measure, sums

    if not REAL:
        for tile in (labeller.BOUNDS_TILE, labeller.NARROW_SCAN, labeller.WIDE_SCAN):
            patch.setitem(tile, "ROWS", 8192)
        patch.setitem(labeller.RECHECK_TILE, "ROWS", 1024)
        patch.setattr(measure, "TILE_VALUES", 2**15)
        patch.setattr(sums, "tile_shape", lambda columns: measure.tile_shape(columns) | {"ROWS": 512})
        patch.setattr(measure, "PAIRS", (8192, 8))


def cuda(values, dtype=None):
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device="cuda")
