"""A stage: PyTorch on the tensor cores, with TF32 left as users get it."""

from ..default_precision import check_each
from . import build

MYPY = False
if MYPY:
    from typing import Any, Dict


def run(job):
    # type: (Dict[str, Any]) -> None
    try:
        import torch

        from .arithmetic import Arithmetic

        build.require_kernels(torch, job["capability"])
    except Exception:
        return  # the stage before this one has failed for it
    check_each(
        Arithmetic(torch, "cuda"), getattr(torch.backends.cudnn, "allow_tf32", False), "PyTorch "
    )
