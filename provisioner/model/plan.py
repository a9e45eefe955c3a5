"""The resolver's answer."""

import enum
from dataclasses import dataclass, field

from packaging.version import Version

from provisioner.matrix.fit import FitKind
from provisioner.matrix.framework import DEFAULT, Framework
from provisioner.matrix.releases import Repair
from provisioner.model.evidence import Fact
from provisioner.model.route import USUAL, Route
from provisioner.system.platforms import Platform, System

METAL = "tensorflow-metal"  # Apple's plug-in for its own GPUs


class NoteKind(enum.Enum):
    REASON = enum.auto()
    WARNING = enum.auto()
    LEFT_OUT = enum.auto()  # a line of a list that the user may miss
    # What solving did to one of the user's packages. These are shown as warnings.
    MOVED = enum.auto()
    NEEDS_COMPILER = enum.auto()
    UNAVAILABLE = enum.auto()
    UNFIT = enum.auto()


WHY_LEFT_OUT = {
    NoteKind.UNAVAILABLE: "the index has no file of it for this Python and platform",
    NoteKind.UNFIT: "no version of it fits the other packages",
}


@dataclass(frozen=True)
class Change:
    """What is not as it was asked for or first chosen. With no `before`, it is left out."""

    name: str
    reason: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True)
class Note:
    """Code goes by `kind`, `package` and `changes`. The text is for people only."""

    kind: NoteKind
    text: str
    package: str | None = None
    # The text with the files and lines that it rests on. Those shift, so no lock holds it.
    cited: str | None = field(default=None, compare=False)
    changes: tuple[Change, ...] = ()

    def __str__(self) -> str:
        return self.cited or self.text

    @property
    def is_warning(self) -> bool:
        return self.kind is not NoteKind.REASON


@dataclass(frozen=True, kw_only=True)
class GpuFit:
    name: str
    compute_capability: Version | None
    fit: FitKind


@dataclass(frozen=True, kw_only=True)
class Plan:
    framework: Framework = DEFAULT
    version: Version
    distribution: str
    python: Version
    cuda: Version | None
    cudnn: Version | None
    platform: Platform
    minimum_driver: str | None = None  # text, because 450.80.02 has a zero to keep
    gpus: tuple[GpuFit, ...] = ()
    packages: tuple[str, ...] = ()  # the user's own
    notes: tuple[Note, ...] = ()
    repairs: tuple[Repair, ...] = ()
    route: Route = USUAL
    evidence: tuple[Fact, ...] = field(default=(), compare=False, repr=False)

    @property
    def minor(self) -> str:
        return f"{self.version.major}.{self.version.minor}"

    @property
    def name(self) -> str:
        """For a folder or an image."""
        return f"{self.framework.short}-{self.minor}"

    @property
    def title(self) -> str:
        return f"{self.framework} {self.version}"

    @property
    def stack_name(self) -> str:
        return f"cuda{self.cuda}-cudnn{self.cudnn}" if self.cuda else "cpu"

    @property
    def wheel(self) -> tuple[object, ...]:
        return self.distribution, self.version, self.python, self.platform

    @property
    def identity(self) -> tuple[object, ...]:
        """What decides the files, apart from those of the user's packages."""
        repairs = (each.name for each in self.repairs if each.distribution == self.distribution)
        return (*self.wheel, self.stack_name, self.route, *repairs)

    @property
    def summary(self) -> str:
        stack = f"CUDA {self.cuda}, cuDNN {self.cudnn}" if self.cuda else "CPU only"
        if self.platform.system is System.MACOS and METAL in self.packages:
            stack = "Metal plug-in"
        interface = " as 1.x" if self.route.tf1 else " with Keras 2" if self.route.keras2 else ""
        return f"{self.title}{interface}, Python {self.python}, {stack}"
