"""The markers that say whether a folder is a whole environment, half of one, or someone else's."""

import enum
import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from provisioner.errors import InputError
from provisioner.lockfile.lock_file import FILE_NAME
from provisioner.system.files import write_atomically

FORMAT = 1
BUILDING = ".envforge-building"
COMPLETE = ".envforge.json"
# Written by rattler or by envforge itself, whatever the packages hold.
_ALWAYS_OURS = {
    *("bin", "lib", "Lib", "Scripts", "share", "conda-meta", "CACHEDIR.TAG", ".trash"),
    *(FILE_NAME, "environment.yml", "pip.conf", "pip.ini", COMPLETE),
}


class State(enum.Enum):
    EMPTY = enum.auto()
    INTERRUPTED = enum.auto()
    COMPLETE = enum.auto()
    FOREIGN = enum.auto()


def state_of(prefix: Path) -> State:
    if not os.path.lexists(prefix):
        return State.EMPTY
    if not prefix.is_dir():
        return State.FOREIGN
    names = set(os.listdir(prefix))
    if BUILDING in names:
        claimed = (prefix / BUILDING).read_text(encoding="utf-8", errors="replace").splitlines()
        others = names - {BUILDING, *claimed, *_ALWAYS_OURS}
        drafts = all(name.startswith(".") and name.endswith(".tmp") for name in others)
        return State.INTERRUPTED if drafts else State.FOREIGN
    if COMPLETE in names:
        return State.COMPLETE
    return State.FOREIGN if names else State.EMPTY


def read_record(prefix: Path) -> dict[str, Any]:
    try:
        record = dict(json.loads((prefix / COMPLETE).read_bytes()))
        is_newer = record["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    if is_newer:
        message = f"{prefix} was made by a newer envforge (format {record['format']})."
        raise InputError("environment-too-new", message, ["upgrade envforge"])
    return record


def write_record(prefix: Path, **fields: object) -> None:
    record = {**read_record(prefix), "format": FORMAT, **fields}
    write_atomically(prefix / COMPLETE, json.dumps(record, indent=1) + "\n")


def clear_unfinished(prefix: Path) -> None:
    """The marker goes last, so that being killed here leaves the folder recognisable."""
    if state_of(prefix) is not State.INTERRUPTED:
        return
    for path in prefix.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != BUILDING:
            path.unlink()
    (prefix / BUILDING).unlink()


def fingerprint(prefix: Path, circumstances: str) -> str:
    """A quick digest of the files, to tell whether an earlier verdict still stands."""
    digest = hashlib.sha256(os.fsencode(circumstances))
    folders = [str(prefix)]
    while folders:
        for entry in sorted(os.scandir(folders.pop()), key=lambda each: each.name):
            if entry.name in ("__pycache__", COMPLETE):
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
                continue
            found = entry.stat(follow_symlinks=False)
            facts = f"{entry.path} {found.st_size} {found.st_mtime_ns} {found.st_mode}\n"
            digest.update(os.fsencode(facts))
    return digest.hexdigest()


class Construction:
    """Marks a prefix as unfinished, and lists the names in it that are ours to delete."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._claimed = set(_ALWAYS_OURS)
        self._guard = threading.Lock()
        clear_unfinished(prefix)
        prefix.mkdir(parents=True, exist_ok=True)
        (prefix / BUILDING).touch()

    def claim(self, names: Iterable[str]) -> None:
        with self._guard:
            if new := set(names) - self._claimed:
                with (self._prefix / BUILDING).open("a", encoding="utf-8") as marker:
                    marker.write("".join(f"{name}\n" for name in new))
                self._claimed |= new

    def complete(self, **fields: object) -> None:
        write_record(self._prefix, path=str(self._prefix), **fields)
        (self._prefix / BUILDING).unlink()
