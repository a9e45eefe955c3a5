"""What matrices/names.toml says about a package's name."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from provisioner.manifests.listing import Entry
from provisioner.system.locations import read_data
from provisioner.system.platforms import Platform, System


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, each) if "*" in each else name == each for each in patterns)


def is_in(group: str, name: str) -> bool:
    return _matches(name, read_data("names")[group])


def pypi_name(entry: Entry) -> str:
    return (
        str(read_data("names")["conda_to_pypi"].get(entry.name, entry.name))
        if entry.from_conda
        else entry.name
    )


def why_left_out(entry: Entry, platform: Platform) -> str | None:
    data = read_data("names")
    libraries = data["system_libraries"]
    groups = dict(data["left_out"])
    if entry.from_conda:
        groups[libraries["reason"]] = libraries["names"]
    for system, title in ((System.WINDOWS, "Windows"), (System.MACOS, "macOS")):
        if platform.system is not system:
            groups[f"it is for {title} only"] = data["only_on"][system]
    for reason, patterns in groups.items():
        if _matches(entry.name, patterns):
            return str(reason)
    is_native = entry.from_conda and entry.conda_build and "py" not in entry.conda_build
    if is_native and not is_in("programs", entry.name) and not is_in("metapackages", entry.name):
        return str(libraries["reason"])
    return None
