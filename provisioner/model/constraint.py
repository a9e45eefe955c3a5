"""What readers report. They say where it comes from, and the resolver weighs it."""

import datetime
import enum
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.model.evidence import Effect, Fact, ProjectCode, Topic, Usage
from provisioner.model.period import Period
from provisioner.model.source import Source
from provisioner.requirements import overlap, series


class Strength(enum.IntEnum):
    """The firmest first."""

    TYPED = enum.auto()  # an option
    LEARNT = enum.auto()  # solving found that the first choice does not work
    GIVEN = enum.auto()  # the release in a list that was given with -r
    DEMANDED = enum.auto()  # the main code fails otherwise
    WRITTEN = enum.auto()  # a person put it in a list
    RECORDED = enum.auto()  # a tool noted what was installed
    STATED = enum.auto()  # in a README or a CI file
    HINTED = enum.auto()  # by a habit of the code, or a side script


class Purpose(enum.StrEnum):
    OWN = "own"  # one of the user's packages
    DEPENDENCY = "dependency"  # one of those needs it
    FRAMEWORK = "framework"  # it came with some release
    LIMIT = "limit"  # only a version, in case something else asks for it


ASKING = (Purpose.OWN, Purpose.DEPENDENCY)  # those that have a package installed


@dataclass(frozen=True, kw_only=True)
class Constraint:
    """A lock holds the fields that are compared."""

    requirement: Requirement  # the subject and its range
    strength: Strength
    origin: str  # an option, a file or a cause
    topic: Topic = Topic.LIST
    purpose: Purpose = Purpose.OWN
    alternatives: tuple[SpecifierSet, ...] = ()  # further ranges, any of which serves
    is_conda: bool = False  # a program or library from conda-forge
    alias: str | None = None  # conda's name, where PyPI's differs
    where: str | None = field(default=None, compare=False)  # with its line
    wording: str | None = field(default=None, compare=False)  # if it was not a requirement
    exact: str | None = field(default=None, compare=False)  # the version that it names
    is_unimported: bool = field(default=False, compare=False)  # the code is known, and does without
    is_vital: bool = field(default=False, compare=False)  # the main code cannot start without it
    before: datetime.date | None = field(default=None, compare=False)  # for earlier periods only

    @property
    def name(self) -> str:
        return self.requirement.name

    @property
    def label(self) -> str:
        return self.wording or str(self.requirement)

    @property
    def cited(self) -> str:
        return f"{self.label} ({self.where or self.origin})"

    @property
    def ranges(self) -> tuple[SpecifierSet, ...]:
        return self.requirement.specifier, *self.alternatives

    def admits(self, version: Version) -> bool:
        return any(version in each for each in self.ranges)

    def admits_series(self, minor: Version) -> bool:
        return any(overlap(each, series(minor)) for each in self.ranges)

    def fact(self, conclusion: str, effect: Effect, topic: Topic | None = None) -> Fact:
        return Fact(topic or self.topic, self.label, conclusion, self.where, effect)


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str
    is_loss: bool = False  # the user may miss it
    version: str | None = None  # only this version is left out, not the package
    where: str | None = None  # for a line that its name alone would not identify
    # A path or URL in pip's notation, and its list's folder. `projects` takes those that it can.
    location: str | None = field(default=None, repr=False)
    folder: Path | None = None
    is_needed: bool = False  # someone asked for it, so only --without passes over it

    def label(self, *, cited: bool) -> str:
        pinned = f"{self.name}=={self.version}" if self.version else self.name
        return f"{pinned} ({self.where})" if cited and self.where else pinned


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What lists, a folder or an environment say."""

    constraints: tuple[Constraint, ...] = ()  # within a strength, the most trusted first
    sources: tuple[Source, ...] = ()  # projects from folders and git
    period: Period | None = None  # of the code
    code: ProjectCode | None = None
    usage: Usage | None = field(default=None, compare=False, repr=False)
    left_out: tuple[LeftOut, ...] = field(default=(), compare=False)
    evidence: tuple[Fact, ...] = field(default=(), compare=False, repr=False)

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            constraints=self.constraints + other.constraints,
            sources=self.sources + other.sources,
            period=self.period or other.period,
            code=self.code or other.code,
            usage=self.usage or other.usage,
            left_out=self.left_out + other.left_out,
            evidence=self.evidence + other.evidence,
        )
