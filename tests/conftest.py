import pytest
from browser import launch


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
