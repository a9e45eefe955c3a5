"""`fix` and `rebuild` on stand-ins for PyTorch's wheels, from loopback indexes."""

import json
from pathlib import Path

import pytest

from tests.changes.conftest import ENV, files, index, locked  # noqa: F401
from tests.frameworks.test_builds import OLD_DRIVER, own_index, pypi, pytestmark  # noqa: F401
from tests.packages import TENSORFLOW
from tests.projects.conftest import do  # noqa: F401
from tests.workflows.test_rebuild import REBUILD, stand_in_probe
from tests.wrecks import add_package, make_venv

FIX = ("fix", "env", "--yes", "--json", "--", "python", "train.py")
CUDNN = "nvidia-cudnn-cu12==8.9.2.26"


@pytest.fixture(autouse=True)
def wheels(pypi, monkeypatch):  # noqa: F811
    monkeypatch.setenv("ENVFORGE_PYTORCH_INDEX_URL", "file:///nonexistent")
    pypi("torch", "1.13.1", "2022-12-15", files={"torch/__init__.py": "", "torch/_six.py": ""})
    pypi("torchvision", "0.14.1", "2022-12-15", ["torch==1.13.1", "pillow"])
    pypi("triton", "2.1.0", "2023-09-01")
    stand_in_probe(monkeypatch, lambda _: "passed")


def test_fix_moves_to_the_release_with_the_name_and_takes_torchvision_along(envforge, do):  # noqa: F811
    pass_on = ("--gpu", "RTX 4070", "--with", "torchvision")
    do("create", "env", "--torch", ">=2.0,<2.2", *pass_on)
    Path("train.py").write_text("import torch._six\n")
    assert envforge(*FIX).json["outcome"] == "unfixed"  # the range was typed
    Path("requirements.txt").write_text("torch==2.1.2\ntorchvision==0.16.2\n")
