"""The compile policy, and which files of the cache are trusted."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from every_kernel import find_kernels

from centroidal.backends.cpu.simd import jit
from centroidal.backends.cpu.simd.views import section
from centroidal.core.errors import InputError

posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no owners and modes")


def subtract_all(values: np.ndarray, total: int) -> int:
    own = section(values, 0, len(values))
    for at in range(len(own)):
        total -= own[at]
    return total


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where kernels are kept during the test. Neither it nor its parent exists yet."""
    folder = tmp_path.resolve() / "cache" / "version"
    monkeypatch.setattr(jit, "cache_folder", lambda: folder)
    return folder


def is_loaded():
    """Whether a new process would load the kernel, rather than compile it."""
    compiled = jit.kernel(subtract_all)
    assert compiled(np.arange(5), 100) == 90
    return bool(compiled.stats.cache_hits)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_loop_that_subtracts(folder, dtype):
    """Without the policy, LLVM gets this wrong for Apple's cores."""
    compiled, values = jit.kernel(subtract_all), np.random.default_rng(0).integers(99, size=70, dtype=dtype)
    assert [compiled(values[:count], 7) for count in range(70)] == [
        7 - values[:count].sum() for count in range(70)
    ]


def test_every_kernel_is_in_a_package_that_names_the_cache():
    packages = tuple(f"centroidal.{path.replace('/', '.')}." for path in jit.PACKAGES_WITH_KERNELS)
    assert [name for name in find_kernels() if not name.startswith(packages)] == []
    assert all(any(name.startswith(package) for name in find_kernels()) for package in packages)


@posix_only
@pytest.mark.parametrize("umask", [0o000, 0o002, 0o022])
def test_anyone_may_read_a_new_cache_and_only_its_owner_may_write(folder, umask):
    before = os.umask(umask)
    try:
        assert [is_loaded(), is_loaded()] == [False, True]
    finally:
        os.umask(before)
    modes = [path.stat().st_mode & 0o777 for path in (folder.parent, folder, *folder.iterdir())]
    assert modes == [0o755, 0o755, 0o644]


@posix_only
@pytest.mark.parametrize(
    ("level", "mode", "trusted"),
    [
        ("folder", 0o757, False),
        ("folder", 0o775, False),
        ("folder", 0o1777, False),
        ("parent", 0o777, False),
        ("parent", 0o775, False),
        ("parent", 0o1777, True),
    ],
)
def test_a_folder_that_others_can_change_is_neither_read_nor_written(
    folder, monkeypatch, level, mode, trusted
):
    monkeypatch.setattr(jit, "is_own_group", lambda _: False)
    assert not is_loaded()
    (folder if level == "folder" else folder.parent).chmod(mode)
    assert is_loaded() == trusted
    next(folder.iterdir()).unlink()
    assert not is_loaded()
    assert any(folder.iterdir()) == trusted


@posix_only
@pytest.mark.parametrize("fault", ["mode", "link"])
def test_a_file_that_others_can_change_is_replaced(folder, tmp_path, fault):
    assert not is_loaded()
    (file,) = folder.iterdir()
    file.chmod(0o666)
    if fault == "link":
        file.symlink_to(file.rename(tmp_path / "elsewhere"))
    assert [is_loaded(), is_loaded()] == [False, True]


@posix_only
@pytest.mark.parametrize("level", [0, 1, 2], ids=["file", "folder", "parent"])
@pytest.mark.parametrize(("owner", "trusted"), [(0, True), (54321, False)])
def test_only_this_user_and_root_may_own_the_cache(folder, monkeypatch, level, owner, trusted):
    assert not is_loaded()
    (file,) = folder.iterdir()
    given_away, lstat = (file, *file.parents)[level], Path.lstat

    def with_owner(path):
        status = lstat(path)
        return os.stat_result([*status[:4], owner, *status[5:]]) if path == given_away else status

    monkeypatch.setattr(Path, "lstat", with_owner)
    if os.geteuid() == 0:  # as in a container that root built for another user
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    assert is_loaded() == trusted


@posix_only
@pytest.mark.parametrize(
    ("name", "members", "trusted"), [("ada", [], True), ("ada", ["bob"], False), ("staff", [], False)]
)
def test_a_group_may_write_if_it_is_the_user_s_alone(folder, monkeypatch, name, members, trusted):
    import grp
    import pwd

    assert not is_loaded()
    folder.chmod(0o775)
    user = pwd.struct_passwd(["ada", "", os.geteuid(), folder.stat().st_gid, "", "", ""])
    monkeypatch.setattr(pwd, "getpwuid", lambda _: user)
    monkeypatch.setattr(grp, "getgrgid", lambda group: grp.struct_group([name, "", group, members]))
    assert is_loaded() == trusted


def test_on_windows_only_the_user_s_folders_are_trusted(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(jit.platformdirs, "user_cache_path", lambda _: tmp_path / "local")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert jit.prepare_cache() == folder
        patch.setattr(Path, "home", lambda: tmp_path / "home")
        with pytest.raises(InputError, match="other users may be able to change"):
            jit.prepare_cache()
