"""requirements.txt, and the output of pip freeze, pip list and conda list."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from provisioner.errors import InputError, shorten
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.model.constraint import LeftOut
from provisioner.readers.lists import names
from provisioner.readers.lists.documents import Document
from provisioner.readers.lists.listing import IndexOption, Listing, Part, unreadable
from provisioner.readers.lists.specs import conda_entry, installed_entry, pip_entry, within_limit

_NAME = r"[A-Za-z0-9_][\w.-]*"
_HEADING = re.compile(r"(?i)(package|name)\s+version\b.*|[-=\s]+|@explicit")
# What pip and conda say around their lists.
_NOTICE = re.compile(
    r"(?i)\[notice\]|(warning|deprecation|note):|you (are using pip|should consider upgrading)"
    r"|the (\w+ requirements were added by pip|default format will switch)"
)
_INCLUDE = re.compile(r"(?:-([rc])\s*|--(requirement|constraint)[=\s]\s*)(.+)")
_TABLE_ROW = re.compile(rf"({_NAME})\s+\(?(\d[\w.+!-]*)\)?(?:\s+(\S+))?(?:\s+([^<>=;].*))?")
_CONDA_EXPORT = re.compile(rf"(?:\S+::)?{_NAME}\s*=\s*\d[\w.+!*]*(=[\w.+*]+)?")
# Debian's own versions, such as 0.1.36ubuntu1, which pip freeze prints and no index has.
_SYSTEM_PIN = re.compile(rf"({_NAME})(?:===(\S+)|==(\d\S*?(?:ubuntu|build|dfsg|deb|~)\S*))")
_OPTION = re.compile(r"--[a-z][a-z-]{0,30}|-\w?")
_PIP_INSTALL = re.compile(r"[!%]?(?:sudo |python3? -m )?pip3? install (.+)")
_CONDA_URL = re.compile(rf"\S+/({_NAME})-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#\S*)?")
# What pip freeze prints for a conda package: the folder that it was once built in.
_BUILD_FOLDER = re.compile(
    rf"({_NAME})\s*@\s*file://(?=\S*?(?:/work|_\d{{13}}|/croot/|conda-bld|/ci/))\S*+"
)
_LOCATION = re.compile(
    rf"(?:-e|--editable)\b|{_NAME}(\[.*\])?\s*@|[\w+]+://|[./~\\]|[A-Za-z]:\\|\S+\.(whl|zip|tar\.gz)$"
)
VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_VERSIONS = re.compile(r"(?:[<>=!~,.* ]|(?<!\d)\d{1,4}(?:(?:a|b|rc|\.post)\d)?){1,30}")
_MOST_BAD_LINES = 10
# Frameworks' own wheels were long installed by URL, and their file name says which release.
_OWN = "|".join(e for one in FRAMEWORKS.values() for e in (one.module, *one.built_alike))
_OWN_WHEEL = re.compile(rf"(?:^|[/\\])((?:{_OWN})(?:_[gc]pu)?)-(\d[^-/]*)-[^/]*\.whl")


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Comments go first, since in Shift-JIS one may end in a backslash's byte."""
    pending: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = (re.sub(r"(^|\s)#.*", "", line) if "#" in line else line).rstrip()
        if line.endswith("\\"):
            pending.append(line[:-1])
        elif line or pending:
            if whole := "".join([*pending, line]).strip():
                yield number - len(pending), whole
            pending = []


def read_lines(document: Document) -> Iterator[Part]:
    room = _MOST_BAD_LINES if document.skips_bad_lines else 0
    for number, line in logical_lines(document.text):
        where = document.line(number)
        try:
            yield read_line(line, where, document)
        except InputError as error:
            if (room := room - 1) < 0 or _INCLUDE.match(line):
                raise
            cause = error.message.removeprefix(f"{where}: ").rstrip(".")
            reason = cause if VARIABLE.search(line) else "it is not a package requirement"
            # The line may be a secret, so it goes with its place, which no lock holds.
            yield LeftOut("a line", reason, True, where=f"{where}: {shorten(repr(line)[1:-1], 60)}")


def _filled_in(line: str, where: str) -> str:
    """A requirement reaches the lock and the index, so it takes no value that may be a secret."""

    def value(found: re.Match[str]) -> str:
        text = os.environ.get(found[1], "")
        if _VERSIONS.fullmatch(text) or names.is_well_known(text):
            return text
        problem = "holds neither a version nor a well-known package" if text else "is not set"
        hint = f"set {found[1]} to one, or write the line out"
        raise unreadable(where, f"the variable {found[0]} {problem}.", hint)

    return VARIABLE.sub(value, line)


def read_line(line: str, where: str, document: Document) -> Part:
    line, hashes = re.subn(r"\s--hash[= ]\S+", "", line)
    line = " ".join(within_limit(line, where).split())
    if _NOTICE.match(line) or _HEADING.fullmatch(line):
        return Listing()
    if included := _INCLUDE.fullmatch(line):
        listing = document.include(included[3].strip("\"' "), where)
        return listing.as_constraints() if (included[1] or included[2])[0] == "c" else listing
    if command := _PIP_INSTALL.fullmatch(line):
        from provisioner.readers.lists.shell import read_commands  # it reads its words as lines

        return read_commands([(where, f"pip install {command[1]}")], document)
    line, *options = re.split(r" (?=-C|--[a-z])", line)
    parts = [_package_line(line, where), *(pip_option(each, where) for each in options[:1])]
    hashed = [LeftOut("--hash", "the lock records hashes of its own")] if hashes else []
    return Listing.of([*parts, *hashed])


def _package_line(line: str, where: str) -> Part:
    if found := _CONDA_URL.fullmatch(line):
        return installed_entry(found[1], found[2], where, found[3])
    if found := _BUILD_FOLDER.fullmatch(line):
        return installed_entry(found[1], None, where)
    if _LOCATION.match(line):
        return _from_location(line, where)
    if line.startswith("-"):
        return pip_option(line, where)
    line = _filled_in(line, where)
    if _CONDA_EXPORT.fullmatch(line):
        return conda_entry(line, where)
    if found := _SYSTEM_PIN.fullmatch(line):
        return installed_entry(found[1], found[2] or found[3], where)
    if row := _TABLE_ROW.fullmatch(line):
        if row[3] and re.search(r"[/\\]", row[3]):  # pip list's column for editable installs
            return elsewhere(row[1], where, None)
        return installed_entry(row[1], row[2], where, row[3])
    return pip_entry(line, where)


def read_requirement(text: str, where: str) -> Part:
    """A requirement in a project's metadata, where no option or table row can stand."""
    text = within_limit(text, where)
    return _from_location(text, where) if _LOCATION.match(text) else pip_entry(text, where)


def pip_option(text: str, where: str) -> LeftOut:
    option = "".join(_OPTION.findall(text)[:1])  # without its value, which may be a secret
    reason = "pip's options belong in pip.conf"
    for each in FRAMEWORKS.values():
        if each.index and each.index.partition(":")[2] in text:
            return IndexOption(option, reason, True, where=where, framework=each)
    return LeftOut(option, reason, True, where=where)


def elsewhere(name: str, where: str, location: str | None) -> LeftOut:
    """`location` is the line as pip would take it."""
    reason = "it comes from a URL or a folder; install it afterwards with the environment's pip"
    return LeftOut(shorten(name), reason, True, where=where, location=location)


def _from_location(line: str, where: str) -> Part:
    if wheel := _OWN_WHEEL.search(line):
        return installed_entry(wheel[1], unquote(wheel[2]), where)
    name = re.search(rf"[#&]egg=({_NAME})|^({_NAME})(?:\[.*\])?\s*@\s*(?:[\w+]+:/|[./])", line)
    return elsewhere(name[1] or name[2] if name else "a package", where, line)
