"""A GPU for the tests: the real one if there is one, and otherwise Triton's interpreter under a GPU's rules.

CPU tensors mix freely with each other and with NumPy, which would hide every missing transfer. So the
stand-in marks the tensors that were put on "cuda", and refuses what a GPU refuses.
"""

import contextlib
import os

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

REAL = torch.cuda.is_available()
if not REAL:
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported

CUDA = torch.device("cuda", 0)
TO_HOST = {"cpu", "numpy", "tolist", "item", "__bool__"}


def marked(value):
    return getattr(value, "on_stand_in", False)


def is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value.startswith(("cpu", "cuda")))


class StandIn(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits, self.largest_download, self.launches = 0, 0, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if function is torch.device:
            return function(*args, **kwargs)
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor | np.ndarray) and leaf.ndim]
        there = any(map(marked, leaves))
        if there and name == "__get__" and function.__self__.__name__ == "device":
            return CUDA
        if there and (name == "__array__" or (name == "numpy" and not kwargs.get("force"))):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if there and name != "copy_" and not all(map(marked, tensors)):
            raise RuntimeError(f"{name} expected all tensors to be on the same device")
        named = [torch.device(leaf).type == "cuda" for leaf in leaves if is_device(leaf)]
        target = marked(args[0]) if name == "copy_" else named[0] if named else there and name not in TO_HOST
        if there and name != "new_empty" and (not target or name in ("nonzero", "bincount")):
            self.waits += 1
            self.largest_download = max(self.largest_download, 0 if target else args[0].numel())
        if any(map(is_device, leaves)):
            args, kwargs = tree_map(
                lambda leaf: torch.device("cpu") if is_device(leaf) else leaf, (args, kwargs)
            )
        if (
            target != there
            and name in ("to", "cpu", "numpy", "as_tensor", "asarray")
            and torch.is_tensor(args[0])
        ):
            args = (args[0].clone(), *args[1:])
        result = function(*args, **kwargs)
        for leaf in result if isinstance(result, tuple) else [result]:
            if target and isinstance(leaf, torch.Tensor):
                leaf.on_stand_in = True
        return result


@contextlib.contextmanager
def stand_in(patch):
    """Yields the record of waits and launches, or None on a real GPU."""
    if REAL:
        yield None
        return
    KernelInterface = pytest.importorskip("triton.runtime", reason="Triton is for Linux").KernelInterface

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
    from centroidal.gpu import labeller, measure, sums

    if not REAL:
        for tile in (labeller.BOUNDS_TILE, labeller.NARROW_SCAN, labeller.WIDE_SCAN):
            patch.setitem(tile, "ROWS", 8192)
        patch.setitem(labeller.RECHECK_TILE, "ROWS", 1024)
        patch.setattr(measure, "TILE_VALUES", 2**15)
        patch.setattr(sums, "tile_shape", lambda columns: measure.tile_shape(columns) | {"ROWS": 512})
        patch.setattr(measure, "PAIRS", (8192, 8))


def cuda(values, dtype=None):
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device="cuda")
