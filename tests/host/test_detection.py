import shutil
import sys

import pytest

from provisioner.host import detection
from provisioner.payload.probe import cards
from provisioner.payload.probe.cards import nvidia_pci_devices
from tests.conftest import ROOT, envforge_process, execute

TWO_GPUS = """\
0, GPU-aaaa, NVIDIA GeForce GTX 1080, 0x1B8010DE, 8192, 10, 535.104.05, 6.1
1, GPU-bbbb, NVIDIA A100-SXM4-40GB, 0x20B010DE, [Insufficient Permissions], [N/A], 535.104.05, 8.0
"""
NO_CONTACT = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
LISTING = """\
GPU 0: GTX (UUID: GPU-aaaa)
GPU 1: A100 (UUID: GPU-bbbb)
  MIG 3g.20gb Device 0: (UUID: MIG-cccc)
"""


@pytest.fixture
def nvidia_smi(envforge, tmp_path, monkeypatch):
    """Installs a stand-in nvidia-smi, on a machine whose NVML does not load."""
    monkeypatch.setattr(detection.nvml, "query", lambda: None)
    monkeypatch.setattr(cards, "nvidia_pci_devices", list)
    monkeypatch.setattr(cards, "in_container", lambda: False)
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(answer, status=0, unknown_field="none"):
        program = tmp_path / "nvidia-smi"
        program.write_text(
            f"#!{sys.executable}\nimport sys\n"
            f"if {unknown_field!r} in sys.argv[1]: sys.exit('not a valid field to query')\n"
            f"print({LISTING!r} if sys.argv[1] == '-L' else {answer!r}); sys.exit({status})\n"
        )
        program.chmod(0o755)

    return install


def test_every_gpu_is_listed_and_unreadable_cells_are_null(envforge, nvidia_smi):
    nvidia_smi(TWO_GPUS)
    found = envforge("detect", "--json").json
    assert (found["status"], found["driver_version"]) == ("working", "535.104.05")
    assert [(g["compute_capability"], g["memory_mib"], g["mig_uuids"]) for g in found["gpus"]] == [
        ("6.1", 8192, []),
        ("8.0", None, ["MIG-cccc"]),
    ]


def test_a_driver_without_compute_cap_is_answered_from_the_table(envforge, nvidia_smi):
    nvidia_smi("0, GPU-a, Tesla K80, 0x102D10DE, 11441, 0, 470.82.01", unknown_field="compute_cap")
    assert envforge("detect", "--json").json["gpus"][0]["compute_capability"] == "3.7"
    assert envforge("resolve", "--tf", "2.17", "--json").error == (3, "gpu-too-old")


def test_an_unknown_card_on_an_old_driver_has_an_unknown_fit(envforge, nvidia_smi):
    nvidia_smi("0, GPU-a, Prototype, 0xFFFF10DE, 1, 0, 470.82.01", unknown_field="compute_cap")
    assert envforge("resolve", "--tf", "2.6", "--json").json["plan"]["gpus"][0]["fit"] == "unknown"


def test_naming_a_gpu_turns_detection_of_the_driver_off(envforge, nvidia_smi):
    nvidia_smi(TWO_GPUS.replace("535.104.05", "470.82.01"))
    assert envforge("resolve", "--tf", "2.15", "--json").error == (3, "driver-too-old")
    assert envforge("resolve", "--tf", "2.15", "--gpu", "t4").exit_code == 0


@pytest.mark.parametrize(
    ("answer", "status", "expected"),
    [
        ("No devices were found", 6, "no-gpu"),
        (NO_CONTACT, 9, "driver-not-loaded"),
        (
            "Failed to initialize NVML: Driver/library version mismatch",
            18,
            "driver-library-mismatch",
        ),
    ],
)
def test_failures_are_told_apart(envforge, nvidia_smi, monkeypatch, answer, status, expected):
    monkeypatch.setattr(cards, "may_have_card", lambda: True)
    nvidia_smi(answer, status)
    assert envforge("detect", "--json").json["status"] == expected


def test_a_login_node_whose_nvidia_smi_lacks_a_card_has_no_fault(envforge, nvidia_smi):
    nvidia_smi(NO_CONTACT, 9)
    assert envforge("detect", "--json").json["status"] == "no-gpu"
    assert envforge("doctor", "--json").json["findings"] == []


def test_a_container_is_not_blamed_for_its_host_s_card(envforge, nvidia_smi, monkeypatch):
    monkeypatch.setattr(cards, "nvidia_pci_devices", lambda: ["1B80"])
    monkeypatch.setattr(cards, "in_container", lambda: True)
    assert envforge("detect", "--json").json["status"] == "no-gpu"


def test_a_card_with_no_driver_at_all_is_found_on_the_bus(
    envforge, nvidia_smi, tmp_path, monkeypatch
):
    assert envforge("detect", "--json").json["status"] == "no-gpu"
    for slot, kind in (("0", "0x030000"), ("1", "0x040300")):  # the card, and its audio function
        (tmp_path / "bus" / slot).mkdir(parents=True)
        for name, value in (("vendor", "0x10de"), ("class", kind), ("device", "0x1b80")):
            (tmp_path / "bus" / slot / name).write_text(value + "\n")
    monkeypatch.setattr(cards, "nvidia_pci_devices", lambda: nvidia_pci_devices("bus"))
    found = envforge("detect", "--json").json
    assert found["status"] == "driver-not-loaded"
    assert [gpu["name"] for gpu in found["gpus"]] == ["GeForce GTX 1080"]


@pytest.mark.parametrize(
    ("selection", "order", "visible"),
    [
        ("", "", []),
        ("-1", "", []),
        ("0", "", ["8.0"]),
        ("0", "PCI_BUS_ID", ["6.1"]),
        ("0,7,1", "PCI_BUS_ID", ["6.1"]),
        ("GPU-aa", "", ["6.1"]),
        ("MIG-cccc", "", ["8.0"]),
        ("MIG-GPU-bbbb/1/0", "", ["8.0"]),
    ],
)
def test_cuda_visible_devices(envforge, nvidia_smi, monkeypatch, selection, order, visible):
    nvidia_smi(TWO_GPUS)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", selection)
    monkeypatch.setenv("CUDA_DEVICE_ORDER", order)
    plan = envforge("resolve", "--tf", "2.6", "--json").json["plan"]
    assert [gpu["compute_capability"] for gpu in plan["gpus"]] == visible


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler")
def test_the_real_binding_reads_a_stand_in_nvml(home, tmp_path):
    source = ROOT / "tests" / "stand_ins" / "nvml.c"
    assert execute("cc", "-shared", "-fPIC", "-o", "libnvidia-ml.so.1", source).exit_code == 0
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    found = envforge_process("detect", "--json", env=env).json
    (gpu,) = found["gpus"]
    assert (found["source"], found["driver_version"]) == ("nvml", "535.104.05")
    assert (gpu["compute_capability"], gpu["memory_mib"]) == ("8.0", None)
    assert gpu["mig_uuids"] == ["MIG-bbbb", "MIG-cccc"]
    mismatch = envforge_process("detect", "--json", env={**env, "STAND_IN_NVML_ERROR": "18"})
    assert mismatch.json["status"] == "driver-library-mismatch"
