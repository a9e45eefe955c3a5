"""The checks that the CPU and each GPU get alike."""

from ... import runtime
from ..events import CheckFailed, check

MYPY = False
if MYPY:
    from typing import Any


def check_each(torch, device):
    # type: (Any, str) -> None
    arithmetic = None
    with check("PyTorch .numpy()") as outcome:
        if not runtime.find_on_path("numpy*"):  # torch does not depend on it
            raise CheckFailed("NumPy is not installed, so no result can be checked; add numpy")
        from .arithmetic import Arithmetic

        arithmetic = Arithmetic(torch, device)
        outcome.detail = arithmetic.exchange()
    if arithmetic is None:
        return
    operations = [
        ("PyTorch convolution", arithmetic.convolution),
        ("PyTorch convolution gradient", arithmetic.gradient),
        ("PyTorch training step", arithmetic.training_step),
        # A compiler, cuFFT or another release's torchvision may end the process.
        ("PyTorch run-time kernel", arithmetic.run_time_kernel),
        ("PyTorch Fourier transform", arithmetic.fourier_transform),
    ]
    if runtime.find_on_path("torchvision/__init__.py"):
        operations.append(("torchvision nms", arithmetic.suppression))
    for name, operation in operations:
        with check(name) as outcome:
            outcome.detail = operation()
