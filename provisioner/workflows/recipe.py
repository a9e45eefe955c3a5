"""What a command builds from: a plan that is still to be solved, a lock, or a pack."""

import os
import re
from dataclasses import replace
from pathlib import Path

from provisioner.changes.fitting import Fitter, Machine
from provisioner.changes.relisting import lines_of
from provisioner.errors import InputError
from provisioner.lockfile import lock_file
from provisioner.lockfile.lock import Lock
from provisioner.matrix.files import load_matrix
from provisioner.model.amendment import Amendable
from provisioner.model.request import parse_version_range
from provisioner.prefix.layout import Prefix
from provisioner.progress import Progress
from provisioner.resolver.recognition import recognise
from provisioner.resolver.resolution import Resolution
from provisioner.sources.locations import are_current, located
from provisioner.sources.locking import lock_with_projects
from provisioner.store import pack
from provisioner.store.pack import Pack
from provisioner.store.store import Store
from provisioner.system.machine import host_platform
from provisioner.workflows.following import Locks
from provisioner.workflows.selection import Selection, find_target, parse_options, resolve_selection
from provisioner.workflows.session import Session
from provisioner.workflows.workspace import WHOLE, Workspace

Recipe = Resolution | Lock | Pack


def choose_recipe(selection: Selection, lock_path: Path | None, session: Session) -> Recipe:
    if lock_path is None:
        if locks := project_locks(selection, session):
            with session.open_store() as store:
                locks = locks.relisted(store, session.progress, selection)
                locks = locks.for_machine(machine_of(selection, locks.own), store, session.progress)
            return replace(locks.own, follows=None)
        return resolve_selection(selection, session)
    if not selection.without_machine.is_empty:
        message = "--lock already fixes every package, so it takes no --tf, --with or the like."
        raise InputError("bad-usage", message, ["give either --lock or the other options"])
    recipe = read_recipe(lock_path)
    if selection.is_empty:
        return recipe
    if isinstance(recipe, Pack):
        message = "A pack holds the files for one machine, so it takes no --gpu, --cpu or the like."
        raise InputError("bad-usage", message, ["give those to `envforge pack`"])
    try:
        with session.open_store() as store:
            fitter = Fitter(load_matrix(recipe.plan.framework), store, session.progress)
            return fitter.for_machine(recipe, machine_of(selection, recipe))
    except Amendable as error:  # no other option goes with --lock
        error.amendments = tuple(e for e in error.amendments if e.cpu and not e.moves_the_stack)
        raise


def read_recipe(path: Path) -> Lock | Pack:
    if pack.is_pack(path):
        packed = pack.read(path)
        return replace(packed, lock=located(replace(packed.lock, follows=None), path))
    text = lock_file.read_bounded(path)
    if not re.search(r"^package:", text, re.MULTILINE):
        return located(replace(lock_file.loads(text, str(path)), follows=None), path)
    from provisioner.lockfile import conda_lock  # importing conda-lock takes a second

    return conda_lock.loads(text, str(path), host_platform())


def machine_of(selection: Selection, lock: Lock) -> Machine:
    matrix = load_matrix(lock.plan.framework)
    return Machine(parse_options(matrix, selection), find_target(matrix, selection))


def agrees(selection: Selection, lock: Lock) -> bool:
    """Whether the release, Python, route and date that were typed are the lock's."""
    plan = lock.plan
    if next(iter(selection.versions), plan.framework) is not plan.framework:
        return False
    options = parse_options(load_matrix(plan.framework), selection)
    return (
        plan.version in parse_version_range(options.version or "latest")
        and options.python in (None, str(plan.python))
        and options.route.bridge in (None, plan.route.bridge)
        and options.as_of in (None, lock.request.as_of)
    )


def project_locks(selection: Selection, session: Session) -> Locks | None:
    """The working folder's lock, if the options would read that folder and agree with it."""
    workspace = Workspace.for_options(selection)
    if not (workspace and workspace.lists == WHOLE and os.path.lexists(workspace.lock_path)):
        return None
    shared = workspace.own_lock()
    if shared and agrees(selection, shared):
        return Locks(own=shared, workspace=workspace, shared=shared, found=lock_file.digest(shared))
    what = f"is for {shared.plan.summary}" if shared else "was not made from this folder"
    session.progress.say(
        f"{lock_file.FILE_NAME} {what}, so it is neither used nor changed. "
        "`envforge lock -r .` with these options replaces it."
    )
    return None


def given_lock(recipe: Recipe) -> Lock | None:
    """None if it is still to be solved."""
    if isinstance(recipe, Resolution):
        return None
    return recipe.lock if isinstance(recipe, Pack) else recipe


def obtain_lock(recipe: Recipe, store: Store, progress: Progress) -> Lock:
    if isinstance(recipe, Resolution):
        listed = lines_of(recipe.asked) if recipe.asked.is_from_files else ()
        return replace(lock_with_projects(recipe, store, progress), listed=listed)
    if isinstance(recipe, Pack):
        pack.load_into_cache(recipe, store, progress)
        return recipe.lock
    return recipe


def as_answer(recipe: Recipe, present: Lock, prefix: Prefix) -> Lock | None:
    """The environment's lock as the recipe would have it, or None if the recipe is for another."""
    if isinstance(recipe, Resolution):
        return recognise(recipe, present) if are_current(prefix, present, recipe.request) else None
    given = recipe.lock if isinstance(recipe, Pack) else recipe
    return given if present.builds_same_as(given) and are_current(prefix, present, given) else None
