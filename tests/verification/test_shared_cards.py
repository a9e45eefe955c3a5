"""Cards that are hidden, or that others use, on a stand-in driver."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from provisioner.cli.reports import show_report
from provisioner.lockfile import lock_file
from provisioner.payload.probe import events, stage_process, supervisor
from provisioner.progress import SILENT
from provisioner.verification import launcher, transcript
from provisioner.verification.report import Report
from provisioner.workflows import verify
from tests.packages import SITE
from tests.stand_ins.server import use_cards

STARTS_THE_DRIVER = """
import contextlib, ctypes
with contextlib.suppress(OSError):
    ctypes.CDLL("libcuda.so.1").cuInit(0)
__version__ = "2.6.5"
"""


@pytest.fixture
def eager(envforge, stack):
    """An environment whose TensorFlow and package each start the driver, if there is one."""
    stack.add_wheel("eager", "1", {"eager.py": STARTS_THE_DRIVER}, layer="user")
    lock = stack.lock
    runtime = replace(lock.runtime, libraries=("libnone.so",))
    plan = replace(lock.plan, packages=("eager",))
    stack.path.write_text(lock_file.dumps(replace(lock, plan=plan, runtime=runtime)))
    assert envforge(*stack.create()).exit_code == 0
    Path("env", SITE, "tensorflow/__init__.py").write_text(STARTS_THE_DRIVER)

    def check():
        checks = envforge("verify", "env", "--json").checks
        assert [checks[e]["status"] for e in ("TensorFlow import", "Your packages")] == [
            "passed"
        ] * 2
        return checks

    return check


@pytest.mark.slow
@pytest.mark.parametrize("cards", ["i", "hi", "h"])
def test_the_driver_is_never_started_with_every_card_hidden(eager, monkeypatch, cards):
    log = use_cards(monkeypatch, cards)
    assert eager()["driver"]["status"] == "passed"
    assert "start -1" not in log.read_text()


@pytest.mark.parametrize("selection", ["-1", "", "NoDevFiles"])
def test_the_driver_is_not_started_if_the_user_hid_the_cards(eager, monkeypatch, selection):
    log = use_cards(monkeypatch, "i")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", selection)
    assert eager()["TensorFlow on a GPU"]["status"] == "skipped"
    assert log.read_text() == ""


@pytest.fixture
def server(home, monkeypatch):
    """The driver is really asked. The stages that compute pass on each card that is idle."""

    def run(cards, *, meanwhile=None, capability=86, **options):
        use_cards(monkeypatch, cards, capability)

        def stage(title, module, job, variables):
            if module in ("driver", "vacancy"):
                return stage_process.run_stage(title, module, job, variables)
            if module in ("libraries", "tensorflow_cpu"):
                return [events.check_event(module, "passed", "")], ""
            Path("cards").write_text(now := meanwhile or cards)
            status = "passed" if now[int(variables["CUDA_VISIBLE_DEVICES"])] in "ix" else "failed"
            return [events.check_event(module, status, str(variables))], ""

        job = {"gpu_build": True, "owned": False, "libraries": [], "needs_driver": False}
        monkeypatch.setattr(supervisor, "expect", lambda *_: job)
        monkeypatch.setattr(supervisor, "run_stage", stage)
        defaults = dict.fromkeys(("releases", "distributions", "require_gpu", "expect_gpu"))
        sent = []
        supervisor.Supervisor({**defaults, "timeout": 60, **options}, sent.append).run()
        lines = [events.MARKER + json.dumps(each) for each in [*sent, {"event": "done"}]]
        return transcript.read(lines, SILENT)

    return run


def verdicts(report):
    return report.verdict, [each["verdict"] for each in report.to_json()["gpus"]]


def test_a_filled_or_held_card_is_named_as_not_tried(server, capsys):
    heard = server("fihox", require_gpu=True)
    report = heard.single_report()
    each_card = ["not-tried", "gpu-verified", "not-tried", "not-tried", "gpu-verified"]
    assert verdicts(report) == ("gpu-verified", each_card)
    show_report(report, brief=True)
    shown = " ".join(capsys.readouterr().out.split())
    assert "GPU 0: not tried: only 300 MB of its memory is free" in shown
    assert "numbers on GPUs 1 and 4. In use, and not tried: GPUs 0, 2 and 3." in shown
    node = launcher.judge(heard, asked=1).to_json()["nodes"][0]
    assert [each["verdict"] for each in node["gpus"]] == each_card


def test_with_every_card_in_use_only_require_gpu_fails(server):
    report = server("hf", expect_gpu=True).single_report()
    assert verdicts(report) == ("cpu-verified", ["not-tried"] * 2)
    last = server("hf", require_gpu=True).single_report().checks[-1]
    assert (last.status, last.detail) == ("failed", "--require-gpu, but every GPU is in use")


def test_a_card_that_is_taken_during_the_checks_is_not_tried(server):
    report = server("ii", meanwhile="if").single_report()
    assert verdicts(report) == ("gpu-verified", ["gpu-verified", "not-tried"])


def test_a_card_that_fails_and_that_nobody_holds_fails_the_verdict(server):
    assert verdicts(server("iu").single_report()) == ("failed", ["gpu-verified", "failed"])


def test_the_user_s_choice_of_cards_is_kept(server, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,1")
    report = server("uih").single_report()
    assert verdicts(report) == ("gpu-verified", ["not-tried", "gpu-verified"])


@pytest.mark.parametrize(("capability", "count"), [(75, 0), (80, 1), (120, 1)])
def test_from_ampere_the_default_precision_is_tried_too(server, capability, count):
    checks = server("i", capability=capability).single_report().checks
    assert sum(each.on_gpu and "TF32" not in each.detail for each in checks) == count


def test_a_pass_that_left_a_card_out_is_not_remembered(server, envforge, stack, monkeypatch):
    reports = [server(cards).single_report() for cards in ("ih", "ii")]
    monkeypatch.setattr(verify, "probe", lambda *_: Report(checks=reports.pop(0).checks))
    for left in (1, 0, 0):
        assert envforge("create", "env", "--lock", stack.path).exit_code == 0
        assert len(reports) == left
