"""Reads the version that a program or a package asks for, in its message or in its check."""

import re

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.doctor.logs.crash import OWN, Conclusion, Crash, blame
from provisioner.doctor.logs.tracebacks import Failure
from provisioner.doctor.setting import Cure, spanned
from provisioner.matrix.framework import FRAMEWORKS
from provisioner.matrix.modules import distribution_of

_VERSION = r"v?(?P<version>[0-9]{1,3}(?:\.[0-9]{1,3}){0,2})(?!\d)"
_NAME = r"[`'\"]?(?P<name>[A-Za-z][\w-]{1,40}?)[`'\"]?"
_SIGN = r"(?P<sign>[<>]=?|==)"
_OPEN = r"(?P<open>(?:\.[x*])?'? ?(?:\+|(?:or|and) (?:later|newer|higher|above|greater)))?"
_IN_MESSAGE = [
    re.compile(each, re.IGNORECASE)
    for each in (
        rf"(?:Requirement\.parse\(|The )'{_NAME}{_SIGN}{_VERSION}",  # pkg_resources
        rf"requires version '{_VERSION}{_OPEN} of {_NAME}(?![\w-])",
        rf"(?P<open>upgrade) (?:your )?{_NAME} (?:installation |version )?to (?:>= ?)?{_VERSION}",
        rf"(?:requires?|needs?|use|supports only|only supports) {_NAME}(?: version)?"
        rf"(?: ?{_SIGN} ?| ){_VERSION}{_OPEN}",
    )
]
_ABOUT_VALUES = ("ValueError", "TypeError", "InvalidArgumentError")
_ASSERTED = re.compile(
    rf"assert (?!not )[\w.(]{{0,40}}\b(?P<name>tf|tensorflow|torch)\.__version__\)?"
    rf"(?:\.startswith\(| ?{_SIGN} ?[\w.(]{{0,40}})['\"]{_VERSION}"
)


def _demand(failure: Failure) -> tuple[str, str] | None:
    matches = [_ASSERTED.match(failure.source) if failure.kind == "AssertionError" else None]
    matches += map(failure.search, _IN_MESSAGE)
    for found in filter(None, matches):
        parts, name = found.groupdict(), found["name"].lower()
        sign = parts.get("sign") or (">=" if parts.get("open") else "==")
        version = Version(parts["version"])
        spellings = (
            e
            for e in FRAMEWORKS.values()
            if re.fullmatch(rf"{e.short}|{e.name}([-_][cg]pu)?", name)
        )
        if framework := next(spellings, None):
            line = ".".join(map(str, version.release[:2]))  # a release stands for its patches
            sign = ">=" if sign == ">" else sign
            return framework.module, f"=={line}.*" if sign == "==" else sign + line
        # "requires size >= 2" is about a value, even if a package has that name.
        is_version = len(version.release) > 1 and failure.kind not in _ABOUT_VALUES
        is_bound = parts.get("sign") or parts.get("open")
        if is_version and is_bound and (distribution := distribution_of(name)):
            return distribution, f"{sign}{version}"
    return None


def judge_demand(crash: Crash) -> Conclusion | None:
    if not (demand := _demand(crash.last)):
        return None
    name, span = demand
    facts = {"package": name, "demand": span}
    if name != crash.matrix.framework.module:
        needs = Requirement(name + span)
        return blame(crash.last, "package-demanded", Cure(needs=needs, otherwise=needs), **facts)
    if not (releases := spanned(crash.matrix, span)):
        return None
    here = crash.releases[-1].version
    is_later = releases[-1] is crash.matrix.releases[-1] or here < releases[0].version
    if is_later:  # code that needs a late 1.x is safest on the last one
        ones = tuple(each for each in releases if each.framework.eras and not each.era)
        releases = ones[-1:] or (releases if crash.setting.releases else releases[:1])
    if (asker := crash.last.package) and asker not in OWN:
        facts["asker"] = asker.replace("_", "-")
    verdict = "later-demanded" if is_later else "earlier-demanded"
    return blame(crash.last, verdict, Cure(releases=releases), **facts)
