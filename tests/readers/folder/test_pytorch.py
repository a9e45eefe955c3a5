"""A PyTorch project, read by the same code as a TensorFlow one."""

from pathlib import Path

import pytest

from provisioner.readers.folder import contents
from provisioner.workflows.selection import Selection, resolve_here
from tests.packages import wheel
from tests.readers.folder.conftest import ANY, commit_on, write

NET = """\
import torch
net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
torch.optim.SGD(net.parameters(), 0.1)
"""
LOGGER = "import tensorflow as tf\nw = tf.summary.FileWriter('.')\ns = tf.Summary()\n"
KERAS_NET = f"{ANY}tf.keras.Sequential()\ntf.keras.optimizers.SGD()\n"
INDEX = "https://download.pytorch.org/whl"
ADA = ("--gpu", "RTX 4070")


class Plan:
    def __init__(self, result):
        assert result.exit_code == 0, result.stdout
        self.fields = result.json["plan"]
        self.title = "tensorflow" if self.fields.get("tensorflow") else "pytorch"
        self.release = self.fields["version"].rpartition(".")[0]
        self.packages = self.fields["packages"]
        self.warnings = "\n".join(self.fields["warnings"])
        self.said = "\n".join(each["text"] for each in self.fields["evidence"])


@pytest.fixture
def plan(envforge):
    def run(files, *options, given=""):
        return Plan(envforge("resolve", "-r", write(files) / given, "--json", *options))

    return run


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"train.py": NET}, "pytorch"),
        ({"train.py": NET, "requirements.txt": "tensorboard\ntensorflow"}, "pytorch"),
        ({"train.py": f"{NET}import logger", "logger.py": LOGGER}, "pytorch"),
        ({"train.py": NET, "convert.py": KERAS_NET}, "pytorch"),
        ({"train.py": KERAS_NET, "convert.py": NET}, "tensorflow"),
        ({"train_a.py": NET, "train_b.py": KERAS_NET}, "tensorflow"),
        ({"train.py": f"{ANY}from torch.utils.data import DataLoader, Dataset"}, "tensorflow"),
        ({"train.py": "import timm"}, "pytorch"),
        ({"train.py": "import transformers", "requirements.txt": "torch"}, "pytorch"),
        ({"run.py": "", "examples/a.py": NET, "requirements.txt": "tensorflow"}, "tensorflow"),
        ({"requirements.txt": "pytorch-lightning\ntensorboard"}, "pytorch"),
        ({"requirements.txt": "torch\nkeras"}, "tensorflow"),
    ],
)
def test_the_main_code_chooses_the_framework_and_then_the_lists(plan, files, expected):
    assert plan(files).title == expected


def test_a_typed_framework_is_obeyed(plan):
    found = plan({"train.py": NET}, "--tf", "2.15")
    assert (found.title, found.packages) == ("tensorflow", ["torch"])


def test_a_bare_command_reads_the_folder_once(home, monkeypatch):
    monkeypatch.chdir(
        write({"train.py": NET, "other.py": ANY, "requirements.txt": "torch==1.13.1"})
    )
    walked, walk = [], contents.walk
    monkeypatch.setattr(contents, "walk", lambda folder: walked.append(folder) or walk(folder))
    assert str(resolve_here(Selection(cpu=True)).plan.version) == "1.13.1"
    assert walked == [Path()]


@pytest.mark.parametrize(
    ("name", "text", "release"),
    [
        ("requirements.txt", "torch==1.7.1+cu110\ntorchvision==0.8.2+cu110", "1.7"),
        (
            "requirements.txt",
            f"{INDEX}/cu110/torch-1.7.1%2Bcu110-cp38-cp38-linux_x86_64.whl",
            "1.7",
        ),
        (
            "requirements.txt",
            f"torch @ {INDEX}/cpu/torch-1.9.0+cpu-cp38-cp38-linux_x86_64.whl",
            "1.9",
        ),
        ("requirements.txt", "pytorch==1.4.0", "1.4"),
        ("requirements.txt", "torchvision==0.10.0", "1.9"),
        ("requirements.txt", "torch==0.4.1", "1.0"),
        (
            "environment.yml",
            "dependencies:\n- pytorch=1.7.1=py3.8_cuda11.0.221_cudnn8.0.5_0",
            "1.7",
        ),
        ("environment.yml", "dependencies:\n- pytorch::pytorch=1.12\n- cpuonly", "1.12"),
        ("Pipfile", '[packages]\ntorch = "==1.8.1"', "1.8"),
        ("pyproject.toml", '[project]\ndependencies = ["torch~=2.1.0"]', "2.1"),
        ("Dockerfile", "FROM pytorch/pytorch:1.6.0-cuda10.1-cudnn7-runtime", "1.6"),
        ("Dockerfile", "FROM nvcr.io/nvidia/pytorch:21.04-py3", "1.9"),
        ("Dockerfile", "FROM pytorch/pytorch:1.6.0\nRUN conda install pytorch=1.8.1", "1.8"),
    ],
)
@pytest.mark.parametrize("is_alone", [True, False])
def test_a_list_names_the_release(plan, name, text, release, is_alone):
    found = plan({name: text, "train.py": NET}, "--cpu", given=name if is_alone else "")
    assert (found.title, found.release) == ("pytorch", release)


@pytest.mark.parametrize(
    ("line", "release"),
    [
        ("Tested with PyTorch 1.4 and TensorFlow 2.3.", "1.4"),
        ("pip install torch==1.7.1+cu110", "1.7"),
        ("* torchvision 0.6.0", "1.5"),
        ("PyTorch 2.0", "2.0"),
        ("pytorch >= 1.0, and pytorch-lightning 1.2", "1.10"),
        ("PyTorch 0.4.1", "1.0"),
    ],
)
def test_a_readme_names_the_release_or_leaves_it_to_the_date(plan, line, release):
    commit_on("2021-12-01", {"train.py": NET, "README.md": line})
    assert plan({}, "--cpu").release == release


def test_a_version_from_before_the_first_release_is_told_of(plan):
    found = plan({"train.py": NET, "requirements.txt": "torch==0.4.1"}, "--cpu")
    assert "is older than envforge builds, so 1.0 stands in for it" in found.warnings


def test_what_came_with_pytorch_is_not_the_users(plan):
    pins = "torch==2.1.0 triton==2.1.0 nvidia-cudnn-cu12==8.9.2.26 nvidia-nvtx-cu12==12.1.105"
    lines = [f"--extra-index-url {INDEX}/cu121", *pins.split(), "lit==16.0.6", "absl-py==2.0.0"]
    conda = "dependencies: [cudatoolkit=11.3, mkl, pytorch-cuda=12.1, magma-cuda121]"
    found = plan({"train.py": NET, "requirements.txt": "\n".join(lines), "environment.yml": conda})
    assert (found.packages, found.warnings) == (["absl-py"], "")


def test_a_base_image_adds_no_second_framework(plan):
    assert plan({"train.py": ANY, "Dockerfile": "FROM pytorch/pytorch:1.6.0"}).packages == []


@pytest.mark.parametrize("given", ["", "requirements.txt"])
def test_a_pinned_torchvision_gives_way_when_the_release_moves(plan, given):
    files = {"train.py": NET, "requirements.txt": "torch==1.4.0\ntorchvision==0.5.0"}
    found = plan(files, "--torch", "1.13", *ADA, given=given)
    assert found.packages == ["torchvision"]
    assert "PyTorch 1.13 needs torchvision==0.14.*" in found.warnings


def test_a_card_moves_the_release_and_the_plan_says_so(plan):
    found = plan(
        {"train.py": NET, "requirements.txt": "torch==1.4.0\ntimm==0.3.2"}, "--gpu", "H100"
    )
    assert found.release == "2.0"
    assert "PyTorch 2.0 is the nearest release that suits it and that fits" in found.said
    assert "PyTorch 2.0 needs timm 0.4.12 or later" in found.warnings


@pytest.mark.parametrize(
    ("line", "release"),
    [
        ("from torch._six import container_abcs", "1.8"),
        ("from torch._six import inf", "1.13"),
        ("assert torch.__version__.startswith('1.5')", "1.5"),
    ],
)
def test_the_code_limits_the_release(plan, line, release):
    assert plan({"train.py": NET + line}, "--cpu").release == release


def test_imports_get_their_packages_and_other_frameworks_do_not(plan):
    main = (
        "import timm, einops, pytorch_lightning\nfrom torch.utils.tensorboard import SummaryWriter"
    )
    found = plan({"train.py": NET + main, "show.py": "import torchvision, tensorflow, jax"})
    expected = ["einops", "pytorch-lightning", "six", "tensorboard", "timm", "torchvision"]
    assert found.packages == expected


def test_a_tool_gets_the_framework_that_it_requires(envforge, mirror, monkeypatch):
    files = {"tool/__init__.py": NET, "tool/convert.py": KERAS_NET}
    mirror.add_pypi("tool", *wheel("tool", "1.0", files, ["torch>=1.7"]), uploaded="2022-12-01")
    monkeypatch.chdir(write({"notes.txt": ""}))
    found = Plan(envforge("resolve", "--with", "tool", "--cpu", "--json"))
    assert (found.title, found.release) == ("pytorch", "1.13")
