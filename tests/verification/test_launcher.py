"""How the ranks under a launcher are judged. tests/e2e runs real launchers."""

import json

import pytest

from provisioner.progress import SILENT
from provisioner.system.processes import BadEnding
from provisioner.verification import launcher, transcript


@pytest.mark.parametrize("text", ["", "absent -n 2", "sh 'open"])
def test_an_unusable_launcher_is_bad_input(envforge, text):
    assert envforge("verify", ".", "--launcher", text, "--json").error == (2, "bad-launcher")


def rank(number, gpu_statuses, is_done=True):
    """What a rank of three prints, behind the label of `srun --label`."""
    check = {"event": "check", "name": "check", "detail": ""}
    events = [
        {"event": "hello", "node": f"node{number}", "rank": str(number), "size": "3"},
        {"event": "gpus", "gpus": ["stand-in"] * len(gpu_statuses)},
        {**check, "status": "passed"},
        *({**check, "status": s, "on_gpu": True, "gpu": i} for i, s in enumerate(gpu_statuses)),
        *([{"event": "done"}] if is_done else []),
    ]
    return [f"{number}: @envforge {json.dumps({**each, 'sender': number})}" for each in events]


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        (rank(2, ["passed"]), "gpu-verified"),
        (rank(2, []), "cpu-verified"),
        (rank(2, ["passed", "failed"]), "failed"),
        (rank(2, ["passed"], is_done=False), "failed"),
        ([], "failed"),
    ],
)
def test_the_weakest_rank_decides(last, verdict):
    lines = [*last, *rank(1, ["passed"]), *rank(0, ["passed"])]
    report = launcher.judge(transcript.read(lines, SILENT), asked=1)
    assert [node.verdict for node in report.nodes] == ["gpu-verified", "gpu-verified", verdict]
    assert report.verdict == verdict


def test_a_launcher_that_fails_after_every_rank_passed_fails():
    lines = [line for number in range(3) for line in rank(number, ["passed"])]
    quoted = launcher.judge(transcript.read([*lines, "It ended with status 1."], SILENT), asked=3)
    ended = launcher.judge(transcript.read([*lines, BadEnding("status 1")], SILENT), asked=3)
    assert (quoted.verdict, ended.verdict) == ("gpu-verified", "failed")


def test_each_gpu_has_its_own_verdict():
    report = launcher.judge(transcript.read(rank(0, ["failed", "passed"]), SILENT), asked=1)
    gpus = report.to_json()["nodes"][0]["gpus"]
    assert [gpu["verdict"] for gpu in gpus] == ["failed", "gpu-verified"]
