"""The releases that each constraint speaks for, in one order of trust."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from provisioner.frameworks import companions
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.constraint import Constraint, Strength
from provisioner.model.evidence import Topic
from provisioner.model.request import Request
from provisioner.requirements import applies, overlap, series
from provisioner.system.platforms import Platform


@dataclass(frozen=True)
class Preference:
    constraint: Constraint
    releases: list[Release]  # oldest first

    def admits(self, release: Release) -> bool:
        return any(each.version == release.version for each in self.releases)


def trust(constraint: Constraint) -> Strength:
    """A lock is the most trusted of lists, so among lists their own order decides."""
    return Strength.WRITTEN if constraint.strength is Strength.RECORDED else constraint.strength


def narrowed(releases: list[Release], preferences: Sequence[Preference]) -> list[Release]:
    """One that would leave nothing loses."""
    for each in preferences:
        releases = list(filter(each.admits, releases)) or releases
    return releases


def preferences_of(matrix: Matrix, request: Request, platform: Platform) -> list[Preference]:
    telling = companions.telling_names(matrix)
    found: dict[str, Preference] = {}

    def order(each: Constraint) -> tuple[object, ...]:
        is_own, is_kin = (
            each.name in matrix.distributions,
            each.name.startswith(matrix.framework.family),
        )
        return each.name == "python", trust(each), not is_own, not is_kin

    for each in sorted(request.constraints, key=order):
        is_limiting = any(each.ranges) or each.name in matrix.framework.discontinued
        is_evidence = each.topic is not Topic.IMPORT and each.strength is not Strength.LEARNT
        if each.label in found or each.name in request.without or not (is_limiting and is_evidence):
            continue
        is_own = each.name in matrix.distributions
        is_telling = (
            each.name in telling and not each.is_conda and applies(each.requirement, platform)
        )
        if is_own or is_telling or (each.name == "python" and not request.python):
            releases = _releases_for(matrix, each.name, each.ranges, platform)
            if is_own or 0 < len(releases) < len(matrix.releases):
                found[each.label] = Preference(each, releases)
    return list(found.values())


@functools.lru_cache(maxsize=256)
def _releases_for(
    matrix: Matrix, name: str, ranges: tuple[SpecifierSet, ...], platform: Platform
) -> list[Release]:
    def suits(release: Release, wanted: SpecifierSet) -> bool:
        if name == "python":
            return any(overlap(wanted, series(each)) for each in release.pythons(platform))
        if name in matrix.distributions:
            return release.has_patch_in(wanted)
        return companions.goes_with(release, name, wanted)

    return [each for each in matrix.releases if any(suits(each, one) for one in ranges)]
