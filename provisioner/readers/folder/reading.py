"""Reads a project's folder."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from provisioner.errors import InputError
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.releases import Matrix, minor_of
from provisioner.model.constraint import Constraint, Reading, Strength
from provisioner.model.evidence import (
    Effect,
    Fact,
    ProjectCode,
    Role,
    Topic,
    Usage,
    UsedName,
)
from provisioner.model.period import period_of_pins
from provisioner.model.request import Request
from provisioner.model.source import Source, portable
from provisioner.readers.folder import claims, extent, imports, language
from provisioner.readers.folder.contents import Folder
from provisioner.readers.folder.history import date_code
from provisioner.readers.folder.implied import implied
from provisioner.readers.folder.layout import Part, arrange
from provisioner.readers.folder.lists import (
    ListFile,
    ReadList,
    Trust,
    merge,
    read_lists,
)
from provisioner.readers.folder.operators import native_code
from provisioner.readers.folder.statements import read_statements
from provisioner.readers.folder.walk import Tree, place
from provisioner.readers.lists.constraints import ListReader, is_placeholder, own_packages
from provisioner.readers.lists.listing import Listing
from provisioner.readers.lists.scanner import Need
from provisioner.readers.models.reading import MODELS_OF, models_in
from provisioner.requirements import named, pin_of

IMPORT_LIMIT = 1500  # for the checks, which get them on a command line
_CHECKABLE = re.compile(r"(?a)[\w.]{1,120}")
_MOST_PARSED = 200
_PLAIN = re.compile(r"[\w./ +-]{1,200}")


def read_folder(
    matrix: Matrix, folder: Folder, reader: ListReader, given: Listing | None, options: Request
) -> Reading:
    """`given` are the files of other -r options, which come before the project's own lists."""
    tree, framework = folder.tree, matrix.framework
    reach = extent.find_extent(folder, framework)
    package = next(filter(None, (extent.package_file(tree, each) for each in reach.homes)), None)
    parts = arrange(
        tree, folder.scripts, folder.live, [framework], reach.foreign, package is not None
    )
    notebooks = [
        ListFile(each.script.path, Trust.NOTEBOOK)
        for each in parts
        if each.role is Role.MAIN and each.script.has_commands
    ]
    own = [*(each for each in folder.lists if each.home in reach.homes), *notebooks]
    lists, list_facts = read_lists(folder.listing, tree, own, cpu=options.cpu)
    lists = [*([ReadList(Trust.GIVEN, given)] if given else []), *lists]
    unread = [*tree.facts, *folder.script_facts, *list_facts]
    is_code = any(each.script.path.name != "setup.py" for each in parts)
    if options.version is None and (is_code or not lists):
        _require_framework(matrix, folder.given, parts, lists, unread)

    listing, merge_facts = merge(matrix, tree, lists, is_mending=is_code)
    groups, documented, statement_facts = read_statements(tree, reach.homes, framework)
    found = Reading(constraints=tuple(claims.stated(groups[0], Strength.WRITTEN)))
    for one in sorted(lists, key=lambda each: any(map(is_placeholder, each.listing.entries))):
        found += _stack_in(reader, one, is_code)
    found += reader.packages_in(listing) + Reading(
        constraints=tuple(e for group in groups[1:] for e in claims.stated(group, Strength.STATED)),
        sources=(_source(tree, package),) if package else (),
        evidence=(*merge_facts, *unread, *statement_facts),
    )
    if not is_code:
        return reader.from_the_first_release(found)
    has_list = any(len(each.listing.entries) > 1 for each in lists if each.trust < Trust.DOCKERFILE)
    found += implied(framework, parts, [*options.constraints, *found.constraints])
    added, expected = imports.additions(parts, found, listing, options, has_list, documented)
    found = imports.marking_use(found + added, parts)
    users = [each for each in parts if each.script.uses(framework)]
    main = [each.script for each in users if each.role is Role.MAIN and not each.script.notebook]
    written = [each for each in users if each.role <= Role.OTHER and not each.script.notebook]
    pins = period_of_pins(e.requirement for e in found.constraints if e.topic is Topic.LIST)
    period = date_code(tree, [each.script for each in written or users], main, pins)
    native = native_code(folder, parts, framework)
    in_the_code = (*language.pythons_of(parts), *claims.in_the_code(matrix, parts, period, native))
    found += Reading(constraints=in_the_code, evidence=tuple(language.strays(parts)))
    found = reader.from_the_first_release(found)
    if MODELS_OF in framework.modules:
        found += models_in(tree)
    first = [each for each in parts if each.is_first]
    vital = {each.module for each in imports.foreign_imports(first) if each.is_vital}
    paths = (str(each.script.path) for each in first if not each.script.notebook)
    checked = [each for each in expected if _CHECKABLE.fullmatch(each.module)][:IMPORT_LIMIT]
    return replace(
        found,
        period=period,
        usage=replace(
            _usage(parts, is_package=package is not None),
            operators=native.operators,
        ),
        code=ProjectCode(
            folder=place(portable(tree.root)),
            landmark=place(parts[0].script.path),
            imports=tuple(each.module for each in checked if each.module in vital),
            side_imports=tuple(each.module for each in checked if each.module not in vital),
            scripts=tuple(filter(_PLAIN.fullmatch, paths))[:_MOST_PARSED],
            address=str(tree.root),
        ),
    )


def _stack_in(reader: ListReader, one: ReadList, is_code: bool) -> Reading:
    strength = Strength.GIVEN if one.trust is Trust.GIVEN else Strength.WRITTEN
    found = reader.stack_in(one.listing, strength)

    def loosened(each: Constraint) -> Constraint:
        """Beside code, the patch of an image or of a notebook's command is chance."""
        if each.name == "python" and one.trust is Trust.PACKAGE and not each.alternatives:
            return replace(each, strength=Strength.DEMANDED)  # pip installs it on no other
        pin = is_code and one.trust >= Trust.DOCKERFILE and pin_of(each.requirement)
        series = pin and named(each.name, f"=={minor_of(pin)}.*")
        return replace(each, requirement=series or each.requirement)

    kept = (e for e in found.constraints if e.name != "python" or one.trust is not Trust.NOTEBOOK)
    return replace(found, constraints=tuple(map(loosened, kept)))


def _require_framework(
    matrix: Matrix,
    folder: Path,
    parts: Sequence[Part],
    lists: Sequence[ReadList],
    facts: Sequence[Fact],
) -> None:
    listed = {each.name for one in lists for each in one.listing.entries}
    is_listed = listed & own_packages(matrix)
    if not (is_listed or any(each.script.uses(matrix.framework) for each in parts)):
        looked_at = f"envforge read {len(parts)} scripts and notebooks, and {len(lists)} lists"
        problems = [each.cited for each in facts if each.effect is Effect.UNMET]
        known = " or ".join(map(str, FRAMEWORKS.values()))
        message = f"Nothing in {folder} uses {known}: {looked_at}."
        hint = "give the project's folder to -r, or a version, such as --tf 2.6"
        raise InputError("no-tensorflow", message, [hint, *problems[:3]])


def _usage(parts: Sequence[Part], *, is_package: bool) -> Usage:
    places: dict[str, tuple[Role, str]] = {}
    files, on_import = defaultdict(set), set()
    for position, part in enumerate(parts):
        for use in (each for each in part.script.scan.names if each.need is not Need.OPTIONAL):
            files[use.name].add(position)
            if use.need is Need.ALWAYS and part.role is Role.MAIN:
                on_import.add(use.name)
            if use.name not in places:
                places[use.name] = part.role, part.script.where(use.line)
    live = [use for part in parts if part.role is Role.MAIN for use in part.live.names]
    reached, sure = {e.name for e in live}, {e.name for e in live if e.need > Need.LATER}
    least = Need.ALWAYS if is_package else Need.AS_SCRIPT
    vital = {use.name for e in parts if e.is_first for use in e.live.names if use.need >= least}
    names = (
        UsedName(
            name=name,
            role=role,
            where=where,
            files=frozenset(files[name]),
            is_run_on_import=name in on_import,
            is_reached=name in reached,
            is_sure=name in sure,
            is_vital=name in vital,
        )
        for name, (role, where) in places.items()
    )
    return Usage(tuple(names), tuple(each.role for each in parts))


def _source(tree: Tree, package: PurePosixPath) -> Source:
    folder = tree.root / package.parent
    # Its scripts run from the folder whether or not it installs.
    return Source(
        location=portable(folder), address=str(folder), where=place(package), is_needed=False
    )
