"""Judges a call or an attribute that TensorFlow or Keras refused."""

import re
from typing import Any

from provisioner.doctor.logs.crash import OWN, Conclusion, Crash, blame
from provisioner.doctor.logs.tracebacks import Failure
from provisioner.doctor.setting import Cure, spanned
from provisioner.frameworks import api_names
from provisioner.frameworks.api_names import is_of_keras
from provisioner.frameworks.tensorflow import api_arguments
from provisioner.frameworks.tensorflow.eras import LAST_WITH_KERAS_2
from provisioner.system.locations import read_data

_PYTHONS_WORDS = "unexpected keyword argument '"
_OWN_CALL = re.compile(r"\b(?:tf|K|keras|layers|optimizers)\.|\.(?:fit|predict|evaluate|compile)\(")
_CALLEE = re.compile(r"(\w{1,60})(?:\.__init__)?\(\) got an|passed to (\w{1,60}):")
_CALLED = re.compile(r"\b(\w{1,60})\(")
_MISCOUNTED = re.compile(
    r"\(\) (?:missing \d required|takes .{1,30} arguments?|got multiple values)"
)
_PASSED = re.compile(r"\b(\w{1,60}) ?=(?!=)")


def _is_own_call(failure: Failure) -> bool:
    callee = re.match(r"\w*", failure.message.strip())
    is_named = callee is not None and (re.search(r"_v\d$", callee[0]) or is_of_keras(callee[0]))
    is_worded = _PYTHONS_WORDS not in failure.message  # in Keras's own
    return bool(failure.package in OWN or _OWN_CALL.search(failure.source) or is_named or is_worded)


def _rows(kind: str, name: str, is_owned: bool, failure: Failure) -> list[dict[str, Any]]:
    owner, source = failure.attribute, failure.source
    return [
        row
        for row in read_data("successors")["change"]
        if name in row.get(f"{kind}s", ())
        and (is_owned or name.startswith("_") or any(e in source for e in row.get("after", ())))
        and ("home" not in row or (owner and owner[1] in api_names.names_under(row["home"])))
    ]


def _judge_listed(crash: Crash, kind: str, name: str, is_owned: bool = True) -> Conclusion | None:
    """By matrices/successors.toml. `is_owned` if the callee or class is surely TensorFlow's."""
    failure, known = crash.last, crash.setting.releases
    for row in _rows(kind, name, is_owned, failure):
        if not (releases := spanned(crash.matrix, row.get(crash.matrix.framework.module, "<0"))):
            continue
        is_taken = known and all(each in releases for each in known)
        if is_taken and row["of"] != "keras":  # Keras may be another than the release's own
            continue
        last = releases[-1].version
        facts = {"name": f"the {kind} {name}", "first": str(releases[0].version), "last": str(last)}
        if successor := failure.package in (None, *OWN) and row[f"{kind}s"][name]:
            facts["successor"] = successor
        verdict = "use-left-keras" if row["of"] == "keras" else "use-from-tensorflow-1"
        if releases[-1] is crash.matrix.releases[-1]:
            verdict = "use-arrives-later"
        elif last >= LAST_WITH_KERAS_2:
            facts["tf_keras_has_it"] = ""
        return blame(failure, verdict, Cure(releases=releases), **facts)
    return None


def _callees(failure: Failure) -> list[str]:
    """Before Python 3.10, the message names no class, so the calling line must."""
    named = failure.search(_CALLEE)
    if named and (name := named[1] or named[2]) != "__init__":
        return [name]
    caller = next((e for e in reversed(failure.frames) if e.package not in OWN), None)
    called = _CALLED.findall(caller.source[:1000]) if caller else []
    return [each for each in called if not named or each[0].isupper()]


def _judge_argument(crash: Crash, keyword: str) -> Conclusion | None:
    """By the signatures of every release. One that none takes is a typing mistake."""
    failure, allowed = crash.last, {each.version for each in crash.releases}
    for callee in _callees(failure):
        found = api_arguments.look_up(callee, keyword)
        if found is None or not (refusing := [each for each in found.refusing if each in allowed]):
            continue
        if _PYTHONS_WORDS in failure.message:
            refusing = [each for each in refusing if each not in found.passing_on] or refusing
        earlier = [each for each in found.taking if each < refusing[-1]]
        # An argument that went and came back is better had from the later release.
        taking = [each for each in found.taking if each > refusing[-1]] or earlier
        name = f"the argument {keyword} of {api_arguments.unversioned(callee)}"
        facts = {"name": name, "first": str(taking[0]), "last": str(taking[-1])}
        verdict = "use-removed"
        if taking is not earlier:
            verdict = "use-arrives-later"
            taking = [each for each in taking if each.major == taking[0].major]
            # Code that needs a late 1.x is safest on the last one.
            taking = taking[-1:] if taking[0].major == 1 else taking
        elif taking[-1].major == 1 < refusing[-1].major:
            verdict = "use-from-tensorflow-1"
        elif is_of_keras(callee) or failure.package == "keras":
            verdict = "use-left-keras"
            if taking[-1] >= LAST_WITH_KERAS_2:
                facts["tf_keras_has_it"] = ""
        releases = tuple(each for each in crash.matrix.releases if each.version in taking)
        return blame(failure, verdict, Cure(releases=releases), **facts)
    return None


def _judge_library(crash: Crash, name: str) -> Conclusion | None:
    """A published package makes no typing mistakes, so it was written for another release."""
    frames = (each for each in reversed(crash.last.frames) if not each.is_plumbing)
    caller = next((each.package for each in frames if each.package not in OWN), None)
    if not caller:
        return None
    facts = {"asker": caller.replace("_", "-"), "name": name}
    return blame(crash.last, "library-from-other-release", crash.keras_2_cure, **facts)


def _judge_own(crash: Crash) -> Conclusion | None:
    """An argument or an attribute that TensorFlow or Keras refused."""
    failure = crash.last
    is_tabled = crash.matrix.framework.module in OWN
    if (keyword := failure.keyword) and is_tabled and _is_own_call(failure):
        return (
            _judge_listed(crash, "argument", keyword)
            or _judge_argument(crash, keyword)
            or _judge_library(crash, f"the argument {keyword}")
        )
    if keyword or not failure.attribute:
        return None
    owner, name = failure.attribute.groups()
    is_owned = owner.endswith(("Tensor", "Variable")) or is_of_keras(owner)
    listed = _judge_listed(crash, "attribute", name, is_owned)
    return listed or (_judge_library(crash, f"the attribute {name}") if is_owned else None)


def _judge_mixture(crash: Crash) -> Conclusion | None:
    """Keras knows its own classes, so one that lacks what it asks for came from another Keras."""
    failure = crash.last
    is_foreign = failure.attribute and failure.package in OWN and is_of_keras(failure.attribute[1])
    running = {each.package for each in failure.frames if each.function != "<module>"}
    if is_foreign or {"keras", "tf_keras"} <= running:
        return blame(failure, "keras-mixed", crash.keras_2_cure)
    return None


def _judge_library_call(failure: Failure) -> Conclusion | None:
    """A library's call to any other package, unless it only passes arguments on."""
    if failure.keyword and failure.package and failure.source and "**" not in failure.source:
        package, name = failure.package.replace("_", "-"), f"the argument {failure.keyword}"
        return blame(failure, "library-call-refused", asker=package, name=name)
    return None


def _judge_count(crash: Crash) -> Conclusion | None:
    """An old keyword disappears into **kwargs, and Python then misses the one that replaced it."""
    failure, source = crash.last, crash.last.source
    if not failure.search(_MISCOUNTED):
        return None
    if not (_OWN_CALL.search(source) or any(map(is_of_keras, _CALLED.findall(source)[:4]))):
        return None
    for keyword in _PASSED.findall(source.partition("(")[2]):
        rows = _rows("argument", keyword, True, failure)
        if any(f"'{row['arguments'][keyword]}'" in failure.message for row in rows):
            return _judge_listed(crash, "argument", keyword)
    if failure.package and failure.package not in OWN and "*" not in source:
        facts = {"asker": failure.package.replace("_", "-"), "name": "a number of arguments"}
        return blame(failure, "library-from-other-release", **facts)
    return None


def judge_call(crash: Crash) -> Conclusion | None:
    refused = _judge_own(crash) or _judge_mixture(crash) or _judge_library_call(crash.last)
    return refused or _judge_count(crash)
