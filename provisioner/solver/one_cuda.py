"""Keeps a lock to one CUDA when the user's packages bring NVIDIA's wheels, as PyTorch does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.errors import EnvforgeError, NothingFitsError
from provisioner.lockfile.lock import Layer, Lock
from provisioner.matrix.cuda_owners import contested, cuda_major_of, libraries_in_conda, library_of
from provisioner.model.amendment import Amendment, RefusalError
from provisioner.model.constraint import Purpose
from provisioner.model.plan import Note, NoteKind
from provisioner.model.request import typed
from provisioner.requirements import Rule, by_name
from provisioner.resolver import offers, shared_stack
from provisioner.resolver.candidate import Candidate
from provisioner.resolver.resolution import Resolution, conclude, resolve
from provisioner.resolver.runtime import runtime_for
from provisioner.solver.conflict import ConflictError

Solve = Callable[[Resolution], Lock]

_RELEASES_TRIED = 3  # for a refusal's hint; each costs a few solves


def solve_with_one_cuda(resolution: Resolution, solve: Solve) -> Lock:
    """The tested CUDA if the packages can use it; otherwise theirs, if the framework can."""
    try:
        lock = solve(resolution)
        if not _contested(lock):
            return replace(lock, notes=(*_beside_local_cuda(lock), *lock.notes))
    except ConflictError as conflict:
        if not any(each.name in conflict.explanation for each in resolution.rules.cuda):
            raise
    unshared = solve(limited(_without_cuda(resolution), ()))
    shared = _share(resolution, solve, unshared)
    if shared is None:
        raise _refusal(resolution, solve, unshared)
    return replace(shared, notes=(*_notes(resolution, unshared, shared), *shared.notes))


def with_cuda_of(resolution: Resolution, base: Lock) -> Lock:
    """The part of a lock that a solve may stay close to: no CUDA but what the resolution pins."""
    stack, pins = resolution.candidate.stack, {each.text for each in resolution.rules.cuda}
    if resolution.candidate.release.is_bundled:
        return base
    is_conda = bool(stack and stack.conda)
    return replace(
        base,
        conda=tuple(each for each in base.conda if each.layer is not Layer.CUDA or is_conda),
        pypi=tuple(each for each in base.pypi if each.layer is not Layer.CUDA or each.pin in pins),
    )


def _beside_local_cuda(lock: Lock) -> Iterator[Note]:
    theirs = [name for name in _brought(lock) if library_of(name) in ("cuda-runtime", "cudnn")]
    if lock.plan.route.cuda and theirs:
        text = (
            f"The lock also has {' and '.join(theirs)}, beside the libraries of --cuda-from. "
            "Where two have one name, a process keeps whichever it loads first."
        )
        yield Note(NoteKind.WARNING, text)


def _contested(lock: Lock) -> dict[str, list[str]]:
    """A stack may itself put one wheel before conda's library."""
    ours = {each.name for each in lock.packages if each.layer is Layer.CUDA}
    found = contested((each.name for each in lock.conda), (each.name for each in lock.pypi))
    return {library: names for library, names in found.items() if not ours.issuperset(names)}


def _brought(lock: Lock) -> dict[str, Version]:
    return {each.name: Version(each.version) for each in lock.pypi if library_of(each.name)}


def limited(resolution: Resolution, limits: Iterable[Rule]) -> Resolution:
    constraints = (*resolution.rules.constraints, *limits)
    return replace(resolution, rules=replace(resolution.rules, constraints=constraints))


def _without_cuda(resolution: Resolution) -> Resolution:
    """Its lock holds only the NVIDIA wheels that the user's packages ask for."""
    rules, candidate = resolution.rules, resolution.candidate
    bare = replace(
        rules,
        cuda=(),
        stack=tuple(each for each in rules.stack if each not in rules.cuda),
        constraints=tuple(each for each in rules.constraints if each not in rules.cuda),
    )
    stack = candidate.stack and replace(candidate.stack, conda=(), pypi=())
    return replace(resolution, rules=bare, candidate=replace(candidate, stack=stack))


def _own_libraries(candidate: Candidate) -> set[str | None]:
    conda = (spec.split()[0] for spec in (candidate.stack.conda if candidate.stack else ()))
    in_conda = (library for name in conda for library in libraries_in_conda(name))
    return {*in_conda, *map(library_of, shared_stack.tested_wheels(candidate))}


def _second_owners(candidate: Candidate, lock: Lock) -> set[str]:
    """Between two of the user's wheels the older CUDA stays, since packages can only go back."""
    shareable, taken = shared_stack.tested_wheels(candidate), _own_libraries(candidate)
    seconds = {name for name in _brought(lock) if library_of(name) in taken}
    for owners in _contested(lock).values():
        wheels = sorted(filter(library_of, owners), key=cuda_major_of)
        seconds.update(wheels[1:] if len(wheels) == len(owners) else wheels)
    return seconds - shareable.keys()


def _share(resolution: Resolution, solve: Solve, unshared: Lock) -> Lock | None:
    candidate = resolution.candidate
    matrix, target = resolution.ranking.matrix, resolution.ranking.target
    free = limited(_without_cuda(resolution), shared_stack.limits(matrix, candidate, target))
    try:
        lock, bans = _solve_banning(free, solve, candidate, _second_owners(candidate, unshared))
        brought = _brought(lock)
        # Packages that take a range of versions, as JAX does, leave the tested CUDA in place.
        with suppress(ConflictError):
            held = [Rule(each.pin) for each in lock.pypi if each.name not in brought]
            tested = solve(limited(resolution, [*bans, *held]))
            if not _contested(tested) and tested.user_packages == lock.user_packages:
                return replace(tested, runtime=runtime_for(limited(resolution, bans)))
        moved = shared_stack.sharing(matrix, candidate, target, brought)
        if moved is None:
            return None
        shared = solve(limited(conclude(resolution.ranking, moved, resolution.asked), bans))
    except ConflictError:
        return None
    return None if _contested(shared) else shared


def _solve_banning(
    resolution: Resolution, solve: Solve, candidate: Candidate, banned: set[str]
) -> tuple[Lock, list[Rule]]:
    """Each round takes the packages back to an earlier CUDA, until no library has two owners."""
    bans = [Rule(f"{name}<0") for name in sorted(banned)]
    lock = solve(limited(resolution, bans))
    more = _second_owners(candidate, lock) - banned
    return _solve_banning(resolution, solve, candidate, banned | more) if more else (lock, bans)


def _differences(resolution: Resolution, before: Lock, after: Lock) -> dict[str, tuple[str, str]]:
    """The packages that moved: those that the user named, or else their dependencies."""
    old = {each.name: each.version for each in before.pypi if not library_of(each.name)}
    moved = {
        each.name: (old[each.name], each.version)
        for each in after.pypi
        if old.get(each.name, each.version) != each.version
    }
    named = {each.name for each in resolution.rules.user}
    return {name: moved[name] for name in moved if name in named} or moved


def _notes(resolution: Resolution, unshared: Lock, shared: Lock) -> Iterator[Note]:
    tested, wheels = shared_stack.tested_wheels(resolution.candidate), _brought(shared)
    is_replaced = shared.plan.stack_name != resolution.plan.stack_name
    if moved := _differences(resolution, unshared, shared):
        listed = ", ".join(f"{name} {new} (not {old})" for name, (old, new) in moved.items())
        text = f"So that no NVIDIA library is installed twice, the lock has {listed}."
        had_cudnn = "cudnn" in map(library_of, _brought(unshared))
        if had_cudnn and resolution.candidate.stack and not is_replaced:
            text += " An old version may bundle a CUDA of its own, too old for a recent GPU."
        yield Note(NoteKind.WARNING, text)
    if is_replaced:
        plan, usual = shared.plan, resolution.candidate.stack
        text = f"CUDA {plan.cuda} with cuDNN {plan.cudnn} replaces the tested {usual}."
        yield Note(NoteKind.WARNING, text)
    if older := [library_of(n) or n for n, v in tested.items() if wheels.get(n, v) < v]:
        own = shared.plan.framework
        text = f"Your packages need an older {', '.join(older)} than {own} was tested with."
        yield Note(NoteKind.WARNING, text)


def _refusal(resolution: Resolution, solve: Solve, unshared: Lock) -> NothingFitsError:
    plan, stack = resolution.plan, resolution.candidate.stack
    brought = _brought(unshared)
    telling = {name for name in brought if library_of(name) in ("cuda-runtime", "cudnn", "nccl")}
    theirs = [f"{name} {brought[name]}" for name in sorted(telling or brought)]
    theirs += [f"conda's {each.name}" for each in unshared.conda if libraries_in_conda(each.name)]
    cause = f"They bring {', '.join(theirs)}."
    if stack:
        cause += f" {plan.title} uses {stack} here, and cannot share those."
    ways = []
    if pins := _versions_that_share(resolution, solve, unshared):
        wanted = tuple(map(Requirement, pins))
        ways.append(Amendment(requirements=wanted, reason=f"keep {plan.framework} {plan.minor}"))
    other = _release_that_shares(resolution, solve, unshared) if stack else None
    if other:
        ways.append(Amendment(version=other, reason="keep your packages"))
    if stack and not _contested(unshared):
        ways.append(Amendment(cpu=True, reason="leave the GPU to your packages"))
    message = f"Your packages would install a second copy of NVIDIA's libraries.\n{cause}"
    if not ways:
        hint = "put the packages that need another CUDA in an environment of their own"
        return NothingFitsError("requirements-conflict", message, [hint])
    return RefusalError("requirements-conflict", message, ways, [], [other] if other else [])


def _versions_that_share(resolution: Resolution, solve: Solve, unshared: Lock) -> list[str]:
    """Solves again with the user's versions as mere preferences, and says which had to move."""
    named = {each.name for each in resolution.rules.user}
    loose = [
        replace(each, requirement=by_name(each.requirement)) if each.name in named else each
        for each in resolution.asked.constraints
    ]
    pins = typed((Requirement(e.pin) for e in unshared.pypi if e.name in named), "a solve")
    loose += (replace(each, purpose=Purpose.LIMIT) for each in pins)
    shared = _share(resolution.under(loose), solve, unshared)
    if shared is None or shared.user_packages != unshared.user_packages:
        return []
    moved = _differences(resolution, unshared, shared)
    return [f"{name}=={new}" for name, (_, new) in moved.items()]


def _release_that_shares(resolution: Resolution, solve: Solve, unshared: Lock) -> str | None:
    ranking, release, brought = resolution.ranking, resolution.candidate.release, _brought(unshared)
    matrix = ranking.matrix
    others = [each for each in matrix.releases if each.version != release.version]
    sharing = (
        each.amendment
        for each in offers.nearest(ranking, [release], Amendment(), others)
        if shared_stack.sharing(matrix, each.candidate, ranking.target, brought)
    )
    for amendment in islice(sharing, _RELEASES_TRIED):
        with suppress(EnvforgeError):  # such as a pin that the release's caps exclude
            other = resolve(matrix, amendment.applied_to(resolution.asked), ranking.target)
            if _share(other, solve, unshared):
                return amendment.version
    return None
