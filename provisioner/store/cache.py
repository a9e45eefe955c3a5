"""The cache: downloaded archives, and each one unpacked once for environments to link from."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from provisioner.errors import EnvforgeError
from provisioner.lockfile.lock import Package
from provisioner.store.entry import Entry, open_if_intact, write_record
from provisioner.system import mutexes
from provisioner.system.files import sha256_of

# The cache may have been pointed at a folder that holds other things, so names are checked.
_OURS = {
    "archives": r"[0-9a-f]{64}",
    "built": r"[0-9a-f]{64}-py.*|envforge-.*",
    "store-v1": r".*-[0-9a-f]{20}(-py.*)?",
    "repodata": r"[0-9a-f]{16}",
    "logs": r".*-[0-9a-f]{8}\.log",
    "uv": r"[a-z-]+-v\d+|\.lock|\.gitignore|CACHEDIR\.TAG|\.tmp.*",
}


@dataclass(frozen=True, kw_only=True)
class Usage:
    downloads: int
    unpacked: int
    size: int
    freeable: int  # the rest is shared with environments


class Cache:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.archives = root / "archives"
        self.built = root / "built"
        self.store = root / "store-v1"
        self.work = root / "work"
        self.uv = root / "uv"

    def archive_path(self, package: Package) -> Path:
        return self.archives / package.sha256 / package.file

    def gate(self) -> contextlib.AbstractContextManager[None]:
        """Held briefly by a starting build, and throughout by cleaning."""
        return mutexes.held(self.root / "locks" / "gate")

    def sweep(self) -> bool:
        """Removes what killed builds left, and says whether a live one is at work."""
        busy = False
        for folder in self.work.glob("envforge-*"):
            if folder.is_dir() and mutexes.is_held(folder / "alive"):
                busy = True
            else:
                shutil.rmtree(folder, ignore_errors=True)
        return busy

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private folder on the cache's filesystem. The cache is not cleaned while it exists."""
        folder = self.work / f"envforge-{uuid.uuid4().hex[:8]}"
        with contextlib.ExitStack() as stack:
            with self.gate():
                self.sweep()
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                stack.enter_context(mutexes.held(folder / "alive"))
            yield folder

    def archive(self, package: Package, download: Callable[[Path], None]) -> Path:
        """The package's file, with its hash checked just now."""
        path = self.archive_path(package)
        with mutexes.held(self.root / "locks" / package.sha256):
            if path.exists() and sha256_of(path) == package.sha256:
                return path
            path.unlink(missing_ok=True)
            download(path)
        return path

    def fill(
        self, key: str, scratch: Path, unpack: Callable[[Path], Mapping[str, str] | None]
    ) -> Entry:
        """Makes an entry, which appears whole or not at all. `unpack` returns what it hashed."""
        entry = self.store / key
        with mutexes.held(self.root / "locks" / f"store-{key}"):
            if intact := open_if_intact(entry, rehash=True):
                return intact  # another build made it while this one waited
            draft = scratch / key
            (draft / "tree").mkdir(parents=True)
            write_record(draft, unpack(draft / "tree") or {})
            self.store.mkdir(exist_ok=True)
            if entry.exists():
                entry.rename(scratch / f"{key}-edited")
            draft.rename(entry)
            if intact := open_if_intact(entry):
                return intact
        message = f"{entry} changed as soon as it was written."
        raise EnvforgeError("cache-unstable", message, ["move ENVFORGE_CACHE_DIR to a local disk"])

    def _entries(self, *folders: str) -> list[Path]:
        return [
            path
            for folder in folders or _OURS
            for path in sorted((self.root / folder).glob("*"))
            if re.fullmatch(_OURS[folder], path.name)
        ]

    def measure(self) -> Usage:
        size = freeable = 0
        for entry in self._entries():
            inside = (
                os.path.join(folder, name) for folder, _, names in os.walk(entry) for name in names
            )
            for found in map(os.lstat, inside if entry.is_dir() else [str(entry)]):
                size += found.st_size
                freeable += found.st_size if found.st_nlink == 1 else 0
        return Usage(
            downloads=len(self._entries("archives")),
            unpacked=len(self._entries("store-v1")),
            size=size,
            freeable=freeable,
        )

    def _refuse_if_busy(self) -> None:
        if self.sweep():
            message = "Another envforge is using the cache."
            raise EnvforgeError("cache-busy", message, ["try again when it has finished"])

    def verify(self) -> tuple[int, list[str]]:
        """Re-hashes everything and discards what is damaged. Returns the count and those names."""
        with self.gate():
            self._refuse_if_busy()
            files = [
                f
                for each in self._entries("archives")
                for f in each.iterdir()
                if f.suffix != ".part"
            ]
            trees = self._entries("store-v1")
            damaged = [file for file in files if sha256_of(file) != file.parent.name]
            damaged += [tree for tree in trees if open_if_intact(tree, rehash=True) is None]
            for path in damaged:
                _remove(path)
        return len(files) + len(trees), [path.name for path in damaged]

    def clean(self) -> int:
        """Empties the cache, and returns the bytes freed. Environments keep their own links."""
        with self.gate():
            self._refuse_if_busy()
            freed = self.measure().freeable
            for path in self._entries():
                _remove(path)
        return freed


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
