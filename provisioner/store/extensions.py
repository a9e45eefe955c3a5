"""An sdist that is compiled against the framework of its own environment."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from provisioner.payload import toolchain
from provisioner.system.locations import read_data

_CARD = "compute-capability"


@dataclass(frozen=True)
class Against:
    """A lock holds it in the package's `built_with`, which is part of the build's key."""

    module: str
    version: str  # with its variant
    capabilities: tuple[str, ...] = ()  # none without CUDA

    @property
    def entries(self) -> tuple[str, ...]:
        return f"{self.module}={self.version}", *(f"{_CARD}={e}" for e in self.capabilities)

    @staticmethod
    def among(built_with: Sequence[str]) -> "Against | None":
        pairs = [each.partition("=")[::2] for each in built_with]
        cards = tuple(value for name, value in pairs if name == _CARD)
        known = read_data("extensions") if pairs else {}
        return next((Against(*each, cards) for each in pairs if each[0] in known), None)

    def variables(self, prefix: Path, others: dict[str, str]) -> dict[str, str]:
        """`others` are those of any build."""
        row = read_data("extensions")[self.module]
        if not self.capabilities:
            return {**others, **row["cpu"]}
        found = {**others, **row["cuda"], row["cards"]: ";".join(self.capabilities)}
        for name, value in toolchain.for_cuda(str(prefix), with_wheels=True).items():
            found[name] = _joined([value, others.get(name) if name.endswith("PATH") else None])
        return found


def _joined(folders: Iterable[str | None]) -> str:
    return os.pathsep.join(filter(None, folders))
