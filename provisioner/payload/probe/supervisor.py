"""Decides which stages apply here and runs them in order."""

import os

from .. import runtime
from .console_scripts import find_script
from .events import (
    DRIVER,
    FAILED,
    IMPORT,
    IN_USE,
    NOT_RUN,
    PASSED,
    SKIPPED,
    check_event,
    letters_of,
)
from .expectations import expect
from .frameworks import named, titles, uses_of_gpu
from .limits import VACANCY_SECONDS
from .stage_process import run_stage
from .user_command import NAME, run_command
from .warm_up import warm

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional, Tuple

    from .frameworks import Framework

    Events = List[Dict[str, Any]]

_CACHE_LIMIT = "CUDA_CACHE_MAXSIZE"
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_AMPERE = 80


class Supervisor:
    def __init__(self, options, report):
        # type: (Dict[str, Any], Callable[[Dict[str, Any]], None]) -> None
        self.options = options
        self.report = report
        self.checks = []  # type: Events
        self.capabilities = []  # type: List[int]
        self.vacancies = []  # type: Events
        self.warmed = []  # type: List[int]
        self.job = expect(options["releases"], options["distributions"])
        self.job.update(timeout=options["timeout"], gpus=[], device="/gpu:0", imported=[])
        if not options.get("only_packages"):
            self.job.update(options.get("checklist") or runtime.read_checklist())
        self.job["frameworks"] = uses = uses_of_gpu(self.job)
        self.frameworks = named(uses)
        self.for_gpu = [each for each in self.frameworks if uses[each.package] is not False]
        self._lend()

    def _lend(self):
        # type: () -> None
        """What the stages see that need no GPU and may still start the driver: one free card.

        With none, they find no driver, since WSL2's aborts when it starts with every card hidden.
        """
        free = [index for index, each in enumerate(self.vacancies) if not each.get("obstacle")]
        self.lent = _alone(free[0]) if free else {_VISIBLE: "-1"}
        is_exclusive = free and self.vacancies[free[0]].get("is_exclusive")
        self.job.update(has_card=bool(free), is_exclusive=bool(is_exclusive))

    def _cpu_stage(self, title, module, variables, framework=None):
        # type: (str, str, Dict[str, str], Optional[Framework]) -> None
        withholds = not (self.job["has_card"] or self.job["needs_driver"])
        outcome = self._run(title, module, dict(self.lent, **variables), withholds_driver=withholds)
        self._keep(*_of(framework, outcome))

    def run(self):
        # type: () -> None
        if self.options.get("only_packages"):
            self.job.update(packages=self.options["only_packages"])
            self._cpu_stage("the old packages", "packages", {"PYTHONDONTWRITEBYTECODE": "1"})
            return
        self._check_stack()
        self._import_packages()
        if self.options.get("check"):
            self._run_command()
        elif self.job["code"]:
            detail = "not run; --check COMMAND runs it"
            self._record(check_event("Project's own code", SKIPPED, detail, kind=NOT_RUN))

    def _import_packages(self):
        # type: () -> None
        code = self.job["code"]
        # Importing an editable project would write into its folder.
        variables = {"PYTHONDONTWRITEBYTECODE": "1"} if code else {}
        imports = [each for each in self.checks if each["kind"] == IMPORT]
        passed = [each["framework"] for each in imports if each["status"] == PASSED]
        self.job["imported"] = [each.package for each in self.frameworks if each.title in passed]
        absent = [each for each in self.frameworks if each.title not in passed]
        reason = titles(absent) + (" were" if absent[1:] else " was") + " not imported"
        if self.job["imported"][1:]:
            self._cpu_stage("the frameworks together", "together", {})
        if self.job["packages"] and _any_failed(imports):
            self._record(check_event("Your packages", SKIPPED, reason))
        elif self.job["packages"]:
            self._cpu_stage("your packages", "packages", variables)
        if code and absent:
            self._record(check_event("Project's names", SKIPPED, reason))
        elif code:
            self._cpu_stage("what the project uses", "project", variables)

    def _run_command(self):
        # type: () -> None
        if _any_failed(self.checks):
            self._record(check_event(NAME, SKIPPED, "an earlier check failed"))
            return
        self.report({"event": "start", "stage": "with your command"})
        check, log = run_command(self.options["check"], self.job["timeout"])
        self._record(check)
        if check["status"] == FAILED:
            self._send_output(log)
        self.report({"event": "end", "stage": "with your command"})

    def _send_output(self, log):
        # type: (str) -> None
        # In pieces that a pipe keeps whole when several ranks write at once.
        letters = letters_of(log)
        for start in range(0, len(letters), 600):
            self.report({"event": "output", "text": letters[start : start + 600]})
        self.report({"event": "output", "text": "\n"})

    def _check_stack(self):
        # type: () -> None
        if self.for_gpu:
            self._find_gpus()
        if not all(each.brings_cuda for each in self.for_gpu):
            self._load_libraries()
        elif self.job.get("repairs"):
            self._stage("repairs", "repaired", {})
        self.vacancies = [self._vacancy(index) for index in range(len(self.job["gpus"]))]
        self._lend()
        for each in self.frameworks:
            self._cpu_stage(each.title + " on the CPU", each.cpu_stage, {}, each)
        if self.job["owned"] and find_script():
            self._stage("console scripts", "console_scripts", {})
        for index in range(len(self.vacancies)):
            self._try_gpu(index)
        self._lend()
        self._note_what_was_untried()

    def _why_no_gpu(self, framework):
        # type: (Framework) -> str
        if framework in self.for_gpu and self.job["gpus"]:
            return "every GPU is in use"
        if runtime.find_on_path(framework.metal):
            return "envforge has no check for Apple's GPU"
        return "no GPU is visible" if framework in self.for_gpu else framework.why_cpu_only

    def _note_what_was_untried(self):
        # type: () -> None
        reason = self._why_no_gpu((self.for_gpu or self.frameworks)[0])
        if not self.job["has_card"]:
            self._record(check_event("cuDNN on a GPU", SKIPPED, reason))
        for each in self.frameworks:
            if not (self.job["has_card"] and each in self.for_gpu):
                self._record(check_event(each.title + " on a GPU", SKIPPED, self._why_no_gpu(each)))
        if self.options.get("require_gpu") and not self.job["has_card"]:
            self._record(check_event("GPU required", FAILED, "--require-gpu, but " + reason))
        elif self.options.get("expect_gpu") and self.for_gpu and not self.job["gpus"]:
            reason = "the NVIDIA Driver was not detected in the container, though the host has it"
            self._record(check_event("GPU attached", FAILED, reason))

    def _record(self, check):
        # type: (Dict[str, Any]) -> None
        self.checks.append(check)
        self.report(check)

    def _run(self, title, module, variables, **more):
        # type: (str, str, Dict[str, str], **Any) -> Tuple[Events, str]
        self.report({"event": "start", "stage": title})
        outcome = run_stage(title, module, dict(self.job, **more), variables)
        self.report({"event": "end", "stage": title})
        return outcome

    def _keep(self, found, log, gpu=None):
        # type: (Events, str, Optional[int]) -> None
        for event in found:
            if event["event"] == "check":
                if gpu is not None:
                    event.update(name="GPU {} {}".format(gpu, event["name"]), gpu=gpu, on_gpu=True)
                self._record(event)
        if _any_failed(found):
            self._send_output(log)

    def _stage(self, title, module, variables, **more):
        # type: (str, str, Dict[str, str], **Any) -> Events
        found, log = self._run(title, module, variables, **more)
        self._keep(found, log)
        return found

    def _find_gpus(self):
        # type: () -> None
        for event in self._stage("driver", "driver", {}):
            if event["event"] == "gpus":
                self.job["gpus"] = event["gpus"]
                self.report(event)
            elif event["event"] == "capabilities":
                self.capabilities = event["numbers"]
        if self.job["gpus"]:
            listed = "lists " + "; ".join(self.job["gpus"])
            self._record(check_event("driver", PASSED, listed, kind=DRIVER))

    def _load_libraries(self):
        # type: () -> None
        folders = runtime.library_folders()
        has_some = any(runtime.find_in(folders, name) for name in self.job["libraries"])
        if self.job["owned"] or has_some or (self.job["gpus"] and self.job["libraries"]):
            self._stage("CUDA libraries", "libraries", {})
        elif self.job["libraries"]:
            reason = "the environment has none, so a GPU would need them from the system"
            self._record(check_event("CUDA libraries", SKIPPED, reason))
        else:
            reason = "which ones this TensorFlow build loads is unknown"
            self._record(check_event("CUDA libraries", SKIPPED, reason))

    def _vacancy(self, index):
        # type: (int) -> Dict[str, Any]
        title, seconds = "room on GPU {}".format(index), min(self.job["timeout"], VACANCY_SECONDS)
        found, _ = self._run(title, "vacancy", _alone(index), timeout=seconds)
        return next((event for event in found if event["event"] == "vacancy"), {})

    def _setting(self, name):
        # type: (str) -> Any
        return os.environ.get(name, self.job.get("variables", {}).get(name))

    def _try_gpu(self, index):
        # type: (int) -> None
        """It counts as not tried if others are using it, or are by the time that a check fails."""
        vacancy = self.vacancies[index]
        outcomes = [
            _of(framework, outcome)
            for framework in ([] if vacancy.get("obstacle") else self.for_gpu)
            for outcome in self._compute_on(index, vacancy, framework)
        ]
        if any(_any_failed(found) for found, _ in outcomes):
            vacancy = self.vacancies[index] = self._vacancy(index)
        if vacancy.get("obstacle"):
            name, detail = "GPU {}".format(index), "not tried: " + vacancy["obstacle"]
            self._record(dict(check_event(name, SKIPPED, detail, True, IN_USE), gpu=index))
            return
        for found, log in outcomes:
            self._keep(found, log, index)

    def _compute_on(self, index, vacancy, framework):
        # type: (int, Dict[str, Any], Framework) -> List[Tuple[Events, str]]
        only, capability = _alone(index), self.capabilities[index]
        if self.job["owned"]:
            # The hook sets this only for a framework, and a smaller limit would empty the cache.
            limit = self._setting(_CACHE_LIMIT)
            only.update({_CACHE_LIMIT: limit} if limit else {})
            if not framework.brings_cuda:
                self._warm_up(capability, only, vacancy)
        # In TF32, some of cuDNN's algorithms round by more than the exact checks allow.
        exact, place = dict(only, NVIDIA_TF32_OVERRIDE="0"), " on GPU {}".format(index)
        title, growth = framework.title + place, framework.growth
        outcomes = [
            self._run("cuDNN" + place, framework.cudnn_stage, exact),
            self._run(title, framework.gpu_stage, exact, capability=capability),
        ]
        needs_retry = growth and _any_failed(outcomes[-1][0]) and self._setting(growth) != "true"
        if capability >= _AMPERE:
            stage = framework.precision_stage
            outcomes.append(
                self._run("default precision" + place, stage, only, capability=capability)
            )
        if needs_retry:
            outcomes.append(([self._retry_with_growth(title, framework, exact)], ""))
        return outcomes

    def _warm_up(self, capability, only, vacancy):
        # type: (int, Dict[str, str], Dict[str, Any]) -> None
        """Once for each kind of card."""
        if capability not in self.warmed:
            self.warmed.append(capability)
            is_lasting = not self.options.get("transient")
            job = dict(vacancy, timeout=self.job["timeout"], is_lasting=is_lasting)
            check = warm(
                job, capability, only, lambda text: self.report({"event": "say", "text": text})
            )
            if check:
                self._record(check)

    def _retry_with_growth(self, title, framework, variables):
        # type: (str, Framework, Dict[str, str]) -> Dict[str, Any]
        growing = dict(variables, **{framework.growth: "true"})
        if _any_failed(self._run(title + " with memory growth", framework.gpu_stage, growing)[0]):
            status, detail = FAILED, "fails with memory growth too, so that is not the cause"
        else:
            status, detail = (
                PASSED,
                "passes with " + framework.growth + "=true, so that is the cause",
            )
        return check_event("retry with memory growth", status, detail)


def _alone(index):
    # type: (int) -> Dict[str, str]
    visible = os.environ.get(_VISIBLE)
    return {_VISIBLE: visible.split(",")[index] if visible else str(index)}


def _of(framework, outcome):
    # type: (Optional[Framework], Tuple[Events, str]) -> Tuple[Events, str]
    mark = {"framework": framework.title} if framework else {}
    return [dict(event, **mark) for event in outcome[0]], outcome[1]


def _any_failed(found):
    # type: (Events) -> bool
    return any(event.get("status") == FAILED for event in found)
