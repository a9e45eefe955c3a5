"""A prefix while it is built: marked as unfinished, with each file recorded as it is written."""

import contextlib
import json
import os
import stat
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from provisioner.prefix import ledger, removal, state
from provisioner.prefix.ledger import Ledger, Written
from provisioner.prefix.state import BUILDING, COMPLETE, DELETED, KEPT, WRITTEN
from provisioner.system.files import free_path, present_at, rename, write_atomically


class Construction:
    def __init__(self, prefix: Path) -> None:
        """The prefix is empty, or half built."""
        self._prefix, self._marker = prefix, prefix / BUILDING
        self._ledger = Ledger()
        self._guard = threading.RLock()
        self.kept: Path | None = None  # where files that were in the way have gone
        left = removal.Leftovers()
        if self._marker.exists() or (prefix / DELETED).exists():
            left = removal.clear(prefix, None if self._marker.exists() else Ledger())
        self._foreign = set(left.foreign)
        for path in left.doubtful:
            self._set_aside(path)
        prefix.mkdir(parents=True, exist_ok=True)
        self._marker.touch()
        write_atomically(self._marker, json.dumps({"format": ledger.FORMAT}))
        self.new_file = self._marker.stat()  # as the umask, a set-group-id bit or an ACL makes one

    def mode_for(self, mode: int) -> int:
        """What a file with this mode in its package gets here."""
        plain = self.new_file.st_mode & 0o777
        return plain | (plain & 0o444) >> 2 if mode & stat.S_IXUSR else plain

    def _append(self, **line: Any) -> None:
        with self._guard:
            self._ledger.add(line)
            with self._marker.open("a", encoding="ascii") as marker:
                marker.write(ledger.line_of(**line))

    def _set_aside(self, path: str) -> None:
        self.kept = self.kept or free_path(self._prefix / KEPT / "files")
        (self.kept / path).parent.mkdir(parents=True, exist_ok=True)
        rename(self._prefix / path, free_path(self.kept / path))
        self._foreign.discard(path)
        with contextlib.suppress(OSError):
            os.removedirs((self._prefix / path).parent)  # a file may be due in a folder's place

    def _make_room(self, paths: Iterable[str]) -> None:
        with self._guard:
            if not self._foreign:
                return
            files = set(map(PurePosixPath, paths))
            taken = files | {folder for file in files for folder in file.parents}
            for path in map(PurePosixPath, sorted(self._foreign)):
                if path in taken or not files.isdisjoint(path.parents):
                    self._set_aside(str(path))

    def note_hard_links(self) -> None:
        self._append(hard_links=True)

    def expect(self, files: Sequence[Written]) -> None:
        """To be called before they are written."""
        self._make_room(file.path for file in files)
        self._append(files=files)

    def files_at(self, paths: Iterable[str]) -> list[Written]:
        return [self._ledger.files[path][-1] for path in paths if path in self._ledger.files]

    def has_written(self, path: str) -> bool:
        return path in self._ledger.files

    def record(self, paths: Iterable[str]) -> None:
        """Takes these as they are now, having given those of our own making the right mode."""
        root, new = f"{self._prefix}{os.sep}", []
        for path in paths:
            try:
                found = os.lstat(root + path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            known = self._ledger.files.get(path)
            if known and found.st_nlink > 1 and known[-1].modified == found.st_mtime_ns:
                continue  # a hard link, as expected
            is_private = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
            if is_private and stat.S_IMODE(found.st_mode) != self.mode_for(found.st_mode):
                with contextlib.suppress(OSError):  # some filesystems have no modes
                    os.chmod(root + path, self.mode_for(found.st_mode))
                found = os.lstat(root + path)
            now = Written.observe(self._prefix, path, found)
            if not any(each[:4] == now[:4] for each in known or ()):
                new.append(now)
        self._append(files=new)

    @contextlib.contextmanager
    def writing(self, places: Sequence[str]) -> Iterator[None]:
        """For files whose content cannot be foreseen. A folder's name ends with a slash."""
        with self._guard:
            for path in list(present_at(self._prefix, places)):
                if not self._ledger.proves(self._prefix, path):
                    self._set_aside(path)
            self._append(places=places)
        try:
            yield
        finally:
            self.record(present_at(self._prefix, places))

    def complete(self, **fields: object) -> None:
        with self.writing([COMPLETE]):
            state.write_record(self._prefix, path=str(self._prefix), **fields)
        rename(self._marker, self._prefix / WRITTEN)
        (self._prefix / DELETED).unlink(missing_ok=True)

    def abandon(self) -> None:
        """If anything remains, so does the marker, and the next build works around it."""
        with self._guard:
            if not removal.clear(self._prefix, self._ledger):
                self._marker.unlink()
