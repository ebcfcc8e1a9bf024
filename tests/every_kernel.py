"""`pytest --every-kernel` fails unless the chosen tests call every `@kernel`, in this process."""

import ast
from pathlib import Path

import pytest

import centroidal

SOURCE = Path(centroidal.__file__).parent


def find_kernels():
    """The full name of each kernel. The source is parsed, as a kernel's module may never be imported."""
    names = set()
    for path in SOURCE.rglob("*.py"):
        module = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_bytes())):
            decorators = [ast.unparse(decorator) for decorator in getattr(node, "decorator_list", [])]
            if "kernel" in decorators or "jit.kernel" in decorators:
                names.add(f"{module}.{node.name}")
    return names


class EveryKernel:
    """A kernel's first call looks for it in the cache, whether or not it then has to be compiled."""

    def __init__(self):
        from centroidal.backends.cpu.simd.jit import KernelCache

        self.kernels, self.called = find_kernels(), set()
        load = KernelCache.load_overload

        def note_and_load(cache, *arguments):
            self.called.add(cache.name)
            return load(cache, *arguments)

        KernelCache.load_overload = note_and_load

    def pytest_sessionfinish(self, session):
        if self.kernels - self.called and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.line(
            f"{len(self.kernels & self.called)} of {len(self.kernels)} kernels were called."
        )
        for name in sorted(self.kernels - self.called):
            terminalreporter.line(f"FAILED: no chosen test calls {name}", red=True)
