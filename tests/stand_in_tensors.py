"""Tensors on the host under a GPU's rules.

CPU tensors mix freely with each other and with NumPy, which would hide every missing transfer. So the
stand-in marks the tensors that were put on "cuda", and refuses what a GPU refuses.
"""

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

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
