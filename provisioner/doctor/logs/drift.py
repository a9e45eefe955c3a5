"""Compares what the failing caller declares, and its date, with what is installed."""

import datetime
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.doctor.logs.crash import MISFITS, Conclusion, Crash, blame
from provisioner.doctor.setting import Cure
from provisioner.matrix.releases import Matrix, minor_of
from provisioner.model.period import period_of_pins
from provisioner.requirements import applies, named, overlap, series
from provisioner.system.locations import read_data

_APART = datetime.timedelta(days=365)  # a package warns for about that long before it removes


class _Caller(NamedTuple):
    name: str
    requires: Sequence[Requirement]
    day: datetime.date | None


def _dates(name: str, matrix: Matrix) -> dict[Version, datetime.date]:
    """When each minor version came out."""
    if name in matrix.distributions:
        return {e.version: e.patches[e.gpu_distribution][0].date for e in matrix.releases}
    return {Version(minor): day for minor, day in read_data("dates")["dates"].get(name, {}).items()}


def _day_of(name: str, version: Version, matrix: Matrix) -> datetime.date | None:
    return _dates(name, matrix).get(minor_of(version))


def _calls(crash: Crash) -> Iterator[tuple[_Caller, str, Version]]:
    """Each caller, the last first, with the name and version of what it called."""
    setting, inventory = crash.setting, crash.setting.inventory
    own = _Caller("The project", setting.asked, setting.written)
    if inventory is None:
        framework = crash.matrix.framework
        if setting.release and any(e.package in framework.modules for e in crash.last.frames):
            yield own, framework.module, setting.release.version
        return
    from provisioner.doctor.boundaries import Owners  # slow to import, and few logs need it

    if inventory.lock and not setting.project and (period := inventory.lock.request.period):
        own = own._replace(day=period.day)
    for each in Owners(inventory).boundaries(crash.last):
        caller = own
        if (package := each.caller) and package.version:
            needs = [e for e in package.requires if applies(e, setting.platform, setting.python)]
            pinned = period_of_pins(needs)
            day = _day_of(package.name, package.version, crash.matrix)
            day = day or (pinned.day if pinned else None)
            caller = _Caller(f"{package.name} {package.version}", needs, day)
        if each.callee.version:
            yield caller, each.callee.name, each.callee.version


def _cure(name: str, span: SpecifierSet, matrix: Matrix) -> Cure:
    if name in matrix.distributions:
        return Cure(releases=tuple(matrix.releases_in(span)))
    return Cure(needs=named(name, span), otherwise=named(name, span))


def judge_drift(crash: Crash) -> Conclusion | None:
    failure, matrix, route = crash.last, crash.matrix, crash.setting.route
    for caller, name, version in _calls(crash) if failure.kind in (*MISFITS, "ValueError") else ():
        names = matrix.distributions if name in matrix.distributions else [name]
        if route.bridge and (name in matrix.distributions or name == "keras"):  # apart on purpose
            continue
        facts = {"caller": caller.name, "callee": f"{name} {version}"}
        for each in caller.requires:
            if each.name in names and not overlap(each.specifier, series(minor_of(version))):
                cure = _cure(name, each.specifier, matrix)
                return blame(failure, "declared-apart", cure, demand=str(each.specifier), **facts)
        day, then = _day_of(name, version, matrix), caller.day
        if day and then and day - then > _APART and failure.kind in MISFITS:
            later = min(minor for minor, first in _dates(name, matrix).items() if first > then)
            cure = _cure(name, SpecifierSet(f"<{later}"), matrix)
            return blame(
                failure, "dated-apart", cure, then=str(then.year), now=str(day.year), **facts
            )
    return None
