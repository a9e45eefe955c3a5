"""Holds a second framework in a lock to the card, and the other packages to its caps."""

from dataclasses import replace

from provisioner.lockfile.lock import Lock
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.plan import Note, NoteKind
from provisioner.requirements import Rule
from provisioner.resolver import guests
from provisioner.resolver.resolution import Resolution
from provisioner.solver.conflict import ConflictError
from provisioner.solver.one_cuda import Solve, limited


def solve_with_guests(resolution: Resolution, solve: Solve) -> Lock:
    lock, host, target = solve(resolution), resolution.candidate, resolution.ranking.target
    for guest in guests.guests_among((each.name for each in lock.pypi), host):
        release = _release_in(lock, guest)
        if release and (obstacle := guests.obstacle_to(release, host, target)):
            if resolution.request.allow_unsupported:
                continue
            resolution = limited(resolution, [guests.limit_on(guest, host, target)])
            try:
                lock = solve(resolution)
            except ConflictError as conflict:
                conflict.message += f"\n{obstacle.summary} {obstacle.cause}"
                raise
            release = _release_in(lock, guest)
        if release is None:
            continue
        versions = {each.name: each.version for each in lock.pypi}
        if any(
            not e.specifier.contains(versions[e.name], True)
            for e in release.caps
            if e.name in versions
        ):
            pin = Rule(f"{guest.framework.module}=={versions[guest.framework.module]}")
            try:
                lock = solve(limited(resolution, [pin, *release.caps]))
            except ConflictError as conflict:
                text = f"{guest.framework} {release.version} may fail here: {conflict.cause()}."
                lock = replace(lock, notes=(*lock.notes, Note(NoteKind.WARNING, text)))
        repairs = release.repairs_on(lock.plan.platform)
        lock = replace(
            lock, runtime=replace(lock.runtime, repairs=(*lock.runtime.repairs, *repairs))
        )
    return lock


def _release_in(lock: Lock, guest: Matrix) -> Release | None:
    found = (each.version for each in lock.pypi if each.name == guest.framework.module)
    return next(map(guest.release_of, found), None)
