"""Runs every check of an environment's files and of this machine."""

from collections.abc import Sequence

from provisioner.doctor.checks.cuda import check_cuda
from provisioner.doctor.checks.environment import Environment
from provisioner.doctor.checks.host import check_host
from provisioner.doctor.checks.packages import check_packages
from provisioner.doctor.findings import Diagnosis, Finding, merge
from provisioner.doctor.logs.clues import framework_in
from provisioner.doctor.logs.scanner import Observations
from provisioner.host.detection import detect
from provisioner.matrix.files import load_matrix
from provisioner.matrix.framework import DEFAULT
from provisioner.prefix.inventory import Inventory, take_inventory
from provisioner.prefix.layout import Prefix
from provisioner.prefix.replacement import require_environment


def environments_in(inventory: Inventory) -> list[Environment]:
    """One for each of its frameworks, and never none."""
    return [Environment(inventory, load_matrix(e)) for e in inventory.frameworks or [DEFAULT]]


def environments_at(prefix: Prefix) -> list[Environment]:
    require_environment(prefix)
    return environments_in(take_inventory(prefix))


def writer_of(seen: Observations, environments: Sequence[Environment]) -> Environment:
    """That of the framework whose failure the log shows."""
    by_framework = {each.matrix.framework: each for each in environments}
    return by_framework[framework_in(seen, [*by_framework])]


def examine(environments: Sequence[Environment]) -> Diagnosis:
    """Where two frameworks have one kind of fault, the first one's is shown."""
    host, first = detect(load_matrix()), next(iter(environments), None)
    inside = list[Finding]()
    for each in environments:
        known = {finding.code for finding in inside}
        found = (*check_packages(each), *check_cuda(each, host))
        inside += (finding for finding in found if finding.code not in known)
    return merge(Diagnosis([*inside, *check_host(host, first)]))
