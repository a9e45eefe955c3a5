"""Rewrites matrices/api_names/ from the wheels on the package index.

python -m tools.api_names FOLDER [PACKAGE ...]

FOLDER keeps the sources that were fetched, about 2.5 GB, for the next run.
"""

import datetime
import email
import gc
import sys
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.frameworks.api_names import PACKAGES
from provisioner.matrix.files import load_matrix
from provisioner.matrix.releases import Release
from provisioner.network.repositories import Repositories
from provisioner.solver.catalog import Catalog
from provisioner.system.locations import cache_root, read_data
from provisioner.system.platforms import LINUX_64
from tools.api_names.compiled import compiled_names
from tools.api_names.site import Site
from tools.api_names.sources import fetch_sources
from tools.api_names.table import write

_PARTS = ("keras", "tensorboard", "tensorflow-estimator")  # TensorFlow offers their names too
_OF_PYTORCH = ("torch", "torchvision")  # both tables go by the releases of torch
_GRACE = datetime.timedelta(days=30)  # as for the shipped locks
_PYTHONS = [Version(f"3.{minor}") for minor in range(20, 3, -1)] + [Version("2.7")]
_KERAS_PATCHES = SpecifierSet(">=2,<2.4")  # these added and removed names in patch releases

Releases = Iterator[tuple[Version, list[zipfile.ZipFile]]]


class Sources:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._catalog = Catalog(Repositories(cache_root()), LINUX_64)

    def _fetch(self, distribution: str, version: Version) -> zipfile.ZipFile | None:
        files = (self._catalog[distribution].file(version, python) for python in _PYTHONS)
        file = next((each for each in files if each and each.size), None)
        return fetch_sources(file, self._folder) if file else None

    def _parts(self, release: Release, wheel: zipfile.ZipFile) -> Iterator[zipfile.ZipFile | None]:
        """Each is taken in the last version of the release's own time."""
        path = next(name for name in wheel.namelist() if name.endswith("/METADATA"))
        lines = email.message_from_bytes(wheel.read(path)).get_all("Requires-Dist", [])
        named = {canonicalize_name(each.name): each.specifier for each in map(Requirement, lines)}
        if release.version.major > 1:
            named.setdefault(canonicalize_name("tensorboard"), SpecifierSet())  # optional from 2.21
        for name in filter(_PARTS.__contains__, named):
            history = self._catalog[name]
            versions = [each for each in history.matching(named[name]) if not each.is_prerelease]
            until = release.last_patch.date + _GRACE
            timely = [each for each in versions if (history.released(each) or until) <= until]
            yield self._fetch(name, timely[-1] if timely else versions[0])

    def of_tensorflow(self) -> Releases:
        for release in load_matrix().releases:
            wheel = self._fetch("tensorflow", release.last_patch.version)
            assert wheel, release.version
            yield release.version, [wheel, *filter(None, self._parts(release, wheel))]

    def _by_torch_release(self, package: str) -> Iterator[tuple[str, zipfile.ZipFile]]:
        """The last patch of torch itself, or of the companion that goes with it."""
        for row in read_data("pytorch/releases")["release"]:
            wanted = map(Requirement, [f"torch=={row['version']}.*", *row["companions"]])
            (specifier,) = (each.specifier for each in wanted if each.name == package)
            wheel = self._fetch(package, self._catalog[package].matching(specifier)[-1])
            assert wheel, row["version"]
            yield row["version"], wheel

    def _pytorch_sites(self, package: str) -> Iterator[tuple[Version, Site]]:
        wheels = dict(self._by_torch_release(package))
        compiled = compiled_names(wheels) if package == "torch" else {}
        for release, wheel in wheels.items():
            yield Version(release), Site([wheel], compiled.get(release))

    def sites(self, package: str) -> Iterator[tuple[Version, Site]]:
        if package in _OF_PYTORCH:
            return self._pytorch_sites(package)
        releases = self.of_tensorflow() if package == "tensorflow" else self.of(package)
        return ((version, Site(archives)) for version, archives in releases)

    def of(self, package: str) -> Releases:
        distribution = canonicalize_name(package)
        last: dict[tuple[int, ...], Version] = {}
        for version in self._catalog[distribution].matching(SpecifierSet()):
            is_distinct = package == "keras" and version in _KERAS_PATCHES
            last[version.release[: 3 if is_distinct else 2]] = version
        for version in last.values():
            if archive := self._fetch(distribution, version):
                yield version, [archive]


def main(folder: Path, packages: list[str]) -> None:
    warnings.simplefilter("ignore")  # old sources have escapes that today's parser warns of
    gc.disable()  # it would walk the syntax trees again and again
    folder.mkdir(parents=True, exist_ok=True)
    sources = Sources(folder)
    for package in packages or PACKAGES:
        graphs = {}
        for version, site in sources.sites(package):
            graph = site.graph(package)
            if graph[0].children:  # else the release only reserved the name
                graphs[str(version)] = graph
            print(package, version, sum(len(node.children) for node in graph), "names", flush=True)
            gc.collect()
        write(
            package, graphs, "The sources in its files on PyPI, read by `python -m tools.api_names`"
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
