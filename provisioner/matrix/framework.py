"""A framework as a value, from matrices/frameworks.toml."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from provisioner.system.locations import read_data


@dataclass(frozen=True, kw_only=True)
class Era:
    first: Version
    change: str
    in_use: datetime.date
    only_for_standalone_keras: bool
    bridge: str
    source: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Framework:
    """That file explains each field."""

    name: str
    title: str
    option: str
    short: str
    module: str
    modules: tuple[str, ...]
    tabled: tuple[str, ...]
    family: tuple[str, ...]
    brings: tuple[str, ...]
    built_alike: tuple[str, ...] = ()
    same_minor: tuple[str, ...] = ()
    discontinued: tuple[str, ...] = ()
    eras: tuple[Era, ...] = ()  # oldest first
    folder: str = ""
    index: str = ""
    users: str
    itself: tuple[str, ...]
    words: Mapping[str, str]
    incidental: tuple[str, ...]
    tied: tuple[str, ...] = ()
    stands_in_for: str = ""
    cpu_name: str
    images: str
    monthly_images: Mapping[str, str] = field(default_factory=dict)
    loaders: tuple[str, ...]
    extras: tuple[str, ...]

    def is_used_by(self, name: str) -> bool:
        """Whether a module or a package of that name runs only on it."""
        return bool(re.fullmatch(self.users, name.replace("-", "_")))

    def __str__(self) -> str:
        return self.title

    def __repr__(self) -> str:
        return self.name

    def __deepcopy__(self, _: object) -> "Framework":
        return self


def _framework(name: str, row: dict[str, Any]) -> Framework:
    eras = [Era(**{**each, "first": Version(each["first"])}) for each in row.get("eras", ())]
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in row.items()}
    fields |= {"name": name, "eras": tuple(eras)}
    return Framework(**fields)


FRAMEWORKS = {name: _framework(name, row) for name, row in read_data("frameworks").items()}
DEFAULT = next(iter(FRAMEWORKS.values()))
