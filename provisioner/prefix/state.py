"""The markers that say whether a folder is a whole environment, half of one, or someone else's."""

import contextlib
import enum
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from provisioner.errors import InputError
from provisioner.lockfile.lock_file import FILE_NAME
from provisioner.payload import undo
from provisioner.prefix import ledger
from provisioner.system.files import absolute, is_draft, rename, write_atomically

FORMAT = 1
BUILDING = ".envforge-building"  # the ledger, until the build is complete
WRITTEN = ".envforge-files"  # and from then on
KEPT = undo.SHELF  # for files that were in a build's way
COMPLETE = ".envforge.json"
DELETED = ".envforge-deleted"  # beside the user's files that `delete` left
# What a half-built environment may hold, whatever its packages are.
_USUAL = {
    *("bin", "lib", "Lib", "Scripts", "share", "conda-meta", "CACHEDIR.TAG", ".trash"),
    *(FILE_NAME, "environment.yml", "pip.conf", "pip.ini", ".gitignore", COMPLETE, KEPT),
}
_KINDS: dict[str, type] = {"path": str, "backup": str, "verified": dict, "built": float}
_KINDS |= {"project": str, "lists": list}


class State(enum.Enum):
    EMPTY = enum.auto()
    INTERRUPTED = enum.auto()
    COMPLETE = enum.auto()
    FOREIGN = enum.auto()


def _claimed_names(marker: Path) -> set[str]:
    if written := ledger.read(marker):
        return written.top_level
    return set(marker.read_text(encoding="utf-8", errors="replace").splitlines())


def state_of(prefix: Path) -> State:
    if not os.path.lexists(prefix):
        return State.EMPTY
    if not prefix.is_dir():
        return State.FOREIGN
    names = set(os.listdir(prefix))
    if DELETED in names and COMPLETE not in names:
        return State.INTERRUPTED
    if BUILDING in names:
        others = names - {BUILDING, *_claimed_names(prefix / BUILDING), *_USUAL}
        drafts = all(map(is_draft, others))
        return State.INTERRUPTED if drafts else State.FOREIGN
    if COMPLETE in names:
        return State.COMPLETE
    return State.FOREIGN if names else State.EMPTY


def read_record(prefix: Path) -> dict[str, Any]:
    try:
        record = dict(json.loads((prefix / COMPLETE).read_bytes()))
        is_newer = record["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {}
    if is_newer:
        message = f"{prefix} was made by a newer envforge (format {record['format']})."
        raise InputError("environment-too-new", message, ["upgrade envforge"])
    # It is plain JSON in the user's folder, so anything may have been written over a field.
    return {key: each for key, each in record.items() if isinstance(each, _KINDS.get(key, object))}


def write_record(prefix: Path, **fields: object) -> None:
    record = {**read_record(prefix), "format": FORMAT, **fields}
    write_atomically(prefix / COMPLETE, json.dumps(record, indent=1) + "\n")


def project_of(prefix: Path) -> Path | None:
    """The folder whose files it was made from."""
    with contextlib.suppress(InputError, ValueError):
        if folder := read_record(prefix).get("project"):
            return absolute(prefix / folder)
    return None


def built_at(prefix: Path) -> float:
    """The lock is written last, and its date is copied into the marker before it changes."""
    dated = prefix / FILE_NAME if (prefix / FILE_NAME).exists() else prefix / COMPLETE
    return float(read_record(prefix).get("built") or dated.stat().st_mtime)


def mark_unfinished(prefix: Path) -> None:
    """Takes back the completion of a build."""
    rename(prefix / WRITTEN, prefix / BUILDING)


def fingerprint(prefix: Path, circumstances: str) -> str:
    """A quick digest of the files, to tell whether an earlier verdict still stands."""
    digest = hashlib.sha256(os.fsencode(circumstances))
    folders = [str(prefix)]
    while folders:
        for entry in sorted(os.scandir(folders.pop()), key=lambda each: each.name):
            if entry.name in ("__pycache__", COMPLETE):
                continue
            if entry.name.endswith((".pyc", ".pyo")) and os.path.exists(entry.path[:-1]):
                continue  # Python 2 writes these beside their sources
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
                continue
            found = entry.stat(follow_symlinks=False)
            # An edit can put the date back. A shared file's change time moves with each new link.
            changed = max(found.st_mtime_ns, found.st_ctime_ns if found.st_nlink == 1 else 0)
            facts = f"{entry.path} {found.st_size} {changed} {found.st_mode}\n"
            digest.update(os.fsencode(facts))
    return digest.hexdigest()
