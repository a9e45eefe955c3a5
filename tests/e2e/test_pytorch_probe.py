"""The probe on real PyTorch, in environments that envforge did not make."""

import shutil
from dataclasses import asdict

import pytest
from uv import find_uv_bin

from provisioner.matrix.releases import Repair
from provisioner.payload import repairs
from tests.e2e.conftest import succeed

pytestmark = pytest.mark.e2e
RELEASES = {
    "1.4": ("3.8", "torch==1.4.0", "torchvision==0.5.0"),
    "1.10": ("3.8", "torch==1.10.2", "torchvision==0.11.3"),
    "2.1": ("3.11", "torch==2.1.2", "torchvision==0.16.2", "tensorflow==2.15.1"),
    "2.16": ("3.13", "torch==2.16.0", "torchvision==0.29.2"),
}
COMPUTED = [
    "PyTorch .numpy()",
    "PyTorch convolution",
    "PyTorch convolution gradient",
    "PyTorch training step",
    "PyTorch run-time kernel",
    "PyTorch Fourier transform",
    "torchvision nms",
]
SABOTAGE = """
import torch, torchvision, torch.nn.functional as F
def _spoil(owner, name, change):
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments: change(original(*arguments)))
"""
FAULTS = {
    "PyTorch .numpy()": "_spoil(torch.Tensor, 'numpy', lambda x: x + 1)",
    "PyTorch convolution": "_spoil(F, 'conv2d', lambda x: x + 1)",
    "PyTorch convolution gradient": "_spoil(F, 'conv2d', lambda x: 2 * x - x.detach())",
    "PyTorch training step": "torch.optim.SGD.step = lambda self: None",
    "PyTorch run-time kernel": "_unit = torch.jit.CompilationUnit\n"
    "torch.jit.CompilationUnit = lambda text: _unit(text.replace('+', '-'))",
    "PyTorch Fourier transform": "torch.fft.fft = torch.fft.ifft",
    "torchvision nms": "_spoil(torchvision.ops, 'nms', lambda x: x[:-1])",
}


@pytest.fixture(scope="module", params=RELEASES)
def release(request, micromamba, work):
    """Its prefix. One at a time, and with no cache, since each takes gigabytes."""
    python, *wheels = RELEASES[request.param]
    prefix, root = work / f"torch-{request.param}", {"MAMBA_ROOT_PREFIX": str(work / "mamba")}
    succeed(micromamba, "create", "-yp", prefix, "-c", "conda-forge", f"python={python}", env=root)
    succeed(find_uv_bin(), "pip", "install", "--no-cache", "-p", prefix / "bin/python", *wheels)
    yield prefix
    shutil.rmtree(prefix)


def site_of(prefix):
    return next(prefix.glob("lib/python*/site-packages"))


def test_every_check_passes_on_the_cpu(installed, release):
    result = installed("verify", release, "--json")
    assert result.json["report"]["verdict"] == "cpu-verified"
    assert {result.checks[name]["status"] for name in COMPUTED} == {"passed"}
    assert result.checks["PyTorch build"]["detail"].startswith("CUDA 1")
    has_both = (site_of(release) / "tensorflow").exists()
    for name in ("Keras model", "TensorFlow and PyTorch together"):
        assert (name in result.checks) == has_both


def test_with_no_compiler_only_llvm_makes_a_kernel(installed, release):
    result = installed("verify", release, "--json", env={"CXX": "absent"})
    status = "passed" if release.name == "torch-1.10" else "skipped"
    assert (result.exit_code, result.checks["PyTorch run-time kernel"]["status"]) == (0, status)


def test_a_stand_in_card_never_passes(installed, release, listing_driver):
    variables = {**listing_driver, "STAND_IN_CAPABILITY": "86"}
    checks = installed("verify", release, "--json", env=variables).checks
    failed = [name for name, each in checks.items() if each["status"] == "failed"]
    assert any(name.startswith("GPU 0 PyTorch ") for name in failed)
    is_static = release.name.startswith("torch-1.")
    bare = checks["GPU 0 PyTorch's cuDNN convolution"]
    assert bare["status"] == ("skipped" if is_static else "failed")
    lacks_kernels = "no kernel image" in checks["GPU 0 PyTorch build"]["detail"]
    assert lacks_kernels == (release.name == "torch-1.10")


def test_each_check_can_fail(installed, release):
    if release.name != "torch-1.10":
        pytest.skip("the faults are written for one release")
    start = site_of(release) / "torch/__init__.py"
    sound = start.read_text()
    try:
        for name, fault in FAULTS.items():
            start.write_text(sound + SABOTAGE + fault)
            check = installed("verify", release, "--json").checks[name]
            assert check["status"] == "failed", name
            assert check["detail"].startswith(("wrong numbers", "the shape")), name
    finally:
        start.write_text(sound)


def test_only_1_10_asks_for_an_executable_stack(installed, release):
    file, site = "torch/lib/libtorch_cpu.so", site_of(release)
    if not (site / file).exists():
        pytest.skip("this release has no such library")
    repair = asdict(
        Repair(name="", reason="", distribution="torch", file=file, target="GNU_STACK", modules=1)
    )
    assert repairs.is_in_effect(repair, str(site)) == (release.name != "torch-1.10")
    repairs.apply(repair, str(site))
    assert " RWE " not in succeed("readelf", "-lW", site / file).stdout
    assert installed("verify", release).exit_code == 0
