"""A copy is whole or absent."""

import errno
import os

import pytest

from provisioner.install.sharing import Sharing, place


@pytest.mark.parametrize("size", [0, 1, 700_000])
def test_a_copy_outlasts_short_writes(tmp_path, monkeypatch, size):
    source, target, write = tmp_path / "source", tmp_path / "target", os.write
    source.write_bytes(os.urandom(size))
    monkeypatch.setattr(os, "write", lambda file, data: write(file, data[:100_000]))
    place(str(source), str(target), Sharing.COPY, 0o644)
    assert target.read_bytes() == source.read_bytes()
    assert target.stat().st_mtime_ns == source.stat().st_mtime_ns


def test_a_full_disk_leaves_no_half_copy(tmp_path, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    target = tmp_path / "target"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "write", write)
        place(__file__, str(target), Sharing.COPY, 0o644)
    assert not target.exists()
