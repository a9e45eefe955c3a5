"""Turns the probe's output into checks. Silence is never a pass."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from provisioner.errors import shorten
from provisioner.payload.probe import events
from provisioner.progress import Progress
from provisioner.system.processes import BadEnding, Line
from provisioner.verification.report import Check, CheckKind, Report, Status


@dataclass
class Run:
    """One process's run of the probe."""

    node: str = "unknown"
    rank: str | None = None
    size: str | None = None
    node_list: str | None = None
    stage: str = "start-up"
    is_done: bool = False
    gpus: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    output: str = ""


@dataclass(frozen=True)
class Transcript:
    runs: list[Run]
    other_lines: list[str]
    ended_badly: bool = False

    def unfinished(self, stage: str) -> Check:
        last = shorten(" ".join(self.other_lines[-3:]), 600) or "It gave no answer."
        detail = f"the probe did not finish stage '{stage}': {last}"
        return Check(name="probe", status=Status.FAILED, detail=detail)

    def checks_of(self, run: Run) -> list[Check]:
        return run.checks if run.is_done else [*run.checks, self.unfinished(run.stage)]

    def single_report(self) -> Report:
        run = self.runs[0] if self.runs else Run()
        return Report(checks=self.checks_of(run), output="\n".join([run.output, *self.other_lines]))


def _is_well_formed(event: dict[str, Any]) -> bool:
    """Other programs write to the same stream, and a rank's fields come from its variables."""
    return (
        all(
            isinstance(event.get(key, ""), str)
            for key in ("node", "stage", "name", "detail", "text", "framework")
        )
        and all(isinstance(event.get(key), str | None) for key in ("rank", "size", "nodes"))
        and isinstance(event.get("gpus", []), list)
        and event.get("status", Status.FAILED) in list(Status)
        and event.get("kind", CheckKind.OTHER) in list(CheckKind)
    )


def read(lines: Iterable[Line], progress: Progress) -> Transcript:
    runs: dict[str, Run] = {}
    other: deque[str] = deque(maxlen=200)
    ended_badly = False
    for line in lines:
        if isinstance(line, BadEnding):
            ended_badly = True
            other.append(line.description)
            continue
        event = events.parse(line)
        if event is None:
            other.extend([line] if line.strip() else [])
            continue
        run = runs.setdefault(str(event.get("sender")), Run())
        if not _is_well_formed(event):
            detail = f"its answer was garbled: {shorten(line, 200)}"
            run.checks.append(Check(name="probe", status=Status.FAILED, detail=detail))
            continue
        match event:
            case {"event": "hello", "node": node, "rank": rank, "size": size}:
                run.node, run.rank, run.size = node, rank, size
                run.node_list = event.get("nodes")
            case {"event": "start", "stage": stage}:
                run.stage = stage
                progress.start(f"Checking {stage}")
            case {"event": "end", "stage": stage}:
                progress.finish(f"Checking {stage}")
            case {"event": "check", "name": _, "status": _, "detail": _}:
                run.checks.append(Check.of(event))
            case {"event": "gpus", "gpus": gpus}:
                run.gpus = gpus
            case {"event": "output", "text": text}:
                run.output += text
            case {"event": "say", "text": text}:
                progress.say(text)
            case {"event": "done"}:
                run.is_done = True
    for run in runs.values():
        progress.finish(f"Checking {run.stage}")
    return Transcript(list(runs.values()), list(other), ended_badly)
