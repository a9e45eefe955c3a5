"""A verification's report as text, and as an exit code."""

from collections.abc import Iterable

from typer import Exit

from provisioner.cli import output
from provisioner.cli.views import show_diagnosis
from provisioner.lockfile.lock import Lock
from provisioner.payload.probe.frameworks import listed
from provisioner.verification.report import (
    NOT_TRIED,
    Check,
    CheckKind,
    Report,
    Status,
    Verdict,
    gpu_verdict,
)

_COLOURS = {Status.PASSED: "green", Status.FAILED: "red", Status.SKIPPED: "yellow"}


def show_checks(checks: list[Check], *, brief: bool = False) -> None:
    """`brief` folds the libraries that loaded into one line."""
    passed = [each for each in checks if each.status is Status.PASSED]
    loaded = [each for each in passed if each.kind is CheckKind.LIBRARY]
    for check in checks:
        text = f"{check.name}: {check.detail}"
        if brief and check in loaded:
            if check is not loaded[0]:
                continue
            text = f"{len(loaded)} CUDA libraries and tools load"
        elif brief and check in passed and check.kind is CheckKind.SETUP:
            continue
        label = f"  {check.status:8}"
        output.paragraph(text, label=label, indent=10, colour=_COLOURS[check.status])


def _show_nodes(report: Report) -> None:
    for node in report.nodes:
        output.line(f"{node.verdict:14}{node.label}")
        for index, name in enumerate(node.gpus):
            output.line(f"  {gpu_verdict(node.checks, index):14}GPU {index}: {name}")
        show_checks([check for check in node.checks if check.status is Status.FAILED])
    of_no_node = (CheckKind.LAUNCHER, CheckKind.FILES)
    show_checks([check for check in report.checks if check.kind in of_no_node])


def _gpus_that(report: Report, verdict: str) -> str:
    if report.nodes:
        return "the GPUs marked " + verdict
    *others, last = (str(index) for index, each in report.gpu_verdicts.items() if each == verdict)
    return f"GPUs {', '.join(others)} and {last}" if others else f"GPU {last}"


def _frameworks_of(checks: Iterable[Check], status: Status) -> list[str]:
    titles = (each.framework for each in checks if each.status is status)
    return list(dict.fromkeys(filter(None, titles)))


def show_report(report: Report, *, brief: bool = False) -> None:
    if report.nodes:
        _show_nodes(report)
    else:
        show_checks(report.checks, brief=brief)
    output.line()
    failed = sum(check.status is Status.FAILED for check in report.checks)
    is_partial = report.left_a_gpu_out and report.verdict is Verdict.GPU_VERIFIED
    proved = _gpus_that(report, Verdict.GPU_VERIFIED) if is_partial else "every GPU"
    imports = [each for each in report.checks if each.kind is CheckKind.IMPORT]
    on_gpu = _frameworks_of((each for each in report.checks if each.on_gpu), Status.PASSED)
    on_cpu = [each for each in _frameworks_of(imports, Status.PASSED) if each not in on_gpu]
    aside = f" {listed(on_cpu)} ran on the CPU only." if on_cpu else ""
    meaning = {
        Verdict.GPU_VERIFIED: f"{listed(on_gpu)} computed the right numbers on {proved}.{aside}",
        Verdict.CPU_VERIFIED: "every check that needs no GPU passed. No GPU was tried.",
        Verdict.FAILED: f"{failed} of {len(report.checks)} checks failed.",
    }[report.verdict]
    if report.verdict is Verdict.CPU_VERIFIED:
        if any(node.gpus for node in report.nodes):
            meaning = "no check failed, but some ranks had no GPU to try."
        elif untried := listed(_frameworks_of(imports, Status.SKIPPED)):
            meaning = f"the libraries load. With no driver, {untried} itself could not be tried."
    if report.left_a_gpu_out:
        meaning += f" In use, and not tried: {_gpus_that(report, NOT_TRIED)}."
    if not report.has_failed and any(each.kind is CheckKind.NOT_RUN for each in report.checks):
        meaning += " The project's own code was not run."
    colour = "red" if report.has_failed else "green"
    output.paragraph(meaning, label=f"{report.verdict}: ", colour=colour)
    if report.diagnosis.findings:
        output.line()
        show_diagnosis(report.diagnosis)
    for hint in report.hints:
        output.paragraph(hint, label="hint: ", colour="cyan")


def show_verdict(report: Report | None, lock: Lock | None, *, brief: bool = True) -> None:
    """With what the lock lacks of the user's lists, since no check looks for that."""
    if report is None:
        return
    show_report(report, brief=brief)
    departures = lock.departures if lock else []
    absent = [each.name for each in departures if each.before is None]
    moved = [f"{e.name} {e.after or 'none'} (not {e.before})" for e in departures if e.before]
    for label, names in (("left out: ", absent), ("moved: ", moved)):
        if names:
            output.paragraph(", ".join(names), label=label, colour="yellow", indent=2)


def exit_on_failure(report: Report | None) -> None:
    if report and report.has_failed:
        raise Exit(1)
