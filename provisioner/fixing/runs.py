"""One run of the user's command, and how its failure compares with another's."""

import enum
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field

from provisioner.doctor.boundaries import Boundary, Owners
from provisioner.doctor.checks.examination import environments_in, writer_of
from provisioner.doctor.findings import Diagnosis
from provisioner.doctor.logs.rules import judge_log
from provisioner.doctor.logs.scanner import scan
from provisioner.doctor.logs.tracebacks import Failure, Frame
from provisioner.errors import InputError, redact, shorten
from provisioner.prefix.inventory import Inventory, take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.system import processes

_TAIL = 4000
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|\S*[/\\]\S*|\d+")


class Outcome(enum.StrEnum):
    WORKS = "works"
    STILL_RUNNING = "still-running"
    UNFIXED = "unfixed"


@dataclass(frozen=True, kw_only=True)
class Run:
    """What a failed one holds was read while its packages were in place."""

    outcome: Outcome
    error: str | None = None
    tail: str = ""  # of its output
    chain: tuple[Failure, ...] = ()
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    inventory: Inventory | None = None
    owners: Owners | None = None
    boundaries: tuple[Boundary, ...] = ()

    @property
    def has_failed(self) -> bool:
        return self.outcome is Outcome.UNFIXED

    @property
    def own_frames(self) -> list[Frame]:
        frames = self.chain[-1].frames if self.chain else ()
        return [each for each in frames if not (each.package or each.is_plumbing)]

    def fails_like(self, other: "Run") -> bool:
        errors = {_INCIDENTAL.sub("", each.error or "") for each in (self, other)}
        return len(errors) == 1 and self.lead_over(other) == 0

    def lead_over(self, other: "Run") -> int:
        """Above 0 if it got further in the user's own code, and below if less far."""
        ours, theirs = self.own_frames, other.own_frames
        for one, its in zip(ours, theirs, strict=False):
            if one.path != its.path:
                return 1
            if one.line != its.line:
                return (one.line or 0) - (its.line or 0)
        return max(len(ours) - len(theirs), 0)


def run_command(command: Sequence[str], prefix: Prefix, patience: float) -> Run:
    variables = prefix.activated(os.environ) | {"PYTHONUNBUFFERED": "1"}
    program = shutil.which(command[0], path=variables["PATH"])
    if program is None:
        hint = "give the command after --, such as: -- python train.py"
        raise InputError("bad-usage", f"There is no program {shorten(command[0])!r}.", [hint])
    with tempfile.TemporaryFile() as log:
        status = processes.run_group([program, *command[1:]], log, patience, variables)
        if not status:
            return Run(outcome=Outcome.STILL_RUNNING if status is None else Outcome.WORKS)
        log.seek(max(log.seek(0, os.SEEK_END) - _TAIL, 0))
        tail = log.read().decode(errors="replace").strip()
        log.seek(0)
        seen = scan(log)
    inventory = take_inventory(prefix)
    writer = writer_of(seen, environments_in(inventory))
    owners, said = Owners(inventory), shorten(tail.rpartition("\n")[2], 300)
    error = seen.chain[-1].quote if seen.chain else f"It ended with status {status}. {said}"
    return Run(
        outcome=Outcome.UNFIXED,
        error=redact(error.strip()),
        tail=tail,
        chain=seen.chain,
        diagnosis=judge_log(seen, writer.matrix, writer.setting),
        inventory=inventory,
        owners=owners,
        boundaries=tuple(each for one in reversed(seen.chain) for each in owners.boundaries(one)),
    )
