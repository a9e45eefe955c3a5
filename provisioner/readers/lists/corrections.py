"""Turns what a list says into what its author meant, with a fact wherever the two differ."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from provisioner.matrix.framework import Framework
from provisioner.matrix.releases import CPU, Matrix
from provisioner.model.constraint import LeftOut
from provisioner.model.evidence import Effect, Fact, Topic
from provisioner.readers.lists import names
from provisioner.readers.lists.listing import Entry, Listing
from provisioner.readers.lists.specs import pip_entry
from provisioner.requirements import renamed

_OWN_NUMBERS = ("cv2", "pil", "tensorflow-keras")
_OPTIONAL = "it is an optional or development package; add it with --with"


def _as(entry: Entry, name: str, specifier: object) -> Entry:
    requirement = renamed(entry.requirement, name)
    requirement.specifier = pip_entry(f"x{specifier}", entry.where).requirement.specifier
    return replace(entry, requirement=requirement)


def _fact(entry: Entry, conclusion: str, effect: Effect = Effect.DECIDED) -> Fact:
    return Fact(Topic.LIST, str(entry.requirement), conclusion, entry.where, effect)


def meant_name(entry: Entry) -> str:
    if names.is_in("name_the_release", entry.name):
        return "tensorflow"
    return names.mistaken().get(entry.name, entry.name)


def _corrected(entry: Entry, own: Framework) -> Iterator[Entry | Fact]:
    pin = Version(entry.pin) if entry.pin else None
    if names.is_in("name_the_release", entry.name):
        specifier = "==2.0" if "2-0" in entry.name else str(entry.requirement.specifier)
        yield _as(entry, meant_name(entry), re.sub(r"^(==\d+\.\d+)[^,]*$", r"\1.*", specifier))
        yield _fact(entry, "stands for the official TensorFlow")
    elif entry.name.startswith("tf-nightly"):
        yield entry
        yield _fact(entry, "is a nightly build, so a release stands in for it", Effect.UNMET)
    elif not entry.from_conda and (package := names.mistaken().get(entry.name)):
        # PIL, and the empty packages that hold such names, have numbers of their own.
        is_foreign = entry.name in _OWN_NUMBERS or (pin and pin.release[:2] in ((0,), (0, 0)))
        yield _as(entry, package, "" if is_foreign else entry.requirement.specifier)
        yield _fact(entry, f"is a module's name, and its package is {package}")
    elif pin and pin.local and entry.name in (own.module, *own.tied) and own.index:
        # Which of its builds is taken depends on the machine.
        is_for_cpu = entry.name == own.module and pin.local == CPU
        yield _as(entry, own.cpu_name if is_for_cpu else entry.name, f"=={pin.public}")
    elif pin and pin.local:
        # PyPI takes no such versions. An extra index may have it, so it stays a preference.
        yield _as(entry, entry.name, f"=={pin.public}")
        if not entry.is_snapshot:
            yield replace(entry, is_constraint=True)
    else:
        yield entry


def correct(matrix: Matrix, listing: Listing) -> tuple[Listing, tuple[Fact, ...]]:
    entries = [each for each in listing.entries if not each.is_optional]
    if any(each.name in matrix.distributions and each.requirement.specifier for each in entries):
        entries = [each for each in entries if not names.is_in("name_the_release", each.name)]
    results = [each for entry in entries for each in _corrected(entry, matrix.framework)]
    meant = [each for each in results if isinstance(each, Entry)]
    facts = tuple(each for each in results if isinstance(each, Fact))
    if any(each.name == "cpuonly" for each in meant):  # conda's way to ask for that build
        own = matrix.framework
        is_own = matrix.distributions.__contains__
        meant = [
            _as(e, own.cpu_name, e.requirement.specifier) if is_own(e.name) and own.index else e
            for e in meant
        ]
    required = {each.name for each in meant if not each.is_constraint}
    optional = [each for each in listing.entries if each.is_optional]
    # A library often leaves its framework to an extra, so that its users can pick the build.
    extras = [each for each in optional if each.name in matrix.distributions]
    extras.sort(key=lambda each: not each.is_snapshot)  # a lock knows which was used
    if extras and not required & matrix.distributions.keys():
        chosen = next((each for each in extras if each.requirement.specifier), extras[0])
        meant.append(replace(chosen, is_optional=False, is_constraint=False))
    settled = {*required, *matrix.distributions, *(each.name for each in listing.left_out)}
    skipped = sorted({each.name for each in optional if not each.is_constraint} - settled)
    return Listing.of([*meant, *(LeftOut(e, _OPTIONAL) for e in skipped), *listing.left_out]), facts
