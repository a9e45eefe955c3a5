"""The dotted name that an exception could not find, as its user would write it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from provisioner.doctor.logs.tracebacks import Failure
from provisioner.frameworks.api_names import look_up

_DOTTED = r"[A-Za-z_][\w.]{0,200}"
# Messages are matched without their spaces, so a line may be wrapped anywhere.
_NO_MODULE = re.compile(rf"Nomodulenamed'({_DOTTED})'")
_NO_MEMBER = re.compile(rf"cannotimportname'(\w{{1,100}})'(?:from[a-z]{{0,30}}'({_DOTTED})')?")
_NO_ATTRIBUTE = re.compile(rf"(?:module'({_DOTTED})'|'module'object)hasnoattribute'(\w{{1,100}})'")
_NO_METHOD = re.compile(r"'(Sequential|Model|Functional)'objecthasnoattribute'(\w{1,100})'")
_PYTHON_2 = re.compile(rf"(No module named|cannot import name) ({_DOTTED})")
_IMPORT = re.compile(rf"from ({_DOTTED}) import \(?\s*(\w*)|import ({_DOTTED})")
_ALIASES = {"tf": "tensorflow", "K": "keras.backend"}
# Where the modules behind the public names really are.
_HOMES = [
    (re.compile(rf"^(?:{pattern})(?![^.])"), public)
    for pattern, public in (
        (r"tensorflow_core", "tensorflow"),
        (r"tensorflow\._api\.v\d|tensorflow\.tools\.api\.generator\.api", "tensorflow"),
        (r"(?:tensorflow\.python\.|tf_)?keras\.api\._v1\.keras", "tensorflow.compat.v1.keras"),
        (r"(?:tensorflow\.python\.|tf_)?keras\.api\._v2\.keras", "tensorflow.keras"),
        (r"keras\.(?:api\.)?_tf_keras\.keras", "tensorflow.keras"),
        (r"keras\.api", "keras"),
        (r"keras\.src\.backend$", "keras.backend"),
        (r"tensorflow_estimator\.python\.estimator\.api\._v2", "tensorflow"),
        (r"tensorboard\.summary\._tf", "tensorflow"),
    )
]


@dataclass(frozen=True, kw_only=True)
class FailingName:
    reported: str  # as far as Python got
    whole: str  # with the rest that the source line asks for
    is_module: bool = False
    is_method: bool = False
    failure: Failure

    @property
    def root(self) -> str:
        return self.reported.partition(".")[0]


def _public(module: str) -> str:
    for pattern, public in _HOMES:
        module = pattern.sub(public, module)
    return module


def _imported(failure: Failure) -> str:
    found = _IMPORT.search(failure.source)
    return ".".join(filter(None, found.groups())) if found else ""


def _from_attribute(module: str | None, name: str, failure: Failure) -> FailingName | None:
    used = re.search(rf"(?<![\w.])({_DOTTED})\.{name}\b((?:\.\w+){{0,8}})", failure.source)
    owner = _public(module or "")
    # The oldest releases report an internal module for tf.nn and its like.
    if used and (not owner or owner.startswith("tensorflow.python.")):
        first, dot, rest = used[1].partition(".")
        written = _ALIASES.get(first, first) + dot + rest
        owner = written if look_up(written) else owner
    reported = f"{owner}.{name}"
    whole = reported + (used[2] if used else "")
    return FailingName(reported=reported, whole=whole, failure=failure) if owner else None


def _from_module(module: str, failure: Failure) -> FailingName:
    wanted = _imported(failure)
    # Python 2 reports only the end of the name.
    if not f"{wanted}.".startswith(f"{module}.") and f".{module}." in f"{wanted}.":
        module = wanted[: wanted.index(f".{module}")] + f".{module}"
    whole = wanted if wanted.startswith(f"{module}.") else module
    module, whole = (each.replace("tensorflow_core", "tensorflow") for each in (module, whole))
    return FailingName(reported=module, whole=whole, is_module=True, failure=failure)


def _name_in(failure: Failure) -> FailingName | None:
    quoted = _PYTHON_2.sub(r"\1 '\2'", failure.message[:2000], count=1)
    message = "".join(quoted.split())
    if found := _NO_MODULE.search(message):
        # Python 2 quotes nothing, and starts the name at the part that is missing.
        is_python_2 = failure.kind == "ImportError" and "'" not in failure.message[:40]
        is_absent = is_python_2 and failure.source and found[1].startswith("tensorflow.")
        return _from_module("tensorflow" if is_absent else found[1], failure)
    if found := _NO_MEMBER.search(message):
        owner = _public(found[2] or _imported(failure).rpartition(".")[0])
        name = f"{owner}.{found[1]}"
        return FailingName(reported=name, whole=name, failure=failure) if owner else None
    if found := _NO_ATTRIBUTE.search(message):
        return _from_attribute(found[1], found[2], failure)
    if found := _NO_METHOD.search(message):
        name = f"tensorflow.keras.{found[1].replace('Functional', 'Model')}.{found[2]}"
        return FailingName(reported=name, whole=name, is_method=True, failure=failure)
    return None


def failing_name(chain: Sequence[Failure]) -> FailingName | None:
    """Where a library repeats the message of its cause, the cause has the telling frames."""
    names = list(filter(None, map(_name_in, chain)))
    return next((each for each in names if each.reported == names[-1].reported), None)
