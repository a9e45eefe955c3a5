# ruff: noqa: E501
"""Faults of drivers and of NVIDIA's tools, and whose failure a log shows."""

from pathlib import Path

import pytest

from provisioner.doctor.checks import host
from provisioner.host.devices import Detection, Device, DriverStatus
from tests.doctor.test_cures import called, lacks, traceback
from tests.doctor.test_logs import NO_KERNEL, diagnose

DOUBLE_FREE = "free(): double free detected in tcache 2\nAborted (core dumped)\n"
BUSY = "InternalError: cudaSetDevice() on GPU:0 failed. Status: CUDA-capable device(s) is/are busy or unavailable\n"
NO_PLAN = "E cuda_fft.cc:223] failed to make cuFFT batched plan:5\n"
NVLINK = "INTERNAL: nvlink exited with non-zero error code 256, output: nvlink fatal   : {}\n"
ADA = "name: NVIDIA GeForce RTX 4090, pci bus id\n"
TORCH_ERROR = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def on(release, text):
    return f"TensorFlow version {release}\n{text}"


@pytest.mark.parametrize(
    ("code", "cure", "log"),
    [
        ("wsl-driver-abort", "unset CUDA_VISIBLE_DEVICES", "me@DESKTOP-1:~$ CUDA_VISIBLE_DEVICES=-1 python a.py\n" + DOUBLE_FREE),
        ("wsl-driver-abort", "set_visible_devices([], 'GPU')", 'os.environ["CUDA_VISIBLE_DEVICES"] = ""\n' + DOUBLE_FREE),
        ("wsl-driver-abort", "device_count", on("1.15", DOUBLE_FREE + "#11 cuInit () from /usr/lib/wsl/drivers/libcuda.so.1.1")),
        ("driver-too-old", "525.85.05 or newer", on("2.18", "Driver Version: 525.78.01\n" + BUSY)),
        ("gpu-busy", "nvidia-smi", on("2.17", "Driver Version: 525.78.01\n" + BUSY)),
        ("gpu-busy", "nvidia-smi", on("2.18", "Driver Version: 550.54.14\n" + BUSY)),
        ("gpu-busy", "update the NVIDIA driver", on("2.18", BUSY)),
        ("cufft-too-old", "--tf 2.4 --gpu 8.9", on("2.4", ADA + NO_PLAN)),
        ("cufft-too-old", "--tf 2.9 --gpu 8.9", on("2.9", ADA + NO_PLAN)),
        ("cuda-shadowed", "compilation_parallelism=1", NVLINK.format("Input file 'a.cubin' newer than toolkit (122 vs 120)")),
        ("cuda-shadowed", "compilation_parallelism=1", NVLINK.format("Unsupported gpu architecture 'sm_70'")),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_the_cause_and_its_cure(matrix, code, cure, log):
    first = diagnose(matrix, log).findings[0]
    assert first.code == code
    assert cure in first.fix


@pytest.mark.parametrize(
    "log", [DOUBLE_FREE, on("2.15", ADA + NO_PLAN), on("2.9", "GeForce RTX 3090\n" + NO_PLAN)]
)
def test_the_same_words_elsewhere_are_no_finding(matrix, log):
    assert diagnose(matrix, log).findings == []


@pytest.mark.parametrize(
    ("is_wsl", "driver", "selection", "codes"),
    [
        (True, "576.02", "-1", ["wsl-driver-abort"]),
        (True, "580.88", "", ["wsl-driver-abort", "gpu-hidden"]),
        (True, "572.42", "-1", []),
        (False, "580.65.06", "-1", []),
    ],
)
def test_hiding_every_card_is_a_fault_on_wsl(home, monkeypatch, is_wsl, driver, selection, codes):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", selection)
    monkeypatch.setattr(host, "is_wsl", lambda: is_wsl)
    card = Device(index=0, name="stand-in", visible=False)
    found = Detection(status=DriverStatus.WORKING, source="nvml", driver_version=driver, gpus=(card,))  # fmt: skip
    assert [e.code for e in host.check_host(found, None) if e.code != "cpu-unsupported"] == codes


@pytest.mark.parametrize(
    ("log", "package"),
    [
        (ADA + called("f", f"jaxlib.xla_extension.XlaRuntimeError: {NO_KERNEL}", "jax/_src/dispatch.py"), "jax"),
        (called("f", "XlaRuntimeError: FAILED_PRECONDITION: DNN library initialization failed.", "jax/_src/compiler.py"), "jax"),
    ],
    ids=range(2),
)  # fmt: skip
def test_another_framework_s_failure_gets_no_cure_of_tensorflow_s(matrix, log, package):
    diagnosis = diagnose(matrix, log)
    assert (diagnosis.findings, diagnosis.unrecognised.package) == ([], package)


@pytest.mark.parametrize(
    ("code", "log"),
    [
        ("driver-too-old", called("f", "RuntimeError: The NVIDIA driver on your system is too old", "torch/cuda/__init__.py")),
        ("tf1-code", called("f", lacks("tensorflow", "Session"), "torch/utils/a.py")),
        ("gpu-too-new", ADA + traceback("f()", f"InternalError: {NO_KERNEL}", "torch/a.py", "tensorflow/a.py")),
    ],
    ids=range(3),
)  # fmt: skip
def test_the_machine_s_faults_and_tensorflow_s_own_are_still_found(matrix, code, log):
    assert diagnose(matrix, log).findings[0].code == code


@pytest.mark.parametrize("data", [b"", b" \r\n\n", "\n".encode("utf-16"), b"\xef\xbb\xbf"])
def test_an_empty_log_is_said_to_be_empty(envforge, data):
    Path("log").write_bytes(data)
    assert envforge("doctor", "--log", "log", "--json").error == (2, "log-unreadable")
    assert "is empty" in envforge("doctor", "--log", "log").stderr
