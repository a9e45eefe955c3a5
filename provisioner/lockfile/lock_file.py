"""envforge.lock: sorted TOML with a format version."""

import hashlib
from dataclasses import replace
from pathlib import Path

import tomli
import tomli_w

from provisioner.errors import InputError, shorten
from provisioner.lockfile import format_3, old_formats
from provisioner.lockfile.lock import CondaPackage, Lock
from provisioner.system.text import decode_text

FILE_NAME = "envforge.lock"
SIZE_LIMIT = 4 << 20
_ANY_LOCK_LIMIT = 8 << 20  # a conda-lock file repeats everything for each platform
_MOST_MARKS = 150_000
_SIGNATURE = "# Written by envforge."
_HEADER = f"{_SIGNATURE} Build it with: envforge create --lock FILE\n"
_FORMATS = {1: old_formats.LOCK_1, 2: old_formats.LOCK_2, 3: format_3.LOCK}


def dumps(lock: Lock) -> str:
    return _HEADER + tomli_w.dumps({"format": max(_FORMATS), **format_3.LOCK.write(lock)})


def digest(lock: Lock) -> str:
    """Of its content, whatever git has done to the file's line ends."""
    return hashlib.sha256(dumps(replace(lock, follows=None)).encode()).hexdigest()


def is_lock(path: Path) -> bool:
    with path.open("rb") as file:
        return decode_text(file.read(4 * len(_SIGNATURE))).startswith(_SIGNATURE)


def read_bounded(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_ANY_LOCK_LIMIT + 1)
        if len(data) > _ANY_LOCK_LIMIT:
            raise _too_large(path.name, _ANY_LOCK_LIMIT)
        return decode_text(data)
    except UnicodeError:
        raise damaged(path.name, "it is not text") from None
    except OSError as error:
        message = f"Cannot read the lock {path}: {error.strerror}."
        hint = "check the path, or write a lock with: envforge lock --tf VERSION"
        raise InputError("lock-unreadable", message, [hint]) from None


def read(path: Path) -> Lock:
    return loads(read_bounded(path), str(path))


def damaged(name: str, problem: object) -> InputError:
    hint = "restore it from version control, or write it again with `envforge lock`"
    message = f"{name} is not a whole envforge lock: {shorten(str(problem), 300)}."
    return InputError("lock-damaged", message, [hint])


def _too_large(name: str, limit: int) -> InputError:
    hint = "check that this is the lock; for conda-lock, write one platform's with -p"
    return InputError("lock-damaged", f"{name} is larger than {limit >> 20} MB.", [hint])


def loads(text: str, name: str = FILE_NAME) -> Lock:
    if len(text) > SIZE_LIMIT:
        raise _too_large(name, SIZE_LIMIT)
    try:
        # Each can open a table, which costs a hundred times its text.
        if sum(map(text.count, "[{.")) > _MOST_MARKS:
            raise ValueError(f"it has more than {_MOST_MARKS:,} brackets and dots")
        table = tomli.loads(text)
        version = table.pop("format", None)
        if type(version) is not int or version < 1:
            raise ValueError("it names no format version")
        if version not in _FORMATS:
            message = f"{name} has format {version}, and this envforge reads up to {max(_FORMATS)}."
            raise InputError("lock-too-new", message, ["upgrade envforge"])
        return _whole(_FORMATS[version].read(table))
    except (ValueError, RecursionError) as error:
        raise damaged(name, error) from None


def validated(lock: Lock) -> Lock:
    """For one made from another tool's file. Raises ValueError where reading it back would fail."""
    return _whole(format_3.LOCK.read(format_3.LOCK.write(lock)))


def _whole(lock: Lock) -> Lock:
    plan = lock.plan
    python = next((each.version for each in lock.conda if each.name == "python"), "")
    if not python.startswith(f"{plan.python}."):
        raise ValueError(f"it lists no Python {plan.python}")
    pins = [(e.name, e.version.removesuffix(f"+{plan.route.build}")) for e in lock.packages]
    if (plan.distribution, str(plan.version)) not in pins:
        raise ValueError(f"it lists no {plan.distribution} {plan.version}")
    for_pip = [each.name for each in lock.pypi] + [each.name for each in lock.projects]
    for names in ([each.name for each in lock.conda], for_pip):
        if len(set(names)) < len(names):
            raise ValueError("it lists a package twice")
    for package in lock.downloads:
        is_conda = isinstance(package, CondaPackage)
        endings = (".conda", ".tar.bz2") if is_conda else (".whl", ".tar.gz", ".zip", ".tar.bz2")
        if not package.file.endswith(endings) or not 0 <= package.size < 1 << 50:
            raise ValueError(f"{package.file} is no package file")
    return lock
