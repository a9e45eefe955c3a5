"""A change to a request: what a refusal offers, what `add` does, and what the doctor advises."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement

from provisioner.errors import EnvforgeError, InputError, NothingFitsError
from provisioner.matrix.framework import DEFAULT, Framework
from provisioner.model.constraint import Constraint, Strength
from provisioner.model.request import CONDA, Request, typed
from provisioner.model.route import Route
from provisioner.model.source import Source
from provisioner.requirements import as_written


@dataclass(frozen=True, kw_only=True)
class Amendment:
    framework: Framework = field(default=DEFAULT, compare=False)  # whose `version` it is
    version: str | None = None
    python: str | None = None
    cpu: bool = False
    route: Route | None = None  # takes the place of --build, a bridge and --cuda-from
    as_of: datetime.date | None = None
    anyway: bool = False  # adds --allow-unsupported
    requirements: tuple[Requirement, ...] = ()  # each takes the place of its namesake
    conda: tuple[Requirement, ...] = ()  # likewise, among conda-forge's
    sources: tuple[Source, ...] = ()
    without: frozenset[str] = frozenset()
    only_conda: frozenset[str] = frozenset()  # of `without`, those whose PyPI namesake stays
    only_pypi: frozenset[str] = frozenset()  # and the other way round
    reason: str = "this works"

    @property
    def names(self) -> set[str]:
        return {*self.without, *(each.name for each in (*self.requirements, *self.conda))}

    @property
    def moves_the_stack(self) -> bool:
        return bool(self.version or self.python or self.route)

    @property
    def arguments(self) -> list[str]:
        """Its packages, as --with and add take them."""
        return [*map(as_written, self.requirements), *(f"{CONDA}{each}" for each in self.conda)]

    def touches(self, constraint: Constraint) -> bool:
        """graphviz is a program on conda-forge and a module on PyPI, and people need both."""
        added = self.conda if constraint.is_conda else self.requirements
        return self._drops(constraint) or any(each.name == constraint.name for each in added)

    def _drops(self, constraint: Constraint) -> bool:
        spared = self.only_pypi if constraint.is_conda else self.only_conda
        return constraint.name in self.without - spared

    def applied_to(self, request: Request) -> Request:
        names, route = self.names, self.route or request.route
        kept = [
            each
            for each in request.constraints
            if not (self.touches(each) if each.strength is Strength.TYPED else self._drops(each))
        ]
        is_read = any(each.name in self.without for each in request.left_out)
        return replace(
            request,
            version=self.version or request.version,
            python=self.python or request.python,
            cpu=self.cpu or request.cpu,
            route=route.only_bridge if self.cpu else route,
            as_of=self.as_of or request.as_of,
            allow_unsupported=self.anyway or request.allow_unsupported,
            constraints=(*typed(self.requirements), *typed(self.conda, is_conda=True), *kept),
            sources=tuple(dict.fromkeys([*request.sources, *self.sources])),
            without=request.without - names | (self.without if is_read else frozenset()),
        )

    def then(self, later: "Amendment") -> "Amendment":
        """With the packages that `later` changes."""
        pypi, conda = (
            (*(each for each in ours if each.name not in later.names), *theirs)
            for ours, theirs in ((self.requirements, later.requirements), (self.conda, later.conda))
        )
        return replace(self, requirements=pypi, conda=conda, without=self.without | later.without)


class Amendable(EnvforgeError):
    """The command line spells each amendment out as a whole command, before the other hints."""

    def __init__(
        self,
        code: str,
        message: str,
        amendments: Iterable[Amendment],
        hints: Iterable[str] = (),
        alternatives: Iterable[str] = (),
    ) -> None:
        super().__init__(code, message, hints)
        self.amendments, self.alternatives = tuple(amendments), tuple(alternatives)


class RefusalError(Amendable, NothingFitsError):
    pass


class AmendableInputError(Amendable, InputError):
    pass
