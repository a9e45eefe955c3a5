"""A stage: PyTorch imports, says what it was built for, and computes on the CPU."""

from ..events import IMPORT, PASSED, check
from . import build
from .checks import check_each

MYPY = False
if MYPY:
    from typing import Any, Dict


def run(job):
    # type: (Dict[str, Any]) -> None
    with check("PyTorch import", IMPORT) as imported:
        import torch

        imported.detail = str(torch.__version__)
    if imported.status != PASSED:
        return
    with check("PyTorch build") as outcome:
        if job["frameworks"]["torch"]:
            build.require_cuda(torch)
        outcome.detail = build.describe(torch)
    check_each(torch, "cpu")
