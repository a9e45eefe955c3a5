"""Applies the rules of matrices/diagnoses.toml to a log."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import IO, Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from provisioner.doctor.advice import cure_facts, fix_command, general_facts
from provisioner.doctor.findings import (
    Diagnosis,
    Finding,
    Remark,
    Unrecognised,
    amendments_in,
    fill_summary,
    make_finding,
    merge,
)
from provisioner.doctor.logs.calls import judge_call
from provisioner.doctor.logs.clues import framework_in, work_out
from provisioner.doctor.logs.crash import NO_CURE, Conclusion, Crash
from provisioner.doctor.logs.culprits import judge_culprit
from provisioner.doctor.logs.demands import judge_demand
from provisioner.doctor.logs.drift import judge_drift
from provisioner.doctor.logs.failing_name import failing_name
from provisioner.doctor.logs.inference import judge_stack, stack_facts
from provisioner.doctor.logs.installs import judge_installs
from provisioner.doctor.logs.models import judge_model
from provisioner.doctor.logs.names import judge_name
from provisioner.doctor.logs.packages import judge_frames
from provisioner.doctor.logs.scanner import Observations, scan
from provisioner.doctor.setting import Cure, Setting, rules_of, spanned
from provisioner.errors import redact
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import Amendment
from provisioner.system.locations import read_data

Rule = Mapping[str, Any]
_Holds = Mapping[str, Conclusion]
# A fault below Python surfaces as one of these, in words that need not name it.
_NATIVE_ERRORS = (
    *("UnknownError", "InternalError", "UnimplementedError", "FailedPreconditionError"),
    *("ResourceExhaustedError", "NotFoundError", "ImportError", "RuntimeError", "OSError"),
)


def _grounds(rule: Rule, holds: _Holds) -> list[Conclusion]:
    """What makes the rule hold; nothing if it does not."""
    if any(name in holds for name in rule.get("unless", ())):
        return []
    groups = [[name for name in each.split("|") if name in holds] for each in rule["when"]]
    return [holds[name] for group in groups for name in group] if all(groups) else []


def _evidence(grounds: list[Conclusion]) -> list[str]:
    return list(dict.fromkeys(line for each in grounds for line in each.lines))[:4]


def _cure(rule: Rule, grounds: list[Conclusion], setting: Setting, matrix: Matrix) -> Cure:
    """That of a conclusion, or else the rule's own."""
    if own := [each.cure for each in grounds if each.cure != NO_CURE]:
        return own[0]
    needs, otherwise = (Requirement(rule[e]) if e in rule else None for e in ("needs", "otherwise"))
    releases = spanned(matrix, rule.get("wants", "<0"))
    is_there = setting.releases and all(each in releases for each in setting.releases)
    if is_there and not rule.get("may_stay"):
        releases = ()
    python = SpecifierSet(rule["python"]) if "python" in rule else None
    return Cure(releases=releases, needs=needs, otherwise=otherwise, python=python)


def _rules(setting: Setting, matrix: Matrix) -> list[Rule]:
    """The framework's own, and then those for any."""
    data = read_data("diagnoses")
    own = [] if setting.is_foreign else rules_of(matrix.framework)["rules"]
    if own is data["rules"]:
        return list(own)
    return [*own, *(each for each in data["rules"] if each["code"] in data["for_any_framework"])]


def _findings(holds: _Holds, known: dict[str, str], setting: Setting, matrix: Matrix) -> Diagnosis:
    rules = _rules(setting, matrix)
    holding = [(rule, grounds) for rule in rules if (grounds := _grounds(rule, holds))]
    general = general_facts(matrix, setting) if holding else {}
    found: dict[str, Finding] = {}
    cures: dict[str, list[Amendment]] = {}
    for rule, grounds in holding:
        code, confidence = rule["code"], rule["confidence"]
        if code not in found and not (found and rule.get("only_without_findings")):
            cure = _cure(rule, grounds, setting, matrix)
            facts = general | known | cure_facts(matrix, setting, cure)
            summary = fill_summary(rule["summary"], facts)
            found[code] = make_finding(code, confidence, summary, _evidence(grounds), facts, holds)
            cures[code] = amendments_in(code, facts, holds)
    is_certain = any(each.confidence == "certain" for each in found.values())
    kept = [each for each in found.values() if not (is_certain and each.confidence == "possible")]
    findings = merge(Diagnosis(kept)).findings
    amendments: dict[Amendment, Amendment] = {}
    for finding in findings:
        for each in cures[finding.code]:
            reason = finding.summary.partition(". ")[0].removesuffix(".")
            amendments.setdefault(replace(each, reason=""), replace(each, reason=reason))
    return Diagnosis(findings, amendments=tuple(amendments.values()))


def _notes(
    rules: list[Rule], holds: _Holds, known: dict[str, str], *, has_findings: bool
) -> Iterator[Remark]:
    for rule in rules:
        grounds = _grounds(rule, holds)
        if grounds and not (has_findings and rule.get("only_without_findings")):
            summary = fill_summary(rule["summary"], {**known, **grounds[0].cure.facts})
            evidence = tuple(map(redact, _evidence(grounds)[:1]))
            yield Remark(code=rule["code"], summary=summary, evidence=evidence)


def _unrecognised(seen: Observations, diagnosis: Diagnosis, fix: str | None) -> Unrecognised | None:
    """A finding about a warning does not explain an exception that came after it."""
    findings = diagnosis.findings
    if not seen.chain:
        lines = [] if findings else seen.evidence.get("fatal-line", [])
        fix = None if lines and lines[0].lower().startswith("error") else fix  # an installer's
        return Unrecognised(error=lines[0], package=None, fix=fix) if lines else None
    evidence = [each.evidence for each in findings]
    evidence += [each.evidence for each in diagnosis.notes if each.code == "name-mistyped"]
    quotes = ["".join(line.split()) for lines in evidence for line in lines]
    is_of_traceback = any(
        each.confidence != "possible" and set(each.evidence) & {*seen.evidence.get("traceback", ())}
        for each in findings
    )
    for failure in seen.chain:
        text = "".join(f"{failure.quote}{failure.message}".split())
        is_quoted = any(each[-30:] in text or text[:60] in each for each in quotes)
        if is_quoted or is_of_traceback or (findings and failure.kind in _NATIVE_ERRORS):
            return None
    return Unrecognised(error=seen.chain[-1].quote, package=seen.chain[-1].package, fix=fix)


def _judge_crash(crash: Crash) -> list[Conclusion]:
    # Between TensorFlow's own packages, the name matters less than who asked for it.
    judges = (judge_frames, judge_name, judge_model, judge_call, judge_demand, judge_culprit)
    found = next(filter(None, (judge(crash) for judge in judges)), None)
    return list(filter(None, [found, judge_drift(crash)]))


def _with_card(setting: Setting) -> Setting:
    """A cure must keep the card that the lock was made for, though the log does not name it."""
    lock = setting.inventory.lock if setting.inventory else None
    cards = [each.compute_capability for each in lock.plan.gpus] if lock and lock.plan.cuda else []
    return replace(setting, capability=setting.capability or max(filter(None, cards), default=None))


def judge_log(seen: Observations, matrix: Matrix, known: Setting | None = None) -> Diagnosis:
    """`known` describes the environment or project that wrote the log, where it is at hand."""
    name = failing_name(seen.chain)
    setting, told = work_out(seen, name, known, matrix)
    conclusions = [
        *(Conclusion(signal, lines) for signal, lines in seen.evidence.items()),
        *judge_stack(seen, setting, told[:1], matrix),
        *judge_installs(seen, setting, matrix),
        *(_judge_crash(Crash(seen.chain, name, setting, matrix)) if seen.chain else ()),
    ]
    holds, facts = {each.name: each for each in conclusions}, dict(stack_facts(seen, setting))
    fix = None if setting.is_foreign else fix_command(setting)
    facts |= {"fix": fix} if fix else {"foreign": ""}
    facts |= {"locked": ""} if setting.is_locked else {}
    for each in conclusions:
        facts |= each.facts
    found = _findings(holds, facts, _with_card(setting), matrix)
    remarks = [] if setting.is_foreign else rules_of(matrix.framework).get("notes", [])
    notes = _notes(remarks, holds, facts, has_findings=bool(found.findings))
    diagnosis = merge(found, Diagnosis(notes=list(notes)))
    return replace(diagnosis, unrecognised=_unrecognised(seen, diagnosis, fix))


def diagnose_log(stream: IO[bytes], matrix: Matrix, known: Setting | None = None) -> Diagnosis:
    """With nothing `known`, the log says whose matrix counts, and `matrix` is the likeliest."""
    seen, every = scan(stream), [matrix.framework, *FRAMEWORKS.values()]
    return judge_log(seen, matrix if known else load_matrix(framework_in(seen, every)), known)
