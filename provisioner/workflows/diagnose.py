"""doctor."""

import contextlib
import itertools
import os
import sys
from dataclasses import replace
from pathlib import Path

from provisioner.doctor.findings import Diagnosis, merge
from provisioner.doctor.logs.clues import framework_in, installed_frames, prefix_of
from provisioner.doctor.logs.rules import judge_log
from provisioner.doctor.logs.scanner import Observations, scan
from provisioner.doctor.logs.tracebacks import Frame
from provisioner.doctor.setting import Setting
from provisioner.errors import EnvforgeError, InputError
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.matrix.releases import Matrix
from provisioner.model.evidence import Topic
from provisioner.prefix.layout import Prefix
from provisioner.system.quoting import quote


def _read_log(name: str) -> Observations:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
            seen = scan(file)
    except OSError as error:
        problem = f"Cannot read {name}: {error.strerror}."
    else:
        if not seen.is_empty:
            return seen
        problem = "The log is empty. Errors go to standard error, which only 2>&1 captures."
    hint = "give a text file, or pipe it in: python train.py 2>&1 | envforge doctor --log -"
    raise InputError("log-unreadable", problem, [hint])


def _is_here(frame: Frame) -> bool:
    """Another machine may have the same path, but hardly the same line at the same number."""
    path = os.path.expanduser(frame.path)
    if not (frame.line and frame.source and os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, encoding="utf-8", errors="replace") as file:
        return "".join(itertools.islice(file, frame.line - 1, frame.line)).strip() == frame.source


def _place_shown(seen: Observations, likely: list[Framework]) -> tuple[Matrix, Setting | None]:
    """With the setting of the environment which the traceback ran in, if it is on this machine."""
    frames = installed_frames(seen)
    # A path with two slashes in front would make Windows call a server.
    path = next((prefix_of(e) for e in frames if e.path[1] not in "/\\" and _is_here(e)), None)
    if path and (prefix := Prefix(Path(os.path.expanduser(path)).absolute())).is_environment:
        from provisioner.doctor.checks.examination import environments_at, writer_of

        with contextlib.suppress(InputError):
            writer = writer_of(seen, environments_at(prefix))
            return writer.matrix, writer.setting
    return load_matrix(framework_in(seen, likely)), None


def _setting_of_project(path: Path, prefix: Prefix) -> Setting | None:
    if prefix.is_environment or prefix.interpreter.exists() or not path.is_dir():
        return None
    from provisioner.workflows.selection import Selection, resolve_selection

    try:
        found = resolve_selection(Selection(files=(str(path),), cpu=True))
    except EnvforgeError:  # then it is refused as no environment
        return None
    listed = (each for each in found.request.constraints if each.topic is Topic.LIST)
    return Setting(
        project=quote(prefix),
        wanted=found.candidate.release,
        asked=tuple(each.requirement for each in listed),
        written=found.request.period.day if found.request.period else None,
    )


def diagnose(path: str | None, log: str | None) -> Diagnosis:
    # A log may come from any machine, so this one is examined only along with an environment.
    if log is not None and path is None:
        seen = _read_log(log)
        return judge_log(seen, *_place_shown(seen, [*FRAMEWORKS.values()]))
    from provisioner.doctor.checks.examination import environments_at, examine, writer_of
    from provisioner.prefix.registration import locate

    prefix = locate(path) if path else None
    if path and prefix and log is not None and (project := _setting_of_project(Path(path), prefix)):
        assert project.wanted
        seen, framework = _read_log(log), project.wanted.framework
        matrix, shown = _place_shown(seen, [framework])
        wanted = project.wanted if matrix.framework is framework else None
        shown = replace(shown or Setting(), project=project.project, wanted=wanted)
        return judge_log(seen, matrix, replace(shown, asked=project.asked, written=project.written))
    environments = environments_at(prefix) if prefix else []
    if not environments or log is None:
        return examine(environments)
    seen = _read_log(log)
    writer = writer_of(seen, environments)
    return merge(judge_log(seen, writer.matrix, writer.setting), examine(environments))
