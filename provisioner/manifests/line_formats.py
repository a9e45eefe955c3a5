"""requirements.txt, and the output of pip freeze, pip list and conda list."""

import re
from collections.abc import Callable, Iterator

from provisioner.compat.requirements import parse_requirement
from provisioner.manifests.listing import Entry, LeftOut, Listing, Part, unreadable
from provisioner.manifests.specs import conda_entry, installed_entry

Include = Callable[[str, str], Listing]

_NAME = r"[A-Za-z0-9_][\w.-]*"
_HEADING = re.compile(
    r"(?i)(package|name)\s+version\b.*|[-\s]+|@explicit|(\[notice\]|warning:|deprecation:).*"
)
_INCLUDE = re.compile(r"(?:-([rc])\s*|--(requirement|constraint)[=\s]\s*)(.+)")
_TABLE_ROW = re.compile(rf"({_NAME})\s+\(?(\d[\w.+!-]*)\)?(?:\s+(\S+))?(?:\s+([^<>=;].*))?")
_CONDA_EXPORT = re.compile(rf"(?:\S+::)?{_NAME}\s*=\s*\d[\w.+!*]*(=[\w.+*]+)?")
_CONDA_URL = re.compile(rf"\S+/({_NAME})-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#\S*)?")
# What pip freeze prints for a conda package: the folder that it was once built in.
_BUILD_FOLDER = re.compile(rf"({_NAME})\s*@\s*file://\S*(?:/work|_\d{{13}}|/croot/|conda-bld)\S*")
_LOCATION = re.compile(
    rf"(?:-e|--editable)\b|{_NAME}(\[.*\])?\s*@|[\w+]+://|[./~\\]|[A-Za-z]:\\|\S+\.(whl|zip|tar\.gz)$"
)
_LONGEST_LINE = 2000


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    pending, start = "", 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        start = start or number
        if line.endswith("\\"):
            pending += line[:-1] + " "
            continue
        if whole := (pending + line).strip():
            yield start, whole
        pending, start = "", 0


def read_lines(text: str, name: str, include: Include) -> Listing:
    return Listing.of(
        read_line(line, f"{name}, line {number}", include) for number, line in logical_lines(text)
    )


def read_line(line: str, where: str, include: Include) -> Part:
    line, hashes = re.subn(r"\s--hash[= ]\S+", "", line)
    if len(line) > _LONGEST_LINE:
        raise unreadable(where, f"it is longer than {_LONGEST_LINE} characters.")
    line = line.strip()
    if _HEADING.fullmatch(line):
        return Listing()
    if included := _INCLUDE.fullmatch(line):
        listing = include(included[3].strip("\"' "), where)
        return listing.as_constraints() if (included[1] or included[2])[0] == "c" else listing
    if found := _CONDA_URL.fullmatch(line):
        return installed_entry(found[1], found[2], where, found[3])
    if found := _BUILD_FOLDER.fullmatch(line):
        return installed_entry(found[1], None, where)
    if _LOCATION.match(line):
        return _from_location(line, where)
    if line.startswith("-"):
        option = re.split(r"[=\s]", line)[0][:40]
        return LeftOut(option, "pip's options belong in pip.conf", True, where=where)
    if _CONDA_EXPORT.fullmatch(line):
        return conda_entry(line, where)
    if row := _TABLE_ROW.fullmatch(line):
        if row[3] and re.search(r"[/\\]", row[3]):  # pip list's column for editable installs
            return elsewhere(row[1], where, None)
        return installed_entry(row[1], row[2], where, row[3])
    entry = Entry(requirement=parse_requirement(line, f"{where}: "), where=where)
    return Listing(
        (entry,), (LeftOut("--hash", "the lock records hashes of its own"),) if hashes else ()
    )


def elsewhere(name: str, where: str, location: str | None) -> LeftOut:
    """`location` is the line as pip would take it."""
    reason = "it comes from a URL or a folder; install it afterwards with the environment's pip"
    return LeftOut(name, reason, True, where=where, location=location)


def _from_location(line: str, where: str) -> Part:
    # TensorFlow's own wheels were long installed by URL, and their file name says which release.
    if wheel := re.search(r"/(tensorflow(?:_gpu|_cpu)?)-(\d[\d.]*)-[^/]*\.whl", line):
        return installed_entry(wheel[1], wheel[2], where)
    name = re.search(rf"#egg=({_NAME})|^({_NAME})(?:\[.*\])?\s*@", line)
    return elsewhere(name[1] or name[2] if name else "a package", where, line)
