"""Solves a lock with the changes under trial, and records each in it with its reason."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provisioner.changes.revision import restack, revise
from provisioner.errors import NothingFitsError
from provisioner.lockfile.lock import Lock
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import Amendment
from provisioner.model.constraint import Constraint, Strength
from provisioner.model.plan import Change, Note, NoteKind
from provisioner.model.request import Target
from provisioner.progress import SILENT
from provisioner.requirements import named
from provisioner.store.store import Store


def lock_with(
    matrix: Matrix,
    old: Lock,
    changes: Sequence[Amendment],
    target: Target,
    path: Path,
    store: Store,
) -> Lock:
    lock = old
    for each in (e for e in changes if e.moves_the_stack):
        stack = Amendment(version=each.version, python=each.python, route=each.route)
        lock = restack(matrix, lock, stack, target, store, SILENT)
    if old.plan.cuda and not lock.plan.cuda:
        raise NothingFitsError("cuda-unavailable", "That would give up the GPU.")
    edit = functools.reduce(Amendment.then, changes, Amendment())
    if edit.names:
        typed = [e for e in old.request.constraints if e.strength is Strength.TYPED]
        lock = revise(matrix, lock, edit, path, store, SILENT)
        kept = [each for each in lock.request.constraints if not edit.touches(each)]
        constraints = (*kept, *filter(edit.touches, typed))
        lock = replace(lock, request=replace(lock.request, constraints=constraints))
    return _recorded(old, lock, changes)


def _recorded(old: Lock, new: Lock, changes: Sequence[Amendment]) -> Lock:
    lessons = {(e.name, e.is_conda): e for change in changes for e in _lessons(old, new, change)}
    kept = [
        each
        for each in new.request.constraints
        if each.strength is not Strength.LEARNT or (each.name, each.is_conda) not in lessons
    ]
    notes = (
        Note(NoteKind.REASON, f"{describe(each)}: {each.reason}.", each.name, changes=(each,))
        for change in changes
        for each in effects(old, new, change)
    )
    request = replace(new.request, constraints=(*kept, *lessons.values()))
    return replace(new, request=request, notes=(*new.notes, *dict.fromkeys(notes)))


def _lessons(old: Lock, new: Lock, change: Amendment) -> Iterator[Constraint]:
    learnt = functools.partial(Constraint, strength=Strength.LEARNT, origin=change.reason)
    yield from (learnt(requirement=each) for each in change.requirements)
    yield from (learnt(requirement=each, is_conda=True) for each in change.conda)
    for each in effects(old, new, change):
        if each.name in (new.plan.framework.module, "python"):
            yield learnt(requirement=named(each.name, f"=={each.after}"))


def effects(old: Lock, new: Lock, change: Amendment) -> Iterator[Change]:
    """Of one change itself, without what its packages bring along."""

    def versions(lock: Lock) -> dict[str, str]:
        plan = lock.plan
        own = {plan.framework.module: str(plan.version), "python": str(plan.python)}
        bridge = f"--{plan.route.bridge}" if plan.route.bridge else "none"
        return {**{each.name: each.version for each in lock.packages}, **own, "route": bridge}

    before, after = versions(old), versions(new)
    stack = (new.plan.framework.module, "python", "route") if change.moves_the_stack else ()
    for name in (*stack, *sorted(change.names)):
        if before.get(name) != after.get(name):
            yield Change(name, change.reason, before.get(name, "none"), after.get(name, "none"))


def describe(change: Change) -> str:
    if change.before == "none":
        return f"with {change.after}" if change.name == "route" else f"{change.name} {change.after}"
    return f"{change.name} {change.before} to {change.after}"
