"""Tells whether a lock answers a request, from what the lock remembers."""

import contextlib
from dataclasses import replace
from itertools import chain

from provisioner.lockfile.lock import Lock
from provisioner.matrix.releases import OFFICIAL
from provisioner.model.amendment import Amendable
from provisioner.model.constraint import Constraint, Strength
from provisioner.model.request import Request, parse_version_range
from provisioner.resolver.candidate import Candidate
from provisioner.resolver.packages import is_about_a_package, wanted_for
from provisioner.resolver.resolution import Resolution, conclude
from provisioner.resolver.shared_stack import on_versions


def recognise(resolution: Resolution, lock: Lock) -> Lock | None:
    """The lock, under this request's own plan for its stack; None if it answers another."""
    if lock.plan.framework is not resolution.plan.framework:
        return None
    if resolution.candidate.release.is_variant and lock.plan.route.build == OFFICIAL:
        with contextlib.suppress(Amendable):  # it was made where that index is out of reach
            resolution = resolution.from_pypi()
    ranking, asked, built = resolution.ranking, resolution.asked, lock.request
    candidate = _candidate_of(resolution, lock)
    if candidate is None:
        return None
    constraints = (*asked.constraints, *(e for e in built.learnt if e not in asked.learnt))
    try:
        now = conclude(ranking, candidate, replace(asked, constraints=constraints))
    except Amendable:
        return None
    is_same = (
        now.plan.identity == lock.plan.identity
        and now.wanted == wanted_for(ranking.matrix, built, candidate)
        and _options(asked) == _options(built)
        and not now.wanted.needed & lock.absent
    )
    return replace(lock, request=now.request, plan=now.plan) if is_same else None


def _options(request: Request) -> tuple[object, ...]:
    """How the version was spelled does not matter, only what it resolved to."""
    return request.sources, request.as_of, request.memory_growth


def _was_open_to(built: Request, resolution: Resolution) -> bool:
    """A move says nothing against a release that the option allows now, and did not then."""
    if resolution.asked.version is None:
        return True
    first = resolution.candidate.patch.version
    return built.version is not None and first in parse_version_range(built.version)


def _candidate_of(resolution: Resolution, lock: Lock) -> Candidate | None:
    ranking, first, plan = resolution.ranking, resolution.candidate, lock.plan

    def on_stack(request: Request) -> list[Constraint]:
        read = (each for each in request.constraints if each.strength is not Strength.LEARNT)
        return [each for each in read if not is_about_a_package(ranking.matrix, each)]

    learnt = {each.name for each in lock.request.learnt}
    if first.python != plan.python and "python" not in learnt:
        return None
    is_moved = plan.framework.module in learnt and _was_open_to(lock.request, resolution)
    if first.patch.version != plan.version and not is_moved:
        return None
    is_unchanged = on_stack(resolution.asked) == on_stack(lock.request)
    for each in chain([first], ranking.favoured(), ranking.others() if is_unchanged else ()):
        if (each.patch.version, each.python) != (plan.version, plan.python):
            continue
        # Solving may have moved CUDA to the versions that the user's packages bring.
        is_other = each.stack and each.stack.name != plan.stack_name
        if is_other and lock.user_packages and plan.cuda and plan.cudnn:
            return on_versions(ranking.matrix, each, ranking.target, plan.cuda, plan.cudnn)
        return each
    return None
