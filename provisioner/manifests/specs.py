"""One package's line, in pip's, conda's or Poetry's notation."""

import re
from collections.abc import Mapping
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from provisioner.compat.requirements import parse_requirement, renamed
from provisioner.errors import InputError
from provisioner.manifests.listing import Entry, unreadable

_CONDA = re.compile(r"(?:\S+::)?([A-Za-z0-9_][\w.-]*)\s*(.*)")


def named_requirement(name: str, specifier: str, where: str) -> Requirement:
    """For names that conda allows and pip does not, such as _libgcc_mutex."""
    requirement = parse_requirement(f"x{specifier}", f"{where}: ")
    return renamed(requirement, name.lower() if name.startswith("_") else canonicalize_name(name))


def installed_entry(name: str, version: str | None, where: str, build: str | None = None) -> Entry:
    """`build` is None for what pip installed."""
    try:
        requirement = named_requirement(
            name, f"=={version.partition('+')[0]}" if version else "", where
        )
    except InputError:  # conda has versions such as 1.1.1o
        requirement = named_requirement(name, "", where)
    from_conda = build is not None and not build.startswith("pypi")
    return Entry(
        requirement=requirement,
        where=where,
        from_conda=from_conda,
        conda_build=build or "",
        is_snapshot=True,
    )


def conda_entry(text: str, where: str) -> Entry:
    match = _CONDA.fullmatch(text.strip())
    if match is None:
        raise unreadable(where, f"{text[:80]!r} is not a conda package.")
    name, rest = match[1], re.sub(r"(?<=[<>=!~,])\s+|\s+(?=,)", "", match[2])
    if exact := re.fullmatch(r"={0,2}(\d[\w.+!]*)[= ]+([\w.+]+)", rest):
        return installed_entry(name, exact[1], where, exact[2])
    rest = re.sub(r"(?<=[\d*])[= ]+[\w.*+]+$", "", rest)  # a build pattern
    if loose := re.fullmatch(r"=?(\d[\w.]*?)\.?\*?", rest):
        rest = f"=={loose[1]}.*" if re.fullmatch(r"[\d.]+", loose[1]) else ""
    try:
        requirement = named_requirement(name, "" if rest in ("*", "=*") else rest, where)
    except InputError:
        raise unreadable(where, f"the version in {text[:80]!r} is not understood.") from None
    return Entry(requirement=requirement, where=where, from_conda=True)


def table_location(name: str, details: Mapping[str, Any]) -> str | None:
    """A git or path entry as Pipfile and Poetry write it, in pip's notation."""
    extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
    if details.get("optional") or not {"git", "path"} & details.keys():
        return None
    if "path" in details:
        return f"-e {details['path']}{extras}"
    revision = next((f"@{details[k]}" for k in ("ref", "rev", "tag", "branch") if k in details), "")
    inside = f"#subdirectory={details['subdirectory']}" if details.get("subdirectory") else ""
    return f"{name}{extras} @ git+{details['git'].removeprefix('git+')}{revision}{inside}"


def table_specifier(text: str) -> str:
    """A version as Pipfile and Poetry write it, in pip's notation."""
    clauses = []
    for clause in re.split(r",|(?<=[\d*])\s+(?=[<>=!~^])", text):
        clause = clause.replace(" ", "")
        if short := re.fullmatch(r"([~^])(\d+(?:\.\d+)*)", clause):
            parts = [int(part) for part in short[2].split(".")]
            kept = min(1, len(parts) - 1)
            if short[1] == "^":
                kept = next((i for i, part in enumerate(parts) if part), len(parts) - 1)
            clauses += [f">={short[2]}", "<" + ".".join(map(str, [*parts[:kept], parts[kept] + 1]))]
        elif clause not in ("*", ""):
            clauses.append(f"=={clause}" if clause[0].isdigit() else clause)
    return ",".join(clauses)
