"""Where things are inside a conda prefix or a virtualenv."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from provisioner.lockfile.lock_file import FILE_NAME
from provisioner.payload import toolchain
from provisioner.system import quoting
from provisioner.system.machine import host_platform
from provisioner.system.platforms import Platform

_OF_A_NOTEBOOK = ("module://matplotlib_inline", "module://ipykernel")


@dataclass(frozen=True)
class Prefix:
    path: Path
    platform: Platform = field(default_factory=host_platform)

    def __str__(self) -> str:
        return str(self.path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str | Path) -> Path:
        return self.path / name

    def relative(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def place_of(self, path: str) -> str | None:
        """`relative` for a path that a record names, which may lie outside the prefix."""
        inside = self.shown(path)
        return None if inside == path else inside.replace(os.sep, "/")

    def shown(self, path: str) -> str:
        """A package's record may name a file anywhere, even on another drive."""
        return path.removeprefix(f"{self.path}{os.sep}")

    @property
    def scripts(self) -> Path:
        return self / ("Scripts" if self.platform.is_windows else "bin")

    @property
    def interpreter(self) -> Path:
        if not self.platform.is_windows:
            return self.scripts / "python"
        in_virtualenv = self.scripts / "python.exe"
        return in_virtualenv if in_virtualenv.exists() else self / "python.exe"

    @property
    def activation_script(self) -> Path:
        return self.scripts / ("activate.bat" if self.platform.is_windows else "activate")

    @property
    def shell_scripts(self) -> list[Path]:
        """Those that activate it and undo that. Each has a template of its name."""
        others = ["deactivate.bat", "Activate.ps1"] if self.platform.is_windows else []
        others.append("activate_this.py")
        return [self.activation_script, *(self.scripts / name for name in others)]

    @property
    def python_command(self) -> str:
        """Starts its Python when pasted. PowerShell takes a quoted path for text, not a program."""
        typed = quoting.quote(self.interpreter, self.platform)
        if self.platform.is_windows and typed.startswith('"'):
            return quoting.join(["envforge", "run", self, "--", "python"], self.platform)
        return typed

    @property
    def libraries(self) -> Path:
        """Where conda packages keep shared libraries."""
        return self / ("Library/bin" if self.platform.is_windows else "lib")

    @property
    def program_folders(self) -> list[Path]:
        if self.platform.is_windows:
            return [self.path, self.libraries, self.scripts]
        return [self.scripts]

    @property
    def lock_path(self) -> Path:
        return self / FILE_NAME

    def site_packages(self, python: Version) -> Path:
        return (
            self / ("Lib" if self.platform.is_windows else f"lib/python{python}") / "site-packages"
        )

    def headers(self, python: Version) -> Path:
        return self / ("Include" if self.platform.is_windows else f"include/python{python}")

    @property
    def is_environment(self) -> bool:
        marks = ("conda-meta", "pyvenv.cfg", "bin/activate", "Scripts/activate")
        return any(os.path.lexists(self / mark) for mark in marks)

    @property
    def is_conda_base(self) -> bool:
        return (self / "condabin").is_dir() or any(self.path.glob("envs/*/conda-meta"))

    def activated(self, variables: Mapping[str, str]) -> dict[str, str]:
        dropped = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME")
        kept = {name: value for name, value in variables.items() if name not in dropped}
        if kept.get("MPLBACKEND", "").startswith(_OF_A_NOTEBOOK):
            del kept["MPLBACKEND"]  # a cell's command inherits it, and matplotlib then cannot load
        marker = "CONDA_PREFIX" if (self / "conda-meta").is_dir() else "VIRTUAL_ENV"
        path = os.pathsep.join([*map(str, self.program_folders), variables.get("PATH", os.defpath)])
        return {**kept, **toolchain.over(kept, str(self)), "PATH": path, marker: str(self)}
