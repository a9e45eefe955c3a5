"""Walks the ranking until the user's packages fit: Python, patch, release, date, then pins."""

import contextlib
import datetime
import functools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.lockfile import shipped
from provisioner.lockfile.lock import Layer, Lock
from provisioner.model.amendment import Amendable, Amendment, RefusalError
from provisioner.model.plan import Change, Note, NoteKind
from provisioner.progress import Progress
from provisioner.requirements import applies, by_name, named
from provisioner.resolver.candidate import Candidate
from provisioner.resolver.ranking import Ranking
from provisioner.resolver.resolution import Resolution
from provisioner.resolver.rules import clashes
from provisioner.solver.conflict import ConflictError
from provisioner.solver.guests import solve_with_guests
from provisioner.solver.one_cuda import solve_with_one_cuda, with_cuda_of
from provisioner.solver.period import period_of_newest_pin
from provisioner.solver.precedent import Precedent
from provisioner.solver.services import Services
from provisioner.solver.solver import Solver
from provisioner.solver.user_packages import Give
from provisioner.store.store import Store

MOST_TRIES = 24
MOST_SECONDS = 100  # after which no other release or Python is begun
_FOR_A_WAY_OUT = 80  # of those seconds
_YEAR = datetime.timedelta(days=365)


class Search:
    def __init__(
        self, resolution: Resolution, store: Store, progress: Progress, precedent: Precedent
    ) -> None:
        self._resolution, self._store, self._progress = resolution, store, progress
        self._precedent = precedent
        self._matrix, self._wanted = resolution.ranking.matrix, resolution.wanted
        self._as_of = resolution.request.as_of
        self._services = Services(resolution, store, progress)
        self._catalog = self._services.catalog
        self._wishes = (*self._wanted.required, *self._wanted.preferred)
        self._unready = functools.cache(self._find_unready)
        self._impossible = functools.cache(self._find_impossible)
        self._tries, self._deadline, self._is_cut_short = 0, time.monotonic() + MOST_SECONDS, False

    def run(self) -> Lock:
        self._catalog.fetch([self._resolution.plan.distribution, *(w.name for w in self._wishes)])
        if not all(self._catalog[each.name].matching(each.specifier) for each in self._wishes):
            self._store.repositories.blame_dead_index()
        start = self._solver(self.start())
        try:
            return self._solve(start, start.period)
        except ConflictError as conflict:
            if conflict.is_about_absence:
                self._store.repositories.blame_dead_index()
            lock = None
            if not self._impossible(start.resolution.plan.python):
                lock = (
                    self._another_stack(start, self._best[1:], conflict)
                    or self._a_later_day(start, conflict)
                    or self._other_pins(start)
                    or (self._giving(start, Give.IMPORTS) if self._wanted.vital else None)
                )
            others = () if self._precedent.is_held else self._ranking.others()
            if lock := lock or self._another_stack(start, self._suited(others), conflict):
                return lock
            raise self._refusal(start, conflict) from None

    def rests_on_dates(self, lock: Lock) -> bool:
        """Whether no later upload could change it, as one would that met a pin."""
        packages = (each for each in lock.pypi if each.layer is Layer.USER)
        is_met = all(self._catalog[each.name].matching(each.specifier) for each in self._wishes)
        is_ready = is_met and not any(note.kind is NoteKind.UNAVAILABLE for note in lock.notes)
        is_ready = is_ready and not self._services.slow_builds  # one of those may yet fail
        return is_ready and all(self._catalog[each.name].is_dated for each in packages)

    def _solver(self, resolution: Resolution) -> Solver:
        plan, earlier = resolution.plan, self._precedent.lock
        is_same = earlier and (self._precedent.is_held or earlier.plan.identity == plan.identity)
        base = earlier if is_same else shipped.find_near(plan)
        near = base and with_cuda_of(resolution, base)
        return Solver(resolution, self._services, replace(self._precedent, lock=near))

    def _solve(self, solver: Solver, day: datetime.date | None, give: Give = Give.NOTHING) -> Lock:
        def solve(attempt: Resolution) -> Lock:
            if attempt is solver.resolution:
                return solver.solve_until(day, give)
            other = self._solver(attempt)
            return other.solve_until(day if day != solver.period else other.period, give)

        return solve_with_guests(solver.resolution, lambda each: solve_with_one_cuda(each, solve))

    def _solve_anew(self, resolution: Resolution) -> Lock:
        solver = self._solver(resolution)
        return self._solve(solver, solver.period)

    def _find_unready(self, python: Version) -> list[Requirement]:
        """Those that would move or need a compiler on this Python."""
        wanted, platform = self._resolution.wanted_on(python), self._resolution.plan.platform
        wishes = (e for e in (*wanted.required, *wanted.preferred) if applies(e, platform, python))
        return [each for each in wishes if not self._catalog.installs(each, python)]

    def _find_impossible(self, python: Version) -> list[Requirement]:
        """Those that are needed, and cannot be had on this Python."""
        catalog, wanted = self._catalog, self._resolution.wanted_on(python)

        def can_be_had(each: Requirement) -> bool:
            is_absent = not catalog[each.name].matching(each.specifier)
            may_move = each.name in wanted.movable or (is_absent and each.name not in wanted.typed)
            return catalog.has_file(by_name(each) if may_move else each, python)

        required = (each for each in self._unready(python) if each in wanted.required)
        return [each for each in required if each.name in wanted.needed and not can_be_had(each)]

    @functools.cached_property
    def _ranking(self) -> Ranking:
        """The index dates more pins than the resolver could."""
        ranking = self._resolution.ranking
        period = period_of_newest_pin(self._resolution, self._catalog)
        if period is None or ranking.wants_newest:
            return ranking
        return Ranking(self._matrix, ranking.request, ranking.target, period=period)

    def _suited(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Those that suit the index's file lists best."""
        build = self._resolution.candidate.release.build  # whose index the catalog reads
        fitting = [
            e for e in candidates if e.release.build == build and not self._ranking.clashes(e)
        ]

        def cost(candidate: Candidate) -> tuple[int, int]:
            misfits = [*self._unready(candidate.python), *clashes(self._wishes, candidate)]
            return len(self._impossible(candidate.python)), len(misfits)

        costs = list(map(cost, fitting))
        return [each for each, own in zip(fitting, costs, strict=True) if own == min(costs)]

    @functools.cached_property
    def _best(self) -> list[Candidate]:
        free = self._ranking.favoured() if self._wishes and not self._precedent.is_held else ()
        return self._suited(free) or [self._resolution.candidate]

    def start(self) -> Resolution:
        """The first to try, judged from the index's file lists alone."""
        old, candidate = self._resolution.candidate, self._best[0]
        if (old.patch, old.python) == (candidate.patch, candidate.python):
            return self._resolution
        for_python = f"it is the nearest that suits {candidate.patch.version} and your pins"
        left = self._unready(candidate.python)
        # A recorded package is wished for twice, and its pin comes last.
        if cured := [*{w.name: w for w in self._unready(old.python) if w not in left}.values()]:
            more = f" and {len(cured) - 1} more have" if cured[1:] else " has"
            for_python = f"{cured[0]}{more} no wheel for Python {old.python}"
        for_release, period = for_python, self._ranking.period
        is_other = candidate.release.version != old.release.version
        if is_other and period and self._ranking.ideal.version != old.release.version:
            for_release = f"the list dates from {period.day:%B %Y}, going by {period.basis}"
        elif is_other and (clashing := clashes(self._wishes, old)):
            wish, limit = clashing[0]
            for_release = f"{old.release.version} needs {limit}, and you ask for {wish}"
        return self._resolution.moved_to(candidate, for_python, for_release)

    def _another_stack(
        self, start: Solver, candidates: Sequence[Candidate], conflict: ConflictError
    ) -> Lock | None:
        cause, first = conflict.cause(), start.resolution
        groups: dict[tuple[Version, Version], list[Candidate]] = {}
        for candidate in (each for each in candidates if not self._impossible(each.python)):
            groups.setdefault((candidate.release.version, candidate.python), []).append(candidate)
        # Another Python helps only if the conflict turns on it, or it has other patches.
        refuted = set() if conflict.turns_on_python else {first.plan.version}
        for (release, python), whole in groups.items():
            by_patch = {e.patch.version: e for e in whole if e.patch.version not in refuted}
            if not by_patch:
                continue
            # A build that failed slowly would do so again, and leave no time to find a way out.
            reserve = _FOR_A_WAY_OUT if self._catalog.unbuildable(first.plan.python) else 0
            if self._tries == MOST_TRIES or time.monotonic() > self._deadline - reserve:
                self._is_cut_short = True
                break
            self._tries += 1
            self._progress.say(f"Trying {self._matrix.framework} {release} with Python {python}.")
            try:
                newest = first.moved_to(next(iter(by_patch.values())), cause, cause)
                candidate = by_patch[start.newest_fitting(newest, list(by_patch))]
                return self._solve_anew(first.moved_to(candidate, cause, cause))
            except ConflictError as again:
                refuted |= set() if again.turns_on_python else by_patch.keys()
            except Amendable:  # such as a release whose CUDA the channel lacks
                refuted |= by_patch.keys()
        return None

    def _a_later_day(self, start: Solver, conflict: ConflictError) -> Lock | None:
        period = start.period
        if period is None or self._as_of:
            return None
        self._progress.say(f"Trying packages from after {period}.")
        try:
            lock = self._solve(start, None)
        except ConflictError:
            return None
        after = None
        for day in (e for e in (period + _YEAR, period + 2 * _YEAR) if e < datetime.date.today()):
            with contextlib.suppress(ConflictError):
                lock, after = self._solve(start, day), str(day)
                break
        change = Change("as_of", conflict.cause(), str(period), after)
        text = f"The packages of {period} do not fit, so later ones are taken: {change.reason}."
        return replace(lock, notes=(Note(NoteKind.WARNING, text, changes=(change,)), *lock.notes))

    def _other_pins(self, start: Solver) -> Lock | None:
        self._progress.say("Trying other versions of your packages.")
        return self._giving(start, Give.PINS) if self._wanted.movable else None

    def _giving(self, start: Solver, give: Give) -> Lock | None:
        for day in dict.fromkeys([start.period, self._as_of]):
            with contextlib.suppress(ConflictError):
                return self._solve(start, day, give)
        return None

    def _refusal(self, start: Solver, conflict: ConflictError) -> Exception:
        code, message, hints = conflict.code, conflict.message, list(conflict.hints)
        unknown = {each.name for each in self._wishes if not self._catalog[each.name].versions}
        if absent := unknown & self._wanted.needed:
            lines = (each.cited for each in self._wanted.constraints if each.name in absent)
            code, message = "package-unavailable", f"No index has {', '.join(lines)}."
            hints = ["check the spelling, or name the index that has it in PIP_EXTRA_INDEX_URL"]
        if self._is_cut_short:
            option = self._matrix.framework.option
            hints.append(f"the search stopped at its limit; {option} or --python narrows it")
        return RefusalError(code, message, islice(self._ways_out(start), 1), hints)

    def _ways_out(self, start: Solver) -> Iterator[Amendment]:
        """Each has been solved, so it is known to work."""
        if self._as_of:
            with contextlib.suppress(ConflictError):
                today = Amendment(as_of=datetime.date.today())
                self._solve_anew(start.resolution.amended(today))
                yield today
        if lock := self._giving(start, Give.ANYTHING):
            yield _amendment_for(start.resolution, lock)


def _amendment_for(resolution: Resolution, lock: Lock) -> Amendment:
    wanted = resolution.wanted
    moved = {each.name: each.after for note in lock.notes for each in note.changes if each.after}
    pins = [by_name(each) for each in wanted.required if each.name in moved]
    for each in pins:
        each.specifier = named(each.name, f"=={moved[each.name]}").specifier
    return Amendment(
        framework=lock.plan.framework,
        version=str(lock.plan.version) if pins else None,
        python=str(lock.plan.python) if pins else None,
        requirements=tuple(pins),
        conda=tuple(by_name(each) for each in wanted.conda if each.name in moved),
        without=frozenset(lock.absent & wanted.needed),
    )
