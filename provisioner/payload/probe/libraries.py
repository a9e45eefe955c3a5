"""Stage 1: each CUDA library loads, and XLA's two tools are there."""

import ctypes
import os
import re
import subprocess
import sys

from .. import compat, runtime
from . import repaired
from .events import LIBRARY, SETUP, CheckFailed, CheckSkipped, check

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Tuple

_VERSION_CHECKS = (
    "cudnnOpsInferVersionCheck",
    "cudnnOpsTrainVersionCheck",
    "cudnnCnnInferVersionCheck",
    "cudnnCnnTrainVersionCheck",
    "cudnnAdvInferVersionCheck",
    "cudnnAdvTrainVersionCheck",
    "cudnnGraphVersionCheck",
    "cudnnOpsVersionCheck",
    "cudnnCnnVersionCheck",
    "cudnnAdvVersionCheck",
)


def short_name(file_name):
    # type: (str) -> str
    return re.sub(r"^lib|\.so.*$|64_[\d_]+\.dll$", "", file_name)


def load(name, owned):
    # type: (str, bool) -> ctypes.CDLL
    """Finds a library in the order that TensorFlow would in this kind of environment."""
    folders = runtime.library_folders()
    if not owned:
        searched = os.environ.get("PATH" if os.name == "nt" else "LD_LIBRARY_PATH", "")
        folders = list(filter(None, searched.split(os.pathsep))) + folders
    runtime.expose(folders)
    path = runtime.find_in(folders, name)
    message = "Could not load dynamic library '{}': {}"
    if owned and path is None:
        outside = (runtime.read_settings() or {}).get("cuda_folders")
        place = " and ".join(outside) if outside else "the environment"
        raise CheckFailed(message.format(name, "it is missing from " + place))
    try:
        return ctypes.CDLL(path or name)
    except OSError as error:
        raise CheckFailed(message.format(name, error))


def _loaded_path(library):
    # type: (ctypes.CDLL) -> str
    if sys.platform == "win32":
        buffer = ctypes.create_unicode_buffer(32768)
        ctypes.windll.kernel32.GetModuleFileNameW(ctypes.c_void_p(library._handle), buffer, 32768)
        return buffer.value
    # glibc's handle is a link_map, whose second field is the file's path.
    path = ctypes.cast(library._handle, ctypes.POINTER(ctypes.c_char_p))[1]
    return os.path.realpath(compat.fsdecode(path))


def cudnn_version(library):
    # type: (ctypes.CDLL) -> Tuple[int, int, int]
    library.cudnnGetVersion.restype = ctypes.c_size_t
    number = library.cudnnGetVersion()
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return major, rest // 100, rest % 100


def _version(library, name, path):
    # type: (ctypes.CDLL, str, str) -> str
    if name == "cudnn":
        return "{}.{}.{}".format(*cudnn_version(library))
    get_property = getattr(library, name + "GetProperty", None)
    parts = [ctypes.c_int() for _ in range(3)]
    if get_property and not any(get_property(i, ctypes.byref(parts[i])) for i in range(3)):
        return ".".join(str(part.value) for part in parts)
    return path.partition(".so.")[2]


def _require_matching_cudnn(library, name, minimum):
    # type: (ctypes.CDLL, str, Optional[str]) -> None
    if name == "cudnn" and minimum:
        loaded = cudnn_version(library)
        wanted = tuple(int(part) for part in minimum.split("."))
        if loaded[0] != wanted[0] or loaded[:2] < wanted:
            message = "Loaded runtime CuDNN library: {}.{}.{} but source was compiled with: {}.0"
            raise CheckFailed(message.format(loaded[0], loaded[1], loaded[2], minimum))
    for function in _VERSION_CHECKS:
        is_own = function.lower() == name.replace("_", "") + "versioncheck"
        if is_own and hasattr(library, function) and getattr(library, function)():
            raise CheckFailed("{}: CUDNN_STATUS_VERSION_MISMATCH".format(function))


def _tool_folders():
    # type: () -> List[str]
    chosen = re.search(r'cuda_data_dir=(?:"([^"]*)"|(\S+))', os.environ.get("XLA_FLAGS", ""))
    folders = [chosen.group(1) or chosen.group(2)] if chosen else []
    return folders + runtime.tool_folders() + [runtime.PREFIX, "/usr/local/cuda"]


def _check_tools(job):
    # type: (Dict[str, Any]) -> None
    folders = runtime.tool_folders() if job["owned"] else _tool_folders()
    missing = CheckFailed if job["owned"] else CheckSkipped
    with check("ptxas", LIBRARY) as outcome:
        if job["owned"] and not job["has_ptxas"]:
            if runtime.aborts_without_ptxas():
                raise CheckSkipped("the lock has none, and XLA aborts without one; lock it anew")
            raise CheckSkipped("none is packaged for this CUDA; the driver compiles instead")
        ptxas = runtime.find_in(folders, runtime.PTXAS)
        if not job["owned"]:
            ptxas = ptxas or compat.which("ptxas")
        if ptxas is None:
            raise missing("Couldn't invoke ptxas: not found; XLA needs it")
        answer = compat.text_of(subprocess.check_output([ptxas, "--version"]))
        outcome.detail = "{} at {}".format("".join(re.findall(r"V(\d[\d.]+)", answer)), ptxas)
    with check("libdevice", SETUP) as outcome:
        libdevice = runtime.find_in(folders, runtime.LIBDEVICE)
        if libdevice is None and job.get("cuda_folders"):
            raise CheckSkipped("the folders of --cuda-from have none, and only XLA needs it")
        if libdevice is None:
            raise missing("libdevice not found; XLA needs it")
        outcome.detail = libdevice


def run(job):
    # type: (Dict[str, Any]) -> None
    if job["owned"]:
        with check("start-up hook", SETUP) as outcome:
            if runtime.PACKAGE + ".hook" not in sys.modules:
                raise CheckFailed("envforge.pth did not run, so TensorFlow may find no CUDA")
            outcome.detail = "active"
    repaired.run(job)
    for file_name in job["libraries"]:
        with check(file_name, LIBRARY) as outcome:
            name = short_name(file_name)
            library = load(file_name, job["owned"])
            path = _loaded_path(library)
            _require_matching_cudnn(library, name, job["minimum_cudnn"])
            outcome.detail = "{} at {}".format(_version(library, name, path) or "loaded", path)
    _check_tools(job)
