"""What is done to one environment, or while building it, stays out of the others."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from provisioner.install import sharing
from tests.conftest import COMMAND, execute
from tests.packages import SITE
from tests.routes.test_repairs import FILE, LIBRARY, locked  # noqa: F401
from tests.store.test_cache import SHARED_FILES, edit_in_place

pytestmark = pytest.mark.real_workers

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


def shared_in(prefix):
    files = (path for path in everything_in(prefix) if path.is_file())
    return {str(path.relative_to(prefix)) for path in files if path.stat().st_nlink > 1}


@pytest.fixture
def texts(stack, monkeypatch):
    """Files that people patch, on a filesystem without reflinks."""
    monkeypatch.setattr(sharing, "_can_reflink", lambda *_: False)
    conda = {
        "include/a.h": b"#define A\n",
        "lib/libscript.so": b"GROUP(a)\n",
        "bin/tool": b"#!sh\n",
    }
    wheel = {"data/table.db": b"\0" * 9, "data/MZ": b"MZ is a name"}
    stack.add_conda("headers", "1.0", conda, "python")
    stack.add_wheel("data", "1.0", wheel)
    return [*conda, *(f"{SITE}/{name}" for name in (*wheel, "tensorflow/__init__.py"))]


def test_an_edit_stays_in_its_environment(envforge, stack, texts):
    for path in ("one", "two"):
        envforge(*stack.create(path))
    before = [Path("two", name).read_bytes() for name in texts]
    for name in texts:
        edit_in_place(f"one/{name}")
    assert [Path("two", name).read_bytes() for name in texts] == before
    assert envforge("cache", "verify").exit_code == 0


def test_only_binaries_and_bytecode_are_shared_and_none_can_be_written(envforge, stack, texts):
    envforge(*stack.create("one"))
    Path("one/lib/big.bin").chmod(0o666)
    envforge(*stack.create("two"))
    shared = shared_in("two")
    assert {Path(name).name.partition(".")[0] for name in shared} == {"python", "big", "__init__"}
    assert not [name for name in shared if Path("two", name).stat().st_mode & 0o222]
    assert shared.isdisjoint(texts)


@pytest.mark.parametrize("has_ledger", [True, False])
def test_an_earlier_release_s_environment_stops_sharing_text(
    envforge, stack, texts, monkeypatch, has_ledger
):
    with monkeypatch.context() as earlier:
        earlier.setattr(sharing, "_lend", lambda _: True, raising=False)
        for path in ("one", "two"):
            envforge(*stack.create(path))
    if not has_ledger:
        for name in (".envforge-files", ".gitignore"):
            Path("one", name).unlink()
    os.link(stack.path, "one/mine.txt")
    assert envforge("sync", "one", "--dry-run").exit_code == 0
    assert shared_in("one") >= set(texts)
    assert envforge("sync", "one", "--no-verify", "--json").json["changed"] == []
    assert shared_in("one") & {*texts, "mine.txt"} == {"mine.txt"}
    assert not Path("one/lib/big.bin").stat().st_mode & 0o222
    assert envforge("cache", "verify").exit_code == 0
    assert envforge("delete", "one", "--yes", "--json").json["left"] == [
        os.path.abspath("one/mine.txt")
    ]


@pytest.mark.slow
def test_read_only_files_stop_no_ordinary_user(stack, locked, monkeypatch):  # noqa: F811
    def succeed(*words):
        unprivileged = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
        result = execute(*unprivileged, *COMMAND, *words)
        assert result.exit_code == 0, result.stdout + result.stderr

    lock = locked(b"\x7fELF" + LIBRARY)
    for mode in ("auto", "copy"):
        monkeypatch.setenv("ENVFORGE_LINK_MODE", mode)
        succeed("create", mode, *lock, "--no-verify")
        assert Path(mode, SITE, FILE).stat().st_nlink == 1
    assert all(mode & stat.S_IWUSR for mode in modes_in("copy"))
    succeed("delete", "auto", "--yes")
    succeed("cache", "clean")


@pytest.mark.slow
def test_modes_follow_each_build_s_own_umask(create_under):
    umasks = {"private": 0o077, "usual": 0o022, "team": 0o002}
    for path, umask in umasks.items():
        create_under(umask, path)
    for path, umask in umasks.items():
        private = {0o666 & ~umask, 0o777 & ~umask}
        assert private <= modes_in(path) <= private | {mode & ~0o222 for mode in private}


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


@pytest.mark.slow
@pytest.mark.large_cuda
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
