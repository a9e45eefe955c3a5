"""Judges a saved model that Keras could not load."""

import re

from provisioner.doctor.logs.crash import OWN, Conclusion, Crash, blame
from provisioner.doctor.logs.tracebacks import Failure
from provisioner.doctor.setting import Cure, spanned
from provisioner.frameworks.api_names import is_of_keras, offering
from provisioner.frameworks.tensorflow.eras import KERAS_2, KERAS_APART_FROM
from provisioner.system.locations import read_data

_UNKNOWN_CLASS = re.compile(
    r"(?:Unknown [a-z ]{4,20}:|Could not locate (?:class|function)) ?'?(?:Custom>)?(\w{1,60})"
)
_LOADING = re.compile(r"load_model|from_(?:config|json|yaml)|deserialize")
_MISREADINGS = ("KeyError", "TypeError", "AttributeError", "ValueError", "IndexError")
# The file is absent or is no model, or it needs classes of the user's.
_USERS_OWN = re.compile(
    r"(?i)not found|no model|does not exist|unable to load model|custom.object|could not locate"
    r"|unknown [a-z ]{4,20}:|safe_mode|file ?(path|format)"
)


def _is_bygone(failure: Failure) -> bool:
    """Whether what was refused had already left Keras when TensorFlow 2 took it over."""
    if keyword := failure.keyword:
        rows = (each for each in read_data("successors")["change"] if each["of"] == "keras")
        return any(each["tensorflow"] == "<2" and keyword in each["arguments"] for each in rows)
    unknown = failure.search(_UNKNOWN_CLASS)
    versions = offering(f"keras.layers.{unknown[1]}") if unknown else ()
    return bool(versions) and versions[-1] < KERAS_APART_FROM


def judge_model(crash: Crash) -> Conclusion | None:
    """Keras wrote the file, so what it now refuses there is no mistake of the user's."""
    frames = [each for failure in crash.chain for each in failure.frames if each.package in OWN]
    if not any(_LOADING.search(each.function) for each in frames):
        return None
    for failure in crash.chain:
        if _is_bygone(failure):
            return blame(failure, "model-from-earlier-keras")
        unknown = failure.search(_UNKNOWN_CLASS)
        if failure.keyword or (unknown and is_of_keras(unknown[1])):
            if crash.keras_2_cure.releases:
                return blame(failure, "model-from-keras-2", crash.keras_2_cure)
            # The last Keras 2 reads the files of every earlier one.
            last = spanned(crash.matrix, KERAS_2)[-1]
            later = crash.matrix.releases[-1] if crash.setting.release is last else last
            return blame(failure, "model-from-later-keras", Cure(releases=(later,)))
    # Whatever the words, Keras stumbled over a file that a Keras wrote.
    is_misread = all(
        each.kind in _MISREADINGS and each.package in OWN and not _USERS_OWN.search(each.message)
        for each in crash.chain
    )
    return blame(crash.last, "model-from-other-keras", crash.keras_2_cure) if is_misread else None
