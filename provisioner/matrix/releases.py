"""The compatibility matrix as typed values."""

import datetime
import enum
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.matrix.framework import DEFAULT, Era, Framework
from provisioner.requirements import Rule
from provisioner.system.platforms import LINUX_64, Platform

_TAKES_LATER_CUDNN_FROM = Version("1.8")  # earlier ones insist on their own minor version


OFFICIAL, CPU = "official", "cpu"  # the build on PyPI, and the variant without CUDA
Effect = Literal["refuse", "warn", "hint"]


class Origin(enum.StrEnum):
    """Whose build of its framework a distribution is; matrices/packages.toml explains each."""

    OFFICIAL = "official"
    PLATFORM = "platform"
    PORT = "port"
    INDEPENDENT = "independent"
    CONDA = "conda"


def minor_of(version: Version | str) -> Version:
    parsed = Version(version) if isinstance(version, str) else version
    return Version(f"{parsed.major}.{parsed.minor}")


@dataclass(frozen=True, kw_only=True)
class Toolkit:
    version: Version
    ptx_version: Version
    lowest_capability: Version
    highest_capability: Version
    driver: Mapping[str, str]
    compatible_driver: Mapping[str, str] = field(default_factory=dict)

    def minimum_driver(self, platform: Platform, *, compiles_ptx: bool) -> str:
        system = "windows" if platform.is_windows else "linux"
        floors = self.driver if compiles_ptx else {**self.driver, **self.compatible_driver}
        return floors.get(system, self.driver["linux"])


@dataclass(frozen=True, kw_only=True)
class CudnnRange:
    versions: SpecifierSet
    toolkits: SpecifierSet
    lowest_capability: Version
    highest_capability: Version

    def covers(self, cudnn: Version, toolkit: Toolkit) -> bool:
        return cudnn in self.versions and toolkit.version in self.toolkits


@dataclass(frozen=True, kw_only=True)
class Supply:
    """A stack's packages on a platform where they are not its usual ones."""

    conda: tuple[str, ...]
    pypi: tuple[Rule, ...]
    preference: str


@dataclass(frozen=True, kw_only=True)
class Stack:
    toolkit: Toolkit
    cudnn: Version
    cudnn_lowest_capability: Version
    cudnn_highest_capability: Version
    conda: tuple[str, ...] = ()
    pypi: tuple[Rule, ...] = ()
    libraries: Mapping[Platform, tuple[str, ...]]
    glibc_minor: int = 0
    supplies: Mapping[Platform, Supply] = field(default_factory=dict)
    preference: str = ""  # why it goes before a release's other stacks
    is_local: bool = False  # its libraries are those of --cuda-from
    is_bundled: bool = False  # the framework's wheel holds it, or requires it

    def on(self, platform: Platform) -> "Stack":
        supply = self.supplies.get(platform)
        return replace(self, **vars(supply)) if supply else self

    @property
    def name(self) -> str:
        return f"cuda{self.toolkit.version}-cudnn{self.cudnn}"

    @property
    def is_packaged(self) -> bool:
        return bool(self.conda or self.pypi or self.is_bundled)

    @property
    def is_supplied(self) -> bool:
        return self.is_packaged or self.is_local

    @property
    def highest_capability(self) -> Version:
        return min(self.toolkit.highest_capability, self.cudnn_highest_capability)

    def essential_libraries(self, platform: Platform) -> tuple[str, ...]:
        """Those that a framework cannot use a GPU without, whoever packaged them."""
        optional = ("cupti", "nvrtc", "nvJitLink")
        names = self.libraries.get(platform, ())
        return tuple(name for name in names if not any(word in name for word in optional))

    def __str__(self) -> str:
        return f"CUDA {self.toolkit.version} with cuDNN {self.cudnn}"


@dataclass(frozen=True, kw_only=True)
class Kernels:
    """Modules that were compiled alike."""

    patches: SpecifierSet
    sass: tuple[Version, ...]
    ptx: tuple[Version, ...]  # for that capability and every later one
    exclusive_ptx: tuple[Version, ...]  # such as sm_90a, for that capability alone
    ptx_version: Version

    def has_native_code(self, capability: Version) -> bool:
        """Compiled code for X.y runs on X.z when z >= y, and never across majors."""
        return any(each.major == capability.major and each <= capability for each in self.sass)

    def has_ptx(self, capability: Version) -> bool:
        return capability in self.exclusive_ptx or any(each <= capability for each in self.ptx)


@dataclass(frozen=True, kw_only=True)
class Patch:
    version: Version
    date: datetime.date
    pythons: Mapping[Platform, tuple[Version, ...]]


@dataclass(frozen=True, kw_only=True)
class Repair:
    """A change to one file of a wheel. payload/repairs.py makes it."""

    name: str
    reason: str
    distribution: str
    file: str  # below site-packages
    target: str  # as PTX names it, with the suffix that is to go; or ELF's GNU_STACK
    modules: int


@dataclass(frozen=True, kw_only=True)
class Release:
    """As releases.toml has it, or as a route changes that. Compare two by their `version`."""

    framework: Framework = DEFAULT
    version: Version
    build: str = OFFICIAL
    variants: tuple["Release", ...] = ()  # from its makers' own index
    is_variant: bool = False
    gpu_distribution: str
    cpu_distribution: str
    # Where its usual one has no wheel.
    platform_distributions: Mapping[Platform, str] = field(default_factory=dict)
    gpu_platforms: tuple[Platform, ...]
    built_with: Toolkit
    minimum_cudnn: Version
    stacks: tuple[Stack, ...]
    kernels: tuple[Kernels, ...]
    generated_kernels: Kernels | None = None  # the element-wise ones, which MLIR compiled
    patches: Mapping[str, tuple[Patch, ...]]  # by distribution, oldest first
    needs_driver: bool = False
    needs_virtual_memory: bool = False
    minimum_ptxas: Version | None = None
    has_growth_variable: bool = True
    cuda_packages: tuple[Rule, ...] = ()
    extra_libraries: tuple[str, ...] = ()
    xla_flags: Mapping[str, str] = field(default_factory=dict)
    caps: tuple[Rule, ...]
    caps_on: Mapping[Platform, tuple[Rule, ...]] = field(default_factory=dict)  # in their place
    requires: tuple[Rule, ...] = ()
    provides: tuple[str, ...] = ()
    companions: tuple[Rule, ...]
    last_python: Version | None = None  # that its companions have, where it has a later one itself
    tools: tuple[str, ...] = ()  # from conda, in place of the usual pip, setuptools or wheel
    note: str = ""
    repairs: tuple[Repair, ...] = ()
    warnings: tuple[str, ...] = ()
    ready: datetime.date | None = None  # if it takes the packages of any day from this one on
    # Under a bridge:
    additions: tuple[Rule, ...] = ()
    overrides: tuple[Rule, ...] = ()  # each takes the place of the release's own requirement
    oldest: tuple[Rule, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.framework} {self.version}"

    @property
    def era(self) -> Era | None:
        """None before the first break."""
        return next((e for e in reversed(self.framework.eras) if self.version >= e.first), None)

    @property
    def is_bundled(self) -> bool:
        return self.stacks[0].is_bundled

    def repairs_on(self, platform: Platform) -> tuple[Repair, ...]:
        """Each is to a library for Linux on x86-64."""
        return self.repairs if platform == LINUX_64 else ()

    @property
    def replaced(self) -> tuple[str, ...]:
        """Its own requirements that give way, among them one that would share a folder."""
        return tuple(name for e in self.overrides for name in (e.name, f"{e.name}-nightly"))

    def kernels_of(self, patch: Version) -> tuple[Kernels, ...]:
        """The C++ kernels first. A GPU must be able to load them all."""
        written = next(kernels for kernels in self.kernels if patch in kernels.patches)
        return (written, self.generated_kernels) if self.generated_kernels else (written,)

    def accepts_cudnn(self, version: Version) -> bool:
        if self.version < _TAKES_LATER_CUDNN_FROM:
            return minor_of(version) == self.minimum_cudnn
        return version.major == self.minimum_cudnn.major and version >= self.minimum_cudnn

    def accepts_cuda(self, version: Version) -> bool:
        """Library names follow the minor version up to 11.0, and only the major after that."""
        built, stable_from = self.built_with.version, Version("11.1")
        is_stable = built >= stable_from and version >= stable_from
        return minor_of(version) == built or (is_stable and version.major == built.major)

    def distribution(self, platform: Platform, *, cpu: bool) -> str:
        if not platform.has_cuda_builds:
            return self.platform_distributions.get(platform, self.framework.module)
        return self.cpu_distribution if cpu else self.gpu_distribution

    def on(self, platform: Platform) -> "Release":
        """With its caps and stacks as that platform gets them, and the default stack first."""
        own = replace(self, caps=self.caps_on[platform]) if platform in self.caps_on else self
        if not any(platform in stack.supplies for stack in self.stacks):
            return own
        stacks = (stack.on(platform) for stack in self.stacks)
        return replace(own, stacks=tuple(sorted(stacks, key=lambda each: not each.preference)))

    def has_patch_in(self, versions: SpecifierSet) -> bool:
        return any(patch.version in versions for each in self.patches.values() for patch in each)

    def pythons(self, platform: Platform) -> set[Version]:
        patches = (patch for each in self.patches.values() for patch in each)
        return {python for patch in patches for python in patch.pythons.get(platform, ())}

    @property
    def first_date(self) -> datetime.date:
        return min(patches[0].date for patches in self.patches.values() if patches)

    @property
    def last_patch(self) -> Patch:
        return self.patches[self.gpu_distribution][-1]


@dataclass(frozen=True, kw_only=True)
class Vendor:
    """An index that a few packages come from, and no other."""

    name: str
    index: str
    packages: tuple[str, ...]  # the framework first
    owner: str  # names the variable that gives another index
    is_variant: bool = False  # then its files lie under its name, and end their versions with it


@dataclass(frozen=True, kw_only=True)
class Build(Vendor):
    """Someone else's build of a release."""

    release: Release
    offer: str


@dataclass(frozen=True, kw_only=True)
class Originals:
    """An old wheel whose Python files serve under a bridge, on every platform and Python."""

    file: str
    sha256: str
    size: int


@dataclass(frozen=True, kw_only=True)
class Host:
    """A release on which the bridges are compared with the originals."""

    version: Version
    ready: datetime.date
    oldest: tuple[Rule, ...] = ()


@dataclass(frozen=True, kw_only=True)
class GpuModel:
    name: str
    compute_capability: Version
    pci_device_ids: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Pair:
    releases: SpecifierSet
    capabilities: SpecifierSet
    effect: Effect
    text: str


@dataclass(frozen=True, kw_only=True)
class Addition:
    package: str
    releases: SpecifierSet
    requires: tuple[Rule, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Matrix:
    """One framework's releases, with what is known of CUDA and the cards."""

    framework: Framework
    releases: tuple[Release, ...]  # oldest first
    toolkits: tuple[Toolkit, ...]  # oldest first
    cudnn_ranges: tuple[CudnnRange, ...]
    stacks: Mapping[str, Stack]
    gpus: tuple[GpuModel, ...]
    pairs: tuple[Pair, ...]
    additions: tuple[Addition, ...]
    distributions: Mapping[str, Origin]  # every name that the framework itself goes by
    tools: tuple[tuple[SpecifierSet, tuple[str, ...]], ...]
    repaired: Mapping[Version, Release]  # what a release is once its repair is made
    hosts: Mapping[str, Host]
    originals: tuple[Originals, ...]
    builds: Mapping[str, Build]

    def build_of(self, release: Release, name: str) -> Release | None:
        """None where that vendor has not built it."""
        theirs = (*release.variants, *(each.release for each in self.builds.values()))
        return next((e for e in theirs if (e.build, e.version) == (name, release.version)), None)

    @cached_property
    def vendors(self) -> dict[str, Vendor]:
        own = self.framework
        packages = (own.module, *own.built_alike)
        return {
            **self.builds,
            **{
                name: Vendor(
                    name=name, index=own.index, packages=packages, owner=own.name, is_variant=True
                )
                for name in sorted({e.build for each in self.releases for e in each.variants})
            },
        }

    def host_of(self, release: Release) -> Host | None:
        return self.hosts.get(str(release.version))

    def distributions_from(self, *origins: Origin) -> frozenset[str]:
        return frozenset(name for name, each in self.distributions.items() if each in origins)

    def conda_tools(self, release: Release, python: Version) -> list[str]:
        usual = (spec for pythons, specs in self.tools if python in pythons for spec in specs)
        return sorted({each.split()[0]: each for each in (*usual, *release.tools)}.values())

    def release_of(self, version: Version | str) -> Release | None:
        minor = minor_of(version)
        return next((release for release in self.releases if release.version == minor), None)

    def releases_in(self, versions: SpecifierSet) -> list[Release]:
        """Oldest first. A vendor's patch counts for its release."""
        return list(_releases_in(self, versions))

    def distance(self, one: Release, other: Release) -> int:
        low, high = sorted((one.version, other.version))
        return sum(low < each.version <= high for each in self.releases)

    def nearest_first(self, releases: Iterable[Release], near: Sequence[Release]) -> list[Release]:
        """Of two that are as near, the newer comes first."""
        newest_first = sorted(releases, key=lambda each: each.version, reverse=True)
        return sorted(newest_first, key=lambda e: min(self.distance(e, each) for each in near))

    def first_toolkit_for(self, ptx_version: Version) -> Toolkit:
        return next(each for each in self.toolkits if each.ptx_version >= ptx_version)

    def stack_at(self, like: Stack, cuda: Version, cudnn: Version) -> Stack | None:
        """A stack with other versions, or None if the matrices do not know them."""
        toolkit = next((each for each in self.toolkits if each.version == minor_of(cuda)), None)
        for known in self.cudnn_ranges:
            if toolkit and known.covers(minor_of(cudnn), toolkit):
                return replace(
                    like,
                    toolkit=toolkit,
                    cudnn=minor_of(cudnn),
                    cudnn_lowest_capability=known.lowest_capability,
                    cudnn_highest_capability=known.highest_capability,
                )
        return None

    def pair_texts(self, release: Release, capability: Version, effect: Effect) -> list[str]:
        return [
            pair.text
            for pair in self.pairs
            if pair.effect == effect
            and release.version in pair.releases
            and capability in pair.capabilities
        ]


@functools.lru_cache(maxsize=256)
def _releases_in(matrix: Matrix, versions: SpecifierSet) -> tuple[Release, ...]:
    every = (*matrix.releases, *(build.release for build in matrix.builds.values()))
    minors = {each.version for each in every if each.has_patch_in(versions)}
    return tuple(each for each in matrix.releases if each.version in minors)
