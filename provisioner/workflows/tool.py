"""--with TOOL alone: the package is read as a project is, and chooses the release."""

import contextlib
import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from provisioner.errors import InputError
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.releases import Matrix
from provisioner.model.amendment import RefusalError
from provisioner.model.constraint import Constraint, Purpose, Reading, Strength
from provisioner.model.evidence import Effect, Fact, Role, Topic, Usage
from provisioner.model.period import Period
from provisioner.model.request import Request, Target, typed
from provisioner.model.route import USUAL
from provisioner.readers.folder.contents import Folder
from provisioner.readers.folder.reading import read_folder
from provisioner.readers.lists.constraints import ListReader, framework_of_lists, own_packages
from provisioner.readers.lists.listing import Entry, Listing
from provisioner.requirements import applies, by_name, named
from provisioner.resolver.resolution import Resolution, resolve
from provisioner.solver.catalog import Catalog
from provisioner.sources.published import Published, newest_published
from provisioner.store.store import Store

_KNOWN = " or ".join(map(str, FRAMEWORKS.values()))
_DEPTH, _MOST_DEPENDENCIES = 2, 60
_LARGEST_DEPENDENCY = 5 << 20  # larger ones are compiled libraries, such as NumPy
_LARGEST_TOOL = 150 << 20  # and these are other frameworks


class ToolReader:
    def __init__(self, matrix: Matrix, request: Request, target: Target, store: Store) -> None:
        self._matrix, self._request, self._platform = matrix, request, target.platform
        self._store, self._catalog = store, Catalog(store.repositories, target.platform)
        self._reader = ListReader(matrix, target.platform, request.python)
        known = {python for each in matrix.releases for python in each.pythons(target.platform)}
        self._pythons = [Version(request.python)] if request.python else sorted(known, reverse=True)
        self._stack = own_packages(matrix)
        self._facts: list[Fact] = []
        self.passed_over: list[str] = []  # a sentence for each package that is no guide

    def read(self, wanted: Sequence[Requirement]) -> Reading | None:
        """All that require the framework have a say. Failing those, the first that uses it."""
        wanted = [each for each in wanted if self._applies(each)]
        self._catalog.fetch(each.name for each in wanted)
        tools = list(filter(None, map(self._tool, wanted)))
        required = framework_of_lists([Listing.of(self._entries(each)) for each in tools])
        if required not in (None, self._matrix.framework):
            return None  # whatever its extras and side modules can use
        tools = list(map(self._with_its_extra, tools))
        requiring = [each for each in tools if self._requires_it(each)]
        readings = list(filter(None, map(self._read, requiring)))
        readings = readings or list(next(([e] for e in map(self._read, tools) if e), ()))
        if not readings:
            self.passed_over += (f"{each} does not use {_KNOWN}." for each in tools)
            return None
        periods = [each.period for each in readings if each.period]
        latest = max(periods, key=lambda each: each.day, default=None)
        return replace(sum(readings, Reading(evidence=tuple(self._facts))), period=latest)

    def _applies(self, requirement: Requirement) -> bool:
        return any(applies(requirement, self._platform, each) for each in self._pythons)

    def _newest(self, wanted: Requirement, until: datetime.date | None) -> Published | None:
        return newest_published(wanted, self._pythons, until, self._catalog, self._store)

    def _tool(self, wanted: Requirement) -> Published | None:
        as_of, python = self._request.as_of, self._request.python
        found = self._newest(wanted, as_of)
        if found is None:
            self._store.repositories.blame_dead_index()
            limits = (f" for Python {python}" if python else "") + (
                f" as of {as_of}" if as_of else ""
            )
            self.passed_over.append(f"No index has {wanted}{limits}.")
        elif found.file.size > _LARGEST_TOOL:
            self.passed_over.append(f"{found} is too large to be fetched only to ask.")
            return None
        return found

    def _needs(self, package: Published) -> list[Requirement]:
        needs = package.metadata.needs(map(canonicalize_name, package.requirement.extras))
        return [each for each in needs if not each.url and self._applies(each)]

    def _requires_it(self, package: Published) -> bool:
        return any(each.name in self._stack for each in self._needs(package))

    def _with_its_extra(self, tool: Published) -> Published:
        """Many leave the framework to an extra, along with what else their code for it needs."""
        if self._requires_it(tool):
            return tool
        own = self._matrix.framework
        offered = (tool.with_extra(each) for each in own.extras if each in tool.metadata.extras)
        found = next(filter(self._requires_it, offered), None)
        for extra in found.requirement.extras - tool.requirement.extras if found else ():
            conclusion = f"has {own} in its extra {extra}, which is taken"
            self._facts.append(Fact(Topic.LIST, str(tool), conclusion, effect=Effect.DECIDED))
        return found or tool

    def _read(self, tool: Published) -> Reading | None:
        entries = list(self._entries(tool))
        carrier = None if self._requires_it(tool) else next(self._carriers(tool), None)
        entries += (e for e in self._entries(carrier) if e.name in self._stack) if carrier else ()
        found = self._code_of(tool, Listing.of(entries))
        if carrier and not found.usage:
            found = self._code_of(carrier, Listing.of(entries))
        if not (found.usage or carrier or self._requires_it(tool)):
            return None
        # Or a conflict would be settled by an older version, of which nothing was read.
        floor = by_name(tool.requirement)
        floor.specifier = SpecifierSet(f">={tool.version.public}")
        read = self._as_its_needs(e for e in found.constraints if e.name != tool.name)
        period = Period(tool.day, f"the upload of {tool}", is_exact=True) if tool.day else None
        return replace(found, constraints=(*read, *typed([floor], str(tool))), period=period)

    def _as_its_needs(self, constraints: Iterable[Constraint]) -> Iterator[Constraint]:
        """They help to choose the release. The solver reads its metadata again, markers and all."""
        for each in constraints:
            if each.name == "python" and each.topic is Topic.LIST:
                yield replace(each, strength=Strength.DEMANDED)  # pip installs it on no other
            elif each.name in ("python", *self._matrix.distributions):
                yield replace(each, wording=each.label.partition(";")[0])
            elif each.topic is not Topic.LIST:
                yield each
            elif not each.requirement.marker:
                yield replace(each, purpose=Purpose.DEPENDENCY)

    def _entries(self, package: Published) -> Iterator[Entry]:
        python = package.metadata.python or package.file.requires_python or ""
        with contextlib.suppress(ValueError):  # pip passes over a malformed one too
            yield Entry(requirement=named("python", python), where=str(package))
        yield from (Entry(requirement=each, where=str(package)) for each in self._needs(package))

    def _carriers(self, tool: Published) -> Iterator[Published]:
        """Its dependencies that require the framework, as of its day. The nearest first."""
        level, seen = [tool], {tool.name}

        def carries(package: Published) -> bool | None:
            with contextlib.suppress(InputError):
                return self._requires_it(package)
            return None

        for _ in range(_DEPTH):
            needs = {e.name: e for one in level for e in self._needs(one) if e.name not in seen}
            wanted = list(needs.values())[: max(_MOST_DEPENDENCIES - len(seen), 0)]
            seen.update(needs)
            self._catalog.fetch(each.name for each in wanted)
            found = (self._newest(each, tool.day) for each in wanted)
            small = [each for each in found if each and each.file.size <= _LARGEST_DEPENDENCY]
            with ThreadPoolExecutor(8) as pool:
                answers = list(zip(small, pool.map(carries, small), strict=True))
            yield from (each for each, answer in answers if answer)
            level = [each for each, answer in answers if answer is False]

    def _code_of(self, package: Published, lines: Listing) -> Reading:
        """With nothing of its folder, which is gone by the time that the lock is used."""
        found, modules = None, self._matrix.framework.modules
        importing = re.compile(rf"(?:import|from) +(?:{'|'.join(modules)})\b".encode())
        # Searching is many times as quick as reading.
        if any(importing.search(e.read_bytes()) for e in package.code.rglob("*.py") if e.is_file()):
            # Any --tf will do: it only turns off the refusal of a folder without TensorFlow.
            options = replace(self._request, version="latest")
            found = read_folder(self._matrix, Folder(package.code), self._reader, lines, options)
        if not (found and found.code and found.usage and _uses_it(found.usage, modules)):
            return self._reader.read(lines)
        # What it imports only on demand is for its users to add.
        vital = found.code.imports
        kept = (e for e in found.constraints if e.topic is not Topic.IMPORT or e.wording in vital)
        facts = tuple(each for each in found.evidence if each.topic is Topic.CODE)
        return Reading(constraints=tuple(kept), usage=found.usage, evidence=facts)


def resolve_tools(
    matrix: Matrix, request: Request, target: Target, *, must_build: bool
) -> Resolution:
    """A tool's requirement binds, yet its user did not choose it, so a bridge is taken unasked."""
    try:
        return resolve(matrix, request, target, must_build=must_build)
    except RefusalError as refusal:
        for way in refusal.amendments[:1] if request.usage and request.route == USUAL else ():
            if way.route and way.route.bridge and not (way.anyway or way.python or way.names):
                return resolve(matrix, way.applied_to(request), target)
        raise


def _uses_it(usage: Usage, modules: Sequence[str]) -> bool:
    own = (each.name for each in usage.names if each.role <= Role.OTHER)
    return any(each.partition(".")[0] in modules for each in own)
