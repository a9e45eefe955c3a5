"""Rewrites matrices/pytorch/kernels.toml from PyPI's wheels: python -m tools.list_kernels"""

import re
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from packaging.version import Version

from provisioner.network.index import IndexFile
from provisioner.network.repositories import Repositories
from provisioner.solver.catalog import Catalog
from provisioner.system.locations import MATRICES, cache_root, read_data
from provisioner.system.platforms import LINUX_64
from tools.fatbin import Module, read_modules
from tools.remote_file import open_remote

_LIBRARY = re.compile(r"torch/lib/lib(torch|torch_cuda|torch_cuda_cu|caffe2_gpu)\.so")
_CUDA = re.compile(r"^cuda\b.*= '(\d+\.\d+)", re.MULTILINE)
# The pin comes first, since it is what gets loaded.
_CUDNN = {
    ".dist-info/METADATA": re.compile(r"Requires-Dist: nvidia-cudnn-\w+ ?\(?==(\d+\.\d+)"),
    "caffe2/core/macros.h": re.compile(r'"CUDNN_VERSION", "(\d+\.\d+)'),
}
# These link cuDNN statically, and record its version in no file. Their conda builds name it.
_REPORTED_CUDNN = {"1.0": "7.4", "1.1": "7.5", **{f"1.{minor}": "7.6" for minor in range(2, 8)}}
_CHUNK = 8 << 20
_SAMPLE = 40  # PyTorch's own modules come first, and those of NVIDIA's static libraries after them
_HEADER = """\
# PyPI's Linux x86-64 wheel of each release's last patch. Written by `python -m tools.list_kernels`.
# Where a wheel has no PTX, `ptx_version` is that of its toolkit.
"""


def usual_module(wheel: zipfile.ZipFile) -> Module:
    """Reads only as far into the largest library as it takes to see a sample."""
    libraries = (each for each in wheel.infolist() if _LIBRARY.fullmatch(each.filename))
    modules: Counter[Module] = Counter()
    with wheel.open(max(libraries, key=lambda each: each.file_size)) as library:
        while modules.total() < _SAMPLE and (chunk := library.read(_CHUNK)):
            # A module for one GPU alone is a special case, and 2.16 starts with a run of those.
            modules.update(each for each in read_modules(chunk) if len(each.sass) > 1)
    return modules.most_common(1)[0][0]


def _cudnn(wheel: zipfile.ZipFile) -> str | None:
    for ending, pattern in _CUDNN.items():
        for name in wheel.namelist():
            if name.endswith(ending) and (match := pattern.search(wheel.read(name).decode())):
                return match[1]
    return None


def row(release: str, wheel: zipfile.ZipFile) -> str:
    (cuda,) = _CUDA.findall(wheel.read("torch/version.py").decode())
    cudnn, module = _cudnn(wheel), usual_module(wheel)
    toolkits = {each["version"]: each for each in read_data("cuda")["toolkit"]}
    kernels = str(module).replace('version = ""', f'version = "{toolkits[cuda]["ptx_version"]}"')
    source = "the wheel itself" + ("" if cudnn else "; cuDNN from the conda build's name")
    return f"""\
[[measured]]
releases = ["{release}"]
build = "official"
platforms = ["{LINUX_64}"]
cuda = "{cuda}"
cudnn = "{cudnn or _REPORTED_CUDNN[release]}"
kernels = {{ {kernels} }}
source = "{source}"
"""


def last_patches() -> dict[str, IndexFile]:
    """A Linux x86-64 wheel for each minor release of PyTorch, oldest first."""
    history = Catalog(Repositories(cache_root()), LINUX_64)["torch"]
    files = {}
    for patch, cells in read_data("pytorch/wheels")["wheels"]["torch"].items():
        file = history.file(Version(patch), Version(cells[str(LINUX_64)].split()[-1]))
        assert file, patch
        files[patch.rpartition(".")[0]] = file
    return files


def _measure(release: str, file: IndexFile) -> str:
    with zipfile.ZipFile(open_remote(file)) as wheel:
        return row(release, wheel)


def main() -> None:
    files = last_patches()
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(_measure, files, files.values()))
    (MATRICES / "pytorch" / "kernels.toml").write_text("\n".join([_HEADER, *rows]))


if __name__ == "__main__":
    main()
