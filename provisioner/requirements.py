"""Requirements as values. Text becomes one here, once."""

import functools
import operator
import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Protocol, TypeVar

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from provisioner.errors import InputError, shorten
from provisioner.system.platforms import Platform

LENGTH_LIMIT = 2000  # and so no number is too long for int()
BRACKET_LIMIT = 50  # markers are parsed, printed and evaluated by recursion
_PLAIN_RANGE = re.compile(r"[\w.*+!<>=~,-]*", re.ASCII)
_PLAIN_MARKER = re.compile(r"""[\w .*+!<>=~,()"-]*""", re.ASCII)
_EXAMPLE = "write it as for pip, such as pandas or 'pandas>=1.3,<2'"


class Rule(Requirement):
    """A requirement of envforge's own. Locks and pip's files hold it as it was written."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


def as_written(requirement: Requirement) -> str:
    return requirement.text if isinstance(requirement, Rule) else str(requirement)


def refuse_oversized(text: str, where: str = "") -> None:
    if len(text) > LENGTH_LIMIT or text.count("(") > BRACKET_LIMIT:
        limits = f"{LENGTH_LIMIT:,} characters or {BRACKET_LIMIT} pairs of brackets"
        message = f"{where}{shorten(text.strip())!r} has more than {limits}."
        raise InputError("bad-requirement", message, [_EXAMPLE])


def parse_requirement(text: str, where: str = "") -> Requirement:
    """Refuses whatever could be read as something else in a file or command that we write."""

    def refusal(fault: str) -> InputError:
        message = f"{where}{shorten(text.strip())!r} {fault}."
        return InputError("bad-requirement", message, [_EXAMPLE])

    refuse_oversized(text, where)
    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement:
        raise refusal("is not a package requirement") from None
    if requirement.url:
        raise InputError(
            "bad-requirement",
            f"{where}{requirement.name} comes from a URL, and a lock holds only index packages.",
            ["leave it out, and install it with the environment's pip afterwards"],
        )
    specifier, marker = str(requirement.specifier), str(requirement.marker or "")
    if not (_PLAIN_RANGE.fullmatch(specifier) and _PLAIN_MARKER.fullmatch(marker)):
        raise refusal("holds characters that no version or marker needs")
    try:
        for clause in requirement.specifier:
            if clause.operator == "===":  # pip's grammar allows any text after it
                Version(clause.version)
    except InvalidVersion:
        raise refusal("names no valid version") from None
    return renamed(requirement, canonicalize_name(requirement.name))


def renamed(requirement: Requirement, name: str, *, keep_marker: bool = True) -> Requirement:
    """A copy. The name is not checked, since conda allows some that pip does not."""
    copy = Requirement("x")
    copy.name, copy.extras, copy.specifier = name, requirement.extras, requirement.specifier
    copy.marker = requirement.marker if keep_marker else None
    return copy


def named(name: str, specifier: object = "") -> Requirement:
    return renamed(Requirement(f"x{specifier}"), name)


def by_name(requirement: Requirement) -> Requirement:
    """With its extras and marker, in any version."""
    bare = renamed(requirement, requirement.name)
    bare.specifier = SpecifierSet()
    return bare


def pin_of(requirement: Requirement) -> str | None:
    exact = [each.version for each in requirement.specifier if each.operator in ("==", "===")]
    return exact[0] if len(exact) == 1 and not exact[0].endswith("*") else None


def conda_spec(requirement: Requirement) -> str:
    """conda writes ==4.* as 4.*, and rattler refuses pip's spelling."""
    clauses = (
        each.version if each.operator == "==" and "*" in each.version else str(each)
        for each in requirement.specifier
    )
    return f"{requirement.name} {','.join(sorted(clauses))}".strip()


def in_order(requirements: Iterable[Requirement]) -> tuple[Requirement, ...]:
    """Sorted and each once, so that equal requests are equal values."""
    by_text = {str(each): each for each in requirements}
    return tuple(by_text[text] for text in sorted(by_text))


def applies(requirement: Requirement, platform: Platform, python: Version | None = None) -> bool:
    try:
        marker = requirement.marker
        return marker is None or marker.evaluate(platform.marker_environment(python))
    except (ValueError, KeyError) as error:
        message = f"The marker of {requirement} cannot be evaluated: {error}"
        raise InputError("bad-requirement", message, ["mend or remove the marker"]) from None


def series(minor: Version) -> SpecifierSet:
    return SpecifierSet(f"=={minor}.*")


def overlap(*specifiers: SpecifierSet) -> bool:
    """Whether some version satisfies all of them."""
    return not functools.reduce(operator.and_, specifiers).is_unsatisfiable()


@functools.lru_cache(maxsize=4096)
def admits_minor(versions: SpecifierSet, minor: Version) -> bool:
    """Cached, since a refusal asks this of each Python of each patch, for all that it tries."""
    return overlap(versions, series(minor))


class _Line(Protocol):
    @property
    def requirement(self) -> Requirement: ...


Line = TypeVar("Line", bound=_Line)


def excluding_each_other(lines: Sequence[Line]) -> Sequence[Line]:
    """Two of them that no version satisfies, or all where it takes more, or none."""
    if overlap(*(each.requirement.specifier for each in lines)):
        return ()
    pairs = (
        (first, second)
        for first, second in combinations(lines, 2)
        if not overlap(first.requirement.specifier, second.requirement.specifier)
    )
    return next(pairs, lines)
