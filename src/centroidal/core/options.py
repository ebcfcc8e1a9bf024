"""Names an option in a message: as a flag to the command's user, and as a parameter to a Python caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: The flags that are not their parameter's name with dashes.
FLAGS = {"k": "-k", "n_jobs": "--jobs"}

_in_command = ContextVar("in_command", default=False)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Make `option` give flags in this block. Another thread needs a copy of the context."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def option(name: str, value: object = None) -> str:
    """Spell an option, with a value if one is given: `--header-row 3` or `header_row=3`."""
    if not _in_command.get():
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    flag = FLAGS.get(name, "--" + name.replace("_", "-"))
    if value is False:
        return flag.replace("--", "--no-")
    if value is None or value is True:
        return flag
    return f"{flag} {value}" if any(map(str.isalnum, str(value))) else f"{flag} {value!r}"
