"""What a verification found."""

import enum
from dataclasses import asdict, dataclass, field
from typing import Any

from provisioner.doctor.findings import Diagnosis
from provisioner.payload.probe import events

NOT_TRIED = "not-tried"  # what a GPU in use has in place of a verdict


class Verdict(enum.StrEnum):
    """From the weakest to the strongest."""

    FAILED = "failed"
    CPU_VERIFIED = "cpu-verified"
    GPU_VERIFIED = "gpu-verified"


class Status(enum.StrEnum):
    PASSED = events.PASSED
    FAILED = events.FAILED
    SKIPPED = events.SKIPPED


class CheckKind(enum.StrEnum):
    DRIVER = events.DRIVER
    LIBRARY = events.LIBRARY
    SETUP = events.SETUP
    IMPORT = events.IMPORT
    NOT_RUN = events.NOT_RUN
    IN_USE = events.IN_USE
    LAUNCHER = "launcher"
    FILES = "files"
    OTHER = events.OTHER


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    status: Status
    detail: str
    kind: CheckKind = CheckKind.OTHER
    on_gpu: bool = False
    gpu: int | None = None
    package: str | None = None  # one of the user's
    framework: str | None = None  # the title of the one whose stage made it

    @staticmethod
    def of(fields: dict[str, Any]) -> "Check":
        """From the probe's event or an environment's marker."""
        return Check(
            name=fields["name"],
            status=Status(fields["status"]),
            detail=fields["detail"],
            kind=CheckKind(fields.get("kind", CheckKind.OTHER)),
            on_gpu=fields.get("on_gpu", False),
            gpu=fields.get("gpu"),
            package=fields.get("package"),
            framework=fields.get("framework"),
        )

    def to_json(self) -> dict[str, str]:
        return {"name": self.name, "status": self.status, "detail": self.detail}


def verdict_of(checks: list[Check]) -> Verdict:
    return Verdict(events.verdict([asdict(check) for check in checks]))


def gpu_verdict(checks: list[Check], index: int) -> str:
    own = [check for check in checks if check.gpu == index]
    return NOT_TRIED if any(each.kind is CheckKind.IN_USE for each in own) else verdict_of(own)


@dataclass(frozen=True, kw_only=True)
class NodeReport:
    """One rank under a launcher."""

    node: str
    rank: str | None
    checks: list[Check]
    gpus: list[str]

    @property
    def label(self) -> str:
        return self.node if self.rank is None else f"{self.node} (rank {self.rank})"

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.checks)

    def to_json(self) -> dict[str, Any]:
        return {
            "node": self.node,
            "rank": self.rank,
            "verdict": self.verdict,
            "gpus": [
                {"index": index, "name": name, "verdict": gpu_verdict(self.checks, index)}
                for index, name in enumerate(self.gpus)
            ],
            "checks": [check.to_json() for check in self.checks],
        }


@dataclass(frozen=True, kw_only=True)
class Report:
    checks: list[Check]
    output: str = ""  # what the failed stages printed
    nodes: list[NodeReport] = field(default_factory=list)
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    hints: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """Under a launcher, that of the weakest rank."""
        verdicts = {verdict_of(self.checks), *(node.verdict for node in self.nodes)}
        return min(verdicts, key=list(Verdict).index)

    @property
    def has_failed(self) -> bool:
        return self.verdict is Verdict.FAILED

    @property
    def gpu_verdicts(self) -> dict[int, str]:
        """Under a launcher, each node has its own."""
        indexes = sorted({each.gpu for each in self.checks if each.gpu is not None})
        return {} if self.nodes else {each: gpu_verdict(self.checks, each) for each in indexes}

    @property
    def left_a_gpu_out(self) -> bool:
        return any(each.kind is CheckKind.IN_USE for each in self.checks)

    def to_json(self) -> dict[str, Any]:
        parts = {
            "nodes": [node.to_json() for node in self.nodes],
            "gpus": [{"index": i, "verdict": each} for i, each in self.gpu_verdicts.items()],
        }
        return {
            "verdict": self.verdict,
            "checks": [check.to_json() for check in self.checks],
            **{name: part for name, part in parts.items() if part},
            **self.diagnosis.to_json(),
        }
