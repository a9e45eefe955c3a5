"""Lock format 3, the one that is written."""

from dataclasses import replace
from operator import attrgetter
from typing import Any

from packaging.specifiers import SpecifierSet

from provisioner.lockfile import fields
from provisioner.lockfile.fields import DAY, FLAG, FRAMEWORK, TEXT, WORD
from provisioner.lockfile.glibc import required_glibc
from provisioner.lockfile.lock import Lock, originals_package
from provisioner.lockfile.table import Many, Maybe, Table, Text, one_of
from provisioner.model.constraint import Constraint, Purpose, Strength
from provisioner.model.evidence import ProjectCode, Topic
from provisioner.model.period import Period
from provisioner.model.plan import Change, Note, NoteKind, Plan
from provisioner.model.request import Request
from provisioner.requirements import renamed


def _constraint(name: str, range: str, conda: bool, **rest: Any) -> Constraint:
    requirement = renamed(fields.read_requirement(f"x {range}"), name)
    return Constraint(requirement=requirement, is_conda=conda, **rest)


def _constraint_fields(constraint: Constraint) -> dict[str, Any]:
    nameless = str(renamed(constraint.requirement, ""))
    return dict(vars(constraint), name=constraint.name, range=nameless, conda=constraint.is_conda)


def _lock(request: Request, code: ProjectCode | None, route: dict[str, Any], **rest: Any) -> Lock:
    del rest["glibc"]  # for people: the packages' own tags decide
    rest["runtime"] = replace(rest["runtime"], originals=route.pop("originals"))
    return fields.on_route(Lock(request=replace(request, code=code), **rest), **route)


def _lock_fields(lock: Lock) -> dict[str, Any]:
    runtime = lock.runtime
    return dict(
        vars(lock),
        glibc=required_glibc(lock),
        plan=replace(lock.plan, packages=lock.user_packages),
        route=dict(vars(lock.plan.route), repairs=runtime.repairs, originals=runtime.originals),
        code=lock.request.code,
        conda=sorted(lock.conda, key=attrgetter("name")),
        pypi=sorted(lock.pypi, key=attrgetter("name")),
        projects=sorted(lock.projects, key=attrgetter("name")),
    )


_CHANGE = Table(Change, name=TEXT, reason=TEXT, before=Maybe(TEXT), after=Maybe(TEXT))
_NOTE = Table(
    Note, kind=one_of(NoteKind), text=TEXT, package=Maybe(TEXT), changes=Maybe(Many(_CHANGE), ())
)
_CONSTRAINT = Table(
    _constraint,
    _constraint_fields,
    name=WORD,
    range=TEXT,
    alternatives=Maybe(Many(Text(r"[\w.*+!<>=~,-]*", SpecifierSet)), ()),
    strength=one_of(Strength),
    origin=TEXT,
    topic=one_of(Topic),
    purpose=one_of(Purpose),
    conda=Maybe(FLAG, False),
    alias=Maybe(WORD),
)
_REQUEST = Table(
    lambda without, **rest: Request(without=frozenset(without), **rest),
    lambda request: dict(vars(request), without=sorted(request.without)),
    **fields.IN_REQUEST,
    framework=FRAMEWORK,
    version=Maybe(TEXT),
    without=Many(fields.LINE),
    period=Maybe(Table(Period, day=DAY, basis=TEXT, is_exact=FLAG)),
    sources=Many(fields.SOURCE),
    constraints=Many(_CONSTRAINT),
)
_PLAN = Table(
    Plan,
    **fields.IN_PLAN,
    version=fields.RELEASE,
    notes=Many(_NOTE),
)
_ORIGINALS = Table(originals_package, file=WORD, sha256=fields.SHA256, size=fields.COUNT)
_ROUTE = Table(
    dict,
    dict,
    **fields.IN_ROUTE,
    build=WORD,
    keras2=Maybe(FLAG, False),
    written_for=Maybe(fields.VERSION),
    originals=Maybe(Many(_ORIGINALS), ()),
)
LOCK = Table(
    _lock,
    _lock_fields,
    **fields.IN_LOCK,
    as_of=Maybe(DAY),
    glibc=Maybe(fields.VERSION),
    request=_REQUEST,
    plan=_PLAN,
    route=_ROUTE,
    code=Maybe(fields.CODE),
    notes=Many(_NOTE),
    listed=Maybe(Many(TEXT), ()),
    follows=Maybe(fields.SHA256),
    projects=Many(fields.PROJECT),
)
