"""The folder that an environment was made from: its lists, and the lock beside its code."""

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.changes import relisting
from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.matrix.files import load_matrix
from provisioner.model.constraint import Strength
from provisioner.model.request import Request
from provisioner.model.source import Source, portable
from provisioner.prefix import state
from provisioner.prefix.layout import Prefix
from provisioner.sources.locations import located
from provisioner.system.files import absolute, can_write_in
from provisioner.workflows.selection import Selection, parse_options, read_files

WHOLE = (".",)
_NO_OPTIONS = Selection()


@dataclass(frozen=True)
class Workspace:
    folder: Path
    lists: tuple[str, ...] = WHOLE  # as -r had them there

    @staticmethod
    def for_options(selection: Selection) -> "Workspace | None":
        here = absolute(Path())
        paths = {absolute(Path(each)) for each in selection.files}
        if selection.names_no_framework or paths == {here}:
            return Workspace(here)
        is_lasting = paths and all(each.is_dir() or each.is_file() for each in paths)
        return Workspace(here, selection.files) if is_lasting else None

    @staticmethod
    def of(prefix: Prefix, lock: Lock) -> "Workspace | None":
        """Release 0.2.0 did not record it, so there it is the project that it lies in."""
        if folder := state.project_of(prefix.path):
            lists = state.read_record(prefix.path).get("lists") or WHOLE
            return Workspace(folder, tuple(map(str, lists))) if lock.is_read else None
        beside = Workspace(prefix.path.parent)
        return beside if beside.holds_code_of(lock) else None

    def record(self, prefix: Prefix) -> dict[str, object]:
        """For its marker. One that lies in the project may be moved with it."""
        is_inside = prefix.path.is_relative_to(self.folder)
        folder = os.path.relpath(self.folder, prefix) if is_inside else str(self.folder)
        return {"project": folder, "lists": list(self.lists)}

    @property
    def lock_path(self) -> Path:
        return self.folder / lock_file.FILE_NAME

    @property
    def has_room_for_a_lock(self) -> bool:
        is_free = not os.path.lexists(self.lock_path) and not Prefix(self.folder).is_environment
        return self.lists == WHOLE and is_free and can_write_in(self.folder)

    @property
    def missing(self) -> list[str]:
        return [each for each in self.lists if not absolute(self.folder / each).exists()]

    def holds_code_of(self, lock: Lock) -> bool:
        code = lock.request.code
        files = (code.landmark, *code.scripts) if code and code.folder == "." else ()
        return any((self.folder / each).is_file() for each in files)

    def own_lock(self) -> Lock | None:
        """None unless it was made from this folder's code, or from much the same lists."""
        path = self.lock_path
        if self.lists != WHOLE or not (path.is_file() and lock_file.is_lock(path)):
            return None
        lock = replace(lock_file.read(path), follows=None)
        is_own = self.holds_code_of(lock) or relisting.is_from(lock, lambda: self.read(lock))
        return located(lock, path) if is_own and not Prefix(self.folder).is_environment else None

    def read(self, lock: Lock, selection: Selection = _NO_OPTIONS) -> Request:
        """The files as they are now, read under the lock's options, and what is newly typed."""
        matrix, earlier = load_matrix(lock.plan.framework), lock.request
        typed = parse_options(matrix, selection)
        own = [each for each in earlier.constraints if each.strength is Strength.TYPED]
        options = replace(
            typed,
            version="latest",  # any will do: it turns off the refusal of a folder with no framework
            python=earlier.python and str(lock.plan.python),  # 0.2.0 kept a range there
            cpu=earlier.cpu,
            constraints=(*typed.constraints, *own),
            without=typed.without | earlier.without,
        )
        with contextlib.chdir(self.folder):
            selection = replace(selection, files=self.lists)
            found = read_files(matrix, selection, options, lock.plan.platform)
        return replace(found, constraints=tuple(e for e in found.constraints if e not in own))

    def respelt(self, source: Source) -> Source:
        """A lock's paths start from the project, wherever in it they were typed."""
        if source.path is None or source.address is None:
            return source
        with contextlib.chdir(self.folder):
            path = portable(Path(source.address))
        return replace(source, location=source.location.removesuffix(source.path) + path)


def stale_lock(message: str, hint: str) -> InputError:
    error = InputError("lock-stale", message, [hint])
    error.exit_code = 1
    return error
