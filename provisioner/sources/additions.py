"""The packages that are typed after --with or add: PyPI's, and conda-forge's as conda:NAME."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from provisioner.errors import InputError, shorten
from provisioner.matrix.framework import Framework
from provisioner.model.constraint import Constraint
from provisioner.model.evidence import Effect, Fact, Topic
from provisioner.model.request import CONDA, typed
from provisioner.readers.lists.specs import conda_entry
from provisioner.requirements import in_order, parse_requirement, renamed
from provisioner.sources.notation import is_location
from provisioner.system.locations import read_data

_NAME = re.compile(r"(?a)\s*(\w[\w.-]*)")
# conda's lists allow more, such as channels and builds, which a constraint cannot hold.
_VERSION = re.compile(r"(?a)\s*(?:(?:[<>=!~]=?\s*)?\d[\w.*!]*\s*(?:,\s*|$))*")


@dataclass(frozen=True)
class Additions:
    pypi: tuple[Requirement, ...]
    conda: tuple[Requirement, ...]
    facts: tuple[Fact, ...]  # for each bare name that was taken for a program

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        return *typed(self.pypi), *typed(self.conda, is_conda=True)

    @property
    def names(self) -> set[str]:
        return {each.name for each in (*self.pypi, *self.conda)}


def after_prefix(text: str) -> str | None:
    """What follows conda:, if it starts so."""
    text = text.strip()
    return text[len(CONDA) :].strip() if text.lower().startswith(CONDA) else None


def parse_additions(texts: Iterable[str]) -> Additions:
    """Folders and URLs are passed over."""
    pypi, conda, facts = [], [], []
    for text in (each for each in texts if not is_location(each)):
        name = canonicalize_name(found[1]) if (found := _NAME.match(text)) else ""
        if (spec := after_prefix(text)) is not None:
            conda.append(_conda_requirement(spec))
        elif name in read_data("namesakes")["programs"]:
            conda.append(renamed(_conda_requirement(text), name))
            conclusion = f"is a program that PyPI does not publish, so it is taken as {CONDA}{name}"
            facts.append(Fact(Topic.LIST, name, conclusion, effect=Effect.DECIDED))
        else:
            pypi.append(parse_requirement(text))
    return Additions(in_order(pypi), in_order(conda), tuple(facts))


def _conda_requirement(spec: str) -> Requirement:
    message = f"{shorten(spec.strip())!r} is not a conda-forge package with a plain version."
    hint = f"write it as {CONDA}ffmpeg, {CONDA}ffmpeg=4 or '{CONDA}ffmpeg>=4,<6'"
    refusal = InputError("bad-requirement", message, [hint])
    name = _NAME.match(spec)
    if not (name and _VERSION.fullmatch(version := spec[name.end() :])):
        raise refusal
    try:
        requirement = conda_entry(spec, CONDA).requirement
    except InputError:
        raise refusal from None
    if version.strip() and not requirement.specifier:
        raise refusal
    return renamed(requirement, name[1].lower())  # to conda, _ and - differ


def second_build(subject: str, framework: Framework) -> InputError:
    message = f"{subject} would put a second {framework} over the first."
    hint = f"choose {framework} with {framework.option} alone"
    return InputError("bad-requirement", message, [hint])
