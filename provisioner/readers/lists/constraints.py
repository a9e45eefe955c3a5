"""A list's lines as constraints."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.frameworks.tensorflow.eras import PLACEHOLDER_FROM
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.matrix.releases import Matrix
from provisioner.model.constraint import Constraint, LeftOut, Purpose, Reading, Strength
from provisioner.model.evidence import Effect, Topic
from provisioner.model.request import parse_version_range
from provisioner.readers.lists import names
from provisioner.readers.lists.corrections import correct, meant_name
from provisioner.readers.lists.listing import Entry, IndexOption, Listing
from provisioner.requirements import applies, named, overlap, renamed, series
from provisioner.system.platforms import Platform


def file_of(where: str) -> str:
    """Lines shift and folders move, so a lock holds neither."""
    return re.split(r"[/\\]", re.sub(r", (cell|line) \d.*", "", where))[-1]


def constraint_of(entry: Entry, topic: Topic = Topic.LIST) -> Constraint:
    purpose = Purpose.LIMIT if entry.is_constraint else Purpose.OWN
    native = names.native_name(entry)
    name = native or names.pypi_name(entry)
    return Constraint(
        requirement=renamed(entry.requirement, name),
        strength=Strength.RECORDED if entry.is_snapshot else Strength.WRITTEN,
        origin=file_of(entry.where),
        topic=topic,
        purpose=purpose,
        is_conda=native is not None,
        alias=None if name == entry.name else entry.name,
        where=entry.where,
    )


def own_packages(matrix: Matrix) -> set[str]:
    """A list that has one of these is for that framework."""
    return {*matrix.distributions, *(each.replace("_", "-") for each in matrix.framework.modules)}


def framework_of_lists(listings: Sequence[Listing]) -> Framework | None:
    """The first that is named outright; failing that, the first whose kin are."""
    entries = [each for one in listings for each in one.entries]
    required = [each for each in entries if not (each.is_optional or each.is_constraint)]
    # An image only says what was at hand.
    for some in ([each for each in required if not each.is_in_image], entries):
        listed = {meant_name(each) for each in some}
        for framework in FRAMEWORKS.values():
            if listed & own_packages(load_matrix(framework)):
                return framework
        for framework in FRAMEWORKS.values():
            if any(map(framework.is_used_by, listed)):
                return framework
    return None


class ListReader:
    """A marker can make the release depend on the platform, and on the `python` that was typed."""

    def __init__(self, matrix: Matrix, platform: Platform, python: str | None) -> None:
        self._matrix, self._platform, self._python = matrix, platform, python

    def read(self, listing: Listing) -> Reading:
        stack, packages = self.stack_in(listing, Strength.GIVEN), self.packages_in(listing)
        return self.from_the_first_release(stack + packages)

    def from_the_first_release(self, found: Reading) -> Reading:
        """The oldest release stands in for the versions before it, where the framework says so."""
        matrix, first, facts = self._matrix, self._matrix.releases[0], []
        if not (early := matrix.framework.stands_in_for):
            return found

        def moved(each: Constraint) -> Constraint:
            is_early = all(
                overlap(one, SpecifierSet(early)) and not matrix.releases_in(one)
                for one in each.ranges
            )
            if each.name not in matrix.distributions or not is_early:
                return each
            conclusion = f"is older than envforge builds, so {first.version} stands in for it"
            facts.append(each.fact(conclusion, Effect.UNMET))
            nearest = named(each.name, series(first.version))
            return replace(each, requirement=nearest, alternatives=(), exact=None)

        constraints = tuple(map(moved, found.constraints))
        return replace(found, constraints=constraints, evidence=(*found.evidence, *facts))

    def _package(self, entry: Entry) -> Constraint:
        own = self._matrix.framework
        # Only its plain name is for every platform, and leaves CUDA to the plan's own framework.
        for other in (e for e in FRAMEWORKS.values() if e is not own and e.is_used_by(entry.name)):
            is_a_build = entry.name in load_matrix(other).distributions and not entry.from_conda
            if is_a_build and entry.name != other.cpu_name:
                entry = replace(entry, requirement=renamed(entry.requirement, other.module))
        found = constraint_of(entry)
        is_stray = names.is_in(f"framework_only.{own.name}", entry.name)
        is_stray = is_stray and entry.name != "tensorboard"
        if entry.is_snapshot and is_stray and not entry.is_constraint:
            return replace(found, purpose=Purpose.FRAMEWORK)
        return replace(found, strength=Strength.RECORDED) if found.name in own.tied else found

    def _passed_over(self, line: LeftOut, *, is_recorded: bool) -> LeftOut:
        if isinstance(line, IndexOption) and line.framework is self._matrix.framework:
            reason = f"envforge chooses the build of {line.framework} that fits"
            return LeftOut(f"{line.name} {line.framework.index}", reason, where=line.where)
        return replace(line, is_needed=line.location is not None and not is_recorded)

    def packages_in(self, listing: Listing) -> Reading:
        listing, facts = correct(self._matrix, listing)
        is_recorded = any(each.is_snapshot for each in listing.entries)
        constraints = []
        left_out = [self._passed_over(each, is_recorded=is_recorded) for each in listing.left_out]
        for entry in listing.entries:
            if entry.name in ("python", *self._matrix.distributions) or entry.is_in_image:
                continue
            omission = names.left_out(entry, self._platform)
            if omission is None:
                constraints.append(self._package(entry))
            elif not entry.is_constraint and applies(entry.requirement, self._platform):
                is_needed = omission.is_loss and not entry.is_snapshot
                where = entry.where if is_needed else None
                left_out.append(replace(omission, is_needed=is_needed, where=where))
        return Reading(constraints=tuple(constraints), left_out=tuple(left_out), evidence=facts)

    def stack_in(self, listing: Listing, strength: Strength = Strength.WRITTEN) -> Reading:
        """What it says of the framework, at that strength, and of Python."""
        entries = correct(self._matrix, listing)[0].entries
        own = [each for each in entries if each.name in self._matrix.distributions]
        stated, constraints, facts = self._stated(own), [], []
        for entry in stated:
            allowed = self._range_of(entry)
            constraints.append(
                replace(
                    constraint_of(entry),
                    requirement=named(entry.name, parse_version_range(allowed)),
                    strength=strength,
                    origin=file_of(stated[0].where),  # they hold together
                    purpose=Purpose.OWN,
                    wording=str(entry.requirement),
                )
            )
            is_odd = entry.pin and (allowed.count(".") < 2 or Version(entry.pin).is_prerelease)
            if is_odd:
                conclusion = f"is no final release on PyPI, so {allowed} stands in for it"
                facts.append(constraints[-1].fact(conclusion, Effect.UNMET))
        constraints += (
            replace(constraint_of(each), requirement=named(each.name))
            for each in own
            if each not in stated
            and not each.is_constraint
            and applies(each.requirement, self._platform)
        )
        return Reading(constraints=(*constraints, *self._pythons(entries)), evidence=tuple(facts))

    def _pythons(self, entries: Sequence[Entry]) -> Iterator[Constraint]:
        for entry in (each for each in entries if each.name == "python"):
            wanted = str(entry.requirement.specifier)
            # A conda list pins one patch, and any patch of that minor serves.
            exact = re.fullmatch(r"==(\d{1,2}\.\d{1,2})(\..*)?", wanted)
            if wanted and applies(entry.requirement, self._platform):
                yield replace(
                    constraint_of(replace(entry, from_conda=False)),
                    requirement=named("python", f"=={exact[1]}.*" if exact else wanted),
                    wording=f"Python {exact[1] if exact else wanted}",
                    exact=exact[1] if exact else None,
                )

    def _stated(self, own: Sequence[Entry]) -> list[Entry]:
        """The lines that count, of those that give the framework a version."""
        stated = [each for each in own if each.requirement.specifier]
        stated = self._applying([e for e in stated if not is_placeholder(e)] or stated, own)
        together = ",".join(map(self._range_of, stated))
        if not stated or self._matrix.releases_in(parse_version_range(together)):
            return stated
        written = [each for each in stated if not each.is_snapshot]
        written = [each for each in written if each.name != "tensorflow-macos"] or written
        # Someone who installed the GPU build meant to use it.
        return written or [
            max(stated, key=lambda each: (each.name == "tensorflow-gpu", Version(each.pin or "0")))
        ]

    def _applying(self, stated: list[Entry], own: Sequence[Entry]) -> list[Entry]:
        """Where the release depends on the Python, the newest Python that has one decides."""
        platform = self._platform
        known = {python for each in self._matrix.releases for python in each.pythons(platform)}
        for python in [Version(self._python)] if self._python else sorted(known, reverse=True):
            if applying := [each for each in stated if applies(each.requirement, platform, python)]:
                return applying
        return [] if any(applies(each.requirement, platform) for each in own) else stated

    def _range_of(self, entry: Entry) -> str:
        """As for --tf. A patch that PyPI never had, like conda's 1.15.1, stands for its minor."""
        text = ",".join(
            str(each) if each.operator == "~=" else f"{each.operator}{_as_patch(each.version)}"
            for each in sorted(entry.requirement.specifier, key=str)
        )
        exact = re.fullmatch(r"==((\d+\.\d+)\.\d+)(\.\*)?", text)
        if exact and (release := self._matrix.release_of(exact[2])):
            patches = release.patches[release.gpu_distribution]
            return exact[1] if any(str(each.version) == exact[1] for each in patches) else exact[2]
        return text


def is_placeholder(entry: Entry) -> bool:
    """Only a bot writes that version: nobody can have installed it."""
    is_late = entry.pin is not None and Version(entry.pin) >= PLACEHOLDER_FROM
    return entry.name == "tensorflow-gpu" and is_late and not entry.from_conda


def _as_patch(version: str) -> str:
    """To pip 2.4 is 2.4.0, and to --tf it is every 2.4. Pre-releases and nightlies are not kept."""
    if version.endswith("*"):
        return version
    return ".".join(map(str, (*Version(version).release, 0, 0)[:3]))
