"""Tells from a traceback's frames which of the packages around TensorFlow is out of step."""

import itertools
import re
from pathlib import PureWindowsPath

from provisioner.doctor.logs import neighbours
from provisioner.doctor.logs.crash import CORE, Conclusion, Crash, blame
from provisioner.doctor.logs.failing_name import FailingName
from provisioner.doctor.logs.neighbours import matching
from provisioner.doctor.logs.tracebacks import Failure
from provisioner.matrix.framework import Framework
from provisioner.matrix.modules import distribution_of, is_standard, top_of
from provisioner.system.locations import read_data

_PARTS = ("tensorflow_estimator", "tensorboard")
_NO_PACKAGE = re.compile(r"'(tensorflow|keras)' is not a package")
# A library of operations that was linked against another TensorFlow.
_UNLINKED = re.compile(
    r"(?:-packages[/\\]([\w-]{1,60})[/\\][^:]{0,300}|\.so):(?:undefinedsymbol:|Symbolnotfound:_)"
    r"_ZN?\w{0,6}(?:10tensorflow|3tsl|4absl|3xla)"
)


def _intruder(failure: Failure) -> str | None:
    """A file of the user's that an installed package got when it imported a well-known module."""
    for importer, frame in itertools.pairwise(failure.frames):
        path = PureWindowsPath(frame.path)
        is_users = not (frame.package or frame.is_plumbing or path.parent.name.lower() == "lib")
        is_known = is_standard(path.stem) or distribution_of(path.stem)
        is_asked = importer.package and importer.source.split()[1:2] == [path.stem]
        if is_users and is_known and is_asked and frame.function == "<module>":
            return path.name
    return None


def _namesake(failure: Failure) -> str | None:
    """A file of the user's that is called tensorflow.py or keras.py."""
    if found := failure.search(_NO_PACKAGE):
        return f"{found[1]}.py"
    # The first frame is the script, which hides a package only if that is then imported.
    for frame in failure.frames[1:]:
        path, script = PureWindowsPath(frame.path), PureWindowsPath(failure.frames[0].path)
        if path.stem in CORE and path.suffix == ".py" and not frame.package:
            is_typed = script.suffix != ".py"  # at a prompt or in a cell
            is_beside = path.parent == script.parent or (is_typed and frame.function == "<module>")
            if is_beside or path.name == script.name:
                return path.name
    return None


def _failed_import(failure: Failure, companions: set[str]) -> str | None:
    """The package whose own import failed, and not merely its import of another."""
    if failure.kind == "ImportError" and failure.package in companions:  # its own check
        return failure.package
    importing = [each for each in failure.frames if each.function == "<module>"]
    return importing[-1].package if importing else None


def _judge_import(failure: Failure, companions: set[str]) -> Conclusion | None:
    unlinked = _UNLINKED.search("".join(failure.message[:2000].split()))
    package = unlinked[1] if unlinked else _failed_import(failure, companions)
    if package == "keras":
        return matching(failure, "keras-apart", package)
    if package in companions:
        return matching(failure, "companion-apart", package)
    if unlinked and not package:
        return blame(failure, "operations-unlinked")
    if unlinked and package and package != "tensorflow":
        return blame(failure, "companion-apart", package=package.replace("_", "-"))
    return None


def _is_in_old_keras(failure: Failure) -> bool:
    """From 2.6, tensorflow.python.keras is a copy that nobody keeps in step with the rest."""
    frame = failure.culprit
    is_called = frame is not None and all(
        each.function != "<module>" for each in failure.frames if each.package == "tensorflow"
    )
    return bool(frame and is_called and "tensorflow/python/keras" in frame.path.replace("\\", "/"))


def _judge_request(
    name: FailingName, companions: set[str], framework: Framework
) -> Conclusion | None:
    """Who asked for a name that was not there, and of whom."""
    failure, asker, root = name.failure, name.failure.package, name.root
    is_absent = name.reported == root
    if name.reported.endswith("_pb2") and not distribution_of(top_of(name.reported)):
        folder = "/".join(name.reported.split(".")[:-1]) or "."
        return blame(failure, "never-generated", protos=f"{folder}/*.proto")
    if root == "tensorflow" and is_absent:
        return blame(failure, "tensorflow-absent")
    is_entry = name.reported.startswith(("keras.api", "keras._tf_keras")) and any(
        each.package == "tensorflow" for each in failure.frames
    )  # which TensorFlow's lazy loader asks for
    if root == "keras" and (is_absent or is_entry or asker in CORE):
        return matching(failure, "keras-apart", "keras")
    if root == "tensorflow" and not is_absent and not name.is_method:
        if asker == "keras":
            return matching(failure, "keras-apart", "keras")
        if _is_in_old_keras(failure):
            return blame(failure, "keras-copy-stale")
        if asker == "tensorflow":
            return blame(failure, "name-lost", name=name.reported)
        if asker in _PARTS:
            return matching(failure, "dependency-apart", asker)
    if root in (*CORE, framework.module) and asker in companions and not is_absent:
        return matching(failure, "companion-apart", asker)
    if is_absent and root in {*companions, "tensorflow_hub"} - {"tf_keras"}:
        return matching(failure, "companion-absent", root)
    is_dependency = root in read_data("successors")["dependencies"]["modules"]
    distribution = distribution_of(root) if is_dependency else None
    if distribution and asker in {*CORE, *_PARTS, *companions}:
        verdict = "dependency-absent" if is_absent else "dependency-apart"
        return matching(failure, verdict, distribution)
    is_tabled = root in framework.tabled and not (is_absent and root == framework.module)
    return None if is_tabled else neighbours.judge_neighbour(name)


def _judge_files(crash: Crash) -> Conclusion | None:
    """Faults that the files of the frames give away, whatever the message."""
    for failure in crash.chain:
        if file := _intruder(failure) or _namesake(failure):
            return blame(failure, "package-shadowed", file=file)
    # Files that protoc wrote. TensorFlow's own call nothing but protobuf.
    for failure in crash.chain:
        frames = [each for each in failure.frames if each.path.endswith("_pb2.py")]
        if frames and frames[-1].package not in (*CORE, *_PARTS):
            facts = {"generated": PureWindowsPath(frames[-1].path).name}
            return Conclusion("generated-elsewhere", [failure.quote], facts=facts)
    last = crash.last
    is_refused = last.kind in ("TypeError", "AttributeError")
    if is_refused and last.culprit and last.culprit.path.endswith("_pb2.py"):
        return blame(last, "generated-refused")
    # tf.keras asks itself for Keras without end if the one that it expects is not there.
    if last.kind == "RecursionError" and any(
        each.package == "tensorflow" and each.path.endswith("lazy_loader.py")
        for each in last.frames[-3:]
    ):
        return matching(last, "keras-apart", "keras")
    return None


def judge_frames(crash: Crash) -> Conclusion | None:
    found = _judge_files(crash) or neighbours.judge_pickle(crash.name)
    if found := found or neighbours.judge_ended(crash):
        return found
    names = {each.name for release in crash.matrix.releases for each in release.companions}
    companions = {name.replace("-", "_") for name in names - {"keras"}}  # as they are imported
    if crash.name:
        return _judge_request(crash.name, companions, crash.matrix.framework)
    return _judge_import(crash.last, companions) or neighbours.judge_optional(crash.last)
