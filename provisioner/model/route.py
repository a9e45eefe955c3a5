"""How a request departs from the official wheel on a packaged CUDA."""

from dataclasses import dataclass, field, replace

from packaging.version import Version

from provisioner.matrix.releases import OFFICIAL

PYPI = "pypi"  # the user's own indexes, as opposed to that of a build's vendor


@dataclass(frozen=True, kw_only=True)
class LocalLibrary:
    name: str  # as the loader asks for it
    folder: str
    version: Version | None = None  # of the CUDA runtime and of cuDNN, where it could be told
    built_for: Version | None = None  # cuDNN's own CUDA


@dataclass(frozen=True, kw_only=True)
class LocalCuda:
    """What the folders of --cuda-from held when they were read. All paths are absolute."""

    roots: tuple[str, ...]
    libraries: tuple[LocalLibrary, ...]
    libdevice: str | None = None
    renamed: tuple[str, ...] = field(default=(), compare=False)  # another version under that name

    def __str__(self) -> str:
        return " and ".join(self.roots)

    def find(self, name: str) -> LocalLibrary | None:
        return next((each for each in self.libraries if each.name == name), None)

    def of_kind(self, kind: str) -> list[LocalLibrary]:
        """`cudart` or `cudnn`, in whichever versions are there."""
        starts = (f"lib{kind}.so", f"{kind}64_")
        return [each for each in self.libraries if each.name.startswith(starts)]

    def folders_of(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.folder for each in self.libraries if each.name in names))


@dataclass(frozen=True, kw_only=True)
class Route:
    build: str = OFFICIAL
    tf1: bool = False
    keras2: bool = False
    written_for: Version | None = None  # under a bridge, the release of the code's own time
    cuda: LocalCuda | None = None

    @property
    def bridge(self) -> str | None:
        """The option, if any, by which a later release runs the code of an earlier one."""
        return "tf1" if self.tf1 else "keras2" if self.keras2 else None

    @property
    def only_bridge(self) -> "Route":
        return replace(self, build=OFFICIAL, cuda=None)

    @property
    def options(self) -> list[str]:
        words = ["--build", self.build] if self.build != OFFICIAL else []
        words += [f"--{self.bridge}"] if self.bridge else []
        roots = self.cuda.roots if self.cuda else ()
        return [*words, *(word for root in roots for word in ("--cuda-from", root))]


USUAL = Route()
