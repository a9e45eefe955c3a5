import contextlib
import shutil
import tarfile
import threading

import pytest

from provisioner.errors import EnvforgeError
from provisioner.store import conda_archive
from tests.packages import bzip2, tar_of


@pytest.fixture
def lbzip2(tmp_path):
    """Makes a stand-in that decompresses, and then ends with the given status."""
    if not shutil.which("bzip2"):
        pytest.skip("bzip2 stands in for lbzip2")

    def make(status):
        program = tmp_path / "lbzip2"
        program.write_text(f'#!/bin/sh\n{shutil.which("bzip2")} -dc "$3" && exit {status}\n')
        program.chmod(0o755)
        return program

    return make


def special(kind, target=""):
    member = tarfile.TarInfo()
    member.type, member.linkname = kind, target
    return member


@pytest.mark.parametrize(
    "members",
    [
        {"../escaped": b"x"},
        {"{outside}/escaped": b"x"},
        {"a/../../escaped": b"x"},
        {"..\\escaped": b"x"},
        {"link": special(tarfile.SYMTYPE, ".."), "link/escaped": b"x"},
        {"link": special(tarfile.SYMTYPE, ".."), "link/escaped": special(tarfile.SYMTYPE, "x")},
        {"link": special(tarfile.SYMTYPE, "{outside}")},
        {"here": special(tarfile.SYMTYPE, "."), "link": special(tarfile.SYMTYPE, "here/..")},
        {"link": special(tarfile.LNKTYPE, "../a.tar.bz2")},
        {"pipe": special(tarfile.FIFOTYPE)},
    ],
)
def test_an_archive_cannot_reach_outside_its_folder(tmp_path, members):
    for member in members.values():
        if isinstance(member, tarfile.TarInfo):
            member.linkname = member.linkname.format(outside=tmp_path)
    archive, tree = tmp_path / "a.tar.bz2", tmp_path / "tree"
    archive.write_bytes(bzip2(tar_of({k.format(outside=tmp_path): v for k, v in members.items()})))
    tree.mkdir()
    with pytest.raises(EnvforgeError) as caught:
        conda_archive.unpack(archive, tree, threading.Event())
    assert caught.value.code == "unsafe-archive"
    assert sorted(tmp_path.iterdir()) == [archive, tree]


@pytest.mark.parametrize(
    ("name", "is_piped"), [("a.tar.bz2", False), ("a.tar.bz2", True), ("a.conda", False)]
)
def test_what_is_no_archive_is_refused(tmp_path, lbzip2, name, is_piped):
    (tmp_path / name).write_bytes(b"x" * 100)
    program = lbzip2(0) if is_piped else None
    with pytest.raises(EnvforgeError) as caught:
        conda_archive.unpack(tmp_path / name, tmp_path, threading.Event(), program)
    assert caught.value.code == "bad-archive"


@pytest.mark.parametrize("status", [0, 1])
def test_a_decompressor_s_failure_counts_even_after_a_whole_tar(tmp_path, lbzip2, status):
    archive, program = tmp_path / "a.tar.bz2", lbzip2(status)
    archive.write_bytes(bzip2(tar_of({"file": b"data"})))
    with pytest.raises(EnvforgeError, match="status 1") if status else contextlib.nullcontext():
        conda_archive.unpack(archive, tmp_path / "tree", threading.Event(), program)
    assert (tmp_path / "tree/file").read_bytes() == b"data"


@pytest.mark.parametrize("stall", ["", 'bzip2 -dc "$3"; exec >&-'], ids=["silent", "never ends"])
def test_a_decompressor_that_stalls_is_done_without(tmp_path, lbzip2, monkeypatch, stall):
    monkeypatch.setattr(conda_archive, "_STALL_SECONDS", 0.2, raising=False)
    archive, program = tmp_path / "a.tar.bz2", lbzip2(0)
    archive.write_bytes(bzip2(tar_of({"file": b"data"})))
    program.write_text(f"#!/bin/sh\n{stall}\nsleep 5\nexit 1\n")
    conda_archive.unpack(archive, tmp_path / "tree", threading.Event(), program)
    assert (tmp_path / "tree/file").read_bytes() == b"data"


def test_a_mirror_without_lbzip2_still_builds(envforge, stack, monkeypatch):
    monkeypatch.setattr("provisioner.store.store._WORTH_ALL_CORES", 0)
    assert envforge(*stack.create()).exit_code == 0
    stack.assert_whole("env")
