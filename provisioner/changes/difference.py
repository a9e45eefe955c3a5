"""What must come and go for an environment to hold a lock."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from packaging.version import Version

from provisioner.lockfile.lock import CondaPackage, Lock, Project, PypiPackage
from provisioner.payload.contrib import originals
from provisioner.prefix import state
from provisioner.prefix.inventory import CondaRecord, Distribution, Inventory
from provisioner.prefix.ledger import Ledger
from provisioner.prefix.records import changed_files, recorded_files
from provisioner.verification.integrity import changed_modes

Wanted = CondaPackage | PypiPackage | Project
Installed = CondaRecord | Distribution


@dataclass(frozen=True)
class Step:
    """With the same version before and after, the package's files are put back."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True, kw_only=True)
class Difference:
    coming: tuple[Wanted, ...] = ()
    going: tuple[Installed, ...] = ()
    irreplaceable: tuple[Distribution, ...] = ()  # of those going; their files are kept
    needs_finishing: bool = False  # the hook, activation and pip's limits are written anew
    renews_originals: bool = False  # old libraries' files go, and come if the lock has them

    def __bool__(self) -> bool:
        return bool(self.coming or self.going or self.needs_finishing or self.renews_originals)

    @property
    def steps(self) -> list[Step]:
        before = {each.name: str(each.version or "unknown") for each in self.going}
        after = {each.name: each.version for each in self.coming}
        return [Step(name, before.get(name), after.get(name)) for name in sorted(before | after)]


def _wanted(lock: Lock) -> tuple[Wanted, ...]:
    return (*lock.conda, *lock.pypi, *lock.projects)


def _identity(each: Wanted) -> object:
    return each if isinstance(each, Project) else each.sha256


def _outside_conda(inventory: Inventory) -> list[Distribution]:
    """A conda package's INSTALLER file may say anything, so its list of files decides."""
    site = f"{inventory.prefix.relative(inventory.site_packages or inventory.prefix.path)}/"
    from_conda = {
        path.removeprefix(site).partition("/")[0]
        for record in inventory.conda.values()
        for path in record.files
        if path.startswith(site)
    }
    return [each for each in inventory.distributions if each.metadata.name not in from_conda]


def _installed_as(inventory: Inventory, packages: Iterable[Wanted]) -> tuple[Installed, ...]:
    conda, python = set[str](), set[str]()
    for each in packages:
        (conda if isinstance(each, CondaPackage) else python).add(each.name)
    return (
        *(each for each in inventory.conda.values() if each.name in conda),
        *(each for each in _outside_conda(inventory) if each.name in python),
    )


def between(inventory: Inventory, old: Lock, new: Lock) -> Difference:
    """What was changed by hand stays so, unless the new lock has other plans for that package."""
    before, after = (set(map(_identity, _wanted(lock))) for lock in (old, new))
    if old.plan.python != new.plan.python:
        before = after = (
            before & after & {each.sha256 for each in old.conda if not _is_python(each)}
        )
    coming = [each for each in _wanted(new) if _identity(each) not in before]
    gone = [each for each in _wanted(old) if _identity(each) not in after]
    if old.runtime.repairs != new.runtime.repairs:
        repaired = {each.distribution for each in (*old.runtime.repairs, *new.runtime.repairs)}
        coming += [each for each in new.pypi if each.name in repaired and each not in coming]
    limits = new.runtime.constraints
    needs_finishing = (
        old.plan.identity != new.plan.identity
        or replace(old.runtime, constraints=limits) != new.runtime
        or not set(limits) <= set(old.runtime.constraints)
    )
    # Or the set-up script would fetch them, with pip.
    place = inventory.prefix / originals.PLACE
    records = (place / each.name / originals.RECORD for each in new.runtime.originals)
    lacks_originals = not all(each.exists() for each in records)
    return Difference(
        coming=tuple(coming),
        going=_installed_as(inventory, [*gone, *coming]),
        needs_finishing=needs_finishing,
        renews_originals=old.runtime.originals != new.runtime.originals or lacks_originals,
    )


def _is_python(package: CondaPackage) -> bool:
    return any(spec.split()[0] == "python" for spec in package.depends)


def restoring(inventory: Inventory, old: Lock | None, new: Lock, ours: Ledger) -> Difference:
    """All in which the files differ from `new`. `old` is what they were made from, if known."""
    planned = between(inventory, old or new, new)
    distributions = _outside_conda(inventory)
    damaged = set(_damaged(inventory, new, ours))

    def is_ours(each: Distribution) -> bool:
        prefix, signature = inventory.prefix, each.metadata / "INSTALLER"
        return signature.is_file() and ours.proves(prefix.path, prefix.relative(signature))

    def is_sound(wanted: Wanted) -> bool:
        found = [each for each in distributions if each.name == wanted.name]
        if isinstance(wanted, CondaPackage):
            record = inventory.conda.get(wanted.name)
            is_same = record and (record.version, record.build) == (wanted.version, wanted.build)
            is_replaced = found and wanted.name not in {each.name for each in new.pypi}
            return bool(is_same and not is_replaced and wanted.name not in damaged)
        if isinstance(wanted, Project):
            return len(found) == 1 and found[0].direct_url is not None
        states = [(each.version, is_ours(each), each.is_whole) for each in found]
        return states == [(Version(wanted.version), True, True)] and wanted.name not in damaged

    coming = [each for each in _wanted(new) if each in planned.coming or not is_sound(each)]
    staying = _installed_as(inventory, (each for each in _wanted(new) if each not in coming))
    installed: list[Installed] = [*inventory.conda.values(), *distributions]
    return Difference(
        coming=tuple(coming),
        going=tuple(each for each in installed if not any(each is kept for kept in staying)),
        needs_finishing=planned.needs_finishing or old is None or _is_unfinished(inventory, ours),
        renews_originals=planned.renews_originals
        or originals.NAME in damaged
        or (old is None and (inventory.prefix / originals.PLACE).exists()),
    )


def _damaged(inventory: Inventory, lock: Lock, ours: Ledger) -> Iterator[str]:
    prefix, names = inventory.prefix, {each.name for each in lock.packages}
    changes = changed_files(inventory, names, state.built_at(prefix.path), ours)
    changed = {path for path, _ in changes} | {
        str(prefix / p) for p, _ in changed_modes(prefix, ours)
    }
    for file in recorded_files(inventory):
        path = prefix.place_of(file.path) or file.path
        has_no_hash = not file.sha256 and not path.endswith(".pyc") and os.path.lexists(file.path)
        if file.path in changed or (
            has_no_hash and path in ours.files and not ours.proves(prefix.path, path)
        ):
            yield file.owner


def _is_unfinished(inventory: Inventory, ours: Ledger) -> bool:
    prefix, site = inventory.prefix, inventory.site_packages
    if site is None:
        return True
    starts = [site / "envforge.pth", site / "_envforge/hook.py", *prefix.shell_scripts]
    paths = {*map(prefix.relative, starts), "share/envforge/constraints.txt"}
    paths.update(prefix.relative(file) for file in site.glob("_envforge/**/*.py"))
    return not all((prefix / path).exists() and ours.proves(prefix.path, path) for path in paths)
