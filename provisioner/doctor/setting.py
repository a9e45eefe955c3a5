"""What is known of the place where a fault occurred, and what would mend it."""

import datetime
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.matrix.framework import Framework
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.route import USUAL, Route
from provisioner.system.locations import read_data
from provisioner.system.platforms import LINUX_64, Platform

if TYPE_CHECKING:
    from provisioner.prefix.inventory import Inventory


@dataclass(frozen=True, kw_only=True)
class Setting:
    releases: tuple[Release, ...] = ()  # those that it may be, oldest first; empty if unknown
    python: Version | None = None
    platform: Platform = LINUX_64
    capability: Version | None = None
    # Where a release has builds for several CUDAs, these choose among them.
    driver: str | None = None
    nvcc: Version | None = None
    prefix: str | None = None  # an environment that can be rebuilt, quoted for the shell
    project: str | None = None  # its folder, quoted too
    wanted: Release | None = None  # the release that the project's files ask for
    asked: tuple[Requirement, ...] = ()  # what the project's lists ask for
    written: datetime.date | None = None  # the project's date
    pip: str = "pip"
    # Only a log tells these.
    command: str | None = None  # the one that failed
    quoted: tuple[Requirement, ...] = ()  # what the installer says that packages require
    has_project: bool = False  # a script or a list of the user's took part
    is_foreign: bool = False  # the failure is another framework's
    # Only an environment's own files tell these.
    distribution: str | None = None
    variant: str | None = None  # from its makers' own index
    packages: Mapping[str, Version] = field(default_factory=dict)
    declared: tuple[Requirement, ...] = ()  # what its framework requires
    is_locked: bool = False  # its pip refuses another release
    route: Route = USUAL
    inventory: "Inventory | None" = None

    @property
    def release(self) -> Release | None:
        return self.releases[0] if len(self.releases) == 1 else None


@dataclass(frozen=True, kw_only=True)
class Cure:
    """What the program needs. The adviser turns it into commands."""

    releases: tuple[Release, ...] = ()  # any one of these
    needs: Requirement | None = None  # a bare name stands for the version that suits the release
    otherwise: Requirement | None = None  # what is safe to install if the release is uncertain
    python: SpecifierSet | None = None
    near: Release | None = None  # of `releases`, the nearest to this one is best
    facts: Mapping[str, str] = field(default_factory=dict)  # for the wording


def spanned(matrix: Matrix, span: str) -> tuple[Release, ...]:
    return tuple(each for each in matrix.releases if each.version in SpecifierSet(span))


def has_keras_3(release: Release) -> bool:
    return release.era is not None and release.era.bridge == "keras2"


def rules_of(framework: Framework) -> Mapping[str, Any]:
    """Its own diagnoses.toml."""
    return read_data(posixpath.join(framework.folder, "diagnoses"))
