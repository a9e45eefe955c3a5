"""What matrices/names.toml and conda_names.toml say about a package's name."""

import fnmatch
import functools
import re
from collections.abc import Collection

from packaging.utils import canonicalize_name

from provisioner.matrix.modules import distribution_of, distributions, top_of
from provisioner.model.constraint import LeftOut
from provisioner.readers.lists.listing import Entry
from provisioner.system.locations import read_data
from provisioner.system.platforms import Platform, System

_VARIANT = re.compile(r"-(headless|binary|cpu|gpu|nightly|simd)\b|(?<=opencv)-contrib")
_UNKNOWN = (
    "envforge has no evidence that PyPI's package of that name is conda's; if it is, add it "
    "with --with"
)


@functools.cache
def _pattern(group: str) -> re.Pattern[str]:
    outer, _, inner = group.partition(".")
    patterns = read_data("names")[outer][inner] if inner else read_data("names")[outer]
    if isinstance(patterns, dict):
        patterns = [each for some in patterns.values() for each in some]
    return re.compile("|".join(map(fnmatch.translate, patterns)))


def is_in(group: str, name: str) -> bool:
    """A dot in `group` leads into a table. Without one, all of the table counts."""
    return bool(_pattern(group).match(name))


@functools.cache
def _conda_to_pypi() -> dict[str, str]:
    table = read_data("conda_names")
    same = {name: name for name in table["same"].split()}
    return same | table["renamed"] | read_data("names")["conda_to_pypi"]  # type: ignore[no-any-return]


@functools.cache
def _native_spellings() -> dict[str, str]:
    return {canonicalize_name(name): name for name in read_data("conda_names")["native"].split()}


def pypi_name(entry: Entry) -> str:
    return _conda_to_pypi().get(entry.name, entry.name) if entry.from_conda else entry.name


@functools.cache
def mistaken() -> dict[str, str]:
    """The packages that are meant, by the names that people list them under."""
    return {
        canonicalize_name(each): distribution_of(top_of(each)) or _conda_to_pypi()[each]
        for each in read_data("names")["mistaken"]
    }


def is_well_known(package: str) -> bool:
    return _VARIANT.sub("", canonicalize_name(package)) in distributions().values()


def with_variants(packages: Collection[str]) -> set[str]:
    """Those packages, and the ones whose modules they hold too."""
    plain = {*packages, *(_VARIANT.sub("", name) for name in packages)}
    others = mistaken() | read_data("names")["same_modules"]
    return plain | set(filter(None, map(others.get, plain)))


def holder_among(module: str, packages: Collection[str]) -> str | None:
    """Whoever lists retina-face and imports retinaface means the same thing."""
    word = module.lower().replace("_", "")
    alike = (each for each in sorted(packages) if each.replace("-", "") == word)
    return distribution_of(module) if distribution_of(module) in packages else next(alike, None)


def native_name(entry: Entry) -> str | None:
    """conda's spelling, if it is a program or a library that PyPI does not have."""
    name = entry.name
    if not entry.from_conda or (name in _conda_to_pypi() and not is_in("programs", name)):
        return None
    is_by_pattern = is_in("native", name) and "py" not in entry.conda_build
    return _native_spellings().get(name, name if is_by_pattern or is_in("programs", name) else None)


def is_plumbing(conda_name: str) -> bool:
    """Whether it is a conda package that comes along with others, and that few people name."""
    name = conda_name if conda_name.startswith("_") else canonicalize_name(conda_name)
    groups = ("system_libraries.names", "native", "framework_only", "indirect")
    return any(is_in(each, name) for each in groups)


def left_out(entry: Entry, platform: Platform) -> LeftOut | None:
    data, name = read_data("names"), entry.name
    for reason in data["left_out"]:
        if is_in(f"left_out.{reason}", name):
            return LeftOut(name, reason)
    for system, title in ((System.WINDOWS, "Windows"), (System.MACOS, "macOS")):
        if platform.system is not system and is_in(f"only_on.{system}", name):
            return LeftOut(name, f"it is for {title} only")
    if not entry.from_conda or name in _conda_to_pypi() or is_in("programs", name):
        return None
    library = LeftOut(name, data["system_libraries"]["reason"])
    if is_in("system_libraries.names", name):
        return library
    if native_name(entry):
        return library if entry.is_snapshot else None
    has_no_python = entry.conda_build and "py" not in entry.conda_build
    return library if has_no_python else LeftOut(name, _UNKNOWN, True)
