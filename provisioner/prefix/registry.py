"""Finds the user's environments, and their backups."""

import contextlib
import enum
import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from provisioner.errors import EnvforgeError
from provisioner.prefix import registration, state
from provisioner.prefix.inventory import made_at
from provisioner.prefix.layout import Prefix
from provisioner.system.files import absolute, write_atomically

FORMAT = 1
_BACKUP = re.compile(r"(.+)\.backup(-\d+)?")


class Standing(enum.StrEnum):
    READY = enum.auto()
    UNFINISHED = enum.auto()
    MOVED = enum.auto()
    MISSING = enum.auto()


@dataclass(frozen=True)
class Known:
    prefix: Prefix
    standing: Standing


def _folder() -> Path:
    import platformdirs

    return platformdirs.user_state_path("envforge") / "environments"


def _entry(prefix: Path) -> Path:
    """One file each, so that builds on several nodes need no lock."""
    return _folder() / f"{hashlib.sha256(os.fsencode(prefix)).hexdigest()[:16]}.json"


def remember(prefix: Path) -> None:
    with contextlib.suppress(OSError):  # a home that cannot be written stops no build
        if not _entry(prefix).exists():
            write_atomically(_entry(prefix), json.dumps({"format": FORMAT, "path": str(prefix)}))


def is_remembered(prefix: Path) -> bool:
    return _entry(prefix).exists()


def forget(prefix: Path) -> None:
    _entry(prefix).unlink(missing_ok=True)


def remembered() -> Iterator[Path]:
    for file in _folder().glob("*.json"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            path = Path(json.loads(file.read_bytes())["path"])
            yield from [path] if _entry(path) == file else []


def _children(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder)]
    except OSError:
        return []


def _standing(path: Path) -> Standing:
    if os.path.exists(path / state.BUILDING):
        return Standing.UNFINISHED
    if not os.path.exists(path / state.COMPLETE):
        return Standing.MISSING
    return Standing.READY if made_at(Prefix(path)) in (None, path) else Standing.MOVED


def known_environments() -> list[Known]:
    """Release 0.1.0 remembered none, and a moved one is elsewhere, so likely places are tried."""
    known = set(remembered())
    lost = {path for path in known if _standing(path) is Standing.MISSING}
    folders = {Path.cwd(), *registration.named_folders(), *(path.parent for path in lost)}
    likely = [*registration.registered_paths(), *(p for f in folders for p in _children(f))]
    standings = {path: _standing(path) for path in {*known, *map(absolute, likely)}}
    present = {path for path, each in standings.items() if each is not Standing.MISSING}
    present = {path for path in present if not is_backup(path)}
    origins = {made_at(Prefix(path)) for path in present}
    return [Known(Prefix(path), standings[path]) for path in sorted(present | (lost - origins))]


def is_backup(path: Path) -> bool:
    named = _BACKUP.fullmatch(path.name)
    return named is not None and path in backups_of(path.with_name(named[1]))


def backups_of(prefix: Path) -> list[Path]:
    """A name is no proof: a marker must name it, or its own files say that it was made here."""
    similar = [
        path
        for path in sorted(_children(prefix.parent))
        if (named := _BACKUP.fullmatch(path.name)) and named[1] == prefix.name
        if not path.is_symlink() and Prefix(path).is_environment
    ]
    named_by_markers = set()
    for path in (prefix, *similar):
        with contextlib.suppress(EnvforgeError):  # of a newer release
            named_by_markers.add(state.read_record(path).get("backup"))
    return [p for p in similar if p.name in named_by_markers or made_at(Prefix(p)) == prefix]
