"""The cuDNN stage against a stand-in that is compiled with each real cudnn.h."""

import pytest

from provisioner.payload.probe.stage_process import run_stage
from tests.conftest import ROOT
from tests.e2e.conftest import succeed

pytestmark = pytest.mark.e2e
STAND_INS = ROOT / "tests" / "stand_ins"


@pytest.fixture
def convolve(environment, tmp_path):
    def run(version, fault=""):
        nvidia = next(environment("2.22").glob("lib/python3.14/site-packages/nvidia"))
        own = nvidia / "cudnn" if version == "2.22" else environment(version)
        headers = [
            f"-I{each}/include" for each in (own, nvidia / "cuda_runtime", nvidia / "cuda_nvcc")
        ]
        repositories = [STAND_INS / "computing_cudnn.c", STAND_INS / "listing_driver.c"]
        succeed(
            "cc", "-shared", "-fPIC", "-w", *headers, *repositories, "-o", tmp_path / "libcuda.so.1"
        )
        (tmp_path / "libcudnn.so.0").symlink_to("libcuda.so.1")
        job = {"libraries": ["libcudnn.so.0"], "owned": False, "timeout": 5}
        variables = {"LD_LIBRARY_PATH": str(tmp_path), "STAND_IN_FAULT": fault}
        events, _ = run_stage("cuDNN on GPU 0", "bare_cudnn", job, variables)
        (check,) = [event for event in events if event["event"] == "check"]
        return check["status"], check["detail"]

    return run


@pytest.mark.parametrize(
    ("version", "cudnn"), [("1.15", "7.6.5"), ("2.6", "8.1.0"), ("2.22", "9.10.2")]
)
def test_the_calls_match_the_real_header(convolve, version, cudnn):
    assert convolve(version) == ("passed", f"cuDNN {cudnn} matches the reference")


@pytest.mark.parametrize(
    ("fault", "detail"),
    [
        ("wrong", "1 of 336 values are wrong"),
        ("silent", "336 of 336 values are wrong"),
        ("no-handle", "Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR"),
        ("crash", "stage 'cuDNN on GPU 0' crashed (SIGABRT)"),
        ("hang", "stage 'cuDNN on GPU 0' timed out after 5 s"),
    ],
)
def test_each_fault_fails(convolve, fault, detail):
    assert convolve("2.6", fault) == ("failed", detail)
