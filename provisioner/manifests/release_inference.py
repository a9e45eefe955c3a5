"""Works out which TensorFlow releases a package list allows, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.compat.matrix import PLACEHOLDER_FROM, Matrix, Release
from provisioner.compat.plan import Note, NoteKind
from provisioner.compat.request import parse_version_range
from provisioner.compat.requirements import applies, overlap
from provisioner.errors import InputError
from provisioner.manifests import names
from provisioner.manifests.listing import Entry
from provisioner.system.platforms import Platform


@dataclass(frozen=True)
class Inference:
    version: str
    reasons: tuple[Note, ...]


def is_framework(matrix: Matrix, entry: Entry) -> bool:
    return entry.name in matrix.distributions


def _clue(entry: Entry, conclusion: str) -> Note:
    cited = f"{entry.requirement} ({entry.where}) {conclusion}."
    return Note(NoteKind.REASON, f"{entry.requirement} {conclusion}.", entry.name, cited)


def _is_placeholder(entry: Entry) -> bool:
    is_late = entry.pin is not None and Version(entry.pin) >= PLACEHOLDER_FROM
    return entry.name == "tensorflow-gpu" and is_late and not entry.from_conda


def _range_of(matrix: Matrix, entry: Entry) -> str:
    """A patch that PyPI never had, such as conda's 1.15.1, stands for its minor."""
    text = str(entry.requirement.specifier)
    if entry.pin and (release := matrix.release_of(entry.pin)):
        wanted = parse_version_range(Version(entry.pin).base_version)
        exists = any(patch.version in wanted for patch in release.patches[release.gpu_distribution])
        return Version(entry.pin).base_version if exists else str(release.version)
    return text


def _stated_range(matrix: Matrix, entries: Sequence[Entry], platform: Platform) -> Inference | None:
    stated = [each for each in entries if is_framework(matrix, each) and each.requirement.specifier]
    stated = [each for each in stated if not _is_placeholder(each)] or stated
    stated = [each for each in stated if applies(each.requirement, platform)] or stated
    if not stated:
        return None
    ranges = {_range_of(matrix, each): each for each in reversed(stated)}
    if not overlap(*map(parse_version_range, ranges)):
        if not all(each.is_snapshot for each in stated):
            lines = [f"{each.requirement} ({each.where})" for each in stated]
            message = "\n".join(
                ["The list asks for TensorFlow releases that exclude each other:", *lines]
            )
            raise InputError("bad-manifest", message, ["remove one, or choose with --tf"])
        # Someone who installed the GPU build meant to use it.
        chosen = max(
            stated, key=lambda each: (each.name == "tensorflow-gpu", Version(each.pin or "0"))
        )
        ranges = {_range_of(matrix, chosen): chosen}
    reasons = (
        _clue(each, "names the release" if each.pin else "limits the release")
        for each in ranges.values()
    )
    return Inference(",".join(ranges), tuple(reasons))


def _allows(release: Release, entry: Entry) -> bool:
    name, specifier = names.pypi_name(entry), entry.requirement.specifier
    if names.is_in("same_minor", name):
        return overlap(specifier, SpecifierSet(f"=={release.version}.*"))
    limits = [each for each in release.caps if each.name == name]
    limits = limits or [each for each in release.companions if each.name == name]
    if not limits:
        return not name.startswith(("tensorflow-", "tf-")) and name not in release.provides
    # A companion's later patch serves the same release.
    loose = [
        f"=={'.'.join(each.version.split('.')[:2])}.*" if each.operator == "==" else str(each)
        for each in limits[0].specifier
    ]
    return overlap(specifier, SpecifierSet(",".join(loose)))


def infer_release(matrix: Matrix, entries: Sequence[Entry], platform: Platform) -> Inference:
    stated = _stated_range(matrix, entries, platform)
    wanted = parse_version_range(stated.version if stated else "latest")
    releases = [
        release
        for release in matrix.releases
        if any(patch.version in wanted for patch in release.patches[release.gpu_distribution])
    ]
    if stated and len(releases) <= 1:
        return stated
    reasons = list(stated.reasons) if stated else []
    clues = [
        each for each in entries if each.requirement.specifier and not is_framework(matrix, each)
    ]
    is_related = any(
        is_framework(matrix, each) or each.name.startswith(("keras", "tensorflow", "tf-"))
        for each in entries
    )
    if not is_related:
        hint = "add --tf with the release that the project was written for"
        raise InputError("bad-usage", "Nothing in the list says which TensorFlow it needs.", [hint])
    # TensorFlow's own companions say more than NumPy does, so they narrow the choice first.
    for entry in sorted(
        clues, key=lambda each: (not each.name.startswith(("keras", "tensor", "tf-")), each.name)
    ):
        narrowed = [release for release in releases if _allows(release, entry)]
        if narrowed and narrowed[-1] is not releases[-1]:
            reasons.append(_clue(entry, f"needs {narrowed[-1].version} or older"))
        releases = narrowed or releases
    if not reasons:
        text = "The list pins no TensorFlow; for an old project, give --tf or --as-of."
        return Inference("latest", (Note(NoteKind.REASON, text),))
    gaps = [
        f"!={r.version}"
        for r in matrix.releases
        if releases[0].version < r.version < releases[-1].version and r not in releases
    ]
    clauses = [stated.version] if stated else []
    return Inference(
        ",".join([*clauses, f">={releases[0].version}", f"<={releases[-1].version}", *gaps]),
        tuple(reasons),
    )
