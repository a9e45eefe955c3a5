"""The refusal for a CUDA that the conda channel does not have for this platform."""

from itertools import islice

from provisioner.errors import NothingFitsError
from provisioner.lockfile.lock import CHANNEL
from provisioner.matrix.cuda_owners import libraries_in_conda
from provisioner.matrix.releases import Stack
from provisioner.model.amendment import Amendment, RefusalError
from provisioner.resolver import offers
from provisioner.resolver.resolution import Resolution


def _is_from_wheels(stack: Stack) -> bool:
    return bool(stack.pypi) and not any(libraries_in_conda(e.split()[0]) for e in stack.conda)


def unsupplied(resolution: Resolution, error: NothingFitsError) -> NothingFitsError:
    plan, stack = resolution.plan, resolution.candidate.stack
    if stack is None or _is_from_wheels(stack):
        return error
    message = (
        f"{plan.title} needs {stack} here, which the {CHANNEL} that you use "
        f"does not have for {plan.platform}."
    )
    ranking, release = resolution.ranking, resolution.candidate.release
    here = list(offers.local_cudas(ranking, [release]))
    reason = "the nearest release whose CUDA comes from PyPI"
    others = offers.nearest(ranking, [release], Amendment(reason=reason), may_move_python=True)
    from_wheels = (e for e in others if e.candidate.stack and _is_from_wheels(e.candidate.stack))
    nearest = [each.amendment for each in islice(from_wheels, 1)]
    hints = [] if here else [f"or install {stack} yourself, and give their folders to --cuda-from"]
    hints.append("if you use a mirror, check that it is complete")
    ways = (*here, Amendment(cpu=True, reason="this builds it without GPU support"), *nearest)
    return RefusalError(error.code, message, ways, hints, [str(each.version) for each in nearest])
