"""Says what a rebuild keeps, changes and drops, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.errors import redact
from provisioner.lockfile.lock import Layer, Lock, Package
from provisioner.matrix.releases import Matrix
from provisioner.model.constraint import LeftOut
from provisioner.model.plan import WHY_LEFT_OUT
from provisioner.prefix.inventory import Distribution, Inventory
from provisioner.readers.environment import is_direct
from provisioner.rebuild.unindexed import restore_command


@dataclass(frozen=True)
class Item:
    name: str
    reason: str


@dataclass(frozen=True)
class Diff:
    kept: tuple[Item, ...]
    changed: tuple[Item, ...]
    dropped: tuple[Item, ...]


def _why_changed(package: Package, old: Version | None, lock: Lock) -> str:
    title = f"{lock.plan.framework} {lock.plan.minor}"
    if package.name == lock.plan.distribution:
        return "the release that was chosen"
    for limit in lock.runtime.constraints:
        if limit.name == package.name and old and not limit.specifier.contains(old, True):
            return f"{title} needs {limit}"
    if package.layer is Layer.USER:
        return f"the old one does not fit {title} on Python {lock.plan.python}"
    return f"a version that {title} works with"


def compare(
    matrix: Matrix,
    inventory: Inventory,
    lock: Lock,
    *,
    unindexed: Sequence[Distribution],
    copied: Sequence[Distribution],
    left_out: Sequence[LeftOut],
) -> Diff:
    kept, changed = [], []
    if inventory.python != lock.plan.python:
        reason = f"{inventory.python} to {lock.plan.python}: what this release has a wheel for"
        changed.append(Item("python", reason))
    for package in lock.conda:
        record = inventory.conda.get(package.name)
        if record and record.version == package.version and package.layer is not Layer.PYTHON:
            kept.append(Item(package.name, f"stays at {package.version}"))
        elif package.name.startswith("cud") or package.name in lock.user_packages:
            was = f"{record.version} to" if record else "added at"
            changed.append(Item(package.name, f"{was} {package.version}: what fits this stack"))
    for wheel in lock.pypi:
        old = inventory.find(wheel.name)
        if old is None:
            changed.append(Item(wheel.name, f"added at {wheel.version}"))
        elif old.version == Version(wheel.version) and not is_direct(old, matrix):
            kept.append(Item(wheel.name, f"stays at {wheel.version}"))
        else:
            why = _why_changed(wheel, old.version, lock)
            if is_direct(old, matrix):
                command = restore_command(old, inventory.prefix)
                why = redact(f"now from the index; for your copy: {command}")
            changed.append(Item(wheel.name, f"{old.version} to {wheel.version}: {why}"))
    kept.extend(Item(each.name, "copied over, since no index has it") for each in copied)
    changed += [
        Item(each.name, f"built at {each.version} from {each.source.location}")
        for each in lock.projects
        if each.name not in {distribution.name for distribution in copied}
    ]

    reasons = {each.label(cited=True): each.reason for each in left_out if each.version is None}
    for each in unindexed:
        command = restore_command(each, inventory.prefix)
        reasons[each.name] = redact(f"it cannot be copied; restore it with: {command}")
    unsolved = {each.name: each.reason for each in lock.changes(*WHY_LEFT_OUT)}
    present = {*(each.name for each in lock.packages), *(each.name for each in copied)}
    present |= {each.name for each in lock.projects}
    present |= set(map(canonicalize_name, present))
    dropped = []
    for name in sorted({*(each.name for each in inventory.distributions), *reasons} - present):
        if name in matrix.distributions:
            reason = f"{lock.plan.distribution} {lock.plan.version} takes its place"
        else:
            reason = reasons.get(name) or unsolved.get(name, "nothing needs it any more")
        dropped.append(Item(name, reason))
    return Diff(tuple(kept), tuple(changed), tuple(dropped))
