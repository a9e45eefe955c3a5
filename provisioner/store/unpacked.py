"""An unpacked package, with a record that shows whether any of its files has changed since.

Where environments share files with the cache through hard links, root can still edit both at once.
"""

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from provisioner.prefix.ledger import Written
from provisioner.system.files import files_under, write_atomically
from provisioner.system.fingerprints import all_match, fingerprint_of
from provisioner.system.win32 import change_time_ns

_RECORD, _LAST_LINK = "seal.json", "last-link"


@dataclass(frozen=True)
class UnpackedPackage:
    folder: Path
    files: list[tuple[str, int, int, int, str]]  # path, size, modified, mode, fingerprint
    symlinks: dict[str, str]

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def size(self) -> int:
        return sum(file[1] for file in self.files)

    def written(self) -> list[Written]:
        links = (Written(name, content=to) for name, to in self.symlinks.items())
        return [*map(Written._make, self.files), *links]

    def note_linked(self) -> None:
        """Linking or unlinking moves each file's change time; a later move is another's doing."""
        write_atomically(self.folder / _LAST_LINK, "")


def write_record(entry: Path) -> None:
    tree = entry / "tree"
    files, symlinks = [], {}
    for name in files_under(tree):
        path = os.path.join(tree, name.replace("/", os.sep))
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode):
            symlinks[name] = os.readlink(path)
        elif stat.S_ISREG(found.st_mode):
            facts = found.st_size, found.st_mtime_ns, found.st_mode, fingerprint_of(path)
            files.append((name, *facts))
    (entry / _RECORD).write_text(json.dumps({"files": sorted(files), "symlinks": symlinks}))
    (entry / _LAST_LINK).touch()


def open_if_intact(entry: Path, *, rehash: bool = False) -> UnpackedPackage | None:
    tree = f"{entry / 'tree'}{os.sep}"
    try:
        record = json.loads((entry / _RECORD).read_bytes())
        linked_at = change_time_ns(entry / _LAST_LINK, (entry / _LAST_LINK).stat())
        suspects = {}
        for name, size, modified, mode, digest in record["files"]:
            path = tree + name.replace("/", os.sep)
            found = os.lstat(path)
            is_same_mode = found.st_mode in (mode, mode & ~0o222)  # sharing makes it read-only
            if (found.st_size, found.st_mtime_ns) != (size, modified) or not is_same_mode:
                return None
            # No program can set the change time, so it shows an edit that put the old date back.
            # Deleting an environment by hand moves it too, so the content decides.
            if rehash or change_time_ns(path, found) > linked_at:
                suspects[path] = size, digest
        if not all_match(suspects):
            return None
        if any(os.readlink(tree + name) != to for name, to in record["symlinks"].items()):
            return None
    except (OSError, ValueError, KeyError):
        return None
    return UnpackedPackage(entry, record["files"], record["symlinks"])


def last_use(entry: Path) -> float:
    return (entry / _LAST_LINK).stat().st_mtime if (entry / _LAST_LINK).exists() else 0


def is_linked(entry: Path) -> bool:
    """Whether an environment shares one of its files, by a hard link."""
    return any(os.lstat(entry / name).st_nlink > 1 for name in files_under(entry))
