"""doctor."""

import sys
from collections.abc import Mapping
from pathlib import Path

from provisioner.compat.matrix_files import load_matrix
from provisioner.doctor.findings import Diagnosis, merge
from provisioner.doctor.logs.rules import diagnose_log
from provisioner.errors import InputError


def _read_log(name: str, known: Mapping[str, str] | None) -> Diagnosis:
    if name == "-":
        return diagnose_log(sys.stdin.buffer, load_matrix(), known)
    try:
        with open(name, "rb") as file:
            return diagnose_log(file, load_matrix(), known)
    except OSError as error:
        hint = "give a text file, or pipe it in: python train.py 2>&1 | envforge doctor --log -"
        raise InputError(
            "log-unreadable", f"Cannot read {name}: {error.strerror}.", [hint]
        ) from None


def diagnose(path: Path | None, log: str | None) -> Diagnosis:
    # A log may come from any machine, so this one is examined only along with an environment.
    if log is not None and path is None:
        return _read_log(log, None)
    from provisioner.doctor.checks.examination import environment_at, examine
    from provisioner.prefix.registration import locate

    matrix = load_matrix()
    environment = environment_at(locate(path), matrix) if path else None
    from_log = _read_log(log, environment.facts) if environment and log is not None else Diagnosis()
    return merge(from_log, examine(environment, matrix))
