"""What the constraints on packages come to, for one candidate."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from provisioner.frameworks.extensions import extensions_of, tools_for
from provisioner.lockfile import shipped
from provisioner.matrix.cuda_owners import NVCC
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.constraint import ASKING, Constraint, LeftOut, Purpose, Strength
from provisioner.model.evidence import Topic
from provisioner.model.request import COMPILERS, WITH, Request, typed
from provisioner.requirements import applies, in_order, named, overlap, parse_requirement, pin_of
from provisioner.resolver.candidate import Candidate
from provisioner.resolver.operators import extensions_among, has_nvcc, is_insisted_on, why_not_built
from provisioner.resolver.period import day_of_code
from provisioner.system.locations import read_data

_FEWEST_FROZEN_PINS = 3
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """Two requests want the same if the first three are equal."""

    required: tuple[Requirement, ...] = ()
    preferred: tuple[Requirement, ...] = ()  # a name, or a pin that is kept where it fits
    conda: tuple[Requirement, ...] = ()
    constraints: tuple[Constraint, ...] = field(default=(), compare=False)  # that they come from
    own: frozenset[str] = field(default=frozenset(), compare=False)
    typed: frozenset[str] = field(default=frozenset(), compare=False)
    movable: frozenset[str] = field(default=frozenset(), compare=False)  # on a conflict
    needed: frozenset[str] = field(default=frozenset(), compare=False)  # never left out
    vital: frozenset[str] = field(default=frozenset(), compare=False)  # only as a last resort
    left_out: tuple[LeftOut, ...] = field(default=(), compare=False)
    names_an_index: bool = field(default=False, compare=False)

    @property
    def has_compilers(self) -> bool:
        return has_compilers(each.name for each in self.conda)


def has_compilers(conda_names: Iterable[str]) -> bool:
    return any(each in ("gcc", "c-compiler") for each in conda_names)


def is_about_a_package(matrix: Matrix, constraint: Constraint) -> bool:
    is_stack = constraint.name == "python" or constraint.name in matrix.distributions
    return not is_stack and constraint.topic is not Topic.STATEMENT


def _standing(matrix: Matrix, request: Request) -> list[Constraint]:
    """What was typed or learnt takes the place of a list's line."""
    every = [each for each in request.constraints if is_about_a_package(matrix, each)]
    every = [each for each in every if request.without.isdisjoint([each.name, each.alias])]
    given = {(each.name, each.is_conda) for each in every if each.origin == WITH}
    given.update((each.name, each.is_conda) for each in request.learnt)
    return [e for e in every if e.strength <= Strength.LEARNT or (e.name, e.is_conda) not in given]


def _movable(request: Request, constraints: Sequence[Constraint]) -> set[str]:
    """One or two pins are choices. A list of them was copied from what was once installed.

    And a project's own versions are not the user's.
    """
    read = [each for each in constraints if each.strength > Strength.LEARNT]
    asking = [each for each in read if each.purpose is not Purpose.LIMIT]
    pinned = sum(
        any(clause.operator in ("==", "===", "~=") for clause in each.requirement.specifier)
        for each in asking
    )
    is_frozen = request.code or (pinned >= _FEWEST_FROZEN_PINS and pinned * 2 >= len(asking))
    fixed = {each.name for each in constraints if each.strength <= Strength.LEARNT}
    return {each.name for each in read if is_frozen} - fixed


def _is_preference(constraint: Constraint) -> bool:
    is_pinned_limit = constraint.purpose is Purpose.LIMIT and pin_of(constraint.requirement)
    return constraint.strength >= Strength.RECORDED or bool(is_pinned_limit)


def fixed_requirements(matrix: Matrix, request: Request) -> list[Requirement]:
    standing = _standing(matrix, request)
    movable = _movable(request, standing)
    return [
        each.requirement
        for each in standing
        if not (each.name in movable or each.is_conda or _is_preference(each))
    ]


def _compilers(candidate: Candidate) -> tuple[list[Constraint], list[LeftOut]]:
    """nvcc is no newer than the stack's own CUDA, so that the same driver serves."""
    table = read_data("sdists")["compilers"]
    texts = [*table[candidate.platform.system], *tools_for(candidate.release.framework)]
    left_out = []
    cuda = candidate.stack.toolkit.version if candidate.stack else None
    if cuda and has_nvcc(candidate):
        texts.append(f"{NVCC}>={cuda.major},<{cuda.major}.{cuda.minor + 1}")
    elif cuda:
        left_out.append(LeftOut("nvcc", f"conda-forge has no nvcc for CUDA {cuda}", True))
    asked = typed(map(parse_requirement, texts), COMPILERS)
    return [replace(each, purpose=Purpose.DEPENDENCY, is_conda=True) for each in asked], left_out


def _why_idle(each: Constraint, candidate: Candidate, asked: Collection[str]) -> LeftOut | None:
    name, platform, python = each.alias or each.name, candidate.platform, candidate.python
    if each.strength > Strength.TYPED and not applies(each.requirement, platform, python):
        return LeftOut(name, f"its marker excludes Python {python} on {platform}")
    if each.purpose is Purpose.LIMIT and not _is_preference(each) and each.name not in asked:
        return LeftOut(name, "it is only a range in a constraints file")
    return None


def _unread(request: Request, standing: Sequence[Constraint]) -> list[LeftOut]:
    """What --without drops, and what the readers passed over and nothing else asks for."""
    settled = {*request.without, *(e.name for e in standing if e.strength is Strength.TYPED)}
    asking = {each.name for each in standing if each.purpose is not Purpose.LIMIT}
    passed = [each for each in request.left_out if canonicalize_name(each.name) not in settled]
    dropped = [LeftOut(name, "--without names it", True) for name in sorted(request.without)]
    return dropped + [each for each in passed if each.is_loss or each.name not in asking]


def _preferred(
    lines: Iterable[Constraint], release: Release, brought: Collection[str]
) -> tuple[list[Requirement], list[LeftOut]]:
    """Each keeps its pin, unless the release cannot live with that."""
    limits = {each.name: each for each in (*release.companions, *release.caps)}
    preferred, left_out = [], []
    for each in lines:
        name, pin, limit = each.name, pin_of(each.requirement), limits.get(each.name)
        if each.purpose is Purpose.FRAMEWORK and name not in brought:
            reason = f"it came with a {release.framework}, and stays only if this one needs it"
            left_out.append(LeftOut(each.alias or name, reason))
            preferred += [named(name, f"=={pin}")] if pin else []  # some Pythons need it
            continue
        if each.topic is Topic.IMPORT:
            pin = None if name in brought else pin or (pin_of(limit) if limit else None)
        if pin and limit and not limit.specifier.contains(pin, prereleases=True):
            reason = f"{release.title} needs {limit}"
            left_out.append(LeftOut(name, reason, True, version=pin))
            pin = None
        preferred.append(named(name, f"=={pin}" if pin else ""))
    return preferred, left_out


def _with_extensions(
    request: Request, candidate: Candidate, kept: list[Constraint], day: datetime.date | None
) -> tuple[list[Constraint], bool, list[LeftOut]]:
    """Less those that cannot be built, which come last; and whether any is to be compiled."""
    known = extensions_of(request.framework)
    is_extended = any(each.name in known and each.is_git for each in request.sources)
    left_out = []
    for each, extension in extensions_among(request, kept, request.as_of or day):
        if reason := why_not_built(extension, candidate, anyway=request.allow_unsupported):
            needed = is_insisted_on(each)
            left_out.append(LeftOut(each.name, reason, True, where=each.where, is_needed=needed))
        else:
            is_extended = True
    names = {each.name for each in left_out}
    return [each for each in kept if each.name not in names], is_extended, left_out


def _suited(
    release: Release, kept: list[Constraint], day: datetime.date | None
) -> tuple[list[Constraint], list[LeftOut]]:
    """A project's version that is too old for the release gives way, by matrices/implied.toml."""
    oldest = {
        name: (version, row["day"])
        for row in read_data("implied")["oldest"]
        if row["of"] == release.framework.name and release.version in SpecifierSet(row["releases"])
        for name, version in row["pins"].items()
    }
    suited, left_out = [], []
    for each in kept:
        if each.name in oldest and each.strength > Strength.LEARNT:
            version, first_day = oldest[each.name]
            wanted, pin = each.requirement.specifier, pin_of(each.requirement)
            is_dated = day and day < first_day and wanted.contains(version)
            if is_dated or not overlap(wanted, SpecifierSet(f">={version}")):
                each = replace(each, requirement=named(each.name, f"=={version}"))
                if pin and pin != version:
                    reason = f"{release.title} needs {each.name} {version} or later"
                    left_out.append(LeftOut(each.name, reason, True, version=pin))
        suited.append(each)
    return suited, left_out


def wanted_for(matrix: Matrix, request: Request, candidate: Candidate) -> Wanted:
    release, day = candidate.release, day_of_code(request, candidate.release)
    standing = [e for e in _standing(matrix, request) if not e.before or (day and day < e.before)]
    brought = shipped.dependency_names(release) if standing else frozenset()
    asked = {*brought, *(each.name for each in standing if each.purpose is not Purpose.LIMIT)}
    kept, left_out = [], _unread(request, standing)
    for each in standing:
        if not (idle := _why_idle(each, candidate, asked)):
            kept.append(each)
        elif each.purpose is not Purpose.LIMIT or not _is_preference(each):
            left_out.append(idle)
    kept, is_extended, unbuilt = _with_extensions(request, candidate, kept, day)
    kept, outdated = _suited(candidate.release, kept, day) if request.code else (kept, [])
    left_out += [*unbuilt, *outdated]
    compiles = request.compilers or is_extended or (request.usage and request.usage.operators)
    compilers, lacking = _compilers(candidate) if compiles else ([], [])
    settled = {*request.without, *(each.name for each in kept if each.is_conda)}
    kept += [each for each in compilers if each.name not in settled]
    projects = {each.name for each in request.sources}
    required, wishes, conda, own = [], [], [], set()
    for each in (e for e in kept if e.name not in projects):
        is_added = each.is_conda or each.name not in brought
        if each.is_conda:
            conda.append(named(each.name) if _is_preference(each) else each.requirement)
        elif not _is_preference(each):
            required.append(each.requirement)
        else:
            wishes.append(each)
            if is_added and each.purpose in ASKING:
                required.append(named(each.name))
        if each.purpose is Purpose.OWN and (is_added or each.strength <= Strength.LEARNT):
            own.add(each.alias or each.name)
    preferred, unpinned = _preferred(wishes, release, brought)
    left_out += [*unpinned, *lacking]
    if day:
        chosen = {each.name for each in (*required, *preferred) if each.specifier}
        oldest = [each for each in release.oldest if each.name not in chosen]
        replaced = {each.name for each in oldest}
        preferred = [*(each for each in preferred if each.name not in replaced), *oldest]
    firm = (e for e in kept if not _is_preference(e) and e.purpose is not Purpose.LIMIT)
    return Wanted(
        required=in_order(required),
        preferred=in_order(preferred),
        conda=in_order(conda),
        constraints=tuple(sorted(dict.fromkeys(kept), key=lambda each: str(each.requirement))),
        own=frozenset(own),
        typed=frozenset(each.name for each in kept if each.strength is Strength.TYPED),
        movable=frozenset(_movable(request, standing)),
        needed=frozenset(each.name for each in firm if not each.is_unimported),
        vital=frozenset(each.name for each in kept if each.is_vital),
        left_out=tuple(dict.fromkeys(left_out)),
        names_an_index=any(each.name in _INDEX_OPTIONS for each in left_out),
    )


def written_groups(wanted: Wanted) -> Iterator[list[Constraint]]:
    """The lines that must hold together, for each package that has several."""
    groups = defaultdict(list)
    for each in wanted.constraints:
        is_listed = each.strength is Strength.WRITTEN and each.purpose is not Purpose.DEPENDENCY
        if is_listed and not (each.is_conda or _is_preference(each)):
            groups[each.name].append(each)
    return (group for group in groups.values() if len(group) > 1)
