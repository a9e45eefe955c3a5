"""Unpacks conda packages on every core, and never outside their folder."""

import contextlib
import os
import shutil
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from provisioner.errors import EnvforgeError
from provisioner.system import processes
from provisioner.system.archives import ARCHIVE_DAMAGE
from provisioner.system.machine import usable_cores

_CHUNK = 1 << 18  # tarfile copies each several times, which is cheap while it fits the cache
_MOST_THREADS = 16  # each holds several decoded blocks in memory
_STALL_SECONDS = 60.0


class _UnsafeError(ValueError):
    pass


def unpack(archive: Path, tree: Path, stop: threading.Event, lbzip2: Path | None = None) -> None:
    import zstandard

    symlinks: dict[Path, str] = {}
    try:
        for stream in _tar_streams(archive, lbzip2):
            with tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK) as tar:
                for member in tar:
                    _extract(tar, member, tree, symlinks, stop)
        _make_symlinks(tree, symlinks)
    except processes.StalledError:
        unpack(archive, tree, stop)  # the standard library is only slower
    except _UnsafeError as error:
        message = f"{archive.name} tries to write outside its folder: {error}"
        raise EnvforgeError("unsafe-archive", message, ["do not trust this lock"]) from None
    except (*ARCHIVE_DAMAGE, zstandard.ZstdError, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # bz2 reports bad data with no number
            raise
        message = f"{archive.name} matches its hash but cannot be unpacked: {error}"
        raise EnvforgeError("bad-archive", message, ["write the lock again"]) from None


def _tar_streams(archive: Path, lbzip2: Path | None) -> Iterator[Any]:
    if archive.name.endswith(".tar.bz2"):
        with _open_bzip2(archive, lbzip2) as stream:
            yield stream
        return
    import zstandard

    with zipfile.ZipFile(archive) as outer:
        for name in outer.namelist():
            if name.endswith(".tar.zst"):
                with outer.open(name) as packed:
                    yield zstandard.ZstdDecompressor().stream_reader(packed, read_size=_CHUNK)


def _open_bzip2(archive: Path, lbzip2: Path | None) -> contextlib.AbstractContextManager[Any]:
    if lbzip2:
        threads = min(usable_cores(), _MOST_THREADS)
        return processes.output_of(
            [lbzip2, f"-dcn{threads}", "--", archive], idle_timeout=_STALL_SECONDS
        )
    import bz2

    return bz2.open(archive)


def _inside(tree: Path, name: str) -> Path:
    parsed = PureWindowsPath(name)  # the stricter reading: either slash, and drives
    if parsed.drive or parsed.root or ".." in parsed.parts:
        raise _UnsafeError(name)
    return tree / name


def _extract(
    tar: tarfile.TarFile,
    member: tarfile.TarInfo,
    tree: Path,
    symlinks: dict[Path, str],
    stop: threading.Event,
) -> None:
    path = _inside(tree, member.name)
    if member.isdir():
        path.mkdir(parents=True, exist_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.issym():
        symlinks[path] = member.linkname  # made last, so that no file is written through one
    elif member.islnk():
        shutil.copy2(_inside(tree, member.linkname), path)
    elif member.isfile():
        source = tar.extractfile(member)
        assert source is not None
        _copy(source, path, member.mode, stop)
        os.utime(path, (member.mtime, member.mtime))
    else:
        raise _UnsafeError(f"{member.name} is a device or a pipe")


def _copy(source: IO[bytes], path: Path, mode: int, stop: threading.Event) -> None:
    permissions = 0o777 if mode & 0o100 else 0o666
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, permissions)) as file:
        while chunk := source.read(_CHUNK):
            if stop.is_set():
                raise EnvforgeError("cancelled", "Unpacking was cancelled.")
            file.write(chunk)


def _make_symlinks(tree: Path, symlinks: dict[Path, str]) -> None:
    root = os.path.realpath(tree)
    for path, target in symlinks.items():
        if os.path.lexists(path):
            raise _UnsafeError(f"{path.name} is both a link and a file or folder")
        path.symlink_to(target)
    for path, target in symlinks.items():
        if not Path(os.path.realpath(path)).is_relative_to(root):
            raise _UnsafeError(f"{path.name} points to {target}")
