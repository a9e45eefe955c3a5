"""How an environment gets its files from the cache.

People patch packages in place, so a hard link is only ever to a read-only binary or to bytecode.
"""

import contextlib
import enum
import errno
import os
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from provisioner.errors import InputError
from provisioner.system import reflinks
from provisioner.system.files import access_of, copy_owner, drafting, rename

_VARIABLE = "ENVFORGE_LINK_MODE"
_CANNOT_LINK = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP, errno.EINVAL, errno.ENOSYS)
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_CHUNK = 1 << 18
# ELF, static libraries, Mach-O, and Windows's two. A name will not do: libc.so is a script.
_BINARY = (
    b"\x7fELF",
    b"!<arch>\n",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"MZ\x90\0",
    b"MZx\0",
)


class Sharing(enum.StrEnum):
    REFLINK = enum.auto()
    HARD_LINK = enum.auto()  # for binaries and bytecode; the rest is copied
    COPY = enum.auto()


def may_hard_link() -> bool:
    mode = os.environ.get(_VARIABLE) or "auto"
    if mode not in ("auto", "copy"):
        message = f"{_VARIABLE} is {mode!r}."
        raise InputError("bad-configuration", message, ["set it to auto or copy"])
    return mode == "auto"


def _can_reflink(source_folder: Path, target_folder: Path) -> bool:
    with (
        contextlib.suppress(OSError),
        tempfile.TemporaryFile(dir=source_folder, buffering=0) as source,
        tempfile.TemporaryFile(dir=target_folder) as target,
    ):
        source.write(b"x")
        return reflinks.clone(source.fileno(), target.fileno())
    return False


def choose(
    scratch: Path, cached: os.stat_result, prefix: Path, wanted: os.stat_result, may_hard_link: bool
) -> Sharing:
    """`cached` and `wanted` describe a new file in the cache's scratch folder and in the prefix."""
    if _can_reflink(scratch, prefix):
        return Sharing.REFLINK
    # A hard link would bring the cache's group and mode with it.
    is_alike = (cached.st_dev, access_of(cached)) == (wanted.st_dev, access_of(wanted))
    return Sharing.HARD_LINK if may_hard_link and is_alike else Sharing.COPY


def place(source: str, target: str, sharing: Sharing, mode: int) -> None:
    """`mode` is for a copy."""
    try:
        if sharing is not Sharing.HARD_LINK or not (_lend(source) and _link(source, target)):
            _copy(source, target, sharing, mode)
    except FileExistsError:
        os.unlink(target)  # as with pip, the later of two packages that share a file wins
        place(source, target, sharing, mode)


def unshare(prefix: Path, paths: Iterable[str]) -> None:
    """Replaces each hard link that may not be one with a copy."""
    for path, found in _wrongly_shared(prefix, paths):
        with drafting(Path(path)) as draft:
            _copy(path, str(draft), Sharing.COPY, 0o600)
            copy_owner(found, draft)
            draft.chmod(found.st_mode)


def unshare_new(prefix: Path, paths: Iterable[str], spare: Path) -> None:
    """The same for a prefix that nobody uses yet. ext4 writes out a file that replaces another.

    `spare` is a free path in the cache.
    """
    for path, found in _wrongly_shared(prefix, paths):
        rename(path, spare)
        _copy(str(spare), path, Sharing.COPY, found.st_mode & 0o777)
        os.unlink(spare)


def _wrongly_shared(prefix: Path, paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    for path in (f"{prefix}{os.sep}{each}" for each in paths):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            found = os.lstat(path)
            if stat.S_ISREG(found.st_mode) and found.st_nlink > 1 and not _lend(path):
                yield path, found


def _lend(path: str) -> bool:
    """Whether the file may be shared. If so, it is read-only from now on."""
    if not path.endswith(".pyc"):
        if path.endswith((".py", ".h")):  # most files, which spares opening them
            return False
        with open(path, "rb", 0) as file:
            if not file.read(8).startswith(_BINARY):
                return False
    mode = os.stat(path).st_mode
    if mode & 0o222 and sys.platform != "win32":  # which would then refuse to delete any link
        try:
            os.chmod(path, mode & ~0o222)
        except PermissionError:  # it is another user's
            return False
    return True


def _link(source: str, target: str) -> bool:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in _CANNOT_LINK:
            raise
        return False
    return True


def _copy(source: str, target: str, sharing: Sharing, mode: int) -> None:
    """Unbuffered, since most files are small and the calls around their bytes are the cost."""
    with open(source, "rb", 0) as original:
        found = os.fstat(original.fileno())
        copy = os.open(target, _NEW_FILE, mode)
        try:
            try:
                if not (sharing is Sharing.REFLINK and reflinks.clone(original.fileno(), copy)):
                    while chunk := original.read(min(found.st_size, _CHUNK)):
                        while chunk:
                            chunk = chunk[os.write(copy, chunk) :]
            finally:
                os.close(copy)
            os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))  # bytecode depends on it
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(target)  # no record describes half a file
            raise
