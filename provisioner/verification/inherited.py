"""Tells the packages that a rebuild broke from those that were broken before it."""

from collections.abc import Collection
from dataclasses import replace

from provisioner.doctor.findings import Diagnosis
from provisioner.install import bundle
from provisioner.prefix.layout import Prefix
from provisioner.progress import Progress
from provisioner.verification.probe import ProbeOptions, run_in
from provisioner.verification.report import Report, Status


def failed_packages(report: Report) -> set[str]:
    return {each.package for each in report.checks if each.package and each.status is Status.FAILED}


def broken_in(old: Prefix, packages: Collection[str], progress: Progress) -> set[str]:
    """Where the old Python cannot even try them, none of them worked."""
    if not packages:
        return set()
    arguments = bundle.probe_arguments(["--events", "--only-packages", *sorted(packages)])
    heard = run_in(old, arguments, ProbeOptions().idle_timeout, progress)
    if not any(run.is_done for run in heard.runs):
        return set(packages)
    return failed_packages(heard.single_report())


def excusing(report: Report, packages: Collection[str]) -> Report:
    checks = [
        replace(each, status=Status.SKIPPED, detail=f"it was broken before too: {each.detail}")
        if each.package in packages and each.status is Status.FAILED
        else each
        for each in report.checks
    ]
    excused = replace(report, checks=checks)
    return excused if excused.has_failed else replace(excused, diagnosis=Diagnosis(), hints=[])
