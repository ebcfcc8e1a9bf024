"""Compile recorded launches for one kind of GPU, which need not be here, and print what each takes.

python compile_launches.py FILE CAPABILITY
"""

import importlib
import json
import sys
from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

target = GPUTarget("cuda", int(sys.argv[2]), 32)
driver.set_active(
    SimpleNamespace(
        get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target
    )
)
found = {}
for module, name, arguments, options in torch.load(sys.argv[1], weights_only=False):
    kernel = getattr(importlib.import_module(module), name).warmup(*arguments, grid=(1,), **options)
    found[kernel.hash] = {
        "name": name,
        "shared": kernel.metadata.shared,
        "bytes": len(kernel.asm["cubin"]),
        "tensor cores": "mma" in kernel.asm["ptx"],
    }
print(json.dumps(list(found.values())))
