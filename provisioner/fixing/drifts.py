"""Other versions of the packages in a traceback: those of their caller's day, then by bisection."""

import contextlib
import datetime
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.doctor.boundaries import Boundary
from provisioner.doctor.logs.tracebacks import Frame
from provisioner.errors import EnvforgeError
from provisioner.fixing.runs import Run
from provisioner.lockfile.lock import Layer, Lock
from provisioner.model.amendment import Amendment
from provisioner.model.constraint import Strength
from provisioner.prefix.inventory import Distribution
from provisioner.readers.folder.git import ask_git
from provisioner.readers.folder.scripts import SIZE_LIMITS, Script, read_script
from provisioner.readers.folder.walk import text_if_readable
from provisioner.readers.lists.scanner import TooSlowError
from provisioner.requirements import named
from provisioner.solver.catalog import Catalog
from provisioner.solver.problem import BUILD_TOOLS

_MOST_SUSPECTS = 3
_MOST_BYSTANDERS = 8
# With no date to go by. Most packages warn for a year or two before they remove a name.
_A_WHILE = datetime.timedelta(days=730)


@dataclass
class Ladder:
    """One package's versions, from the installed one outwards. `step` is the one to try."""

    name: str
    versions: list[Version]
    step: int
    reason: str

    @property
    def amendment(self) -> Amendment:
        pin = named(self.name, f"=={self.versions[self.step]}")
        return Amendment(requirements=(pin,), reason=self.reason)

    def narrow(self, *, was_too_far: bool) -> bool:
        """False if nothing is left."""
        nearer, further = self.versions[: self.step], self.versions[self.step + 1 :]
        # A name that is gone fails just as it did before it came.
        self.versions = nearer if was_too_far else further or nearer
        self.step = len(self.versions) // 2
        self.reason = "the run fails with the version that was there"
        return bool(self.versions)


def script_of(frame: Frame) -> Script | None:
    with contextlib.suppress(TooSlowError):
        if text := text_if_readable(Path(frame.path), SIZE_LIMITS[".py"]):
            return read_script(PurePosixPath("script.py"), text)
    return None


def written_on(frame: Frame) -> datetime.date | None:
    """By git's history, if the line stands as it was committed."""
    path = Path(frame.path).absolute()
    blame = ["blame", "--porcelain", "--no-textconv", "-w", f"-L{frame.line},+1", "HEAD", "--"]
    with contextlib.suppress(EnvforgeError):
        said = ask_git(path.parent, *blame, path.name) if frame.line and path.is_file() else None
        found = re.search(r"(?m)^author-time (\d{1,10})$", said or "")
        if said and found and frame.source in said.rpartition("\n\t")[2]:
            return datetime.datetime.fromtimestamp(int(found[1]), datetime.UTC).date()
    return None


def day_of_code(run: Run, lock: Lock) -> datetime.date | None:
    """A line that fails was written for the packages of its day."""
    period, days = lock.request.period, map(written_on, run.own_frames[-1:])
    known = filter(None, (*days, period.day if period else None))
    # A line of this year may only have been moved, or copied from older work.
    return next((each for each in known if datetime.date.today() - each > _A_WHILE / 2), None)


class Drifts:
    """`settled` are the packages that an earlier step has changed."""

    def __init__(self, run: Run, lock: Lock, catalog: Catalog, settled: Collection[str]) -> None:
        self._run, self._lock, self._catalog = run, lock, catalog
        stack = (each.name for each in lock.pypi if each.layer is Layer.CUDA)
        projects = (each.name for each in lock.projects)
        own = (lock.plan.distribution, *lock.plan.framework.built_alike)  # these move together
        self._fixed = {*own, *BUILD_TOOLS, *stack, *projects, *settled}
        self._day = day_of_code(run, lock)

    def suspects(self) -> Iterator[Ladder]:
        seen = set[str]()
        for boundary in self._run.boundaries:
            for ladder in self._at(boundary):
                if ladder.name not in seen and len(seen) < _MOST_SUSPECTS:
                    seen.add(ladder.name)
                    yield ladder

    def bystanders(self) -> list[Ladder]:
        """What the failing files import. An error that names nothing may be about any of those."""
        run = self._run
        assert run.owners
        scripts = filter(None, map(script_of, reversed(run.own_frames)))
        modules = (name.partition(".")[0] for each in scripts for name in sorted(each.scan.modules))
        imported = dict.fromkeys(filter(None, map(run.owners.of_module, modules)))
        ladders = (self._ladder(each, self._day, "the code") for each in imported)
        return list(filter(None, ladders))[:_MOST_BYSTANDERS]

    def _at(self, boundary: Boundary) -> Iterator[Ladder]:
        caller, callee = boundary.caller, boundary.callee
        if caller is None or caller.direct_url:
            found = self._ladder(callee, self._day, "the code")
        elif found := self._ladder(
            callee, self._released(caller), f"{caller.name} {caller.version}"
        ):
            yield found
            return
        else:  # what is called cannot move, so the caller has to
            found = self._ladder(
                caller, self._released(callee, 120), f"{callee.name} {callee.version}"
            )
        yield from filter(None, [found])

    def _released(self, one: Distribution, later: int = 0) -> datetime.date | None:
        day = self._catalog[one.name].released(one.version) if one.version else None
        return day and day + datetime.timedelta(later)

    def _ladder(self, one: Distribution, day: datetime.date | None, whose: str) -> Ladder | None:
        if one.name in self._fixed or one.version is None or one.direct_url:
            return None
        history, lock, installed = self._catalog[one.name], self._lock, one.version
        typed = (e.requirement for e in lock.request.constraints if e.strength is Strength.TYPED)
        allowed = SpecifierSet()
        for each in (*typed, *lock.runtime.constraints):
            allowed &= each.specifier if each.name == one.name else SpecifierSet()
        ready = (e for e in history.matching(allowed) if history.is_ready(e, lock.plan.python))
        timely = [each for each in ready if not history.is_later(each, lock.request.as_of)]

        def newest_on(when: datetime.date | None) -> Version | None:
            known = [each for each in timely if when and not history.is_later(each, when)]
            return (known or timely[:1])[-1] if when and timely else None

        aim, reason = newest_on(day), f"{whose} is of {day:%B %Y}" if day else ""
        if aim is None or aim.release[:2] == installed.release[:2]:
            own = history.released(installed)
            aim, reason = newest_on(own and own - _A_WHILE), "the run fails with a later one"
        if aim is None or aim == installed:
            aim, reason = max(timely, default=installed), "the run fails with an earlier one"
        if aim == installed:
            return None
        # The last patch of each series stands for it.
        series = {each.release[:2]: each for each in timely} | {aim.release[:2]: aim}
        steps = sorted(series.values())
        cut = bisect_right(steps, installed)
        steps = steps[cut:] if aim > installed else [e for e in steps[:cut][::-1] if e != installed]
        return Ladder(one.name, steps, steps.index(aim), reason)
