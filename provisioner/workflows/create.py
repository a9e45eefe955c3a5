"""create: from a recipe to a verified environment."""

import functools
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.changes.relisting import reread
from provisioner.changes.settled import on_stack_of
from provisioner.errors import InputError, NothingFitsError
from provisioner.install.build import build, check_buildable, describe_download
from provisioner.install.packages import Installation
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.matrix.files import load_matrix
from provisioner.model.evidence import ProjectCode
from provisioner.prefix import discovery, registration, registry, replacement, state
from provisioner.prefix.inventory import made_at
from provisioner.prefix.layout import Prefix
from provisioner.prefix.registration import KERNEL
from provisioner.prefix.state import State
from provisioner.progress import SILENT
from provisioner.resolver.resolution import Resolution
from provisioner.sources import locations
from provisioner.sources.installation import install_projects
from provisioner.store.pruning import tell_if_large
from provisioner.system import mutexes
from provisioner.system.files import absolute
from provisioner.system.quoting import quote
from provisioner.verification.probe import ProbeOptions
from provisioner.verification.report import Report
from provisioner.workflows.application import apply_and_check
from provisioner.workflows.change import ChangeOptions, Revision, update
from provisioner.workflows.following import Locks, require_lock
from provisioner.workflows.recipe import (
    Recipe,
    agrees,
    as_answer,
    choose_recipe,
    given_lock,
    machine_of,
    obtain_lock,
    project_locks,
)
from provisioner.workflows.selection import (
    Selection,
    resolve_here,
    resolve_selection,
)
from provisioner.workflows.session import Session
from provisioner.workflows.workspace import Workspace

_FREE = (State.EMPTY, State.INTERRUPTED)


@dataclass(frozen=True, kw_only=True)
class Destination:
    path: Path | None = None
    name: str | None = None  # for `conda activate`
    kernel: bool = False  # register it with Jupyter


@dataclass(frozen=True, kw_only=True)
class Creation:
    prefix: Prefix
    lock: Lock
    was_built: bool
    was_changed: bool = False
    shared: Path | None = None  # the project's lock, if that was written
    report: Report | None = None
    kernel: str | None = None


@dataclass(frozen=True)
class Order:
    recipe: Recipe
    destination: Destination | None  # an image has none
    workspace: Workspace | None = None
    locks: Locks | None = None  # if the project has a lock, or an environment, already
    is_update: bool = False


def order_for(
    selection: Selection,
    lock_path: Path | None,
    destination: Destination | None,
    session: Session,
    *,
    is_locked: bool = False,
) -> Order:
    """Its plan no longer moves, so it can be shown and can name a folder."""
    if lock_path:
        recipe = choose_recipe(selection, lock_path, session)
        return Order(recipe, destination, _workspace_of(lock_path))
    if destination and destination.kernel:
        selection = replace(selection, implied=(KERNEL,))
    workspace, locks = Workspace.for_options(selection), project_locks(selection, session)
    if is_locked:
        require_lock(locks)
    prefix, present = _present(selection, workspace, destination, locks)
    if (locks := present or locks) is None:
        is_bare = selection.names_no_framework
        recipe = (resolve_here if is_bare else resolve_selection)(selection, session)
        return Order(_settle(recipe, destination, session), destination, workspace)
    machine, progress = machine_of(selection, locks.own), session.progress
    with session.open_store() as store:
        locks = locks.relisted(store, progress, selection, is_locked=is_locked)
        if present and machine.is_served_by(present.own):
            locks = locks.caught_up(store, progress)
        else:
            locks = locks.for_machine(machine, store, progress)
    if destination and prefix and not destination.name:
        destination = replace(destination, path=prefix.path)
    return Order(locks.own, destination, workspace, locks, is_update=prefix is not None)


def _workspace_of(lock_path: Path) -> Workspace | None:
    workspace = Workspace(absolute(lock_path.parent))
    return workspace if lock_path.name == lock_file.FILE_NAME and workspace.own_lock() else None


def _present(
    selection: Selection,
    workspace: Workspace | None,
    destination: Destination | None,
    locks: Locks | None,
) -> tuple[Prefix, Locks] | tuple[None, None]:
    """The environment that follows this project's lock, and that the options mean."""
    if not (workspace and destination and (locks or workspace.has_room_for_a_lock)):
        return None, None
    named = _named(destination)
    for prefix in [named] if named else discovery.environments_of(workspace.folder):
        if state.state_of(prefix.path) is State.COMPLETE and made_at(prefix) == prefix.path:
            with mutexes.exclusive_use(prefix.path, SILENT):
                replacement.recover(prefix.path, SILENT)
                lock = locations.located(lock_file.read(prefix.lock_path), prefix.lock_path)
            if Workspace.of(prefix, lock) == workspace:
                found = Locks.of(lock, workspace)
                if found.shared and agrees(selection, found.shared):
                    return prefix, found
    return None, None


def _settle(recipe: Recipe, destination: Destination | None, session: Session) -> Recipe:
    if not isinstance(recipe, Resolution):
        return recipe
    if not (
        recipe.wanted.required or recipe.wanted.preferred or recipe.candidate.release.is_variant
    ):
        return recipe
    if destination:
        is_free = False
        for prefix in _places(recipe, destination):
            found = state.state_of(prefix.path)
            is_free = is_free or found in _FREE
            is_ours = found not in (*_FREE, State.FOREIGN)
            if is_ours and (answer := as_answer(recipe, lock_file.read(prefix.lock_path), prefix)):
                return answer
        if not is_free:
            return recipe  # it is refused next, so solving would be wasted
    with session.open_store() as store:
        return obtain_lock(recipe, store, session.progress)


def _places(resolution: Resolution, destination: Destination) -> Iterator[Prefix]:
    yield checked_prefix(resolution, destination)
    if destination.name is None and not destination.path:
        for release in resolution.ranking.allowed:
            yield Prefix(absolute(Path(f"{release.framework.short}-{release.version}")))


def create(
    order: Order,
    session: Session,
    probe: ProbeOptions | None,
    announce: Callable[[Revision], None],
) -> Creation:
    assert order.destination
    recipe, destination, progress = order.recipe, order.destination, session.progress
    prefix = checked_prefix(recipe, destination)
    if order.is_update and order.locks:
        made = _update(prefix, order.locks, ChangeOptions(session, announce, probe))
    elif session.dry_run:
        made = _preview(prefix, recipe, session)
    else:
        made = _build(prefix, order, session)
    if session.dry_run:
        return made
    if made.report is None:
        # An environment that is there already is checked against the code as it is now.
        probe = probe and replace(probe, code=_code_now(order, made.lock))
        with mutexes.exclusive_use(prefix.path, progress):
            report = apply_and_check(nullcontext(prefix), probe, progress, is_final=True).report
        made = replace(made, report=report)
    is_elsewhere = order.workspace and prefix.path.parent != order.workspace.folder
    if destination.name is not None or (is_elsewhere and made.lock.follows):
        registration.list_with_conda(prefix)  # where editors look too
    if destination.kernel and not (made.report and made.report.has_failed):
        made = replace(made, kernel=registration.register_kernel(prefix, made.lock.plan.title))
    return made


def _code_now(order: Order, lock: Lock) -> ProjectCode | None:
    if not (order.locks and order.workspace and lock.request.code):
        return lock.request.code
    with suppress(NothingFitsError):
        request = reread(lock, order.workspace.read(lock))
        return on_stack_of(load_matrix(lock.plan.framework), lock, request).request.code
    return lock.request.code


def _update(prefix: Prefix, locks: Locks, options: ChangeOptions) -> Creation:
    made = Creation(prefix=prefix, lock=locks.own, was_built=False)
    if not locks.pending and lock_file.read(prefix.lock_path) == locks.own:
        return made
    done = update(locks, prefix, options)
    is_changed = done.is_applied and bool(done.difference)
    return replace(made, report=done.report, shared=done.shared, was_changed=is_changed)


def _build(prefix: Prefix, order: Order, session: Session) -> Creation:
    progress = session.progress
    with mutexes.exclusive_use(prefix.path, progress):
        replacement.recover(prefix.path, progress)
        if lock := _already_there(prefix, order.recipe):
            registry.remember(prefix.path)
            return Creation(prefix=prefix, lock=lock, was_built=False)
        with session.open_store() as store:
            lock = obtain_lock(order.recipe, store, progress)
            workspace = order.workspace if lock.is_read else None
            locks = order.locks or Locks.of(lock, workspace)
            lock = locks.own
            locations.require_located(lock)
            from_copies = lock.request.code is not None
            projects = functools.partial(
                install_projects, prefix, lock.projects, store, progress, from_copies
            )
            record = workspace.record(prefix) if workspace else {}
            downloaded = build(prefix, lock, store, progress, extra_step=projects, record=record)
        registry.remember(prefix.path)
        locks.publish()
    if downloaded:
        tell_if_large(progress)
    return Creation(prefix=prefix, lock=lock, was_built=True, shared=locks.pending)


def _preview(prefix: Prefix, recipe: Recipe, session: Session) -> Creation:
    lock = _already_there(prefix, recipe)
    if lock is None:
        with session.open_store() as store:
            lock = obtain_lock(recipe, store, session.progress)
            locations.require_located(lock)
            installation = Installation.of(lock, store, prefix)
            session.progress.say(describe_download(installation))
    return Creation(prefix=prefix, lock=lock, was_built=False)


def _named(destination: Destination) -> Prefix | None:
    if destination.name is not None:
        return registration.prefix_for_name(destination.name)
    return Prefix(absolute(destination.path)) if destination.path else None


def checked_prefix(recipe: Recipe, destination: Destination) -> Prefix:
    prefix = _named(destination) or Prefix(absolute(Path(recipe.plan.name)))
    check_buildable(prefix, recipe.plan)
    lock = given_lock(recipe)
    if destination.kernel and lock and KERNEL not in {each.name for each in lock.packages}:
        message = f"--kernel needs {KERNEL}, and the lock does not have it."
        raise InputError("bad-usage", message, [f"write the lock again, adding --with {KERNEL}"])
    return prefix


def _already_there(prefix: Prefix, recipe: Recipe) -> Lock | None:
    """The lock of an environment that answers this recipe; None if the path is free."""
    found = state.state_of(prefix.path)
    if found in _FREE:
        return None
    elsewhere = "choose another path: envforge create PATH ..."
    if found is State.FOREIGN:
        message = f"{prefix} already holds files that envforge did not put there."
        mend = ["or mend that environment: envforge rebuild PATH"] if prefix.is_environment else []
        raise InputError("path-occupied", message, [elsewhere, *mend])
    present = lock_file.read(prefix.lock_path)
    answer = as_answer(recipe, present, prefix)
    made_at = state.read_record(prefix.path).get("path")
    if answer and made_at and absolute(Path(made_at)) == prefix.path:
        return answer
    what = (
        "an environment that was moved"
        if answer
        else f"another environment ({present.plan.summary})"
    )
    change = f"or change that one: envforge rebuild {quote(prefix)} ..."
    raise InputError("path-occupied", f"{prefix} already holds {what}.", [elsewhere, change])
