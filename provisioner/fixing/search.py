"""Tries the smallest change first, follows each that gets further, and keeps what was needed."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from provisioner.fixing.absences import absences
from provisioner.fixing.drifts import Drifts, Ladder
from provisioner.fixing.runs import Run
from provisioner.fixing.stacks import is_allowed, stacks
from provisioner.lockfile.lock import Lock
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import Amendment
from provisioner.solver.catalog import Catalog

MOST_SECONDS = 1800
_MOST_STEPS = 4  # on one package's ladder
# No version of anything mends these, once what is missing has been looked for.
_OWN_FAULTS = (
    *("FileNotFoundError", "PermissionError", "IsADirectoryError", "KeyboardInterrupt"),
    *(
        "MemoryError",
        "OutOfMemoryError",
        "ResourceExhaustedError",
        "ZeroDivisionError",
        "UnboundLocalError",
    ),
    *("IndentationError", "URLError", "ConnectionError"),
)
_OF_THE_LANGUAGE = ("SyntaxError", "NameError", "TabError")

Changes = tuple[Amendment, ...]


class Bench(Protocol):
    """The environment under trial. It is as before once `run` returns."""

    def solve(self, changes: Changes) -> Lock | None: ...
    def run(self, lock: Lock, changes: Changes) -> Run | None: ...


@dataclass(frozen=True)
class State:
    changes: Changes
    lock: Lock
    run: Run

    @property
    def settled(self) -> set[str]:
        return {e.name for change in self.changes for e in change.requirements if e.specifier}


class _BoundError(Exception):
    pass


class Search:
    def __init__(self, matrix: Matrix, catalog: Catalog, bench: Bench, tries: int) -> None:
        self._matrix, self._catalog, self._bench = matrix, catalog, bench
        self._tries, self._deadline = tries, time.monotonic() + MOST_SECONDS
        self._seen: list[State] = []
        self.furthest: State | None = None  # of those that still fail
        self.is_cut_short = False

    def cure(self, start: State, first: Sequence[Amendment] = ()) -> State | None:
        """`first` are tried before all else."""
        self._seen.append(start)
        self._original = start.lock
        try:
            found = self._explore(start, first, is_thorough=True)
        except _BoundError:
            self.is_cut_short = True
            return None
        return found and self._pruned(found)

    def _known(self, lock: Lock) -> State | None:
        return next((each for each in self._seen if each.lock.builds_same_as(lock)), None)

    def _try(self, changes: Changes) -> State | None:
        """None if there is no such lock, or it has been seen."""
        lock = self._bench.solve(changes)
        if lock is None or self._known(lock):
            return None
        if not self._tries or time.monotonic() > self._deadline:
            raise _BoundError
        self._tries -= 1
        if (run := self._bench.run(lock, changes)) is None:
            return None
        self._seen.append(State(changes, lock, run))
        return self._seen[-1]

    def _explore(
        self, state: State, first: Sequence[Amendment] = (), *, is_thorough: bool
    ) -> State | None:
        if not state.run.has_failed:
            return state
        if is_thorough and state.changes:
            self.furthest = state
        return next(filter(None, self._remedies(state, first, is_thorough)), None)

    def _remedies(
        self, state: State, first: Sequence[Amendment], is_thorough: bool
    ) -> Iterator[State | None]:
        """Each result is that of one remedy, followed as far as it leads."""
        run = state.run
        cures = [each for each in run.diagnosis.amendments if self._may(each)]
        large = [each for each in cures if each.moves_the_stack]
        for each in (*first, *(e for e in cures if e not in large), *absences(run)):
            yield self._follow(state, (each,), is_called_for=True)
        kind = run.chain[-1].kind if run.chain else ""
        is_own_line = bool(run.chain and not run.chain[-1].package)
        if kind in _OWN_FAULTS:
            return
        for each in large if is_thorough else ():
            yield self._follow(state, (each,), is_called_for=True)
        if not (kind in _OF_THE_LANGUAGE and is_own_line):
            drifts = Drifts(run, state.lock, self._catalog, state.settled)
            suspects = list(drifts.suspects())
            for ladder in suspects:
                yield self._climb(state, ladder)
            tried = {each.name for each in suspects}
            others = [e for e in drifts.bystanders() if e.name not in tried] if is_thorough else []
            yield from self._together(state, others)
        for each in stacks(run, self._matrix, state.lock) if is_thorough else ():
            yield self._follow(state, (each,), is_called_for=False) if self._may(each) else None

    def _may(self, amendment: Amendment) -> bool:
        return is_allowed(amendment, self._matrix, self._original)

    def _follow(self, state: State, more: Changes, *, is_called_for: bool) -> State | None:
        return self._onwards(state, self._try((*state.changes, *more)), is_called_for)

    def _onwards(self, state: State, after: State | None, is_called_for: bool) -> State | None:
        if after is None or not after.run.has_failed:
            return after
        if after.run.fails_like(state.run):
            return None
        lead = after.run.lead_over(state.run)
        new = {name for each in after.changes[len(state.changes) :] for name in each.names}
        called = {each.callee.name for each in after.run.boundaries}
        has_left_it = bool(new and called and called.isdisjoint(new))
        if lead > 0 or (lead == 0 and (is_called_for or has_left_it)):
            return self._explore(after, is_thorough=True)
        # An older package often fails in its turn, on what has moved on beneath it.
        if any(each.caller and each.caller.name in new for each in after.run.boundaries):
            return self._explore(after, is_thorough=False)
        return None

    def _climb(self, state: State, ladder: Ladder) -> State | None:
        for _ in range(_MOST_STEPS):
            after = self._try((*state.changes, ladder.amendment))
            if found := self._onwards(state, after, is_called_for=False):
                return found
            if after and after.run.lead_over(state.run) > 0:
                return None  # it mended this fault, and nothing mends the next
            if not ladder.narrow(was_too_far=not (after and after.run.fails_like(state.run))):
                return None
        return None

    def _together(self, state: State, ladders: Sequence[Ladder]) -> Iterator[State | None]:
        """All at once, and by halves if they do not fit or break something else."""
        if not ladders:
            return
        after = self._try((*state.changes, *(each.amendment for each in ladders)))
        yield self._onwards(state, after, is_called_for=False)
        is_settled = after and (
            after.run.fails_like(state.run) or after.run.lead_over(state.run) > 0
        )
        if not is_settled and len(ladders) > 1:
            yield from self._together(state, ladders[: len(ladders) // 2])
            yield from self._together(state, ladders[len(ladders) // 2 :])

    def _pruned(self, best: State) -> State:
        """A package that was missing is needed. Any other change has to show that it is."""
        for change in [each for each in best.changes if not _only_adds(each)]:
            rest = tuple(each for each in best.changes if each is not change)
            if time.monotonic() > self._deadline or (lock := self._bench.solve(rest)) is None:
                continue
            is_in_place = not any(each.moves_the_stack for each in best.changes)
            if is_in_place and _pins(lock, change) - _pins(self._original, change):
                continue  # the others bring it about anyway, and its reason is the true one
            known = self._known(lock)
            run = known.run if known else self._bench.run(lock, rest)
            if run and run.outcome is best.run.outcome:
                best = State(rest, lock, run)
        return best


def _pins(lock: Lock, change: Amendment) -> set[str]:
    return {each.pin for each in lock.pypi if each.name in change.names}


def _only_adds(change: Amendment) -> bool:
    wanted = (*change.requirements, *change.conda)
    return bool(wanted) and not (change.moves_the_stack or any(e.specifier for e in wanted))
