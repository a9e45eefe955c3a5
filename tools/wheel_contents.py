"""Reads what a TensorFlow wheel was built with from the wheel itself."""

import re
import zipfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tools.fatbin import Module, read_modules

_LIBRARIES = ("cudart", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse", "cudnn")
_LINKED = re.compile(rb"\0(lib(?:%s)\.so\.[\d.]+)\0" % "|".join(_LIBRARIES).encode())
_DEFINE = re.compile(r'#define TF_(\w+)_VERSION "([^"]*)"')
_BUILD_INFO = re.compile(r"""['"]?(cuda|cudnn)_version(?:_number)?['"]?\s*[,:=]\s*['"]([\d.]+)""")
_CUDNN_HEADER = re.compile(r"#define CUDNN_(MAJOR|MINOR) (\d+)")


@dataclass(frozen=True, kw_only=True)
class WheelContents:
    cuda: str | None
    cudnn: str | None
    libraries: tuple[str, ...]
    modules: Mapping[Module, int]  # each usual kind of module, and how many are like it
    nvidia_requirements: tuple[str, ...]


def read_wheel(path: Path) -> WheelContents:
    modules: Counter[Module] = Counter()
    libraries: set[str] = set()
    versions: dict[str, str] = {}
    built: dict[str, str] = {}
    requirements: list[str] = []
    with zipfile.ZipFile(path) as wheel:
        for member in wheel.infolist():
            name = member.filename
            if re.search(r"\.so(\.\d+)?$", name):
                library = wheel.read(member)
                if "tensorflow" in PurePosixPath(name).name:  # 1.7 also bundles TensorRT
                    modules.update(read_modules(library))
                libraries.update(match.decode() for match in _LINKED.findall(library))
            elif name.endswith("/cuda_config.h"):
                versions.update(_DEFINE.findall(wheel.read(member).decode()))
            elif name.endswith("platform/build_info.py"):
                built.update(_BUILD_INFO.findall(wheel.read(member).decode()))
            elif name.endswith(("/cudnn.h", "/cudnn_version.h")):
                if parts := dict(_CUDNN_HEADER.findall(wheel.read(member).decode())):
                    versions["CUDNN_FULL"] = f"{parts['MAJOR']}.{parts['MINOR']}"
            elif name.endswith(".dist-info/METADATA"):
                metadata = wheel.read(member).decode()
                requirements = re.findall(r"Requires-Dist: (nvidia[^;\n]+)", metadata)
    # TensorFlow puts most library names together at run time from these definitions.
    for library_name in _LIBRARIES:
        if version := versions.get(library_name.upper()):
            libraries.add(f"lib{library_name}.so.{version}")
    return WheelContents(
        cuda=built.get("cuda") or versions.get("CUDA"),
        cudnn=versions.get("CUDNN_FULL") or built.get("cudnn") or versions.get("CUDNN"),
        libraries=tuple(sorted(libraries)),
        modules=_usual(modules),
        nvidia_requirements=tuple(requirements),
    )


def _usual(modules: Counter[Module]) -> dict[Module, int]:
    """Leaves out NCCL, whose unlinked parts have no native code, and other rare modules."""
    compiled = {module: count for module, count in modules.most_common() if module.sass}
    enough = sum(compiled.values()) / 25
    return {module: count for module, count in compiled.items() if count > enough}
