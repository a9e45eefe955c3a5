"""Plan -> Lock: the tested stack, or one solved as of its release, then the user's packages."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from provisioner.engines import uv
from provisioner.errors import EnvforgeError, NothingFitsError
from provisioner.lockfile.lock import CHANNEL, CondaPackage, Layer, Lock, PypiPackage
from provisioner.matrix.cuda_owners import library_of
from provisioner.model.plan import WHY_LEFT_OUT, Note, NoteKind
from provisioner.model.request import WITH
from provisioner.network.index import IndexFile
from provisioner.requirements import conda_spec
from provisioner.resolver.packages import has_compilers
from provisioner.resolver.resolution import Resolution
from provisioner.resolver.runtime import runtime_for
from provisioner.solver.builder import Builder
from provisioner.solver.conda_packages import (
    CondaPackages,
    Packages,
    companions_of,
    needed_by,
    with_companions,
)
from provisioner.solver.conflict import ConflictError
from provisioner.solver.old_pythons import OldPythonSolver
from provisioner.solver.period import last_day_of
from provisioner.solver.precedent import Precedent
from provisioner.solver.problem import BUILD_TOOLS, Pins, Problem, PypiSolver
from provisioner.solver.pypi import UvSolver
from provisioner.solver.pypi_files import glibc_minor_for
from provisioner.solver.services import Services
from provisioner.solver.unsupplied import unsupplied
from provisioner.solver.user_packages import Give, UserPackages
from provisioner.system import glibc

# Long enough for same-week fixes, short enough to miss the breaking release of a dependency.
GRACE = datetime.timedelta(days=30)
_FROM_CONDA = (*BUILD_TOOLS, "certifi")  # conda's old setuptools brings the last


class Solver:
    """Solves one plan. The precedent's lock is for its release and Python, and may lack CUDA."""

    def __init__(self, resolution: Resolution, services: Services, precedent: Precedent) -> None:
        self.resolution, self._precedent = resolution, precedent
        self._base, self._held = precedent.lock, precedent.held
        self._plan, self._request = resolution.plan, resolution.request
        self._rules, self._wanted = resolution.rules, resolution.wanted
        self._services, self._catalog, self._conda = services, services.catalog, services.conda
        self._repositories = services.store.repositories
        locked = self._base.pypi if self._base else ()
        services.known_wheels |= {(e.name, e.version) for e in locked if not e.is_sdist}

    @cached_property
    def period(self) -> datetime.date | None:
        if day := self._precedent.day:
            return day if day < datetime.date.today() else None
        held = {each.name: each.version for each in self._held.pypi} if self._held else {}
        return self._day_of(lambda e: e.name not in held or held[e.name] not in e.specifier)

    def _day_of(self, counts: Callable[[Requirement], bool]) -> datetime.date | None:
        if self._request.as_of or not (self._rules.user or self._wanted.preferred):
            return self._request.as_of
        day, earlier = last_day_of(self.resolution, self._catalog, counts), self._held
        return day and max(day, (earlier and earlier.as_of) or day)

    def solve_until(self, day: datetime.date | None, give: Give = Give.NOTHING) -> Lock:
        conda_notes = self._with_conda_packages[1]
        for note in () if give is Give.ANYTHING else conda_notes:
            if note.kind in WHY_LEFT_OUT and note.package in self._wanted.needed:
                raise ConflictError(f"{CHANNEL} has no {note.package} for this Python.")
            for each in (e for e in self._wanted.constraints if e.is_conda and e.origin == WITH):
                if each.name == note.package:  # a version that was typed does not move
                    raise ConflictError(f"{CHANNEL} has no {each.requirement} for this Python.")
        # A build that fails rules its version out, so each round has fewer to choose from.
        while True:
            pins, changes = self._pins(day, give)
            conda, pypi, notes = self._packages(pins)
            held = self._held.pypi if self._held else ()
            if self._builder.all_build(conda, (each for each in pypi if each not in held)):
                break
        _refuse_two_owners(conda, pypi)
        if self._held:  # whatever day this change took, the next one starts from the lock's
            own = self._held.as_of if self._rules.user else None
            day = own or self._day_of(lambda _: False)
        if day and not self._request.as_of:
            text = f"Unpinned packages are as of {day}, like the rest; --as-of sets another day."
            notes.insert(0, Note(NoteKind.REASON, text))
        can_compile = has_compilers(each.name for each in conda)
        return Lock(
            request=self._request,
            plan=self._plan,
            as_of=day,
            runtime=runtime_for(self.resolution, pins),
            conda=conda,
            pypi=pypi,
            notes=(
                *notes,
                *conda_notes,
                *changes,
                *(() if can_compile else self._compiler_notes(pypi)),
            ),
        )

    def _pins(self, day: datetime.date | None, give: Give) -> tuple[Pins, list[Note]]:
        stack = self._stack
        if not (
            self._rules.user or self._wanted.preferred or self._held or self._precedent.versions
        ):
            return stack, []
        near = self._precedent.versions
        stack = stack if self._held else stack | dict(self._undeclared(day))
        held = {name: near.get(name, version) for name, version in stack.items()}
        held |= {each.name: each.version for each in self._held.pypi} if self._held else {}
        loose = {name: held.pop(name) for name in self._untested(stack)}
        solver = self._dated_solver() if self._request.as_of else self._pypi
        packages = UserPackages(self.resolution, self._services, give, {**near, **loose})
        return packages.solve(solver, self._python_version, held, self._tools, day)

    def _untested(self, stack: Pins) -> list[str]:
        """With no tested set, holding these would take the user's packages back by years."""
        firm = {each.name for each in self._rules.stack}
        loose = (name for name in stack if name not in firm and not library_of(name))
        return list(loose) if self.resolution.candidate.release.is_bundled else []

    def _undeclared(self, day: datetime.date | None) -> Iterator[tuple[str, str]]:
        """What a release only works with, such as NumPy, is of the project's day."""
        release, python = self.resolution.candidate.release, self._plan.python
        for name in (
            e.name for e in release.requires if release.is_bundled and self._request.period
        ):
            history = self._catalog[name]
            caps = SpecifierSet(",".join(str(e.specifier) for e in release.caps if e.name == name))
            usable = [each for each in history.matching(caps) if history.has_wheel(each, python)]
            timely = [each for each in usable if not history.is_later(each, day)]
            if usable and name in self._stack and name not in _FROM_CONDA:
                yield name, str((timely or usable[:1])[-1])

    def _packages(self, pins: Pins) -> tuple[Packages, tuple[PypiPackage, ...], list[Note]]:
        """With what they need from conda."""
        companions = companions_of(self.resolution, pins)
        conda, added = with_companions(self._with_conda_packages[0], companions, self._adding)
        conda, warnings = self._with_tools({**self._stack, **pins}, conda)
        from_conda = {each.name for each in self._tools}
        located = self._locate({n: v for n, v in pins.items() if n not in from_conda}, self._stack)
        conda, pypi, for_builds = self._builder.equip(self._plan.platform, conda, located)
        if self._held:
            roots = [*(e.name for e in self._wanted.conda), *(e.name for e in companions)]
            roots += [each.name for each in conda if each.layer is not Layer.USER]
            roots += self._builder.tools_of(pypi)
            needed = needed_by(roots, conda)
            conda = tuple(each for each in conda if each.name in needed)
        return conda, tuple(pypi), [*added, *for_builds, *warnings]

    def newest_fitting(self, other: Resolution, patches: Sequence[Version]) -> Version:
        """Which of another release's or Python's patches could fit, without setting that up."""
        plan, rules = other.plan, other.rules
        others = [each for each in self._catalog[plan.distribution].versions if each not in patches]
        framework = Requirement(f"{plan.distribution}{','.join(f'!={each}' for each in others)}")
        user = (each for each in rules.user if each.name not in _FROM_CONDA)
        wanted = [each for each in user if self._catalog.has_file(each, plan.python)]
        if min(plan.python, self._plan.python) < uv.OLDEST_PYTHON or self._catalog.vendored:
            return max(patches)  # each would have to be downloaded
        problem = Problem(
            requirements=[framework, *wanted],
            python=f"{plan.python}.99",
            constraints=[each for each in rules.constraints if each.name != plan.distribution],
            excluded=(*rules.excluded, *_FROM_CONDA),
            overrides=rules.overrides,
            until=last_day_of(other, self._catalog),
            glibc_minor=glibc.target_minor(plan.platform),
            is_date_firm=other.request.as_of is not None,
        )
        return Version(self._pypi.solve(problem)[plan.distribution])

    @cached_property
    def _with_conda_packages(self) -> tuple[Packages, list[Note]]:
        if self._held and (kept := self._beside(self._conda_base)):
            return kept, []
        return self._conda_packages.add(self._wanted.conda)

    @cached_property
    def _conda_packages(self) -> CondaPackages:
        stack = self.resolution.candidate.stack
        specs = {Layer.PYTHON: self._python_specs(), Layer.CUDA: list(stack.conda if stack else ())}
        return CondaPackages(self._conda, self._plan.platform, self._conda_stack, specs)

    def _adding(self, conda: Packages, names: list[str]) -> Packages:
        """Python's own libraries move for them only if they must, and never in a held lock."""
        try:
            return self._conda.extend(self._plan.platform, conda, names, Layer.USER)
        except NothingFitsError:
            wanted = {each.name for each in self._wanted.conda}
            own = [f"{each.name} =={each.version}" for each in conda if each.name in wanted]
            return () if self._held else self._conda_packages.solve([*own, *names])

    def _beside(self, held: Packages) -> Packages:
        """With what they lack of the user's conda packages. Nothing if one of them must move."""
        versions = {each.name: each.version for each in held}
        lacking = [
            conda_spec(each)
            for each in self._wanted.conda
            if each.name not in versions
            or (each.specifier and versions[each.name] not in each.specifier)
        ]
        try:
            return self._conda.extend(self._plan.platform, held, lacking, Layer.USER)
        except NothingFitsError:
            return ()

    @cached_property
    def _tools(self) -> list[Requirement]:
        """conda supplies these. A wheel may ask for an older one, never for a newer."""
        conda = self._with_conda_packages[0]
        return [Requirement(f"{c.name}<={c.version}") for c in conda if c.name in _FROM_CONDA]

    def _with_tools(self, pins: Pins, conda: Packages) -> tuple[Packages, list[Note]]:
        warnings = []
        for tool in [each for each in conda if each.name in BUILD_TOOLS and each.name in pins]:
            needed = pins[tool.name]
            if Version(needed) < Version(tool.version):
                rest = [each for each in conda if each is not tool]
                spec = f"{tool.name} <={needed}"
                try:
                    conda = self._conda.extend(self._plan.platform, rest, [spec], tool.layer)
                except NothingFitsError:
                    text = f"A package asks for {spec}, which {CHANNEL} lacks"
                    warnings.append(Note(NoteKind.WARNING, f"{text}; it gets {tool.version}."))
        return conda, warnings

    def _python_specs(self) -> list[str]:
        # The build pattern keeps out PyPy and the free-threaded Pythons, which have no wheels.
        python = self._plan.python
        build = f"cp{python.major}{python.minor}" if python >= Version("3.13") else "cpython"
        pattern = f" *_{build}" if python >= uv.OLDEST_PYTHON else ""  # which came later
        tools = self.resolution.ranking.matrix.conda_tools(
            self.resolution.candidate.release, python
        )
        return [f"python {python}.*{pattern}", *tools]

    @property
    def _conda_stack(self) -> Packages:
        return tuple(each for each in self._conda_base if each.layer is not Layer.USER)

    @cached_property
    def _conda_base(self) -> Packages:
        """Python and CUDA, with the user's packages of a held lock."""
        platform, stack, base = self._plan.platform, self.resolution.candidate.stack, self._base
        if base:
            found = tuple(e for e in base.conda if self._held or e.layer is not Layer.USER)
        else:
            found = self._conda.solve(platform, self._python_specs(), Layer.PYTHON)
        if not stack or any(each.layer is Layer.CUDA for each in found):
            return found
        try:
            return self._conda.extend(platform, found, stack.conda, Layer.CUDA)
        except NothingFitsError as error:
            raise unsupplied(self.resolution, error) from None

    @cached_property
    def _framework_wheel(self) -> IndexFile:
        plan = self._plan
        wheel = self._catalog[plan.distribution].file(
            self.resolution.candidate.version, plan.python
        )
        if wheel is None:
            index = self._repositories.index_for(plan.route.build)
            message = f"{index} has no {plan.distribution} {plan.version}."
            hint = self._repositories.hint_for(plan.route.build)
            raise EnvforgeError("not-on-server", message, [hint])
        return wheel

    @cached_property
    def _python_version(self) -> str:
        return next(each.version for each in self._conda_stack if each.name == "python")

    @cached_property
    def _builder(self) -> Builder:
        python = tuple(each for each in self._conda_stack if each.layer is Layer.PYTHON)
        return Builder(self._services, self._plan, python, self._python_specs())

    @cached_property
    def _pypi(self) -> PypiSolver:
        platform = self._plan.platform
        glibc_minor = max(glibc_minor_for(self._framework_wheel.name), self._rules.glibc_minor)
        if self._plan.python < uv.OLDEST_PYTHON:
            return OldPythonSolver(self._services, self._builder, platform)
        return UvSolver(self._services, self._builder, platform, glibc_minor)

    @property
    def _stack_date(self) -> datetime.date:
        return self.resolution.candidate.patch.date + GRACE

    def _dated_solver(self) -> PypiSolver:
        is_dated = self._framework_wheel.uploaded is not None
        if not (is_dated or self._catalog.has_dates(self._plan.distribution)):
            raise EnvforgeError(
                "index-has-no-dates",
                f"{self._repositories.indexes[0]} gives no upload times, and this request needs "
                "them to choose the dependencies of their day.",
                [
                    "the tested locks need none: ask for a minor version, such as "
                    f"--tf {self._plan.minor}, without --python, --cpu or --as-of",
                    "or run `envforge lock` against an index that has them, and bring the lock",
                ],
            )
        return self._pypi

    @cached_property
    def _stack(self) -> Pins:
        base, as_of = self._base, self._request.as_of
        apart = {*self._rules.excluded, *(each.name for each in self._rules.overrides)}
        own: Pins = {}
        if base and (self._held or not (as_of and as_of < self._stack_date)):
            kept = (e for e in base.pypi if e.layer is not Layer.USER and e.name not in apart)
            own = {each.name: each.version for each in kept}
        if self._plan.distribution in own:  # a held lock may have been for another build
            return own
        problem = Problem(
            requirements=self._rules.stack,
            python=self._python_version,
            constraints=[*self._rules.constraints, *self._tools],
            excluded=sorted(apart),
            until=min(self._stack_date, as_of or datetime.date.max),
            exempt=[self._plan.distribution, *(each.name for each in self._rules.cuda)],
        )
        return self._dated_solver().solve(problem) | own

    def _compiler_notes(self, packages: Sequence[PypiPackage]) -> Iterator[Note]:
        python = self._plan.python
        # Apple's first releases pin versions from before there were wheels for its processors.
        is_ported = self._plan.platform in self.resolution.candidate.release.platform_distributions
        for package in packages:
            if not (package.is_sdist and (is_ported or package.layer is Layer.USER)):
                continue
            if self._services.store.built_wheel(package, python):
                continue
            if self._catalog[package.name].needs_compiler(Version(package.version), python):
                text = (
                    f"{package.pin} has no wheel for Python {python}, so building it "
                    "needs a compiler. --compilers adds one."
                )
                yield Note(NoteKind.NEEDS_COMPILER, text, package.name)

    def _locate(self, pins: Pins, stack: Pins) -> tuple[PypiPackage, ...]:
        known = {(e.name, e.version): e for e in self._base.pypi} if self._base else {}
        is_bundled = self.resolution.candidate.release.is_bundled
        layers = {
            **dict.fromkeys(pins, Layer.USER),
            **dict.fromkeys(stack, Layer.FRAMEWORK),
            **{each.name: Layer.CUDA for each in self._rules.cuda},
            **{name: Layer.CUDA for name in stack if is_bundled and library_of(name)},
        }
        kept = [known[pin] for pin in pins.items() if pin in known]
        rest = dict(pin for pin in pins.items() if pin not in known)
        found = self._catalog.locate(rest, layers, self._plan.python)
        return tuple(sorted([*kept, *found], key=lambda package: package.name))


def _refuse_two_owners(conda: Sequence[CondaPackage], pypi: Sequence[PypiPackage]) -> None:
    wheels = {package.name for package in pypi}
    for package in conda:
        if package.name in wheels and any(spec.startswith("python") for spec in package.depends):
            text = f"A conda package needs conda's {package.name}, and another PyPI's."
            raise ConflictError(text)
