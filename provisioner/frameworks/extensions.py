"""Packages that are compiled against a framework, from matrices/extensions.toml."""

import datetime
import functools
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from provisioner.matrix.framework import Framework
from provisioner.requirements import overlap
from provisioner.system.locations import read_data


@dataclass(frozen=True, kw_only=True)
class Extension:
    """That file explains each field."""

    name: str
    versions: str = ""
    since: datetime.date = datetime.date.min
    needs_cuda: bool = False
    repository: str = ""
    wheels: str = ""
    source: str

    def is_among(self, versions: SpecifierSet, day: datetime.date | None) -> bool:
        """Whether the newest of those versions on that day is a compiled one."""
        compiled = SpecifierSet(self.versions)
        is_certain = not self.versions or not overlap(versions, SpecifierSet(self._earlier))
        return overlap(versions, compiled) and (is_certain or not day or day >= self.since)

    @property
    def _earlier(self) -> str:
        return self.versions.replace(">=", "<")


@functools.cache
def extensions_of(framework: Framework) -> dict[str, Extension]:
    rows = read_data("extensions").get(framework.module, {}).get("packages", ())
    return {row["name"]: Extension(**row) for row in rows}


def tools_for(framework: Framework) -> list[str]:
    """From conda-forge, beside the compilers."""
    return list(read_data("extensions").get(framework.module, {}).get("tools", ()))
