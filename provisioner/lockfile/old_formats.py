"""Reads lock formats 1 and 2. They kept neither a requirement's origin nor what was learnt."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.lockfile import fields
from provisioner.lockfile.fields import DAY, TEXT
from provisioner.lockfile.lock import Lock
from provisioner.lockfile.table import Many, Maybe, Shape, Table, Text, one_of
from provisioner.matrix.releases import OFFICIAL
from provisioner.model.constraint import Constraint, Purpose, Strength
from provisioner.model.evidence import ProjectCode
from provisioner.model.period import Period
from provisioner.model.plan import Change, Note, NoteKind, Plan
from provisioner.model.request import Request
from provisioner.requirements import named

_LISTS = ("requirements", "conda_packages", "preferred")
_ORIGIN = "an earlier lock"
# Format 1 keeps the solver's notes as the plan's last warnings, and neither keeps their changes.
_SENTENCES = {
    NoteKind.MOVED: r"(\S+) moves from (\S+) to (\S+), (to fit the rest)\.",
    NoteKind.NEEDS_COMPILER: r"([\w.-]+)==\S+ has no wheel for Python \S+ so building it needs .*",
    NoteKind.UNAVAILABLE: r"Left out (\S+): ()()(the index has no file of it for this Python .*)\.",
    NoteKind.UNFIT: r"Left out (\S+): ()()(no version of it fits the other packages)\.",
}


def _plan(tensorflow: Version, **rest: Any) -> Plan:
    return Plan(version=tensorflow, **rest)


def _lock_1(plan: dict[str, Any], **rest: Any) -> Lock:
    reasons, warnings = plan.pop("reasons"), list(plan.pop("warnings"))
    solver_notes: list[Note] = []
    while warnings and (note := _solver_note(warnings[-1])):
        solver_notes.insert(0, note)
        warnings.pop()
    notes = [Note(NoteKind.REASON, text) for text in reasons]
    notes += [Note(NoteKind.WARNING, text) for text in warnings]
    return _lock(_plan(notes=tuple(notes), **plan), notes=tuple(solver_notes), **rest)


def _lock(
    plan: Plan,
    request: dict[str, Any],
    code: ProjectCode | None = None,
    route: dict[str, Any] | None = None,
    **rest: Any,
) -> Lock:
    asked = _request(plan, code=code, **request)
    lock = Lock(request=asked, plan=plan, as_of=asked.as_of, **rest)
    return fields.on_route(lock, **route) if route else lock


def _request(plan: Plan, framework: str, **rest: Any) -> Request:
    constraints = [each for key in _LISTS for each in _constraints(plan, key, rest.pop(key))]
    # Solving may have moved whichever of these was left open.
    for name, asked, built in (
        ("tensorflow", rest["version"], plan.version),
        ("python", rest["python"], plan.python),
    ):
        if constraints and asked != str(built):
            pin, cause = named(name, f"=={built}"), "it suited your packages when they were locked"
            constraints.append(Constraint(requirement=pin, strength=Strength.LEARNT, origin=cause))
    if day := rest.get("period"):
        rest["period"] = Period(day, _ORIGIN, is_exact=True)
    return Request(constraints=tuple(constraints), **rest)


def _constraints(plan: Plan, key: str, lines: Sequence[Requirement]) -> Iterator[Constraint]:
    for each in lines:
        is_own = each.name in plan.packages or each.specifier or key == "conda_packages"
        purpose = Purpose.OWN if is_own else Purpose.DEPENDENCY
        yield Constraint(
            requirement=each,
            strength=Strength.RECORDED if key == "preferred" else Strength.WRITTEN,
            origin=_ORIGIN,
            purpose=Purpose.LIMIT if key == "preferred" else purpose,
            is_conda=key == "conda_packages",
        )


def _note(kind: NoteKind, text: str, package: str | None) -> Note:
    return (kind in _SENTENCES and _solver_note(text)) or Note(kind, text, package)


def _solver_note(sentence: str) -> Note | None:
    for kind, pattern in _SENTENCES.items():
        if match := re.fullmatch(pattern, sentence):
            name, *rest = match.groups()
            changes = (Change(name, rest[2], rest[0] or None, rest[1] or None),) if rest else ()
            return Note(kind, sentence, name, changes=changes)
    return None


_IN_PLAN: dict[str, Shape] = {**fields.IN_PLAN, "tensorflow": fields.RELEASE}
_IN_REQUEST: dict[str, Shape] = {**fields.IN_REQUEST, "framework": TEXT, "version": TEXT}
_IN_REQUEST |= dict.fromkeys(_LISTS, Many(Text("(?s).*", fields.read_requirement)))
_NOTES = Many(Table(_note, kind=one_of(NoteKind), text=TEXT, package=Maybe(TEXT)))
LOCK_1 = Table(
    _lock_1,
    **fields.IN_LOCK,
    plan=Table(dict, **_IN_PLAN, reasons=Many(TEXT), warnings=Many(TEXT)),
    request=Table(dict, **_IN_REQUEST),
)
LOCK_2 = Table(
    _lock,
    **fields.IN_LOCK,
    plan=Table(_plan, **_IN_PLAN, notes=_NOTES),
    request=Table(dict, **_IN_REQUEST, period=Maybe(DAY), sources=Many(fields.SOURCE)),
    route=Maybe(Table(dict, **fields.IN_ROUTE, build=Maybe(fields.WORD, OFFICIAL))),
    code=Maybe(fields.CODE),
    notes=_NOTES,
    projects=Many(fields.PROJECT),
)
