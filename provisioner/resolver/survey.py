"""Every release, judged for one machine."""

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from provisioner.matrix.fit import FitKind
from provisioner.matrix.releases import Matrix, Release
from provisioner.model.request import Request, Target
from provisioner.resolver.candidate import candidates_of


@dataclass(frozen=True, kw_only=True)
class Row:
    version: str
    build: str
    patch: str
    pythons: list[str]
    cuda: str
    cudnn: str
    minimum_driver: str
    fit: str | None  # native, jit, unknown or a refusal's code; None with nothing to judge
    buildable: bool


def survey(matrix: Matrix, target: Target) -> list[Row]:
    return [_row(matrix, release, target) for release in matrix.releases]


def _row(matrix: Matrix, release: Release, target: Target) -> Row:
    offered = candidates_of(
        matrix, release, Request(framework=matrix.framework), target, SpecifierSet(), SpecifierSet()
    )
    candidate = offered[0] if isinstance(offered, list) else None
    obstacle = offered[0].obstacle if isinstance(offered, list) else offered
    kinds = {fit.kind for fit in candidate.fits} if candidate else set()
    worst: str | None = next(
        (kind for kind in (FitKind.UNKNOWN, FitKind.JIT, FitKind.NATIVE) if kind in kinds), None
    )
    if candidate and candidate.stack is None:
        worst = "platform-unsupported"
    stack = (candidate and candidate.stack) or release.stacks[0]
    patch = candidate.patch if candidate else release.last_patch
    usual_driver = stack.toolkit.minimum_driver(target.platform, compiles_ptx=False)
    return Row(
        version=str(release.version),
        build=(candidate.release if candidate else release).build,
        patch=str(patch.version),
        pythons=[str(python) for python in patch.pythons.get(target.platform, ())],
        cuda=str(stack.toolkit.version),
        cudnn=str(stack.cudnn),
        minimum_driver=(candidate and candidate.minimum_driver) or usual_driver,
        fit=obstacle.code if obstacle else worst,
        buildable=stack.is_packaged,
    )
