"""The compile policy: how every kernel is compiled, and where the machine code is kept.

Numba's own disk cache raises on a read-only install or a damaged index, and misses edits to callees
in other files. This one keeps a checksummed file for each kernel, in a folder named after everything
that the machine code depends on. The files are pickles of machine code, so whoever can write one can
run anything: they are loaded only from where no other user can.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba import types
from numba.core import caching, codegen, compiler, serialize
from numba.core.registry import cpu_target

from centroidal.backends.cpu.simd import views  # noqa: F401 (it teaches Numba to index views)
from centroidal.backends.cpu.simd.codegen import ArrayView, Builder, Definition, register
from centroidal.backends.cpu.simd.host import TARGET
from centroidal.backends.cpu.simd.structs import is_struct
from centroidal.core.errors import InputError
from centroidal.io.atomic import atomic_write

# No fast-math: the error bounds count on IEEE rounding, and on NaN staying NaN. No reference counts:
# kernels allocate nothing, and counting would cost an atomic operation for each array passed.
POLICY: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
PACKAGES_WITH_KERNELS = ("backends/cpu", "search")
DIGEST_BYTES = hashlib.sha256().digest_size

# For Apple's cores, LLVM 22's loop unroller splits a reduction among several accumulators. If the
# reduction is `total -= value`, it then subtracts them from each other where it should add them
# (llvm/llvm-project#201065). The option holds for all code that Numba compiles in this process.
llvmlite.binding.set_option("centroidal", "-unroll-add-parallel-reductions=false")


@functools.cache
def cache_folder() -> Path:
    """Where compiled kernels are kept, for these sources, library versions and processor."""
    settings = [getattr(numba.config, name) for name in ("BOUNDSCHECK", "OPT")]
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    identity = hashlib.sha256(repr((versions, settings, TARGET)).encode())
    for package in PACKAGES_WITH_KERNELS:
        for source in sorted((Path(__file__).parents[3] / package).rglob("*.py")):
            identity.update(source.read_bytes())
    root = os.environ.get("CENTROIDAL_CACHE") or platformdirs.user_cache_dir("centroidal")
    return Path(os.path.realpath(root)) / identity.hexdigest()[:20]


def is_own_group(group: int) -> bool:
    """Whether this is the group that many systems give each user alone, with a umask that lets it write."""
    if sys.platform != "win32":
        import grp
        import pwd

        with contextlib.suppress(KeyError):
            user, entry = pwd.getpwuid(os.geteuid()), grp.getgrgid(group)
            return group == user.pw_gid and {entry.gr_name, *entry.gr_mem} == {user.pw_name}
    return False


def find_unsafe_part(path: Path) -> Path | None:
    """Find where another user could change or swap the resolved `path`: itself, or a folder above it.

    Windows has access lists in place of modes. There, only the user's own folders count as safe.
    """
    if sys.platform == "win32":
        own = Path.home(), platformdirs.user_cache_path("centroidal")
        return None if any(path.is_relative_to(folder.resolve()) for folder in own) else path
    for part in (path, *path.parents):
        status = part.lstat()
        group_may_write = status.st_mode & stat.S_IWGRP and not is_own_group(status.st_gid)
        shared = status.st_mode & stat.S_IWOTH or group_may_write
        # In a sticky folder, such as /tmp, others can add entries but cannot replace ours.
        sticky = status.st_mode & stat.S_ISVTX and part != path
        if status.st_uid not in (0, os.geteuid()) or stat.S_ISLNK(status.st_mode) or (shared and not sticky):
            return part
    return None


def prepare_cache() -> Path:
    """Create the cache's folder, readable by all, as root may fill it for a container's user."""
    folder = cache_folder()
    try:
        for part in (*reversed(folder.parents), folder):
            if not part.exists():
                part.mkdir(mode=0o755, exist_ok=True)
        unsafe = find_unsafe_part(folder)
    except OSError as error:
        raise InputError(
            f"Cannot create {folder}: {error.strerror}. Set CENTROIDAL_CACHE to a writable folder."
        ) from None
    if unsafe:
        raise InputError(
            f"Compiled code is not kept in {folder.parent}, as other users may be able to change {unsafe}. "
            "Set CENTROIDAL_CACHE to a folder in your home folder that only you can write to."
        )
    return folder


@functools.cache
def announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        try:
            prepare_cache()
            outlook = "It takes some seconds, once."
        except InputError as error:
            outlook = str(error)
        print(f"centroidal: compiling for this processor. {outlook}", file=sys.stderr)


class KernelCache(caching.NullCache):
    """One kernel's machine code on disk. A file that is unsafe, damaged or unwritable costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"

    def path(self, argument_types: Any) -> Path:
        signature = hashlib.sha256(repr(tuple(argument_types)).encode()).hexdigest()[:12]
        return cache_folder() / f"{self.name}-{signature}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self.path(sig)
        with contextlib.suppress(OSError):
            if not find_unsafe_part(path.parent) and not find_unsafe_part(path):
                stored = path.read_bytes()
                digest, payload = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == digest:
                    return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        announce_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = serialize.dumps(cres._reduce())
        with contextlib.suppress(OSError, InputError):
            prepare_cache()
            self.path(sig).unlink(missing_ok=True)  # a damaged or unsafe file must not pass on its mode
            with atomic_write(self.path(sig), mode=0o644) as file:
                file.write(hashlib.sha256(payload).digest() + payload)


class KernelLibrary(codegen.JITCodeLibrary):
    """Optimised once, not twice, and without the loop vectoriser: the kernels spell out their vectors."""

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(loop_vectorize=False, slp_vectorize=False)
        passes.run(self._final_module, builder)


class HelperLibrary(codegen.JITCodeLibrary):
    """Left as IR. Numba would optimise it and emit machine code again at each level of calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = KernelLibrary(self.state.targetctx.codegen(), func.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: on first use, cached on disk, without the GIL.

    Numba types every field of every struct at each call, which takes longer than a small iteration. A kind of
    struct always has the same field types, so its class is enough to find the machine code.
    """
    dispatcher: Any = numba.njit(**POLICY, nogil=True, pipeline_class=KernelCompiler)(function)
    dispatcher._cache = KernelCache(function)
    entries: dict[tuple[object, ...], Callable[..., object]] = {}
    if vars(numba.config)["BOUNDSCHECK"] or not any(map(is_struct, function.__annotations__.values())):
        return dispatcher

    @functools.wraps(function)
    def call(*args: object) -> object:
        kinds = [(a.dtype, a.ndim, a.flags.c_contiguous) if type(a) is np.ndarray else type(a) for a in args]
        if (entry := entries.get(key := tuple(kinds))) is None:
            entry = entries[key] = dispatcher.compile(tuple(map(dispatcher.typeof_pyval, args)))
        return entry(*args)

    return call


def plain_type(kind: Any) -> Any:
    """One type for all constants and widths of integer, and for arrays and views."""
    if isinstance(kind, types.Tuple | types.UniTuple):
        return types.Tuple([plain_type(part) for part in kind])
    if isinstance(kind, types.Array):
        return ArrayView.of(kind)
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


def helper(function: Callable[..., Any], forceinline: bool = False) -> Any:
    """Let kernels call a function. It becomes part of each kernel that does."""

    @functools.cache
    def translate(*kinds: Any) -> Any:
        options = {**POLICY, "nopython": True, "no_cpython_wrapper": True, "forceinline": forceinline}
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = HelperLibrary(contexts[1].codegen(), function.__name__)
        return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library)

    def define(*kinds: Any) -> Definition:
        translated = translate(*map(plain_type, kinds))
        signature = translated.signature

        def emit(code: Builder, *values: Any) -> Any:
            arguments = list(map(code.cast, values, kinds, signature.args))
            code.context.add_linking_libs([translated.library])
            return code.context.call_internal(code.builder, translated.fndesc, signature, arguments)

        return signature.return_type, emit

    register(function, define, (types.VarArg(types.Any),))
    return function


def inline(function: Callable[..., Any]) -> Any:
    """A helper that is called too often to pay for the call."""
    return helper(function, forceinline=True)
