"""The one chooser: ranks what the constraints allow, and tells what can be built."""

import datetime
import operator
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.errors import InputError
from provisioner.frameworks.interface import BridgedInterface, Interface, interface_of
from provisioner.frameworks.tensorflow import bridges, eras
from provisioner.frameworks.tensorflow.keras import stated_keras
from provisioner.matrix.releases import OFFICIAL, Matrix, Release
from provisioner.model.amendment import Amendment
from provisioner.model.constraint import Constraint, Strength
from provisioner.model.evidence import Role, Topic
from provisioner.model.period import Period
from provisioner.model.request import Request, Target, parse_version_range
from provisioner.model.route import USUAL
from provisioner.requirements import admits_minor, overlap
from provisioner.resolver import packages
from provisioner.resolver.candidate import Candidate, Obstacle, candidates_of
from provisioner.resolver.operators import has_nvcc
from provisioner.resolver.period import day_of_code, period_of
from provisioner.resolver.preferences import Preference, narrowed, preferences_of, trust
from provisioner.resolver.pythons import BUILT, USUAL_FROM, Pythons, asks_for_old, rank_pythons
from provisioner.resolver.rules import clashes

_KERAS_2, _LATER_KERAS = SpecifierSet(">=2"), SpecifierSet(">=2.4")


class Ranking:
    """Options bind. So does the first list's release, unless there is code to vouch for another.

    Then come the main code's names, the machine, the other constraints by trust, and the date.
    Without `must_build`, a release that is asked for outright is shown with what it would need.
    """

    def __init__(
        self,
        matrix: Matrix,
        request: Request,
        target: Target,
        *,
        must_build: bool = True,
        period: Period | None = None,
        needs_nvcc: bool = False,
    ) -> None:
        self.needs_nvcc = needs_nvcc
        self.matrix, self.request, self.target = matrix, request, target
        self.period = period or period_of(request)
        pythons = (e for e in request.constraints if e.name == "python" and not request.python)
        self.python_constraints = sorted(pythons, key=trust)
        self.binding = self._binding()
        self.versions = _together(request.version, self.binding, matrix.distributions)
        self.pythons = _together(request.python, self.binding, ["python"])
        self.open = matrix.releases_in(self.versions)
        if request.version and not self.open:
            raise _unknown_version(matrix, request.version)
        self.open = self._on_bridge(self.open)
        self.demands = self._demands()
        self.pythons = reduce(operator.and_, (e.ranges[0] for e in self.demands), self.pythons)
        if self.demands:
            self.open = list(filter(self._has_python, self.open)) or self.open
        # With no code to go by, a range that was typed means its newest. So does `latest`.
        self.wants_newest = request.version is not None and not (request.usage and self.versions)
        is_packaged = any(each.stacks[0].is_packaged for each in self.open)
        self._must_build = bool(must_build or request.usage or is_packaged)
        self._offered: dict[object, list[Candidate] | Obstacle] = {}

    def amended(self, amendment: Amendment) -> "Ranking":
        target = replace(self.target, gpus=(), is_named=False) if amendment.cpu else self.target
        return Ranking(self.matrix, amendment.applied_to(self.request), target)

    def _on_bridge(self, releases: list[Release]) -> list[Release]:
        """A project gets a host, unless --tf names none."""
        route = self.request.route
        hosts = [each for each in bridges.hosts(self.matrix, route) if each in releases]
        serving = [each for each in releases if bridges.serves(route, each)]
        return (hosts if self.request.usage else []) or serving or releases

    @cached_property
    def unbridged(self) -> "Ranking | None":
        """Under a bridge: the same project on the releases of its own time, on any machine."""
        request = self.request
        if not (request.route.bridge and request.usage):
            return None
        version = bridges.origins(request.route)
        own = replace(request, version=version, python=None, cpu=True, route=USUAL)
        return Ranking(self.matrix, own, Target(platform=self.target.platform))

    @cached_property
    def has_old_keras(self) -> bool:
        """Whether `keras` is to be a standalone Keras of TensorFlow 1's time."""
        request, own = self.request, self.unbridged
        if not request.route.tf1 or "keras" in request.without:
            return False
        kerases = (each for each in sorted(request.constraints, key=trust) if each.name == "keras")
        stated = next((each for each in kerases if each.requirement.specifier), None)
        is_imported = bool(own and own.interface and own.interface.uses_keras)
        if is_imported and not (stated and stated.strength is Strength.TYPED):
            return True
        wanted = stated.requirement.specifier if stated else SpecifierSet()
        return overlap(wanted, _KERAS_2) and not overlap(wanted, _LATER_KERAS)

    def lost(self, release: Release) -> dict[str, str]:
        """The main code's names that the bridge does not serve there, each with its place."""
        interface = self.interface
        return interface.lost(release) if isinstance(interface, BridgedInterface) else {}

    def _binding(self) -> list[Constraint]:
        request = self.request
        if request.version is not None:
            return []
        listed = [e for e in request.constraints if e.topic is Topic.LIST and any(e.ranges)]
        stated = [each for each in listed if each.name in self.matrix.distributions]
        stated = [each for each in stated if each.origin == stated[0].origin]
        if request.usage:
            return [each for each in stated if each.strength is Strength.GIVEN]
        first = [each for each in self.python_constraints[:1] if each in listed]
        written = [each for each in first if each.strength is Strength.WRITTEN]
        return stated + [each for each in written if any(map(each.admits_series, BUILT))]

    def _demands(self) -> list[Constraint]:
        """The Pythons that the code cannot do without. Only a release that was typed overrules."""
        releases = self.open if self.request.version or self.binding else self.matrix.releases
        left = {python for each in releases for python in each.pythons(self.target.platform)}
        demands = []
        for each in (e for e in self.python_constraints if e.strength is Strength.DEMANDED):
            if narrowed := set(filter(each.admits_series, left)):
                left = narrowed
                demands.append(each)
        return demands

    def _has_python(self, release: Release) -> bool:
        return any(admits_minor(self.pythons, e) for e in release.pythons(self.target.platform))

    @property
    def is_python_2(self) -> bool:
        return not overlap(self.pythons, SpecifierSet(">=3"))

    @cached_property
    def preferences(self) -> list[Preference]:
        platform = self.target.platform
        return [] if self.wants_newest else preferences_of(self.matrix, self.request, platform)

    @cached_property
    def interface(self) -> Interface | None:
        """The code overrules the most trusted constraint only with names that something reaches.

        An exact version also stands against names in a branch.
        """
        usage, keras = self.request.usage, stated_keras(self.request.constraints)
        wanted = keras.requirement.specifier if keras else None
        if usage is None:
            return None
        if (own := self.unbridged) and own.interface:
            route = self.request.route
            return BridgedInterface(own.interface, own.ideal, route, self.has_old_keras)
        whole = interface_of(self.matrix, usage, wanted)
        if self.preferences and (claimed := self.preferences[0].releases):
            nearest = whole.best(claimed)[-1]
            lacking = [each for each in whole.lacking(nearest) if each.role is Role.MAIN]
            is_exact = len(claimed) == 1
            if lacking and not any(e.is_sure if is_exact else e.is_reached for e in lacking):
                return whole.without(lacking)
        return whole

    @cached_property
    def allowed(self) -> list[Release]:
        """Those that the main code runs on best. With no code, the lists speak for it."""
        if self.interface is None or self.wants_newest or not self.open:
            return narrowed(self.open, self.preferences)
        serving = [each for each in self.open if self.unbridged and not self.lost(each)]
        return serving or self.interface.best(self.open, roles=1)

    @cached_property
    def ideal(self) -> Release:
        """The release of its time, on any machine."""
        request, period = self.request, self.period
        if self.wants_newest:
            return self.of_day(datetime.date.max)
        undated = datetime.date.min if request.route.bridge else datetime.date.max
        ideal = self.of_day(request.as_of or (period and period.day) or undated)
        # A late line may need a later release. It does not port the code across a break.
        if period and period.last_change and not request.as_of:
            later = self.of_day(max(period.last_change, period.day), like=ideal)
            return max(ideal, later, key=lambda each: each.version)
        return ideal

    def of_day(self, day: datetime.date, like: Release | None = None) -> Release:
        """With `like`, of the same era as that."""
        releases, request = narrowed(self.allowed, self.preferences), self.request
        if self.wants_newest:
            return releases[-1]
        releases = [e for e in releases if not like or e.era == like.era]
        known = [each for each in releases if each.first_date <= day] or releases[:1]
        if self.interface is None or self.unbridged:
            return known[-1]
        is_standalone = self.interface.uses_only_keras
        in_use = [e for e in known if eras.was_in_use(e, day, by_standalone_keras=is_standalone)]
        known = known if request.as_of else in_use or known
        # A test or a side script may choose among releases that are near, and no more.
        era = known[-1].era
        best = self.interface.best([each for each in releases if each.era == era])
        return ([each for each in best if each in known] or best[:1])[-1]

    def _tiers(self) -> Iterator[list[Release]]:
        """Each gives up one more constraint, the least trusted first."""
        if not self.open:
            return
        ideal, era, seen = self.ideal, self.ideal.era, set[Version]()
        counts = range(len(self.preferences), -1, -1)
        tiers = [narrowed(self.allowed, self.preferences[:count]) for count in counts]
        is_fixed = self.request.usage and (self.request.version is not None or self.binding)
        for tier in (*tiers, *([self.open] if is_fixed else [])):
            new = (each for each in reversed(tier) if each.version not in seen)
            yield sorted(new, key=lambda e: (e.era != era, self.matrix.distance(e, ideal)))
            seen.update(each.version for each in tier)

    def offered(self, release: Release) -> list[Candidate] | Obstacle:
        """Whether or not they can be built."""
        if release.version not in self._offered:
            request = replace(self.request, cpu=self.request.cpu or self.falls_back_to_cpu(release))
            self._offered[release.version] = candidates_of(
                self.matrix,
                release,
                request,
                self.target,
                self.versions,
                self.pythons,
                old_keras=self.has_old_keras,
            )
        return self._offered[release.version]

    def falls_back_to_cpu(self, release: Release) -> bool:
        request = self.request
        if request.cpu or self.target.gpus or request.route.cuda or request.route.build != OFFICIAL:
            return False
        # A project's checks import it, and the early GPU builds do not load without a driver.
        is_useless = not release.stacks[0].is_packaged or (release.needs_driver and request.code)
        return self._must_build and bool(is_useless) and self.target.platform.has_cuda_builds

    def obstacle_to(self, candidate: Candidate) -> Obstacle | None:
        """The one test of what can be built."""
        name, stack = f"{candidate.title}", candidate.stack
        if candidate.obstacle and not self.request.allow_unsupported:
            return candidate.obstacle
        if self._must_build and stack and not stack.is_supplied:
            summary = f"{name} needs CUDA {stack.toolkit.version}, which is not packaged."
            return Obstacle(code="cuda-unavailable", summary=summary)
        if self.needs_nvcc and not has_nvcc(candidate):
            summary = f"The CUDA of {name} has no packaged nvcc for the project's operators."
            return Obstacle(code="cuda-unavailable", summary=summary)
        if self._must_build and candidate.python not in BUILT:
            summary = f"envforge builds Python 2.7, and 3.5 or later; not {candidate.python}."
            return Obstacle(code="python-unsupported", summary=summary)
        return None

    def why_not(self, release: Release) -> Obstacle | None:
        offered = self.offered(release)
        if isinstance(offered, Obstacle):
            return offered
        return None if self._buildable(release) else self.obstacle_to(offered[0])

    def _buildable(self, release: Release) -> list[Candidate]:
        offered = self.offered(release)
        every = [] if isinstance(offered, Obstacle) else offered
        every = [each for each in every if not self.obstacle_to(each)]
        # The most trusted word on Python may ask for an old one. Otherwise it is a last resort.
        wishes = [e for e in self.python_constraints if any(map(e.admits_series, BUILT))][:1]
        old = [e for e in every if any(asks_for_old(one, e.python) for one in wishes)]
        usual = [e for e in every if USUAL_FROM <= e.python <= (release.last_python or e.python)]
        return [*old, *usual] or [e for e in every if e.python == max(c.python for c in every)]

    def pythons_of(self, release: Release) -> Pythons:
        every = self._buildable(release)
        offered = sorted({each.python for each in self._of_listed_patches(every)})
        day = day_of_code(self.request, every[0].release)
        has_code = self.request.usage is not None
        return rank_pythons(release, offered, self.python_constraints, day, has_code=has_code)

    def _of_listed_patches(self, candidates: list[Candidate]) -> list[Candidate]:
        for each in (e.constraint for e in self.preferences if self.request.version is None):
            if each.name in self.matrix.distributions:
                candidates = [e for e in candidates if each.admits(e.patch.version)] or candidates
        return candidates

    def _ranked(self, release: Release) -> tuple[list[Candidate], list[Candidate]]:
        """Those that the constraints favour, and the rest."""
        if not (every := self._buildable(release)):
            return [], []
        pythons, patches = self.pythons_of(release), [each.patch for each in every]
        every.sort(key=lambda each: (patches.index(each.patch), pythons.rank(each.python)))
        favoured = [e for e in self._of_listed_patches(every) if e.python in pythons.favoured]
        if self.request.usage:  # the Python of its time counts for more than a later patch
            favoured.sort(key=lambda each: each.python != pythons.best)
        return favoured, [each for each in every if not any(each is one for one in favoured)]

    def favoured(self) -> Iterator[Candidate]:
        """The best candidate, and those that are as true to the constraints."""
        for tier in self._tiers():
            every = (each for release in tier for each in self._ranked(release)[0])
            unsupported, first = [], None
            for each in every:
                if each.obstacle:
                    unsupported.append(each)
                    continue
                first = first or each
                # Code that has a date stays with the release of that date.
                if self.request.period and each.release.version != first.release.version:
                    break
                yield each
            if first or unsupported:
                yield from () if first else unsupported
                return

    def others(self) -> Iterator[Candidate]:
        """All else that the options and the main code allow, nearest first."""
        favoured = {(each.patch.version, each.python) for each in self.favoured()}
        allowed = {each.version for each in self.allowed}
        for release in (each for tier in self._tiers() for each in tier if each.version in allowed):
            for each in (one for part in self._ranked(release) for one in part):
                if not each.obstacle and (each.patch.version, each.python) not in favoured:
                    yield each

    def clashes(self, candidate: Candidate) -> bool:
        """Whether one of its caps excludes a version that may not move."""
        return bool(clashes(self._fixed, candidate))

    @cached_property
    def _fixed(self) -> Sequence[Requirement]:
        return packages.fixed_requirements(self.matrix, self.request)

    @cached_property
    def first(self) -> Candidate | None:
        """A clash is refused later, in its own words, if every candidate has one."""
        unclashing = (each for each in self.favoured() if not self.clashes(each))
        return next(unclashing, None) or next(self.favoured(), None)


def _together(
    typed: str | None, binding: Sequence[Constraint], names: Container[str]
) -> SpecifierSet:
    ranges = (each.requirement.specifier for each in binding if each.name in names)
    return reduce(operator.and_, ranges, parse_version_range("latest" if typed is None else typed))


def _unknown_version(matrix: Matrix, text: str) -> InputError:
    oldest, newest = matrix.releases[0].version, matrix.releases[-1].version
    hint = f"envforge knows {oldest} to {newest}; `envforge matrix` lists them"
    minor = re.search(r"\d+\.\d+", text)
    if minor and (release := matrix.release_of(minor[0])):
        patches = release.patches[release.gpu_distribution]
        hint = f"{release.version} has {', '.join(str(patch.version) for patch in patches)}"
    return InputError(
        "unknown-version", f"No {matrix.framework} release matches {text.strip()!r}.", [hint]
    )
