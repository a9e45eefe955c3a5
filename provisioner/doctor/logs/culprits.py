"""What holds whatever the error: installed packages should import, and know what they use."""

import difflib
import itertools
import re

from packaging.specifiers import SpecifierSet

from provisioner.doctor.logs.crash import CORE, MISFITS, OWN, Conclusion, Crash, blame
from provisioner.doctor.logs.failing_name import FailingName
from provisioner.doctor.logs.tracebacks import Failure
from provisioner.doctor.setting import Cure, spanned
from provisioner.frameworks.api_names import is_of_keras, names_under
from provisioner.matrix.modules import ONLY_IN_PYTHON_2, is_standard

_NEW_SYNTAX = ("object is not subscriptable", "unsupported operand type(s) for |")
_PYTHON_2_SYNTAX = re.compile(
    r"""^(print|exec) +[^\s(=]|^except [\w.]+ ?, ?\w+ ?:|^except \(.*\) ?, ?\w+ ?:|^raise \w+ ?,"""
    r"""|\blambda \(|\bur['"]| <> |\b\d+L\b"""
)
_PYTHON_2_ERROR = re.compile(
    r"Missing parentheses in call to|'dict' object has no attribute '(iter[a-z]+|has_key)'"
    r"|name '(xrange|unicode|unichr|basestring|long|raw_input|execfile|reload)' is not defined"
    r"|'sys' has no attribute '(setdefaultencoding|maxint)'"
)


def _internal(failure: Failure, name: FailingName | None) -> str | None:
    """The table lacks many private names. One that is near a known name may be mistyped."""
    if name and name.root in OWN:
        is_private = re.search(r"\._[^_]|^tensorflow\.python\.|\bkeras\.src\b", name.reported)
        owner, _, leaf = name.reported.rpartition(".")
        near = difflib.get_close_matches(leaf, names_under(owner), 1, 0.85)
        return name.reported if is_private and near in ([], [leaf], [leaf.lstrip("_")]) else None
    found = failure.attribute
    if found and re.match(r"_[^_]", found[2]) and is_of_keras(found[1]):
        return f"Keras's {found[1]}.{found[2]}"
    return None


def _is_imported(failure: Failure) -> bool:
    """Whether the last frame ran for an installed package's import, with no code of the user's."""
    frames = (each for each in reversed(failure.frames) if not each.is_plumbing)
    return any(
        inner.function == "<module>" and outer.source.startswith(("import ", "from "))
        for inner, outer in itertools.takewhile(lambda e: e[0].package, itertools.pairwise(frames))
    )


def _judge_package(crash: Crash, package: str) -> Conclusion | None:
    failure, name, shown = crash.chain[0], crash.name, package.replace("_", "-")
    importing = [each.package for each in failure.frames if each.function == "<module>"]
    is_syntax = failure.kind == "SyntaxError" or any(e in failure.message for e in _NEW_SYNTAX)
    is_old = (name and is_standard(name.root)) or _is_python_2(failure, name)
    if is_old or (is_syntax and importing[-1:] == [package]):
        return blame(failure, "made-for-other-python", package=shown)
    if "tensorflow" in importing:
        verdict = "import-failed-inside" if package in CORE else "import-failed-in-dependency"
        return blame(failure, verdict, package=shown)
    if name and name.root in CORE and package not in CORE:
        return blame(
            failure,
            "library-from-other-release",
            _keras_cure(crash, name.reported),
            asker=shown,
            name=name.reported,
        )
    if failure.kind in MISFITS and failure.kind != "ModuleNotFoundError" and _is_imported(failure):
        return blame(failure, "import-failed", asker=[each for each in importing if each][-1])
    # Where only installed code ran, no object of the user's can have had the wrong type.
    callers = [e.package for e in failure.frames[1:] if not e.is_plumbing and e.package not in OWN]
    is_tool = callers and all(callers) and crash.setting.command and not crash.setting.has_project
    if is_tool and package in OWN and failure.kind in MISFITS:
        return blame(failure, "tool-refused", asker=str(callers[-1]))
    return None


def _keras_cure(crash: Crash, name: str) -> Cure:
    return crash.keras_2_cure if "keras" in name.lower() else Cure()


def _is_python_2(failure: Failure, name: FailingName | None) -> bool:
    if failure.kind == "SyntaxError" and _PYTHON_2_SYNTAX.search(failure.source):
        return True
    is_renamed = name and name.is_module and name.reported in ONLY_IN_PYTHON_2
    return bool(is_renamed or failure.search(_PYTHON_2_ERROR))


def judge_culprit(crash: Crash) -> Conclusion | None:
    if package := crash.chain[0].package:
        return _judge_package(crash, package)
    python = crash.setting.python
    if _is_python_2(crash.last, crash.name) and not (python and python.major == 2):
        # Such code is nearly always older than TensorFlow 2.
        cure = Cure(releases=spanned(crash.matrix, "<2"), python=SpecifierSet("<3"))
        return blame(crash.last, "python-2-code", cure)
    if internal := _internal(crash.last, crash.name):
        verdict = "internal-of-keras" if "keras" in internal.lower() else "internal-used"
        return blame(crash.last, verdict, _keras_cure(crash, internal), name=internal)
    return None
