"""Works out, without importing TensorFlow, what this environment should contain."""

import os
import re

from .. import runtime

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Tuple

_METADATA = re.compile(r"(\w+)-(\d+\.\d+)[^-]*?(?:-py.*)?\.\w+-info$")


def installed_tensorflow(distributions):
    # type: (List[str]) -> Optional[Tuple[str, str, str]]
    """The distribution, its minor version and its metadata; the GPU build wins if there are two."""
    found = []
    for name in distributions:
        for path in runtime.find_on_path(name.replace("-", "_") + "-*-info"):
            match = _METADATA.match(os.path.basename(path))
            if match:
                found.append((name, match.group(2), path))
    return max(found) if found else None


def expect(releases, distributions):
    # type: (Dict[str, Dict[str, Any]], List[str]) -> Dict[str, Any]
    """`gpu_build` is None when nothing says either way; `owned` means envforge made it."""
    settings = runtime.read_settings()
    if settings is not None:
        return dict(settings, owned=True, gpu_build=bool(settings["libraries"]))
    blank = {
        "owned": False,
        "gpu_build": None,
        "libraries": [],
        "minimum_cudnn": None,
        "needs_driver": False,
        "has_ptxas": False,
    }  # type: Dict[str, Any]
    distribution, minor, metadata = installed_tensorflow(distributions) or ("", "", "")
    release = releases.get(minor)
    if release is None:
        return dict(blank, gpu_build=False if distribution == "tensorflow-cpu" else None)
    if distribution not in release["gpu_distributions"]:
        return dict(blank, gpu_build=False)
    if os.path.isdir(os.path.join(runtime.PREFIX, "conda-meta")) and not _is_wheel(metadata):
        # conda's own builds use other CUDA versions than the wheels.
        return dict(blank, needs_driver=release["needs_driver"])
    return dict(blank, gpu_build=True, **release)


def _is_wheel(metadata):
    # type: (str) -> bool
    path = runtime.find_in([metadata], "INSTALLER")
    if path is None:
        return False
    with open(path) as file:
        return file.read().strip() != "conda"
