"""File operations that several stages need done the same way."""

import contextlib
import hashlib
import itertools
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, and a hard-linked old one is never edited."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    try:
        draft.write_bytes(data)
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def is_draft(name: str) -> bool:
    """Whether it looks like what a kill leaves of `write_atomically`."""
    return name.startswith(".") and name.endswith(".tmp")


def files_under(folder: Path, inside: str = "") -> Iterator[str]:
    """Everything but folders, by relative path with forward slashes. No link is followed."""
    with os.scandir(folder / inside) as found:
        entries = list(found)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(folder, f"{inside}{entry.name}/")
        else:
            yield inside + entry.name


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def remove_empty_folders(folder: Path) -> None:
    """Those inside it."""
    for parent, names, _ in os.walk(folder, topdown=False):
        for name in names:
            with contextlib.suppress(OSError):
                os.rmdir(os.path.join(parent, name))


def free_path(wanted: Path) -> Path:
    """That path, or failing that the first free one of NAME-2, NAME-3 and so on."""
    numbered = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([wanted], numbered) if not os.path.lexists(each))


def access_of(found: os.stat_result) -> tuple[int, int | None]:
    """A file's permissions, and its group where that makes a difference."""
    mode = found.st_mode & 0o777
    return mode, found.st_gid if mode >> 3 & 7 != mode & 7 else None


def copy_owner(model: os.stat_result, path: Path) -> None:
    """As far as this user may: only root gives files away, and others only to their own groups."""
    if sys.platform != "win32":
        for owner, group in ((-1, model.st_gid), (model.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.lchown(path, owner, group)


def sha256_of(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def absolute(path: Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
