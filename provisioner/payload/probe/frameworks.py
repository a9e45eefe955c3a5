"""The frameworks that the probe knows, each with its stages."""

from collections import namedtuple

from .. import runtime

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Sequence

Framework = namedtuple(
    "Framework",
    [
        "package",  # as it is imported
        "title",
        "interfaces",  # whose names a project uses
        "cpu_stage",
        "cudnn_stage",
        "gpu_stage",
        "precision_stage",
        "brings_cuda",  # if not, its libraries are checked, and its PTX is compiled beforehand
        "growth",  # the variable that keeps it from taking all of a card's memory
        "metal",  # what is installed if it can use Apple's GPU
        "why_cpu_only",
    ],
)
FRAMEWORKS = (
    Framework(
        package="tensorflow",
        title="TensorFlow",
        interfaces=("TensorFlow", "Keras"),
        cpu_stage="tensorflow_cpu",
        cudnn_stage="bare_cudnn",
        gpu_stage="tensorflow_gpu",
        precision_stage="default_precision",
        brings_cuda=False,
        growth="TF_FORCE_GPU_ALLOW_GROWTH",
        metal="tensorflow_metal-*-info",
        why_cpu_only="this is a CPU build",
    ),
    Framework(
        package="torch",
        title="PyTorch",
        interfaces=("PyTorch",),
        cpu_stage="pytorch.cpu",
        cudnn_stage="pytorch.cudnn",
        gpu_stage="pytorch.gpu",
        precision_stage="pytorch.default_precision",
        brings_cuda=True,
        growth=None,
        metal="torch/lib/libtorch_cpu.dylib",
        why_cpu_only="it was planned for the CPU",  # which PyPI's CUDA wheel serves too
    ),
)


def named(modules):
    # type: (Any) -> List[Framework]
    return [each for each in FRAMEWORKS if each.package in modules]


def listed(words):
    # type: (Sequence[str]) -> str
    return " and ".join(filter(None, [", ".join(words[:-1])] + list(words[-1:])))


def titles(frameworks):
    # type: (Sequence[Framework]) -> str
    return listed([each.title for each in frameworks])


def _is_installed(framework):
    # type: (Framework) -> bool
    return any(runtime.find_on_path(framework.package + end) for end in ("/__init__.py", "-*-info"))


def uses_of_gpu(job):
    # type: (Dict[str, Any]) -> Dict[str, Optional[bool]]
    """By the package of each framework to try. None where no lock or build says either way."""
    if named(job.get("frameworks") or ()):
        return dict(job["frameworks"])
    # With none installed, the first one's import says so.
    found = [each for each in FRAMEWORKS if _is_installed(each)] or [FRAMEWORKS[0]]
    # `gpu_build` is judged by the CUDA libraries that a lock or a release asks for.
    is_cpu_lock = job["owned"] and not job["gpu_build"] and not found[0].brings_cuda
    unstated = False if is_cpu_lock else None
    return {each.package: unstated if each.brings_cuda else job["gpu_build"] for each in found}
