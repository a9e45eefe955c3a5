"""The tables that every lock format shares. They are released, and stay as they are."""

import datetime
from dataclasses import replace
from operator import attrgetter
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.errors import InputError
from provisioner.lockfile.lock import CondaPackage, Layer, Lock, Project, PypiPackage, Runtime
from provisioner.lockfile.table import Many, Maybe, Pairs, Scalar, Shape, Table, Text, one_of
from provisioner.matrix.fit import FitKind
from provisioner.matrix.framework import FRAMEWORKS, Framework
from provisioner.matrix.releases import Repair
from provisioner.model.evidence import ProjectCode
from provisioner.model.plan import GpuFit
from provisioner.model.route import LocalCuda, LocalLibrary, Route
from provisioner.model.source import Source
from provisioner.requirements import Rule, parse_requirement
from provisioner.system.platforms import PLATFORMS

TEXT, FLAG, COUNT, DAY = Scalar(str), Scalar(bool), Scalar(int), Scalar(datetime.date)

# These values end up in paths, commands and rendered files, so each has a narrow shape.
_IN_LINE = r"[^\x00-\x1f]"
LINE = Text(f"{_IN_LINE}+")
WORD = Text(r"[A-Za-z0-9_][A-Za-z0-9_.+!-]*")
RELEASE = Text(r"[0-9]+\.[0-9]+\.[0-9]+(\.post[0-9]+)?(\+[a-z0-9.]+)?", Version)
_NUMBER = Text(r"[0-9]{1,9}(\.[0-9]{1,9}){0,3}")
VERSION = Text(_NUMBER.pattern, Version)
SHA256 = Text("[0-9a-f]{64}")
_RULE = Text(r"[A-Za-z0-9_][A-Za-z0-9_ .*+!<>=~,|-]*", Rule, attrgetter("text"))
_INSIDE = Text(rf"(?!/|(.*/)?\.\.(/|$)){_IN_LINE}*")
_ABSOLUTE = Text(r"([/\\]|[A-Za-z]:[/\\])[^\x00-\x1f\x7f]*")
_DOTTED = Many(Text(r"[A-Za-z0-9_.]+"))


def read_requirement(text: str) -> Requirement:
    try:
        return parse_requirement(text)
    except InputError as error:
        raise ValueError(error.message.rstrip(".")) from None


def _framework(name: str) -> Framework:
    if name not in FRAMEWORKS:
        raise ValueError(f"it is for {name}, which this envforge cannot build")
    return FRAMEWORKS[name]


FRAMEWORK = Text(WORD.pattern, _framework, attrgetter("name"))


def _project(**fields: Any) -> Project:
    project = Project(**fields)
    if project.source.is_git != bool(project.commit):
        raise ValueError("projects.commit belongs to each project from git, and to no other")
    return project


def on_route(lock: Lock, repairs: tuple[Repair, ...], **fields: Any) -> Lock:
    route = Route(**fields)
    return replace(
        lock,
        request=replace(lock.request, route=route),
        plan=replace(lock.plan, repairs=repairs, route=route),
        runtime=replace(lock.runtime, repairs=repairs).on(route),
    )


_FIT = one_of([FitKind.NATIVE, FitKind.JIT, FitKind.UNKNOWN])
IN_PLAN: dict[str, Shape] = {
    "framework": FRAMEWORK,
    "distribution": WORD,
    "python": Text(r"[0-9]\.[0-9]+", Version),
    "cuda": Maybe(VERSION),
    "cudnn": Maybe(VERSION),
    "platform": Text("|".join(PLATFORMS), PLATFORMS.__getitem__),
    "minimum_driver": Maybe(_NUMBER),
    "gpus": Many(Table(GpuFit, name=TEXT, compute_capability=Maybe(VERSION), fit=_FIT)),
    "packages": Many(WORD),
}
IN_REQUEST: dict[str, Shape] = {
    "python": Maybe(TEXT),
    "cpu": FLAG,
    "as_of": Maybe(DAY),
    "allow_unsupported": FLAG,
    "memory_growth": FLAG,
}

_IN_PACKAGE: dict[str, Shape] = {
    "name": WORD,
    "version": WORD,
    "file": WORD,
    "sha256": SHA256,
    "size": COUNT,
    "layer": one_of(Layer),
}
_CONDA_PACKAGE = Table(
    CondaPackage,
    **_IN_PACKAGE,
    build=WORD,
    channel=WORD,
    subdir=WORD,
    md5=Text("([0-9a-f]{32})?"),
    depends=Many(Text(r"[ -~]*")),
)
_RUNTIME = Table(
    Runtime,
    libraries=Many(WORD),
    minimum_cudnn=Maybe(VERSION),
    needs_driver=FLAG,
    has_ptxas=FLAG,
    has_compilers=Maybe(FLAG, False),
    constraints=Many(_RULE),
    variables=Pairs(WORD),
    xla_flags=Pairs(WORD),
)
_BUILT_WITH = Maybe(Many(Text(r"[\w.+-]+=[\w.+!-]+")), ())
IN_LOCK: dict[str, Shape] = {
    "runtime": _RUNTIME,
    "conda": Many(_CONDA_PACKAGE),
    "pypi": Many(Table(PypiPackage, **_IN_PACKAGE, index=WORD, built_with=_BUILT_WITH)),
}

CODE = Table(
    ProjectCode,
    folder=Text(rf"(?!/){_IN_LINE}+"),
    landmark=_INSIDE,
    names=_DOTTED,
    side_names=_DOTTED,
    imports=_DOTTED,
    side_imports=_DOTTED,
    scripts=Maybe(Many(_INSIDE), ()),
)
SOURCE = Table(
    Source,
    location=Text(rf"git\+(https?|ssh|git)://{_IN_LINE}+|(git\+file:|(?!git\+))(?!/){_IN_LINE}+"),
    revision=Text(rf"(?!-){_IN_LINE}*"),
    subdirectory=_INSIDE,
    extras=Many(WORD),
)
PROJECT = Table(
    _project,
    name=WORD,
    version=WORD,
    source=SOURCE,
    commit=Maybe(Text("[0-9a-f]{40}|[0-9a-f]{64}")),
    sha256=Maybe(SHA256),
    size=Maybe(COUNT, 0),
    requires=Many(LINE),
)

_LIBRARY = Table(
    LocalLibrary, name=WORD, folder=_ABSOLUTE, version=Maybe(VERSION), built_for=Maybe(VERSION)
)
_CUDA = Table(
    LocalCuda, roots=Many(_ABSOLUTE), libraries=Many(_LIBRARY), libdevice=Maybe(_ABSOLUTE)
)
_REPAIR = Table(
    Repair,
    name=WORD,
    reason=TEXT,
    distribution=WORD,
    file=Text(f"({WORD.pattern}/)*{WORD.pattern}"),
    target=Text("sm_[0-9]+[a-z]|GNU_STACK"),
    modules=COUNT,
)
IN_ROUTE: dict[str, Shape] = {
    "tf1": Maybe(FLAG, False),
    "cuda": Maybe(_CUDA),
    "repairs": Maybe(Many(_REPAIR), ()),
}
