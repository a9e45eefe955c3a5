"""Fits a lock to another machine: the same versions, on the CUDA and the build that it needs."""

import contextlib
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from provisioner.changes import relisting
from provisioner.changes.settled import (
    as_settled,
    on_release_of,
    on_stack_of,
    plan_with_packages_of,
    with_needs,
    with_packages_of,
)
from provisioner.errors import NothingFitsError
from provisioner.install.build import lost_libraries
from provisioner.lockfile.glibc import required_glibc
from provisioner.lockfile.lock import Layer, Lock
from provisioner.matrix.releases import OFFICIAL, Matrix
from provisioner.model.plan import Change, Note, NoteKind
from provisioner.model.request import COMPILERS, Request, Target, driver_is_at_least
from provisioner.progress import Progress
from provisioner.resolver.resolution import Resolution, resolve
from provisioner.solver import locks
from provisioner.solver.conda_packages import needed_by
from provisioner.solver.precedent import Precedent
from provisioner.store.store import Store
from provisioner.system import glibc

_CAUSE = "this machine cannot use the lock's"


@dataclass(frozen=True)
class Machine:
    options: Request  # of which only --cpu, --build, --cuda-from and the like count
    target: Target

    @staticmethod
    def of(lock: Lock) -> "Machine":
        options = replace(lock.request, cpu=not lock.plan.cuda, route=lock.plan.route)
        return Machine(options, Target(platform=lock.plan.platform, gpus=lock.gpus))

    def can_install(self, lock: Lock) -> bool:
        needed, platform = required_glibc(lock), self.target.platform
        is_too_old = needed and needed.minor > glibc.target_minor(platform)
        return lock.plan.platform == platform and not is_too_old

    def is_served_by(self, lock: Lock) -> bool:
        """With no GPU in sight and nothing asked for, any stack does that loads."""
        options, target, plan = self.options, self.target, lock.plan
        driver, floor = target.driver_version, plan.minimum_driver
        return (
            self.can_install(lock)
            and not lost_libraries(lock)
            and not (options.cpu and plan.cuda)
            and {*target.gpus} <= {*lock.gpus}
            and (driver is None or floor is None or driver_is_at_least(driver, floor))
            and options.route.cuda in (None, plan.route.cuda)
            and not (options.is_build_typed and options.route.build != plan.route.build)
            and options.memory_growth >= lock.request.memory_growth
        )

    def asking(self, request: Request) -> Request:
        own, route = self.options, self.options.route
        return replace(
            request,
            cpu=own.cpu,
            allow_unsupported=own.allow_unsupported,
            is_build_typed=own.is_build_typed,
            memory_growth=own.memory_growth and request.memory_growth,
            route=replace(request.route, build=route.build, cuda=route.cuda),
        )


def _versions(lock: Lock) -> dict[str, str]:
    plan = lock.plan
    own = {e.name: e.version for e in lock.pypi if not lock.is_for_the_machine(e)}
    bridge = f"--{plan.route.bridge}" if plan.route.bridge else "none"
    return {
        plan.framework.module: str(plan.version),
        "python": str(plan.python),
        "route": bridge,
        **own,
    }


def has_same_release(one: Lock, other: Lock) -> bool:
    def release(lock: Lock) -> tuple[object, ...]:
        plan = lock.plan
        return plan.framework, plan.version, plan.python, plan.platform, plan.route.bridge

    return release(one) == release(other)


def has_same_versions(one: Lock, other: Lock) -> bool:
    ours, theirs = _versions(one), _versions(other)
    return has_same_release(one, other) and all(ours[n] == theirs[n] for n in ours.keys() & theirs)


@dataclass(frozen=True)
class Fitter:
    matrix: Matrix
    store: Store
    progress: Progress
    read: Callable[[Lock], Request] | None = None  # the project, without which no release moves

    def for_machine(self, source: Lock, machine: Machine) -> Lock:
        is_idle = not (machine.target.gpus or machine.options.route.cuda)
        if is_idle and machine.options.route.build == OFFICIAL:
            is_useless = source.runtime.needs_driver or lost_libraries(source)
            cpu = machine.options.cpu or bool(is_useless) or not source.plan.cuda
            machine = replace(machine, options=replace(machine.options, cpu=cpu))
        if machine.is_served_by(source):
            return source
        request = machine.asking(on_release_of(source, self._settled(source)))
        try:
            resolution = resolve(self.matrix, request, machine.target)
        except NothingFitsError:
            if self.read is None:
                raise
            return self._moved(source, machine)
        route = replace(resolution.plan.route, written_for=source.plan.route.written_for)
        plan = plan_with_packages_of(source.plan, replace(resolution.plan, route=route))
        own = replace(source, request=machine.asking(source.request), plan=plan)
        if not machine.can_install(source):
            return self._moved(source, machine)
        is_as_asked = own.request.memory_growth == source.request.memory_growth
        if plan.identity == source.plan.identity and is_as_asked:
            return own
        precedent = Precedent(lock=_without_stack(source), is_held=True)
        solved = locks.lock_for(resolution, self.store, self.progress, precedent)
        runtime = replace(solved.runtime, originals=source.runtime.originals).on(route)
        plan = plan_with_packages_of(source.plan, replace(solved.plan, route=route))
        return _told(source, with_packages_of(solved, replace(own, plan=plan, runtime=runtime)))

    def onto(self, source: Lock, like: Lock) -> Lock:
        """For the machine of `like`, whose CUDA stays if its release does."""
        machine = Machine.of(like)
        if not (has_same_release(source, like) and machine.can_install(source)):
            return self.for_machine(source, machine)
        own = replace(
            source,
            request=machine.asking(source.request),
            plan=plan_with_packages_of(source.plan, like.plan),
        )
        if source.plan.identity == like.plan.identity:
            is_as_asked = own.request.memory_growth == source.request.memory_growth
            return own if is_as_asked else replace(own, runtime=like.runtime)
        bare = _without_stack(source)
        conda = {e.name: e for e in (*filter(like.is_for_the_machine, like.conda), *bare.conda)}
        own = replace(
            own,
            conda=tuple(conda.values()),
            pypi=(*filter(like.is_for_the_machine, like.pypi), *bare.pypi),
            runtime=replace(like.runtime, originals=source.runtime.originals),
        )
        alike = {*source.plan.framework.built_alike}
        names = ({each.name for each in lock.pypi} & alike for lock in (source, like))
        if own.builds_same_as(like) and operator.eq(*names):
            return own
        resolution = on_stack_of(self.matrix, own, machine.asking(self._settled(source)))
        precedent = Precedent(lock=own, is_held=True)
        solved = locks.lock_for(resolution, self.store, self.progress, precedent)
        return _told(source, with_packages_of(solved, own))

    def _settled(self, source: Lock) -> Request:
        """The compilers are asked for anew, since nvcc goes with the CUDA."""
        request = as_settled(self.matrix, source, source.request)
        kept = tuple(each for each in request.constraints if each.origin != COMPILERS)
        request = replace(request, constraints=kept, compilers=kept != request.constraints)
        return with_needs(self.matrix, request, source.projects)

    def _moved(self, source: Lock, machine: Machine) -> Lock:
        resolution = self._nearest(source, machine)
        precedent = relisting.versions_for(resolution, source)
        precedent = precedent if machine.can_install(source) else replace(precedent, lock=None)
        lock = relisting.solve_near(source, resolution, precedent, self.store, self.progress)
        return _told(source, replace(lock, listed=source.listed))

    def _nearest(self, source: Lock, machine: Machine) -> Resolution:
        """The lock's own release; or the one that the project would get here with no lock."""
        request = relisting.reread(source, self.read(source)) if self.read else source.request
        request = machine.asking(relisting.without_lessons_on_the_stack(self.matrix, request))
        for attempt in (on_release_of(source, request), request):
            with contextlib.suppress(NothingFitsError):
                return resolve(self.matrix, attempt, machine.target)
        return resolve(self.matrix, replace(request, version=None, python=None), machine.target)


def _without_stack(lock: Lock) -> Lock:
    """CUDA's layer may have brought libraries that the user's conda packages share."""
    needed = needed_by((e.name for e in lock.conda if e.layer is not Layer.CUDA), lock.conda)
    conda = (
        replace(each, layer=Layer.USER) if each.layer is Layer.CUDA else each
        for each in lock.conda
        if each.name in needed
    )
    pypi = (each for each in lock.pypi if not lock.is_for_the_machine(each))
    return replace(lock, conda=tuple(conda), pypi=tuple(pypi))


def _departures(source: Lock, lock: Lock) -> Iterator[Change]:
    before, after = _versions(source), _versions(lock)
    for name in (each for each in before if before[each] != after.get(each, before[each])):
        yield Change(name, _CAUSE, before[name], after[name])


def _told(source: Lock, lock: Lock) -> Lock:
    if not (changes := tuple(_departures(source, lock))):
        return lock
    listed = ", ".join(f"{each.name} {each.after} (not {each.before})" for each in changes)
    text = f"This machine cannot use the lock as it is, and gets {listed}."
    return replace(lock, notes=(Note(NoteKind.MOVED, text, changes=changes), *lock.notes))
