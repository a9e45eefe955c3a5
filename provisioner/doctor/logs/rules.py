"""Applies the rules of matrices/diagnoses.toml to a log."""

from collections.abc import Mapping
from typing import IO, Any

from packaging.version import Version

from provisioner.compat.matrix import Matrix, minor_of
from provisioner.doctor.findings import (
    Diagnosis,
    Note,
    fill_summary,
    make_finding,
    merge,
)
from provisioner.doctor.logs.inference import Conclusions, infer
from provisioner.doctor.logs.scanner import scan
from provisioner.errors import redact
from provisioner.system.locations import read_data


def _evidence_for(rule: Mapping[str, Any], conclusions: Conclusions) -> list[str] | None:
    """None if the rule does not hold."""
    holds = conclusions.evidence
    if any(name in holds for name in rule.get("unless", ())):
        return None
    lines = []
    for condition in rule["when"]:
        names = [name for name in condition.split("|") if name in holds]
        if not names:
            return None
        lines += [line for name in names for line in holds[name]]
    return list(dict.fromkeys(lines))[:4]


def diagnose_log(
    stream: IO[bytes],
    matrix: Matrix,
    known: Mapping[str, str] | None = None,
    version: Version | None = None,
) -> Diagnosis:
    """`known` and `version` describe the environment that wrote the log, where it is at hand."""
    seen = scan(stream)
    if version:
        seen = seen.with_value(
            "tensorflow", str(minor_of(version)), f"TensorFlow version {version}"
        )
    conclusions = infer(seen, matrix)
    facts = {**(known or {}), **conclusions.facts}
    facts.update(
        {name: known[name] for name in ("build", "pip", "suggested") if known and name in known}
    )
    data = read_data("diagnoses")
    findings = [
        make_finding(
            rule["code"],
            rule["confidence"],
            fill_summary(rule["summary"], facts),
            evidence,
            facts,
            conclusions.evidence,
        )
        for rule in data["rules"]
        if (evidence := _evidence_for(rule, conclusions)) is not None
    ]
    if any(finding.confidence == "certain" for finding in findings):
        findings = [finding for finding in findings if finding.confidence != "possible"]
    notes = [
        Note(
            code=rule["code"],
            summary=fill_summary(rule["summary"], facts),
            evidence=tuple(map(redact, evidence[:1])),
        )
        for rule in data["notes"]
        if (evidence := _evidence_for(rule, conclusions)) is not None
        and not (findings and rule.get("only_without_findings"))
    ]
    return merge(Diagnosis(findings, notes))
