"""What the user asks for, and the machine it is for."""

import datetime
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from provisioner.errors import InputError, shorten
from provisioner.matrix.framework import DEFAULT, Framework
from provisioner.model.constraint import Constraint, Reading, Strength
from provisioner.model.route import USUAL, LocalCuda, Route
from provisioner.system.platforms import LINUX_64, Platform

WITH, COMPILERS = "--with", "--compilers"
CONDA = "conda:"  # before a name, for a program or library from conda-forge
RANGE_LIMIT = 2000  # characters, and so no number is too long for int()
_SHORT_CLAUSE = re.compile(r"\s*(==?|!=|<=|>|)\s*v?(\d{1,4})(?:\.(\d{1,4}))?(?:\.[x*])?\s*")


@dataclass(frozen=True, kw_only=True)
class Gpu:
    name: str
    compute_capability: Version | None

    def __str__(self) -> str:
        if self.compute_capability is None or self.name.startswith("compute capability"):
            return self.name
        return f"{self.name} (compute capability {self.compute_capability})"


@dataclass(frozen=True, kw_only=True)
class Target:
    platform: Platform = LINUX_64
    gpus: tuple[Gpu, ...] = ()
    driver_version: str | None = None
    is_named: bool = False  # described by the user, not detected
    is_pypi_only: bool = False  # the index of a framework's variants is out of its reach
    problem: str | None = None  # with this machine's driver
    # Searches the machine, so it is called only where no packaged CUDA serves.
    find_cudas: Callable[[], Iterable[LocalCuda]] = field(default=tuple, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Request(Reading):
    """The options, and all that was read. Packages from --with are constraints too."""

    framework: Framework = DEFAULT
    version: str | None = "latest"  # None leaves it to what was read
    python: str | None = None
    cpu: bool = False
    without: frozenset[str] = frozenset()
    as_of: datetime.date | None = None
    allow_unsupported: bool = False
    memory_growth: bool = True
    compilers: bool = False
    route: Route = USUAL
    is_from_files: bool = field(default=False, compare=False)  # which can be read again
    is_build_typed: bool = field(default=False, compare=False)

    def having(self, reading: Reading) -> "Request":
        return replace(self, **vars(self + reading))

    @property
    def learnt(self) -> tuple[Constraint, ...]:
        return tuple(each for each in self.constraints if each.strength is Strength.LEARNT)


def typed(
    wanted: Iterable[Requirement], option: str = WITH, *, is_conda: bool = False
) -> tuple[Constraint, ...]:
    return tuple(
        Constraint(requirement=each, strength=Strength.TYPED, origin=option, is_conda=is_conda)
        for each in wanted
    )


def parse_version_range(text: str) -> SpecifierSet:
    """`2.6` is every 2.6 patch, in a range too: `<=2.6` includes 2.6.5."""
    cleaned = text.strip().lower()
    if cleaned in ("latest", "*"):
        return SpecifierSet()
    hint = "give a minor version (2.6), a patch (2.6.5), a range ('>=2.4,<2.11') or latest"
    if len(cleaned) > RANGE_LIMIT:
        message = f"The version {shorten(text)!r} is longer than {RANGE_LIMIT:,} characters."
        raise InputError("bad-version", message, [hint])
    clauses = []
    for clause in cleaned.split(","):
        if short := _SHORT_CLAUSE.fullmatch(clause):
            operator, major, minor = short.groups()
            number = f"{major}.{minor}" if minor else major
            following = f"{major}.{int(minor) + 1}" if minor else str(int(major) + 1)
            widened = {"<=": f"<{following}", ">": f">={following}", "!=": f"!={number}.*"}
            clauses.append(widened.get(operator, f"=={number}.*"))
        else:
            clauses.append(re.sub(r"^\s*=?v?(?=\d)", "==", clause))
    try:
        if cleaned.isascii() and all(clause.strip() and "===" not in clause for clause in clauses):
            return SpecifierSet(",".join(clauses))
    except InvalidSpecifier:
        pass
    raise InputError("bad-version", f"{shorten(text)!r} is not a version or a range.", [hint])


def parse_python(text: str) -> str:
    shape = r"(?a)(?:py(?:thon)?)?\s*(\d\.\d{1,2})(?:\.\d+)?"
    if match := re.fullmatch(shape, text.strip().lower()):
        return match[1]
    message = f"{shorten(text)!r} is not a Python version."
    raise InputError("bad-python", message, ["give one such as 3.9"])


def parse_driver(text: str) -> str:
    if re.fullmatch(r"(?a)\d{3,4}(\.\d{1,4}){0,2}", text.strip()):
        return text.strip()
    hint = "give the Driver Version that nvidia-smi shows, such as 535.104.05"
    raise InputError("bad-driver", f"{shorten(text)!r} is not an NVIDIA driver version.", [hint])


def parse_date(text: str) -> datetime.date:
    try:
        day = datetime.date.fromisoformat(text.strip())
    except ValueError:
        message = f"{shorten(text)!r} is not a date."
        raise InputError("bad-date", message, ["write it as 2021-06-30"]) from None
    if day.year == datetime.MAXYEAR:  # uv's calendar ends within it
        hint = "for the newest packages, leave --as-of out"
        raise InputError("bad-date", f"{day} is too far in the future.", [hint])
    return day


def driver_is_at_least(driver_version: str, minimum: str) -> bool:
    """A bare branch such as 525 stands for its newest release."""
    have = Version(driver_version).release
    return have >= Version(minimum).release[: 1 if len(have) == 1 else None]
