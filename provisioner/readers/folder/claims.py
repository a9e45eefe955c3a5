"""What a project's code and documents say of its framework and Python, as constraints."""

import datetime
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from provisioner.matrix.modules import distribution_of
from provisioner.matrix.releases import Matrix
from provisioner.model.constraint import Constraint, Purpose, Strength
from provisioner.model.evidence import Role, Topic
from provisioner.model.period import Period
from provisioner.readers.folder.layout import Part, first_place
from provisioner.readers.folder.operators import NativeCode
from provisioner.readers.folder.statements import Statement, statement_of
from provisioner.readers.folder.walk import place
from provisioner.readers.lists.constraints import file_of
from provisioner.readers.lists.scanner import Need
from provisioner.requirements import named, overlap
from provisioner.system.locations import read_data

_MOST_DEMANDS = 20
_MINOR = re.compile(r"(?a)[23]\.\d{1,2}")


def _is_beside(one: Statement, majors: Collection[str]) -> bool:
    spans = (SpecifierSet(f"=={major}.*") for major in majors)
    return not any(overlap(span, each) for span in spans for each in one.allowed)


def stated(group: Sequence[Statement], strength: Strength) -> Iterator[Constraint]:
    """Statements of one kind of file are alternatives. Where some name versions, those count."""
    for package in dict.fromkeys(each.package for each in group):
        every = [each for each in group if each.package == package]
        majors = {version.partition(".")[0] for each in every for version in each.exact}
        # A whole series, such as TensorFlow 2, counts too if no version of it is named.
        counting = [e for e in every if e.exact or not majors or _is_beside(e, majors)]
        first, *others = dict.fromkeys(each for one in counting for each in one.allowed)
        yield Constraint(
            requirement=named(package, first),
            alternatives=tuple(others),
            strength=strength,
            origin=file_of(counting[0].where),
            topic=Topic.STATEMENT,
            purpose=Purpose.LIMIT,
            where=counting[0].where,
            wording=" or ".join(list(dict.fromkeys(each.subject for each in counting))[:3]),
            exact=next((each.exact[-1] for each in counting if each.exact), None),
        )


def _of_the_code(
    name: str, wording: str, releases: str, where: str, strength: Strength
) -> Constraint:
    return Constraint(
        requirement=named(name, releases),
        strength=strength,
        origin=file_of(where),
        topic=Topic.CODE,
        where=where,
        wording=wording,
    )


def in_the_code(
    matrix: Matrix, parts: Sequence[Part], period: Period | None, native: NativeCode
) -> Iterator[Constraint]:
    changed = (period and period.last_change) or datetime.date.min
    main = [each for each in parts if each.role is Role.MAIN]
    own = matrix.framework.module
    yield from _habits(own, parts, main, changed, native, binding=True)
    yield from _demands(own, parts, Role.MAIN, Strength.DEMANDED)
    yield from _companions(matrix, main)
    yield from _demands(own, parts, Role.OTHER, Strength.HINTED)
    yield from _habits(own, main, main, changed, native, binding=False)
    kernels = [
        statement_of("python", "==", [version[0]], place(each.script.path))
        for each in main
        if each.script.notebook and (version := _MINOR.match(each.script.notebook.kernel))
    ]
    yield from stated(kernels, Strength.HINTED)


def _demands(
    own: str, parts: Sequence[Part], role: Role, strength: Strength
) -> Iterator[Constraint]:
    """The code's own checks of the version."""
    demands = [
        statement_of(own, operator, [number], part.script.where(line))
        for part in parts
        for package, operator, number, line in (part.script.demands if part.role is role else ())
        if package == own
    ]
    for each in (one for demand in demands[:_MOST_DEMANDS] for one in stated([demand], strength)):
        yield replace(each, topic=Topic.CODE, wording=f"The check for {each.label}")


def _companions(matrix: Matrix, main: Sequence[Part]) -> Iterator[Constraint]:
    """An import of a companion that was made for some releases only."""
    places = {
        use.name.partition(".")[0]: part.script.where(use.line)
        for part in reversed(main)
        for use in part.foreign
        if use.need is Need.ALWAYS
    }
    for module in sorted(places.keys() & set(read_data("tensorflow")["for_some_releases"])):
        name = distribution_of(module)
        minors = [r.version for r in matrix.releases if name in [c.name for c in r.companions]]
        if minors:
            own, releases = matrix.framework.module, f">={minors[0]},<={minors[-1]}.99"
            yield _of_the_code(own, module, releases, places[module], Strength.RECORDED)


def _habits(
    own: str,
    parts: Sequence[Part],
    main: Sequence[Part],
    changed: datetime.date,
    native: NativeCode,
    *,
    binding: bool,
) -> Iterator[Constraint]:
    """By matrices/habits.toml. The words of `parts` may cancel one."""
    words = {word for e in parts for use in e.script.scan.names for word in use.name.split(".")}
    for row in read_data("habits").get(own, ()):
        is_met = words.issuperset(row.get("beside", ())) and words.isdisjoint(row.get("unless", ()))
        is_met = is_met and row.get("binding", False) is binding
        is_met = is_met and changed >= row.get("changed_from", changed)
        headers = row.get("headers", ())
        if is_met and (where := first_place(main, *row["names"]) or native.including(headers)):
            strength = Strength.DEMANDED if binding else Strength.HINTED
            yield _of_the_code(own, row["subject"], row["releases"], where, strength)
