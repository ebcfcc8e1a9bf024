import pytest
from browser import launch
from every_kernel import EveryKernel


def pytest_addoption(parser):
    parser.addoption("--every-kernel", action="store_true", help="fail unless every kernel is called")


def pytest_configure(config):
    if config.getoption("--every-kernel"):
        config.pluginmanager.register(EveryKernel())


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, for `browser.visit`. Closed after each module, so that later tests may fork."""
    with launch() as chromium:
        yield chromium


@pytest.fixture
def gpu(monkeypatch):
    """Makes "cuda" work. On the stand-in, it also counts waits and keeps each launch."""
    from stand_in_gpu import stand_in

    with stand_in(monkeypatch) as record:
        yield record
