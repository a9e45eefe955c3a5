"""Finds out what an sdist needs and whether it builds, before the large downloads."""

import functools
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.errors import EnvforgeError, NothingFitsError
from provisioner.frameworks.extensions import extensions_of
from provisioner.install.packages import temporary_python
from provisioner.lockfile.lock import CHANNEL, Layer, PypiPackage
from provisioner.matrix.files import load_matrix
from provisioner.matrix.releases import OFFICIAL
from provisioner.model.plan import Note, NoteKind, Plan
from provisioner.progress import SILENT
from provisioner.requirements import conda_spec
from provisioner.resolver.packages import has_compilers
from provisioner.solver import loose_metadata
from provisioner.solver.conda_packages import Packages
from provisioner.solver.loose_metadata import Needs
from provisioner.solver.sdist import Sdist, read_sdist
from provisioner.solver.services import Services
from provisioner.store.extensions import Against
from provisioner.store.sdists import SlowBuildError
from provisioner.system.locations import read_data
from provisioner.system.machine import host_platform, lacks_compiler
from provisioner.system.platforms import Platform, System

# Builds that fail do so early. One that is still going by then is left to the installation.
_TRIAL_SECONDS = 25


class Builder:
    """`python` are the conda packages of the plan's bare Python, solved from `python_specs`."""

    def __init__(
        self, services: Services, plan: Plan, python: Packages, python_specs: Sequence[str]
    ) -> None:
        self._services, self._catalog, self._store = services, services.catalog, services.store
        self._plan, self._python, self._python_specs = plan, python, python_specs
        self._is_for_here = plan.platform == host_platform()
        self._guard = threading.Lock()

    def needs(self, name: str, version: Version, python: Version) -> Needs | None:
        """From its archive, or else its build. None if that fails, which the catalog remembers."""
        for row in read_data("sdists")["metadata"]:
            if row["name"] == name and str(version) in row["versions"]:
                return Needs(tuple(row["requires"]), ())
        if self._catalog[name].file(version, python) is None:
            return None
        [package] = self._catalog.locate({name: str(version)}, {name: Layer.USER}, python)
        if not package.is_sdist:
            return _needs_in(self._archive(package))
        if needs := self._sdist(package).needs:
            return needs
        if self._against(package):
            return Needs((), ())  # its setup.py imports the framework, so the checks find out
        conda, [package], _ = self.equip(host_platform(), self._host_python, [package])
        try:
            wheel = self._build(package, conda)
        except SlowBuildError:
            return Needs((), ())  # the checks find out
        return _needs_in(wheel) if wheel else None

    def equip(
        self, platform: Platform, conda: Packages, pypi: Sequence[PypiPackage]
    ) -> tuple[Packages, list[PypiPackage], list[Note]]:
        """Adds to `conda` what the sdists are built with, and tells each of those what it got."""
        equipped, notes = [], []
        for package in pypi:
            specs = self._tools(package)
            for name, wanted in specs.items():
                need = f"{package.pin} has no wheel, and its build needs {name}"
                try:
                    if name not in {each.name for each in conda}:
                        conda = self._services.conda.extend(platform, conda, wanted, Layer.USER)
                    notes.append(Note(NoteKind.REASON, f"{need}, which is added from {CHANNEL}."))
                except NothingFitsError:
                    notes.append(Note(NoteKind.WARNING, f"{need}, and {CHANNEL} has none."))
            names = specs.keys() - {"gcc"}
            used = (f"{each.name}={each.version}" for each in conda if each.name in names)
            against = self._against(package)
            entries = against.entries if against else ()
            equipped.append(replace(package, built_with=(*used, *entries)))
        return conda, equipped, notes

    def _against(self, package: PypiPackage) -> Against | None:
        """With no card planned, it is compiled for all that the framework was."""
        plan = self._plan
        known = extensions_of(plan.framework).get(package.name)
        if not (known and package.is_sdist and package.version in SpecifierSet(known.versions)):
            return None
        cards = {each.compute_capability for each in plan.gpus if each.compute_capability}
        matrix = load_matrix(plan.framework)
        if plan.cuda and not cards and (release := matrix.release_of(plan.version)):
            release = matrix.build_of(release, plan.route.build) or release
            cards = set(release.kernels[0].sass)
        build = "" if plan.route.build == OFFICIAL else f"+{plan.route.build}"
        capabilities = tuple(map(str, sorted(cards))) if plan.cuda else ()
        return Against(plan.framework.module, f"{plan.version}{build}", capabilities)

    def _tools(self, package: PypiPackage) -> dict[str, list[str]]:
        """The specs that bring each."""
        data, is_linux = read_data("sdists"), self._plan.platform.system is System.LINUX
        if not (is_linux and package.is_sdist and package.layer is Layer.USER):
            return {}
        sdist, compilers = self._sdist(package), {}
        if sdist.is_compiled and lacks_compiler() and package.name not in data["optional_c"]:
            compilers["gcc"] = [conda_spec(Requirement(e)) for e in data["compilers"]["linux"]]
        return {**compilers, **{name: [name] for name in sdist.conda}}

    def tools_of(self, pypi: Iterable[PypiPackage]) -> list[str]:
        return [spec for each in pypi for specs in self._tools(each).values() for spec in specs]

    def all_build(self, conda: Packages, pypi: Iterable[PypiPackage]) -> bool:
        """As far as this machine can tell. The wheels stay in the cache for the installation."""
        sdists = [each for each in pypi if each.is_sdist and each.layer is Layer.USER]
        sdists = [each for each in sdists if not self._against(each)]  # which is not here yet

        def builds(package: PypiPackage) -> bool:
            is_plain = not (package.built_with or self._sdist(package).is_compiled)
            needs_more = package.built_with or has_compilers(each.name for each in conda)
            tools = tuple(e for e in conda if e.layer is not Layer.CUDA) if needs_more else ()
            try:
                return bool(self._build(package, tools if not is_plain else ()))
            except SlowBuildError:
                return True

        untried = [each for each in sdists if each.sha256 not in self._services.slow_builds]
        with ThreadPoolExecutor(4) as pool:
            return all(list(pool.map(builds, untried if self._is_for_here else ())))

    def _archive(self, package: PypiPackage) -> Path:
        with self._services.downloading():
            return self._store.archive(package, SILENT)

    def _sdist(self, package: PypiPackage) -> Sdist:
        known = self._services.sdists
        if package.sha256 not in known:
            with self._archive(package).open("rb") as archive:
                known[package.sha256] = read_sdist(archive)
        return known[package.sha256]

    @functools.cached_property
    def _host_python(self) -> Packages:
        if self._is_for_here:
            return self._python
        return self._services.conda.solve(host_platform(), self._python_specs, Layer.PYTHON)

    def _build(self, package: PypiPackage, conda: Packages) -> Path | None:
        services, python = self._services, self._plan.python
        # What a later swig generates is known to fit only once it has been compiled.
        is_generated = any(each.startswith("swig=") for each in package.built_with)
        seconds = min(_TRIAL_SECONDS * (4 if is_generated else 1), services.seconds_left() * 0.6)

        def interpreter() -> Path:
            services.say(f"Building {package.pin}, which has no wheel.")
            packages = conda or self._host_python
            with self._guard, services.downloading():
                if packages not in services.interpreters:
                    made = temporary_python(self._store, services.new_folder(), python, packages)
                    services.interpreters[packages] = made
            return services.interpreters[packages]

        try:
            return self._store.wheel(package, python, interpreter, SILENT, seconds)
        except SlowBuildError:
            services.slow_builds.add(package.sha256)
            raise
        except EnvforgeError as error:
            if error.code != "build-failed":
                raise
            services.say(f"{package.pin} does not build, so other versions are tried.")
            self._catalog[package.name].refute(Version(package.version), python, error)
            return None


def _needs_in(wheel: Path) -> Needs | None:
    with wheel.open("rb") as archive:
        return loose_metadata.needs_of(archive)
