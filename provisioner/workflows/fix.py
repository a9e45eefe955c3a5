"""fix: runs a command under one lock after another, and keeps the first that serves."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from provisioner.changes import difference
from provisioner.changes.application import applied, bring_up_to_date
from provisioner.changes.provenance import with_irreplaceable
from provisioner.doctor.findings import Diagnosis
from provisioner.errors import EnvforgeError, NothingFitsError
from provisioner.fixing import lessons
from provisioner.fixing.runs import Outcome, Run, run_command
from provisioner.fixing.search import Changes, Search, State
from provisioner.lockfile.glibc import require_glibc
from provisioner.lockfile.lock import Lock
from provisioner.matrix.files import load_matrix
from provisioner.model.amendment import Amendment
from provisioner.model.plan import Change
from provisioner.prefix.inventory import take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.transaction import Transaction
from provisioner.progress import SILENT
from provisioner.solver.catalog import Catalog
from provisioner.store.store import Store
from provisioner.workflows.change import locks_of, opened
from provisioner.workflows.selection import Selection, find_target
from provisioner.workflows.session import Session
from provisioner.workflows.workspace import stale_lock

_PUT_BACK = Amendment(reason="it was changed by hand")
_UNBUILDABLE = ("build-failed", "project-failed", "wrong-platform")


@dataclass(frozen=True)
class Attempt:
    changes: Sequence[Change]
    outcome: Outcome
    error: str | None


@dataclass(frozen=True, kw_only=True)
class FixOptions:
    command: Sequence[str]
    tries: int
    patience: float
    confirm: Callable[[], None]
    announce: Callable[[Attempt], None]


@dataclass(frozen=True, kw_only=True)
class Fix:
    outcome: Outcome
    lock: Lock
    attempts: Sequence[Attempt]
    kept: Sequence[Change] = ()
    furthest: Attempt | None = None  # where it was not cured, and a change got further
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    is_cut_short: bool = False


class _Bench:
    def __init__(self, prefix: Prefix, lock: Lock, store: Store, options: FixOptions) -> None:
        self._prefix, self._old, self._store, self._options = prefix, lock, store, options
        self._matrix, self.attempts = load_matrix(lock.plan.framework), list[Attempt]()
        here = find_target(self._matrix, Selection(cpu=not lock.plan.cuda))
        self._target = replace(here, gpus=tuple(dict.fromkeys([*lock.gpus, *here.gpus])))
        inventory = take_inventory(prefix)
        found = {each: str(inventory.version_of(each.name) or "none") for each in lock.pypi}
        self.by_hand = {
            each: version
            for each, version in found.items()
            if version == "none" or Version(version) != Version(each.version)
        }

    def solve(self, changes: Changes) -> Lock | None:
        path, wanted = self._prefix.path, [each for each in changes if each is not _PUT_BACK]
        try:
            lock = lessons.lock_with(
                self._matrix, self._old, wanted, self._target, path, self._store
            )
        except EnvforgeError as error:
            is_absent = error.code == "not-on-server" and any(e.version for e in changes)
            if not (isinstance(error, NothingFitsError) or is_absent):
                raise
            self._note_refusal(changes, error)
            return None
        return lock if _PUT_BACK in changes else self._as_installed(lock)

    def _note_refusal(self, changes: Changes, error: EnvforgeError) -> None:
        """The chooser offers a variant without knowing whether its index is within reach."""
        plan = self._old.plan
        for each in changes[-1:] if plan.framework.index else ():
            if each.version and each.version != plan.minor:
                move = Change(plan.framework.module, each.reason, str(plan.version), each.version)
                attempt = Attempt([move], Outcome.UNFIXED, error.message.partition("\n")[0])
                if attempt.error not in [earlier.error for earlier in self.attempts]:
                    self._note(attempt)

    def _as_installed(self, lock: Lock) -> Lock:
        """What was changed by hand has no hash, so it differs from the lock's own."""
        pypi = (replace(each, sha256="") if each in self.by_hand else each for each in lock.pypi)
        return replace(lock, pypi=tuple(pypi))

    def whole(self, lock: Lock) -> Lock:
        own = {each.name: each for each in self.by_hand}
        return replace(lock, pypi=tuple(e if e.sha256 else own[e.name] for e in lock.pypi))

    def effects(self, lock: Lock, changes: Changes) -> list[Change]:
        found = [e for each in changes for e in lessons.effects(self._old, lock, each)]
        for package, version in self.by_hand.items() if _PUT_BACK in changes else ():
            found.append(Change(package.name, _PUT_BACK.reason, version, package.version))
        return list({each.name: each for each in found}.values())

    @contextlib.contextmanager
    def holding(self, lock: Lock) -> Iterator[Transaction]:
        """Taken back unless the block commits, and after a kill too."""
        inventory = take_inventory(self._prefix)
        needed = difference.between(inventory, self._as_installed(self._old), lock)
        needed = with_irreplaceable(inventory, needed, self._store.repositories)
        whole = self.whole(lock)
        require_glibc(whole)
        with applied(inventory, whole, needed, self._store, SILENT) as transaction:
            yield transaction

    def run(self, lock: Lock, changes: Changes) -> Run | None:
        options, effects = self._options, self.effects(lock, changes)
        try:
            with self.holding(lock) if changes else contextlib.nullcontext():
                run = run_command(options.command, self._prefix, options.patience)
        except EnvforgeError as error:
            if error.code not in _UNBUILDABLE:
                raise
            self._note(Attempt(effects, Outcome.UNFIXED, error.message.partition("\n")[0]))
            return None
        self._note(Attempt(effects, run.outcome, run.error))
        return run

    def _note(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self._options.announce(attempt)


def fix(prefix: Prefix, options: FixOptions, session: Session) -> Fix:
    with opened(prefix, session) as (inventory, store):
        locks = locks_of(inventory)
        if locks.is_behind and locks.own.follows:
            message = "The project's lock has changed since this environment was last synced."
            raise stale_lock(message, "run `envforge sync` first")
        old = locks.own
        options.confirm()
        bring_up_to_date(inventory)
        bench = _Bench(prefix, old, store, options)
        lock = bench.solve(())
        run = lock and bench.run(lock, ())
        assert lock and run
        if not run.has_failed:
            return Fix(outcome=run.outcome, lock=old, attempts=bench.attempts)
        catalog = Catalog(store.repositories, old.plan.platform)
        search = Search(load_matrix(old.plan.framework), catalog, bench, options.tries)
        if cured := search.cure(State((), lock, run), [_PUT_BACK] if bench.by_hand else []):
            locks = locks.becoming(bench.whole(cured.lock), store, session.progress)
            with bench.holding(replace(cured.lock, follows=locks.own.follows)) as transaction:
                locks.publish(prefix)
                transaction.commit()
            kept = bench.effects(cured.lock, cured.changes)
            return Fix(
                outcome=cured.run.outcome, lock=cured.lock, attempts=bench.attempts, kept=kept
            )
    last, furthest = search.furthest, None
    if last:
        furthest = Attempt(bench.effects(last.lock, last.changes), run.outcome, last.run.error)
    return Fix(
        outcome=Outcome.UNFIXED,
        lock=old,
        attempts=bench.attempts,
        furthest=furthest,
        diagnosis=(last.run if last else run).diagnosis,
        is_cut_short=search.is_cut_short,
    )
