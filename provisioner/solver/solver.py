"""Plan -> Lock: the tested stack, or one solved as of its release, then the user's packages."""

import datetime
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from provisioner.compat.matrix import Matrix
from provisioner.compat.plan import WHY_LEFT_OUT, Note, NoteKind
from provisioner.compat.requirements import conda_spec, pin_of
from provisioner.compat.resolver import Resolution
from provisioner.errors import EnvforgeError
from provisioner.install.packages import temporary_python
from provisioner.lockfile.lock import CondaPackage, Layer, Lock, PypiPackage
from provisioner.lockfile.runtime import runtime_for
from provisioner.network.index import IndexFile
from provisioner.solver import pypi_files
from provisioner.solver.conda import CondaSolver
from provisioner.solver.pypi import ConflictError, Pins, PypiSolver
from provisioner.solver.user_packages import Solution, UserPackages
from provisioner.store.store import Store
from provisioner.system.machine import host_platform

# Long enough for same-week fixes, short enough to miss the breaking release of a dependency.
GRACE = datetime.timedelta(days=30)
_FROM_CONDA = ("pip", "setuptools", "wheel")


class Solver:
    """One solve. `base` is a lock for the same stack, to stay close to."""

    def __init__(
        self, matrix: Matrix, resolution: Resolution, store: Store, base: Lock | None
    ) -> None:
        self._matrix, self._resolution, self._base = matrix, resolution, base
        self._plan, self._request, self._rules = (
            resolution.plan,
            resolution.request,
            resolution.rules,
        )
        self._store, self._repositories = store, store.repositories
        self._scratch = Path(tempfile.mkdtemp(dir=store.scratch))
        self._conda = CondaSolver(self._repositories, self._scratch)

    def solve(self) -> Lock:
        plan, request, base = self._plan, self._request, self._base
        specs = [conda_spec(each) for each in request.conda_packages]
        conda = self._conda.extend(plan.platform, self._conda_stack, specs, Layer.USER)
        from_conda = {each.name: each.version for each in conda if each.name in _FROM_CONDA}
        if base and not (request.as_of and request.as_of < self._stack_date):
            stack = {each.name: each.version for each in base.pypi if each.layer is not Layer.USER}
        else:
            stack = self._solve_stack(from_conda)
        solution = Solution(stack)
        if self._rules.user or request.preferred:
            solver = self._dated_solver() if request.as_of else self._pypi
            solution = UserPackages(self._resolution, self._repositories).solve(
                solver, stack, from_conda
            )
        pypi = self._locate({n: v for n, v in solution.pins.items() if n not in from_conda}, stack)
        _refuse_two_owners(conda, pypi)
        return Lock(
            request=request,
            plan=plan,
            runtime=runtime_for(self._resolution),
            conda=conda,
            pypi=pypi,
            notes=tuple(self._notes(solution, pypi)),
        )

    def _python_specs(self) -> list[str]:
        # The build pattern keeps out PyPy and the free-threaded Pythons, which have no wheels.
        python = self._plan.python
        build = f"cp{python.major}{python.minor}" if python >= Version("3.13") else "cpython"
        return [f"python {python}.* *_{build}", *self._matrix.conda_tools(python)]

    @cached_property
    def _conda_stack(self) -> tuple[CondaPackage, ...]:
        if self._base:
            return tuple(each for each in self._base.conda if each.layer is not Layer.USER)
        platform, stack = self._plan.platform, self._resolution.choice.stack
        python = self._conda.solve(platform, self._python_specs(), Layer.PYTHON)
        return self._conda.extend(platform, python, stack.conda if stack else (), Layer.CUDA)

    @cached_property
    def _tensorflow_wheel(self) -> IndexFile:
        plan = self._plan
        files = self._repositories.project_files(plan.distribution)
        wheel = pypi_files.best_file(files, str(plan.tensorflow), plan.platform, plan.python)
        if wheel is None:
            index = self._repositories.indexes[0]
            message = f"{index} has no {plan.distribution} {plan.tensorflow}."
            raise EnvforgeError("not-on-server", message, ["check index-url in pip.conf"])
        return wheel

    @cached_property
    def _pypi(self) -> PypiSolver:
        plan = self._plan
        for_target = tuple(each for each in self._conda_stack if each.layer is Layer.PYTHON)
        for_host = for_target
        if plan.platform != host_platform():
            for_host = self._conda.solve(host_platform(), self._python_specs(), Layer.PYTHON)
        return PypiSolver(
            self._repositories,
            platform=plan.platform,
            python=next(each.version for each in for_target if each.name == "python"),
            glibc_minor=max(
                pypi_files.glibc_minor_for([self._tensorflow_wheel.name]), self._rules.glibc_minor
            ),
            interpreter=temporary_python(self._store, self._scratch, plan.python, for_host),
            cache=self._store.cache.uv,
            scratch=self._scratch,
        )

    @property
    def _stack_date(self) -> datetime.date:
        return self._resolution.choice.patch.date + GRACE

    def _dated_solver(self) -> PypiSolver:
        if self._tensorflow_wheel.uploaded is None:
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

    def _solve_stack(self, from_conda: Pins) -> Pins:
        return self._dated_solver().solve(
            self._rules.stack,
            constraints=self._rules.constraints,
            pinned=from_conda,
            excluded=self._rules.excluded,
            until=min(self._stack_date, self._request.as_of or datetime.date.max),
            undated=[self._plan.distribution, *(each.name for each in self._rules.cuda)],
        )

    def _notes(self, solution: Solution, packages: Sequence[PypiPackage]) -> Iterator[Note]:
        plan, pins = self._plan, solution.pins
        for preferred in self._request.preferred:
            name, version = preferred.name, pin_of(preferred)
            if (
                name in plan.packages
                and version
                and name in pins
                and Version(pins[name]) != Version(version)
            ):
                text = f"{name} moves from {version} to {pins[name]}, to fit the rest."
                yield Note(NoteKind.MOVED, text, name)
        for package in packages:
            if package.is_sdist and package.layer is Layer.USER:
                files = self._repositories.project_files(package.name)
                if not pypi_files.can_install(files, package.version, plan.platform, plan.python):
                    text = (
                        f"{package.pin} has no wheel for Python {plan.python}, so building it "
                        "needs a compiler. An older --python may have one."
                    )
                    yield Note(NoteKind.NEEDS_COMPILER, text, package.name)
        wanted = {each.name for each in self._rules.user}
        for name, kind in solution.left_out.items():
            if name in wanted:
                yield Note(kind, f"Left out {name}: {WHY_LEFT_OUT[kind]}.", name)

    def _locate(self, pins: Pins, stack: Pins) -> tuple[PypiPackage, ...]:
        known = {
            (each.name, each.version): each for each in (self._base.pypi if self._base else ())
        }
        layers = {
            **dict.fromkeys(pins, Layer.USER),
            **dict.fromkeys(stack, Layer.FRAMEWORK),
            **{each.name: Layer.CUDA for each in self._rules.cuda},
        }
        kept = [known[pin] for pin in pins.items() if pin in known]
        rest = dict(pin for pin in pins.items() if pin not in known)
        plan = self._plan
        found = pypi_files.locate(self._repositories, rest, layers, plan.platform, plan.python)
        return tuple(sorted([*kept, *found], key=lambda package: package.name))


def _refuse_two_owners(conda: Sequence[CondaPackage], pypi: Sequence[PypiPackage]) -> None:
    wheels = {package.name for package in pypi}
    for package in conda:
        if package.name in wheels and any(spec.startswith("python") for spec in package.depends):
            raise ConflictError(
                f"A conda package needs conda's {package.name}, and TensorFlow PyPI's."
            )
