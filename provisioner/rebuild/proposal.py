"""Works out what will replace an environment. It changes nothing."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.doctor.checks.environment import Environment
from provisioner.errors import InputError
from provisioner.install.build import check_buildable, lost_libraries
from provisioner.lockfile.lock import Layer, Lock, Project
from provisioner.model.constraint import LeftOut
from provisioner.model.plan import NoteKind
from provisioner.model.request import Request, Target
from provisioner.prefix.inventory import Distribution, Inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.records import develop_files, stray_files
from provisioner.progress import Progress
from provisioner.readers.environment import is_direct
from provisioner.rebuild.diff import Diff, compare
from provisioner.rebuild.request import named_in, resolve_rebuild
from provisioner.rebuild.unindexed import can_copy
from provisioner.solver.precedent import Precedent
from provisioner.sources.locking import lock_with_projects
from provisioner.sources.omission import pip_command
from provisioner.store.store import Store


@dataclass(frozen=True, kw_only=True)
class Proposal:
    inventory: Inventory
    lock: Lock
    copied: tuple[Distribution, ...]  # from the old environment, since no index has them
    built: tuple[Project, ...]  # named by this rebuild's options
    named: frozenset[str]  # those, and the other packages that its options name
    diff: Diff
    strays: tuple[str, ...]


def holds_what_is_needed(prefix: Prefix, cache: Path) -> bool:
    needed = [
        Path(os.path.realpath(each)) for each in (sys.prefix, sys.base_prefix, cache, Path.home())
    ]
    return any(each.is_relative_to(prefix) for each in needed)


def refuse_protected(prefix: Prefix, cache: Path) -> None:
    if holds_what_is_needed(prefix, cache):
        what = "holds envforge itself, its cache or your home"
    elif prefix.is_conda_base:
        what = "is conda's base environment"
    elif not prefix.is_environment or prefix.path in (Path("/usr"), Path("/usr/local")):
        what = "is a Python installation, not a virtualenv or conda environment"
    else:
        return
    hint = "make a separate one: pip freeze > list.txt; envforge create -r list.txt"
    raise InputError("protected-environment", f"{prefix} {what}, so it is not rebuilt.", [hint])


def propose(
    environment: Environment,
    options: Request | None,
    target: Target,
    store: Store,
    progress: Progress,
    *,
    keep_dependencies: bool = True,
) -> Proposal:
    """With no `options`, an environment that its lock still describes gets that lock again."""
    request = options or Request(framework=environment.matrix.framework, version=None)
    matrix, inventory = environment.matrix, environment.inventory
    left_out: tuple[LeftOut, ...] = ()
    if inventory.lock and not options and _still_covers(inventory.lock, environment):
        lock = inventory.lock
    else:
        resolution = resolve_rebuild(
            environment, request, target, keep_dependencies=keep_dependencies
        )
        left_out = resolution.wanted.left_out
        check_buildable(inventory.prefix, resolution.plan)
        lock = lock_with_projects(resolution, store, progress, Precedent(lock=inventory.lock))
    check_buildable(inventory.prefix, lock.plan)
    built = () if lock is inventory.lock else lock.projects
    locked = {package.name for package in lock.packages} | {each.name for each in built}
    unavailable = {note.package for note in lock.notes if note.kind is NoteKind.UNAVAILABLE}
    unavailable -= {each.name for each in left_out if not each.where and not each.version}
    unindexed = [
        each
        for each in inventory.distributions
        if each.name not in locked
        and (is_direct(each, matrix) or (each.name in unavailable and each.installer != "conda"))
    ]
    copied = tuple(each for each in unindexed if can_copy(each, inventory, lock.plan.python))
    lock = _with_copied_projects(lock, built, inventory, copied)
    left_out += _lost_projects(lock, inventory)
    carried = {name for each in copied for name in develop_files(each, inventory)}
    return Proposal(
        inventory=inventory,
        lock=lock,
        copied=copied,
        built=built,
        named=frozenset({*named_in(request), *(each.name for each in built)}),
        diff=compare(
            matrix, inventory, lock, unindexed=unindexed, copied=copied, left_out=left_out
        ),
        strays=tuple(each for each in stray_files(inventory) if each not in carried),
    )


def _still_covers(lock: Lock, environment: Environment) -> bool:
    locked = {package.name: package for package in lock.packages}
    return not lost_libraries(lock) and all(
        is_direct(each, environment.matrix)
        or each.installer == "conda"
        or (
            each.name in locked
            and (
                locked[each.name].layer is not Layer.USER
                or str(each.version) == locked[each.name].version
            )
        )
        for each in environment.inventory.distributions
    )


def _with_copied_projects(
    lock: Lock, built: Sequence[Project], inventory: Inventory, copied: Sequence[Distribution]
) -> Lock:
    """A rebuild builds only those that its options name, and its lock lists those it copies."""
    earlier = inventory.lock
    if earlier is None or not earlier.projects:
        return lock
    names = {each.name for each in copied}
    kept = tuple(each for each in earlier.projects if each.name in names)
    gone = {each.name for each in earlier.projects} - {each.name for each in (*kept, *built)}
    locations = {each.source.location for each in kept}
    sources = [each for each in earlier.request.sources if each.location in locations]
    sources += lock.request.sources if built else ()
    packages = {*lock.plan.packages, *(each.name for each in kept)} - gone
    return replace(
        lock,
        request=replace(lock.request, sources=tuple(dict.fromkeys(sources))),
        plan=replace(lock.plan, packages=tuple(sorted(packages))),
        projects=tuple(sorted((*kept, *built), key=lambda each: each.name)),
    )


def _lost_projects(lock: Lock, inventory: Inventory) -> tuple[LeftOut, ...]:
    """Those of the earlier lock that the new one lacks."""
    return tuple(
        LeftOut(each.name, f"it is no longer installed; restore it with: {pip_command(each)}")
        for each in (inventory.lock.projects if inventory.lock else ())
        if each.name not in {project.name for project in lock.projects}
    )
