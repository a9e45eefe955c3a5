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
    pypi("numpy", "1.23.5", "2022-11-20")
    stand_in_probe(monkeypatch, lambda _: "passed")


def venv(packages, torch=None):
    """`torch` is PyPI's wheel of that version, with what it pins."""
    site = make_venv("env", packages)
    if torch:
        add_package(site, "torch", torch, requires=[CUDNN, "triton==2.1.0"])
        for pin in (CUDNN, "triton==2.1.0"):
            add_package(site, *pin.split("=="))
    return site


def rebuilt(envforge, *options):
    result = envforge(*REBUILD, *options)
    assert result.exit_code == 0, result.stdout
    return result.json


def test_rebuild_keeps_the_release_and_mends_what_broke_it(envforge):
    venv("torchvision==0.15.2 numpy==2.0.0 dates==1.0", torch="2.1.2")
    done = rebuilt(envforge)
    assert [each["code"] for each in done["findings"]] == ["numpy-mismatch", "addon-mismatch"]
    wanted = {"torch": "2.1.2", "torchvision": "0.16.2", "numpy": "1.26.0", "dates": "1.0"}
    assert wanted.items() <= locked().items()
    assert envforge("doctor", "env").exit_code == 0
    before = locked()
    assert (rebuilt(envforge)["changed"], locked()) == ([], before)


def test_another_release_brings_its_own_cuda_and_torchvision(envforge):
    venv("torchvision==0.16.2", torch="2.1.2")
    done = rebuilt(envforge, "--torch", "2.0")
    assert {each["name"] for each in done["dropped"]} == {"nvidia-cudnn-cu12", "triton"}
    assert (locked()["torchvision"], "nvidia-cudnn-cu11" in locked()) == ("0.15.2", True)


@pytest.mark.parametrize("build", ["cpu", "cu118"])
def test_a_variant_stays(own_index, envforge, build):  # noqa: F811
    venv(f"torch==2.1.2+{build} torchvision==0.16.2+{build}")
    rebuilt(envforge)
    assert (locked()["torch"], locked()["torchvision"]) == (f"2.1.2+{build}", f"0.16.2+{build}")


def test_another_machine_gets_another_build(own_index, envforge):  # noqa: F811
    venv("torch==2.1.2+cpu torchvision==0.16.2+cpu")
    rebuilt(envforge, "--gpu", "RTX 4070")
    assert (locked()["torch"], locked()["torchvision"]) == ("2.1.2", "0.16.2")
    rebuilt(envforge, *OLD_DRIVER)
    assert (locked()["torch"], locked()["torchvision"]) == ("2.1.2+cu118", "0.16.2+cu118")
    assert "nvidia-cudnn-cu12" not in locked()


def test_conda_s_pytorch_becomes_the_wheel(envforge):
    site = venv("torch==2.1.2 torchvision==0.16.2 triton==2.1.0")
    Path("env/conda-meta").mkdir()
    for record, inside in {
        "pytorch-2.1.2-py3.11_cuda12.1_0": "torch-2.1.2",
        "torchvision-0.16.2-py311_cu121": "torchvision-0.16.2",
        "torchtriton-2.1.0-py311": "triton-2.1.0",
        **dict.fromkeys(["pytorch-cuda-12.1-0", "pytorch-mutex-1.0-cuda", "mkl-2023.1.0-0"]),
    }.items():
        paths = [f"{site.relative_to(ENV.resolve())}/{inside}.dist-info/RECORD"] if inside else []
        Path(f"env/conda-meta/{record}.json").write_text(json.dumps({"files": paths}))
    done = rebuilt(envforge)
    assert (done["plan"]["torch"], done["plan"]["packages"]) == ("2.1.2", ["torchvision"])


def test_beside_tensorflow_it_is_a_package(envforge):
    venv(f"tensorflow-cpu=={TENSORFLOW} torch==2.1.2")
    plan = rebuilt(envforge, "--torch", "2.0", "--cpu")["plan"]
    assert (plan["framework"], plan["tensorflow"], plan["torch"]) == (
        "tensorflow",
        TENSORFLOW,
        "2.0.1",
    )


@pytest.mark.slow
def test_fix_moves_to_the_release_that_has_the_name(envforge):
    venv("torchvision==0.16.2", torch="2.1.2")
    rebuilt(envforge, "--gpu", "RTX 4070")
    Path("train.py").write_text("import torch._six\n")
    done = envforge(*FIX).json
    assert (done["outcome"], len(done["attempts"])) == ("works", 2)
    assert (locked()["torch"], locked()["torchvision"]) == ("1.13.1", "0.14.1")
    assert "nvidia-cudnn-cu12" not in locked()


def test_fix_leaves_a_release_that_was_typed(envforge, do):  # noqa: F811
    do("create", "env", "--torch", "2.1")
    Path("train.py").write_text("import torch._six\n")
    assert (envforge(*FIX).json["outcome"], locked()["torch"]) == ("unfixed", "2.1.2")


def test_fix_adds_the_matching_torchvision(envforge, do):  # noqa: F811
    do("create", "env", "--torch", "2.0")
    Path("train.py").write_text("import torchvision\n")
    assert (envforge(*FIX).json["outcome"], locked()["torchvision"]) == ("works", "0.15.2")


def test_a_variant_out_of_reach_is_a_failed_attempt(envforge):
    venv("", torch="2.1.2")
    rebuilt(envforge, "--gpu", "RTX 4070")
    Path("train.py").write_text(
        "raise SystemExit('a.cu:1:1: fatal error: THC/THC.h: No such file (torch)')\n"
    )
    before = files()
    done = envforge(*FIX).json
    assert (done["outcome"], files()) == ("unfixed", before)
    assert any(
        "cu113" in each["error"] and "out of reach" in each["error"] for each in done["attempts"]
    )
