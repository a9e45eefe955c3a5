"""What is done to one environment, or while building it, stays out of the others."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from tests.conftest import execute
from tests.packages import SITE
from tests.store.test_cache import SHARED_FILES, edit_in_place

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def create_under(envforge, stack):
    def create(umask, path):
        before = os.umask(umask)
        try:
            assert envforge(*stack.create(path)).exit_code == 0
        finally:
            os.umask(before)

    return create


@pytest.fixture
def xfs(home, tmp_path):
    """A filesystem with reflinks, mounted at ./xfs."""
    image, folder = tmp_path / "xfs.img", tmp_path / "xfs"
    folder.mkdir()
    with image.open("wb") as file:
        file.truncate(320 << 20)
    script = 'mkfs.xfs -q -m reflink=1 "$1" && mount -o loop "$1" "$2"'
    if execute("sh", "-c", script, "sh", image, folder).exit_code:
        pytest.skip("needs root, mkfs.xfs and a loop device")
    yield folder
    execute("umount", "--lazy", folder)
    image.unlink()


def everything_in(prefix):
    return [path for path in (Path(prefix), *Path(prefix).rglob("*")) if not path.is_symlink()]


def modes_in(prefix):
    return {stat.S_IMODE(path.stat().st_mode) for path in everything_in(prefix)}


def assert_independent(stack, one, two):
    for name in SHARED_FILES:
        before = (Path(two, name).read_bytes(), Path(two, name).stat().st_mode)
        edit_in_place(Path(one, name))
        Path(one, name).chmod(0o600)
        assert (Path(two, name).read_bytes(), Path(two, name).stat().st_mode) == before
    stack.assert_whole(two)


def test_modes_follow_each_build_s_own_umask(create_under):
    umasks = {"private": 0o077, "usual": 0o022, "team": 0o002}
    for path, umask in umasks.items():
        create_under(umask, path)
    for path, umask in umasks.items():
        assert modes_in(path) == {0o666 & ~umask, 0o777 & ~umask}


@needs_root
def test_a_folder_that_hands_down_its_group_does_so_to_every_file(create_under):
    Path("lab").mkdir()
    os.chown("lab", -1, 4321)
    os.chmod("lab", 0o2770)
    create_under(0o007, "lab/env")
    assert {path.stat().st_gid for path in everything_in("lab/env")} == {4321}


def test_copies_on_request(envforge, stack, monkeypatch):
    monkeypatch.setenv("ENVFORGE_LINK_MODE", "cpy")
    assert envforge(*stack.create("one")).error == (2, "bad-configuration")
    monkeypatch.setenv("ENVFORGE_LINK_MODE", "copy")
    for path in ("one", "two"):
        envforge(*stack.create(path))
    assert_independent(stack, "one", "two")


def test_reflinks_share_space_and_nothing_else(envforge, stack, xfs, monkeypatch):
    monkeypatch.setenv("ENVFORGE_CACHE_DIR", str(xfs / "cache"))
    size = len(stack.CUDA_BYTES)
    stack.add_wheel("heavy", "1.0", {"heavy/data": "x" * size})
    envforge(*stack.create("xfs/one"))
    os.sync()
    free = shutil.disk_usage(xfs).free
    envforge(*stack.create("xfs/two"))
    os.sync()
    assert free - shutil.disk_usage(xfs).free < size
    usage = envforge("cache", "info", "--json").json
    assert usage["size"] - usage["freeable"] >= 2 * size
    assert_independent(stack, "xfs/one", "xfs/two")
    assert envforge("cache", "verify").exit_code == 0


def test_bytecode_stays_valid_in_a_copy(envforge, stack, monkeypatch):
    monkeypatch.setenv("ENVFORGE_LINK_MODE", "copy")
    envforge(*stack.create())
    compiled = next(Path("env", SITE, "tensorflow/__pycache__").iterdir())
    source_time = int(Path("env", SITE, "tensorflow/__init__.py").stat().st_mtime)
    assert int.from_bytes(compiled.read_bytes()[8:12], "little") == source_time
