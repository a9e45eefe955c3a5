"""Downloads TensorFlow wheels and shows where the matrix disagrees with what they contain.

python -m tools.audit_wheels [VERSION ...]
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.matrix.files import load_matrix
from provisioner.matrix.releases import Kernels, Release
from provisioner.model.request import Request, Target
from provisioner.network.repositories import Repositories
from provisioner.requirements import pin_of
from provisioner.resolver.resolution import resolve
from provisioner.solver.catalog import Catalog
from provisioner.system.locations import cache_root
from provisioner.system.platforms import LINUX_64
from tools.fatbin import Module, Ptx
from tools.wheel_contents import WheelContents, read_wheel


def _differs(found: str | None, listed: Version) -> bool:
    """Some wheels record only a major version."""
    parts = Version(found).release[:2] if found else ()
    return parts != listed.release[: len(parts)]


def _as_module(kernels: Kernels) -> Module:
    targets = [*((each, "") for each in kernels.ptx), *((e, "a") for e in kernels.exclusive_ptx)]
    ptx = (Ptx(target=each, suffix=suffix, version=kernels.ptx_version) for each, suffix in targets)
    return Module(sass=frozenset(kernels.sass), ptx=frozenset(ptx))


def disagreements(release: Release, patch: Version, wheel: WheelContents) -> Iterator[str]:
    if _differs(wheel.cuda, release.built_with.version):
        yield f"CUDA is {wheel.cuda}, not {release.built_with.version}"
    if _differs(wheel.cudnn, release.minimum_cudnn):
        yield f"cuDNN is {wheel.cudnn}, not {release.minimum_cudnn}"
    listed = [_as_module(kernels) for kernels in release.kernels_of(patch)]
    yield from (f"the matrix lacks {each}" for each in wheel.modules if each not in listed)
    yield from (f"the wheel lacks {each}" for each in listed if each not in wheel.modules)
    for stack in release.stacks:
        for library in sorted(set(wheel.libraries) - set(stack.libraries[LINUX_64])):
            yield f"{stack.name} lacks {library}"
        pins = {each.name: pin_of(each) for each in (*stack.pypi, *release.cuda_packages)}
        for wanted in map(Requirement, wheel.nvidia_requirements):
            if (pin := pins.get(wanted.name)) and pin not in wanted.specifier:
                yield f"{stack.name} has {wanted.name} {pin}, not {wanted.specifier}"


def main(versions: list[str]) -> int:
    matrix, repositories = load_matrix(), Repositories(cache_root())
    count = 0
    for version in versions or [str(release.version) for release in matrix.releases]:
        resolution = resolve(matrix, Request(version=version), Target())
        plan, release = resolution.plan, resolution.candidate.release
        history = Catalog(repositories, plan.platform)[plan.distribution]
        file = history.file(plan.version, plan.python)
        assert file and file.sha256
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, file.name)
            repositories.download_pypi(plan.distribution, path, file.sha256, lambda _: None)
            wheel = read_wheel(path)
        print(f"{file.name}\n  CUDA {wheel.cuda or '?'}, cuDNN {wheel.cudnn or '?'}")
        print(f"  loads {' '.join(wheel.libraries)}")
        for module, number in wheel.modules.items():
            print(f"  {number} modules: {module}", flush=True)
        for disagreement in disagreements(release, plan.version, wheel):
            print(f"  DISAGREES: {disagreement}")
            count += 1
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
