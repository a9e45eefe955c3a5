"""Packages and operators that are compiled against PyTorch."""

import pytest

from provisioner.errors import NothingFitsError
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.workflows.selection import Selection, resolve_selection
from tests.readers.folder.conftest import commit_on, write

pytestmark = pytest.mark.usefixtures("home")
ADA = ("RTX 4070",)
LOADER = "from torch.utils.cpp_extension import load\nop = load('op', ['op.cu'])\n"


def typed(version, *packages, **options):
    versions = {FRAMEWORKS["pytorch"]: version}
    return resolve_selection(Selection(versions=versions, requirements=packages, **options))


def project(files, **options):
    return resolve_selection(Selection(files=(str(write(files)),), **options))


def tools(resolution):
    return {each.name for each in resolution.wanted.conda}


def test_an_extension_gets_nvcc_where_that_is_packaged():
    assert tools(typed("2.1", "torch-scatter", gpus=ADA)) >= {"gxx", "ninja", "cuda-nvcc-impl"}


def test_for_the_cpu_a_compiler_is_enough():
    found = tools(typed("1.13", "torch-scatter", cpu=True))
    assert "gxx" in found
    assert "cuda-nvcc-impl" not in found


@pytest.mark.parametrize(
    ("version", "package", "options", "said"),
    [
        ("1.13", "mmcv-full", {"gpus": ADA}, "no nvcc for CUDA 11.7 .--torch 2.1 has one"),
        ("2.1", "flash-attn", {"cpu": True}, "it needs CUDA"),
        ("2.1", "detectron2", {"gpus": ADA}, "--with git.https://github.com/facebookresearch"),
    ],
)
def test_what_cannot_be_built_is_refused_with_a_way_out(version, package, options, said):
    with pytest.raises(NothingFitsError, match=said):
        typed(version, package, **options)


def test_an_mmcv_without_operators_needs_nothing():
    assert not tools(typed("1.13", "mmcv==1.7.0", gpus=ADA))
    commit_on("2021-06-01", {"train.py": "import torch, mmcv"})
    assert not tools(project({}, gpus=ADA))


def test_a_project_moves_to_a_release_with_nvcc_and_its_extension_with_it():
    pins = "torch==1.8.1\ntorch-scatter==2.0.6"
    found = project({"train.py": "import torch, torch_scatter", "requirements.txt": pins}, gpus=ADA)
    assert str(found.plan.minor) == "2.1"
    assert "torch-scatter==2.1.2" in map(str, found.wanted.required)


def test_one_that_the_code_does_without_moves_nothing():
    pins = "torch==1.13.1\ntorch-scatter==2.1.0"
    found = project({"train.py": "import torch", "requirements.txt": pins}, gpus=ADA)
    assert (str(found.plan.minor), found.plan.packages, tools(found)) == ("1.13", (), set())


@pytest.mark.parametrize(
    "files",
    [
        {"train.py": LOADER, "op.cu": ""},
        {"op/setup.py": "from torch.utils.cpp_extension import CUDAExtension", "op/op.cu": ""},
        {"train.py": "from torch.utils import cpp_extension as c\nc.load_inline(cuda_sources=s)"},
    ],
)
def test_a_projects_own_cuda_operator_gets_nvcc(files):
    commit_on("2021-06-01", {"train.py": "import torch", **files})
    found = project({}, gpus=ADA)
    assert (str(found.plan.minor), "cuda-nvcc-impl" in tools(found)) == ("2.1", True)


def test_an_operator_for_a_removed_header_stays_on_a_release_that_has_it():
    found = project({"train.py": LOADER, "op.cu": "#include <THC/THC.h>"}, gpus=ADA)
    assert str(found.plan.minor) == "1.10"
    assert any("with an nvcc of yours" in each.text for each in found.plan.evidence)
