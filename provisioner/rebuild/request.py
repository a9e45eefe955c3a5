"""What a rebuild asks for: the command line, over the old lock, over what is installed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provisioner.doctor.checks.environment import Environment
from provisioner.errors import NothingFitsError
from provisioner.frameworks.tensorflow import bridges
from provisioner.host.cuda_folders import read_cuda
from provisioner.lockfile.lock import Lock
from provisioner.matrix.releases import OFFICIAL, Matrix, Release
from provisioner.model.constraint import Constraint, Purpose, Reading, Strength
from provisioner.model.request import Request, Target, parse_version_range
from provisioner.model.route import LocalCuda, Route
from provisioner.readers.environment import is_direct, read_environment
from provisioner.rebuild.old_cuda import cuda_in_use
from provisioner.resolver.packages import has_compilers, is_about_a_package
from provisioner.resolver.resolution import Resolution, resolve


def resolve_rebuild(
    environment: Environment, options: Request, target: Target, *, keep_dependencies: bool
) -> Resolution:
    """Without `keep_dependencies`, the framework's own go to the versions it was tested with."""
    matrix, request = environment.matrix, options
    lock = None if environment.is_guest else environment.inventory.lock
    installed = read_environment(environment.inventory, matrix, options.python)
    if options.usage:  # a project's folder says more than a broken environment does
        packages = [each for each in installed.constraints if is_about_a_package(matrix, each)]
        installed = Reading(constraints=tuple(packages), left_out=installed.left_out)
    if lock:
        request, target = _with_earlier_options(matrix, options, target, lock)
    elif not options.is_build_typed:
        request = _on_same_build(environment, options, target)
    request = request.having(installed)

    def on_cuda(local: LocalCuda | None, *, must_build: bool = True) -> Resolution:
        routed = replace(request, route=replace(request.route, cuda=local))
        return resolve(matrix, routed, target, must_build=must_build)

    try:
        needs = on_cuda(request.route.cuda, must_build=False)
    except NothingFitsError:
        if options.route.cuda or request.route.cuda is None:
            raise
        needs = on_cuda(None, must_build=False)  # the lock's has gone, or does not serve the card
    found = on_cuda(cuda_in_use(environment, needs) or needs.plan.route.cuda)
    constraints = [*found.asked.constraints]
    if lock and (found.plan.minor, found.plan.python) == (lock.plan.minor, lock.plan.python):
        constraints += _standing(environment, lock, named_in(options))
    version = environment.version
    if not (keep_dependencies and version and str(found.plan.version) == version.base_version):
        wanted = found.wanted
        theirs = {e.name for e in wanted.preferred} - {e.name for e in wanted.required}
        constraints = [
            e for e in constraints if e.name not in theirs or e.strength < Strength.RECORDED
        ]
    return found.under(constraints)


def named_in(options: Request) -> set[str]:
    return {each.name for each in options.constraints if each.purpose is not Purpose.LIMIT}


def _on_same_build(environment: Environment, options: Request, target: Target) -> Request:
    """A variant stays if it serves, and a CPU build unless there is a card to use."""
    if environment.is_cpu_build:
        return replace(options, cpu=options.cpu or not (target.gpus or target.driver_version))
    return replace(options, route=replace(options.route, build=environment.variant or OFFICIAL))


def _with_earlier_options(
    matrix: Matrix, options: Request, target: Target, lock: Lock
) -> tuple[Request, Target]:
    earlier = lock.request
    is_for_gpu = target.is_named or options.route.cuda or options.route.build != OFFICIAL
    asked = matrix.releases_in(parse_version_range(options.version or lock.plan.minor))
    stays = any(str(each.version) == lock.plan.minor for each in asked)
    request = replace(
        options,
        cpu=options.cpu or (lock.plan.cuda is None and not is_for_gpu),
        without=options.without | (earlier.without - named_in(options)),
        as_of=options.as_of or (earlier.as_of if stays and len(asked) == 1 else None),
        period=options.period or earlier.period,
        code=options.code or earlier.code,
        allow_unsupported=options.allow_unsupported or earlier.allow_unsupported,
        memory_growth=options.memory_growth and earlier.memory_growth,
        compilers=options.compilers or has_compilers(e.name for e in earlier.constraints),
        route=_kept_route(matrix, options, lock, stays, asked),
        # Another card may need another variant.
        is_build_typed=options.is_build_typed or not matrix.framework.index,
    )
    # On a login node no GPU is in sight, and the environment is still meant for these.
    earlier_gpus = tuple(gpu for gpu in lock.gpus if gpu.compute_capability)
    return request, replace(target, gpus=target.gpus or earlier_gpus)


def _kept_route(
    matrix: Matrix, options: Request, lock: Lock, stays: bool, asked: Sequence[Release]
) -> Route:
    """A build and a CUDA belong to their release, and a bridge to all that it serves."""
    typed, earlier, stays = options.route, lock.plan.route, stays and not options.cpu
    build = typed.build if options.is_build_typed or not stays else earlier.build
    cuda = typed.cuda
    if earlier.cuda and not cuda and stays and build == earlier.build:
        cuda = read_cuda(matrix, map(Path, earlier.cuda.roots))
    is_kept = not typed.bridge and any(bridges.serves(earlier, each) for each in asked)
    return replace(earlier if is_kept else typed, build=build, cuda=cuda)


def _standing(environment: Environment, lock: Lock, named: set[str]) -> Iterator[Constraint]:
    """A pin was written for one release and Python, and ends when the user installs past it."""
    for each in lock.request.constraints:
        is_firm = (
            each.strength in (Strength.TYPED, Strength.WRITTEN) and each.purpose is Purpose.OWN
        )
        found = environment.inventory.find(each.name)
        if not (is_firm and found and is_about_a_package(environment.matrix, each)):
            continue
        is_met = found.version is None or each.requirement.specifier.contains(found.version, True)
        if is_met and each.name not in named and not is_direct(found, environment.matrix):
            yield replace(each, strength=Strength.TYPED, origin="an earlier lock")
