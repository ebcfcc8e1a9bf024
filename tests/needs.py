"""What a test needs that a system may lack. On Linux in CI everything is installed, so nothing may skip."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest


def skip_for_lack(reason):
    if os.environ.get("CI") and sys.platform == "linux":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require(*packages):
    """Skip the test, or the module that is being imported, unless these are installed."""
    if missing := [name for name in packages if not find_spec(name)]:
        skip_for_lack(f"needs {' and '.join(missing)}")


def import_or_skip(package):
    require(package)
    return import_module(package)
