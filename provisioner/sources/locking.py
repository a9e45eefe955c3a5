"""Solves what the projects require together with the stack, and adds them to the lock."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.errors import NothingFitsError
from provisioner.lockfile.lock import Lock, Project
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import RefusalError
from provisioner.model.constraint import Constraint, Purpose, Strength
from provisioner.model.plan import Note, NoteKind, Plan
from provisioner.model.request import Request, parse_version_range
from provisioner.progress import Progress
from provisioner.requirements import applies, parse_requirement
from provisioner.resolver.resolution import Resolution, conclude
from provisioner.solver import locks
from provisioner.solver.precedent import NO_PRECEDENT, Precedent
from provisioner.sources.additions import second_build
from provisioner.sources.inspection import Inspected, Inspection
from provisioner.store.store import Store

_INSPECTING = "Reading the projects"


def lock_with_projects(
    resolution: Resolution, store: Store, progress: Progress, precedent: Precedent = NO_PRECEDENT
) -> Lock:
    """`solver.locks.lock_for`, for a request that may name projects."""
    request, matrix = resolution.asked, resolution.ranking.matrix
    if not request.sources:
        return locks.lock_for(resolution, store, progress, precedent)

    def solve_for(changed: Request) -> Lock:
        wider = conclude(resolution.ranking, resolution.candidate, changed)
        return locks.lock_for(wider, store, progress, precedent)

    bare = replace(request, constraints=(), sources=(), left_out=(), code=None, compilers=False)
    inspection = Inspection(
        resolution.plan,
        store,
        progress,
        stack=functools.partial(solve_for, bare),
        listed=functools.partial(solve_for, request),
        from_copies=request.code is not None,
    )
    progress.start(_INSPECTING)
    inspection.add(request.sources)
    progress.finish(_INSPECTING)
    found = inspection.found
    for name in found.keys() & matrix.distributions.keys():
        raise second_build(found[name].source.label, matrix.framework)
    for one in found.values():
        _require_a_python(resolution, one)
    needs = needs_of(matrix, request, [one.project for one in found.values()])
    sources = tuple(one.source for one in found.values())
    try:
        lock = solve_for(
            replace(request, constraints=(*request.constraints, *needs), sources=sources)
        )
    except RefusalError as error:
        pins = {each.name for one in error.amendments[:1] for each in one.requirements}
        if fixed := sorted(pins & {e.name for e in needs if e.strength is Strength.TYPED}):
            # No option changes what a project requires.
            hint = f"change or remove {', '.join(fixed)} in the project's metadata"
            raise NothingFitsError(error.code, error.message, [hint]) from None
        raise
    notes = [note for one in found.values() for note in _misfits(matrix, one, request, lock.plan)]
    # The solver was told to install no other copy of them, which must not hold for pip.
    constraints = tuple(each for each in lock.runtime.constraints if each.name not in found)
    asked = tuple(each for each in lock.request.constraints if each not in needs)
    return replace(
        lock,
        request=replace(lock.request, constraints=asked, sources=request.sources),
        runtime=replace(lock.runtime, constraints=constraints),
        pypi=tuple(each for each in lock.pypi if each.name not in found),
        projects=tuple(found[name].project for name in sorted(found)),
        notes=(*inspection.notes, *notes, *lock.notes),
    )


def needs_of(matrix: Matrix, request: Request, projects: Sequence[Project]) -> list[Constraint]:
    """They are as fixed as an option, unless envforge itself found the project."""
    unimported = {each.name for each in request.constraints if each.is_unimported}
    return [
        Constraint(
            requirement=need,
            strength=Strength.WRITTEN if request.code else Strength.TYPED,
            origin=project.name,
            purpose=Purpose.DEPENDENCY,
            is_unimported=need.name in unimported,
        )
        for project in projects
        for need in (parse_requirement(text, f"{project.name}: ") for text in project.requires)
        if need.name not in matrix.distributions
    ]


def _require_a_python(resolution: Resolution, one: Inspected) -> None:
    """Before any search, which could move only to these."""
    if not any(_admits(one, each.python) for each in resolution.ranking.favoured()):
        _require_python(one, resolution.plan.python)


def _admits(one: Inspected, python: Version) -> bool:
    return f"{python}.99" in one.metadata.python or python in one.metadata.python


def _require_python(one: Inspected, python: Version) -> None:
    if not _admits(one, python):
        message = (
            f"{one.metadata.name} needs Python {one.metadata.python}, and this plan has {python}."
        )
        hint = "choose a Python that it supports with --python; `envforge matrix` lists them"
        raise NothingFitsError("python-unsupported", message, [hint])


def _misfits(matrix: Matrix, one: Inspected, request: Request, plan: Plan) -> Iterator[Note]:
    name = one.metadata.name
    _require_python(one, plan.python)
    for extra in sorted({*one.source.extras} - one.metadata.extras):
        offered = ", ".join(sorted(one.metadata.extras)) or "none"
        yield Note(NoteKind.WARNING, f"{name} has no extra {extra}; it has {offered}.", name)
    for needed in one.needs:
        if (
            needed.name in matrix.distributions
            and applies(needed, plan.platform, plan.python)
            and not needed.specifier.contains(plan.version, prereleases=True)
        ):
            text = f"{name} requires {needed.name}{needed.specifier}"
            _refuse_if_avoidable(matrix, needed, request, plan, text)
            whose = "suits the rest" if request.code else "you asked for"
            text += f", and gets the {plan.version} that {whose}."
            yield Note(NoteKind.WARNING, text, name)


def _refuse_if_avoidable(
    matrix: Matrix, needed: Requirement, request: Request, plan: Plan, text: str
) -> None:
    """A release that the user chose wins over the project's, as it does over a list's."""
    allowed = parse_version_range(request.version or "latest") & needed.specifier
    fitting = [
        str(patch.version)
        for release in matrix.releases
        for patch in release.patches[release.gpu_distribution]
        if patch.version in allowed
    ]
    if fitting:
        message = f"{text}, and this plan has {plan.version}."
        option = matrix.framework.option
        hint = f"{fitting[-1]} is the newest release that it allows: {option} {fitting[-1]}"
        raise NothingFitsError("requirements-conflict", message, [hint], fitting[-1:])
