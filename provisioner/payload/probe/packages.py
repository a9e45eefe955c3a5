"""A stage: each package that the user named imports, after the frameworks and before them."""

import importlib
import os
import re
import sys

from .. import compat
from .attempts import ImportTrial, afresh, passing_in_forks
from .events import FAILED, PASSED, SKIPPED, CheckFailed, check_event, emit, show
from .frameworks import named, titles
from .modules import installed, is_required, modules_of

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Tuple

_MOST_WORKERS = 8  # each may hold a framework of its own
_LONGEST_IMPORT = 300
SIDE_ONLY = "only side scripts or tests are affected: "


class Imports:
    def __init__(self, job, modules):
        # type: (Dict[str, Any], Dict[str, List[str]]) -> None
        self.modules, self.has_gpus = modules, job["has_card"]
        self.frameworks, self.title = job["imported"], titles(named(job["imported"]))
        self.timeout = min(job["timeout"] / 4, _LONGEST_IMPORT)
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else compat.cpu_count() or 1
        self.workers = 1 if job["is_exclusive"] else min(cores, _MOST_WORKERS)

    def faults(self):
        # type: () -> Dict[str, Tuple[str, ImportTrial]]
        """By package: in which order it failed, and how."""
        faults = self.faults_after_frameworks()
        sound = sorted(set(self.modules) - set(faults))
        return dict(faults, **self._before_frameworks(sound if self.frameworks else []))

    def faults_after_frameworks(self):
        # type: () -> Dict[str, Tuple[str, ImportTrial]]
        doubtful = sorted(set(self.modules) - set(self._passing_quickly()))
        with compat.threads(self.workers) as map_all:
            tried = zip(doubtful, map_all(self._after_frameworks, doubtful))
            return {name: outcome for name, outcome in tried if outcome[1].problem}

    def _passing_quickly(self):
        # type: () -> List[str]
        """Only a pass counts: whatever fails in a fork is tried again in a new interpreter."""
        if not sys.platform.startswith("linux") or len(self.modules) <= 1:
            return []
        for module in self.frameworks:
            importlib.import_module(module)
        return passing_in_forks(self.modules, self.workers, self.timeout)

    def _after_frameworks(self, name):
        # type: (str) -> Tuple[str, ImportTrial]
        attempt = afresh(self.frameworks + self.modules[name], self.timeout)
        if (
            attempt.problem
            and self.frameworks
            and not afresh(self.modules[name], self.timeout).problem
        ):
            return " after {} (it imports alone)".format(self.title), attempt
        return "", attempt

    def _before_frameworks(self, names):
        # type: (List[str]) -> Dict[str, Tuple[str, ImportTrial]]
        """All at once, then by halves: packages that only dislike each other are no fault."""
        if not names:
            return {}
        modules = [module for name in names for module in self.modules[name]]
        attempt = afresh(modules + self.frameworks, self.timeout)
        if not attempt.problem:
            return {}
        if len(names) == 1:
            return {names[0]: (" before {} (it imports after it)".format(self.title), attempt)}
        half = len(names) // 2
        return dict(self._before_frameworks(names[:half]), **self._before_frameworks(names[half:]))

    def excuse(self, problem):
        # type: (str) -> str
        """Why this failure says nothing about the environment, if so."""
        if "libcuda.so.1" in problem and not self.has_gpus:
            return "it imports only where the NVIDIA driver is"
        if re.search(r"DISPLAY|X server|[Dd]isplay name", problem) and not os.getenv("DISPLAY"):
            return "it imports only where a display is"
        if problem in ("SystemExit: 2", "SystemExit: 0", "SystemExit:"):  # as argparse ends
            return "it is a script, which runs when it is imported"
        return ""


def _report(name, status, detail):
    # type: (str, str, str) -> None
    emit(dict(check_event("package " + name, status, detail), package=name))


def _why_dispensable(code, name, modules):
    # type: (Any, str, List[str]) -> str
    """Nothing, unless there is a project whose main code does without it."""
    tops = {each.partition(".")[0] for each in modules}.union(modules)
    if not code or tops & set(code["imports"]):
        return ""
    if tops & set(code["side_imports"]):
        return SIDE_ONLY
    return "" if name in code.get("insisted_on", [name]) else "the code never imports it: "


def _idle_plug_in(name, problem, present):
    # type: (str, str, Dict[str, str]) -> str
    """Frozen lists name those too, as matplotlib-inline, which comes with IPython."""
    host, _, rest = name.partition("-")
    if (
        rest
        and problem.replace("'", "").endswith("No module named " + host)
        and is_required(name, present)
    ):
        return "another package brings this plug-in, and {} is not installed".format(host)
    return ""


def run(job):
    # type: (Dict[str, Any]) -> None
    present, modules = installed(), {}
    for name in job["packages"]:
        try:
            if name not in present:
                raise CheckFailed("it is not installed")
            found = modules_of(name, present[name])
        except CheckFailed as problem:
            _report(name, FAILED, str(problem))
            continue
        if found:
            modules[name] = found
        else:
            _report(name, SKIPPED, "it has no module to import")
    imports = Imports(job, modules)
    faults = imports.faults()
    for name, (order, attempt) in sorted(faults.items()):
        cause = str(attempt.problem).strip()
        excuse = imports.excuse(cause) or _idle_plug_in(name, cause, present)
        failure = "import {}{}: {}".format(", ".join(modules[name]), order, attempt.problem)
        dispensable = _why_dispensable(job.get("code"), name, modules[name])
        if dispensable and not excuse:
            excuse = dispensable + failure
        _report(name, SKIPPED if excuse else FAILED, excuse or failure)
        if not excuse:
            show(attempt.log, sys.stdout)
    passed = sorted(set(modules) - set(faults))
    if passed:
        how = "import with " + imports.title if imports.frameworks else "import"
        emit(check_event("Your packages", PASSED, "these {}: {}".format(how, ", ".join(passed))))
