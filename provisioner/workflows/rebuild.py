"""rebuild: propose a new environment, prove it, then put it in the old one's place."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from provisioner.changes.fitting import Machine, has_same_versions
from provisioner.doctor.checks.environment import Environment
from provisioner.doctor.checks.examination import environments_at, examine
from provisioner.doctor.findings import Diagnosis
from provisioner.errors import InputError
from provisioner.install.build import build
from provisioner.lockfile import lock_file
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.prefix import registry, replacement
from provisioner.prefix.inventory import Inventory
from provisioner.prefix.layout import Prefix
from provisioner.progress import Progress
from provisioner.rebuild import unindexed
from provisioner.rebuild.project_folder import refuse_project
from provisioner.rebuild.proposal import Proposal, propose, refuse_protected
from provisioner.sources.installation import install_projects
from provisioner.store.store import Store
from provisioner.system import mutexes, win32
from provisioner.system.files import absolute
from provisioner.verification import inherited
from provisioner.verification.probe import ProbeOptions
from provisioner.verification.report import Report
from provisioner.workflows.application import apply_and_check
from provisioner.workflows.following import Locks, take_back
from provisioner.workflows.selection import Selection, read_selection
from provisioner.workflows.session import Session
from provisioner.workflows.workspace import Workspace


@dataclass(frozen=True)
class Rescue:
    diagnosis: Diagnosis  # of the old environment
    proposal: Proposal
    report: Report | None = None  # None if nothing was tried
    backup: Path | None = None  # None if the old environment is still in its place


def rebuild(
    prefix: Prefix,
    selection: Selection,
    session: Session,
    approve: Callable[[Diagnosis, Proposal], bool],
    command: str | None = None,
) -> Rescue:
    """Each proposal is carried out only if `approve` agrees to it. `command` is its last check."""
    progress = session.progress
    with _whole_and_exclusive(prefix, progress), session.open_store() as store:
        environments = environments_at(prefix)
        inventory = environments[0].inventory
        refuse_protected(prefix, store.cache.root)
        refuse_project(inventory)
        request, target = read_selection(selection, _host(inventory, selection))
        environment = Environment(inventory, load_matrix(request.framework))
        options = None if selection.is_empty else request
        first = propose(environment, options, target, store, progress)
        diagnosis = examine(environments)

        def attempt(proposal: Proposal) -> Rescue:
            if not approve(diagnosis, proposal):
                return Rescue(diagnosis, proposal)
            locks = _locks_for(proposal, selection, store, progress)
            proposal = replace(proposal, lock=locks.own)
            done = _carry_out(proposal, locks, command, store, progress)
            return Rescue(diagnosis, proposal, *done)

        outcome = attempt(first)
        if outcome.report and outcome.report.has_failed:
            second = propose(environment, options, target, store, progress, keep_dependencies=False)
            if not second.lock.builds_same_as(first.lock):
                tested = f"the set that {request.framework} was tested with"
                progress.say(f"That failed its checks. Next is {tested}.")
                return attempt(second)
        return outcome


def _host(inventory: Inventory, selection: Selection) -> Framework | None:
    """Any other comes along as a package, which only one that brings its own CUDA can."""
    wanted = [*inventory.frameworks[:1], *selection.versions]
    return next((each for each in FRAMEWORKS.values() if each in wanted), None)


def undo(prefix: Prefix, progress: Progress) -> Path:
    """Puts the backup back, and returns where the rebuilt environment is now."""
    with _whole_and_exclusive(prefix, progress):
        displaced = replacement.restore(prefix.path, progress)
        with contextlib.suppress(InputError):  # the old one may have no lock
            take_back(prefix, lock_file.read(Prefix(displaced).lock_path))
        return displaced


def _locks_for(proposal: Proposal, selection: Selection, store: Store, progress: Progress) -> Locks:
    """A rebuild for another card leaves the project's lock alone."""
    new, old = proposal.lock, proposal.inventory.lock
    workspace = Workspace.of(proposal.inventory.prefix, old) if old else None
    if old is None or new is old:
        return Locks(own=new, workspace=workspace)
    locks = Locks.of(old, workspace)
    new = replace(new, listed=old.listed)
    if selection.is_empty or not selection.without_machine.is_empty:
        return locks.becoming(new, store, progress)
    if has_same_versions(old, new) and old.user_packages == new.user_packages:
        new = replace(new, request=Machine.of(new).asking(old.request))
    return replace(locks, own=replace(new, follows=locks.own.follows))


@contextlib.contextmanager
def _whole_and_exclusive(prefix: Prefix, progress: Progress) -> Iterator[None]:
    with mutexes.exclusive_use(prefix.path, progress):
        if replacement.recover(prefix.path, progress):
            progress.say(
                f"An earlier rebuild of {prefix} was stopped; the environment is whole again."
            )
        yield


def _trial_folder(store: Store) -> "tempfile.TemporaryDirectory[str]":
    """Where paths are limited, the cache may lie too deep for TensorFlow's files."""
    places = [str(store.scratch), *([tempfile.gettempdir()] if win32.longest_path() else [])]
    return tempfile.TemporaryDirectory(dir=min(places, key=len), ignore_cleanup_errors=True)


def _carry_out(
    proposal: Proposal, locks: Locks, command: str | None, store: Store, progress: Progress
) -> tuple[Report | None, Path | None]:
    """The last report, and the backup if the new environment passed."""
    inventory, lock, path = proposal.inventory, proposal.lock, proposal.inventory.prefix.path
    already_broken: set[str] = set()
    backups: list[Path] = []

    def build_at(prefix: Prefix, old: Path) -> Prefix:
        def copy_unindexed() -> None:
            for distribution in proposal.copied:
                unindexed.copy(distribution, inventory, old, prefix, lock.plan.python)
            install_projects(prefix, proposal.built, store, progress, lock.request.code is not None)

        record: dict[str, object] = {} if old == path else {"backup": old.name}
        record |= locks.workspace.record(prefix) if record and locks.workspace else {}
        build(
            prefix,
            lock,
            store,
            progress,
            rehash=not record,
            extra_step=copy_unindexed,
            record=record,
        )
        return prefix

    @contextlib.contextmanager
    def trying() -> Iterator[Prefix]:
        with _trial_folder(store) as folder:
            yield build_at(Prefix(absolute(Path(folder, "trial"))), path)

    @contextlib.contextmanager
    def replacing() -> Iterator[Prefix]:
        registry.remember(path)
        with replacement.moved_aside(path, progress) as backup:
            yield build_at(inventory.prefix, backup)
            locks.publish()
        backups.append(backup)

    def beside_the_old(report: Report) -> Report:
        suspects = inherited.failed_packages(report) - proposal.named
        already_broken.update(inherited.broken_in(inventory.prefix, suspects, progress))
        return excused(report)

    def excused(report: Report) -> Report:
        return inherited.excusing(report, already_broken)

    verdict = apply_and_check(trying(), ProbeOptions(), progress, excuse=beside_the_old)
    if verdict.is_kept:
        progress.say("The trial passed. Replacing the environment.")
        verdict = apply_and_check(
            replacing(), ProbeOptions(command=command), progress, excuse=excused
        )
    return verdict.report, next(iter(backups), None)
