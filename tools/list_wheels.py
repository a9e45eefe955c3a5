"""Rewrites each framework's wheels.toml from the package index: python -m tools.list_wheels"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from packaging.version import Version

from provisioner.matrix.releases import Origin
from provisioner.network.index import IndexFile
from provisioner.network.repositories import Repositories
from provisioner.system.locations import MATRICES, cache_root, read_data

_PLATFORMS = {
    "linux-64": r"manylinux.*x86_64",
    "linux-aarch64": r"manylinux.*aarch64",
    "win-64": r"win_amd64",
    "osx-64": r"macosx.*(x86_64|intel)",
    "osx-arm64": r"macosx.*arm64",
}
_WHEEL = re.compile(r"[^-]+-([1-9]\d*\.\d+\.\d+)(?:-\d[^-]*)?-cp(\d)(\d+)-[^-]+-(.+)\.whl")
# Each table, and the files that name its distributions.
_TABLES = {"wheels": ("packages", "releases"), "pytorch/wheels": ("pytorch/releases",)}
_HEADER = """\
# The Pythons that each patch has wheels for. Written by `python -m tools.list_wheels`.
source = "These distributions' file lists on PyPI"
"""


def table(data: Mapping[str, Any], files_of: Callable[[str], Iterable[IndexFile]]) -> str:
    lines = [_HEADER]
    official = {
        name
        for row in data["distributions"]
        if row["origin"] == Origin.OFFICIAL
        for name in row["names"]
    }
    # Any other is listed only where a release names it.
    named = {
        (name, row["version"], platform)
        for row in data["release"]
        for platform, name in row.get("platform_distributions", {}).items()
    }
    for distribution in sorted(official | {name for name, _, _ in named}):
        dates: dict[str, str] = {}
        pythons: dict[tuple[str, str], set[str]] = defaultdict(set)
        for file in files_of(distribution):
            if not (match := _WHEEL.fullmatch(file.name)) or not file.uploaded:
                continue
            patch, major, minor, tag = match.groups()
            if distribution in official:
                dates[patch] = min(dates.get(patch, "9"), file.uploaded[:10])
            for platform, pattern in _PLATFORMS.items():
                place = (distribution, patch.rpartition(".")[0], platform)
                if re.match(pattern, tag) and (distribution in official or place in named):
                    dates[patch] = min(dates.get(patch, "9"), file.uploaded[:10])
                    pythons[patch, platform].add(f"{major}.{minor}")
        lines.append(f"[wheels.{distribution}]")
        for patch in sorted(dates, key=Version):
            cells = [
                f'{platform} = "{" ".join(sorted(pythons[patch, platform], key=Version))}"'
                for platform in _PLATFORMS
                if pythons[patch, platform]
            ]
            lines.append(f'"{patch}" = {{ date = {dates[patch]}, {", ".join(cells)} }}')
        lines.append("")
    return "\n".join(lines)


def main() -> None:
    repositories = Repositories(cache_root())
    for name, parts in _TABLES.items():
        data = {key: rows for part in parts for key, rows in read_data(part).items()}
        (MATRICES / f"{name}.toml").write_text(table(data, repositories.project_files))


if __name__ == "__main__":
    main()
