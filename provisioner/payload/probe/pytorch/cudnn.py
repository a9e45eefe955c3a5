"""A stage: a convolution through the cuDNN that PyTorch loads, without PyTorch's own code."""

import ctypes
import glob
import os

from ... import compat, runtime
from ..bare_cudnn import check_convolution
from ..events import CheckSkipped

MYPY = False
if MYPY:
    from typing import Any, Dict


def _holder_of_cudnn(torch):
    # type: (Any) -> str
    """The file, or nothing if its functions are hidden. Asking the loader suits every layout."""
    if os.name == "nt":
        folders = [os.path.join(torch.__path__[0], "lib")] + runtime.library_folders()
        patterns = (os.path.join(compat.escape_glob(each), "cudnn64_*.dll") for each in folders)
        return next((path for each in patterns for path in glob.glob(each)), "")
    function = getattr(ctypes.CDLL(torch._C.__file__), "cudnnGetVersion", None)
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which begins with the path
    if function is None or not ctypes.CDLL("libdl.so.2").dladdr(function, found):
        return ""
    return compat.fsdecode(found[0] or b"")


def load():
    # type: () -> ctypes.CDLL
    """Importing loads what cuDNN needs in turn, and does not start CUDA."""
    try:
        import torch
    except Exception:
        raise CheckSkipped("PyTorch was not imported")
    if not torch.version.cuda:
        raise CheckSkipped("this build has no CUDA")
    path = _holder_of_cudnn(torch)
    if "cudnn" not in os.path.basename(path):
        raise CheckSkipped("this build links cuDNN statically, or has none")
    return ctypes.CDLL(path)


def run(job):
    # type: (Dict[str, Any]) -> None
    check_convolution("PyTorch's cuDNN convolution", load)
