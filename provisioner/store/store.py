"""Brings each package into the cache: download, check, build if need be, unpack."""

import contextlib
import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from packaging.version import Version

from provisioner.errors import EnvforgeError
from provisioner.lockfile.lock import CondaPackage, Package, PypiPackage
from provisioner.network.repositories import Repositories
from provisioner.prefix.layout import Prefix
from provisioner.progress import Progress
from provisioner.store import conda_archive, sdists
from provisioner.store.cache import Cache
from provisioner.store.extensions import Against
from provisioner.store.programs import pinned_programs
from provisioner.store.unpacked import UnpackedPackage, open_if_intact
from provisioner.system import mutexes, processes
from provisioner.system.files import access_of, sha256_of, write_atomically
from provisioner.system.machine import host_platform, usable_cores
from provisioner.system.tasks import Tasks

DOWNLOADING = "Downloading"
_PARALLEL_DOWNLOADS = 6
_WORTH_ALL_CORES = 8 << 20


def _variant(package: PypiPackage, python: Version | None) -> str:
    """A build links to the libraries that it finds."""
    digest = hashlib.sha256(" ".join(package.built_with).encode()).hexdigest()[:8]
    return f"py{python}-{digest}" if package.built_with else f"py{python}"


def key_of(package: Package, python: Version | None = None) -> str:
    """A wheel is unpacked for one Python."""
    key = f"{package.name}-{package.sha256[:20]}"
    return key if isinstance(package, CondaPackage) else f"{key}-{_variant(package, python)}"


def key_of_originals(wheel: PypiPackage) -> str:
    """The same wheel may also be installed whole."""
    return f"originals-{wheel.name}-{wheel.sha256[:20]}"


class Store:
    def __init__(
        self, cache: Cache, repositories: Repositories, scratch: Path, *, dry_run: bool = False
    ) -> None:
        self.cache = cache
        self.dry_run = dry_run  # then no project's build is run
        self.repositories = repositories
        self.scratch = scratch
        self.cores = threading.Semaphore(usable_cores())
        self._connections = threading.Semaphore(_PARALLEL_DOWNLOADS)

    @cached_property
    def new_file(self) -> os.stat_result:
        """What a file that this process unpacks is like."""
        (self.scratch / "new-file").touch()
        return (self.scratch / "new-file").stat()

    def _for_this_umask(self, key: str) -> str:
        """Hard links share their mode and group, so each kind of access has its own entry."""
        mode, group = access_of(self.new_file)
        return f"{key}-{mode:o}" if group is None else f"{key}-{mode:o}-{group}"

    def find(self, key: str, *, rehash: bool = False) -> UnpackedPackage | None:
        return open_if_intact(self.cache.store / self._for_this_umask(key), rehash=rehash)

    def needs_download(self, package: Package, python: Version) -> bool:
        is_built = isinstance(package, PypiPackage) and self.built_wheel(package, python)
        return not is_built and not self.cache.has_archive(package)

    def archive(self, package: Package, progress: Progress) -> Path:
        advance = partial(progress.advance, DOWNLOADING)

        def download(path: Path) -> None:
            with self._connections:
                if isinstance(package, CondaPackage):
                    channel, subdir = package.channel, package.subdir
                    self.repositories.download_conda(channel, subdir, path, package.sha256, advance)
                else:
                    name, index = package.name, package.index
                    self.repositories.download_pypi(name, path, package.sha256, advance, index)

        return self.cache.archive(package, download)

    def archives(self, packages: Sequence[Package], progress: Progress) -> dict[Package, Path]:
        if wanted := [each for each in packages if not self.cache.has_archive(each)]:
            progress.start(DOWNLOADING, sum(package.size for package in wanted))
        with Tasks(self.repositories.stop) as tasks:
            started = {each: tasks.start(self.archive, each, progress) for each in packages}
            paths = {package: tasks.wait(future) for package, future in started.items()}
        progress.finish(DOWNLOADING)
        return paths

    def _built_folder(self, sdist: PypiPackage, python: Version) -> Path:
        return self.cache.built / f"{sdist.sha256}-{_variant(sdist, python)}-{host_platform()}"

    def built_wheel(self, package: PypiPackage, python: Version) -> Path | None:
        if not package.is_sdist:
            return None
        folder = self._built_folder(package, python)
        recorded = folder / "sha256"
        digest = recorded.read_text(errors="replace") if recorded.is_file() else None
        return next((each for each in folder.glob("*.whl") if sha256_of(each) == digest), None)

    def keep_built(self, sdist: PypiPackage, python: Version, make: Callable[[Path], Path]) -> Path:
        """The sdist's wheel. If there is none yet, `make` puts it in the given folder."""
        folder = self._built_folder(sdist, python)
        with mutexes.held(self.cache.root / "locks" / folder.name):
            if wheel := self.built_wheel(sdist, python):
                return wheel
            wheel = make(folder)
            write_atomically(folder / "sha256", sha256_of(wheel))
            return wheel

    def wheel(
        self,
        package: PypiPackage,
        python: Version,
        interpreter: Callable[[], Path],
        progress: Progress,
        seconds: float = sdists.LONGEST_BUILD,
    ) -> Path:
        def make(folder: Path) -> Path:
            sdist, program = self.archive(package, progress), interpreter()
            with self.cores:
                against = Against.among(package.built_with)
                build = sdists.Build(sdist, program, python, self.repositories, seconds, against)
                return build.wheel(folder)

        if package.is_sdist:
            return self.keep_built(package, python, make)
        return self.archive(package, progress)

    def lbzip2_for(
        self, package: CondaPackage, progress: Progress, *, may_download: bool
    ) -> Path | None:
        """None leaves the package to the standard library, which uses one core."""
        lbzip2 = pinned_programs()["lbzip2"]
        is_wanted = package.file.endswith(".bz2") and package.size > _WORTH_ALL_CORES
        in_reach = may_download or self.cache.has_archive(lbzip2)
        if not (is_wanted and in_reach and lbzip2.subdir == str(host_platform())):
            return None
        with contextlib.suppress(EnvforgeError, OSError):
            entry = self.add_conda(lbzip2, self.archive(lbzip2, progress))
            program = entry.tree / "bin" / "lbzip2"
            if processes.run([program, "--version"], timeout=30).exit_code == 0:
                return program
        return None

    def add_conda(
        self, package: CondaPackage, archive: Path, lbzip2: Path | None = None
    ) -> UnpackedPackage:
        key, stop = self._for_this_umask(key_of(package)), self.repositories.stop
        unpack = partial(conda_archive.unpack, archive, stop=stop, lbzip2=lbzip2)
        return self.cache.fill(key, self.scratch, unpack)

    def add_wheel(
        self, package: PypiPackage, wheel: Path, python: Version, prefix: Prefix
    ) -> UnpackedPackage:
        """`prefix` lends its interpreter."""
        from provisioner.store import wheel_archive

        key, stop = self._for_this_umask(key_of(package, python)), self.repositories.stop
        unpack = partial(wheel_archive.unpack, wheel, python=python, prefix=prefix, stop=stop)
        return self.cache.fill(key, self.scratch, unpack)

    def add_originals(self, package: PypiPackage, wheel: Path) -> UnpackedPackage:
        from provisioner.store import wheel_archive

        key = self._for_this_umask(key_of_originals(package))
        unpack = partial(wheel_archive.unpack_originals, package.name, wheel)
        return self.cache.fill(key, self.scratch, unpack)
