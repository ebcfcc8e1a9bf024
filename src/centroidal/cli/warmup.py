"""`centroidal warmup`."""

from centroidal.cli.terminal import progress, say


def warmup() -> None:
    """Compile for this processor now, so that no later fit has to."""
    from centroidal.backends.cpu.simd.jit import prepare_cache
    from centroidal.core.errors import InputError
    from centroidal.fitting.warmup import warm_up

    folder = prepare_cache()
    with progress() as step:
        for part in warm_up():
            step(f"Compiling: {part}")
    if not any(folder.glob("*")):
        raise InputError(f"Nothing could be stored in {folder}. Set CENTROIDAL_CACHE to a writable folder.")
    say(f"Ready. The compiled code is in {folder}")
