"""Tells what a project's files say that its lock does not know, and solves for that."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from provisioner.changes.settled import on_stack_of, plan_with_packages_of, with_packages_of
from provisioner.errors import NothingFitsError
from provisioner.lockfile.lock import Layer, Lock
from provisioner.matrix.files import load_matrix
from provisioner.matrix.releases import Matrix
from provisioner.model.constraint import Constraint, Purpose, Strength
from provisioner.model.evidence import Topic
from provisioner.model.plan import NoteKind
from provisioner.model.request import COMPILERS, CONDA, WITH, Request, Target
from provisioner.model.route import USUAL
from provisioner.model.source import Source
from provisioner.progress import Progress
from provisioner.requirements import applies
from provisioner.resolver.packages import is_about_a_package
from provisioner.resolver.resolution import Resolution, resolve
from provisioner.solver.precedent import Precedent
from provisioner.sources.locking import lock_with_projects
from provisioner.store.store import Store

_OPTIONS = ("version", "python", "cpu", "allow_unsupported")  # that holding a stack overrides
_LIMIT, _SOURCE = "-c ", "-e "
_NAME = re.compile(rf"{_SOURCE}.*|(?:{_LIMIT})?(?:{CONDA})?([\w.-]*)")


def line_of(each: Constraint) -> str:
    limit = _LIMIT if each.purpose is Purpose.LIMIT else ""
    return f"{limit}{CONDA if each.is_conda else ''}{each.requirement}"


def _line_of_source(each: Source) -> str:
    parts = (each.location, each.revision, each.subdirectory, *each.extras)
    return _SOURCE + " ".join(filter(None, parts))


def _name_in(line: str) -> str:
    found = _NAME.match(line)
    return found[1] or line if found else line


def _is_listed(each: Constraint, matrix: Matrix) -> bool:
    is_written = each.topic is Topic.STATEMENT and each.strength <= Strength.WRITTEN
    is_clue = each.purpose is Purpose.DEPENDENCY and not is_about_a_package(matrix, each)
    is_read = each.strength > Strength.LEARNT and not is_clue
    return is_read and (each.topic is Topic.LIST or is_written)


def lines_of(request: Request) -> tuple[str, ...]:
    """What its lists say, without their comments, order or spelling."""
    matrix = load_matrix(request.framework)
    lines = {line_of(each) for each in request.constraints if _is_listed(each, matrix)}
    lines.update(_line_of_source(each) for each in request.sources if each.where)
    return tuple(sorted(lines))


def _new_lines(lock: Lock, reading: Request) -> set[str]:
    if lock.listed:
        return {*lines_of(reading)} - {*lock.listed}
    # Release 0.2.0 kept no lines. Its stack is what the lists came to, whatever they say.
    asked = {each.requirement for each in lock.request.constraints}
    known = {*map(_line_of_source, lock.request.sources)}
    for each in reading.constraints:
        if each.requirement in asked or not is_about_a_package(
            load_matrix(lock.plan.framework), each
        ):
            known.add(line_of(each))
    return {*lines_of(reading)} - known


def differences(lock: Lock, reading: Request) -> list[str]:
    """The names whose lines have changed, and the packages that the code has begun to import."""
    gone = (e for e in {*lock.listed} - {*lines_of(reading)} if not e.startswith(_LIMIT))
    names = set(map(_name_in, (*_new_lines(lock, reading), *gone)))
    request, plan = lock.request, lock.plan
    known = {e.name for part in (request.constraints, lock.packages, lock.projects) for e in part}
    for each in reading.constraints:
        is_new = each.name not in {*known, *request.without}
        if is_new and each.topic is Topic.IMPORT:
            names.update(
                [each.name] if applies(each.requirement, plan.platform, plan.python) else []
            )
    names.update(e.name for e in reading.left_out if e.is_needed and e.name not in request.without)
    # And what the options ask for besides.
    names.update(e.name for e in reading.constraints if e.strength is Strength.TYPED)
    names.update(e.location for e in reading.sources if not e.where and e not in request.sources)
    names.update(reading.without - request.without)
    if reading.compilers and not any(each.origin == COMPILERS for each in request.constraints):
        names.add(COMPILERS)
    return sorted(each.removeprefix(_SOURCE) for each in names)


def is_from(lock: Lock, read: Callable[[], Request]) -> bool:
    """Whether most of the packages that it had listed are listed there. Its code may be gone."""
    code, stack = lock.request.code, {"python", *load_matrix(lock.plan.framework).distributions}
    if not lock.listed or (code and code.folder != "."):
        return False
    lines = lines_of(read())
    before, now = ({*map(_name_in, each)} - stack for each in (lock.listed, lines))
    return 2 * len(before & now) > len(before) or not (code or before)


def _own_constraints(lock: Lock) -> tuple[Constraint, ...]:
    """What was typed or learnt, and what a rebuild found installed: no file gives them again."""
    listed = set(map(_name_in, lock.listed))

    def is_own(each: Constraint) -> bool:
        is_found = each.topic is Topic.LIST and each.purpose is Purpose.OWN
        is_firm = each.origin == WITH or each.strength is Strength.LEARNT
        return is_firm or (is_found and each.name not in listed)

    return tuple(e for e in lock.request.constraints if is_own(e))


def reread(lock: Lock, reading: Request) -> Request:
    """The lock's own options over the files as they are now. A new line overrules an old option."""
    own = lock.request
    lines = _new_lines(lock, reading)
    new = {_name_in(each) for each in lines if not each.startswith(_LIMIT)}
    typed = [e for e in reading.constraints if e.strength is Strength.TYPED]
    taken = {*new, *(each.name for each in typed)}
    read = [each for each in reading.constraints if each.strength > Strength.LEARNT]
    named = {each.name for each in read}
    kept = [
        each
        for each in _own_constraints(lock)
        if each.name not in taken and (each.strength <= Strength.LEARNT or each.name not in named)
    ]
    named |= {each.name for each in reading.left_out} | {each.name for each in lock.departures}
    # One that is listed as before, and that the lock lacks, was removed.
    sources = [
        each
        for each in reading.sources
        if each in own.sources or not each.where or _line_of_source(each) in lines
    ]
    added = [each for each in own.sources if _line_of_source(each) not in lock.listed]
    return replace(
        own,
        constraints=(*typed, *kept, *read),
        sources=tuple(dict.fromkeys([*sources, *added])),
        without=(own.without & named - taken) | (reading.without - own.without),
        compilers=reading.compilers or any(e.origin == COMPILERS for e in own.constraints),
        period=own.period or reading.period,
        code=reading.code,
        usage=reading.usage,
        left_out=reading.left_out,
        evidence=reading.evidence,
    )


def solve_near(
    old: Lock, resolution: Resolution, precedent: Precedent, store: Store, progress: Progress
) -> Lock:
    """Its projects are read again, each from git at the commit that it had."""
    places = {each.source: each for each in old.projects}

    def as_it_was(source: Source) -> Source:
        if (project := places.get(source)) is None:
            return source
        return replace(
            source,
            name=source.name or project.name,
            address=source.address or project.source.address,
            revision=project.commit or source.revision,
        )

    asked = resolution.asked
    originals = {as_it_was(each): each for each in asked.sources}
    pinned = replace(resolution, asked=replace(asked, sources=tuple(originals)))
    lock = lock_with_projects(pinned, store, progress, precedent)
    projects = (
        replace(e, source=replace(e.source, revision=originals.get(e.source, e.source).revision))
        for e in lock.projects
    )
    request = replace(lock.request, sources=asked.sources)
    return replace(lock, request=request, projects=tuple(projects), listed=lines_of(asked))


def versions_for(resolution: Resolution, old: Lock) -> Precedent:
    """The framework's own dependencies are worth keeping only beside the same release."""
    is_same = resolution.plan.version == old.plan.version
    kept = (e for e in old.pypi if e.layer is Layer.USER or is_same)
    versions = {each.name: each.version for each in kept if not old.is_for_the_machine(each)}
    return Precedent(lock=old, versions=versions)


def relisted(matrix: Matrix, old: Lock, reading: Request, store: Store, progress: Progress) -> Lock:
    """On the same stack, unless the lists ask for another or nothing fits it."""
    request, new = reread(old, reading), _new_lines(old, reading)
    moves = set(_moves(matrix, old, [e for e in reading.constraints if line_of(e) in new]))
    if moves:
        request = replace(
            request,
            version=None if "version" in moves else request.version,
            python=None if "python" in moves else request.python,
            route=USUAL if "version" in moves else request.route,
        )
        return _anew(matrix, old, request, store, progress)
    try:
        resolution = on_stack_of(matrix, old, request)
        solved = solve_near(old, resolution, Precedent(lock=old, is_held=True), store, progress)
    except NothingFitsError:
        with contextlib.suppress(NothingFitsError):
            return _anew(matrix, old, request, store, progress)
        raise
    learnt = {each.name for each in request.learnt}
    lessons = (e for e in old.notes if e.kind is NoteKind.REASON and e.package in learnt)
    options = {name: getattr(request, name) for name in _OPTIONS}
    same = replace(
        old,
        request=replace(solved.request, **options),
        plan=plan_with_packages_of(solved.plan, old.plan),
        runtime=replace(old.runtime, originals=solved.runtime.originals),
        projects=solved.projects,
        notes=(*lessons, *solved.notes),
        listed=solved.listed,
    )
    return with_packages_of(solved, same)


def _moves(matrix: Matrix, old: Lock, lines: list[Constraint]) -> Iterator[str]:
    for each in lines:
        if each.name == "python" and not each.admits_series(old.plan.python):
            yield "python"
        elif each.name in matrix.distributions and not each.admits(old.plan.version):
            yield "version"


def without_lessons_on_the_stack(matrix: Matrix, request: Request) -> Request:
    kept = (
        each
        for each in request.constraints
        if each.strength is not Strength.LEARNT or is_about_a_package(matrix, each)
    )
    return replace(request, constraints=tuple(kept))


def _anew(matrix: Matrix, old: Lock, request: Request, store: Store, progress: Progress) -> Lock:
    request = replace(without_lessons_on_the_stack(matrix, request), cpu=not old.plan.cuda)
    resolution = resolve(matrix, request, Target(platform=old.plan.platform, gpus=old.gpus))
    return solve_near(old, resolution, versions_for(resolution, old), store, progress)
