"""Judges a failing name by the table of names: removed, not yet there, or never there."""

import difflib
import re
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from provisioner.doctor.logs.crash import Conclusion, Crash, blame
from provisioner.doctor.logs.failing_name import FailingName
from provisioner.doctor.setting import Cure
from provisioner.frameworks import api_names
from provisioner.frameworks.api_names import offering
from provisioner.frameworks.tensorflow.eras import KERAS_APART_FROM
from provisioner.matrix.framework import Framework
from provisioner.matrix.releases import Release
from provisioner.system.locations import read_data

_COMPAT = re.compile(r"^tensorflow\.compat\.v\d\b")
_KERAS = re.compile(r"^(?:tensorflow\.(?:python\.)?)?keras\.")
_NEW_HOMES = ("math", "random", "io", "nn", "linalg", "signal", "strings", "image")
_NEW_KERAS_HOMES = ("utils", "layers", "models", "optimizers", "callbacks")


def _tabled(name: FailingName) -> tuple[str, str]:
    """The reported and the whole name. tf.compat.v1 is often imported as tf, and lacks contrib."""
    reported, whole = name.reported, name.whole
    if not offering(reported):
        reported, whole = (_COMPAT.sub("tensorflow", each) for each in (reported, whole))
    while whole != reported and not offering(whole):
        whole = whole.rpartition(".")[0]
    return reported, whole


def _goes_by_release(name: FailingName, framework: Framework) -> bool:
    """Whether its table is kept by the framework's releases."""
    return name.root in (framework.module, *framework.built_alike)


def releases_lacking(name: FailingName, framework: Framework) -> set[Version]:
    """The releases in which it could have failed; empty if it does not tell."""
    reported, whole = _tabled(name)
    having = offering(whole if name.is_module else reported)
    # What tf.keras lacks may be the fault of the Keras that is installed.
    if not _goes_by_release(name, framework) or not having or reported == "tensorflow.keras":
        return set()
    return set(api_names.releases_of(name.root)) - set(having)


def last_offering(name: FailingName, framework: Framework) -> Version | None:
    having = offering(_tabled(name)[0]) if _goes_by_release(name, framework) else ()
    return having[-1] if having else None


def listed_successor(name: str) -> str | None:
    successors: dict[str, str] = read_data("successors")["successors"]
    parts = _KERAS.sub("keras.", name).split(".")
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 1, -1))
    return next((successors[each] for each in prefixes if each in successors), None)


def _other_spellings(name: str) -> Iterator[str]:
    leaf = name.rpartition(".")[2]
    if _KERAS.match(name):
        inner = _KERAS.sub("", name)
        yield f"tensorflow.keras.{inner}"
        for home in (inner.partition(".")[0], *_NEW_KERAS_HOMES):
            yield f"tensorflow.keras.{home}.{leaf}"
    elif name.count(".") == 1 and name.startswith(("tensorflow", "tf_keras")):
        yield f"tensorflow.{leaf.replace('_', '.', 1)}"  # random_normal
        yield from (f"tensorflow.{home}.{leaf}" for home in _NEW_HOMES)


def _edits(name: FailingName, whole: str, release: Version) -> Iterator[tuple[str, str]]:
    """Changes to the user's own code that make it work on the release."""
    if name.failure.package:
        return
    spellings = (each for each in _other_spellings(whole) if each != whole)
    moved = next((each for each in spellings if release in offering(each)), None)
    if successor := listed_successor(name.whole) or moved:
        yield "successor", successor
    old_style = whole.replace("tensorflow", "tensorflow.compat.v1", 1)
    if old_style != whole and release in offering(old_style):
        yield "compat_name", old_style
    if whole.startswith("tensorflow."):
        yield "old_name", whole


def _run_before(having: Sequence[Version], every: Sequence[Version], here: Version) -> str:
    """A range for the unbroken run of releases that has the name and is nearest before `here`."""
    last = max(each for each in having if each < here)
    gaps = [each for each in every if each < last and each not in having]
    first = min(each for each in having if not gaps or each > gaps[-1])
    following = next(each for each in every if each > last)
    is_patch = following.release[:2] == last.release[:2]
    upper = f"<={last}" if is_patch else f"<{last.major}.{last.minor + 1}"
    return f">={first},{upper}" if gaps else upper


def is_paired(release: Release, package: str, version: Version) -> bool:
    return any(cap.name == package and version in cap.specifier for cap in release.caps)


def _judge_package(name: FailingName, whole: str, crash: Crash) -> Conclusion | None:
    """Keras and the companions have versions of their own."""
    distribution, is_keras = name.root.replace("_", "-"), name.root == "keras"
    every, having = api_names.releases_of(name.root), offering(whole)
    lacking = [each for each in every if each not in having]
    if not lacking:
        return None
    if installed := crash.setting.packages.get(distribution):
        likely = [e for e in lacking if e == api_names.tabled_release(name.root, installed)]
    else:
        known = crash.setting.releases
        likely = [e for e in lacking if any(is_paired(r, distribution, e) for r in known)]
    here = (likely or lacking)[-1]
    facts = {"name": whole, "package": distribution}
    if is_keras:
        # Of the releases that the log allows, the newest that goes with such a Keras.
        paired = [each for each in crash.releases if is_paired(each, "keras", here)]
        facts |= dict(_edits(name, whole, (paired or crash.releases)[-1].version))
    if having[0] > here:
        verdict = "name-later-in-keras" if is_keras else "name-later-in-companion"
        span, facts["first"] = f">={having[0].major}.{having[0].minor}", str(having[0])
    else:
        verdict = "name-left-keras" if is_keras else "name-left-companion"
        span = _run_before(having, every, here)
        facts["last"] = str(max(each for each in having if each < here))
    return blame(name.failure, verdict, Cure(needs=Requirement(distribution + span)), **facts)


def _first_break(crash: Crash) -> Version:
    return min((each.first for each in crash.matrix.framework.eras), default=Version("0"))


def _judge_release(name: FailingName, whole: str, crash: Crash) -> Conclusion | None:
    failure, having, newest = name.failure, offering(whole), crash.releases[-1].version
    lacking = [each.version for each in crash.releases if each.version not in having]
    facts, is_keras = {"name": whole}, name.reported == "tensorflow.keras"
    # Very few still run a release from before tf.keras, and many have a Keras that does not load.
    if not lacking or (is_keras and newest in offering("tensorflow.keras")):
        is_in_keras = _KERAS.match(name.reported) and not name.is_module
        if is_in_keras or (is_keras and newest >= KERAS_APART_FROM):
            cure = Cure(needs=Requirement("keras"))
            return None if name.is_method else blame(failure, "keras-apart", cure)
        return blame(failure, "name-lost", **facts) if name.reported.count(".") == 1 else None
    here = lacking[-1]
    if earlier := [each for each in having if each < here]:
        facts |= {"last": str(earlier[-1]), **dict(_edits(name, whole, here))}
        legacy = api_names.tabled_release("tf_keras", here)
        if _KERAS.match(whole) and legacy in offering(_KERAS.sub("tf_keras.", whole)):
            facts["tf_keras_has_it"] = ""
        releases = tuple(each for each in crash.matrix.releases if each.version in earlier)
        is_of_1 = earlier[-1] < _first_break(crash) <= here
        verdict = "name-from-tensorflow-1" if is_of_1 else "name-removed"
        return blame(failure, verdict, Cure(releases=releases), **facts)
    if name.is_method:  # many libraries have a class named Model
        return None
    # Code that needs a late 1.x is safest on the last one.
    start = max((each for each in having if each < _first_break(crash)), default=having[0])
    later = tuple(r for r in crash.matrix.releases if r.version in having and r.version >= start)
    return blame(failure, "name-arrives-later", Cure(releases=later), first=str(having[0]), **facts)


def _judge_unknown(name: FailingName, reported: str) -> Conclusion | None:
    if successor := listed_successor(reported):
        return blame(name.failure, "name-before-1-0", name=reported, successor=successor)
    found = api_names.look_up(reported)
    # Keras 2.4 only forwards to TensorFlow, so it alone rules nothing out.
    if found is None or len(found.possible) > 1 or name.failure.package:
        return None
    newest = api_names.releases_of("tensorflow")[-1]
    leaf = reported.removeprefix(f"{found.known_prefix}.").partition(".")[0]
    near = difflib.get_close_matches(leaf, api_names.names_under(found.known_prefix), 1, 0.75)
    meant = [each for each in _other_spellings(reported) if newest in offering(each)]
    meant += [f"{found.known_prefix}.{each}" for each in near]
    facts = {"meant": meant[0]} if meant else {}
    return blame(name.failure, "name-mistyped", name=reported, package=name.root, **facts)


def judge_name(crash: Crash) -> Conclusion | None:
    name, framework = crash.name, crash.matrix.framework
    if name is None or "." not in name.reported or name.root not in framework.tabled:
        return None
    reported, whole = _tabled(name)
    if reported == "tensorflow.__version__":  # private to the table, and in every release
        return blame(name.failure, "name-lost", name=reported)
    if reported == "tensorflow.python" and not name.is_module:
        successor = "an import from tensorflow.python"
        return blame(name.failure, "name-hidden", name=reported, successor=successor)
    if not offering(reported):
        return _judge_unknown(name, reported)
    judge = _judge_release if _goes_by_release(name, framework) else _judge_package
    return judge(name, whole, crash)
