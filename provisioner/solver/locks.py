"""Gets a plan its lock, without solving where a tested one answers."""

from dataclasses import replace

from packaging.version import Version

from provisioner.compat.matrix import Matrix
from provisioner.compat.resolver import Resolution
from provisioner.errors import NothingFitsError
from provisioner.lockfile import shipped
from provisioner.lockfile.lock import Lock
from provisioner.progress import Progress
from provisioner.store.store import Store

_OLDEST_PYTHON = Version("3.6")  # uv goes no further back
_SOLVING = "Solving"


def lock_for(
    matrix: Matrix,
    resolution: Resolution,
    store: Store,
    progress: Progress,
    earlier: Lock | None = None,
) -> Lock:
    """The result stays close to an `earlier` lock, if that is for the same stack."""
    plan, request = resolution.plan, resolution.request
    _refuse_unbuildable(matrix, resolution)
    tested = shipped.find(plan)
    is_plain = not (
        request.requirements or request.preferred or request.conda_packages or request.as_of
    )
    if tested and is_plain and request.memory_growth:
        return replace(tested, request=request, plan=plan)
    # These bring requests, which is slow to import.
    from provisioner.solver.one_cuda import solve_with_one_cuda, with_cuda_of
    from provisioner.solver.solver import Solver

    base = earlier if earlier and earlier.plan.identity == plan.identity else tested

    def solve(attempt: Resolution) -> Lock:
        near = base if attempt.plan.tensorflow == plan.tensorflow else shipped.find(attempt.plan)
        return Solver(matrix, attempt, store, near and with_cuda_of(attempt, near)).solve()

    progress.start(_SOLVING)
    lock = solve_with_one_cuda(matrix, resolution, solve)
    progress.finish(_SOLVING)
    return lock


def _refuse_unbuildable(matrix: Matrix, resolution: Resolution) -> None:
    plan, stack = resolution.plan, resolution.choice.stack
    if stack and not stack.is_packaged:
        nearest = next(each.version for each in matrix.releases if each.stacks[0].is_packaged)
        raise NothingFitsError(
            "cuda-unavailable",
            f"TensorFlow {plan.tensorflow} needs CUDA {plan.cuda}, which is not packaged.",
            [
                f"{nearest} is the oldest release that builds for a GPU, and runs most older code",
                "--cpu builds this release without GPU support",
                f"or install CUDA {plan.cuda} and cuDNN {plan.cudnn} from NVIDIA's archive and "
                f"{plan.distribution}=={plan.tensorflow} with pip, then run `envforge verify`",
            ],
            [str(nearest)],
        )
    if plan.python < _OLDEST_PYTHON:
        raise NothingFitsError(
            "python-unsupported",
            f"envforge builds Python {_OLDEST_PYTHON} and later, not {plan.python}.",
            ["leave --python out"],
        )
