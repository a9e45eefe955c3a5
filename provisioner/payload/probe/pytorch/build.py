"""What the installed PyTorch was built for."""

import re

from ..events import CheckFailed

MYPY = False
if MYPY:
    from typing import Any, List


def _architectures(torch):
    # type: (Any) -> List[str]
    """The earliest releases do not say. Unlike `get_arch_list`, this answers with no GPU."""
    return str(getattr(torch._C, "_cuda_getArchFlags", str)() or "").split()


def _serves(architecture, capability):
    # type: (str, int) -> bool
    """Native code serves later cards of its generation, and PTX any later one, unless it is `a`."""
    kind, number, suffix = re.findall(r"([a-z]*)_?(\d*)(.*)", architecture)[0]
    if not number:
        return True  # for the checks that compute to judge
    if suffix == "a":
        return int(number) == capability
    is_open = kind == "compute" and not suffix
    return int(number) <= capability and (is_open or int(number) // 10 == capability // 10)


def describe(torch):
    # type: (Any) -> str
    if not torch.version.cuda:
        return "no CUDA"
    kernels = " ".join(_architectures(torch))
    told = "with kernels for " + kernels if kernels else "and it does not list its kernels"
    return "CUDA {}, {}".format(torch.version.cuda, told)


def require_cuda(torch):
    # type: (Any) -> None
    if not torch.version.cuda:
        message = "Torch not compiled with CUDA enabled: {} cannot use an NVIDIA GPU"
        raise CheckFailed(message.format(torch.__version__))


def require_kernels(torch, capability):
    # type: (Any, int) -> None
    require_cuda(torch)
    architectures = _architectures(torch)
    if architectures and not any(_serves(each, capability) for each in architectures):
        message = "no kernel image is available for this card (sm_{}): PyTorch {} has {}"
        raise CheckFailed(message.format(capability, torch.__version__, describe(torch)))
