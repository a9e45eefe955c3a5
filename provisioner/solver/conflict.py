"""What a run of uv said, as values. No other module reads its sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.utils import canonicalize_name

from provisioner.errors import NothingFitsError, redact

_DEPENDS = re.compile(
    r"([a-z0-9][\w.-]*)(\S*) depends? on ([a-z0-9][\w.-]*?)((?:[<>=!~\[{]\S*?)?)[.,]?(?: |$)"
)
_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `(([\w.-]+)==([^`]+)|[^`]+)`")
_BAD_METADATA = re.compile(r"Metadata for `([\w.-]+)` \(v([^)]+)\) could not be parsed")
_UNDATED = re.compile(r"([\w.-]+?)-\d[^\s-]*(?:-\S+\.whl)?`? is missing an upload date")


class Dependency(NamedTuple):
    dependent: str
    versions: str
    name: str
    specifier: str


class ConflictError(NothingFitsError):
    """No versions satisfy the requirements."""

    def __init__(self, explanation: str, dependencies: Sequence[Dependency] = ()) -> None:
        text = self.explanation = redact(explanation)  # before it is cut
        hint = "loosen or remove the requirement named above, or choose another release or --python"
        brief = text if len(text) < 1200 else f"{text[:600]} ... {text[-500:]}"
        message = f"The requirements cannot all be met.\n{brief}"
        super().__init__("requirements-conflict", message, [hint])
        self.dependencies = [*dependencies] or [Dependency(*e) for e in _DEPENDS.findall(text)]
        self.needed = [each.name for each in self.dependencies]
        # Its words in order, which include every package named.
        self.subjects = list(dict.fromkeys(re.findall(r"[a-z0-9][a-z0-9-]*", text)))
        self.words = list(dict.fromkeys([*self.needed, *self.subjects]))
        self.turns_on_python = bool(re.search(r"Python|python_\w*version|wheel", text))
        self.is_about_absence = bool(re.search(r"was not found|there (is|are) no version", text))
        self.lacks_wheels = "usable wheels" in text

    def cause(self, name: str | None = None) -> str:
        """One clause, about the package `name` if one is given."""
        about = [each for each in self.dependencies if name in (None, each.name)]
        about += [each for each in self.dependencies if name == each.dependent]
        if about:
            return "{}{} needs {}{}".format(*about[0])
        first = self.explanation.removeprefix("Because ")
        return re.split(r" and you require|, we can conclude|\. ", first)[0][:200].rstrip(".")


class FailedBuild(NamedTuple):
    requirement: str
    name: str  # empty, like the version, where a path or a URL was built
    version: str
    wanted_by: str | None


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    conflict: ConflictError | None
    failed_build: FailedBuild | None
    bad_metadata: tuple[tuple[str, str], ...]  # packages and versions
    undated: frozenset[str]  # packages with files that were passed over for having no date
    needs_network: bool


def read_diagnostics(stderr: str) -> Diagnostics:
    conflict = build = None
    if failed := _FAILED_BUILD.search(stderr):
        parent = re.search(r"was included because `([^`]+)`", stderr)
        name = canonicalize_name(failed[2] or "")
        build = FailedBuild(failed[1], name, failed[3] or "", parent[1] if parent else None)
    elif "No solution found" in stderr:
        cause = stderr.partition("No solution found")[2].partition("\n")[2].partition("\nhint:")[0]
        conflict = ConflictError(" ".join(cause.split()).removeprefix("cause: "))
    return Diagnostics(
        conflict=conflict,
        failed_build=build,
        bad_metadata=tuple(_BAD_METADATA.findall(stderr)),
        undated=frozenset(map(canonicalize_name, _UNDATED.findall(stderr))),
        needs_network=bool(re.search("network was disabled|not found in the cache", stderr)),
    )
