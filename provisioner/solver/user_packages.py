"""Fits the user's packages around a stack, changing as little of either as it can."""

import datetime
import enum
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.model.plan import WHY_LEFT_OUT, Note, NoteKind
from provisioner.requirements import by_name, named, overlap, pin_of
from provisioner.resolver.notes import on_absence, on_move
from provisioner.resolver.resolution import Resolution
from provisioner.solver.conflict import ConflictError
from provisioner.solver.problem import Pins, Problem, PypiSolver
from provisioner.solver.services import Services
from provisioner.system import glibc

_ANY = SpecifierSet()


class Give(enum.Enum):
    """What may give way to end a conflict."""

    NOTHING = enum.auto()
    PINS = enum.auto()  # of a frozen list, or of a project
    IMPORTS = enum.auto()  # those too, and packages that no list names but the main code imports
    ANYTHING = enum.auto()  # to find out what a refusal can offer


@dataclass(frozen=True)
class Relaxation:
    held: Pins
    loosened: frozenset[str] = frozenset()  # these are asked for by name alone
    left_out: Mapping[str, NoteKind] = field(default_factory=dict)
    causes: Mapping[str, str] = field(default_factory=dict)

    def holding(self, name: str, version: str | None, cause: str) -> "Relaxation":
        held = {n: v for n, v in {**self.held, name: version}.items() if v}
        causes = {name: cause, **self.causes}
        return replace(self, held=held, loosened=self.loosened | {name}, causes=causes)

    def without(self, name: str, kind: NoteKind, cause: str) -> "Relaxation":
        left_out = {**self.left_out, name: kind}
        return replace(self, left_out=left_out, causes={**self.causes, name: cause})


def _ranges(requirements: Sequence[Requirement]) -> dict[str, SpecifierSet]:
    ranges: dict[str, SpecifierSet] = {}
    for each in requirements:
        ranges[each.name] = ranges.get(each.name, _ANY) & each.specifier
    return ranges


class UserPackages:
    """A preferred version may move, and a listed one if the index lacks it. `give` allows more."""

    def __init__(
        self, resolution: Resolution, services: Services, give: Give, near: Mapping[str, str]
    ) -> None:
        self._near = near
        self._services, self._catalog, self._give = services, services.catalog, give
        self._plan, self._rules, self._wanted = resolution.plan, resolution.rules, resolution.wanted
        self._as_of = resolution.request.as_of
        self._preferred = {each.name: each.specifier for each in self._wanted.preferred}
        self._asked = _ranges(self._rules.user)
        self._constraints = [each for each in self._rules.constraints if not self._is_late(each)]
        self._limits = _ranges(self._constraints)

    def _is_late(self, rule: Requirement) -> bool:
        """Whether it is a companion's usual match, and that came out after --as-of."""
        if not self._as_of or rule.name not in self._asked:
            return False
        history = self._catalog[rule.name]
        matching = history.matching(rule.specifier)
        return bool(matching) and all(history.is_later(each, self._as_of) for each in matching)

    def _yields(self, name: str) -> bool:
        if self._give in (Give.PINS, Give.IMPORTS) and name in self._wanted.movable:
            return bool(self._catalog[name].matching(self._asked.get(name, _ANY)))
        return self._give is Give.ANYTHING

    def _is_preferred(self, name: str) -> bool:
        return name in self._preferred and not self._asked.get(name)

    def _may_omit(self, name: str) -> bool:
        return self._give is Give.ANYTHING or name not in self._wanted.needed

    def _may_substitute(self, name: str) -> bool:
        """Where a list names an index, the package of that name here may be a stranger's."""
        wanted = self._wanted
        return self._may_omit(name) or not (name in wanted.typed or wanted.names_an_index)

    def solve(
        self,
        solver: PypiSolver,
        python: str,
        stack: Pins,
        tools: Sequence[Requirement],
        until: datetime.date | None,
    ) -> tuple[Pins, list[Note]]:
        """Holds every version, then lets go of one at a time as conflicts name them."""
        from_conda = {each.name for each in tools}
        attempt = self._first_attempt(stack, from_conda)
        preferred = {**self._near, **stack, **attempt.held}
        self._catalog.fetch(self._near)
        later = [n for n, v in self._near.items() if self._catalog[n].is_later(Version(v), until)]
        undated = [*self._rules.undated, *later]
        # Under a bridge, the host answers a package's demand for the release of its own time.
        host = self._rules.stack[:1] if self._plan.route.bridge else ()
        while True:
            wanted = [
                by_name(each) if each.name in attempt.loosened else each
                for each in self._rules.user
                if each.name not in from_conda and each.name not in attempt.left_out
            ]
            held = attempt.held
            try:
                problem = Problem(
                    requirements=[*self._rules.stack, *wanted],
                    python=python,
                    constraints=[*self._constraints, *tools],
                    pinned=held,
                    excluded=self._rules.excluded,
                    overrides=(*self._rules.overrides, *host),
                    preferred=preferred,
                    until=until,
                    exempt=[*undated, *(n for n in held if held[n] == stack.get(n))],
                    glibc_minor=glibc.target_minor(self._plan.platform),
                    is_date_firm=self._as_of is not None,
                )
                pins = solver.solve(problem)
            except ConflictError as conflict:
                looser = self._give_way(conflict, attempt, stack)
                if looser is None:
                    raise
                for name in sorted(looser.causes.keys() - attempt.causes.keys()):
                    self._services.say(f"Trying another version of {name}.")
                attempt = looser
            else:
                return pins, list(self._notes(attempt, pins))

    def _first_attempt(self, stack: Pins, from_conda: set[str]) -> Relaxation:
        """Settles what the file lists and the caps already decide, sparing a solve for each."""
        names = sorted({*self._asked, *self._preferred} - from_conda)
        self._catalog.fetch(names)
        fitting = {n: v for n, v in stack.items() if self._asked.get(n, _ANY).contains(v, True)}
        attempt = Relaxation(fitting)
        for name in names:
            is_preferred = self._is_preferred(name)
            wish = named(name, self._preferred[name] if is_preferred else self._asked[name])
            is_loose = is_preferred or self._yields(name)
            if self._is_unavailable(wish, is_preferred):
                if self._may_omit(name):
                    kind = NoteKind.UNAVAILABLE
                    attempt = attempt.without(name, kind, WHY_LEFT_OUT[kind])
            elif cause := self._why_not(wish, is_loose or name in self._wanted.movable):
                attempt = attempt.holding(name, self._nearest(wish), cause)
            elif name in self._rules.stale and wish.specifier and name not in self._limits:
                attempt = attempt.holding(
                    name, None, f"it was listed for another {self._plan.framework}"
                )
            elif is_loose and (version := self._catalog.pinned(wish)):
                held = {**attempt.held, name: str(version)}
                attempt = replace(attempt, held=held, loosened=attempt.loosened | {name})
        return attempt

    def _is_unavailable(self, wish: Requirement, is_preferred: bool) -> bool:
        history, python = self._catalog[wish.name], self._plan.python
        if not any(self._catalog.has_file(each, python) for each in (by_name(wish), wish)):
            return True
        if not is_preferred or self._wanted.has_compilers or wish.name in self._wanted.vital:
            return False
        has_no_wheel = history.first_wheel_day(_ANY, python) is None
        return has_no_wheel and history.needs_compiler(history.versions[-1], python)

    def _why_not(self, wish: Requirement, may_move: bool) -> str | None:
        """Why a version has to move, if it has to and is allowed to."""
        name, catalog, python = wish.name, self._catalog, self._plan.python
        if not wish.specifier:
            return None
        if not catalog[name].matching(wish.specifier):
            return "the index has no such version" if self._may_substitute(name) else None
        if not may_move:
            return None
        limit = self._limits.get(name, _ANY)
        if not overlap(wish.specifier, limit):
            return f"{self._plan.framework} {self._plan.minor} needs {name}{limit}"
        if catalog.installs(wish, python):
            return None
        is_buildable = self._wanted.has_compilers or self._nearest(wish) is None
        if is_buildable and catalog.has_file(wish, python):
            return None
        is_broken = catalog[name].unbuildable(python)
        return f"it has no wheel for Python {python}{', and does not build' if is_broken else ''}"

    def _nearest(self, wish: Requirement) -> str | None:
        history = self._catalog[wish.name]
        allowed = set(history.matching(self._limits.get(wish.name, _ANY)))
        bounds = (Version(e.version.rstrip(".*")) for e in wish.specifier if e.operator != "===")
        lowest = min(bounds, default=Version("0"))
        for version in history.nearest(Version(lowest.public)):
            is_late = history.is_later(version, self._as_of)
            if version in allowed and not is_late and history.is_ready(version, self._plan.python):
                return str(version)
        return None

    def _give_way(
        self, conflict: ConflictError, attempt: Relaxation, stack: Pins
    ) -> Relaxation | None:
        """The next attempt, or None if nothing that the conflict names may move."""
        held = attempt.held
        fixed = {each.name for each in self._rules.stack if pin_of(each)}
        blamed = [word for word in conflict.words if word not in fixed]
        # The framework's dependencies move before the user's own packages do.
        movable = [name for name in blamed if name in held]
        movable.sort(key=lambda name: (name in attempt.loosened, name not in stack))
        if movable:
            name = movable[0]
            if name not in attempt.loosened:  # it is the stack's, and a range of the user's stays
                return replace(attempt, held={n: v for n, v in held.items() if n != name})
            tested = stack.get(name) if stack.get(name) != held[name] else None
            return attempt.holding(name, tested, conflict.cause(name))
        for name in blamed:
            if self._asked.get(name) and self._yields(name) and name not in attempt.loosened:
                return attempt.holding(name, None, conflict.cause(name))
        # The one that the conflict starts from is named last.
        spared = self._wanted.vital if self._give in (Give.NOTHING, Give.PINS) else ()
        for name in (each for each in reversed(conflict.subjects) if each not in spared):
            is_optional = (self._yields(name) or self._is_preferred(name)) and self._may_omit(name)
            if name in self._asked and is_optional and name not in {*attempt.left_out, *stack}:
                return attempt.without(name, NoteKind.UNFIT, conflict.cause(name))
        return None

    def _notes(self, attempt: Relaxation, pins: Pins) -> Iterator[Note]:
        for name in sorted({*self._preferred, *self._asked} & pins.keys()):
            wish = named(name, self._asked.get(name) or self._preferred.get(name, _ANY))
            if not wish.specifier.contains(pins[name], prereleases=True):
                cause = attempt.causes.get(name, "it did not fit the other packages")
                yield on_move(wish, pins[name], cause)
        for name, kind in attempt.left_out.items():
            if name in self._asked and name not in pins:
                yield on_absence(name, kind, attempt.causes[name])
