"""Gets a plan its lock, without solving where a tested or a remembered one answers."""

import contextlib
import datetime
from dataclasses import replace

from provisioner.errors import EnvforgeError
from provisioner.lockfile import lock_file, shipped
from provisioner.lockfile.lock import CHANNEL, Lock
from provisioner.model.amendment import Amendable
from provisioner.model.plan import Note, NoteKind
from provisioner.progress import Progress
from provisioner.resolver.recognition import recognise
from provisioner.resolver.resolution import Resolution
from provisioner.solver.memo import Memo
from provisioner.solver.precedent import NO_PRECEDENT, Precedent
from provisioner.store.store import Store
from provisioner.system.machine import lacks_compiler

_SOLVING = "Solving"


def lock_for(
    resolution: Resolution, store: Store, progress: Progress, precedent: Precedent = NO_PRECEDENT
) -> Lock:
    """It may be for a later candidate."""
    plan, request, wanted = resolution.plan, resolution.request, resolution.wanted
    if not request.is_build_typed and (error := _out_of_reach(resolution, store)):
        return _from_pypi(resolution, error, store, progress, precedent)
    is_plain = not (wanted.required or wanted.preferred or wanted.conda or request.as_of)
    is_free = not (precedent.is_held or precedent.versions)
    if is_plain and request.memory_growth and is_free and (tested := shipped.find(plan)):
        return replace(tested, request=request, plan=plan)
    is_common = precedent == NO_PRECEDENT and not request.sources
    memo = _memo_for(resolution, store) if is_common else None
    if memo and isinstance(text := memo.recall(), str):
        with contextlib.suppress(EnvforgeError):
            if known := recognise(resolution, lock_file.loads(text)):
                return known
    from provisioner.solver.search import Search  # it brings requests, which is slow to import

    progress.start(_SOLVING)
    search = Search(resolution, store, progress, precedent)
    lock = search.run()
    progress.finish(_SOLVING)
    for index in store.repositories.dead_indexes:
        progress.say(f"warning: The extra index {index} does not answer, so it was not used.")
    # An index gains nothing that is dated in the past, so the same question has the same answer.
    is_past = lock.as_of is not None and lock.as_of < datetime.date.today()
    if memo and is_past and search.rests_on_dates(lock) and not store.repositories.dead_indexes:
        memo.keep(lock_file.dumps(lock))
    return lock


def _out_of_reach(resolution: Resolution, store: Store) -> EnvforgeError | None:
    plan = resolution.plan
    try:
        if resolution.candidate.release.is_variant:
            store.repositories.require_project(plan.distribution, plan.route.build)
    except EnvforgeError as error:
        return error
    return None


def _from_pypi(
    resolution: Resolution,
    error: EnvforgeError,
    store: Store,
    progress: Progress,
    precedent: Precedent,
) -> Lock:
    """For want of a variant. A release that was asked for does not move."""
    plan = resolution.plan
    lack = f"{plan.title} needs its build {plan.route.build} here, whose index is out of reach"
    try:
        other = resolution.from_pypi()
    except Amendable as refusal:
        refusal.message = f"{lack}: {error.message}\nOn PyPI: {refusal.message}"
        refusal.hints = error.hints[:1]
        raise
    lock, text = lock_for(other, store, progress, precedent), f"{lack}, so it comes from PyPI."
    if other.plan.version != plan.version:
        text = f"{lack}. {other.plan.version} is the nearest release whose wheel on PyPI fits."
    elif not plan.cuda:
        text = f"The index of {plan.framework}'s CPU build is out of reach, so it comes from PyPI."
    return replace(lock, notes=(Note(NoteKind.WARNING, text), *lock.notes))


def _memo_for(resolution: Resolution, store: Store) -> Memo:
    repositories, wanted = store.repositories, resolution.wanted
    servers = [*repositories.indexes, repositories.conda.channel_url(CHANNEL)]
    return Memo(
        store.cache.root,
        "locks",
        (resolution.ranking.target, resolution.plan, resolution.rules, wanted.constraints),
        (resolution.request.as_of, resolution.request.period, resolution.ranking.versions),
        [sorted(each) for each in (wanted.typed, wanted.movable, wanted.needed)],
        [url and url.reveal() for url in servers],
        (repositories.pypi.find_links, repositories.pypi.no_index),
        lacks_compiler(),
    )
