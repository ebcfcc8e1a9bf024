"""Run another system's Python on this checkout: ARM64 Linux under QEMU, or Windows under Wine.

    python3 tools/emulate.py arm64 -m pytest tests/backends/cpu/test_direct.py
    python3 tools/emulate.py windows -m centroidal fit examples/penguins.csv -k 3

The host is Debian with Python 3.11 or later and pip. The first run builds the system in
`centroidal-emulation` in the user's cache folder. docs/platforms.md says what else each system needs.
"""

import fcntl
import getpass
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "centroidal-emulation"

#: Like an Apple M1, it has no SVE. Pointer authentication is off because it is slow to emulate.
QEMU_PROCESSOR = "max,sve=off,pauth=off"
#: The wheels that Debian 12's glibc 2.36 can load.
ARM64_WHEELS = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 37))]
#: On older Pythons, Dask waits for the clock to repeat a reading, and Wine's is too fine ever to do so.
WINDOWS_PYTHON = "3.13"
#: Dependencies on Windows alone. pip evaluates markers for the host, and would leave them out.
WINDOWS_REQUIREMENTS = ["colorama", "tzdata"]
WINDOWS_TOOLS = {
    "wine": "Debian's packages wine and wine64",
    "x86_64-w64-mingw32-ld": "Debian's package binutils-mingw-w64-x86-64",
    "micromamba": "micromamba",
}


def call(*command: str | Path) -> None:
    """Run a step of the set-up. Standard output is kept for the emulated program."""
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def build_once(folder: Path, recipe: str, build: Callable[[], None]) -> None:
    """Have `build` fill an empty folder, unless it has already done so for the same recipe."""
    stamp = folder.with_name(f"{folder.name}.built")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == recipe:
            return
        print(f"Building {folder}", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        build()
        stamp.write_text(recipe)


def unpack_debian_packages(folder: Path, architecture: str, packages: Sequence[str]) -> None:
    """Extract packages and their dependencies. Nothing is installed, so this needs no root."""

    def build() -> None:
        folder.mkdir()
        with tempfile.TemporaryDirectory() as state:
            settings = {
                "APT::Architecture": architecture,
                "APT::Architectures": architecture,
                "APT::Sandbox::User": getpass.getuser(),
                "Debug::NoLocking": "true",
                "Dir::Cache": state,
                "Dir::State": state,
                "Dir::State::status": os.devnull,
            }
            apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
            for name in ("lists", "archives"):
                Path(state, name, "partial").mkdir(parents=True)
            call(*apt, "update")
            call(*apt, "install", "--download-only", "--no-install-recommends", *packages)
            for archive in Path(state, "archives").glob("*.deb"):
                call("dpkg-deb", "--extract", archive, folder)

    build_once(folder, " ".join([architecture, *packages]), build)


def install_wheels(folder: Path, python: str, platforms: Sequence[str], more: Sequence[str] = ()) -> None:
    """Install what the project and its extras `dask` and `test` need, built for another system."""
    extras = PROJECT["optional-dependencies"]
    requirements = [*PROJECT["dependencies"], *extras["dask"], *extras["test"], *more]

    def build() -> None:
        target = [f"--target={folder}", f"--python-version={python}", "--only-binary=:all:"]
        target += [f"--platform={platform}" for platform in platforms]
        if python != f"{sys.version_info.major}.{sys.version_info.minor}":
            target.append("--no-compile")  # the host's bytecode would be of no use
        call(sys.executable, "-m", "pip", "install", "-qq", "--no-warn-conflicts", *target, *requirements)
        # The source comes from the checkout, but `centroidal --version` reads an installed package's record.
        record = folder / f"centroidal-{PROJECT['version']}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: centroidal\nVersion: {PROJECT['version']}\n")

    build_once(folder, " ".join([python, PROJECT["version"], *requirements]), build)


def run_on_arm64(arguments: Sequence[str]) -> int:
    """Kernels are compiled for an Apple M1, unless NUMBA_CPU_NAME names another core."""
    home = CACHE / "arm64"
    root, packages, launcher = home / "root", home / "packages", home / "root/usr/bin/emulated-python"
    host = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    unpack_debian_packages(home / "qemu", host, ["qemu-user-static"])
    unpack_debian_packages(root, "arm64", ["python3", "libstdc++6", "libgomp1"])
    python = (root / "usr/bin/python3").resolve()
    install_wheels(packages, python.name.removeprefix("python"), ARM64_WHEELS)

    # With -0, `sys.executable` is the launcher, so the processes that Python starts are emulated too.
    qemu = home / "qemu/usr/bin/qemu-aarch64-static"
    command = shlex.join(map(str, [qemu, "-cpu", QEMU_PROCESSOR, "-L", root, "-0", launcher, python]))
    script = f'#!/bin/sh\nexec {command} "$@"\n'
    if not launcher.exists() or launcher.read_text() != script:
        launcher.write_text(script)
        launcher.chmod(0o755)

    os.environ.setdefault("NUMBA_CPU_NAME", "apple-m1")
    os.environ.setdefault("NUMBA_CPU_FEATURES", "+neon,+dotprod")
    os.environ["PYTHONPATH"] = f"{CHECKOUT / 'src'}:{packages}"
    os.execv(launcher, [launcher, *arguments])


def build_windows_python(folder: Path) -> None:
    """conda-forge's Python, which comes with Microsoft's C runtime."""
    with tempfile.TemporaryDirectory() as scratch:
        source = ["--platform=win-64", "--override-channels", "--channel=conda-forge"]
        target = [f"--root-prefix={scratch}", f"--prefix={folder}"]
        call("micromamba", "create", "--quiet", "--yes", *source, *target, f"python={WINDOWS_PYTHON}")
        # Rust's standard library, in Polars, takes random bytes from a library that Wine 8 does not have.
        exports = Path(scratch, "exports.def")
        exports.write_text("EXPORTS ProcessPrng = advapi32.SystemFunction036\n")
        call("x86_64-w64-mingw32-ld", "--shared", "--entry=0", "-o", folder / "bcryptprimitives.dll", exports)
    (folder / "DLLs/_wmi.pyd").unlink()  # it calls what Wine 8 lacks, and `platform` can do without it


def build_wine_prefix() -> None:
    call("wine", "wineboot", "--init")
    call("wine", "winecfg", "-v", "win10")


def run_on_windows(arguments: Sequence[str]) -> int:
    """Wine shows the host's files as drive Z:. Both output streams arrive on standard output."""
    if missing := [source for tool, source in WINDOWS_TOOLS.items() if not shutil.which(tool)]:
        sys.exit(f"Install {', '.join(missing)} first.")
    home = CACHE / "windows"
    python, packages = home / "python", home / "packages"
    os.environ.setdefault("WINEDEBUG", "-all")
    os.environ |= {
        "LC_ALL": "C.UTF-8",
        "PYTHONPATH": f"Z:{CHECKOUT / 'src'};Z:{packages}",
        "WINEPREFIX": str(home / "prefix"),
        "WINEPATH": f"Z:{python / 'Library/bin'}",
        # Leave out Mono, Gecko, desktop menus, and the debugger, which would hold up a test that crashes on
        # purpose. Prefer Microsoft's C runtime to Wine's, as NumPy needs it.
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;"
        "ucrtbase,msvcp140,vcruntime140,vcruntime140_1,vcomp140=native,builtin",
    }
    build_once(python, WINDOWS_PYTHON, lambda: build_windows_python(python))
    build_once(home / "prefix", "win10", build_wine_prefix)
    install_wheels(packages, WINDOWS_PYTHON, ["win_amd64"], WINDOWS_REQUIREMENTS)

    command = ["wine", str(python / "python.exe"), *arguments]
    if all(os.isatty(stream) for stream in range(3)):
        os.execvp(command[0], command)
    # Under Wine 8, Python does not start if a standard stream is a plain file, so it gets pipes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.close()
        while output := process.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return process.returncode


def main() -> int:
    systems = {"arm64": run_on_arm64, "windows": run_on_windows}
    if len(sys.argv) < 2 or sys.argv[1] not in systems:
        sys.exit(__doc__)
    os.environ["PYTHONNOUSERSITE"] = "1"
    os.environ.pop("CI", None)  # it would forbid skipping the tests that need PyTorch or Chromium
    os.environ.pop("OPENBLAS_CORETYPE", None)  # it would name a core of the host
    return systems[sys.argv[1]](sys.argv[2:])


if __name__ == "__main__":
    sys.exit(main())
