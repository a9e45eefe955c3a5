"""Holds the user's packages to what the chosen release can live with."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from provisioner.matrix.releases import Matrix, Origin, Release
from provisioner.model.evidence import Topic
from provisioner.model.plan import Note, NoteKind
from provisioner.model.request import Request
from provisioner.requirements import Rule, applies, overlap, renamed
from provisioner.resolver.candidate import Candidate
from provisioner.resolver.packages import Wanted

_BARRED = {"nvidia-pyindex": "it rewrites the user's pip settings"}


@dataclass(frozen=True, kw_only=True)
class PackageRules:
    """What the PyPI solver is given for one plan."""

    stack: tuple[Rule, ...]
    cuda: tuple[Rule, ...]
    user: tuple[Requirement, ...]
    constraints: tuple[Rule, ...]
    excluded: tuple[str, ...]
    notes: tuple[Note, ...]
    overrides: tuple[Requirement, ...] = ()
    undated: frozenset[str] = frozenset()  # these go by the release, not by the project's period
    stale: frozenset[str] = frozenset()  # their listed versions were for another release
    glibc_minor: int = 0  # wheels may need this much, even where the framework's needs less


def package_rules(
    matrix: Matrix, candidate: Candidate, request: Request, wanted: Wanted
) -> PackageRules:
    release, cuda = candidate.release, candidate.cuda_rules
    framework = Rule(f"{candidate.distribution}=={candidate.version}")
    user = [each for each in wanted.required if applies(each, candidate.platform, candidate.python)]
    names = {each.name for each in user}
    stale = _stale(matrix, candidate, request, wanted)
    chosen, recorded = (
        [e for e in some if e.name not in stale] for some in (user, wanted.preferred)
    )
    companions, notes = _companions(matrix, release, chosen, recorded)
    rows = (e for e in matrix.additions if e.package in names and release.version in e.releases)
    additions = [needed for row in rows for needed in row.requires]
    additions += release.additions
    barred = [name for name in _BARRED if name in names or request.route.build in matrix.builds]
    for name in (each for each in (*barred, *release.provides) if each in names):
        text = f"{release.title} brings its own {name}, so no other is installed."
        if name in barred:
            text = f"{name} is never installed, since {_BARRED[name]}."
        notes.append(Note(NoteKind.WARNING, text, name))
    # Companions ask for its plain name, which would overwrite the build chosen here.
    rivals = matrix.distributions_from(Origin.OFFICIAL) - {candidate.distribution}
    unwanted = (*release.provides, *barred)
    unmarked = [renamed(e, e.name, keep_marker=False) for e in user if e.name not in unwanted]
    unwanted += tuple({*release.replaced} - {each.name for each in release.overrides})
    return PackageRules(
        overrides=release.overrides,
        stale=frozenset(stale),
        undated=_companion_names(matrix) if release.ready and not request.as_of else frozenset(),
        stack=(framework, *release.requires, *cuda),
        cuda=cuda,
        user=(*unmarked, *additions),
        constraints=(framework, *release.caps, *cuda, *companions),
        excluded=(*sorted(rivals), *unwanted, *(e.name for e in request.sources if e.name)),
        notes=(*(each.note for each in request.sources), *notes),
        glibc_minor=candidate.stack.glibc_minor if candidate.stack else 0,
    )


def clashes(
    requirements: Iterable[Requirement], candidate: Candidate
) -> list[tuple[Requirement, Rule]]:
    """Each requirement that a limit of the release excludes, with that limit."""
    limits = {each.name: each for each in (*candidate.release.caps, *candidate.cuda_rules)}
    return [
        (each, limits[each.name])
        for each in requirements
        if each.name in limits
        and applies(each, candidate.platform, candidate.python)
        and not overlap(each.specifier, limits[each.name].specifier)
    ]


def _stale(matrix: Matrix, candidate: Candidate, request: Request, wanted: Wanted) -> set[str]:
    """A project's versions of companions that were chosen for another release than this one."""
    release = candidate.release
    listed = (e for e in request.constraints if e.topic is Topic.LIST and any(e.ranges))
    own = [each for each in listed if each.name in matrix.distributions]
    if not request.code or any(each.admits_series(release.version) for each in own):
        return set()
    tied = {each.name for each in release.companions}
    # Without a bridge, the code has left its list behind, and the framework's kin go with it.
    if own and not request.route.bridge and release.era:
        later = SpecifierSet(f">={matrix.framework.eras[0].first}")
        if not any(overlap(each, later) for one in own for each in one.ranges):
            tied.update(each for each in wanted.movable if each.startswith(matrix.framework.family))
    return tied & wanted.movable - {each.name for each in release.caps}  # a cap says what works


def _companion_names(matrix: Matrix) -> frozenset[str]:
    return frozenset(each.name for release in matrix.releases for each in release.companions)


def _companions(
    matrix: Matrix, release: Release, user: list[Requirement], preferred: Iterable[Requirement]
) -> tuple[list[Rule], list[Note]]:
    """A companion gets the release's version unless the user asks for another."""
    matching = {each.name: each for each in release.companions}
    known = _companion_names(matrix)
    capped = {each.name for each in release.caps}
    settled, notes = {*capped, *release.provides}, []
    # Where a cap says what works, a version that was installed need not be the usual match.
    installed = [each for each in preferred if each.name in capped]
    kept = dict(matching)
    for each in (*user, *installed):
        name, companion = each.name, matching.get(each.name)
        if companion and not overlap(each.specifier, companion.specifier):
            kept.pop(name, None)
            text = f"You asked for {each}; the match for {release.version} is {companion}."
        elif companion is None and name in known:
            text = f"No {name} is known to match {release.version}."
        else:
            continue
        if name not in settled:
            notes.append(Note(NoteKind.WARNING, text, name))
    return list(kept.values()), list(dict.fromkeys(notes))
