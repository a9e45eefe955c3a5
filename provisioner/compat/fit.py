"""Whether one GPU can run one wheel on one stack."""

import enum
from dataclasses import dataclass

from packaging.version import Version

from provisioner.compat.matrix import Kernels, Matrix, Release, Stack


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

    @property
    def is_impossible(self) -> bool:
        return self.kind in (FitKind.TOO_OLD, FitKind.TOO_NEW)


def native_code_for(kernels: Kernels, capability: Version) -> Version | None:
    """Compiled code for X.y runs on X.z when z >= y, and never across majors."""
    usable = [
        each for each in kernels.sass if each.major == capability.major and each <= capability
    ]
    return max(usable, default=None)


def judge(
    matrix: Matrix, release: Release, patch: Version, stack: Stack, capability: Version | None
) -> Fit:
    if capability is None:
        return Fit(FitKind.UNKNOWN)
    kernels = release.kernels_of(patch)
    is_native = native_code_for(kernels, capability) is not None
    if not is_native and not any(each <= capability for each in kernels.ptx):
        listed = ", ".join(map(str, kernels.sass))
        return Fit(FitKind.TOO_OLD, f"Its kernels are for {listed}, and none runs on {capability}.")
    if reported := matrix.pair_texts(release, capability, "refuse"):
        return Fit(FitKind.TOO_NEW, reported[0])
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
    return Fit(FitKind.NATIVE if is_native else FitKind.JIT)
