"""Imports -> packages. One becomes a package only where a table or the project says whose it is."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from provisioner.matrix.framework import Framework
from provisioner.matrix.modules import HOSTED, distribution_of, top_of
from provisioner.model.constraint import Constraint, Purpose, Reading, Strength
from provisioner.model.evidence import Effect, Fact, Role, Topic
from provisioner.model.request import Request
from provisioner.readers.folder.layout import Part, first_place, is_another_framework
from provisioner.readers.lists import names
from provisioner.readers.lists.constraints import constraint_of
from provisioner.readers.lists.listing import Entry, Listing
from provisioner.readers.lists.scanner import Need
from provisioner.readers.lists.specs import installed_entry, pip_entry
from provisioner.system.locations import read_data

_SPLIT_OFF = {"keras"}  # from TensorFlow, in some of its releases


@dataclass(frozen=True)
class Import:
    module: str
    role: Role
    need: Need
    where: str
    is_by_version: bool = False

    @property
    def is_vital(self) -> bool:
        return self.role is Role.MAIN and self.need is Need.ALWAYS

    @property
    def is_on_demand(self) -> bool:
        return self.need < (Need.WHEN_CALLED if self.role is Role.MAIN else Need.ALWAYS)


def _rank(one: Import) -> tuple[int, ...]:
    return one.role is Role.ASIDE, one.is_on_demand, -one.need, one.role


def foreign_imports(parts: Sequence[Part]) -> list[Import]:
    """Each module once, where it matters most."""
    found: dict[str, Import] = {}
    uses = (
        Import(top_of(use.name), part.role, use.need, part.script.where(use.line))
        for part in parts
        for use in part.foreign
    )
    # Which branch runs depends on the release, and that is chosen later.
    by_version = {
        e for part in parts if part.role is Role.MAIN for e in part.script.scan.by_version
    }
    for one in sorted(uses, key=_rank):
        if one.need is Need.OPTIONAL and one.module in by_version & _SPLIT_OFF:
            one = replace(one, is_by_version=True)
        found.setdefault(one.module, one)
    tests = (each for each in parts if each.role is Role.TEST)
    if "pytest" not in found and (where := first_place(tests, "test_function")):
        found["pytest"] = Import("pytest", Role.TEST, Need.ALWAYS, where)  # unittest skips those
    return [found[module] for module in sorted(found)]


def _why_not_added(
    one: Import, name: str | None, has_list: bool, is_extra: bool, own: Framework
) -> str | None:
    if one.need is Need.OPTIONAL:
        return None if one.is_by_version else "is optional"
    if one.role is Role.ASIDE:
        return "is imported only by examples or the like"
    if one.module in HOSTED:
        return "exists only on a hosted service"
    if one.is_vital:
        return None
    if one.is_on_demand and (has_list or name is None):
        return "is imported only on demand"
    if is_extra and one.role is not Role.TEST:
        return "is an optional package of the project's"
    if name in read_data("implied")["built_against_the_system"]:
        return "is built against libraries of the system, and the main code does without it"
    return "is another framework, for side scripts" if is_another_framework(name, own) else None


def additions(
    parts: Sequence[Part],
    found: Reading,
    listing: Listing,
    options: Request,
    has_list: bool,
    documented: Mapping[str, Entry],
) -> tuple[Reading, list[Import]]:
    """What the code imports and nothing `found` names; and the imports that the checks try.

    `documented` are the packages of the README.
    """
    constrained = (*options.constraints, *found.constraints)
    listed = {e.name for e in constrained if e.purpose is not Purpose.LIMIT and not e.before}
    required = (each for each in listing.entries if not (each.is_optional or each.is_constraint))
    listed |= set(map(names.pypi_name, required))
    listed |= {canonicalize_name(each.name) for each in listing.left_out if each.location}
    listed = names.with_variants(listed)
    versioned = {each.name for each in constrained if any(each.ranges)}
    extras = {names.pypi_name(each) for each in listing.entries if each.is_optional}
    used = {use.name for part in parts for use in part.script.scan.names}
    framework, constraints, expected, facts = options.framework, [], [], []
    for one in (each for each in foreign_imports(parts) if each.module not in framework.itself):
        name = distribution_of(one.module) or names.holder_among(one.module, {*extras, *documented})
        is_extra = bool(names.holder_among(one.module, extras))
        why_not = _why_not_added(one, name, has_list, is_extra, framework)
        told = functools.partial(Fact, Topic.IMPORT, one.module, where=one.where)
        if names.holder_among(one.module, listed):
            facts.append(told("is in a list"))
            if name and name in documented and documented[name].pin and name not in versioned:
                stated = replace(documented[name], is_constraint=True)
                constraints.append(constraint_of(stated, Topic.LIST))
        elif why_not:
            facts.append(told(f"{why_not}, so nothing is added for it"))
        elif name:
            pin = documented[name].pin if name in documented else None
            if pin:
                subject, where = str(documented[name].requirement), documented[name].where
                conclusion = f"is taken, unless {framework} brings its own"
                facts.append(Fact(Topic.STATEMENT, subject, conclusion, where, Effect.DECIDED))
            if one.module == "cv2" and used.isdisjoint(read_data("implied")["opencv_windows"]):
                name = "opencv-python-headless"  # the other needs libGL, which servers lack
            # As a record, so that one which cannot be had is left out, and the checks decide.
            record = constraint_of(installed_entry(name, pin, one.where), Topic.IMPORT)
            constraints.append(replace(record, wording=one.module))
        else:
            effect = Effect.NOTED if one.role is Role.TEST else Effect.UNMET
            facts.append(told("is in no package that envforge knows", effect=effect))
        if not (one.is_on_demand or why_not):
            expected.append(one)
    constraints += _backports(parts)
    return Reading(constraints=tuple(constraints), evidence=tuple(facts)), expected


def _backports(parts: Sequence[Part]) -> Iterator[Constraint]:
    """Python 3's modules that Python 2 code imports."""
    table, main = read_data("implied")["backports"], [e for e in parts if e.role is Role.MAIN]
    for part in main if any(each.python_2 for each in main) else ():
        for use in (each for each in part.live.imports if each.need > Need.LATER):
            if name := table.get(use.name.partition(".")[0]):
                entry = pip_entry(f"{name}; python_version < '3'", part.script.where(use.line))
                yield constraint_of(replace(entry, is_snapshot=True), Topic.CODE)


def marking_use(found: Reading, parts: Sequence[Part]) -> Reading:
    """An import that no table explains may be of any package with a like name."""
    every = foreign_imports(parts)
    modules = [each.module for each in every if each.role < Role.ASIDE]
    unknown = [re.sub(r"[\W_]", "", e).lower() for e in modules if not distribution_of(e)]

    def holds(name: str, some: Iterable[str]) -> bool:
        variants = names.with_variants({name})
        return any(names.holder_among(each, variants) for each in some)

    def is_imported(name: str) -> bool:
        word = re.sub(r"[\W_]", "", name).lower()
        return holds(name, modules) or any(each in word or word in each for each in unknown)

    def marked(each: Constraint) -> Constraint:
        is_listed = each.strength is Strength.WRITTEN and each.topic is Topic.LIST
        is_vital = holds(each.name, (one.module for one in every if one.is_vital))
        is_unimported = is_listed and not is_imported(each.name)
        return replace(each, is_unimported=is_unimported, is_vital=is_vital)

    left_out = (replace(e, is_needed=e.is_needed and is_imported(e.name)) for e in found.left_out)
    constraints = tuple(map(marked, found.constraints))
    return replace(found, constraints=constraints, left_out=tuple(left_out))
