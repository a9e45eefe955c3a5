"""A stage: PyTorch has kernels for the one visible GPU, and computes on it."""

from ..events import PASSED, check
from . import build
from .checks import check_each

MYPY = False
if MYPY:
    from typing import Any, Dict


def run(job):
    # type: (Dict[str, Any]) -> None
    with check("PyTorch build") as outcome:
        import torch

        build.require_kernels(torch, job["capability"])
        torch.cuda.init()  # which says so if the driver is too old
        outcome.detail = build.describe(torch)
    if outcome.status == PASSED:
        check_each(torch, "cuda")
