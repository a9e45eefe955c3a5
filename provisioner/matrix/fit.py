"""Whether one GPU can run one wheel on one stack."""

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.version import Version

from provisioner.matrix.releases import Kernels, Matrix, Release, Stack
from provisioner.system.platforms import Platform

# A vGPU is named after its profile: a size in gigabytes and a series, as in A40-48C.
_VGPU_PROFILE = re.compile(r"-\d+[ABCQ]\b")


class FitKind(enum.StrEnum):
    NATIVE = "native"
    JIT = "jit"
    UNKNOWN = "unknown"
    TOO_OLD = "gpu-too-old"
    TOO_NEW = "gpu-too-new"


@dataclass(frozen=True)
class Fit:
    kind: FitKind
    why: str = ""
    ptx_version: Version | None = None  # the newest that the driver must compile

    @property
    def is_impossible(self) -> bool:
        return self.kind in (FitKind.TOO_OLD, FitKind.TOO_NEW)


@dataclass(frozen=True)
class DriverFloor:
    version: str
    ptx_version: Version | None = None  # set if the kernels ask for more than CUDA does


def judge(
    matrix: Matrix, release: Release, patch: Version, stack: Stack, capability: Version | None
) -> Fit:
    if capability is None:
        return Fit(FitKind.UNKNOWN)
    kernels = release.kernels_of(patch)
    to_compile = [each for each in kernels if not each.has_native_code(capability)]
    unloadable = [each for each in to_compile if not each.has_ptx(capability)]
    if reported := matrix.pair_texts(release, capability, "refuse"):
        return Fit(FitKind.TOO_NEW, reported[0])
    if unloadable:
        return _without_code(unloadable[0], capability)
    toolkit = stack.toolkit
    for part, lowest, highest in (
        (f"CUDA {toolkit.version}", toolkit.lowest_capability, toolkit.highest_capability),
        (f"cuDNN {stack.cudnn}", stack.cudnn_lowest_capability, stack.cudnn_highest_capability),
    ):
        if capability < lowest:
            return Fit(
                FitKind.TOO_OLD, f"It needs {part}, which starts at compute capability {lowest}."
            )
        # A later generation can start through PTX, but stalls and then computes wrong numbers.
        if capability.major > highest.major:
            why = f"It needs {part}, which supports compute capability {highest} at most."
            return Fit(FitKind.TOO_NEW, why)
    # The generated kernels are small, so it is the C++ ones that make a first run long.
    kind = FitKind.NATIVE if kernels[0].has_native_code(capability) else FitKind.JIT
    return Fit(kind, ptx_version=max((each.ptx_version for each in to_compile), default=None))


def _without_code(kernels: Kernels, capability: Version) -> Fit:
    if earlier := [each for each in kernels.exclusive_ptx if each < capability]:
        target = f"sm_{earlier[-1].major}{earlier[-1].minor}a"
        why = f"Many of its kernels are PTX for {target}, which no later GPU can compile."
        return Fit(FitKind.TOO_NEW, why)
    listed = ", ".join(map(str, kernels.sass))
    kind = FitKind.TOO_NEW if capability > kernels.sass[-1] else FitKind.TOO_OLD
    return Fit(kind, f"Its kernels are for {listed}, and none runs on {capability}.")


def driver_floor(
    matrix: Matrix, stack: Stack, fits: Iterable[Fit], platform: Platform
) -> DriverFloor:
    """Minor-version compatibility serves native code only: a driver compiles no later PTX."""
    compiled = [fit for fit in fits if fit.ptx_version]
    is_jit = any(fit.kind is FitKind.JIT for fit in compiled)
    floors = [DriverFloor(stack.toolkit.minimum_driver(platform, compiles_ptx=is_jit))]
    for ptx_version in filter(None, (fit.ptx_version for fit in compiled)):
        driver = matrix.first_toolkit_for(ptx_version).minimum_driver(platform, compiles_ptx=True)
        floors.append(DriverFloor(driver, ptx_version))
    return max(floors, key=lambda floor: Version(floor.version))


def may_lack_virtual_memory(gpu_name: str) -> bool:
    return bool(_VGPU_PROFILE.search(gpu_name))
