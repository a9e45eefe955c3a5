"""Judges the packages that a model leans on and that are no part of TensorFlow's family."""

import re

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from provisioner.doctor.logs.crash import CORE, NO_CURE, Conclusion, Crash, blame
from provisioner.doctor.logs.failing_name import FailingName
from provisioner.doctor.logs.tracebacks import Failure
from provisioner.doctor.setting import Cure
from provisioner.frameworks import api_names
from provisioner.matrix.modules import distribution_of, is_standard, top_of
from provisioner.system.locations import read_data

_RULED = ("numpy", "protobuf", "typing-extensions", "tf-keras")  # the rules know which to take
_USUAL_PYTHON = "3.11"  # for a log that shows none
_UNPICKLING = re.compile(r"(?i)pickle|\bjoblib\.load\(")
_UNDEFINED = re.compile(r"name '(\w{1,60})' is not defined")
_DEMANDED = re.compile(
    r"(?i)(?:pip install|could not import|failed to import|requires) [`']?(?!the )(\w{2,40})"
)


def matching(failure: Failure, verdict: str, module: str) -> Conclusion:
    """For a fault that the package mends, in the version that suits the release."""
    name = module.replace("_", "-")
    return blame(failure, verdict, Cure(needs=Requirement(name)), package=name)


def judge_pickle(name: FailingName | None) -> Conclusion | None:
    """A pickle names the private modules of the version that wrote it."""
    if name is None or not name.is_module or name.root in (*api_names.PACKAGES, "numpy"):
        return None
    top, frame = top_of(name.reported), name.failure.culprit
    distribution = distribution_of(top) if top != name.reported else None
    is_loading = frame and "import " not in frame.source
    if frame and is_loading and distribution and _UNPICKLING.search(frame.path + frame.source):
        return blame(name.failure, "pickled-elsewhere", package=distribution, name=name.reported)
    return None


def judge_ended(crash: Crash) -> Conclusion | None:
    """A name or a method that matrices/successors.toml lists as gone."""
    failure, name, method = crash.last, crash.name, crash.last.attribute
    used = name.whole if name else ".".join(method.groups()) if method else ""
    for row in read_data("successors")["ended"]:
        gone = next((each for each in row["names"] if f"{used}.".startswith(f"{each}.")), None)
        # If the whole package is missing, the name never came to be asked for.
        if gone is None or (name and "." in gone and "." not in name.reported):
            continue
        needs = Requirement(row["needs"])
        facts = {"package": needs.name, "name": gone}
        if not failure.package:
            facts["successor"] = row["names"][gone]
        if needs.name == "python":
            # Naming a release that the log does not tell would change it for no reason.
            releases = crash.matrix.releases if crash.setting.release else ()
            cure = Cure(releases=releases, python=needs.specifier)
            facts |= {"before": str(needs.specifier).lstrip("<")}
            return blame(failure, "name-left-python", cure, **facts)
        has_wheel = (crash.setting.python or _USUAL_PYTHON) in SpecifierSet(row["python"])
        cure = Cure(needs=needs, otherwise=needs) if has_wheel else NO_CURE
        verdict = "name-left-numpy" if needs.name == "numpy" else "name-left-package"
        return blame(failure, verdict, cure, **facts)
    return None


def judge_optional(failure: Failure) -> Conclusion | None:
    """A library let an import fail quietly, and complains only now that it needs the package."""
    pattern = {"NameError": _UNDEFINED, "ImportError": _DEMANDED}.get(failure.kind)
    if pattern is None or not failure.package or failure.frames[-1].function == "<module>":
        return None
    for module in pattern.findall(failure.message[:2000]):
        distribution = distribution_of(module) or distribution_of(module.lower())
        if distribution and distribution not in (*CORE, canonicalize_name(failure.package)):
            return matching(failure, "package-absent", distribution)
    return None


def judge_neighbour(name: FailingName) -> Conclusion | None:
    top, asker = top_of(name.reported), name.failure.package
    distribution = distribution_of(top)
    if distribution is None or is_standard(top) or distribution in _RULED:
        return None
    # Python 2 reports the whole name, whichever part of it is missing.
    if name.reported == top or (name.is_module and name.failure.kind == "ImportError"):
        is_for_core = any(each.package in CORE for each in name.failure.frames)
        verdict = "dependency-absent" if is_for_core else "package-absent"
        return matching(name.failure, verdict, distribution)
    facts = {"package": distribution, "name": name.whole}
    if asker and asker != top:  # a published package makes no typing mistakes
        return blame(name.failure, "package-apart", asker=asker, **facts)
    # Nor, as a rule, does a module that the script merely imports.
    own = [each for each in name.failure.frames if not (each.package or each.is_plumbing)]
    if not asker and len(own) > 1 and own[-1].source.startswith(("import ", "from ")):
        return blame(name.failure, "import-apart", **facts)
    return None
