"""Picks the one file of each pinned package that suits the target."""

import functools
import hashlib
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from packaging import tags
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from provisioner.errors import NothingFitsError
from provisioner.lockfile.lock import Layer, PypiPackage
from provisioner.network.index import IndexFile
from provisioner.network.repositories import Repositories
from provisioner.system.platforms import Platform, System

GLIBC_MINORS = (17, 28)  # CentOS 7 where the wheels allow it, otherwise RHEL 8


def glibc_minor_for(file_names: Iterable[str]) -> int:
    oldest, newest = GLIBC_MINORS
    needs = (
        min(map(int, re.findall(r"manylinux_2_(\d+)", name)), default=0)
        for name in file_names
        if not re.search(r"manylinux\d", name)
    )
    return newest if any(minor > oldest for minor in needs) else oldest


def _platform_tags(platform: Platform) -> Iterable[str]:
    if platform.is_windows:
        return ["win_amd64"]
    if platform.system is System.MACOS:
        return tags.mac_platforms((13, 0), platform.machine)
    oldest, newest = GLIBC_MINORS
    minors = itertools.chain(range(oldest, 4, -1), range(oldest + 1, newest + 1))
    names = [f"manylinux_2_{minor}" for minor in minors]
    names[1:1] = ["manylinux2014", "manylinux2010", "manylinux1"]
    return [f"{name}_{platform.machine}" for name in names]


@functools.cache
def _ranks(platform: Platform, python: Version) -> dict[tags.Tag, int]:
    version = python.release
    interpreter = "cp{}{}".format(*version)
    abi = interpreter + ("m" if version < (3, 8) else "")
    platforms = list(_platform_tags(platform))
    ordered = [
        *tags.cpython_tags(version, [abi], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(ordered)))}


def _rank_files(
    files: Iterable[IndexFile], version: str | None, platform: Platform, python: Version
) -> Iterator[tuple[int | None, IndexFile]]:
    """Lower is better, an sdist comes last, and a wheel for another target has no rank."""
    ranks = _ranks(platform, python)
    wanted = Version(version) if version else None
    for file in files:
        try:
            if file.name.endswith(".whl"):
                _, found, _, file_tags = parse_wheel_filename(file.name)
                rank = min((ranks[tag] for tag in file_tags if tag in ranks), default=None)
            else:
                found, rank = parse_sdist_filename(file.name)[1], sys.maxsize
        except ValueError:
            continue  # eggs, installers and odd names
        if wanted in (None, found):
            yield rank, file


def best_file(
    files: Iterable[IndexFile], version: str, platform: Platform, python: Version
) -> IndexFile | None:
    usable = [
        (r, f.name, f) for r, f in _rank_files(files, version, platform, python) if r is not None
    ]
    return min(usable, key=lambda each: each[:2])[2] if usable else None


def can_install(
    files: Iterable[IndexFile], version: str | None, platform: Platform, python: Version
) -> bool:
    """Without a compiler, that is: an sdist beside wheels for other targets holds C code."""
    ranked = list(_rank_files(files, version, platform, python))
    if any(rank not in (None, sys.maxsize) for rank, _ in ranked):
        return True
    is_compiled = any(
        f.name.endswith(".whl") and not f.name.endswith("-any.whl") for _, f in ranked
    )
    return not is_compiled and any(rank is not None for rank, _ in ranked)


def locate(
    repositories: Repositories,
    pins: Mapping[str, str],
    layers: Mapping[str, Layer],
    platform: Platform,
    python: Version,
) -> list[PypiPackage]:
    def locate_one(name: str) -> PypiPackage:
        file = best_file(repositories.project_files(name), pins[name], platform, python)
        if file is None:
            message = f"{name} {pins[name]} has no file for Python {python} on {platform}."
            hint = f"choose another version: --with '{name}<{pins[name]}'"
            raise NothingFitsError("requirements-conflict", message, [hint])
        return PypiPackage(
            name=name,
            version=pins[name],
            file=file.name,
            sha256=file.sha256 or hashlib.sha256(repositories.read_pypi(file.url)).hexdigest(),
            size=file.size,
            layer=layers[name],
        )

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(locate_one, sorted(pins)))
