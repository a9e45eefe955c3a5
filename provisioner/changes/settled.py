"""Solves a lock's own request again, on the stack that it has."""

from collections.abc import Sequence
from dataclasses import replace

from provisioner.lockfile.lock import CondaPackage, Layer, Lock, Project
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import Amendment
from provisioner.model.constraint import ASKING, Constraint, Strength
from provisioner.model.plan import Note, Plan
from provisioner.model.request import Request, Target
from provisioner.requirements import Rule, by_name
from provisioner.resolver.packages import is_about_a_package
from provisioner.resolver.resolution import Resolution, conclude, resolve
from provisioner.sources import locking

_UNCHANGED = Amendment()


def as_settled(
    matrix: Matrix, old: Lock, request: Request, edit: Amendment = _UNCHANGED
) -> Request:
    """What solving once moved or left out is not asked for again, and the rest is fixed."""
    versions = {(each.name, isinstance(each, CondaPackage)): each.version for each in old.packages}
    present = {*(each.name for each in old.packages), *edit.names}

    def settled(each: Constraint) -> Constraint:
        requirement, version = each.requirement, versions.get((each.name, each.is_conda))
        if version and not edit.touches(each):
            is_met = each.strength < Strength.RECORDED and version in requirement.specifier
            requirement = requirement if is_met else by_name(requirement)
        return replace(each, requirement=requirement, strength=Strength.TYPED)

    asked = (
        each
        for each in request.constraints
        if is_about_a_package(matrix, each) and each.name in present and each.purpose in ASKING
    )
    return replace(request, constraints=tuple(map(settled, asked)), sources=(), code=None)


def with_needs(matrix: Matrix, request: Request, projects: Sequence[Project]) -> Request:
    """By what each required when it was locked, so that none is fetched or built again."""
    return replace(
        request,
        constraints=(*request.constraints, *locking.needs_of(matrix, request, projects)),
        sources=tuple(replace(each.source, name=each.name) for each in projects),
    )


def on_release_of(old: Lock, request: Request) -> Request:
    return replace(request, version=f"=={old.plan.version}", python=str(old.plan.python))


def on_stack_of(matrix: Matrix, old: Lock, request: Request) -> Resolution:
    """The lock's own CUDA takes the place of the matrix's, which may have changed since."""
    plan, request = old.plan, on_release_of(old, request)
    request = replace(request, cpu=not plan.cuda, route=plan.route, is_build_typed=True)
    target = Target(platform=plan.platform, gpus=old.gpus)
    first = resolve(matrix, replace(request, allow_unsupported=True), target, must_build=False)
    candidate = first.candidate
    stack = candidate.stack and replace(
        candidate.stack,
        conda=tuple(each.name for each in old.conda if each.layer is Layer.CUDA),
        pypi=tuple(Rule(each.pin) for each in old.pypi if each.layer is Layer.CUDA),
    )
    candidate = replace(
        candidate, stack=stack, release=replace(candidate.release, cuda_packages=())
    )
    return conclude(
        first.ranking, candidate, replace(first.asked, allow_unsupported=request.allow_unsupported)
    )


def with_packages_of(solved: Lock, old: Lock) -> Lock:
    """`old` with the other's files. pip must not be held to a limit that they have gone past."""
    own, versions = {e.name for e in old.projects}, {e.name: e.version for e in solved.pypi}
    limits = tuple(
        each
        for each in old.runtime.constraints
        if each.name not in own
        and (each.name not in versions or each.specifier.contains(versions[each.name], True))
    )
    runtime = replace(old.runtime, constraints=limits, has_compilers=solved.runtime.has_compilers)
    repairs = [each for each in runtime.repairs if each.distribution == old.plan.distribution]
    repairs += (e for e in solved.runtime.repairs if e.distribution != solved.plan.distribution)
    runtime = replace(runtime, repairs=tuple(repairs))
    # One that was set free for the solve is still the framework's.
    theirs = {each.name for each in old.pypi if each.layer is Layer.FRAMEWORK}
    pypi = (replace(e, layer=Layer.FRAMEWORK) if e.name in theirs else e for e in solved.pypi)
    return replace(old, runtime=runtime, conda=solved.conda, pypi=tuple(pypi), as_of=solved.as_of)


def plan_with_packages_of(source: Plan, plan: Plan) -> Plan:
    """What `plan` says of its stack, and `source` of the user's packages."""

    def is_on_packages(note: Note) -> bool:
        return any(
            each.name not in (plan.framework.module, "python", "cuda") for each in note.changes
        )

    notes = [each for each in plan.notes if not is_on_packages(each)]
    notes += filter(is_on_packages, source.notes)
    return replace(plan, packages=source.packages, notes=tuple(notes))
