"""A lock: everything needed to build one environment, and nothing about where it comes from."""

import datetime
import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.matrix.releases import Repair
from provisioner.model.plan import WHY_LEFT_OUT, Change, Note, NoteKind, Plan
from provisioner.model.request import Gpu, Request
from provisioner.model.route import PYPI, Route
from provisioner.model.source import ARCHIVE_ENDINGS, Source
from provisioner.requirements import Rule

CHANNEL = "conda-forge"
# The largest size that drivers from every era accept; compiled PTX then survives between runs.
_PTX_CACHE_BYTES = 2**31


class Layer(enum.StrEnum):
    """An image keeps each apart, so changing one's own packages never downloads CUDA again."""

    PYTHON = "python"
    CUDA = "cuda"
    FRAMEWORK = "framework"
    USER = "user"


@dataclass(frozen=True, kw_only=True)
class CondaPackage:
    name: str
    version: str
    build: str
    channel: str
    subdir: str
    file: str
    sha256: str
    md5: str = ""
    size: int = 0
    layer: Layer
    depends: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PypiPackage:
    name: str
    version: str
    file: str
    sha256: str
    size: int = 0
    layer: Layer
    index: str = PYPI  # or the name of the build whose vendor has it
    built_with: tuple[str, ...] = ()  # an sdist's libraries and tools from conda, as name=version

    @property
    def is_sdist(self) -> bool:
        return not self.file.endswith(".whl")

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}"


Package = CondaPackage | PypiPackage


@dataclass(frozen=True, kw_only=True)
class Project:
    """A package that comes from a folder, a git commit or a file, and not from an index."""

    name: str
    version: str
    source: Source
    commit: str | None = None
    sha256: str | None = None  # of a wheel or a source archive
    size: int = 0
    requires: tuple[str, ...] = ()  # what it required when it was locked

    @property
    def is_editable(self) -> bool:
        return not (self.commit or self.sha256)

    @property
    def package(self) -> PypiPackage | None:
        """An archive, as the cache and packs hold it."""
        if self.sha256 is None:
            return None
        file = self.source.file_name
        if not re.fullmatch(r"\w[\w.+!-]*\.whl", file):
            ending = next(filter(file.endswith, ARCHIVE_ENDINGS[1:]), ".tar.gz")
            file = f"{self.name}-{self.version}{ending}"
        return PypiPackage(
            name=self.name,
            version=self.version,
            file=file,
            sha256=self.sha256,
            size=self.size,
            layer=Layer.USER,
        )


def originals_package(file: str, sha256: str, size: int) -> PypiPackage:
    name, version, *_ = parse_wheel_filename(file)
    return PypiPackage(
        name=name, version=str(version), file=file, sha256=sha256, size=size, layer=Layer.FRAMEWORK
    )


def default_variables(*, memory_growth: bool) -> dict[str, str]:
    growth = {"TF_FORCE_GPU_ALLOW_GROWTH": "true"} if memory_growth else {}
    return {"CUDA_CACHE_MAXSIZE": str(_PTX_CACHE_BYTES), **growth}


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """What the start-up hook and the probe need, so that a lock installs without the matrix."""

    libraries: tuple[str, ...] = ()
    minimum_cudnn: Version | None = None
    needs_driver: bool = False
    has_ptxas: bool = False
    has_compilers: bool = False  # for the user's own code
    constraints: tuple[Rule, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    xla_flags: Mapping[str, str] = field(default_factory=dict)
    repairs: tuple[Repair, ...] = ()
    tf1: bool = False
    keras2: bool = False
    written_for: Version | None = None
    originals: tuple[PypiPackage, ...] = ()  # old wheels that files are taken from; never installed
    cuda_folders: tuple[str, ...] = ()  # outside the environment
    libdevice: str | None = None  # likewise

    def on(self, route: Route) -> "Runtime":
        local = route.cuda
        return replace(
            self,
            tf1=route.tf1,
            keras2=route.keras2,
            written_for=route.written_for,
            cuda_folders=local.folders_of(self.libraries) if local else (),
            libdevice=local.libdevice if local else None,
        )


@dataclass(frozen=True, kw_only=True)
class Lock:
    request: Request
    plan: Plan
    runtime: Runtime
    conda: tuple[CondaPackage, ...]
    pypi: tuple[PypiPackage, ...]
    projects: tuple[Project, ...] = ()
    as_of: datetime.date | None = None  # of unpinned packages: given, or found by solving
    notes: tuple[Note, ...] = ()  # what solving did to the user's packages
    listed: tuple[str, ...] = ()  # what the lists said when they were last read
    follows: str | None = None  # in an environment, the digest of the project's lock that it has

    @property
    def packages(self) -> tuple[Package, ...]:
        return (*self.conda, *self.pypi)

    @property
    def archives(self) -> tuple[PypiPackage, ...]:
        return tuple(each.package for each in self.projects if each.package)

    @property
    def downloads(self) -> tuple[Package, ...]:
        """All that comes from a channel or an index, whether or not it is installed."""
        return (*self.packages, *self.runtime.originals)

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        """Those that it was planned for."""
        return tuple(
            Gpu(name=each.name, compute_capability=each.compute_capability)
            for each in self.plan.gpus
        )

    @property
    def is_read(self) -> bool:
        """Whether it comes from a project's files."""
        return bool(self.listed or self.request.code)

    def is_for_the_machine(self, package: Package) -> bool:
        """CUDA and the framework's build, which another card may need others of."""
        own = (self.plan.distribution, *self.plan.framework.built_alike)
        return package.layer is Layer.CUDA or package.name in own

    @property
    def frameworks(self) -> dict[Framework, Version]:
        """The plan's own, and then any other among the user's packages."""
        versions = {each.name: each.version for each in self.pypi}
        others = {e: text for e in FRAMEWORKS.values() if (text := versions.get(e.module))}
        own = {self.plan.framework: self.plan.version}
        return own | {each: Version(text) for each, text in others.items() if each not in own}

    @property
    def has_own_keras(self) -> bool:
        """In place of the one that TensorFlow requires, so pip must not resolve these packages."""
        return self.runtime.tf1 and any(
            each.name == "keras" and each.layer is Layer.USER for each in self.pypi
        )

    @property
    def user_packages(self) -> tuple[str, ...]:
        """Less those that solving left out."""
        aliases = {each.alias for each in self.request.constraints if each.name in self.absent}
        own = {*self.plan.packages, *(each.name for each in self.projects)}
        return tuple(sorted(own - self.absent - aliases))

    @property
    def absent(self) -> set[str]:
        return {each.package for each in self.notes if each.package and each.kind in WHY_LEFT_OUT}

    def changes(self, *kinds: NoteKind) -> list[Change]:
        """Those of the notes that still hold, each with the version that was locked."""
        versions = {each.name: each.version for each in self.pypi}
        versions |= {each.name: each.version for each in self.projects}
        notes = (e for e in (*self.plan.notes, *self.notes) if not kinds or e.kind in kinds)
        return [
            replace(each, after=each.after or versions.get(each.name)) if each.before else each
            for note in notes
            for each in note.changes
            if each.name not in versions or each.before not in (None, versions[each.name])
        ]

    @property
    def departures(self) -> list[Change]:
        """The packages and versions that were asked for, and that it lacks."""
        return self.changes(NoteKind.LEFT_OUT, NoteKind.MOVED, *WHY_LEFT_OUT)

    def builds_same_as(self, other: "Lock") -> bool:
        hashes = [{package.sha256 for package in lock.packages} for lock in (self, other)]
        return (
            hashes[0] == hashes[1]
            and self.runtime == other.runtime
            and set(self.projects) == set(other.projects)
        )
