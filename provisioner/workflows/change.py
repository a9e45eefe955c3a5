"""add, remove and sync: a new lock for an environment, and only the difference applied."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.changes import difference, edit
from provisioner.changes.application import applied, bring_up_to_date
from provisioner.changes.difference import Difference
from provisioner.changes.provenance import with_irreplaceable
from provisioner.errors import InputError
from provisioner.install.build import check_buildable, require_local_cuda
from provisioner.lockfile import lock_file
from provisioner.lockfile.glibc import require_glibc
from provisioner.lockfile.lock import Lock, Project
from provisioner.matrix.files import load_matrix
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import Amendment
from provisioner.model.request import parse_date
from provisioner.prefix import ownership, registry, replacement, state
from provisioner.prefix.inventory import Inventory, take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.sources import locations
from provisioner.sources.additions import parse_additions
from provisioner.store.store import Store
from provisioner.system import mutexes, quoting
from provisioner.verification.probe import ProbeOptions
from provisioner.verification.report import Report, Status
from provisioner.workflows.application import apply_and_check
from provisioner.workflows.following import Locks, require_lock
from provisioner.workflows.recipe import obtain_lock, read_recipe
from provisioner.workflows.session import Session
from provisioner.workflows.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Revision:
    prefix: Prefix
    lock: Lock
    earlier: Lock | None
    difference: Difference
    is_applied: bool = False
    shared: Path | None = None  # the project's lock, if that was written
    report: Report | None = None


@dataclass(frozen=True)
class ChangeOptions:
    session: Session
    announce: Callable[[Revision], None]  # called before any file is touched
    checks: ProbeOptions | None


def add(
    texts: Sequence[str], as_of: str | None, prefix: Prefix, options: ChangeOptions
) -> Revision:
    day, progress = None if as_of is None else parse_date(as_of), options.session.progress
    with opened(prefix, options.session) as (inventory, store):
        locks = locks_of(inventory).caught_up(store, progress)
        amendment = edit.adding(_matrix(locks), locks.own, prefix.path, texts, day)
        if locks.workspace:
            sources = tuple(map(locks.workspace.respelt, amendment.sources))
            amendment = replace(amendment, sources=sources)
        for fact in parse_additions(texts).facts:
            progress.say(fact.text)
        return _edited(inventory, locks, amendment, store, options)


def remove(names: Sequence[str], prefix: Prefix, options: ChangeOptions) -> Revision:
    with opened(prefix, options.session) as (inventory, store):
        locks = locks_of(inventory).caught_up(store, options.session.progress)
        amendment = edit.removing(_matrix(locks), locks.own, inventory, names)
        change = _edited(inventory, locks, amendment, store, options)
    gone = amendment.without - amendment.only_conda - amendment.only_pypi
    for name in sorted(gone & {each.name for each in change.lock.packages}):
        needing = ", ".join(edit.dependants(inventory, name)) or "the stack"
        options.session.progress.say(f"{name} stays installed, because {needing} needs it.")
    return change


def upgrade(
    texts: Sequence[str], as_of: str | None, prefix: Prefix, options: ChangeOptions
) -> Revision:
    from provisioner.changes import revision

    day, progress = None if as_of is None else parse_date(as_of), options.session.progress
    with opened(prefix, options.session) as (inventory, store):
        locks = locks_of(inventory).caught_up(store, progress)
        names, old = edit.upgrading(_matrix(locks), locks.own, prefix.path, texts), locks.own

        def upgraded(lock: Lock) -> Lock:
            return revision.upgrade(_matrix(locks), lock, names, day, prefix.path, store, progress)

        locks = locks.changed(upgraded, store, progress)
        staying = {each.name for each in {*old.packages} & {*locks.own.packages}}
        for each in revision.limits_on(locks.own):
            if each.name in staying and each.name in (names or old.user_packages):
                progress.say(f"{each.name} is held by {each.requirement} ({each.origin}).")
        return _converge(inventory, locks, store, options)


def sync(
    lock_path: Path | None, is_locked: bool, prefix: Prefix, options: ChangeOptions
) -> Revision:
    progress = options.session.progress
    with opened(prefix, options.session) as (inventory, store):
        if lock_path is None:
            locks = locks_of(inventory)
            if is_locked:
                require_lock(locks)
            locks = locks.relisted(store, progress, is_locked=is_locked).caught_up(store, progress)
        else:
            locks = Locks(own=obtain_lock(read_recipe(lock_path), store, progress))
        lock = locks.own
        check_buildable(prefix, lock.plan)
        require_glibc(lock)
        require_local_cuda(lock)
        ours = ownership.written_by_envforge(inventory)
        # A lock that was copied over the environment's own does not say what is installed.
        is_own = inventory.lock and ours.proves(prefix.path, lock_file.FILE_NAME)
        needed = difference.restoring(inventory, inventory.lock if is_own else None, lock, ours)
        return _carry_out(inventory, locks, needed, store, options)


def update(locks: Locks, prefix: Prefix, options: ChangeOptions) -> Revision:
    """For `create`, which leaves alone what was installed by hand, and has checks of its own."""
    with opened(prefix, options.session) as (inventory, store):
        require_glibc(locks.own)
        needed = difference.between(inventory, lock_of(inventory), locks.own)
        options = options if needed else replace(options, checks=None)
        return _carry_out(inventory, locks, needed, store, options)


@contextlib.contextmanager
def opened(prefix: Prefix, session: Session) -> Iterator[tuple[Inventory, Store]]:
    path = quoting.quote(prefix)
    if not prefix.path.parent.is_dir():  # the mutex would make it
        replacement.require_environment(prefix)
    with mutexes.exclusive_use(prefix.path, session.progress):
        replacement.recover(prefix.path, session.progress)
        replacement.require_environment(prefix)
        if not (prefix / state.COMPLETE).exists():
            message = f"envforge did not make {prefix}, so it has no lock to change."
            hint = f"this makes it envforge's, and keeps a backup: envforge rebuild {path}"
            raise InputError("not-envforge-s", message, [hint])
        state.read_record(prefix.path)  # refuses one of a newer release
        inventory = take_inventory(prefix)
        if inventory.was_moved:
            message = f"{prefix} was made at {inventory.made_at}, where its scripts still point."
            raise InputError("environment-moved", message, [f"envforge rebuild {path}"])
        registry.remember(prefix.path)
        with session.open_store() as store:
            yield inventory, store


def lock_of(inventory: Inventory) -> Lock:
    path = inventory.prefix.lock_path
    return locations.located(inventory.lock or lock_file.read(path), path)


def locks_of(inventory: Inventory) -> Locks:
    lock = lock_of(inventory)
    return Locks.of(lock, Workspace.of(inventory.prefix, lock))


def _matrix(locks: Locks) -> Matrix:
    return load_matrix(locks.own.plan.framework)


def _edited(
    inventory: Inventory, locks: Locks, amendment: Amendment, store: Store, options: ChangeOptions
) -> Revision:
    from provisioner.changes.revision import revise

    path, progress = inventory.prefix.path, options.session.progress

    def revised(lock: Lock) -> Lock:
        return revise(_matrix(locks), lock, amendment, path, store, progress)

    return _converge(inventory, locks.changed(revised, store, progress), store, options)


def _converge(inventory: Inventory, locks: Locks, store: Store, options: ChangeOptions) -> Revision:
    needed = difference.between(inventory, lock_of(inventory), locks.own)
    return _carry_out(inventory, locks, needed, store, options)


def _carry_out(
    inventory: Inventory, locks: Locks, needed: Difference, store: Store, options: ChangeOptions
) -> Revision:
    prefix, lock, progress = inventory.prefix, locks.own, options.session.progress
    projects = tuple(each for each in needed.coming if isinstance(each, Project))
    locations.require_located(replace(lock, projects=projects))
    needed = with_irreplaceable(inventory, needed, store.repositories)
    change = Revision(prefix=prefix, lock=lock, earlier=inventory.lock, difference=needed)
    options.announce(change)
    is_same = inventory.lock and lock_file.dumps(lock) == lock_file.dumps(inventory.lock)
    if options.session.dry_run:
        return change
    bring_up_to_date(inventory)
    change = replace(change, shared=locks.pending)

    @contextlib.contextmanager
    def applying() -> Iterator[Prefix]:
        with applied(inventory, lock, needed, store, progress) as swapped:
            yield prefix
            locks.publish(prefix)
            swapped.commit()

    def checked() -> Report | None:
        return apply_and_check(contextlib.nullcontext(prefix), options.checks, progress).report

    if not needed:
        if is_same:
            locks.publish(prefix)
        else:
            apply_and_check(applying(), None, progress)
        return replace(change, is_applied=not is_same, report=checked())
    verdict = apply_and_check(applying(), options.checks, progress)
    if not verdict.is_kept:
        progress.say("Checking whether that fails without the change too.")
        if not _failures(verdict.report) <= _failures(checked()):
            return replace(change, report=verdict.report, shared=None)
        progress.say("It does, so the change is made.")
        apply_and_check(applying(), None, progress)
    return replace(change, is_applied=True, report=verdict.report)


def _failures(report: Report | None) -> set[str]:
    return {e.name for e in (report.checks if report else ()) if e.status is Status.FAILED}
