"""Keeps an environment's lock and the project's lock in step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.changes import relisting
from provisioner.changes.fitting import Fitter, Machine, has_same_release, has_same_versions
from provisioner.errors import shorten
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.matrix.files import load_matrix
from provisioner.prefix import state
from provisioner.prefix.layout import Prefix
from provisioner.progress import Progress
from provisioner.store.store import Store
from provisioner.system.destinations import write_destination
from provisioner.workflows.selection import Selection
from provisioner.workflows.workspace import Workspace, stale_lock

_NO_OPTIONS = Selection()


def _is_following(own: Lock, shared: Lock) -> bool:
    is_alike = has_same_release(own, shared) and own.request.as_of == shared.request.as_of
    return bool(own.follows) or is_alike


@dataclass(frozen=True, kw_only=True)
class Locks:
    """The project's lock says which versions there are, and `own` is that, fitted to a machine."""

    own: Lock
    workspace: Workspace | None = None
    shared: Lock | None = None  # None if the environment follows no lock
    found: str | None = None  # the digest of the project's file, when it was read

    @staticmethod
    def of(own: Lock, workspace: Workspace | None) -> "Locks":
        """A project that has no lock gets this one."""
        locks = Locks(own=own, workspace=workspace)
        if workspace and own.is_read and workspace.has_room_for_a_lock:
            return locks._sharing(own, own)
        shared = workspace.own_lock() if workspace else None
        if not (shared and _is_following(own, shared)):
            return locks
        locks = replace(locks, shared=shared, found=lock_file.digest(shared))
        return locks._sharing(own, shared) if lock_file.digest(own) == locks.found else locks

    def _fitter(self, store: Store, progress: Progress) -> Fitter:
        read = self.workspace.read if self.workspace else None
        return Fitter(load_matrix(self.own.plan.framework), store, progress, read)

    @property
    def is_behind(self) -> bool:
        return self.shared is not None and self.own.follows != lock_file.digest(self.shared)

    def _sharing(self, own: Lock, shared: Lock) -> "Locks":
        own = replace(own, follows=lock_file.digest(shared))
        return replace(self, own=own, shared=replace(shared, follows=None))

    def caught_up(self, store: Store, progress: Progress) -> "Locks":
        """With what a pull, or another environment of the project, has done to its lock."""
        if self.shared is None or not self.is_behind:
            return self
        return self._sharing(self._fitter(store, progress).onto(self.shared, self.own), self.shared)

    def for_machine(self, machine: Machine, store: Store, progress: Progress) -> "Locks":
        assert self.shared
        return self._sharing(
            self._fitter(store, progress).for_machine(self.shared, machine), self.shared
        )

    def relisted(
        self,
        store: Store,
        progress: Progress,
        selection: Selection = _NO_OPTIONS,
        *,
        is_locked: bool = False,
    ) -> "Locks":
        """With what the lists say now, and the packages of `selection`. `own` is left behind."""
        workspace, lock = self.workspace, self.shared or self.own
        if workspace is None:
            return self
        if workspace.missing:
            progress.say(f"{workspace.missing[0]} is gone, so the lock stays as it is.")
            return self
        reading = workspace.read(lock, selection)
        if not (names := relisting.differences(lock, reading)):
            return self
        told = f"The lock is behind the project: {shorten(', '.join(names), 200)}."
        if is_locked:
            raise stale_lock(told, "run `envforge sync` or `envforge lock`, and commit the lock")
        progress.say(told)
        new = relisting.relisted(
            load_matrix(self.own.plan.framework), lock, reading, store, progress
        )
        return replace(self, shared=new) if self.shared else replace(self, own=new)

    def changed(self, change: Callable[[Lock], Lock], store: Store, progress: Progress) -> "Locks":
        """Where this machine has other versions than the project, each lock is changed apart."""
        if self.shared and not has_same_versions(self.own, self.shared):
            return self._sharing(change(self.own), change(self.shared))
        return self.becoming(change(self.own), store, progress)

    def becoming(self, new: Lock, store: Store, progress: Progress) -> "Locks":
        """The project follows, unless the environment was not as its lock says."""
        shared = self.shared
        if shared is None or self.is_behind or not has_same_versions(self.own, shared):
            return replace(self, own=replace(new, follows=self.own.follows))
        if not has_same_release(new, shared):
            return self._sharing(new, new)
        return self._sharing(new, self._fitter(store, progress).onto(new, shared))

    @property
    def pending(self) -> Path | None:
        """The project's lock, if that is to be written."""
        is_changed = self.shared and lock_file.digest(self.shared) != self.found
        return self.workspace.lock_path if self.workspace and is_changed else None

    def publish(self, prefix: Prefix | None = None) -> None:
        """Before the environment's change counts: after a kill, a sync then makes that again."""
        if self.workspace and prefix and state.project_of(prefix.path) != self.workspace.folder:
            state.write_record(prefix.path, **self.workspace.record(prefix))
        if self.shared and (path := self.pending):
            now = lock_file.digest(lock_file.read(path)) if path.exists() else None
            if now not in (None, self.found):
                raise stale_lock(f"{path} changed while this ran.", "run the same command again")
            write_destination(path, lock_file.dumps(self.shared))


def require_lock(locks: Locks | None) -> None:
    if not (locks and locks.found):
        message = f"--locked needs the project's own {lock_file.FILE_NAME}, and there is none."
        raise stale_lock(message, "run `envforge lock` in the project, and commit the lock")


def take_back(prefix: Prefix, undone: Lock) -> None:
    """Gives the project the lock of a restored environment, if it has that of the undone one."""
    lock = lock_file.read(prefix.lock_path)
    locks = Locks.of(lock, Workspace.of(prefix, lock))
    if locks.found and locks.found == undone.follows and lock.follows == lock_file.digest(lock):
        replace(locks, shared=replace(lock, follows=None)).publish()
