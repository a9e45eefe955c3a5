"""Solves an edited request as near to the old lock as it can."""

import datetime
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provisioner.changes.relisting import line_of
from provisioner.changes.settled import as_settled, on_stack_of, with_needs, with_packages_of
from provisioner.errors import NothingFitsError
from provisioner.lockfile.lock import CondaPackage, Layer, Lock, Package, Project
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import Amendment
from provisioner.model.constraint import Constraint, Purpose, Strength
from provisioner.model.evidence import Topic
from provisioner.model.plan import NoteKind
from provisioner.model.request import Request, Target
from provisioner.progress import Progress
from provisioner.requirements import Rule, named
from provisioner.resolver.ranking import Ranking
from provisioner.resolver.resolution import resolve
from provisioner.solver import locks
from provisioner.solver.conda_packages import needed_by
from provisioner.solver.precedent import Precedent
from provisioner.sources import locking
from provisioner.store.store import Store
from provisioner.system import quoting


def revise(
    matrix: Matrix, old: Lock, edit: Amendment, prefix: Path, store: Store, progress: Progress
) -> Lock:
    """The edit's date is for the packages that it names."""
    request = _edited(old, edit)
    projects = [each for each in old.projects if each.name not in edit.names]
    precedent = _freeing(old, edit.names) if edit.as_of else Precedent(lock=old, is_held=True)
    if edit.sources:
        asked = replace(as_settled(matrix, old, request, edit), sources=edit.sources)
        resolution = on_stack_of(matrix, old, asked)
        found = locking.lock_with_projects(resolution, store, progress, precedent)
        names = frozenset(each.name for each in found.projects)
        edit = replace(edit, without=names)  # and so their namesakes go
        request = replace(_edited(old, edit), without=old.request.without - names)
        projects = [*(each for each in projects if each.name not in names), *found.projects]
    settled = with_needs(matrix, as_settled(matrix, old, request, edit), projects)
    solved = locks.lock_for(on_stack_of(matrix, old, settled), store, progress, precedent)
    _require_the_stack(old, solved, prefix, edit.arguments)
    if edit.as_of:
        request, solved = (
            replace(request, as_of=old.request.as_of),
            replace(solved, as_of=old.as_of),
        )
    return _merged(old, solved, request, edit, projects)


def upgrade(
    matrix: Matrix,
    old: Lock,
    names: Collection[str],
    day: datetime.date | None,
    prefix: Path,
    store: Store,
    progress: Progress,
) -> Lock:
    """With no `names`, all of the user's packages move, and the lock's date with them."""
    moving = set(names) or {e.name for e in old.packages if e.layer is Layer.USER}
    precedent = replace(_freeing(old, moving), day=day or datetime.date.max)
    settled = with_needs(matrix, as_settled(matrix, old, old.request), old.projects)
    resolution = on_stack_of(matrix, old, replace(settled, as_of=day))
    limits = [Rule(f"{e.name}{e.ranges[0]}") for e in limits_on(old) if not e.is_conda]
    floors = (f"{e.name}>={e.version.partition('+')[0]}" for e in old.pypi if e.name in moving)
    limits += () if day else map(Rule, floors)
    rules = replace(resolution.rules, constraints=(*resolution.rules.constraints, *limits))
    solved = locks.lock_for(replace(resolution, rules=rules), store, progress, precedent)
    _require_the_stack(old, solved, prefix, ())
    lock = _merged(old, replace(solved, as_of=old.as_of), old.request, Amendment(), old.projects)
    if names or lock.builds_same_as(old):
        return lock
    request = replace(lock.request, as_of=None)
    return replace(lock, request=request, as_of=day or datetime.date.today())


def limits_on(lock: Lock) -> Iterator[Constraint]:
    """What was typed or learnt, and what the lists and the code say. Not what was just there."""
    versions = {(each.name, isinstance(each, CondaPackage)): each.version for each in lock.packages}
    for each in lock.request.constraints:
        version = versions.get((each.name, each.is_conda))
        is_said = each.topic is Topic.CODE or line_of(each) in lock.listed
        if version and each.ranges[0] and (is_said or each.strength < Strength.RECORDED):
            # A pin that had to move is as near to its line as it can be.
            is_met = version in each.ranges[0]
            yield each if is_met else replace(each, requirement=named(each.name, f"=={version}"))


def _freeing(old: Lock, names: Collection[str]) -> Precedent:
    """The user's other packages are held. What they only depend on may move where it must."""
    own = {*old.user_packages, *(each.name for each in limits_on(old))}
    pypi = [each for each in old.pypi if each.name not in names]
    followers = [each for each in pypi if each.layer is Layer.USER and each.name not in own]
    theirs = needed_by(names, old.conda)
    roots = (e.name for e in old.conda if e.layer is not Layer.USER or e.name not in theirs)
    kept = needed_by(roots, old.conda)
    held = replace(
        old,
        conda=tuple(each for each in old.conda if each.name in kept),
        pypi=tuple(each for each in pypi if each not in followers),
    )
    return Precedent(lock=held, is_held=True, versions={e.name: e.version for e in followers})


def restack(
    matrix: Matrix, old: Lock, edit: Amendment, target: Target, store: Store, progress: Progress
) -> Lock:
    """The same request on another release, Python or route. Its options stay as they were typed."""
    own, moved = old.request, (matrix.framework.module, "python")
    kept = [e for e in own.constraints if e.strength is not Strength.LEARNT or e.name not in moved]
    request = replace(own, constraints=tuple(kept), cpu=not old.plan.cuda)
    is_same = edit.version in (None, old.plan.minor)
    exact = replace(edit, version=f"=={old.plan.version}" if is_same else edit.version)
    request = exact.applied_to(request)
    python = str(old.plan.python)
    if not request.python and Ranking(matrix, replace(request, python=python), target).first:
        request = replace(request, python=python)
    resolution = resolve(matrix, with_needs(matrix, request, old.projects), target)
    solved = locks.lock_for(resolution, store, progress)
    return replace(
        with_packages_of(solved, replace(solved, projects=old.projects)),
        request=replace(own, constraints=tuple(kept), route=solved.plan.route),
        listed=old.listed,
        follows=old.follows,
    )


def _require_the_stack(old: Lock, new: Lock, prefix: Path, packages: Sequence[str]) -> None:
    def stack(lock: Lock) -> set[Package]:
        own = (lock.plan.distribution, "python")
        return {each for each in lock.packages if each.layer is Layer.CUDA or each.name in own}

    if moved := sorted({each.name for each in stack(old) ^ stack(new)}):
        words = ["envforge", "rebuild", str(prefix)]
        words += (word for each in packages for word in ("--with", each))
        message = f"That would move {', '.join(moved)}, which {old.plan.framework} was proved with."
        hint = f"this moves them, and keeps a backup: {quoting.join(words)}"
        raise NothingFitsError("requirements-conflict", message, [hint])


def _edited(old: Lock, edit: Amendment) -> Request:
    # A rebuild asks for all that it found, though only some of it was the user's choice.
    kept = [
        each
        for each in old.request.constraints
        if each.is_conda or (each.purpose is not Purpose.DEPENDENCY and not edit.touches(each))
    ]
    gone = [each.source for each in old.projects if each.name in edit.names]
    sources = tuple(each for each in old.request.sources if each not in gone)
    request = edit.applied_to(replace(old.request, constraints=tuple(kept), sources=sources))
    # The next reading of the project's files must not bring them back.
    removed = edit.without - edit.only_conda - edit.only_pypi - {e.name for e in old.projects}
    return replace(request, without=request.without | removed) if old.is_read else request


def _merged(
    old: Lock, solved: Lock, request: Request, edit: Amendment, projects: Sequence[Project]
) -> Lock:
    own = {each.name for each in projects}
    present = {*own, *(each.name for each in solved.packages)}
    asked = {
        *(set(old.user_packages) - edit.without),
        *(each.name for each in (*edit.requirements, *edit.conda)),
        *edit.only_conda,
        *edit.only_pypi,
        *own,
    }
    earlier = [
        note
        for note in old.notes
        if note.package not in edit.names
        and (note.package in present or note.kind is not NoteKind.NEEDS_COMPILER)
    ]
    fresh = [note for note in solved.plan.notes if note.package in edit.names]
    edited = replace(
        old,
        request=request,
        plan=replace(old.plan, packages=tuple(sorted(asked & present))),
        projects=tuple(sorted(projects, key=lambda each: each.name)),
        notes=tuple(dict.fromkeys([*fresh, *earlier, *(e for e in solved.notes if e.is_warning)])),
    )
    return with_packages_of(solved, edited)
