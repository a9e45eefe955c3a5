"""How the probe reports failure. tests/e2e runs it on real TensorFlow."""

import json
import sys
import types
from pathlib import Path

import numpy
import pytest

from provisioner.payload.probe import events, supervisor
from provisioner.payload.probe.arithmetic import Arithmetic
from provisioner.payload.probe.comparisons import compare
from provisioner.progress import SILENT
from provisioner.system.locations import PACKAGE
from provisioner.verification import transcript
from provisioner.workflows.verify import explain
from tests.conftest import execute
from tests.packages import SITE


@pytest.mark.parametrize(
    ("source", "detail"),
    [
        ("import os; os.abort()", "stage 'TensorFlow on the CPU' crashed (SIGABRT)"),
        ("import os; os._exit(0)", "stage 'TensorFlow on the CPU' ended early with status 0"),
        ("import time; time.sleep(60)", "stage 'TensorFlow on the CPU' timed out after 3 s"),
        ("raise TypeError('no descriptors')", "TypeError: no descriptors"),
    ],
)
def test_a_failure_names_its_stage_and_check(envforge, stack, source, detail):
    envforge(*stack.create())
    Path("env", SITE, "tensorflow/__init__.py").write_text(source)
    result = envforge("verify", "env", "--timeout", "3", "--json")
    assert (result.exit_code, result.json["report"]["verdict"]) == (1, "failed")
    assert result.checks["TensorFlow import"]["detail"].startswith(detail)


def test_a_dead_interpreter_fails(envforge, stack):
    envforge(*stack.create())
    Path("env/bin/python").unlink()
    result = envforge("verify", "env", "--json")
    assert result.json["report"]["verdict"] == "failed"


def test_a_folder_that_is_no_environment_is_bad_input(envforge):
    assert envforge("verify", ".", "--json").error == (2, "not-an-environment")


@pytest.mark.parametrize("actual", [[1, 2.1], [1, float("nan")], [1, float("inf")], [1], [[1, 2]]])
def test_wrong_numbers_never_pass(actual):
    assert compare([1, 2.0001], numpy.array([1.0, 2.0])) == "matches NumPy"
    with pytest.raises(events.CheckFailed):
        compare(actual, numpy.array([1.0, 2.0]))


@pytest.mark.parametrize("element", ["float32", "float16"])
def test_ten_bits_of_precision_pass_and_one_lost_term_does_not(element):
    def judged(terms):
        def on_tensor_cores(_, left, right):
            rounded = [each.astype("float16").astype("float32") for each in (left, right)]
            return rounded[0][:, :terms].dot(rounded[1][:terms]).astype("float16")

        tf = types.SimpleNamespace(Session=None, matmul=None, __version__="2.6")
        arithmetic = Arithmetic(tf, "/gpu:0")
        arithmetic._evaluate = on_tensor_cores
        return arithmetic.rounded_product(element)

    assert judged(128) == "matches NumPy"
    with pytest.raises(events.CheckFailed, match="wrong numbers"):
        judged(127)


@pytest.mark.parametrize(
    ("checks", "verdict"),
    [
        ([], "failed"),
        ([("skipped", False)], "failed"),
        ([("passed", False), ("skipped", True)], "cpu-verified"),
        ([("passed", False), ("passed", True)], "gpu-verified"),
        ([("passed", True), ("failed", True)], "failed"),
    ],
)
def test_verdict(checks, verdict):
    assert events.verdict([{"status": s, "on_gpu": on_gpu} for s, on_gpu in checks]) == verdict


def test_a_check_s_detail_is_the_cause_and_not_where_the_operation_was_defined(capfd):
    with events.check("convolution"):
        raise RuntimeError(
            "Graph execution error:\n\n"
            "Detected at node 'Conv2D' defined at (most recent call last):\n"
            "    File \"a.py\", line 1, in <module>\n      convolve()\nNode: 'Conv2D'\n"
            "DNN library is not found.\n\t [[{{node Conv2D}}]]\n\n"
            "Original stack trace for 'Conv2D':"
        )
    last = events.parse(capfd.readouterr().out.splitlines()[-1])
    assert last["detail"] == "RuntimeError: DNN library is not found."


def test_passes_followed_by_silence_are_a_failure():
    line = '@envforge {"event": "check", "name": "a", "status": "passed", "detail": ""}'
    assert transcript.read([line], SILENT).single_report().verdict == "failed"
    whole = transcript.read([line, '@envforge {"event": "done"}'], SILENT)
    assert whole.single_report().verdict == "cpu-verified"


def assert_valid_on(python, *paths):
    options = ["--no-tips", "--violations", f"-t={python}-", "--exclude", "typing"]
    result = execute(Path(sys.executable).with_name("vermin"), *options, *paths)
    assert result.exit_code == 0, result.stdout


def test_the_payload_is_valid_python_3_5():
    assert_valid_on("3.5", PACKAGE / "payload")


def test_what_every_environment_runs_is_valid_python_2_7():
    """compat.py has a half for each Python, so only tests/e2e can judge it."""
    names = ("alias", "fatbin", "finish", "hook", "repairs", "runtime", "undo")
    files = [PACKAGE / "payload" / f"{name}.py" for name in names]
    assert_valid_on("2.7", *files, PACKAGE / "payload/probe")


@pytest.mark.parametrize(
    ("retry", "code"), [("passed", "gpu-memory-preallocation"), ("failed", None)]
)
def test_a_gpu_failure_is_tried_again_with_memory_growth(monkeypatch, retry, code):
    def stand_in_stage(title, module, job, variables):
        if module == "driver":
            found = {"event": "gpus", "gpus": ["stand-in"]}
            return [found, {"event": "capabilities", "numbers": [86]}], ""
        grows = variables.get("TF_FORCE_GPU_ALLOW_GROWTH") == "true"
        status = "passed" if module != "tensorflow_gpu" else retry if grows else "failed"
        return [events.check_event(module, status, "Failed to get convolution algorithm")], ""

    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    monkeypatch.setenv("ENVFORGE_WARM_UP", "0")
    monkeypatch.setattr(supervisor, "run_stage", stand_in_stage)
    job = {"gpu_build": True, "owned": True, "libraries": [], "needs_driver": False}
    monkeypatch.setattr(supervisor, "expect", lambda *_: job)
    lines = []
    options = {"releases": {}, "distributions": [], "timeout": 1}
    supervisor.Supervisor(options, lambda e: lines.append(events.MARKER + json.dumps(e))).run()
    report = explain(
        transcript.read([*lines, '@envforge {"event": "done"}'], SILENT).single_report()
    )
    assert (report.verdict, report.checks[-1].status) == ("failed", retry)
    certain = [each.code for each in report.diagnosis.findings if each.confidence == "certain"]
    assert certain == ([code] if code else [])
