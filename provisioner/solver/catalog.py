"""What the index's file lists alone say of a package: its versions, their days and their wheels."""

import contextlib
import datetime
import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from provisioner.engines.uv import OLDEST_PYTHON
from provisioner.errors import EnvforgeError
from provisioner.lockfile.lock import Layer, PypiPackage
from provisioner.matrix.releases import Vendor
from provisioner.model.route import PYPI
from provisioner.network.index import IndexFile
from provisioner.network.repositories import Repositories
from provisioner.network.url import Url
from provisioner.requirements import pin_of
from provisioner.solver import pypi_files
from provisioner.solver.conflict import ConflictError
from provisioner.system import glibc
from provisioner.system.locations import read_data
from provisioner.system.platforms import Platform

_VERSION = re.compile(r"[^-]+-([^-]+)-.*\.whl|.+?-v?(\d[^-]*(?:-\d+)?)\.(?:tar\.gz|zip)")
_MOST_FAILED_BUILDS = 2


def day_of(file: IndexFile) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat((file.uploaded or "")[:10])
    except ValueError:
        return None


@functools.cache
def _admits(requires_python: str | None, python: Version) -> bool:
    try:
        allowed = SpecifierSet(requires_python or "")
    except InvalidSpecifier:
        return True  # as it does to pip
    if python < OLDEST_PYTHON:
        return allowed.contains(f"{python}.99")
    # Like uv, this goes by the lower bounds only.
    floors = [each for each in allowed if each.operator in (">", ">=", "~=", "==")]
    return all(Version(each.version.rstrip(".*")).release[:2] <= python.release for each in floors)


class History:
    """One package's files for one platform."""

    def __init__(
        self,
        name: str,
        files: Iterable[IndexFile],
        platform: Platform,
        namesakes: Iterable[IndexFile] = (),
    ) -> None:
        """`namesakes` are a stranger's files under the same name."""
        self._platform, self._glibc_minor = platform, glibc.target_minor(platform)
        self._has_optional_c = name in read_data("sdists")["optional_c"]
        self._files, self._namesakes = _by_version(files), _by_version(namesakes)
        self.versions = sorted(self._files)
        self.failed_builds: dict[tuple[Version, Version], EnvforgeError] = {}  # by version, Python

    def refute(self, version: Version, python: Version, error: EnvforgeError) -> None:
        """Its sdist does not build. Once that holds for a few, the others are not tried."""
        self.failed_builds[version, python] = error

    def unbuildable(self, python: Version) -> list[Version]:
        failed = [version for version, its in self.failed_builds if its == python]
        if len(failed) < _MOST_FAILED_BUILDS:
            return failed
        return [each for each in self.versions if not self.has_wheel(each, python)]

    def matching(self, specifier: SpecifierSet) -> list[Version]:
        """Oldest first. Only an exact pin gets a yanked version."""
        is_exact = any(each.operator == "==" and "*" not in each.version for each in specifier)
        offered = (v for v in self.versions if is_exact or not self._is_yanked(v))
        return list(specifier.filter(offered))

    def _is_yanked(self, version: Version) -> bool:
        return all(file.is_yanked for file in self._files[version])

    def file(self, version: Version, python: Version) -> IndexFile | None:
        files = [f for f in self._files.get(version, ()) if _admits(f.requires_python, python)]
        failed = [each for each, its in self.failed_builds if its == python]
        if version in failed or len(failed) >= _MOST_FAILED_BUILDS:
            files = [each for each in files if each.name.endswith(".whl")]
        return pypi_files.best_file(files, self._platform, python, self._glibc_minor)

    def has_wheel(self, version: Version, python: Version) -> bool:
        file = self.file(version, python)
        return file is not None and file.name.endswith(".whl")

    def installs(self, version: Version, python: Version) -> bool:
        """Whether it has a wheel, or source with no sign of C code in that version."""
        file = self.file(version, python)
        if file is None or file.name.endswith(".whl"):
            return file is not None
        return self._has_optional_c or not _is_compiled(self._files[version])

    def needs_compiler(self, version: Version, python: Version) -> bool:
        return not self.has_wheel(version, python) and self.is_compiled(version)

    def is_compiled(self, version: Version) -> bool:
        """A version that has only source is judged by the nearest one that has wheels."""
        if self._has_optional_c:
            return False
        groups = (self._files[each] for each in self.nearest(version))
        with_wheels = (files for files in groups if any(f.name.endswith(".whl") for f in files))
        return _is_compiled(next(with_wheels, []))

    def is_ready(self, version: Version, python: Version) -> bool:
        return self.file(version, python) is not None and not self.needs_compiler(version, python)

    def nearest(self, version: Version) -> Iterator[Version]:
        """Itself, the other patches of its minor, later versions, then earlier ones."""
        later = [each for each in self.versions if each >= version]
        earlier = [each for each in reversed(self.versions) if each < version]
        yield from sorted(
            (each for each in (*later, *earlier) if each == version or not each.is_prerelease),
            key=lambda each: each.release[:2] != version.release[:2],
        )

    def newest(
        self, specifier: SpecifierSet, python: Version, until: datetime.date | None
    ) -> Version | None:
        known = (e for e in reversed(self.matching(specifier)) if not self.is_later(e, until))
        return next((each for each in known if self.file(each, python)), None)

    def is_later(self, version: Version, until: datetime.date | None) -> bool:
        return until is not None and (self.released(version) or until) > until

    def released(self, version: Version) -> datetime.date | None:
        return min(filter(None, map(day_of, self._files.get(version, ()))), default=None)

    def superseded(self, version: Version) -> datetime.date | None:
        later = (each for each in self.versions if each > version and not each.is_prerelease)
        return min(filter(None, map(self.released, later)), default=None)

    def first_wheel_day(self, specifier: SpecifierSet, python: Version) -> datetime.date | None:
        """None if there is no wheel for this Python at all."""
        for version in self.matching(specifier):
            if (file := self.file(version, python)) and file.name.endswith(".whl"):
                return day_of(file) or datetime.date.min
        return None

    @property
    def is_dated(self) -> bool:
        return all(file.uploaded for files in self._files.values() for file in files)

    def barred(self, until: datetime.date | None) -> SpecifierSet:
        """Keeps out a stranger's versions, and those known to be later than `until`."""
        late = {v for v in self.versions if self.is_later(v, until)}
        unwanted = late | (self._namesakes.keys() - self._files.keys())
        allowed = set(self.versions) - late
        # To `!=`, 1.0+acme is 1.0.
        unwanted -= {Version(each.public) for each in allowed}
        return SpecifierSet(",".join(f"!={each}" for each in unwanted))


def _by_version(files: Iterable[IndexFile]) -> dict[Version, list[IndexFile]]:
    by_text = defaultdict(list)
    by_version: dict[Version, list[IndexFile]] = {}
    for file in files:
        if found := _VERSION.fullmatch(file.name):
            by_text[found[1] or found[2]].append(file)
    for text, group in by_text.items():
        with contextlib.suppress(InvalidVersion):
            by_version.setdefault(Version(text), []).extend(group)
    return by_version


def _is_copy(files: list[IndexFile], public: list[IndexFile]) -> bool:
    """Whether they are the public project's: its own files, or other builds of its C code."""
    hashes, theirs = {file.name: file.sha256 for file in public}, _by_version(public)
    return any(file.sha256 and file.sha256 == hashes.get(file.name) for file in files) or all(
        (file.name in hashes and not (file.sha256 and hashes[file.name]))
        or (_is_compiled([file]) and _is_compiled(theirs.get(Version(version.public), ())))
        for version, group in _by_version(files).items()
        for file in group
    )


def _is_compiled(files: Iterable[IndexFile]) -> bool:
    return any(each.name.endswith(".whl") and not each.name.endswith("-any.whl") for each in files)


class Catalog:
    def __init__(
        self, repositories: Repositories, platform: Platform, build: Vendor | None = None
    ) -> None:
        self._repositories, self._platform = repositories, platform
        self.vendored = dict.fromkeys(build.packages, build.name) if build else {}
        self._histories: dict[str, History] = {}
        self.owners: dict[str, list[Url]] = {}  # of private packages with a public namesake

    def fetch(self, names: Iterable[str]) -> None:
        """Gets several lists at once, which is quicker than one by one."""
        self._repositories.projects_files(set(names) - {*self._histories, *self.vendored})

    def __getitem__(self, name: str) -> History:
        if name not in self._histories:
            listings = self._listings(name)
            others = {index: listings[index] for index in self.private_indexes if index in listings}
            public = [file for index in listings if index not in others for file in listings[index]]
            if public and (owners := [i for i in others if not _is_copy(others[i], public)]):
                self.owners[name], listings = owners, {index: others[index] for index in owners}
            files = [file for each in listings.values() for file in each]
            namesakes = public if name in self.owners else ()
            self._histories[name] = History(name, files, self._platform, namesakes)
        return self._histories[name]

    @functools.cached_property
    def private_indexes(self) -> list[Url]:
        """Only PyPI and its mirrors have pip, whether they are the main index or an extra one."""
        indexes = self._repositories.indexes
        mirrors = self._listings("pip") if len(indexes) > 1 else {}
        return [index for index in indexes if index not in mirrors] if mirrors else []

    def _listings(self, name: str) -> dict[Url, list[IndexFile]]:
        return self._repositories.listings(name, self.vendored.get(name, PYPI))

    def has_dates(self, distribution: str) -> bool:
        """Of the index that its dependencies come from. Some mirrors date only new uploads."""
        listings = self._listings("numpy" if distribution in self.vendored else distribution)
        return any(all(file.uploaded for file in files) for files in listings.values())

    def unbuildable(self, python: Version) -> dict[str, list[Version]]:
        return {n: v for n, each in self._histories.items() if (v := each.unbuildable(python))}

    def with_failed_builds(self, conflict: ConflictError) -> ConflictError:
        """If it turns on a package that did not build, it says so, and where the output is."""
        for name in (each for each in conflict.words if each in self._histories):
            for (version, python), error in self._histories[name].failed_builds.items():
                parents = [e for e in conflict.dependencies if e.name == name][:1]
                whose = "".join(f", which {each.dependent} needs," for each in parents)
                text = f"{name}=={version}{whose} has no wheel for Python {python}"
                failure = ConflictError(f"{text}, and its build fails.")
                failure.subjects = list(dict.fromkeys([name, *conflict.subjects]))
                failure.words = list(dict.fromkeys([name, *conflict.words]))
                failure.hints = (*failure.hints, *error.hints)
                return failure
        return conflict

    def pinned(self, requirement: Requirement) -> Version | None:
        """The version that an exact pin means, if the index has it."""
        found = pin_of(requirement) and self[requirement.name].matching(requirement.specifier)
        return found[0] if found else None

    def has_file(self, requirement: Requirement, python: Version) -> bool:
        history = self[requirement.name]
        versions = reversed(history.matching(requirement.specifier))
        return any(history.file(version, python) for version in versions)

    def installs(self, requirement: Requirement, python: Version) -> bool:
        """Whether some version that it allows needs no compiler, as far as its files tell."""
        history = self[requirement.name]
        judge = history.installs if pin_of(requirement) else history.is_ready
        versions = reversed(history.matching(requirement.specifier))
        return any(judge(each, python) for each in versions)

    def locate(
        self, pins: Mapping[str, str], layers: Mapping[str, Layer], python: Version
    ) -> list[PypiPackage]:
        def locate_one(name: str) -> PypiPackage:
            file = self[name].file(Version(pins[name]), python)
            if file is None:
                where = f"Python {python} on {self._platform}"
                raise ConflictError(f"{name} {pins[name]} has no file for {where}.")
            vendor = self.vendored.get(name, PYPI)
            read = self._repositories.read_pypi
            return PypiPackage(
                name=name,
                version=pins[name],
                file=file.name,
                sha256=file.sha256 or hashlib.sha256(read(file.url, vendor)).hexdigest(),
                size=file.size,
                layer=layers[name],
                index=vendor,
            )

        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(locate_one, sorted(pins)))
