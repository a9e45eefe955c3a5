"""Fits the user's packages around a stack, changing as little of either as it can."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from provisioner.compat.plan import NoteKind
from provisioner.compat.requirements import pin_of
from provisioner.compat.resolver import Resolution
from provisioner.network.repositories import Repositories
from provisioner.solver import pypi_files
from provisioner.solver.pypi import ConflictError, Pins, PypiSolver


@dataclass(frozen=True)
class Solution:
    pins: Pins
    left_out: Mapping[str, NoteKind] = field(default_factory=dict)


class UserPackages:
    """The request's preferred packages were merely installed: each may move, or be left out."""

    def __init__(self, resolution: Resolution, repositories: Repositories) -> None:
        self._plan, self._rules = resolution.plan, resolution.rules
        self._as_of, self._repositories = resolution.request.as_of, repositories
        self._preferred = {each.name: pin_of(each) for each in resolution.request.preferred}

    def solve(self, solver: PypiSolver, stack: Pins, from_conda: Pins) -> Solution:
        """Holds every version, then lets go of one at a time as conflicts name them."""
        preferred = self._usable_preferences()
        glibc_minor = self._glibc_minor(preferred.pins)
        attempt = Solution({**stack, **preferred.pins}, preferred.left_out)
        while True:
            skipped = {*from_conda, *attempt.left_out}
            try:
                pins = solver.solve(
                    [*self._rules.stack, *(r for r in self._rules.user if r.name not in skipped)],
                    constraints=self._rules.constraints,
                    pinned={**attempt.pins, **from_conda},
                    excluded=self._rules.excluded,
                    preferred={**preferred.pins, **stack},
                    until=self._as_of,
                    undated=[name for name in stack if attempt.pins.get(name) == stack[name]],
                    glibc_minor=glibc_minor,
                )
            except ConflictError as conflict:
                looser = self._give_way(conflict, attempt, stack)
                if looser is None:
                    raise
                attempt = looser
            else:
                return Solution(pins, attempt.left_out)

    def _usable_preferences(self) -> Solution:
        target = (self._plan.platform, self._plan.python)
        limits = [*self._rules.constraints, *self._rules.user]
        usable, left_out = {}, {}
        for name, files in self._repositories.projects_files(self._preferred).items():
            version = self._preferred[name]
            if not pypi_files.can_install(files, None, *target):
                left_out[name] = NoteKind.UNAVAILABLE
            elif version and pypi_files.can_install(files, version, *target):
                specifiers = [limit.specifier for limit in limits if limit.name == name]
                if all(each.contains(version, prereleases=True) for each in specifiers):
                    usable[name] = version
        return Solution(usable, left_out)

    def _glibc_minor(self, preferred: Pins) -> int:
        """An old system is served unless a version that was asked for rules it out."""
        pinned = {
            requirement.name: each.version
            for requirement in self._rules.user
            for each in requirement.specifier
            if each.operator == "==" and "*" not in each.version
        }
        pins = {**preferred, **pinned}
        files = [
            pypi_files.best_file(listed, pins[name], self._plan.platform, self._plan.python)
            for name, listed in self._repositories.projects_files(pins).items()
        ]
        return pypi_files.glibc_minor_for(file.name for file in files if file)

    def _give_way(self, conflict: ConflictError, attempt: Solution, stack: Pins) -> Solution | None:
        """The next attempt, or None if nothing that the conflict names may move."""
        held = attempt.pins
        fixed = {
            each.name
            for each in self._rules.stack
            if any(part.operator == "==" for part in each.specifier)
        }
        words = dict.fromkeys(re.findall(r"[a-z0-9][a-z0-9-]*", conflict.explanation))
        named = [word for word in words if word not in fixed]
        # TensorFlow's dependencies move before the user's own packages do.
        movable = sorted(
            (name for name in named if name in held), key=lambda name: name not in stack
        )
        if movable:
            name = movable[0]
            if stack.get(name, held[name]) != held[name]:
                return Solution({**held, name: stack[name]}, attempt.left_out)
            return Solution({n: v for n, v in held.items() if n != name}, attempt.left_out)
        insisted_on = {each.name for each in self._rules.user if each.specifier}
        optional = self._preferred.keys() & {each.name for each in self._rules.user} - insisted_on
        for name in reversed(named):
            if name in optional and name not in attempt.left_out:
                return Solution(held, {**attempt.left_out, name: NoteKind.UNFIT})
        return None
