import os

import pytest

from centroidal.cli.warmup import warmup
from centroidal.core.errors import InputError


def test_warmup_succeeds_only_if_code_was_stored(tmp_path, monkeypatch, capsys):
    def compile_and_store():
        yield "everything"
        (tmp_path / "kernel").touch()

    monkeypatch.setattr("centroidal.backends.cpu.simd.jit.cache_folder", tmp_path.resolve)
    monkeypatch.setattr("centroidal.fitting.warmup.warm_up", lambda: ["everything"])
    with pytest.raises(InputError, match="CENTROIDAL_CACHE"):
        warmup()
    monkeypatch.setattr("centroidal.fitting.warmup.warm_up", compile_and_store)
    warmup()
    assert str(tmp_path.resolve()) in capsys.readouterr().out


@pytest.mark.skipif(os.name != "posix", reason="Windows has no owners and modes")
def test_warmup_refuses_a_folder_that_others_can_write(tmp_path, monkeypatch):
    tmp_path.chmod(0o777)
    monkeypatch.setattr(
        "centroidal.backends.cpu.simd.jit.cache_folder", lambda: tmp_path.resolve() / "version"
    )
    with pytest.raises(InputError, match=rf"other users may be able to change .*{tmp_path.name}\. Set"):
        warmup()
