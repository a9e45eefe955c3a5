"""A stage: a project's main code parses, its imports load, and the names that it uses exist."""

import importlib
import os
import sys
import types
import warnings

from .events import FAILED, PASSED, SKIPPED, CheckFailed, check_event, clip, emit, show
from .frameworks import listed, named
from .modules import installed, modules_of
from .packages import SIDE_ONLY, Imports

MYPY = False
if MYPY:
    from typing import Any, Dict, List

_MOST_SHOWN = 12


def exists(name):
    # type: (str) -> bool
    """What lies below a class or an object may be made as the code runs, so it is not judged."""
    parts = name.split(".")
    try:
        found = importlib.import_module(parts[0])
        for count in range(1, len(parts)):
            if not isinstance(found, types.ModuleType):
                break
            try:
                found = getattr(found, parts[count])
            except AttributeError:
                found = importlib.import_module(".".join(parts[: count + 1]))
    except Exception:
        return False
    return True


def _listed(names):
    # type: (List[str]) -> str
    more = " and {} more".format(len(names) - _MOST_SHOWN) if names[_MOST_SHOWN:] else ""
    return clip(", ".join(names[:_MOST_SHOWN]), 800) + more


def _check_names(interfaces, main, side):
    # type: (List[str], List[str], List[str]) -> None
    emit({"event": "begin", "name": "Project's names"})
    missing = [name for name in main if not exists(name)]
    missing_aside = [name for name in side if not exists(name)]
    count = len(main) + len(side) - len(missing_aside)
    if missing:
        emit(check_event("Project's names", FAILED, "these do not exist: " + _listed(missing)))
    elif count:
        detail = "{} {} names exist".format(count, listed(interfaces))
        emit(check_event("Project's names", PASSED, detail))
    if missing_aside:
        detail = "these do not exist, and its main code does without them: "
        emit(check_event("Project's other names", SKIPPED, detail + _listed(missing_aside)))


def _tried_already(packages):
    # type: (List[str]) -> List[str]
    present, modules = installed(), []
    for name in set(packages) & set(present):
        try:
            modules += modules_of(name, present[name])
        except CheckFailed:
            continue
    return modules


def _check_imports(job, main, side):
    # type: (Dict[str, Any], List[str], List[str]) -> None
    untried = set(main + side) - set(_tried_already(job["packages"]))
    imports = Imports(job, {name: [name] for name in untried})
    faults = imports.faults_after_frameworks()
    for name, (order, attempt) in sorted(faults.items()):
        problem = str(attempt.problem).strip()
        excuse, detail = imports.excuse(problem), problem + order
        if "No module named" in problem:
            detail += "; add its package with --with"
        if excuse or name not in main:
            emit(check_event("import " + name, SKIPPED, excuse or SIDE_ONLY + detail))
        else:
            emit(check_event("import " + name, FAILED, detail))
            show(attempt.log, sys.stdout)
    if untried - set(faults):
        detail = "these load too: " + _listed(sorted(untried - set(faults)))
        emit(check_event("Project's imports", PASSED, detail))


def _check_syntax(folder, scripts):
    # type: (str, List[str]) -> None
    """An image has the project in its working folder."""
    paths = [os.path.join(folder if os.path.isdir(folder) else "", each) for each in scripts]
    if not (paths and all(map(os.path.isfile, paths))):
        return
    faults, python = [], "Python {}.{}".format(*sys.version_info)
    warnings.simplefilter("ignore")
    for name, path in zip(scripts, paths):
        try:
            with open(path, "rb") as file:
                compile(file.read(), "script", "exec", 0, True)
        except (SyntaxError, ValueError, TypeError) as error:
            line, why = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
            faults.append("{}, line {} ({})".format(name, line, why))
    if faults:
        detail = "{} cannot parse {}".format(python, _listed(faults))
        emit(check_event("Project's syntax", FAILED, detail))
    else:
        emit(check_event("Project's syntax", PASSED, "its main code parses on " + python))


def run(job):
    # type: (Dict[str, Any]) -> None
    code, sys.argv[1:] = job["code"], []
    _check_syntax(code.get("folder", ""), code.get("scripts", []))
    _check_imports(job, code["imports"], code["side_imports"])
    interfaces = [name for each in named(job["imported"]) for name in each.interfaces]
    _check_names(interfaces, code["names"], code["side_names"])
