"""A list of packages, whatever it was read from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement

from provisioner.errors import InputError
from provisioner.matrix.framework import Framework
from provisioner.model.constraint import LeftOut
from provisioner.requirements import pin_of, renamed

ENTRY_LIMIT = 5000
KNOWN_FORMATS = "give the file that lists the project's packages; docs/lists.md has the formats"


@dataclass(frozen=True, kw_only=True)
class Entry:
    requirement: Requirement
    where: str
    from_conda: bool = False
    conda_build: str = ""
    is_constraint: bool = False
    is_snapshot: bool = False  # it records what was installed, not what the user insists on
    is_optional: bool = False  # in an extra or a development group
    is_in_image: bool = False  # a base image's framework, which nobody asked for

    @property
    def name(self) -> str:
        return self.requirement.name

    @property
    def pin(self) -> str | None:
        return pin_of(self.requirement)


@dataclass(frozen=True, kw_only=True)
class IndexOption(LeftOut):
    """One of pip's options that names the index of a framework's makers."""

    framework: Framework


@dataclass(frozen=True)
class Listing:
    entries: tuple[Entry, ...] = ()
    left_out: tuple[LeftOut, ...] = ()

    @staticmethod
    def of(parts: Iterable["Listing | Entry | LeftOut"]) -> "Listing":
        """Stops at the limit, so a reader that yields its parts never reads far past it."""
        flat: list[Entry | LeftOut] = []
        for part in parts:
            flat += (*part.entries, *part.left_out) if isinstance(part, Listing) else (part,)
            if len(flat) > ENTRY_LIMIT:
                problem = f"it lists more than {ENTRY_LIMIT} packages."
                raise unreadable(flat[-1].where or "The list", problem, KNOWN_FORMATS)
        return Listing(
            tuple(each for each in flat if isinstance(each, Entry)),
            tuple(each for each in flat if isinstance(each, LeftOut)),
        )

    def as_constraints(self) -> "Listing":
        return replace(
            self,
            entries=tuple(replace(e, is_constraint=True) for e in self.entries),
            left_out=tuple(replace(each, location=None) for each in self.left_out),
        )

    def within(self, folder: Path) -> "Listing":
        """Says what its relative paths start from."""
        placed = (replace(e, folder=e.folder or folder) if e.location else e for e in self.left_out)
        return replace(self, left_out=tuple(placed))

    def under(self, marker: str | None) -> "Listing":
        """For where that marker holds, besides any of its own."""
        if not marker:
            return self

        def marked(entry: Entry) -> Entry:
            requirement, own = renamed(entry.requirement, entry.name), entry.requirement.marker
            requirement.marker = Marker(f"({own}) and ({marker})" if own else marker)
            return replace(entry, requirement=requirement)

        lines = (
            replace(each, location=f"{each.location} ; {marker}")
            if each.location and ";" not in each.location
            else each
            for each in self.left_out
        )
        return Listing(tuple(map(marked, self.entries)), tuple(lines))

    def as_optional(self) -> "Listing":
        return Listing(tuple(replace(each, is_optional=True) for each in self.entries))

    def as_snapshot(self) -> "Listing":
        """Its exact versions become records. A range is still something that somebody wrote."""
        entries = (replace(each, is_snapshot=True) if each.pin else each for each in self.entries)
        return replace(self, entries=tuple(entries))


Part = Listing | Entry | LeftOut


def unreadable(where: str, problem: str, hint: str = "mend or remove that line") -> InputError:
    return InputError("bad-manifest", f"{where}: {problem}", [hint])
