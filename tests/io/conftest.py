import pytest

from centroidal.core.options import naming_flags
from centroidal.io.reading.read import read_table
from centroidal.io.table import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Save some text or bytes, and read them as the command does."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    with naming_flags():
        yield read
