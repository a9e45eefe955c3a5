"""Another framework among the user's packages. It comes from PyPI, with the kernels that it has."""

from collections.abc import Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.amendment import Amendment, RefusalError
from provisioner.model.request import Request, Target
from provisioner.requirements import Rule, named, series
from provisioner.resolver.candidate import Candidate, Obstacle, candidates_of


def guests_among(names: Iterable[str], host: Candidate) -> list[Matrix]:
    known = set(names)
    others = (each for each in FRAMEWORKS.values() if each is not host.release.framework)
    return [load_matrix(each) for each in others if each.module in known]


def obstacle_to(release: Release, host: Candidate, target: Target) -> Obstacle | None:
    """Only one that brings its own CUDA will use the GPU, and only in a plan that is for it."""
    if not (host.stack and target.gpus and release.is_bundled):
        return None
    matrix, any_version = load_matrix(release.framework), SpecifierSet()
    request, target = Request(framework=release.framework), replace(target, is_pypi_only=True)
    offered = candidates_of(matrix, release, request, target, any_version, any_version)
    return offered if isinstance(offered, Obstacle) else offered[0].obstacle


def limit_on(guest: Matrix, host: Candidate, target: Target) -> Rule:
    unfit = (each for each in guest.releases if obstacle_to(each, host, target))
    return Rule(guest.framework.module + ",".join(f"!={each.version}.*" for each in unfit))


def require_a_fit(required: Iterable[Requirement], host: Candidate, target: Target) -> None:
    for wanted in required:
        for guest in guests_among([wanted.name], host):
            allowed = guest.releases_in(wanted.specifier)
            obstacles = [obstacle_to(each, host, target) for each in allowed]
            if obstacles and all(obstacles) and (obstacle := obstacles[-1]):
                fitting = [e for e in guest.releases if not obstacle_to(e, host, target)]
                ways = [
                    Amendment(
                        requirements=(named(wanted.name, series(each.version)),),
                        reason=f"{each.version} is the nearest whose wheel on PyPI fits",
                    )
                    for each in guest.nearest_first(fitting, allowed)[:1]
                ]
                alone = f"alone, it has more builds: envforge create {guest.framework.option}"
                hints = [f"{alone} {allowed[-1].version}"]
                message = f"{obstacle.summary}\n{obstacle.cause}"
                raise RefusalError(obstacle.code, message, ways, hints)
