"""An environment under examination, with what the checks need to know about it."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement

from provisioner.doctor.advice import cure_facts, general_facts
from provisioner.doctor.findings import Confidence, Finding, make_finding
from provisioner.doctor.setting import Cure, Setting
from provisioner.frameworks.tensorflow import bridges
from provisioner.frameworks.tensorflow.eras import PLACEHOLDER_FROM
from provisioner.matrix.releases import CPU, Build, Matrix, Origin, Release
from provisioner.model.route import USUAL, Route
from provisioner.prefix.inventory import Distribution, Inventory, venv_settings
from provisioner.requirements import applies
from provisioner.system.quoting import quote


def _vendor_build(found: Distribution, matrix: Matrix) -> Build | None:
    """Only the very version that the matrix describes."""
    known = {(e.packages[0], e.release.last_patch.version): e for e in matrix.builds.values()}
    return known.get((found.name, found.version)) if found.version else None


def _builds(inventory: Inventory, matrix: Matrix) -> list[Distribution]:
    """The distributions that hold a release's files, the one that counts first."""
    names = matrix.distributions_from(Origin.OFFICIAL, Origin.PLATFORM, Origin.PORT)
    found = [
        each
        for each in inventory.distributions
        if (each.name in names or _vendor_build(each, matrix))
        and each.version
        and not (each.name == "tensorflow-gpu" and each.version >= PLACEHOLDER_FROM)
    ]
    # An official wheel and the platform's wheel that it requires are one build.
    official = {e.version for e in found if matrix.distributions[e.name] is Origin.OFFICIAL}
    distinct = [
        each
        for each in found
        if matrix.distributions[each.name] is not Origin.PLATFORM or each.version not in official
    ]
    # Someone who installed the GPU build meant to use it.
    return sorted(distinct, key=lambda e: (e.name == "tensorflow-gpu", e.version), reverse=True)


class Environment:
    def __init__(self, inventory: Inventory, matrix: Matrix) -> None:
        self.inventory, self.matrix = inventory, matrix
        self.prefix = inventory.prefix
        self.builds = _builds(inventory, matrix)
        self.installed = self.builds[0] if self.builds else None
        self.version = self.installed.version if self.installed else None
        self.release: Release | None = matrix.release_of(self.version) if self.version else None
        self.label = f"{self.installed.name} {self.version}" if self.installed else ""
        self.title = f"{matrix.framework} {self.version}"
        lock = inventory.lock
        # Beside the framework of a lock, another is one of the user's packages.
        self.is_guest = lock is not None and lock.plan.framework is not matrix.framework
        self.route = lock.plan.route.only_bridge if lock and not self.is_guest else USUAL
        if self.release and self.route.bridge:
            keras = inventory.version_of("keras")
            is_old = bool(self.route.tf1 and keras and keras in bridges.OLD_KERAS.specifier)
            self.release = bridges.bridged(matrix, self.release, old_keras=is_old)
        if self.installed and (build := _vendor_build(self.installed, matrix)):
            self.release, self.route = build.release, Route(build=build.name)

    @property
    def variant(self) -> str | None:
        local = self.version.local if self.version else None
        return local if local in self.matrix.vendors else None

    def build_of(self, found: Distribution) -> Release | None:
        """For a framework that brings its CUDA, or what is built with it. None for conda's."""
        release, conda = self.release, self.inventory.conda.keys()
        names = self.matrix.distributions if found is self.installed else [found.name]
        # PyTorch's own conda packages name no installer.
        is_conda_s = (found.installer or "conda") == "conda" and not conda.isdisjoint(names)
        if not (release and found.version) or is_conda_s:
            return None
        if found.version.local:
            return self.matrix.build_of(release, found.version.local)
        is_for_gpu = self.prefix.platform in release.gpu_platforms
        return release if is_for_gpu else self.matrix.build_of(release, CPU)

    @property
    def is_cpu_build(self) -> bool:
        """Of a framework that brings its CUDA."""
        if not (self.installed and self.release and self.release.is_bundled):
            return False
        records = filter(None, map(self.inventory.conda.get, self.matrix.distributions))
        build = self.build_of(self.installed)
        return build.build == CPU if build else any(CPU in each.build for each in records)

    @property
    def is_cuda_wheel(self) -> bool:
        """conda's own builds use other CUDA versions than the matrix describes."""
        return bool(
            self.installed
            and self.release
            and self.installed.name in (self.release.gpu_distribution, "tensorflow-gpu")
            and self.prefix.platform in self.release.gpu_platforms
            and self.inventory.conda.keys().isdisjoint(self.matrix.distributions)
        )

    @property
    def has_hook(self) -> bool:
        site = self.inventory.site_packages
        return site is not None and (site / "envforge.pth").exists()

    @cached_property
    def library_folders(self) -> list[Path]:
        site = self.inventory.site_packages
        pattern = f"nvidia/*/{self.prefix.platform.wheel_library_folder}"
        wheels = sorted(site.glob(pattern)) if site else []
        outside = self.inventory.lock.runtime.cuda_folders if self.inventory.lock else ()
        return [*map(Path, outside), *wheels, self.prefix.libraries]

    def own_library(self, name: str) -> Path | None:
        return next((each / name for each in self.library_folders if (each / name).exists()), None)

    @property
    def _pip(self) -> str:
        if "uv" in venv_settings(self.prefix) and not self.inventory.find("pip"):
            if self.prefix.platform.is_windows:  # its shells set no variable for one command
                return f"envforge run {quote(self.prefix)} -- uv pip"
            return f"VIRTUAL_ENV={quote(self.prefix)} uv pip"
        return f"{self.prefix.python_command} -m pip"

    @cached_property
    def setting(self) -> Setting:
        inventory, installed = self.inventory, self.installed
        # conda's builds patch the declared ranges.
        requires = installed.requires if installed and installed.installer != "conda" else ()
        replaced = self.release.replaced if self.release else ()
        requires = tuple(each for each in requires if each.name not in replaced)
        platform = self.prefix.platform
        return Setting(
            releases=(self.release,) if self.release else (),
            python=inventory.python,
            platform=platform,
            prefix=None if self.prefix.is_conda_base else quote(self.prefix),
            pip=self._pip,
            distribution=installed.name if installed else None,
            variant=self.variant,
            packages={each.name: each.version for each in inventory.distributions if each.version},
            declared=tuple(each for each in requires if applies(each, platform, inventory.python)),
            is_locked=inventory.lock is not None,
            route=self.route,
            inventory=inventory,
        )

    @cached_property
    def facts(self) -> dict[str, str]:
        return general_facts(self.matrix, self.setting)

    def facts_to_match(self, name: str) -> dict[str, str]:
        """For bringing a package to the version that suits this release."""
        cure = Cure(needs=Requirement(name), facts={"package": name})
        return cure_facts(self.matrix, self.setting, cure)

    def finding(
        self,
        code: str,
        summary: str,
        evidence: Iterable[str],
        confidence: Confidence = "certain",
        /,
        **facts: str,
    ) -> Finding:
        return make_finding(code, confidence, summary, evidence, {**self.facts, **facts})
