"""Which releases of TensorFlow, Keras and their companions offer a dotted name.

A name is offered if it is an attribute or can be imported. Below a class or a function, and in a
module that makes names as it runs, the table rules nothing out.
"""

import functools
import gzip
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from provisioner.system.locations import MATRICES

FORMAT = 1
PACKAGES = (
    *("tensorflow", "keras", "tf_keras"),
    *("tensorflow_addons", "tensorflow_hub", "tensorflow_probability"),
    *("torch", "torchvision"),
)
SERVED = "served"  # the table of what the routes offer
_CLASS_HOMES = ("", ".layers", ".optimizers", ".initializers", ".metrics", ".losses", ".callbacks")
# Keras writes these into files, and does not offer them by name.
_UNNAMED_CLASSES = ("Functional", "TensorFlowOpLayer", "TFOpLambda", "SlicingOpLambda", "Node")


@dataclass(frozen=True, kw_only=True)
class Availability:
    """Releases are oldest first: minor versions of TensorFlow, and whole ones of the others."""

    package: str
    possible: tuple[Version, ...]  # all that may offer the name
    confirmed: tuple[Version, ...]  # those of them in which the table has the whole name
    missing: tuple[Version, ...]  # the rest, which certainly lack it
    decided_by: str  # the shortest prefix that is missing from all of those
    known_prefix: str  # the longest prefix that the table has in any release

    @property
    def never_existed(self) -> bool:
        return not self.possible


_parsed = functools.lru_cache(maxsize=256)(json.loads)


@dataclass(frozen=True)
class _Table:
    releases: tuple[Version, ...]
    # The JSON of [complete, {name: offered or [offered, node]}], with a bit for each release.
    nodes: list[bytes]

    def selected(self, bits: int) -> tuple[Version, ...]:
        return tuple(each for number, each in enumerate(self.releases) if bits >> number & 1)

    def walk(self, parts: list[str]) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """For each prefix: where it is found, where it is missing, and the names under it."""
        found, missing = (1 << len(self.releases)) - 1, 0
        complete, names = _parsed(self.nodes[0])
        yield found, missing, names
        for part in parts:
            if not found or not is_tabled(part):
                return
            entry = names.get(part, 0)
            offered, below = entry if isinstance(entry, list) else (entry, None)
            missing |= found & complete & ~offered
            found &= offered
            complete, names = (0, {}) if below is None else _parsed(self.nodes[below])
            yield found, missing, names


def table_path(package: str) -> Path:
    return MATRICES / "api_names" / f"{package}.json.gz"


def is_tabled(part: str) -> bool:
    """Private names are left out, but for a few that others import and that came or went."""
    return not part.startswith("_") or part in (
        "__internal__",  # through which Keras calls TensorFlow
        *("_six", "_DataLoaderIter", "_LRScheduler", "_ConvTransposeMixin"),  # of torch
        *("_internally_replaced_utils", "_functional_tensor", "_new_empty_tensor"),  # torchvision
    )


@functools.cache
def _table(package: str) -> _Table:
    header, *nodes = gzip.decompress(table_path(package).read_bytes()).splitlines()
    return _Table(tuple(map(Version, json.loads(header)["releases"])), nodes)


def releases_of(package: str) -> tuple[Version, ...]:
    return _table(package).releases if package in (*PACKAGES, SERVED) else ()


def tabled_release(package: str, version: Version) -> Version | None:
    """The release of the table that stands for an installed version."""
    alike = [each for each in releases_of(package) if each.release[:2] == version.release[:2]]
    return version if version in alike else max(alike, default=None)


def look_up(name: str) -> Availability | None:
    """None if the name belongs to a package that has no table."""
    package, *parts = name.split(".")
    return look_up_in(package, parts, [package]) if package in PACKAGES else None


def look_up_in(table_name: str, parts: list[str], root: Sequence[str] = ()) -> Availability:
    """`root` names the module at the top of the table, if it has only one."""
    table = _table(table_name)
    steps = list(table.walk(parts))
    found, missing, _ = steps[-1]
    deciding = next(depth for depth, step in enumerate(steps) if step[1] == missing)
    # One release makes some names as it runs. It does not bring back what both its neighbours lack.
    missing |= missing << 1 & missing >> 1 & ~found
    known = max(depth for depth, step in enumerate(steps) if step[0])
    return Availability(
        package=[*root, *parts][0],
        possible=table.selected(~missing),
        confirmed=table.selected(found if len(steps) > len(parts) else 0),
        missing=table.selected(missing),
        decided_by=".".join([*root, *parts[:deciding]]),
        known_prefix=".".join([*root, *parts[:known]]),
    )


def offering(name: str) -> tuple[Version, ...]:
    """The releases that surely have the name."""
    found = look_up(name)
    return found.confirmed if found else ()


def is_of_keras(name: str) -> bool:
    """Whether some Keras has a class of that bare name."""
    return name in _UNNAMED_CLASSES or any(offering(f"keras{e}.{name}") for e in _CLASS_HOMES)


def names_under(name: str) -> tuple[str, ...]:
    """What any release offers directly under a name."""
    package, *parts = name.split(".")
    steps = list(_table(package).walk(parts)) if package in PACKAGES else []
    return tuple(steps[-1][2]) if len(steps) > len(parts) else ()
