"""What the solves of one search share, so that nothing is fetched or said twice."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from provisioner.errors import EnvforgeError
from provisioner.lockfile.lock import CondaPackage
from provisioner.progress import SILENT, Progress
from provisioner.resolver.resolution import Resolution
from provisioner.solver.catalog import Catalog
from provisioner.solver.conda import CondaSolver
from provisioner.solver.sdist import Sdist
from provisioner.store.store import Store

MOST_SECONDS = 170


class Services:
    def __init__(self, resolution: Resolution, store: Store, progress: Progress = SILENT) -> None:
        build = resolution.ranking.matrix.vendors.get(resolution.plan.route.build)
        self.store, self._progress = store, progress
        self.catalog = Catalog(store.repositories, resolution.plan.platform, build)
        self.conda = CondaSolver(store.repositories, store.cache.root, self.new_folder())
        self._said: set[str] = set()
        self.is_index_slow = False
        self.known_wheels: set[tuple[str, str]] = set()  # pins whose file lists need no reading
        self.sdists: dict[str, Sdist] = {}  # by sha256
        self.slow_builds: set[str] = set()  # likewise
        self.interpreters: dict[tuple[CondaPackage, ...], Path] = {}
        self._deadline = time.monotonic() + MOST_SECONDS

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.store.scratch))

    def say(self, text: str) -> None:
        """Once, however many attempts meet the same thing."""
        if text not in self._said:
            self._said.add(text)
            self._progress.say(text)

    @contextlib.contextmanager
    def downloading(self) -> Iterator[None]:
        """A slow link does not count against the search."""
        deadline, start = self._deadline, time.monotonic()
        yield
        self._deadline = max(self._deadline, deadline + time.monotonic() - start)

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) > 0:
            return left
        raise EnvforgeError(
            "solve-failed",
            f"The search stopped at its limit of {MOST_SECONDS} seconds.",
            [
                "run it again, and it goes on from what is now in the cache",
                "a release, --python or --as-of narrows it, as does a pin of the last package",
            ],
        )
