"""Points the frameworks at the environment's own CUDA libraries, ptxas and libdevice."""

import ctypes
import glob
import os
import sys

from . import compat, toolchain

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional

PACKAGE = "_envforge"
SETTINGS_FILE = "runtime.json"
PREFIX = sys.prefix
LIBDEVICE = os.path.join("nvvm", "libdevice", "libdevice.10.bc")
PTXAS = os.path.join("bin", "ptxas.exe" if os.name == "nt" else "ptxas")
CHECKLIST = "share/envforge/checklist.json"
OWN_TOOLS = os.path.join("share", "envforge", "cuda")

_kept_open = []  # type: List[Any]


def find_on_path(pattern):
    # type: (str) -> List[str]
    return [
        found
        for folder in sys.path
        if folder
        for found in sorted(glob.glob(os.path.join(compat.escape_glob(folder), pattern)))
    ]


def read_settings():
    # type: () -> Optional[Dict[str, Any]]
    """None in an environment that envforge did not make."""
    for path in find_on_path(os.path.join(PACKAGE, SETTINGS_FILE)):
        return dict(compat.read_json(path))
    return None


def is_code_before(*release):
    # type: (int) -> bool
    """Whether the project that a bridge serves is known to be for an earlier release."""
    own = (read_settings() or {}).get("written_for")
    return own is not None and tuple(own) < release


def read_checklist():
    # type: () -> Dict[str, Any]
    """The packages that the user named, and what their project uses."""
    if find_in([PREFIX], CHECKLIST) is None:
        return {"packages": [], "code": None}
    return dict(compat.read_json(os.path.join(PREFIX, CHECKLIST)))


def library_folders():
    # type: () -> List[str]
    wheels = find_on_path(os.path.join("nvidia", "*", "bin" if os.name == "nt" else "lib"))
    settings = read_settings() or {}
    outside = list(settings.get("cuda_folders", []))  # those of --cuda-from
    # A process holds one library of a name. PyTorch links to its own, and TensorFlow takes later
    # ones than it was built for, so the hook gives both those that PyTorch bundles.
    wheels += find_on_path(os.path.join("torch", "lib")) if settings else []
    return outside + wheels + [os.path.join(PREFIX, r"Library\bin" if os.name == "nt" else "lib")]


def find_in(folders, name):
    # type: (List[str], str) -> Optional[str]
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.exists(path)), None)


def tool_folders():
    # type: () -> List[str]
    """Folders laid out like a CUDA toolkit, as XLA expects."""
    return find_on_path(os.path.join("nvidia", "cuda_nvcc")) + [os.path.join(PREFIX, OWN_TOOLS)]


def aborts_without_ptxas():
    # type: () -> bool
    """Before 2.3, XLA leaves compiling to the driver whenever ptxas fails."""
    return not any(
        find_on_path("{}-{}.*-info".format(name, version))
        for name in ("tensorflow", "tensorflow_gpu")
        for version in ("1", "2.[0-2]")
    )


def expose(folders):
    # type: (List[str]) -> None
    """On Windows, cuDNN looks for its own parts on PATH, and aborts if they are not there."""
    if sys.platform == "win32":
        for folder in filter(os.path.isdir, reversed(folders)):
            _put_first_on_path(folder)
            if hasattr(os, "add_dll_directory"):
                _kept_open.append(os.add_dll_directory(os.path.abspath(folder)))  # novermin


def _preload(names):
    # type: (List[str]) -> None
    """Once a library is loaded, the loader answers every request for its name with it."""
    folders = library_folders()
    expose(folders)
    for path in filter(None, (find_in(folders, name) for name in names)):
        try:
            _kept_open.append(ctypes.CDLL(path))
        except OSError as error:
            sys.stderr.write("envforge: could not load {}: {}\n".format(path, error))


def _put_first_on_path(folder):
    # type: (str) -> None
    rest = [each for each in os.environ.get("PATH", os.defpath).split(os.pathsep) if each != folder]
    os.environ["PATH"] = os.pathsep.join([folder] + rest)


def _add_xla_flag(name, value):
    # type: (str, str) -> None
    flags = os.environ.get("XLA_FLAGS", "").strip()
    # A value that does not start with a dash names a file of flags.
    if name in flags or flags[:1] not in ("", "-"):
        return
    if any(character in value for character in " \t\"'\\"):
        value = '"{}"'.format(value.replace("\\", "\\\\").replace('"', '\\"'))
    os.environ["XLA_FLAGS"] = "{} --{}={}".format(flags, name, value).strip()


def prepare():
    # type: () -> None
    settings = read_settings()
    if settings is None:
        return
    for name, value in settings["variables"].items():
        os.environ.setdefault(name, value)
    # Libraries start programs by name, such as Graphviz's dot.
    programs, path = os.path.join(PREFIX, "bin"), os.environ.get("PATH", os.defpath)
    if os.name != "nt" and programs not in path.split(os.pathsep):
        os.environ["PATH"] = os.pathsep.join(filter(None, [path, programs]))
    if settings.get("has_compilers") and os.name != "nt":  # some programs compile as they start
        os.environ.update(toolchain.over(os.environ, PREFIX))
        _put_first_on_path(programs)
    for folder in tool_folders():
        if os.path.exists(os.path.join(folder, LIBDEVICE)):
            _add_xla_flag("xla_gpu_cuda_data_dir", folder)
    ptxas = find_in(tool_folders(), PTXAS)
    if ptxas:
        _put_first_on_path(os.path.dirname(ptxas))
    # No stack has an nvlink, and another CUDA's may refuse what this ptxas makes.
    os.environ.setdefault("TF_USE_NVLINK_FOR_PARALLEL_COMPILATION", "0")
    for name, value in sorted(settings["xla_flags"].items()):
        _add_xla_flag(name, value)
    _preload(settings["libraries"])
