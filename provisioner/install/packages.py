"""Puts a lock's packages into a prefix, overlapping downloads, unpacking and linking."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from provisioner.install import links, sharing
from provisioner.lockfile.lock import CondaPackage, Layer, Lock, Package, PypiPackage
from provisioner.prefix.construction import Construction
from provisioner.prefix.layout import Prefix
from provisioner.progress import INSTALLING, SILENT, Progress
from provisioner.store.extensions import Against
from provisioner.store.store import DOWNLOADING, Store, key_of, key_of_originals
from provisioner.store.unpacked import UnpackedPackage
from provisioner.system.glibc import release_free_memory, share_one_heap
from provisioner.system.machine import usable_cores
from provisioner.system.tasks import Tasks

_LARGE = 100 << 20


class Installation:
    def __init__(
        self,
        store: Store,
        prefix: Prefix,
        python: Version,
        conda: Sequence[CondaPackage],
        pypi: Sequence[PypiPackage] = (),
        *,
        originals: Sequence[PypiPackage] = (),
        rehash: bool = False,
        home: Prefix | None = None,
    ) -> None:
        """With a `home`, the files are only prepared in `prefix`, and will be moved there."""
        self._home = home or prefix
        self._python_at = prefix if any(each.name == "python" for each in conda) else self._home
        self._linked: list[UnpackedPackage] = []
        self._store, self._prefix, self._python = store, prefix, python
        self._conda, self._pypi, self._originals = conda, pypi, originals
        packages: list[Package] = [*conda, *pypi]
        self.stored = {each: store.find(key_of(each, python), rehash=rehash) for each in packages}
        self.stored |= {e: store.find(key_of_originals(e), rehash=rehash) for e in originals}
        self.missing = [package for package in self.stored if self.stored[package] is None]
        self.downloads = [each for each in self.missing if store.needs_download(each, python)]
        # bzip2 is several times the work of all else, so other large files leave it the link.
        self._slowest = [e for e in self.downloads if e.size > _LARGE and e.file.endswith(".bz2")]
        self._early_downloads: dict[Package, Future[Path]] = {}
        # Beside it, more builds at once would end no sooner, and each takes 70 MB.
        self._builds = threading.Semaphore(max(1, usable_cores() // (2 if self._slowest else 1)))

    @staticmethod
    def of(lock: Lock, store: Store, prefix: Prefix, *, rehash: bool = False) -> "Installation":
        python, originals = lock.plan.python, lock.runtime.originals
        return Installation(
            store, prefix, python, lock.conda, lock.pypi, originals=originals, rehash=rehash
        )

    def begin(self) -> links.LinkTarget:
        """Marks the prefix as unfinished, and finds out how files can get there."""
        store, prefix = self._store, self._prefix
        may_hard_link = sharing.may_hard_link()
        construction = Construction(prefix.path)
        way = sharing.choose(
            store.scratch, store.new_file, prefix.path, construction.new_file, may_hard_link
        )
        return links.LinkTarget(
            prefix=prefix,
            python=self._python,
            construction=construction,
            sharing=way,
            home=self._home,
        )

    def run(self, progress: Progress, target: links.LinkTarget | None = None) -> None:
        """Fetches and links everything. A scratch prefix needs no `target` from `begin`."""
        target = target or replace(self.begin(), is_scratch=True)
        if target.sharing is sharing.Sharing.HARD_LINK:
            target.construction.note_hard_links()
        if self.downloads:
            progress.start(DOWNLOADING, sum(package.size for package in self.downloads))
        progress.start(INSTALLING, sum(package.size for package in self.stored))
        if self.missing:
            share_one_heap()
        with Tasks(self._store.repositories.stop) as tasks:
            python_is_linked: Future[None] = tasks.promise()

            def interpreter() -> Path:
                tasks.wait(python_is_linked)
                return self._python_at.interpreter

            for each in self._slowest:
                self._early_downloads[each] = tasks.start(self._store.archive, each, progress)
            # These are compiled against the framework, so they wait for all else.
            late = [each for each in self._pypi if Against.among(each.built_with)]
            ready: dict[Package, Future[UnpackedPackage]] = {}
            # Python first, since the wheels wait for it; then the longest jobs.
            for each in sorted(self.stored, key=lambda p: (p.layer is not Layer.PYTHON, -p.size)):
                if entry := self.stored[each]:
                    ready[each] = Future()
                    ready[each].set_result(entry)
                    progress.advance(INSTALLING, each.size)
                elif each not in late:
                    ready[each] = tasks.start(self._fetch, each, tasks, interpreter, progress)

            def link_conda(packages: Sequence[CondaPackage]) -> None:
                trees = {package: tasks.wait(ready[package]) for package in packages}
                links.link_conda(target, trees, self._store)

            def link_all_conda() -> None:
                early = [package for package in self._conda if package.layer is not Layer.CUDA]
                wheels_wait = any(isinstance(package, PypiPackage) for package in self.missing)
                link_conda(early if wheels_wait else self._conda)
                python_is_linked.set_result(None)
                if wheels_wait and len(early) < len(self._conda):
                    link_conda(self._conda)

            conda_done = tasks.start(link_all_conda)
            if any(package.layer is Layer.USER for package in self._conda):
                tasks.wait(conda_done)  # they may hold Python files, and the wheels must win
            for wheel in (*(e for e in self._pypi if e not in late), *self._originals, *late):
                if wheel not in ready:
                    progress.say(f"Compiling {wheel.pin}, which may take many minutes.")
                    ready[wheel] = tasks.start(self._fetch, wheel, tasks, interpreter, progress)
                self._linked.append(tasks.wait(ready[wheel]))
                links.link_wheel(target, self._linked[-1])
            tasks.wait(conda_done)
        progress.finish(DOWNLOADING)
        progress.finish(INSTALLING)

    def holds(self, distribution: str) -> bool:
        return any(each.name == distribution for each in self._pypi)

    def wheel_paths(self) -> set[str]:
        """What the wheels put into the prefix, once `run` has ended."""
        return {file[0] for entry in self._linked for file in entry.files}

    def _download(self, package: Package, tasks: Tasks, progress: Progress) -> Path:
        if package in self._early_downloads:
            return tasks.wait(self._early_downloads[package])
        if package.size > _LARGE and package in self.downloads:
            for each in self._early_downloads.values():
                tasks.wait(each)
        return self._store.archive(package, progress)

    def _fetch(
        self, package: Package, tasks: Tasks, interpreter: Callable[[], Path], progress: Progress
    ) -> UnpackedPackage:
        store = self._store
        # A large package decides the total time, so it never queues behind small ones.
        turn = threading.Semaphore() if package.size > _LARGE else store.cores
        if isinstance(package, PypiPackage) and package.is_sdist:
            with self._builds:
                archive = store.wheel(package, self._python, interpreter, progress)
        else:
            archive = self._download(package, tasks, progress)
        if isinstance(package, CondaPackage):
            # A build that needs no network must not wait on one for lbzip2.
            lbzip2 = store.lbzip2_for(package, progress, may_download=package in self.downloads)
            with turn:
                entry = store.add_conda(package, archive, lbzip2)
        elif package in self._originals:
            with turn:
                entry = store.add_originals(package, archive)
        else:
            interpreter()
            with turn:
                entry = store.add_wheel(package, archive, self._python, self._python_at)
        release_free_memory()
        progress.advance(INSTALLING, package.size)
        return entry


def temporary_python(
    store: Store, folder: Path, python: Version, packages: Sequence[CondaPackage]
) -> Path:
    """A bare Python inside a scratch folder, for running old setup.py files."""
    prefix = Prefix(folder / "python")
    Installation(store, prefix, python, packages).run(SILENT)
    return prefix.interpreter
