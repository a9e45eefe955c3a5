"""Whether a missing GPU is a fault, against C stand-ins for the driver and NVML."""

import shutil
import sys

import pytest

from provisioner.payload.probe import cards, driver
from provisioner.payload.probe.events import CheckFailed
from provisioner.payload.probe.stage_process import run_stage
from provisioner.verification.report import Check, Report
from provisioner.workflows.verify import explain
from tests.conftest import ROOT, execute

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler"
)
NO_DEVICE, UNKNOWN = "100", "999"


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    for name, source in (("libcuda.so.1", "listing_driver.c"), ("libnvidia-ml.so.1", "nvml.c")):
        command = ("cc", "-shared", "-fPIC", "-o", folder / name, ROOT / "tests/stand_ins" / source)
        assert execute(*command).exit_code == 0
    return folder


@pytest.fixture
def ask(stand_ins, home):
    def run(card, error, selection=None):
        variables = {"LD_LIBRARY_PATH": str(stand_ins), "STAND_IN_CARD": card}
        variables |= {"STAND_IN_CUDA_ERROR": error, "PYTHONPATH": str(ROOT)}
        variables |= {} if selection is None else {"CUDA_VISIBLE_DEVICES": selection}
        return run_stage("driver", "driver", {"timeout": 60}, variables)[0][0]

    return run


@pytest.mark.parametrize(
    ("card", "selection", "cause"),
    [
        ("unsplit", None, "MIG mode is on with no instance"),
        ("whole", None, "NVML lists NVIDIA A100-SXM4-40GB, but CUDA finds no GPU"),
        ("whole", "0", "CUDA finds no GPU"),
        ("whole", "GPU-aa", "CUDA finds no GPU"),
        ("split", "MIG-cccc", "CUDA finds no GPU"),
        ("split", "MIG-GPU-aaaa/1/0", "CUDA finds no GPU"),
    ],
)
def test_a_card_that_nvml_lists_and_cuda_lacks_fails_with_the_cause(ask, card, selection, cause):
    report = explain(Report(checks=[Check.of(ask(card, NO_DEVICE, selection))]))
    assert report.verdict == "failed"
    first = report.diagnosis.findings[0]
    assert (first.code, first.confidence) == ("driver-not-loaded", "certain")
    assert cause in first.evidence[0]


@pytest.mark.parametrize("error", [NO_DEVICE, UNKNOWN])
@pytest.mark.parametrize("selection", ["", "-1", "-1,0", "NoDevFiles", "1", "GPU-ffff", "MIG-ffff"])
def test_a_card_that_was_hidden_is_no_fault(ask, selection, error):
    assert ask("whole", error, selection) == {"event": "gpus", "gpus": []}


def test_another_job_s_card_is_no_fault(ask):
    assert ask("denied", NO_DEVICE) == {"event": "gpus", "gpus": []}


def test_any_other_error_with_a_listed_card_fails(ask):
    assert "failed call to cuInit" in ask("whole", UNKNOWN)["detail"]


def test_a_card_on_the_bus_needs_a_driver_unless_it_is_a_container_s_host_s(home, monkeypatch):
    def absent():
        raise OSError("libcuda.so.1: cannot open shared object file")

    monkeypatch.setattr(driver, "Driver", absent)
    monkeypatch.setattr(cards, "nvml_cards", list)
    monkeypatch.setattr(cards, "nvidia_pci_devices", lambda: ["1B80"])
    monkeypatch.setattr(cards, "in_container", lambda: False)
    with pytest.raises(CheckFailed, match="its driver does not load"):
        driver.list_gpus()
    monkeypatch.setattr(cards, "in_container", lambda: True)
    assert driver.list_gpus() == []
