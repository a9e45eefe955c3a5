# ruff: noqa: E501
"""PyTorch's faults, in logs and in environments. The cards here are stand-ins."""

import json
import shlex
from pathlib import Path

import pytest

from provisioner.host import detection
from provisioner.host.devices import Detection, Device, DriverStatus
from provisioner.verification.report import Check, Report, Status
from provisioner.workflows.verify import explain
from tests.doctor.test_checks import HEALTHY, doctor  # noqa: F401
from tests.doctor.test_cures import ENV, PIP, absent, called, commands, lacks, traceback
from tests.doctor.test_gpu_faults import ADA, TORCH_ERROR
from tests.doctor.test_logs import diagnose
from tests.manual import parse
from tests.wrecks import add_package, make_venv

REBUILD = f"envforge rebuild {ENV}"
NO_CODE = """torch/cuda/__init__.py:146: UserWarning:
Some card with CUDA capability sm_{} is not compatible with the current PyTorch installation.
The current PyTorch install supports CUDA capabilities {}.
"""
NVCC = "RuntimeError: \nThe detected CUDA version ({}) mismatches the version that was used to compile\nPyTorch ({}). Please make sure to use the same CUDA versions."


def on(release, text):
    return f"PyTorch version: {release}\n{text}"


def raised(error, inside="torch/a.py"):
    return called("f", error, inside)


CASES = [
    ("gpu-too-new", "envforge create --torch 1.12 --gpu 8.6", NO_CODE.format(86, "sm_37 sm_50 sm_60 sm_70")),
    ("gpu-too-new", "envforge create --torch 2.0 --gpu 9.0", on("1.13.1", NO_CODE.format(90, "sm_37 sm_86"))),
    ("gpu-too-old", "envforge create --torch 2.14 --gpu 6.1", on("2.16.0", NO_CODE.format(61, "sm_75 sm_80"))),
    ("gpu-too-new", f"{REBUILD} --torch 1.10 --gpu 8.9", on("1.10.2", ADA + raised(TORCH_ERROR))),
    ("gpu-too-new", "envforge matrix --torch", TORCH_ERROR),
    ("gpu-too-new", "envforge create --torch 2.16 --gpu 8.9", "tensorflow/core/util/port.cc\n" + ADA + traceback("x.cuda()", TORCH_ERROR)),
    ("cpu-only-build", f"{REBUILD} --torch 2.1 --gpu 8.9", on("2.1.2+cpu", ADA + raised("AssertionError: Torch not compiled with CUDA enabled"))),
    ("addon-mismatch", f'{PIP} --upgrade "torchvision==0.17.*"', on("2.2.2", traceback("f()", "RuntimeError: operator torchvision::nms does not exist", "torchvision/a.py"))),
    ("addon-mismatch", f"{REBUILD} --with torchvision", traceback("f()", "RuntimeError: Detected that PyTorch and torchvision were compiled with different CUDA major versions.", "torchvision/a.py")),
    ("addon-mismatch", f'{PIP} --upgrade "torchvision==0.16.*"', on("2.1.2", traceback("import torch._six", absent("torch._six"), "torchvision/a.py"))),
    ("nvcc-mismatch", f"{REBUILD} --torch 2.1 --build cu118", on("2.1.2", raised(NVCC.format("11.8", "12.1")))),
    ("nvcc-mismatch", f"{REBUILD} --compilers", on("2.1.2", raised(NVCC.format("11.8", "12.1")))),
    ("numpy-mismatch", f'{PIP} --upgrade "numpy<2,>=1.21"', raised("RuntimeError: Numpy is not available")),
    ("numpy-mismatch", f'{PIP} --upgrade "numpy<1.24,>=1.21"', on("2.4.1", raised(lacks("numpy", "float")))),
    ("executable-stack", REBUILD, traceback("f()", "ImportError: libtorch_cpu.so: cannot enable executable stack as shared object requires: Invalid argument", "torch/__init__.py")),
    ("driver-too-old", f"{REBUILD} --torch 2.1 --driver 470", on("2.1.2", raised("RuntimeError: The NVIDIA driver on your system is too old (found version 11040)."))),
    ("api-removed", "envforge create --torch 1.13", traceback("from torch._six import inf", absent("torch._six"))),
    ("api-removed", "envforge create --torch 1.8", traceback("from torch._six import container_abcs", "ImportError: cannot import name 'container_abcs' from 'torch._six'")),
    ("api-removed", f"{REBUILD} --torch 2.1", traceback("import torchvision.transforms.functional_tensor", absent("torchvision.transforms.functional_tensor"), "sharpen/a.py")),
    ("api-removed", f"{REBUILD} --torch 2.5", raised("_pickle.UnpicklingError: Weights only load failed.")),
    ("release-too-old", "envforge create --torch 2.0", traceback("torch.compile(f)", lacks("torch", "compile"))),
    ("release-too-old", "envforge create --torch 2.4", on("2.1.2", traceback("check()", "RuntimeError: This requires PyTorch >= 2.4"))),
    ("dependency-mismatch", f'{PIP} --upgrade "setuptools<59.6"', on("1.10.2", raised(lacks("distutils", "version")))),
    ("package-missing", "pip install torch", traceback("import torch", absent("torch"))),
]  # fmt: skip


@pytest.mark.parametrize(("code", "command", "log"), CASES, ids=range(len(CASES)))
def test_a_log_gets_its_cause_and_cure(matrix, code, command, log):
    diagnosis = diagnose(matrix, log)
    first = diagnosis.findings[0]
    assert (first.code, diagnosis.unrecognised) == (code, None)
    assert command in commands(first.fix)
    for each in diagnosis.findings:
        assert not any(word in each.summary + each.fix for word in ("TensorFlow", "Keras", "--tf"))
    for line in (each for each in commands(first.fix) if each.startswith("envforge ")):
        parse(shlex.split(line)[1:])


@pytest.mark.parametrize(
    "log",
    [
        on("2.16.0", traceback("x.get_shape()", "AttributeError: 'Tensor' object has no attribute 'get_shape'")),
        on("2.16.0", traceback("torch.optim.Adam(p, decay=1)", "TypeError: Adam.__init__() got an unexpected keyword argument 'decay'")),
        traceback("torch.zeroes(1)", lacks("torch", "zeroes")),
        raised("RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 4x5)"),
    ],
    ids=range(4),
)  # fmt: skip
def test_a_mistake_in_the_program_is_no_finding(matrix, log):
    diagnosis = diagnose(matrix, log)
    assert (diagnosis.findings, bool(diagnosis.unrecognised)) == ([], True)


@pytest.fixture
def card(monkeypatch):
    def attach(capability, driver="580.65"):
        gpu = Device(index=0, name="Stand-in", compute_capability=capability)
        found = Detection(status=DriverStatus.WORKING, source="nvml", driver_version=driver, gpus=(gpu,))  # fmt: skip
        monkeypatch.setattr(detection.nvml, "query", lambda *_: found)

    return attach


@pytest.mark.parametrize(
    ("packages", "gpu", "codes"),
    [
        ("torch==1.10.2 torchvision==0.11.3 numpy==1.23.5", None, []),
        ("torch==1.10.2+cu113 torchvision==0.11.3+cu113", ["8.6"], []),
        ("torch==1.10.2 torchvision==0.11.3", ["8.6"], ["gpu-too-new"]),
        ("torch==2.8.0", ["6.1"], ["gpu-too-old"]),
        ("torch==2.8.0+cu126", ["6.1"], []),
        ("torch==2.1.2", ["8.6", "470.82"], ["driver-too-old"]),
        ("torch==2.1.2+cpu", None, []),
        ("torch==2.1.2+cpu", ["8.6"], ["cpu-only-build"]),
        ("torch==2.1.2+rocm5.6", ["12.0"], []),
        ("torch==2.1.2 torchvision==0.15.2", None, ["addon-mismatch"]),
        ("torch==1.10.2+cu113 torchvision==0.11.3", None, ["addon-mismatch"]),
        ("torch==1.13.1 numpy==2.0.1", None, ["numpy-mismatch"]),
        ("torch==2.4.1 numpy==2.0.1", None, []),
        ("torch==1.10.2 setuptools==65.0", None, ["dependency-mismatch"]),
        (f"{HEALTHY} torch==2.1.2", None, []),
        (f"{HEALTHY.replace('3.19.6', '4.21.0')} torch==2.1.2 torchvision==0.15.2", None, ["protobuf-mismatch", "addon-mismatch"]),
    ],
)  # fmt: skip
def test_an_environment(doctor, card, packages, gpu, codes):  # noqa: F811
    make_venv("env", packages, "3.9")
    if gpu:
        card(*gpu)
    assert doctor("env") == codes


def test_the_cure_for_a_card_keeps_the_release_where_a_variant_serves(envforge, card):
    make_venv("env", "torch==1.10.2", "3.9")
    card("8.6")
    (finding,) = envforge("doctor", "env", "--json").json["findings"]
    assert "1.10.2+cu113" in finding["fix"]
    assert finding["fix"].endswith("--torch 1.10 --gpu 8.6 --driver 580.65")


def test_a_variant_s_companion_comes_from_its_index(envforge):
    make_venv("env", "torch==2.1.2+cu118 torchvision==0.15.2+cu118", "3.9")
    (finding,) = envforge("doctor", "env", "--json").json["findings"]
    assert commands(finding["fix"])[0].endswith("/whl/cu118")


@pytest.mark.parametrize(("build", "codes"), [("py3.9_cpu_0", ["cpu-only-build"]), ("py3.9_cuda11.3_0", [])])  # fmt: skip
def test_conda_s_build_is_not_taken_for_pypi_s(doctor, card, build, codes):  # noqa: F811
    site = make_venv("env", "", "3.9")
    add_package(site, "torch", "1.10.2")
    Path("env/conda-meta").mkdir()
    Path(f"env/conda-meta/pytorch-1.10.2-{build}.json").write_text(json.dumps({}))
    card("8.6")
    assert doctor("env") == codes


def test_of_two_frameworks_the_log_s_own_is_cured(envforge):
    make_venv("env", f"{HEALTHY} torch==2.1.2", "3.9")
    Path("log").write_text(traceback("import torch._six", absent("torch._six")))
    (finding,) = envforge("doctor", "env", "--log", "log", "--json").json["findings"]
    assert commands(finding["fix"])[-1].endswith("env --torch 1.13")


def test_a_failed_check_of_an_image_is_explained():
    check = Check(name="NumPy", status=Status.FAILED, detail="RuntimeError: Numpy is not available", framework="PyTorch")  # fmt: skip
    (finding,) = explain(Report(checks=[check])).diagnosis.findings
    assert (finding.code, "PyTorch" in finding.summary) == ("numpy-mismatch", True)
