"""Which frameworks are tried, and where, on stand-ins that compute nothing.

tests/e2e/test_pytorch_probe.py has real PyTorch.
"""

import json
import os
import subprocess
import sys
import types
from dataclasses import replace
from pathlib import Path

import pytest

from provisioner.cli.reports import show_report
from provisioner.images import runner
from provisioner.lockfile import lock_file
from provisioner.payload.probe import events, limits, stage_process, supervisor
from provisioner.payload.probe.pytorch import build
from provisioner.progress import SILENT
from provisioner.verification import transcript
from tests.conftest import ROOT, execute
from tests.packages import SITE
from tests.stand_ins.server import use_cards

BOTH = ("tensorflow", "torch")
TORCH = """
import types
__version__ = "1.10.2"
version = types.SimpleNamespace(cuda={!r})
_C = types.SimpleNamespace(_cuda_getArchFlags=lambda: "sm_60 sm_70")
"""


@pytest.fixture
def probe(home, monkeypatch):
    """Stages other than the `real` ones pass, unless they are `failing`, under their own names."""
    site = Path("site").resolve()
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{ROOT}")

    def run(sources, planned=None, *, cards="i", real=(), failing=(), code=None, **expected):
        for name, text in (
            sources if isinstance(sources, dict) else dict.fromkeys(sources, "")
        ).items():
            (site / name).mkdir(parents=True, exist_ok=True)
            (site / name / "__init__.py").write_text(text)
        monkeypatch.syspath_prepend(site)
        use_cards(monkeypatch, cards)

        def stage(title, module, job, variables):
            if module in ("driver", "vacancy", *real):
                return stage_process.run_stage(title, module, job, variables)
            kind = events.IMPORT if module.endswith("cpu") else events.OTHER
            status = "failed" if module in failing else "passed"
            return [events.check_event(module, status, "", kind=kind)], ""

        job = {"gpu_build": None, "owned": False, "libraries": ["a"], "needs_driver": False}
        monkeypatch.setattr(supervisor, "expect", lambda *_: job | expected)
        monkeypatch.setattr(supervisor, "run_stage", stage)
        monkeypatch.setattr(supervisor, "find_script", lambda: None)
        checklist = {"packages": [], "code": code} | ({"frameworks": planned} if planned else {})
        options = {"releases": {}, "distributions": [], "timeout": 60, "checklist": checklist}
        sent = []
        supervisor.Supervisor(options, sent.append).run()
        lines = [events.MARKER + json.dumps(each) for each in [*sent, {"event": "done"}]]
        return transcript.read(lines, SILENT).single_report()

    return run


def named(report, status):
    return {each.name: each.detail for each in report.checks if each.status == status}


def closing(report, capsys):
    show_report(report)
    return " ".join(capsys.readouterr().out.rpartition("\n\n")[2].split())


def test_pytorch_alone_gets_its_own_stages_and_no_others(probe, capsys):
    report = probe(["torch"])
    on_gpu = [f"GPU 0 pytorch.{name}" for name in ("cudnn", "gpu", "default_precision")]
    assert [each.name for each in report.checks] == ["driver", "pytorch.cpu", *on_gpu]
    assert (
        closing(report, capsys) == "gpu-verified: PyTorch computed the right numbers on every GPU."
    )


@pytest.mark.parametrize(
    ("planned", "sentence"),
    [
        (None, "TensorFlow and PyTorch computed the right numbers on every GPU."),
        ({"tensorflow": True}, "TensorFlow computed the right numbers on every GPU."),
        (
            {"torch": True, "tensorflow": False},
            "PyTorch computed the right numbers on every GPU. TensorFlow ran on the CPU only.",
        ),
    ],
)
def test_the_verdict_names_those_that_were_tried(probe, capsys, planned, sentence):
    assert closing(probe(BOTH, planned), capsys) == f"gpu-verified: {sentence}"


@pytest.mark.parametrize(
    "stage", ["tensorflow_cpu", "tensorflow_gpu", "pytorch.cpu", "pytorch.gpu"]
)
def test_either_framework_fails_the_verdict(probe, stage):
    assert probe(BOTH, failing=[stage]).verdict == "failed"


def test_a_framework_that_the_lock_holds_must_be_there(probe):
    report = probe(["tensorflow"], {"torch": False}, real=["pytorch.cpu"])
    assert "No module named 'torch'" in named(report, "failed")["PyTorch import"]


def test_a_plan_for_the_cpu_leaves_the_card_alone_and_still_has_its_repairs_checked(probe):
    report = probe(["torch"], {"torch": False}, owned=True, gpu_build=False, repairs=[{}])
    assert list(named(report, "passed")) == ["repaired", "pytorch.cpu"]
    assert named(report, "skipped")["PyTorch on a GPU"] == "it was planned for the CPU"
    assert Path("log").read_text() == ""


def test_an_earlier_lock_for_the_cpu_is_one_for_its_pytorch_too(probe):
    assert probe(BOTH, owned=True, gpu_build=False).verdict == "cpu-verified"


def test_a_card_in_use_is_not_tried(probe):
    assert probe(["torch"], cards="hi").gpu_verdicts == {0: "not-tried", 1: "gpu-verified"}


@pytest.mark.parametrize(
    ("cuda", "detail"),
    [
        (None, "Torch not compiled with CUDA enabled: 1.10.2 cannot use an NVIDIA GPU"),
        (
            "10.2",
            "for this card (sm_86): PyTorch 1.10.2 has CUDA 10.2, with kernels for sm_60 sm_70",
        ),
    ],
)
def test_a_build_that_cannot_use_the_card_fails_once(probe, cuda, detail):
    real = ["pytorch.gpu", "pytorch.default_precision"]
    failed = named(probe({"torch": TORCH.format(cuda)}, real=real), "failed")
    assert list(failed) == ["GPU 0 PyTorch build"]
    assert failed["GPU 0 PyTorch build"].endswith(detail)


@pytest.mark.parametrize(("uses_gpu", "status"), [(True, "failed"), (False, "passed")])
def test_a_cpu_build_does_not_pass_for_a_planned_cuda_one(probe, uses_gpu, status):
    sources = {"torch": TORCH.format(None)}
    report = probe(sources, {"torch": uses_gpu}, cards="", real=["pytorch.cpu"])
    assert "PyTorch build" in named(report, status)


@pytest.mark.parametrize(
    ("flags", "served", "unserved"),
    [
        ("sm_70 sm_80", [70, 75, 86, 89], [61, 90]),
        ("sm_86 sm_100", [89, 103], [80, 120]),
        ("sm_50 compute_70", [52, 70, 120], [37, 61]),
        ("sm_90a compute_100a compute_120f", [90, 100, 121], [103, 130]),
    ],
)
def test_which_cards_a_build_has_kernels_for(flags, served, unserved):
    torch = types.ModuleType("torch")
    exec(TORCH.format("12.8").replace("sm_60 sm_70", flags), vars(torch))
    for capability in served:
        build.require_kernels(torch, capability)
    for capability in unserved:
        with pytest.raises(events.CheckFailed, match="no kernel image"):
            build.require_kernels(torch, capability)


@pytest.mark.parametrize(("first", "second"), [BOTH, BOTH[::-1]])
def test_a_clash_in_one_order_of_import_fails(probe, first, second):
    clash = f"import os, sys\nif {first!r} in sys.modules: os.abort()"
    report = probe({first: "", second: clash}, real=["together"])
    assert named(report, "failed") == {
        "TensorFlow and PyTorch together": f"import {first}, {second}: crashed (SIGABRT)"
    }


def test_a_project_s_names_are_looked_up_in_pytorch(probe):
    def checked(*names):
        code = {"names": names, "side_names": [], "imports": [], "side_imports": []}
        return probe({"torch": "cat = 1", "torchvision": "ops = 1"}, real=["project"], code=code)

    passed = named(checked("torch.cat", "torchvision.ops"), "passed")
    assert passed["Project's names"] == "2 PyTorch names exist"
    failed = named(checked("torch.cat", "torch._six"), "failed")
    assert failed == {"Project's names": "these do not exist: torch._six"}


def test_the_longest_run_counts_a_second_framework_s_stages(probe):
    alone, both = (len(probe(BOTH, dict.fromkeys(each, True)).checks) for each in (BOTH[:1], BOTH))
    more = limits.longest_run_seconds(1, 2) - limits.longest_run_seconds(1)
    assert more == (both - alone) * limits.STAGE_SECONDS


def test_an_image_s_python_with_pytorch_is_found(home):
    Path("torch.py").touch()
    variables = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    found = execute(*runner._ENTRY_POINTS[0], "-c", "print('found')", env=variables)
    assert found.stdout == "found\n"


@pytest.fixture
def hooked(envforge, stack):
    """Each framework loads libshared.so by its name, and says whose it got."""

    def library(owner):
        source = f"int owner(void) {{ return {owner}; }}"
        command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libshared.so", "-xc", "-", "-o", "built"]
        subprocess.run(command, input=source, text=True, check=True)
        return Path("built").read_bytes()

    stack.add_conda("shared", "1", {"lib/libshared.so": library(1)}, "cuda")
    runtime = replace(stack.lock.runtime, libraries=("libshared.so",))
    stack.path.write_text(lock_file.dumps(replace(stack.lock, runtime=runtime)))
    assert envforge(*stack.create()).exit_code == 0
    load = "import ctypes; print(ctypes.CDLL('libshared.so').owner())"
    Path("env", SITE, "tensorflow/__init__.py").unlink()
    Path("env", SITE, "tensorflow/__init__.py").write_text(load)

    def add_torch(bundles):
        Path("env", SITE, "torch/lib").mkdir(parents=True)
        Path("env", SITE, "torch/__init__.py").write_text(load)
        if bundles:
            Path("env", SITE, "torch/lib/libshared.so").write_bytes(library(2))

    return add_torch


@pytest.mark.parametrize(("bundles", "owner"), [(False, "1"), (True, "2")])
def test_both_get_one_library_whichever_is_imported_first(hooked, bundles, owner):
    hooked(bundles)
    for order in ("tensorflow, torch", "torch, tensorflow"):
        assert execute("env/bin/python", "-c", f"import {order}").stdout.split() == [owner] * 2


def test_looking_for_an_absent_pytorch_loads_nothing(hooked):
    code = "import importlib.util as u, sys; u.find_spec('torch'); print(*sys.modules)"
    loaded = execute("env/bin/python", "-c", code).stdout.split()
    assert "_envforge.hook" in loaded
    assert "_envforge.runtime" not in loaded
