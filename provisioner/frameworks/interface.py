"""Which releases offer the names that a project uses."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.frameworks import api_names
from provisioner.frameworks.api_names import Availability
from provisioner.frameworks.tensorflow import served
from provisioner.frameworks.tensorflow.bridges import OLD_KERAS, serves
from provisioner.frameworks.tensorflow.eras import KERAS_3_FROM
from provisioner.matrix.framework import Framework
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.evidence import Effect, Fact, ProjectCode, Role, Topic, Usage, UsedName
from provisioner.model.route import Route

NAME_LIMIT = 1500  # for the checks, which get them on a command line
_CHECKABLE = re.compile(r"(?a)[\w.]{1,120}")
_LIKE_THE_NIGHTLY = SpecifierSet("==2.6.*")  # that 2.5 brings, which the table does not have
_PART_OF_TENSORFLOW_FROM = Version("2.4")
Breakage = tuple[int, ...]  # the number of files that lack a name, for each role


@dataclass(frozen=True, kw_only=True)
class TabledName(UsedName):
    found: Availability

    @property
    def label(self) -> str:
        name = self.found.decided_by if self.found.missing else self.name
        return f"tf{name.removeprefix('tensorflow')}" if name.startswith("tensorflow.") else name


def _tabled(usage: Usage, framework: Framework) -> Iterator[TabledName]:
    """Each is cut where the table stops knowing."""
    for used in usage.names:
        is_its_own = used.name.partition(".")[0] in framework.tabled
        if is_its_own and (found := api_names.look_up(used.name)):
            short = ".".join(used.name.split(".")[: found.known_prefix.count(".") + 2])
            yield TabledName(**{**vars(used), "name": short}, found=found)


def _in_tf_keras(used: TabledName) -> Availability | None:
    """Keras 2.4 to 2.10 make names as they run, so tf.keras tells, where it has the same module."""
    if used.found.package != "keras" or not used.found.confirmed:
        return None
    found = api_names.look_up(f"tensorflow.{used.name}")
    return found if found and found.decided_by == f"tensorflow.{used.name}" else None


@functools.lru_cache(maxsize=4)
def interface_of(matrix: Matrix, usage: Usage, wanted_keras: SpecifierSet | None) -> "Interface":
    """`wanted_keras` is the project's own word on its Keras."""
    return Interface(matrix, list(_tabled(usage, matrix.framework)), usage.roles, wanted_keras)


@dataclass
class Interface:
    _matrix: Matrix
    names: Sequence[TabledName]
    _roles: Sequence[Role]
    _wanted: SpecifierSet | None
    unreached: Sequence[TabledName] = ()  # passed over, since they may never run

    def __post_init__(self) -> None:
        self._releases, framework = self._matrix.releases, self._matrix.framework
        self._alike = (framework.module, *framework.built_alike)  # tabled by its own releases
        self._judged = (*self._alike, "keras")
        self._lacking: dict[tuple[str, Version], list[TabledName]] = defaultdict(list)
        for used in self.names:
            if used.found.package in self._judged and not used.found.never_existed:
                for version in used.found.missing:
                    self._lacking[used.found.package, version].append(used)
        self._not_in_tf_keras = [(e, found) for e in self.names if (found := _in_tf_keras(e))]
        self.uses_keras = any(each.found.package == "keras" for each in self.names)
        uses_tf_keras = any(each.name.startswith("tensorflow.keras") for each in self.names)
        self.uses_only_keras = self.uses_keras and not uses_tf_keras
        self._breakage: dict[Version, Breakage] = {}
        self._keras = {each.version: self._best_keras(each) for each in self._releases}

    def without(self, unreached: Sequence[TabledName]) -> "Interface":
        dropped = {each.name for each in unreached}
        kept = (e for e in self.names if e.is_reached or e.role is not Role.MAIN)
        return replace(self, names=[e for e in kept if e.name not in dropped], unreached=unreached)

    def _count(self, lacking: Sequence[TabledName]) -> Breakage:
        broken = [self._roles[each] for each in {p for used in lacking for p in used.files}]
        return tuple(broken.count(role) for role in Role)

    def _best_keras(self, release: Release) -> Version | None:
        if not self.uses_keras:
            return None
        known = api_names.releases_of("keras")
        caps = [each.specifier for each in release.caps if each.name == "keras"]
        usual = [each.specifier for each in release.companions if each.name == "keras"]
        allowed = caps[0] if caps else _LIKE_THE_NIGHTLY
        # Keras 1 and 2 were written against the TensorFlow of their day, so none goes far ahead.
        newest = max(usual[0].filter(known), default=None) if usual else None

        def drawbacks(version: Version) -> tuple[object, ...]:
            lacking = self._count(self._lacking["keras", version])
            is_ahead = newest is not None and version > newest
            lead = version.release if is_ahead else ()
            return lacking[0], not self.is_wanted(version), is_ahead, lacking, lead

        return min(reversed(list(allowed.filter(known))), key=drawbacks, default=None)

    def is_wanted(self, keras: Version) -> bool:
        """The table may have another patch than the one that is pinned."""
        if self._wanted is None:
            return False
        pins = (each.version.rstrip(".*") for each in self._wanted if each.operator == "==")
        alike = [api_names.tabled_release("keras", Version(each)) for each in pins]
        return keras in self._wanted or keras in alike

    def keras_for(self, release: Release) -> Version | None:
        """None where the release settles it, or its period does."""
        is_free = any(each.name == "keras" for each in release.companions)
        return self._keras[release.version] if is_free else None

    def keras_floor(self, release: Release) -> tuple[Version, TabledName] | None:
        """Keras 3 has releases of its own. The first that has the main code's names, and why."""
        best = self._keras[release.version]
        if best is None or best.major < 3:
            return None
        shared = {each.name for each in self._lacking["keras", best]}
        earlier = [e for e in api_names.releases_of("keras") if e.major >= 3 and e <= best]
        for older, newer in reversed(list(pairwise(earlier))):
            for used in self._lacking["keras", older]:
                if used.role is Role.MAIN and used.name not in shared:
                    return Version(f"{newer.major}.{newer.minor}"), used
        return None

    def lacking(self, release: Release) -> list[TabledName]:
        keras = self._keras[release.version]
        found = [e for package in self._alike for e in self._lacking[package, release.version]]
        found = found + self._lacking["keras", keras] if keras else found
        if keras and keras >= _PART_OF_TENSORFLOW_FROM:
            found = found + [
                replace(used, found=theirs)
                for used, theirs in self._not_in_tf_keras
                if release.version in theirs.missing
                and keras not in (*used.found.confirmed, *used.found.missing)
            ]
        return sorted(found, key=lambda each: each.role)

    def _unavoidable(self, release: Release) -> set[str]:
        """Missing names that no release has without lacking others, so nobody ran them all."""

        def vital(one: Release) -> set[str]:
            return {each.name for each in self.lacking(one) if each.role is Role.MAIN}

        missing = vital(release)
        is_best = not missing or not any(vital(each) < missing for each in self._releases)
        lacking = [e for e in self.lacking(release) if is_best and not e.is_run_on_import]
        # On the first release, a name that none has is from before it. Later it is a stray's typo.
        unknown = [
            e for e in self.names if e.found.never_existed and release is not self._releases[0]
        ]
        return {each.name for each in (*lacking, *unknown)}

    def breakage(self, release: Release) -> Breakage:
        if release.version not in self._breakage:
            self._breakage[release.version] = self._count(self.lacking(release))
        return self._breakage[release.version]

    def best(self, releases: Sequence[Release], roles: int = len(Role)) -> list[Release]:
        """Those that break the fewest files, counting the first `roles` roles in order."""
        least = min(self.breakage(each)[:roles] for each in releases)
        return [each for each in releases if self.breakage(each)[:roles] == least]

    def obstacle(self, release: Release, instead: Release) -> TabledName | None:
        """A name that `instead` has and `release` lacks: the one that the most files use."""
        shared = {each.name for each in self.lacking(instead)}
        lacking = [each for each in self.lacking(release) if each.name not in shared]
        return min(lacking, key=lambda each: (each.role, -len(each.files)), default=None)

    def lacking_facts(self, release: Release) -> Iterator[Fact]:
        lacking = [*self.lacking(release), *(e for e in self.names if e.found.never_existed)]
        firsts = {each.label: each for each in reversed(lacking)}
        for label, used in sorted(firsts.items(), key=lambda item: (item[1].role, item[0])):
            place = (
                "any release from 1.0 on"
                if used.found.never_existed
                else f"what {release.version} offers"
            )
            may_run = used.is_reached or (used.role is Role.OTHER and not used.found.never_existed)
            effect = Effect.UNMET if may_run else Effect.NOTED
            yield Fact(Topic.CODE, label, f"is not in {place}", used.where, effect)

    def with_names(self, code: ProjectCode, release: Release) -> ProjectCode:
        """With those that the checks look for."""
        tried = {release.framework.module, *code.imports, *code.side_imports}
        own = (e for e in self.names if e.role < Role.ASIDE and e.found.package in tried)
        used = [each for each in own if _CHECKABLE.fullmatch(each.name)][:NAME_LIMIT]
        main = {each.name for each in used if each.is_vital} - self._unavoidable(release)
        side = {each.name for each in used} - main
        return replace(code, names=tuple(sorted(main)), side_names=tuple(sorted(side)))


class BridgedInterface(Interface):
    """The names of code that was written for one release, under a bridge on later ones."""

    def __init__(self, own: Interface, written_for: Release, route: Route, old_keras: bool) -> None:
        super().__init__(own._matrix, own.names, own._roles, own._wanted, own.unreached)
        self._own, self._written_for, self._route = own, written_for, route
        caps = (OLD_KERAS,)
        self._old_keras = self._best_keras(replace(written_for, caps=caps)) if old_keras else None
        self._unserved: dict[Version, list[TabledName]] = {}

    def keras_for(self, release: Release) -> Version | None:
        if self._old_keras and self._matrix.host_of(release):
            return self._old_keras
        return super().keras_for(release)

    def keras_floor(self, release: Release) -> None:
        return None

    def lacking(self, release: Release) -> list[TabledName]:
        if not serves(self._route, release):
            return super().lacking(release)
        if release.version not in self._unserved:
            found = filter(None, (self._lack(each, release) for each in self.names))
            self._unserved[release.version] = sorted(found, key=lambda each: each.role)
        return self._unserved[release.version]

    def _lack(self, used: TabledName, release: Release) -> TabledName | None:
        if used.found.package not in self._judged or used.found.never_existed:
            return None
        tabled = None
        if used.found.package == "keras":
            is_old = self._old_keras and self._matrix.host_of(release)
            keras = self._old_keras if is_old else self._keras[release.version]
            tabled = served.standing_for(keras) if keras and is_old else None
            if (release.version < KERAS_3_FROM and not is_old) or tabled in used.found.missing:
                return used if keras in used.found.missing else None
        found = served.lack(used.name, release.version, self._route, tabled)
        return replace(used, found=found) if found else None

    def lost(self, release: Release) -> dict[str, str]:
        """What the main code reaches, had in its day, and is not served; each with its place."""
        shared = {each.name for each in self._own.lacking(self._written_for)}
        lost = (e for e in self.lacking(release) if e.role is Role.MAIN and e.name not in shared)
        return {each.label: each.where for each in reversed(list(lost)) if each.is_reached}
