"""The cache of release 0.1.0, which lay among whatever else its folder held, with no marker.

A file there counts as ours only where a hash or an entry's record says so.
"""

import contextlib
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from provisioner.store.entry import recorded_paths
from provisioner.system import mutexes
from provisioner.system.files import remove_empty_folders, sha256_of

# How it named things. That is enough to point them out, and never to delete them.
_NAMES = {
    "archives": r"[0-9a-f]{64}",
    "built": r"[0-9a-f]{64}-py.*|envforge-\w{8}",
    "store-v1": r".*-[0-9a-f]{20}(-py.*)?",
    "repodata": r"[0-9a-f]{16}",
    "logs": r".*-[0-9a-f]{8}\.log",
    "work": r"envforge-[0-9a-f]{8}",
    "uv": r"[a-z-]+-v\d+",
}
_PACKAGES = (".conda", ".whl", ".tar.bz2", ".tar.gz", ".zip")


def whole_wheel(folder: Path) -> Path | None:
    """The wheel in a folder of `built`, if it has the hash that is recorded beside it."""
    recorded = folder / "sha256"
    digest = recorded.read_text(errors="replace") if recorded.is_file() else None
    return next((each for each in folder.glob("*.whl") if sha256_of(each) == digest), None)


class FirstCache:
    def __init__(self, location: Path) -> None:
        self._location = location
        self.archives = location / "archives"
        self.built = location / "built"

    def _named(self, part: str) -> list[Path]:
        # Every use of that release made these two, before it stored anything.
        if not all((self._location / name).is_dir() for name in ("locks", "work")):
            return []
        found = sorted((self._location / part).glob("*"))
        return [p for p in found if re.fullmatch(_NAMES[part], p.name) and not p.is_symlink()]

    @cached_property
    def downloads(self) -> list[Path]:
        return [
            file
            for folder in self._named("archives")
            for file in folder.glob("*")
            if file.name.endswith(_PACKAGES) and file.is_file() and sha256_of(file) == folder.name
        ]

    @cached_property
    def entries(self) -> dict[Path, list[Path]]:
        """Each unpacked package, with the files that its record lists."""
        return {each: paths for each in self._named("store-v1") if (paths := recorded_paths(each))}

    @cached_property
    def _wheels(self) -> list[Path]:
        return [wheel for folder in self._named("built") if (wheel := whole_wheel(folder))]

    @property
    def proven_files(self) -> list[Path]:
        hashes = [wheel.with_name("sha256") for wheel in self._wheels]
        unpacked = [path for paths in self.entries.values() for path in paths]
        return [*self.downloads, *self._wheels, *hashes, *unpacked]

    def is_in_use(self) -> bool:
        signs = (folder / "alive" for folder in self._named("work"))
        # Asking empties the file, so one with content is somebody else's.
        return any(s.is_file() and not s.stat().st_size and mutexes.is_held(s) for s in signs)

    def remove_entry(self, entry: Path) -> None:
        _remove(self.entries[entry], [entry])

    def remove_proven(self) -> None:
        folders = [file.parent for file in (*self.downloads, *self._wheels)]
        _remove(self.proven_files, [*folders, *self.entries])

    def unproven(self) -> list[Path]:
        proven = {*(file.parent for file in (*self.downloads, *self._wheels)), *self.entries}
        return [path for part in _NAMES for path in self._named(part) if path not in proven]


def _remove(files: Iterable[Path], folders: Iterable[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
    for folder in folders:
        remove_empty_folders(folder)
        with contextlib.suppress(OSError):  # it holds more than the record lists
            folder.rmdir()
            folder.parent.rmdir()
