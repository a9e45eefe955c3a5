"""Verifies an environment on disk."""

import io
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from provisioner.doctor.checks.examination import environments_at, examine, writer_of
from provisioner.doctor.findings import Diagnosis, make_finding, merge
from provisioner.doctor.logs.clues import framework_in
from provisioner.doctor.logs.rules import judge_log
from provisioner.doctor.logs.scanner import scan
from provisioner.host.detection import detect
from provisioner.install import bundle
from provisioner.lockfile import lock_file
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.model.evidence import ProjectCode
from provisioner.payload.probe.user_command import NAME
from provisioner.prefix import state
from provisioner.prefix.layout import Prefix
from provisioner.prefix.replacement import require_environment
from provisioner.progress import Progress
from provisioner.system.files import can_write_in
from provisioner.system.processes import keep_log
from provisioner.system.quoting import quote
from provisioner.verification.integrity import file_faults
from provisioner.verification.launcher import launch, parse_launcher
from provisioner.verification.probe import ProbeOptions, lock_in, probe, probe_arguments
from provisioner.verification.report import Check, CheckKind, Report, Status

_INFLUENTIAL = ("LD_", "CUDA_", "TF_", "XLA_", "PYTHON", "NVIDIA_", "ENVFORGE_USER_SITE")


def explain(report: Report, prefix: Prefix | None = None) -> Report:
    """Adds the doctor's findings to a report that failed."""
    if not report.has_failed:
        return report
    told = [
        each.detail
        for each in report.checks
        if each.status is Status.FAILED or each.on_gpu or each.kind is CheckKind.DRIVER
    ]
    log = "\n".join([*told, report.output])
    stream = io.BytesIO(log.encode(errors="replace").replace(b"\0", b""))
    seen = scan(stream)
    failed = {each.framework for each in report.checks if each.status is Status.FAILED}
    suspects = [each for each in FRAMEWORKS.values() if each.title in failed]
    if prefix:
        environments = environments_at(prefix)
        suspected = [each for each in environments if each.matrix.framework in suspects]
        writer = writer_of(seen, suspected or environments)
        diagnosis = merge(examine(environments), judge_log(seen, writer.matrix, writer.setting))
    else:
        diagnosis = judge_log(
            seen, load_matrix(framework_in(seen, suspects or [*FRAMEWORKS.values()]))
        )
    diagnosis = merge(diagnosis, _driver_faults(report))
    hints = keep_log("verify", log) if report.output.strip() else []
    if prefix and any(e.name == NAME and e.status is Status.FAILED for e in report.checks):
        # The command may hold a token, so it is not repeated.
        hints.insert(0, f"this tries other versions: envforge fix {quote(prefix)} -- COMMAND")
    return replace(report, diagnosis=diagnosis, hints=hints)


def _driver_faults(report: Report) -> Diagnosis:
    """The driver's own check names its cause, whether or not the doctor knows the words."""
    faults = [
        each.detail
        for each in report.checks
        if each.kind is CheckKind.DRIVER and each.status is Status.FAILED
    ]
    if not faults:
        return Diagnosis()
    summary = "A GPU is present, but CUDA cannot start on it."
    return Diagnosis([make_finding("driver-not-loaded", "certain", summary, faults, {})])


def verify(prefix: Prefix, options: ProbeOptions, progress: Progress) -> Report:
    require_environment(prefix)
    return check(prefix, options, progress)


def check(prefix: Prefix, options: ProbeOptions, progress: Progress) -> Report:
    """The verdict of every command, also in the middle of a change."""
    pool = ThreadPoolExecutor(1)
    # The files are read beside the probe, unless the user's command may change them.
    reading = None if options.command else pool.submit(file_faults, prefix)
    pool.shutdown(wait=False)
    report = probe(prefix, load_matrix(), options, progress)
    faults = reading.result() if reading else file_faults(prefix)
    return explain(replace(report, checks=[*report.checks, *faults]), prefix)


def verify_on_nodes(
    prefix: Prefix, launcher: str, options: ProbeOptions, progress: Progress
) -> Report:
    words = parse_launcher(launcher)
    require_environment(prefix)
    arguments = probe_arguments(load_matrix(), prefix.platform, options, lock_in(prefix))
    # The nodes see the environment; failing that, they nearly always see the home folder.
    shared = prefix.path if can_write_in(prefix.path) else Path.home()
    report = launch(words, prefix.interpreter, arguments, shared, options.idle_timeout, progress)
    report = replace(report, checks=[*report.checks, *file_faults(prefix)])
    return explain(report)  # this machine's GPUs and variables say nothing about the nodes'


def _stamps(code: ProjectCode | None) -> list[int]:
    paths = (Path(code.address or "", each) for each in code.scripts) if code else ()
    return [each.stat().st_mtime_ns for each in paths if each.is_file()]


def verify_unless_unchanged(prefix: Prefix, options: ProbeOptions, progress: Progress) -> Report:
    """A pass stands for as long as the files, the GPUs and the relevant variables do."""
    # What a command or an editable project depends on lies outside the environment.
    if options.command or any(
        not each.commit for each in lock_file.read(prefix.lock_path).projects
    ):
        return verify(prefix, options, progress)
    found = detect(load_matrix())
    circumstances = [
        socket.gethostname(),
        options.require_gpu,
        options.code,
        _stamps(options.code),
        found.status,
        found.driver_version,
        [gpu.uuid for gpu in found.gpus],
        sorted(item for item in os.environ.items() if item[0].startswith(_INFLUENTIAL)),
        bundle.sources(),
    ]
    current = state.fingerprint(prefix.path, repr(circumstances))
    earlier = state.read_record(prefix.path).get("verified") or {}
    if earlier.get("fingerprint") == current:
        progress.say("Nothing has changed since these checks ran; `envforge verify` repeats them.")
        return Report(checks=[Check.of(each) for each in earlier["checks"]])
    report = verify(prefix, options, progress)
    passed = {"fingerprint": current, "checks": [asdict(each) for each in report.checks]}
    if can_write_in(prefix.path):
        is_whole = not (report.has_failed or report.left_a_gpu_out)
        state.write_record(prefix.path, verified=passed if is_whole else None)
    return report
